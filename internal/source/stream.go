package source

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
)

var errReconnected = errors.New("the connection to the source's log was lost")

// stream is one reading of the log: the main one, or a temporary one for tables that need an older position.
//
// The reader's goroutine uses catalog and seeds without the lock. That is safe because others change
// them only while the reader is idle, which it ends under the lock.
type stream struct {
	manager *Manager
	sorter  *sorter.Sorter
	journal *journal // nil for a catch-up stream, which does not outlive the process
	log     *zap.Logger
	began   change.SourcePosition // where this process began to read
	members *members              // of a catch-up stream

	pace         pace
	heldBack     atomic.Bool // a catch-up reader waits for its backlog to be delivered
	exactErrands atomic.Int32
	exports      atomic.Int32  // snapshots that are being exported
	firstTS      atomic.Uint64 // of the first transaction that this process read

	mu       sync.Mutex
	idle     bool   // no transaction is open, and all that was read is resolved
	outsized string // the ID of the open transaction, if it fills more than a span
	resolved change.Boundary
	catalog  catalog
	seeds    []seed // in log order
	errands  []*errand
	watchers []*watcher
	heard    time.Time     // when the source last said how far its log goes
	late     time.Duration // how old the last transaction was then; 0 if nothing followed it
	err      error         // why the log is not being read
}

// seed is a definition from a checkpoint that the reader has yet to reach.
type seed struct {
	at    Point
	table *change.Table
}

// errand is work to be done in step with the reader, between two transactions, under the stream's lock.
type errand struct {
	after Point // nil for the next boundary
	exact bool  // at the very first boundary that contains after
	run   func(change.Boundary)
	done  chan error
}

func newStream(m *Manager, id string, log *zap.Logger) *stream {
	return &stream{manager: m, sorter: m.options.Store.Sorter(id), log: log, idle: true, heard: time.Now(), catalog: newCatalog()}
}

// start makes an empty stream begin at a point.
func (s *stream) start(at Point) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resolved, s.catalog = change.Boundary{TS: 1, Source: at.Position()}, newCatalog()
	return s.sorter.Reset(s.resolved)
}

// run reads the log until the context ends, reconnecting as needed. It fails only if data-dir does.
func (s *stream) run(ctx context.Context) error {
	var retry backoff.Backoff
	read := s.manager.driver.Read
	if keeper := s.manager.keeper; keeper != nil && s == s.manager.main {
		read = keeper.Follow
	}
	for {
		from, err := s.manager.driver.Parse(s.sorter.Resolved().Source)
		if err != nil {
			return err
		}
		r := newReader(ctx, s, from)
		readErr := read(ctx, from, r)
		if err := r.abandon(); err != nil && ctx.Err() == nil {
			return err
		}
		if ctx.Err() != nil {
			return nil
		}
		if r.moved {
			retry.Reset()
		}
		pause := min(retry.Next(), 5*time.Second)
		s.log.Warn("cannot read the source's log; trying again", zap.Duration("in", pause), zap.Error(readErr))
		s.manager.reconnects.Add(1)
		s.failErrands(errors.Join(errReconnected, readErr))
		if backoff.Sleep(ctx, pause) != nil {
			return nil
		}
	}
}

// failErrands ends the waits for points, which a different server might never reach.
func (s *stream) failErrands(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cause
	for _, e := range s.errands {
		e.done <- cause
	}
	s.errands = nil
	s.exactErrands.Store(0)
}

