package sink

import (
	"container/heap"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
)

// weight says which limit a task counts against.
type weight int

const (
	brisk    weight = iota // takes a worker
	slow                   // may take many minutes, like an ALTER, so it must not
	retrying               // follows a failure, and may be blocked again, so only a few run at once
	weights
)

const maxSlowTasks = 64

// task is one piece of work on some tables. run has no lock. Its outcome, if any, runs under the lock,
// whether or not there is an error.
type task struct {
	tables  []*table
	weight  weight
	began   time.Time
	stalled bool // it counts as slow only since it has kept others waiting
	run     func() (outcome func(), err error)
	// settles says that success shows the tables to be well again.
	settles bool
}

// readyGroups is the groups that may have work, the one that lags most first.
type readyGroups []*group

func (r readyGroups) Len() int           { return len(r) }
func (r readyGroups) Less(i, j int) bool { return r[i].oldest < r[j].oldest }
func (r readyGroups) Swap(i, j int)      { r[i], r[j] = r[j], r[i] }
func (r *readyGroups) Push(x any)        { *r = append(*r, x.(*group)) }
func (r *readyGroups) Pop() any {
	last := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	return last
}

func (r *readyGroups) add(g *group) {
	if g.queued || g.any(func(t *table) bool { return t.busy }) {
		return
	}
	g.queued = true
	g.oldest, _ = g.pending()
	heap.Push(r, g)
}

// pending returns the timestamp of the group's oldest undelivered change. With none, it returns how far
// the group has come, which puts a copy's next chunk behind all changes that waited longer.
func (g *group) pending() (oldest change.Timestamp, pending bool) {
	var reached change.Timestamp
	for _, t := range g.tables {
		if !t.attached() {
			continue
		}
		if ts, waits := t.subscription.Pending(); waits && (!pending || ts < oldest) {
			oldest, pending = ts, true
		}
		behind, _ := t.subscription.Behind()
		reached = max(reached, behind.TS)
	}
	if !pending {
		return reached, false
	}
	return oldest, true
}

func (g *group) failing() bool { return g.any(func(t *table) bool { return t.failure.err != nil }) }

func (s *state) dispatch() {
	s.releaseGathered()
	s.relieveStall()
	defer s.relieveStall()
	for len(s.ready) > 0 && s.running[brisk] < s.Workers && !s.regroupDue {
		g := heap.Pop(&s.ready).(*group)
		g.queued = false
		if g.dissolved || s.tables[g.tables[0].name] != g.tables[0] {
			continue
		}
		failing := g.failing()
		if first := g.tables[0]; failing && s.running[retrying] >= max(s.Workers/4, 1) && !g.any(func(t *table) bool { return t.skip != nil }) {
			if !first.failure.waiting() && !slices.Contains(s.parked, first) {
				s.parked = append(s.parked, first)
			}
			continue
		}
		if next := s.nextTask(g); next != nil {
			if failing && next.weight == brisk {
				next.weight = retrying
			}
			s.start(next)
		}
	}
	if len(s.parked) > 0 && s.running[retrying] < max(s.Workers/4, 1) {
		s.parked[0].wake()
		s.parked = s.parked[1:]
	}
	if s.regroupDue {
		s.wake(nil)
		return
	}
	s.subscribeWaiting()
}

// nextTask decides what a group does next. The order of the cases is their priority.
func (s *state) nextTask(g *group) *task {
	skipper := slices.IndexFunc(g.tables, (*table).skipping)
	switch {
	case g.any((*table).occupied):
		return nil
	case g.any(s.paused):
		g.rest()
		return nil
	case skipper >= 0 && g.tables[skipper].stopped != nil:
		return s.skipFaultTask(g.tables[skipper])
	case g.any((*table).halted):
		g.stopCopies()
		return nil
	case g.any(func(t *table) bool { return t.unsure }):
		return s.recoverTask(g)
	case g.any(func(t *table) bool { return t.unsaved }):
		return s.saveTask(g)
	case s.waitsAtEvent(g):
		return nil
	case !g.onOneStream() && !s.rejoin(g):
		s.streamless[g] = struct{}{}
		return nil
	case g.any(func(t *table) bool { return t.barrier != nil }):
		return s.streamTask(g)
	case skipper >= 0 && g.tables[skipper].refusedRowIsRead():
		return s.skipRowTask(g.tables[skipper])
	}
	s.advanceIdle(g, s.Feed.Idler())
	if g.tables[0].catchingUp() && s.rejoin(g) {
		s.advanceIdle(g, s.Feed.Idler())
	}
	if next := s.visitTask(g); next != nil {
		return next
	}
	if next := s.prepareTask(g); next != nil {
		return next
	}
	_, pending := g.pending()
	if !pending || !g.copiedLast {
		if next := s.copyTask(g); next != nil {
			g.copiedLast = true
			return next
		}
	}
	if next := s.probeTask(g); next != nil {
		return next
	}
	if pending && s.gathers(g) {
		return nil
	}
	g.copiedLast = false
	if _, awaited := s.visitLimit(g); pending || awaited || g.snapshotAhead() {
		return s.streamTask(g)
	}
	s.caughtUp(g.tables)
	if !g.tables[0].catchingUp() { // else what failed may not have been read again yet
		s.settle(g.tables)
	}
	return nil
}

