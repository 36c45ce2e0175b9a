// Package source reads a database's log once for all its changefeeds, and knows each table's definition
// at each position. A [Driver] speaks to the database; the [Manager] does the rest.
//
// The way of a change: the reader gives each transaction a commit timestamp and gathers rows into spans.
// Their blocks go to the sorter and the wal at once. A changefeed's [Feed] subscribes each table at its
// checkpoint, and a [Scan] delivers what follows.
//
// Invariants:
//  1. A table's rows are captured exactly while the catalog has its definition. Events are captured for all names.
//  2. A definition enters the catalog only between two transactions: from DDL, from a checkpoint when the
//     reader reaches that, or from the server if no event involved the table while it was being read.
//  3. A subscription is served by a stream that has all of the table's changes after its checkpoint. If the
//     main stream has not, a temporary catch-up stream reads them again.
//  4. A subscription passes over whatever its checkpoint contains, by source position. So timestamps and
//     spans may differ when the log is read again.
//
// Lock order: Manager.mu, a stream's mu, then the sorter's locks.
package source

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
	"github.com/tailrace-cdc/tailrace/internal/wal"
)

// slowFeedGrace is how long the start of reading waits for changefeeds whose sinks have not answered.
const slowFeedGrace = 2 * time.Second

// Options are a manager's settings.
type Options struct {
	Name   string
	Driver Driver
	Store  *sorter.Store
	Quota  *memquota.Quota // the store's
	// SpanSize is the weight, in bytes, at which a span is cut. One may reach half as much again, and a row.
	SpanSize int
	WAL      wal.Options // the manager sets Free
	// SoleCopy lets a [Keeper] drop what the wal has synced. No backlog is then discarded.
	SoleCopy bool
	Log      *zap.Logger
}

// Manager reads one source.
type Manager struct {
	options Options
	driver  Driver
	keeper  Keeper // the driver, if it is one
	main    *stream
	freer   *freer

	rowsRead, reconnects atomic.Int64
	mayBeUnwanted        atomic.Bool // the catalog may track tables that no changefeed wants
	starved              atomic.Bool // a reader could not spill, since the last sweep

	arrived chan struct{} // a feed has asked for its first subscriptions
	started chan struct{} // closed once the main stream has its place

	mu          sync.Mutex
	feeds       []*Feed
	reading     bool
	lastCatchUp int
	synced      Point                             // up to which the wal is durable; known only under SoleCopy
	launch      func(func(context.Context) error) // starts a goroutine that Run owns
}

// New returns a manager. Changefeeds that Join before Run find their backlog in data-dir.
func New(options Options) *Manager {
	m := &Manager{options: options, driver: options.Driver, arrived: make(chan struct{}, 1), started: make(chan struct{})}
	m.main, m.freer = newStream(m, options.Name, options.Log), &freer{manager: m}
	m.mayBeUnwanted.Store(true)
	if m.keeper, _ = m.driver.(Keeper); m.keeper != nil {
		m.keeper.Want(m.main.sorter.Wanted)
	}
	return m
}

// Run replays the wal and reads the log until the context ends. It rides out the source's failures, and
// returns an error only for those of data-dir.
func (m *Manager) Run(ctx context.Context) error {
	defer m.main.sorter.Close()
	restored, err := m.replay(ctx)
	if err != nil {
		return ignoreCancel(ctx, err)
	}
	if m.keeper != nil {
		tending, stop := context.WithCancel(ctx)
		var tender sync.WaitGroup
		defer tender.Wait()
		defer stop()
		tender.Go(func() { m.keeper.Tend(tending) })
	}
	if err = m.place(ctx, restored); err == nil {
		err = m.read(ctx)
	}
	return errors.Join(ignoreCancel(ctx, err), m.main.journal.log.Close())
}

func ignoreCancel(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return nil
	}
	return err
}

func (m *Manager) replay(ctx context.Context) (restored bool, err error) {
	options := m.options.WAL
	options.Free = m.freer.free
	replayer := &replayer{ctx: ctx, stream: m.main}
	log, report, err := wal.Open(ctx, options, replayer)
	if err != nil {
		return false, err
	}
	m.main.journal = &journal{log: log, whole: log.Last(), position: m.main.resolved.Source, quiet: quietRecordInterval}
	if m.options.SoleCopy {
		m.main.journal.quiet = sweepInterval
	}
	if report.Damage != nil {
		outcome := "what it lost is read from the source again"
		if m.options.SoleCopy {
			outcome = "under slot-follows: wal it has the only copy, so tables that need what it lost stop until `tailrace resync`"
		}
		m.options.Log.Warn("the wal is damaged; "+outcome, zap.Error(report.Damage))
	}
	if report.Read > 0 {
		m.options.Log.Info("replayed the wal", zap.Int("read", report.Read), zap.Int("applied", report.Applied), zap.Int("skipped", report.Skipped))
	}
	if err := replayer.undoPieces(); err != nil {
		return false, errors.Join(err, log.Close())
	}
	return replayer.restored, nil
}

