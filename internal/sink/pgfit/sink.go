// Package pgfit stands in front of a MySQL sink, and gives it PostgreSQL's rows as MySQL can store them.
package pgfit

import (
	"context"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// Fitter returns a table's fitter under a changefeed's rules, or nil if it needs none.
func Fitter(feed *config.Changefeed, table *change.Table) *pgtypes.Fitter {
	name := table.SourceName()
	return pgtypes.NewFitter(table, pgtypes.Policy(feed.Unstorable(name.Schema, name.Table)))
}

type fitting struct {
	sink.Sink
	feed *config.Changefeed

	mu     sync.Mutex
	latest map[change.Name]compiled // by the source's name
}

type compiled struct {
	table  *change.Table
	fitter *pgtypes.Fitter
}

// Wrap returns a sink that takes the source's values, in tables that may be routed. Its batches are changed in place.
func Wrap(inner sink.Sink, feed *config.Changefeed) sink.Sink {
	return &fitting{Sink: inner, feed: feed, latest: map[change.Name]compiled{}}
}

func (f *fitting) Unwrap() sink.Sink { return f.Sink }

func (f *fitting) Begin(group sink.Group) sink.Writer { return &writer{f.Sink.Begin(group), f} }

func (f *fitting) Forget(ctx context.Context, names []change.Name) error {
	f.mu.Lock()
	for _, name := range names {
		delete(f.latest, name)
	}
	f.mu.Unlock()
	return f.Sink.Forget(ctx, names)
}

func (f *fitting) compile(table *change.Table) compiled {
	f.mu.Lock()
	defer f.mu.Unlock()
	known := f.latest[table.SourceName()]
	if known.table != table {
		known = compiled{table, Fitter(f.feed, table)}
		f.latest[table.SourceName()] = known
	}
	return known
}

type writer struct {
	sink.Writer
	sink *fitting
}

func (w *writer) Write(ctx context.Context, batch *change.Batch) error {
	var last compiled
	var arena pgtypes.Arena
	kept := 0
	for i := range batch.Rows {
		row := &batch.Rows[i]
		if row.Table != last.table {
			last = w.sink.compile(row.Table)
		}
		if last.fitter != nil {
			wanted, err := last.fitter.Row(row, &arena)
			if err != nil {
				batch.Acknowledge()
				return err
			}
			if !wanted {
				continue
			}
		}
		if kept != i {
			batch.Rows[kept] = *row
		}
		kept++
	}
	batch.Rows = batch.Rows[:kept]
	return w.Writer.Write(ctx, batch)
}