func (s *state) start(next *task) {
	if next.weight == slow && s.running[slow] >= maxSlowTasks {
		next.weight = brisk
	}
	s.running[next.weight]++
	next.began = time.Now()
	s.tasks[next], s.progressed = struct{}{}, next.began
	for _, t := range next.tables {
		t.busy = true
	}
	s.background(func() func() {
		outcome, err := next.run()
		return func() {
			s.running[next.weight]--
			if delete(s.tasks, next); next.stalled {
				s.stalled--
			}
			for _, t := range next.tables {
				t.busy = false
				s.regroupDue, t.restartDue = s.regroupDue || t.restartDue, false
			}
			if outcome != nil {
				outcome()
			}
			if err != nil {
				s.failed(next.tables, err)
			} else if next.settles {
				s.settle(next.tables)
			}
			var woken *group
			for _, t := range next.tables {
				if t.group != woken {
					woken = t.group
					t.wake()
				}
			}
		}
	})
}

// failed frees what the tables hold and lets them try again later. The other groups go on.
func (s *state) failed(tables []*table, err error) {
	if s.fatal(err) {
		for _, t := range tables {
			t.unsure = true
		}
		return
	}
	s.failures.Add(1)
	err = fmt.Errorf("at %s: %w", tables[0].checkpoint().Position, err)
	passing := s.passing(err)
	searching := !passing && slices.ContainsFunc(tables, (*table).awaitsRefusal)
	for i, t := range tables {
		t.unsure = true
		t.stopCopy()
		pause := t.failure.fail(err, t.wake, passing)
		if searching {
			t.refusedAgain()
			continue
		}
		if t.finishSkip(err); errors.Is(err, sorter.ErrDiscarded) {
			t.failure.hurry()
		}
		// A catch-up reader runs no further ahead than its slowest table.
		if errors.Is(err, sorter.ErrDiscarded) || t.catchingUp() {
			t.detach()
		}
		if i == 0 {
			s.Log.Warn("delivery failed; trying again", zap.String("table", describeTables(tables)), zap.Duration("in", pause), zap.Error(err))
		}
	}
	if errors.Is(err, ErrDrift) {
		s.skipToUpheaval(tables)
	}
}

func describeTables(tables []*table) string {
	if len(tables) == 1 {
		return tables[0].name.String()
	}
	return fmt.Sprintf("%s and %d more of its group", tables[0].name, len(tables)-1)
}

func (s *state) settle(tables []*table) {
	for i, t := range tables {
		if i == 0 && t.failure.err != nil && t.copyRetry.err == nil {
			s.Log.Info("recovered", zap.String("table", describeTables(tables)))
		}
		t.failure = retry{}
		if !t.awaitsRefusal() {
			t.finishSkip(errRecovered)
		}
	}
}

// caughtUp lets copied tables into the group of the whole changefeed.
func (s *state) caughtUp(tables []*table) {
	for _, t := range tables {
		if !t.joined && t.progress.Phase == Replicating {
			t.joined, s.regroupDue = true, s.regroupDue || s.WholeTransactions
		}
	}
}

func (s *state) saveTask(g *group) *task {
	var checkpoints []Checkpoint
	for _, t := range g.tables {
		if t.unsaved && t.progress.Phase == Absent && t.progress.Overwrite {
			return s.dropLeftoverTask(t)
		}
		if t.unsaved {
			checkpoints = append(checkpoints, t.checkpoint())
		}
	}
	return &task{tables: g.tables, run: func() (func(), error) { return s.storeAndAdopt(checkpoints) }}
}