// place decides where reading starts: where the wal ends if that serves anyone, else where the changefeed
// that is furthest needs it. The others catch up beside that one.
//
// A keeper may have been released past the wal's end, and has few readers to spare, so there the oldest need counts.
func (m *Manager) place(ctx context.Context, restored bool) error {
	wanted, complete, err := m.firstRequests(ctx, restored && m.options.SoleCopy)
	if err != nil {
		return err
	}
	if restored && m.options.SoleCopy {
		m.trustRestoredWAL()
		return nil
	}
	if restored && (!complete && m.keeper == nil || m.walServes(wanted)) {
		return nil
	}
	if restored || m.main.journal.log.Last() > 0 {
		if err := m.main.journal.forget(ctx); err != nil {
			return err
		}
	}
	start := m.furthestNeed()
	if start == nil || m.keeper != nil { // nil if all have left meanwhile
		start = oldestRequest(wanted).point
	}
	return m.main.start(start)
}

func (m *Manager) furthestNeed() (furthest Point) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, feed := range m.feeds {
		if len(feed.first) == 0 {
			continue
		}
		oldest := oldestRequest(feed.first).point
		if furthest == nil || comparePoints(oldest, furthest) > 0 {
			furthest = oldest
		}
	}
	return furthest
}

// firstRequests waits for some feed to ask, unless it may return none.
func (m *Manager) firstRequests(ctx context.Context, orNone bool) (wanted []request, complete bool, err error) {
	var grace <-chan time.Time
	if orNone {
		grace = time.After(slowFeedGrace)
	}
	for late := false; ; {
		select {
		case <-m.arrived:
		case <-grace:
			late = true
		case <-ctx.Done():
			return nil, false, context.Cause(ctx)
		}
		wanted, complete = nil, true
		m.mu.Lock()
		for _, feed := range m.feeds {
			wanted, complete = append(wanted, feed.first...), complete && feed.first != nil
		}
		m.mu.Unlock()
		if len(wanted) > 0 && complete || late && (len(wanted) > 0 || orNone) {
			return wanted, complete, nil
		}
		if grace == nil {
			grace = time.After(slowFeedGrace)
		}
	}
}

func (m *Manager) walServes(wanted []request) bool {
	s := m.main
	s.mu.Lock()
	defer s.mu.Unlock()
	points := m.newPoints()
	return slices.ContainsFunc(wanted, func(r request) bool {
		return !points.contains(r.point, s.resolved.Source) && s.hasLocked(r, points)
	})
}

func (m *Manager) read(ctx context.Context) error {
	group, groupCtx := errgroup.WithContext(ctx)
	m.mu.Lock()
	m.launch = func(run func(context.Context) error) { group.Go(func() error { return run(groupCtx) }) }
	m.mu.Unlock()
	// This one comes first, since others may add to the group only while it has a goroutine.
	group.Go(func() error {
		<-groupCtx.Done()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.launch = nil
		return nil
	})
	m.plantFirstSeeds()
	first := m.main.snapshot()
	close(m.started)
	group.Go(func() error { return m.main.run(groupCtx) })
	group.Go(func() error { return m.keepHouse(groupCtx, first) })
	if err := group.Wait(); ignoreCancel(ctx, err) != nil {
		return err
	}
	m.checkpointAtExit(ctx)
	return nil
}

// plantFirstSeeds gives the reader the first checkpoints' definitions before it can run past them.
func (m *Manager) plantFirstSeeds() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.main.mu.Lock()
	defer m.main.mu.Unlock()
	m.reading, m.main.began = true, m.main.resolved.Source
	for _, feed := range m.feeds {
		m.main.seedLocked(feed.first, m.newPoints())
		feed.first = nil
	}
}

// Reach waits until the log has been read up to its present end, and returns a boundary past that.
func (m *Manager) Reach(ctx context.Context) (change.Boundary, error) {
	if err := m.awaitStart(ctx); err != nil {
		return change.Boundary{}, err
	}
	if m.keeper == nil {
		return m.reachEnd(ctx)
	}
	surprises := m.keeper.Surprises()
	reached, err := m.surveyAndReach(ctx)
	if err != nil || m.keeper.Surprises() == surprises {
		return reached, err
	}
	return m.surveyAndReach(ctx)
}

func (m *Manager) surveyAndReach(ctx context.Context) (change.Boundary, error) {
	if err := m.keeper.Survey(ctx); err != nil {
		return change.Boundary{}, err
	}
	return m.reachEnd(ctx)
}

func (m *Manager) reachEnd(ctx context.Context) (change.Boundary, error) {
	end, err := m.driver.End(ctx)
	if err != nil {
		return change.Boundary{}, err
	}
	return m.main.boundaryPast(ctx, end)
}

func (m *Manager) awaitStart(ctx context.Context) error {
	select {
	case <-m.started:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Stats are a source's counters and state.
type Stats struct {
	RowsRead, Reconnects int64
	WALBytes             int64
	KeptBytes            int64 // of a [Keeper]'s log; -1 if unknown
	Resolved             change.Boundary
	Err                  error // why the log is not being read
}

// Stats returns the counters and state.
func (m *Manager) Stats() Stats {
	stats := Stats{RowsRead: m.rowsRead.Load(), Reconnects: m.reconnects.Load(), KeptBytes: -1}
	if m.keeper != nil {
		stats.KeptBytes = m.keeper.Kept()
	}
	select {
	case <-m.started:
	default:
		return stats
	}
	stats.WALBytes = m.main.journal.log.Size()
	m.main.mu.Lock()
	defer m.main.mu.Unlock()
	stats.Resolved, stats.Err = m.main.resolved, m.main.err
	return stats
}