// submit queues an errand, or runs it at once if the reader is idle and far enough.
func (s *stream) submit(e *errand) {
	e.done = make(chan error, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.errands = append(s.errands, e)
	if e.exact {
		s.exactErrands.Add(1)
	}
	if s.idle {
		if at, err := s.manager.driver.Parse(s.resolved.Source); err == nil {
			s.runErrandsLocked(at)
		}
	}
}

// await returns nil if, and only if, the errand has run.
func (s *stream) await(ctx context.Context, e *errand) error {
	select {
	case err := <-e.done:
		return err
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.errands, e)
	if i < 0 {
		return <-e.done
	}
	s.errands = slices.Delete(s.errands, i, i+1)
	if e.exact {
		s.exactErrands.Add(-1)
	}
	return context.Cause(ctx)
}

// atBoundary calls run under the lock, once the reader is between two transactions and past a point.
func (s *stream) atBoundary(ctx context.Context, after Point, run func(change.Boundary)) error {
	e := &errand{after: after, run: run}
	s.submit(e)
	return s.await(ctx, e)
}

// boundaryPast waits until the reader has passed a point, and returns a boundary after that.
func (s *stream) boundaryPast(ctx context.Context, point Point) (reached change.Boundary, err error) {
	err = s.atBoundary(ctx, point, func(at change.Boundary) { reached = at })
	return reached, err
}

func (s *stream) runErrandsLocked(at Point) {
	s.errands = slices.DeleteFunc(s.errands, func(e *errand) bool {
		if e.after != nil && !at.Contains(e.after) {
			return false
		}
		if e.exact {
			s.exactErrands.Add(-1)
		}
		e.run(s.resolved)
		e.done <- nil
		return true
	})
}

// boundaryDue reports whether someone needs the span to end at this very point.
func (s *stream) boundaryDue(at Point) bool {
	if s.exports.Load() > 0 {
		return true
	}
	if s.exactErrands.Load() == 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.errands, func(e *errand) bool { return e.exact && at.Contains(e.after) })
}

// plantLocked adds seeds, and installs those that the stream has reached. It must run at a boundary.
func (s *stream) plantLocked(at Point, seeds ...seed) {
	if len(seeds) > 0 {
		s.seeds = append(s.seeds, seeds...)
		slices.SortStableFunc(s.seeds, func(a, b seed) int { return comparePoints(a.at, b.at) })
	}
	s.sproutLocked(func(next Point) bool { return at.Contains(next) })
}

func (s *stream) sproutLocked(reached func(Point) bool) {
	for len(s.seeds) > 0 && reached(s.seeds[0].at) {
		// Other changefeeds may want the defaults that one's rules have kept out of its checkpoint.
		if table := s.seeds[0].table; !table.Redacted || !s.catalog.trusts(table.Name) {
			s.catalog.install(table.Name, table, s.resolved.Source)
		}
		s.seeds = s.seeds[1:]
	}
}

func comparePoints(a, b Point) int {
	switch after, before := a.Contains(b), b.Contains(a); {
	case after == before:
		return 0
	case after:
		return 1
	}
	return -1
}

// watcher collects the names that events involve.
type watcher struct{ touched map[change.Name]bool }

// outdates reports whether the events may have changed a definition, which is nil for a name that was free. DDL on a
// parent can change its children's foreign keys, and does not name those that are yet to be tracked.
func (w *watcher) outdates(name change.Name, table *change.Table) bool {
	return w.touched[name] || table != nil && slices.ContainsFunc(table.ForeignKeys, func(key change.ForeignKey) bool { return w.touched[key.Parent] })
}

// learn reads definitions from outside the log, between two marks. It then calls accept at a boundary past
// the high mark, with the events that came in between.
func (s *stream) learn(ctx context.Context, read func(low Point) (high Point, err error),
	accept func(at change.Boundary, events *watcher),
) error {
	w := &watcher{touched: map[change.Name]bool{}}
	var low change.Boundary
	if err := s.atBoundary(ctx, nil, func(at change.Boundary) { low, s.watchers = at, append(s.watchers, w) }); err != nil {
		return err
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.watchers = slices.DeleteFunc(s.watchers, func(other *watcher) bool { return other == w })
	}()
	lowPoint, err := s.manager.driver.Parse(low.Source)
	if err != nil {
		return err
	}
	high, err := read(lowPoint)
	if err != nil {
		return err
	}
	return s.atBoundary(ctx, high, func(at change.Boundary) { accept(at, w) })
}
