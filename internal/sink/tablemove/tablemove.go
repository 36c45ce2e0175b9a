// Package tablemove passes tables between changefeeds of one source and sink, by passing their checkpoints.
//
// A receiver is whoever gets a checkpoint, or has patterns for tables that the giver may have yet to find in the log.
// None of the changefeeds runs meanwhile, and all are fenced first. Nothing is written unless the source still has
// the log that the receivers are going to ask for. The steps are ordered so that a move which is cut short anywhere
// can be repeated, or followed by another:
//
//  1. A receiver's mark stops vouching for the tables that are coming, and goes back to the giver's if that is older.
//  2. The receiver stores their checkpoints, at the positions that the giver's mark vouched for.
//  3. The giver forgets them.
package tablemove

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const checkpointsPerWrite = 256

// Party is a changefeed that may give tables, or receive some.
type Party struct {
	Name string
	Sink sink.Sink
	// Tables are those that it is to have.
	Tables config.TableFilter
	// Destination gives the name that such a table is to have in the sink.
	Destination func(change.Name) change.Name
	// Added is set if it did not run just before, so that its mark may be of any age.
	Added bool
	// HasStart is set if its configuration names a position to start at.
	HasStart bool
}

// Transfer is one table's move. It has no Table if all that moves is the claim to tables which are yet to be found.
type Transfer struct {
	Table    change.Name
	From, To string
}

// Log is the source's.
type Log interface {
	Parse(change.SourcePosition) (source.Point, error)
	// Probe fails unless the log can be read from the position on.
	Probe(context.Context, change.SourcePosition) error
}

// Run moves the tables. Unless agree returns nil, which is asked after all fences, it changes no checkpoint.
func Run(ctx context.Context, parties []Party, log Log, agree func(context.Context, []Transfer) error) error {
	p := &planner{log: log}
	for _, party := range parties {
		if err := p.load(ctx, party); err != nil {
			return fmt.Errorf("changefeed %s: %w", party.Name, err)
		}
	}
	transfers, err := p.plan()
	if err == nil {
		err = p.probe(ctx)
	}
	if err == nil {
		err = agree(ctx, transfers)
	}
	if err != nil {
		return err
	}
	for _, step := range []func(*account, context.Context) error{(*account).makeRoom, (*account).receive, (*account).give} {
		for _, a := range p.accounts {
			if err := step(a, ctx); err != nil {
				return fmt.Errorf("changefeed %s: %w", a.Name, err)
			}
		}
	}
	return nil
}

func (p *planner) load(ctx context.Context, party Party) error {
	stored, err := party.Sink.Load(ctx)
	if err != nil {
		return fmt.Errorf("read the checkpoints: %w", err)
	}
	var unfinished string
	if bequeather, able := sink.As[sink.Bequeather](party.Sink); able {
		if unfinished, err = bequeather.Unfinished(ctx); err != nil {
			return fmt.Errorf("look for unfinished DDL: %w", err)
		}
	}
	p.open(party, stored, unfinished)
	return nil
}

// probe keeps a receiver from being sent back to where the log is gone, which would stop all its tables for good.
func (p *planner) probe(ctx context.Context) error {
	for _, d := range p.demands {
		if err := p.log.Probe(ctx, d.position); err != nil {
			return fmt.Errorf("the source does not give its log from where %s; if that is purged, undo the edit, which lets the others go on, and %s: %w",
				d.whose, d.remedy, err)
		}
	}
	return nil
}

func (a *account) makeRoom(ctx context.Context) error {
	if len(a.gaveMarks) == 0 {
		return nil
	}
	if err := a.forget(ctx, a.void); err != nil {
		return err
	}
	return a.Sink.SaveMark(ctx, a.nextMark)
}

func (a *account) receive(ctx context.Context) error {
	never := func(change.Name) bool { return false }
	group := sink.Group{Safe: never, Related: never, Referenced: func(change.Name) []string { return nil }}
	for some := range slices.Chunk(slices.Collect(maps.Values(a.stores)), checkpointsPerWrite) {
		if err := a.Sink.Begin(group).Commit(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (a *account) give(ctx context.Context) error { return a.forget(ctx, a.gives) }

func (a *account) forget(ctx context.Context, names []change.Name) error {
	if len(names) == 0 {
		return nil
	}
	return a.Sink.Forget(ctx, names)
}
