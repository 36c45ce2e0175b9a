// Package sink schedules a changefeed's tables and delivers their changes through a [Sink].
//
// The unit of scheduling is a group, as a rule one table. The [Manager] is woken by events, picks the group
// that lags most and gives it one task: deliver a range of the stream, deliver chunks of a copy, apply DDL,
// recover from an error. A task works on copies of the tables' state, and its outcome is applied at its end.
//
// Invariants:
//  1. A table is in at most one task, and its state changes only under the manager's lock.
//  2. A subscription moves only over what a sink has committed, or had no need of. So a failed task leaves
//     nothing to undo but its memory, which its ledger frees.
//  3. After a failure the sink fences the old writer, and says what it stored, before the table's next task.
//  4. A group that stands at an event waits until every other table that the event names has come to it or
//     is past it. Events are met in log order, so these waits form no cycle.
//  5. Only a task that delivers rows takes quota, and it waits for more only while all that it holds is
//     in batches that the sink will acknowledge.
//  6. A group that cannot go on leaves its catch-up stream, and an event is applied without one. So the wait
//     for one of the few readers always ends.
package sink

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/logtail"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/shape"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	markInterval = time.Second
	exitPatience = 2 * time.Second
)

// Options are a manager's settings.
type Options struct {
	Feed *source.Feed
	Sink Sink
	// Permit, if set, fails unless this process is still meant to run the changefeed. It is asked before the sink is
	// loaded, so as not to disturb a successor, and after, so that any successor's fence is yet to come.
	Permit func(context.Context) error
	// Patterns are the configured text from which the feed's filter was made.
	Patterns []string
	// NoCopy makes existing tables join the stream without their rows: at Start, or if that is empty where
	// the log ends at the first run.
	NoCopy bool
	Start  change.SourcePosition
	// WholeTransactions puts all tables that have caught up in one group.
	WholeTransactions bool
	// SplitTransactions lets the batches of a transaction larger than a grant commit one by one.
	SplitTransactions bool
	Workers           int
	Quota             *memquota.Quota
	SpanSize          int // the source's
	Copies            *logtail.Pool
	Throttle          *logtail.Throttle // the source's; nil for none
	Log               *zap.Logger
	// Rules is nil if none renames, merges, ignores or holds anything.
	Rules Rules
	// Shapes has the column lists, row filters and masks. Nil is none.
	Shapes *shape.Rules
}

// Manager runs one changefeed.
type Manager struct {
	Options

	rowsDelivered, rowsCopied, failures atomic.Int64

	wakeMu sync.Mutex // taken under the sorter's lock, so nothing is called under it
	woken  []*table
	signal chan struct{}

	mu      sync.Mutex
	state   *state // nil until the checkpoints are loaded
	err     error  // why they are not
	changed chan struct{}

	nextTables   *tableSet // what SetTables gave while there was no state
	allPaused    bool
	pausedTables map[change.Name]bool
	visit        *visit
}

// NewManager returns a manager.
func NewManager(options Options) *Manager {
	if options.Permit == nil {
		options.Permit = func(context.Context) error { return nil }
	}
	if options.Throttle == nil {
		options.Throttle = logtail.NewThrottle()
	}
	if options.Shapes == nil {
		options.Shapes = shape.New(new(config.Changefeed))
	}
	return &Manager{Options: options, signal: make(chan struct{}, 1)}
}

// Run delivers changes until the context ends. It rides out every failure but ErrSuperseded and ErrCutOver.
// It leaves the subscriptions open, so that the source keeps what is not delivered; Release closes them.
func (m *Manager) Run(ctx context.Context) error {
	var retry backoff.Backoff
	for {
		began := time.Now()
		err := m.runOnce(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if time.Since(began) > time.Minute {
			retry.Reset()
		}
		m.Feed.Suspend()
		m.Release()
		if order, ok := errors.AsType[*sealOrder](err); ok {
			order.done <- m.seal(ctx, order)
			continue // what the sink then has decides
		}
		m.mu.Lock()
		m.err = err
		m.announceLocked()
		m.mu.Unlock()
		if errors.Is(err, ErrSuperseded) || errors.Is(err, ErrCutOver) {
			return err
		}
		pause := retry.Next()
		m.Log.Warn("the changefeed cannot start; trying again", zap.Duration("in", pause), zap.Error(err))
		if backoff.Sleep(ctx, pause) != nil {
			return nil
		}
	}
}

// Release closes the subscriptions, once Run has returned.
func (m *Manager) Release() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.state; s != nil {
		s.events.Close()
		for _, t := range s.tables {
			t.detach()
		}
		m.state = nil
	}
}

func (m *Manager) runOnce(outer context.Context) error {
	ctx, fail := context.WithCancelCause(outer)
	defer fail(nil)
	m.mu.Lock()
	m.takeTables()
	m.mu.Unlock()
	s, err := m.load(ctx, fail)
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.state, m.err = s, nil
	s.begin()
	m.mu.Unlock()

	ticker := time.NewTicker(markInterval)
	defer ticker.Stop()
	for tick := false; ctx.Err() == nil; {
		m.mu.Lock()
		s.step(tick)
		m.announceLocked()
		m.mu.Unlock()
		tick = false
		select {
		case <-m.signal:
		case <-ticker.C:
			tick = true
		case <-ctx.Done():
		}
	}
	s.goroutines.Wait()
	s.end(outer)
	return context.Cause(ctx)
}

// wake asks for a step, and for a look at a table if it is not nil. It takes no lock that is held around a call out.
func (m *Manager) wake(t *table) {
	if t != nil {
		m.wakeMu.Lock()
		if !t.woken {
			t.woken, m.woken = true, append(m.woken, t)
		}
		m.wakeMu.Unlock()
	}
	select {
	case m.signal <- struct{}{}:
	default:
	}
}

func (m *Manager) takeWoken() []*table {
	m.wakeMu.Lock()
	defer m.wakeMu.Unlock()
	woken := m.woken
	m.woken = nil
	for _, t := range woken {
		t.woken = false
	}
	return woken
}

func (m *Manager) announceLocked() {
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}
