// Package tablemove passes tables between changefeeds of one source and sink, by passing their checkpoints.
//
// None of the changefeeds runs meanwhile, and all are fenced first. The steps are ordered so that a move which is cut
// short anywhere can be repeated, or followed by another:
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

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/sink"
	"github.com/tailrace-cdc/tailrace/source"
)

const checkpointsPerWrite = 256

// Party is a changefeed that may give tables, or receive some.
type Party struct {
	Name string
	Sink sink.Sink
	// Match tells the tables and databases that it is to have.
	Match func(change.Name) bool
	// Added is set if it did not run just before, so that its mark may be of any age.
	Added bool
}

// Transfer is one table's move.
type Transfer struct {
	Table    change.Name
	From, To string
}

// Parser reads a position of the source.
type Parser func(change.SourcePosition) (source.Point, error)

// Run moves the tables. Unless agree returns nil, which is asked after all fences, it changes no checkpoint.
func Run(ctx context.Context, parties []Party, parse Parser, agree func(context.Context, []Transfer) error) error {
	p := &planner{parse: parse}
	for _, party := range parties {
		if err := p.load(ctx, party); err != nil {
			return fmt.Errorf("changefeed %s: %w", party.Name, err)
		}
	}
	transfers, err := p.plan()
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
	if bequeather, able := party.Sink.(sink.Bequeather); able {
		if unfinished, err = bequeather.Unfinished(ctx); err != nil {
			return fmt.Errorf("look for unfinished DDL: %w", err)
		}
	}
	p.open(party, stored, unfinished)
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
