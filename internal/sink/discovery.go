package sink

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/shape"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	// discoveryBatch bounds how long one step holds the lock.
	discoveryBatch = 256
	describeBatch  = 256
)

// discover gives an entry to each matching name that an event involves, from just before that event.
func (s *state) discover() error {
	s.watchUndefined()
	s.Feed.Idler().Advance(s.events)
	for range discoveryBatch {
		if _, pending := s.events.Pending(); !pending {
			return nil
		}
		scan := source.NewScan([]*source.Subscription{s.events})
		piece, err := scan.Next()
		for err == nil && piece.Span != nil && piece.Event == nil {
			piece, err = scan.Next()
		}
		if err != nil {
			return fmt.Errorf("read the source's events: %w", err)
		}
		if piece.Event == nil {
			scan.Reach(scan.Through())
			scan.Commit()
			continue
		}
		scan.Reach(piece.Span.From)
		scan.Commit()
		for _, name := range piece.Event.Names {
			if s.tables[name] == nil && s.Feed.Matches(name) {
				t := s.add(name, Absent)
				subscription, open := s.Feed.Branch(s.events, name, t.wake)
				t.subscription, t.detached = subscription, !open
			}
		}
		s.noteUpheaval(piece.Event)
		source.PassEvent(s.events, piece.Event, piece.Span).Commit()
		s.Feed.Idler().Advance(s.events)
	}
	s.wake(nil)
	return nil
}

// listing is the search for the tables that no event will bring. It runs at every start, since the
// patterns, or the user's grants, may have changed.
type listing struct {
	names []change.Name
	done  bool
	at    change.Boundary
	err   error
}

func (s *state) list() {
	l := new(listing)
	s.listing = l
	s.background(func() func() {
		var retry backoff.Backoff
		for {
			names, at, err := s.Feed.List(s.ctx)
			if err == nil || s.ctx.Err() != nil {
				return func() { *l = listing{names: names, at: at, done: err == nil} }
			}
			s.Log.Warn("cannot list the source's tables; trying again", zap.Error(err))
			s.mu.Lock()
			l.err = fmt.Errorf("list the source's tables: %w", err)
			s.mu.Unlock()
			_ = backoff.Sleep(s.ctx, retry.Next()) // the next try notices a cancellation
		}
	})
}

// finishListing waits for the events that precede the list, so that a table which the log creates is
// streamed from its birth and not copied.
func (s *state) finishListing() {
	l := s.listing
	if l == nil || !l.done || !s.events.Passed(l.at) {
		return
	}
	if s.firstList == nil {
		s.firstList = &l.at
		for _, t := range s.tables {
			if t.restored {
				t.wake()
			}
		}
	}
	tables, suspects := 0, s.Shapes.Listed(l.names)
	for _, name := range l.names {
		switch t := s.tables[name]; {
		case t == nil && s.Feed.Matches(name):
			s.found(s.add(name, Unknown), suspects[name])
		case t != nil && t.progress.Phase == Absent && !t.hasPassedEvent():
			t.expected = &expectation{l.at, suspects[name]}
			s.expected[t] = struct{}{}
		}
		if !name.IsDatabase() {
			tables++
		}
	}
	if tables == 0 {
		s.Log.Warn("no table matches yet; check the patterns, and that the source's user may read the tables", zap.Strings("tables", s.Patterns))
	}
	s.listing, s.listed, s.markDue, s.regroupDue = nil, true, true, s.regroupDue || len(s.parents) > 0
}

// found sets out the progress of a table that the list has brought, and no event.
func (s *state) found(t *table, suspicion *shape.Lineage) {
	// A source that logs a table only from now on has not logged what happened to it since the start.
	t.progress.Uncopied = s.NoCopy && !s.Feed.Keeps()
	t.progress.Lineage = suspicion
	if !t.name.IsDatabase() && s.wasListed.Match(t.name.Schema, t.name.Table) {
		t.progress.Lineage = s.Shapes.Unforeseen()
	}
}

// expectation is that an event before a list's boundary brings a listed table, whose name is still Absent.
type expectation struct {
	by        change.Boundary
	suspicion *shape.Lineage
}

