package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

// visit is a comparison's stay with one table. A manager has at most one. It is guarded by the manager's lock.
type visit struct {
	verify.Visit
	state *state

	// These say how things stood when the visit began. They are unset if it only waits.
	table    *table
	group    *group
	arrivals int

	stop     *stop // the next one
	retried  bool  // the group was stuck, and has been told to try again at once
	tolerant map[change.Name]bool
	vetted   bool // the sink has accepted the tolerant tables' definitions
}

// stop is a place at which a visited group waits for the visitor.
type stop struct {
	at    change.Boundary
	exact bool // else any later boundary serves too
	// hold is set when the group has come. Its task then lasts until released is closed.
	hold     *hold
	released chan struct{}
}

// nextStop returns the stop that a group has yet to come to, or nil.
func (s *state) nextStop(g *group) *stop {
	if v := s.visit; v != nil && v.state == s && v.group == g && v.stop != nil && v.stop.hold == nil {
		return v.stop
	}
	return nil
}

// visitLimit returns a boundary that a group may not pass before its visitor has seen it there.
func (s *state) visitLimit(g *group) (change.Boundary, bool) {
	if next := s.nextStop(g); next != nil && next.exact {
		return next.at, true
	}
	return change.Boundary{}, false
}

// visitTask keeps a group still for its visitor, if it has come to the stop.
func (s *state) visitTask(g *group) *task {
	next := s.nextStop(g)
	if next == nil {
		return nil
	}
	at, aligned := g.aligned()
	if !aligned || at.TS < next.at.TS {
		return nil
	}
	t := s.visit.table
	h := &hold{state: s, at: at, checkpoint: t.checkpoint(), delivery: s.newDelivery(g), referenced: map[change.Name][]string{}}
	for ancestor := range t.ancestors() {
		h.referenced[ancestor.name] = ancestor.links.referenced
	}
	next.hold = h
	return &task{tables: g.tables, weight: slow, run: func() (func(), error) {
		<-next.released
		return func() {
			if h.stored {
				s.adopt(t, h.checkpoint)
			}
			t.unsure = t.unsure || h.unsure
		}, nil
	}}
}

