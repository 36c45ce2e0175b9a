package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink/routes"
	"github.com/tailrace-cdc/tailrace/internal/sink/tablemove"
	"github.com/tailrace-cdc/tailrace/internal/source"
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
		party := tablemove.Party{Name: name, Added: slices.Contains(move.Added, name)}
		feed := *pattern
		if feed.Name = name; i < len(move.Changefeeds) {
			feed = *cfg.Changefeeds[name]
			party.Tables, party.Destination, party.HasStart = feed.Tables, routes.Of(&feed).Name, startPosition(&feed) != ""
		}
		if party.Sink, err = e.env.Sink(cfg, &feed, e.log.With(zap.String("changefeed", name))); err != nil {
			return fmt.Errorf("changefeed %s: %w", name, err)
		}
		defer func() { err = errors.Join(err, party.Sink.Close()) }()
		parties = append(parties, party)
	}
	return tablemove.Run(ctx, parties, sourceLog{driver}, move.Agree)
}

type sourceLog struct{ source.Driver }

// Probe begins to read. A source that keeps its log for us is not asked: it stops only the tables that miss some.
func (l sourceLog) Probe(ctx context.Context, position change.SourcePosition) error {
	from, err := l.Parse(position)
	if _, keeps := l.Driver.(source.Keeper); keeps || err != nil {
		return err
	}
	if err := l.Read(ctx, from, glance{}); !errors.Is(err, errLogSeen) {
		return err
	}
	return nil
}

var errLogSeen = errors.New("the log is there")

// glance is a source.Handler that ends a reading with the first that it gets.
type glance struct{}

func (glance) Table(change.Name) *change.Table  { return nil }
func (glance) Tables(func(*change.Table) bool)  {}
func (glance) Begin(*change.Txn) error          { return errLogSeen }
func (glance) Row(*change.Row) error            { return errLogSeen }
func (glance) DDL(*change.DDL) error            { return errLogSeen }
func (glance) Fault([]change.Name, error) error { return errLogSeen }
func (glance) Abort() error                     { return errLogSeen }
func (glance) Commit(source.Point, bool) error  { return errLogSeen }