// settleExpected has the tables described whose event has not come. One that named them only as neighbours does not, once
// the log is read again by a reader that does not know their foreign keys.
func (s *state) settleExpected() {
	for t := range s.expected {
		switch {
		case s.tables[t.name] != t || t.hasPassedEvent() || t.progress.Phase != Absent:
		case t.barrier != nil || t.occupied() || t.unsure || !t.attached() || !t.subscription.Passed(t.expected.by):
			continue
		default:
			s.update(t, nil, Progress{Phase: Unknown, Overwrite: t.progress.Overwrite})
			s.found(t, t.expected.suspicion)
			t.unsaved = t.stored != nil
		}
		t.expected, s.regroupDue = nil, s.regroupDue || s.parents[t.name]
		delete(s.expected, t)
	}
}

// mayYetBeFound reports whether a name that has no table here may have one at the source.
func (s *state) mayYetBeFound(name change.Name) bool {
	t := s.tables[name]
	return !s.listed || t != nil && t.expected != nil
}

// describe reads the definitions of the tables that lack one.
func (s *state) describe() {
	s.watchUndefined()
	if s.takeOffered(); s.describing {
		return
	}
	var names []change.Name
	wakes := map[change.Name]func(){}
	for t := range s.undefined {
		if len(names) < describeBatch && !t.busy && !t.unsure && t.barrier == nil && t.stopped == nil && !t.copyRetry.waiting() && !t.ordered() &&
			!t.unsaved && t.offered == nil {
			names, wakes[t.name], t.busy = append(names, t.name), t.wake, true
		}
	}
	if len(names) == 0 {
		return
	}
	s.describing = true
	s.background(func() func() {
		descriptions, err := s.Feed.Describe(s.ctx, names, func(name change.Name) func() { return wakes[name] })
		return func() {
			s.describing = false
			for i, name := range names {
				description := source.Description{Err: err}
				if err == nil {
					description = descriptions[i]
				}
				s.offerDescription(s.tables[name], description)
			}
		}
	})
}

func (s *state) described(t *table, d source.Description) {
	t.wake()
	switch {
	case errors.Is(d.Err, source.ErrChanged):
	case d.Err != nil:
		s.copyFailed(t, fmt.Errorf("read the definition: %w", d.Err))
		s.regroupDue = s.regroupDue || s.parents[t.name]
	case d.Table == nil:
		t.attach(d.Subscription)
		// The table has missed its DROP or RENAME. If it was not in the changefeed then, it is not ours to drop.
		// Nor are kept rows, which may have been renamed.
		leftover := s.overwrites(t.progress)
		if t.unsaved = leftover && t.stored != nil && t.stored.Phase != Removed && !t.routing.KeepsRows(); leftover && !t.unsaved {
			s.Log.Warn("the table is no longer in the source; what the sink has of it is left as it is", zap.Stringer("table", t.name))
		}
		// Left as Unknown, a table that is created under the name would be copied after a restart, not streamed from its birth.
		t.unsaved = t.unsaved || !leftover && t.stored != nil && t.stored.Phase == Unknown
		t.copyRetry, t.surelyAbsent, t.joined = retry{}, true, true
		s.update(t, nil, Progress{Phase: Absent, Overwrite: leftover})
	default:
		t.attach(d.Subscription)
		t.copyRetry = retry{}
		s.takeDefinition(t, Checkpoint{Name: t.name, Table: d.Table, Progress: Progress{
			Phase: Described, Uncopied: t.progress.Uncopied || t.name.IsDatabase(), Overwrite: t.progress.Overwrite, Lineage: t.progress.Lineage,
		}})
	}
}

// dropLeftoverTask drops a table that was to be copied again, and is no longer in the source.
func (s *state) dropLeftoverTask(t *table) *task {
	checkpoints := []Checkpoint{t.checkpoint()}
	checkpoints[0].Overwrite = false
	ddl := &change.DDL{Kind: change.DropTables, Effects: []change.Effect{{Name: t.name}}}
	return &task{tables: t.group.tables, weight: slow, run: func() (func(), error) {
		if err := s.applyEvent(SchemaChange{DDL: ddl, Drops: []change.Name{t.name}}, checkpoints); err != nil {
			return nil, err
		}
		s.Log.Info("dropped the table, as the source no longer has it", zap.Stringer("table", t.name))
		return func() { s.adoptAll(checkpoints) }, nil
	}}
}
