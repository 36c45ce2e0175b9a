package sink

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// state is a changefeed from one loading of its checkpoints to its end. It is guarded by the manager's lock.
type state struct {
	*Manager
	ctx        context.Context
	fail       context.CancelCauseFunc // starts the changefeed again
	goroutines sync.WaitGroup

	tables map[change.Name]*table
	events *source.Subscription

	listed     bool               // every table that exists has an entry, or an event ahead that will bring it
	wasListed  config.TableFilter // the tables of which that held before the present listing
	listing    *listing
	firstList  *change.Boundary    // no earlier run has read further
	undefined  map[*table]struct{} // those in phase Unknown
	expected   map[*table]struct{} // those that have an expectation
	describing bool

	regroupDue bool
	// levelAt is past where any table stood when the whole changefeed's group was formed. Before it, some may be ahead.
	levelAt    change.Boundary
	parents    map[change.Name]bool // named by some foreign key
	ready      readyGroups
	running    [weights]int
	tasks      map[*task]struct{}
	progressed time.Time // when a task last began
	stallTimer *time.Timer
	gathering  gathering
	stalled    int      // tasks that seem to be blocked
	parked     []*table // of groups that wait their turn to try again
	meetings   map[string]*meeting

	stirred     map[*group]struct{} // those that were woken since they were last seen steady on the main stream
	streamless  map[*group]struct{} // those that wait to be subscribed
	subscribing bool

	unsettled map[*table]struct{} // those that leave, or are to be copied again
	settling  bool
	removed   map[change.Name]Progress // what is stored for the tables that have left

	marking      bool
	markDue      bool // something has happened since the mark was last worked out
	markedAt     change.SourcePosition
	lastMark     []byte
	markErr      error
	markAwaited  bool // it must not wait for a tick
	trustedTicks int  // since the mark was last doubted
}

func newState(ctx context.Context, m *Manager, fail context.CancelCauseFunc) *state {
	return &state{
		Manager: m, ctx: ctx, fail: fail, regroupDue: true, tables: map[change.Name]*table{},
		undefined: map[*table]struct{}{}, expected: map[*table]struct{}{},
		meetings: map[string]*meeting{}, tasks: map[*task]struct{}{},
		unsettled: map[*table]struct{}{}, removed: map[change.Name]Progress{},
		stirred: map[*group]struct{}{}, streamless: map[*group]struct{}{},
	}
}

// add returns the table of that name, which it creates in the given phase if there is none.
func (s *state) add(name change.Name, phase Phase) *table {
	if t := s.tables[name]; t != nil {
		return t
	}
	t := &table{name: name, routing: s.routing(name), surelyAbsent: s.listed, joined: phase == Absent}
	t.wake = func() { s.wake(t) }
	t.group = &group{tables: []*table{t}}
	s.tables[name] = t
	s.update(t, nil, Progress{Phase: phase})
	return t
}

// update changes a table's definition and progress.
func (s *state) update(t *table, definition *change.Table, progress Progress) {
	if definition != t.definition || progress.Phase != t.progress.Phase || progress.Copy.Begun != t.progress.Copy.Begun {
		linked := func(d *change.Table) bool { return d != nil && len(d.ForeignKeys) > 0 }
		s.regroupDue = s.regroupDue || s.WholeTransactions || s.parents[t.name] || linked(definition) || linked(t.definition)
		t.wake()
	}
	if was := t.progress.Phase; progress.Phase == Absent && t.routing.IgnoresDrop && (was == Unknown || was == Described || was == Copying) && !t.name.IsDatabase() {
		s.Log.Warn("the table was gone before it was copied, so the sink may lack rows that it would have kept", zap.Stringer("table", t.name))
	}
	reshaped := definition != t.definition || progress.Lineage != t.progress.Lineage
	if t.definition, t.progress = definition, progress; reshaped {
		s.reshape(t)
	}
	if progress.Phase != Absent && progress.Phase != Replicating {
		t.joined = false
	}
	if progress.Phase == Unknown {
		s.undefined[t] = struct{}{}
	} else {
		delete(s.undefined, t)
	}
}

// adopt takes on a checkpoint that the sink has stored.
func (s *state) adopt(t *table, checkpoint Checkpoint) {
	s.update(t, checkpoint.Table, checkpoint.Progress)
	t.stored, t.unsaved = &checkpoint.Progress, false
}

// background runs work without the lock, then its outcome under it.
func (s *state) background(work func() (outcome func())) {
	s.goroutines.Go(func() {
		outcome := work()
		s.mu.Lock()
		outcome()
		s.mu.Unlock()
		s.wake(nil)
	})
}

// fatal reports whether an error ends this state.
func (s *state) fatal(err error) bool {
	if errors.Is(err, ErrSuperseded) || errors.Is(err, ErrRewound) {
		s.fail(err)
	}
	return s.ctx.Err() != nil
}

func (s *state) begin() {
	s.list()
	s.changeTables()
	for _, t := range s.tables {
		t.wake()
	}
}

// step does all that can be done now.
func (s *state) step(tick bool) {
	if err := s.discover(); err != nil {
		s.fail(err)
		return
	}
	if tick {
		s.relieveRetries()
		s.tellJournaled()
		if s.trustedTicks++; s.trustedTicks >= confirmTicks {
			s.doubtMark()
		}
	}
	if tick || s.markAwaited {
		s.markAwaited = false
		s.tendCatchUps() // it wakes the groups that the mark may move
		s.saveMark()
	}
	s.settleOrders()
	s.finishListing()
	s.settleExpected()
	s.describe()
	if s.regroupDue {
		s.regroup()
	}
	s.convene()
	for _, t := range s.takeWoken() {
		if s.tables[t.name] == t {
			s.ready.add(t.group)
			s.stirred[t.group], s.markDue = struct{}{}, true
		}
	}
	s.dispatch()
}

// end saves a last mark if the process is stopping, so that the next start reads less of the log.
func (s *state) end(outer context.Context) {
	s.mu.Lock()
	for _, t := range s.tables {
		t.stopCopy()
	}
	mark, need := s.currentMark(), s.currentNeed()
	isNew := s.markIsNew(mark)
	s.mu.Unlock()
	if outer.Err() == nil || !isNew {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(outer), exitPatience)
	defer cancel()
	if err := s.Sink.SaveMark(ctx, mark); err != nil {
		s.Log.Warn("no last mark was stored; the next start reads a little more of the log", zap.Error(err))
		return
	}
	s.Feed.Stored(need)
}
