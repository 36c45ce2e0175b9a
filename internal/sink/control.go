package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

// await returns once done, which runs under the lock after every step, says so or fails. Its state is nil
// while the checkpoints are not loaded.
func (m *Manager) await(ctx context.Context, done func(*state) (bool, error)) error {
	for {
		m.mu.Lock()
		finished, err := done(m.state)
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		changed := m.changed
		m.mu.Unlock()
		if finished || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// notLoaded returns why there is no state, if that is known.
func (m *Manager) notLoaded(s *state) error {
	if s == nil && m.err != nil {
		return fmt.Errorf("the changefeed is not running: %w", m.err)
	}
	return nil
}

// SetPaused says which tables get no new tasks. Their backlog is kept. It takes over the map.
func (m *Manager) SetPaused(all bool, tables map[change.Name]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.allPaused, m.pausedTables = all, tables
	if s := m.state; s != nil {
		for _, t := range s.tables {
			t.wake()
		}
	}
	m.wake(nil)
}

func (m *Manager) paused(t *table) bool { return m.allPaused || m.pausedTables[t.name] }

// AwaitPaused returns once no paused table is in a task.
func (m *Manager) AwaitPaused(ctx context.Context) error {
	return m.await(ctx, func(s *state) (bool, error) {
		if s == nil {
			return true, nil
		}
		for running := range s.tasks {
			if slices.ContainsFunc(running.tables, m.paused) {
				return false, nil
			}
		}
		return true, nil
	})
}

// rest frees what a paused group holds, since it may stay so for long.
func (g *group) rest() {
	g.stopCopies()
	g.leaveCatchUp()
}

func (g *group) stopCopies() {
	for _, t := range g.tables {
		t.stopCopy()
	}
}

// Resync copies tables again, or with nil all of them, over what the sink has. It returns once that is
// stored in their checkpoints.
func (m *Manager) Resync(ctx context.Context, names []change.Name) error {
	var ordered *state
	var order *resyncOrder
	return m.await(ctx, func(s *state) (bool, error) {
		switch {
		case ordered != nil && s != ordered:
			return false, errors.New("the changefeed started again; repeat the command")
		case s == nil:
			return false, m.notLoaded(s)
		case ordered == nil:
			var err error
			if order, err = s.orderResync(names); err != nil {
				return false, err
			}
			ordered = s
		}
		return order.left == 0, order.err
	})
}

// resyncOrder counts the tables whose checkpoints have yet to say that they are copied again.
type resyncOrder struct {
	left int
	err  error
}

func (s *state) orderResync(names []change.Name) (*resyncOrder, error) {
	var tables []*table
	for _, name := range names {
		t := s.tables[name]
		if t == nil || t.leaving || t.progress.Phase == Absent && t.err() == nil {
			return nil, fmt.Errorf("%s is not a table of the changefeed", name)
		}
		tables = append(tables, t)
	}
	for _, t := range s.tables {
		if names == nil && !t.leaving && (t.progress.Phase != Absent || t.err() != nil) {
			tables = append(tables, t)
		}
	}
	order := &resyncOrder{left: len(tables)}
	for _, t := range tables {
		t.resyncs = append(t.resyncs, order)
		t.stopCopy()
		s.unsettled[t] = struct{}{}
	}
	s.wake(nil)
	return order, nil
}

// SetTables changes which tables the changefeed has. Those that it no longer has stay in the sink as they
// are, and are copied again if they come back.
func (m *Manager) SetTables(match func(change.Name) bool, patterns []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.nextTables = &tableSet{match, patterns}
	if m.state != nil {
		m.state.changeTables()
	}
	m.wake(nil)
}

type tableSet struct {
	match    func(change.Name) bool
	patterns []string
}

// takeTables makes the latest SetTables count, and reports whether there was one.
func (m *Manager) takeTables() bool {
	next := m.nextTables
	if next != nil {
		m.Feed.SetMatch(next.match)
		m.Patterns, m.nextTables = next.patterns, nil
	}
	return next != nil
}

func (s *state) changeTables() {
	patterns := s.Patterns
	if !s.takeTables() {
		return
	}
	if s.listed {
		s.wasListed, _ = config.NewTableFilter(patterns) // they were configured
	}
	for _, t := range s.tables {
		if !s.Feed.Matches(t.name) && !t.leaving {
			t.leaving = true
			t.stopCopy()
			s.unsettled[t] = struct{}{}
		}
	}
	s.listed, s.regroupDue = false, true
	s.welcomeBack()
	s.list()
}

// welcomeBack starts over with the tables that were removed and match again.
func (s *state) welcomeBack() {
	for name, stored := range s.removed {
		if s.Feed.Matches(name) {
			t := s.add(name, Unknown)
			t.stored, t.progress.Overwrite, t.progress.Lineage = &stored, true, stored.Lineage
			delete(s.removed, name)
		}
	}
}

// settleOrders stores the checkpoints of the tables that leave or are to be copied again, once they are free.
// Until then their subscriptions stay, so that no mark passes over their changes.
func (s *state) settleOrders() {
	if s.settling {
		return
	}
	var tables []*table
	var next []Checkpoint
	for t := range s.unsettled {
		if t.busy || t.orderRetry.waiting() || len(tables) == checkpointsPerWrite {
			continue
		}
		progress := Progress{Phase: Unknown, Position: s.events.Checkpoint().Position, Overwrite: t.checkpoint().inSink()}
		if progress.Lineage = s.Shapes.Interrupt(t.definition, t.progress.Lineage); t.leaving {
			progress.Phase = Removed
		}
		t.busy, tables, next = true, append(tables, t), append(next, Checkpoint{Name: t.name, Progress: progress})
	}
	if len(tables) == 0 {
		return
	}
	s.settling = true
	s.background(func() func() {
		stored, err := s.storeOrders(next)
		return func() {
			s.settling = false
			for _, t := range tables {
				s.orderSettled(t, stored[t.name], err)
			}
		}
	})
}

// storeOrders stores the checkpoints and returns them, but forgets the tables that leave nothing in the sink.
func (s *state) storeOrders(next []Checkpoint) (map[change.Name]*Checkpoint, error) {
	found, err := s.findCheckpoints(namesOf(next))
	if err != nil {
		return nil, err
	}
	stored := map[change.Name]*Checkpoint{}
	var kept []Checkpoint
	var forget []change.Name
	for _, c := range next {
		if last := found[c.Name]; last != nil { // a write whose outcome was unknown may have gone through
			c.Overwrite = c.Overwrite || last.inSink()
			if s.precedes(&c, &last.Progress) {
				c.Position = last.Position
			}
		}
		if c.Phase == Removed && !c.Overwrite {
			forget = append(forget, c.Name)
			continue
		}
		c.Overwrite = c.Overwrite && c.Phase != Removed
		stored[c.Name], kept = &c, append(kept, c)
	}
	return stored, s.storeAndForget(kept, forget)
}

func (s *state) orderSettled(t *table, stored *Checkpoint, err error) {
	t.busy = false
	if err != nil {
		// The table stays out of all other tasks, as its checkpoint may or may not have changed.
		for _, order := range t.resyncs {
			order.err = fmt.Errorf("%s is copied again once its sink answers: %w", t.name, err)
		}
		if !s.fatal(err) {
			t.orderRetry.fail(err, t.wake, true)
		}
		return
	}
	if t.leaving && stored != nil && stored.Phase != Removed {
		s.adopt(t, *stored) // it was removed meanwhile, which the next round stores
		return
	}
	for _, order := range t.resyncs {
		order.left--
	}
	t.detach()
	t.finishSkip(errors.New("the table is being copied again, or has left the changefeed"))
	// A new entry has none of the old one's troubles.
	delete(s.unsettled, t)
	delete(s.undefined, t)
	delete(s.tables, t.name)
	s.dropFromGroup(t)
	switch {
	case !t.leaving:
		s.Log.Info("copying the table again", zap.Stringer("table", t.name))
		s.adopt(s.add(t.name, Unknown), *stored)
	case stored != nil:
		s.Log.Info("the table has left the changefeed", zap.Stringer("table", t.name))
		s.removed[t.name] = stored.Progress
		s.welcomeBack()
	case s.Feed.Matches(t.name): // it came back meanwhile
		s.add(t.name, Unknown)
	}
	s.Feed.Prune()
}

// dropFromGroup re-forms the group of a table that has no entry any more.
func (s *state) dropFromGroup(t *table) {
	s.regroupDue = s.regroupDue || len(t.group.tables) > 1 || s.parents[t.name]
	t.group.dissolved, s.markDue = true, true
}
