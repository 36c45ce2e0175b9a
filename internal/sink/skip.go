package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// Skipped is a change that was passed over. With neither Row nor DDL, it could not be read from the log.
type Skipped struct {
	Table change.Name
	Txn   change.Txn
	Cause string
	Row   *change.Row
	DDL   *change.DDL
}

// skipOrder is a request to pass over what a table is stuck on.
type skipOrder struct {
	keep     func(Skipped) error
	event    *change.Event // at which the table stood, or nil if it is stuck on a row
	cause    error         // why it stood there, when the order came
	refused  bool          // the sink has refused a write since the order
	skipped  *Skipped      // once it is found and kept
	finished bool
	err      error
}

// Skip passes over the one change that a table is stuck on, after keep has made it durable. It returns once
// the table's next write is over, which may have met another change that the sink refuses.
func (m *Manager) Skip(ctx context.Context, name change.Name, keep func(Skipped) error) (Skipped, error) {
	order := &skipOrder{keep: keep}
	var ordered *state
	err := m.await(ctx, func(s *state) (bool, error) {
		switch {
		case ordered != nil && s != ordered:
			return false, errors.New("the changefeed started again; see its status, and repeat the command if need be")
		case s == nil:
			return false, m.notLoaded(s)
		case ordered != nil:
			return order.finished, nil
		}
		t := s.tables[name]
		if t != nil && t.group.any(func(t *table) bool { return t.busy }) {
			return false, nil
		}
		ordered = s
		return false, s.orderSkip(name, order)
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	order.finished = true // an order that has not begun is withdrawn
	if err = errors.Join(err, order.err); err != nil || order.skipped == nil {
		return Skipped{}, err
	}
	return *order.skipped, nil
}

func (s *state) orderSkip(name change.Name, order *skipOrder) error {
	t := s.tables[name]
	switch {
	case t == nil || t.leaving:
		return fmt.Errorf("%s is not a table of the changefeed", name)
	case t.group.any(s.paused):
		return fmt.Errorf("%s is paused; resume it first", name)
	case t.skip != nil && !t.skip.finished:
		return fmt.Errorf("a change of %s is already being skipped", name)
	case t.stopped != nil && t.barrier != nil:
	case t.failure.err == nil || t.barrier == nil && !t.flowing() || t.subscription == nil:
		return fmt.Errorf("%s is not stuck on a change, so there is nothing to skip", name)
	case t.failure.passing:
		return fmt.Errorf("%s waits out a passing fault, which skipping would not mend: %w", name, t.failure.err)
	}
	t.skip = order
	s.retryNow(t.group.tables)
	if t.barrier != nil {
		order.event, order.cause = t.barrier.event, t.err()
		s.release(order.event)
		for _, involved := range t.barrier.event.Names {
			if other := s.tables[involved]; other != nil {
				s.retryNow([]*table{other})
			}
		}
	}
	return nil
}

func (s *state) retryNow(tables []*table) {
	for _, t := range tables {
		t.failure.hurry()
		t.wake()
	}
}

// skipping reports whether an order waits for its change to be found.
func (t *table) skipping() bool { return t.skip != nil && !t.skip.finished && t.skip.skipped == nil }

// skipsDDL reports whether the table is to pass over this very statement.
func (t *table) skipsDDL(event *change.Event) bool {
	return t.skipping() && event.DDL != nil && t.skip.event != nil && t.skip.event.Txn.Same(&event.Txn)
}

// awaitsRefusal reports whether the row to skip may be yet to be read. A catch-up stream starts over after
// each failure, and only the next one shows that it has come so far again.
func (t *table) awaitsRefusal() bool {
	return t.skipping() && t.skip.event == nil && !t.skip.refused && t.barrier == nil && t.catchingUp()
}

func (t *table) refusedAgain() {
	t.failure.hurry()
	if t.skipping() {
		t.skip.refused = true
	}
}

func (t *table) refusedRowIsRead() bool { return t.skip.event == nil && !t.awaitsRefusal() }

func (t *table) finishSkip(err error) {
	if order := t.skip; order != nil && !order.finished {
		if order.finished = true; order.skipped == nil {
			order.err = err
		}
	}
	t.skip = nil
}

var errRecovered = errors.New("the table has got past its error by itself, so nothing was skipped")

func (s *state) logSkipped(skipped Skipped) {
	s.Log.Warn("skipping a change, as ordered", zap.Stringer("table", skipped.Table), zap.String("at", skipped.Txn.ID()))
}

// skipFaultTask lets the group's tables that stand at a fault go on past it.
func (s *state) skipFaultTask(t *table) *task {
	order, event, tables := t.skip, t.barrier.event, t.group.tables
	skipped := Skipped{Table: t.name, Txn: event.Txn, Cause: event.Fault}
	return &task{tables: tables, run: func() (func(), error) {
		if err := order.keep(skipped); err != nil {
			return func() { t.finishSkip(err) }, nil
		}
		return func() {
			order.skipped = &skipped
			s.logSkipped(skipped)
			for _, member := range tables {
				if member.stopped != nil && member.barrier != nil && member.barrier.event.Txn.Same(&event.Txn) {
					member.stopped, member.barrier = nil, nil
					member.skipped = append(member.skipped, Skipped{Table: member.name, Txn: event.Txn})
				}
			}
		}, nil
	}}
}

// skipList is the changes that a task passes over. They are remembered only until their tables have
// committed past them, so one that a restart brings back must be skipped again.
type skipList []Skipped

func (g *group) skipList() (list skipList) {
	for _, t := range g.tables {
		list = append(list, t.skipped...)
	}
	return list
}

// filter returns rows without those on the list, each of which it takes off.
func (l *skipList) filter(rows []change.Row) []change.Row {
	if len(*l) == 0 {
		return rows
	}
	return slices.DeleteFunc(rows, func(row change.Row) bool {
		i := slices.IndexFunc(*l, func(s Skipped) bool { return s.is(&row) })
		if i >= 0 {
			*l = slices.Delete(*l, i, i+1)
		}
		return i >= 0
	})
}

func (s *Skipped) is(row *change.Row) bool {
	return s.Row != nil && s.Row.Offset == row.Offset && s.Row.Index == row.Index && s.Txn.Same(row.Txn) &&
		s.Table == row.Table.Name && bytes.Equal(s.Row.Before, row.Before) && bytes.Equal(s.Row.After, row.After)
}

func (l skipList) hasFault(name change.Name, event *change.Event) bool {
	return event.DDL == nil && slices.ContainsFunc(l, func(s Skipped) bool {
		return s.Row == nil && s.Table == name && s.Txn.Same(&event.Txn)
	})
}

// forgetSkipped drops what the table's checkpoint has passed.
func (t *table) forgetSkipped() {
	t.skipped = slices.DeleteFunc(t.skipped, func(s Skipped) bool {
		return t.subscription.HasDelivered(&change.Event{Txn: s.Txn})
	})
}

// skipRowTask finds the first row that the sink refuses. The sink's errors name no row, and folding hides
// them, so it tries ever longer runs from the checkpoint on, and then halves the difference.
func (s *state) skipRowTask(t *table) *task {
	g, order := t.group, t.skip
	r := &rehearsal{state: s, scan: source.NewScan(g.subscriptions()), delivery: s.newDelivery(g), skips: g.skipList(), ignored: g.ignoredDeletes()}
	r.delivery.group.Rehearsal = true
	for _, member := range g.tables {
		r.checkpoints, r.flowing = append(r.checkpoints, member.checkpoint()), append(r.flowing, member.flowing())
	}
	return &task{tables: g.tables, weight: slow, run: func() (func(), error) {
		skipped, err := r.search()
		shown := r.delivery.shapings.shown(skipped)
		if err == nil {
			err = order.keep(shown)
		}
		return func() {
			for _, member := range g.tables {
				member.unsure = true
			}
			if err != nil || order.finished { // whoever withdrew the order was told that it failed
				t.finishSkip(err)
				return
			}
			order.skipped = &shown
			s.logSkipped(skipped)
			culprit := s.tables[skipped.Table]
			culprit.skipped = append(culprit.skipped, skipped)
		}, nil
	}}
}

type rehearsal struct {
	*state
	scan        *source.Scan
	delivery    *delivery
	skips       skipList
	ignored     ignoredDeletes
	checkpoints []Checkpoint
	flowing     []bool
}

func (r *rehearsal) search() (Skipped, error) {
	var found Skipped
	// The first try has no rows, so that none is blamed for a sink that refuses every write.
	good, bad := -1, 0 // so many rows are accepted, and so many are not
	for bad == 0 || bad-good > 1 {
		length := max(2*good, good+1)
		if bad > 0 {
			length = (good + bad) / 2
		}
		last, count, refusal := r.try(length)
		if _, err := r.Sink.Recover(r.ctx, namesOf(r.checkpoints)); err != nil {
			return found, err
		}
		switch {
		case refusal == nil && count < length:
			return found, errors.New("the sink accepts every change that is waiting, so nothing was skipped")
		case refusal == nil:
			good = length
		case count <= good || last == nil || r.passing(refusal):
			return found, fmt.Errorf("no single change is at fault, so nothing was skipped: %w", refusal)
		default:
			bad, found = count, Skipped{Table: last.Table.Name, Txn: *last.Txn, Cause: refusal.Error(), Row: last}
		}
	}
	return found, nil
}

// try writes up to so many rows, and returns a copy of the last that it came to and their number.
func (r *rehearsal) try(length int) (last *change.Row, count int, err error) {
	defer r.delivery.close()
	scan, skips := r.scan.Until(r.scan.Through()), slices.Clone(r.skips)
	decode := func(rows []change.Row) ([]change.Row, error) {
		start := len(rows)
		rows, err := scan.AppendRows(rows, func(i, _ int) bool { return r.flowing[i] })
		taken := min(len(skips.filter(r.ignored.filter(rows[start:]))), length-count)
		if count += taken; taken > 0 {
			row := rows[start+taken-1]
			row.Before, row.After = bytes.Clone(row.Before), bytes.Clone(row.After)
			last = &row
		}
		return rows[:start+taken], err
	}
	for count < length {
		piece, err := scan.Next()
		if err != nil {
			return nil, 0, err
		}
		if piece.Span == nil || piece.Event != nil && !r.skips.hasFault(r.checkpoints[piece.At[0]].Name, piece.Event) {
			break
		}
		if piece.Event != nil {
			scan.PassEvent(piece, piece.At)
		} else if err := r.delivery.add(piece.Blocks, decode); err != nil {
			return last, count, err
		}
	}
	err = r.delivery.commit(r.checkpoints)
	return last, count, err
}
