package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/shape"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

// shaped returns options under which a comparison follows the changefeed's column lists, row filters and masks.
func shaped(ctx context.Context, feed *config.Changefeed, options verify.Options) verify.Options {
	if options.Pipeline != nil {
		return options.Shaped(shape.New(feed), options.Pipeline.Lineage)
	}
	return options.Shaped(shape.New(feed), storedLineages(ctx, feed))
}

// storedLineages reads the lineages from a MySQL sink's checkpoints when first asked, without taking the changefeed over.
func storedLineages(ctx context.Context, feed *config.Changefeed) verify.Lineages {
	read := sync.OnceValues(func() (map[change.Name]*shape.Lineage, error) {
		db, err := mysqlconn.Open(feed.Sink.URI, nil)
		if err != nil {
			return nil, err
		}
		defer db.Close()
		rows, err := mysqlconn.Records(ctx, db,
			"SELECT schema_name db, table_name name, progress FROM tailrace.checkpoints WHERE changefeed = ? AND progress IS NOT NULL", feed.Name)
		const unknownDatabase, unknownTable = 1049, 1146
		if err != nil && !slices.Contains([]uint16{unknownDatabase, unknownTable}, mysqlconn.Number(err)) {
			return nil, err
		}
		all := map[change.Name]*shape.Lineage{}
		for _, row := range rows {
			progress, err := sink.Decode[sink.Progress]([]byte(row["progress"]))
			if err != nil {
				return nil, err
			}
			all[change.Name{Schema: row["db"], Table: row["name"]}] = progress.Lineage
		}
		return all, nil
	})
	return func(_ context.Context, name change.Name) (*shape.Lineage, error) {
		all, err := read()
		if err != nil {
			return nil, fmt.Errorf("read from the target's checkpoints which rules it has inherited: %w", err)
		}
		return all[name], nil
	}
}
