package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/shape"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/mysql"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

// shaped returns options under which a comparison follows the changefeed's column lists, row filters and masks.
func shaped(ctx context.Context, feed *config.Changefeed, options verify.Options) verify.Options {
	if options.Pipeline != nil {
		return options.Shaped(shape.New(feed), options.Pipeline.Lineage)
	}
	return options.Shaped(shape.New(feed), storedLineages(ctx, feed))
}

// storedLineages reads the lineages from a MySQL sink's checkpoints when first asked.
func storedLineages(ctx context.Context, feed *config.Changefeed) verify.Lineages {
	read := sync.OnceValues(func() (map[change.Name]sink.Progress, error) { return mysql.PeekProgress(ctx, feed) })
	return func(_ context.Context, name change.Name) (*shape.Lineage, error) {
		all, err := read()
		if err != nil {
			return nil, fmt.Errorf("read from the target's checkpoints which rules it has inherited: %w", err)
		}
		return all[name].Lineage, nil
	}
}
