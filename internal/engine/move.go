package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/config"
	"github.com/tailrace-cdc/tailrace/internal/tablemove"
)

// Move is changefeeds of one source and sink, none of which runs, that may have tables for each other.
type Move struct {
	// Changefeeds are the configured ones, at least one. Added are those of them that are new.
	Changefeeds, Added []string
	// Removed are no longer configured.
	Removed []string
	// Agree is asked once the sinks are fenced, and before anything is written.
	Agree func(context.Context, []tablemove.Transfer) error
}

// MoveTables gives each table's checkpoint to the changefeed that now has the table. It may be repeated.
func (e *Engine) MoveTables(ctx context.Context, cfg *config.Config, move Move) (err error) {
	pattern := cfg.Changefeeds[move.Changefeeds[0]]
	driver, err := e.env.Source(cfg.Sources[pattern.Source], e.memory.stream, e.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, driver.Close()) }()
	var parties []tablemove.Party
	for i, name := range slices.Concat(move.Changefeeds, move.Removed) {
		party := tablemove.Party{Name: name, Added: slices.Contains(move.Added, name), Match: func(change.Name) bool { return false }}
		feed := *pattern
		if feed.Name = name; i < len(move.Changefeeds) {
			feed = *cfg.Changefeeds[name]
			party.Match = matcher(feed.Tables)
		}
		if party.Sink, err = e.env.Sink(cfg, &feed, e.log.With(zap.String("changefeed", name))); err != nil {
			return fmt.Errorf("changefeed %s: %w", name, err)
		}
		defer func() { err = errors.Join(err, party.Sink.Close()) }()
		parties = append(parties, party)
	}
	return tablemove.Run(ctx, parties, driver.Parse, move.Agree)
}