// tolerate lets a delivery write over the drift of the tables that a repair is going to mend. It returns a check
// that must pass first: under other unique indexes than the source's, such writes would replace sound rows.
func (s *state) tolerate(g *group, d *delivery) (vet func() error) {
	v := s.visit
	if v == nil || v.state != s || len(v.tolerant) == 0 || !g.any(func(t *table) bool { return v.tolerant[t.name] }) {
		return func() error { return nil }
	}
	safe, tolerant := d.group.Safe, v.tolerant
	d.group.Overwrite, d.group.Safe = true, func(name change.Name) bool { return tolerant[name] || safe(name) }
	var tables []*change.Table
	for _, t := range g.tables {
		if tolerant[t.name] && t.complete() && !v.vetted {
			tables = append(tables, t.shape.Table(t.definition))
		}
	}
	return func() error {
		for _, table := range tables {
			if err := s.Sink.Prepare(s.ctx, table, OverwritingCopy); err != nil {
				return err
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		v.vetted = true
		return nil
	}
}

// hindrance returns why the visited table is not going to get any further by itself, if that is so.
func (v *visit) hindrance(s *state) error {
	t := s.tables[v.Name]
	switch {
	case s != v.state || v.table != nil && (t != v.table || t.group != v.group || t.arrivals != v.arrivals):
		return verify.ErrChanged
	case t == nil:
		return nil
	case t.stopped != nil && !t.heldAtDDL() && !t.group.any(s.paused):
		return fmt.Errorf("%w: %w: %w", verify.ErrHalted, verify.ErrNeedsCopy, t.stopped)
	case t.ordered() || t.progress.Phase != Absent && t.progress.Phase != Replicating && !t.progress.Uncopied:
		if err := t.err(); err != nil {
			return fmt.Errorf("%w: %w", verify.ErrUncopied, err)
		}
		return fmt.Errorf("%w; `tailrace wait` ends when it is", verify.ErrUncopied)
	case t.group.any(s.paused):
		return fmt.Errorf("%w: %w", verify.ErrHalted, verify.ErrPaused)
	}
	for _, member := range t.group.tables {
		if member.stopped != nil || member.links.refusal != nil {
			return fmt.Errorf("%w: %s is stopped: %w", verify.ErrHalted, member.name, member.err())
		}
	}
	return v.stuck(t.group)
}

// stuck gives a failing group one more try before it reports the failure.
func (v *visit) stuck(g *group) error {
	i := slices.IndexFunc(g.tables, func(t *table) bool { return t.failure.err != nil && !t.failure.passing && !t.failure.at.IsZero() })
	switch {
	case i < 0 || g.any(func(t *table) bool { return t.busy }):
		return nil
	case v.retried:
		return fmt.Errorf("%w: %w", verify.ErrHalted, g.tables[i].failure.err)
	}
	v.retried, v.tolerant = true, map[change.Name]bool{}
	for _, t := range g.tables {
		v.tolerant[t.name] = v.Tolerate != nil && v.Tolerate(t.name)
		t.failure.hurry()
		t.wake()
	}
	return nil
}

// beginVisit must be followed by endVisit, whatever it returns.
func (m *Manager) beginVisit(ctx context.Context, request verify.Visit, holds bool) (*visit, error) {
	v := &visit{Visit: request}
	return v, v.patiently(ctx, func(ctx context.Context) error {
		return m.await(ctx, func(s *state) (bool, error) {
			if s == nil {
				if m.err != nil {
					return false, fmt.Errorf("%w: %w", verify.ErrHalted, m.err)
				}
				return false, nil
			}
			v.state, m.visit = s, v
			if err := v.hindrance(s); err != nil || !holds {
				return true, err
			}
			t := s.tables[v.Name]
			if t == nil || t.progress.Phase != Replicating || !sameColumns(t.definition, v.Table) {
				return false, verify.ErrChanged
			}
			v.table, v.group, v.arrivals = t, t.group, t.arrivals
			return true, nil
		})
	})
}

func sameColumns(a, b *change.Table) bool {
	return slices.Equal(a.Key, b.Key) && slices.EqualFunc(a.Columns, b.Columns, func(x, y change.Column) bool {
		return x.Name == y.Name && x.Type == y.Type && x.Scale == y.Scale && x.Charset == y.Charset
	})
}

func (m *Manager) endVisit(v *visit) {
	m.mu.Lock()
	defer m.mu.Unlock()
	v.moveOn(nil)
	m.visit = nil
}

// moveOn releases the group from its stop, and sets the next.
func (v *visit) moveOn(next *stop) {
	if v.stop != nil {
		close(v.stop.released)
	}
	if v.stop = next; next != nil {
		next.released = make(chan struct{})
	}
	if v.table != nil {
		v.table.wake()
	}
}

// holdAt returns once the visited group waits at the stop, which it does until the next call or the visit's end.
func (m *Manager) holdAt(ctx context.Context, v *visit, next *stop) (*hold, error) {
	m.mu.Lock()
	v.moveOn(next)
	m.mu.Unlock()
	var h *hold
	err := v.await(ctx, m, func(*state) bool { h = next.hold; return h != nil })
	if err == nil && next.exact && h.at.TS != next.at.TS {
		err = verify.ErrChanged
	}
	return h, err
}

func (v *visit) await(ctx context.Context, m *Manager, done func(*state) bool) error {
	return v.patiently(ctx, func(ctx context.Context) error {
		return m.await(ctx, func(s *state) (bool, error) {
			if s == nil {
				return false, verify.ErrChanged
			}
			if err := v.hindrance(s); err != nil {
				return false, err
			}
			return done(s), nil
		})
	})
}

func (v *visit) patiently(ctx context.Context, wait func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, v.Patience)
	defer cancel()
	err := wait(limited)
	if err != nil && ctx.Err() == nil && errors.Is(limited.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%w within %s; see `tailrace status`, or raise --patience", verify.ErrBehind, v.Patience)
	}
	return err
}
