// Package mysql delivers a changefeed to MySQL or MariaDB, exactly once.
//
// Rows are folded by key, encoded into packets of several statements, and committed together with their
// tables' checkpoints. DDL cannot commit with a checkpoint, so its intent is recorded first.
//
// Invariants:
//
//  1. Load gives the changefeed a new epoch and stamps it on every checkpoint. Nothing is stored without
//     matching the epoch, so an earlier process cannot commit.
//  2. Every write to a checkpoint replaces its token with a higher one, and only if the old one is the one
//     that this process remembers. Recover replaces it too, so an earlier writer cannot commit.
//  3. COMMIT is sent only after every row count of its transaction has been checked.
//  4. A mark is stored only if the checkpoints that preceded it are still there.
//  5. Every connection holds a named lock, by which it can be found and killed without any privilege.
//
// The schema tailrace holds:
//
//	changefeeds          the epoch and mark of each changefeed
//	checkpoints          the epoch, token and progress of each table; no progress means no checkpoint yet
//	definitions          the definition of each table, apart because it seldom changes
//	intents              how far each unfinished DDL statement has come
//	deferred_indexes     the indexes that a table still lacks after its first copy
//	merged_tables        the tables that held rows when a changefeed began to merge into them
//	borrowed_collations  the true default of each database that has another for the time of one statement
//	written_keys         within one transaction, the keys that a copy has written over a table's old rows
//	own_sources          the changefeeds whose writes reach their source
//	rename_*             a marker that is renamed together with the user's tables
package mysql

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/routes"
)

// Each kind of work has its own limit on connections, so that none waits behind another.
const (
	maxPrepares    = 8
	maxIndexBuilds = 16
	maxApplies     = 64
	// copyLanes is how many connections one copy may use.
	copyLanes = 4
)

type target struct {
	source        *config.URI // what must not be written to, if known
	reachesSource atomic.Bool
	routes        routes.Routes // definitions come in the target's names, and all else in the source's
	existingRows  string
	collations    dialect.Collations
	log           *zap.Logger
	pool          *pool
	store         *store
	triggers      *catalogWatch
	columns       *catalogWatch
	server        atomic.Pointer[serverFacts] // as of the last Load

	prepares, indexBuilds, applies semaphore
	lanes                          atomic.Int32 // of all copies

	mu    sync.Mutex
	plans map[change.Name]*plan
	// drifted holds the tables whose next write goes row by row, so that its error can name a key.
	drifted map[change.Name]bool
}

// New returns a sink for the changefeed, which up to the given number of workers write to at once.
// It does not connect.
func New(changefeed *config.Changefeed, connections int, log *zap.Logger) (sink.Sink, error) {
	if connections < 1 {
		return nil, errors.New("a MySQL sink needs at least one connection")
	}
	pool, err := newPool(changefeed.Sink.URI, changefeed.Name, connections+copyLanes, log)
	if err != nil {
		return nil, err
	}
	store := newStore(pool, changefeed.Name)
	return &target{
		routes:       routes.Of(changefeed),
		collations:   changefeed.Sink.Collations,
		triggers:     watchTriggers(store),
		columns:      watchColumns(store),
		existingRows: changefeed.Sink.ExistingRows,
		log:          log,
		pool:         pool,
		store:        store,
		prepares:     make(semaphore, maxPrepares),
		indexBuilds:  make(semaphore, maxIndexBuilds),
		applies:      make(semaphore, maxApplies),
		plans:        map[change.Name]*plan{},
		drifted:      map[change.Name]bool{},
	}, nil
}

func (t *target) RunsCascades() bool { return true }

func (t *target) Load(ctx context.Context) (sink.Stored, error) {
	if err := t.refuseOwnSource(ctx); err != nil {
		return sink.Stored{}, err
	}
	t.triggers.forgetAll()
	t.columns.forgetAll()
	stored, err := t.store.load(ctx)
	if err != nil {
		return sink.Stored{}, err
	}
	return stored, t.identify(ctx)
}

func (t *target) Recover(ctx context.Context, names []change.Name) ([]sink.Checkpoint, error) {
	if err := t.pool.awaitAbandoned(ctx, names); err != nil {
		return nil, err
	}
	checkpoints, err := t.store.claim(ctx, names)
	if err != nil {
		return nil, err
	}
	names = t.routes.Names(names)
	t.triggers.forget(names)
	t.columns.forget(names)
	for _, name := range names {
		if err := t.refuseTriggers(ctx, name); err != nil {
			return nil, err
		}
	}
	return checkpoints, nil
}

// Probe leaves every fault but a passing one to the write, which explains it better.
func (t *target) Probe(ctx context.Context, names []change.Name) error {
	err := t.pool.with(ctx, func(c *conn) error {
		for _, name := range t.routes.Names(names) {
			if err := c.exec(ctx, "BEGIN; DO (SELECT 1 FROM "+sqltext.QuoteName(name)+" WHERE FALSE FOR UPDATE); ROLLBACK"); err != nil {
				return fmt.Errorf("wait for %s: %w", name, err)
			}
		}
		return nil
	})
	if err != nil && t.Passing(err) {
		return err
	}
	return nil
}

func (t *target) SaveMark(ctx context.Context, mark sink.Mark) error {
	return t.store.saveMark(ctx, mark)
}

func (t *target) Forget(ctx context.Context, names []change.Name) error {
	t.mu.Lock()
	for _, name := range names {
		delete(t.plans, name)
		delete(t.drifted, name)
	}
	t.mu.Unlock()
	return t.store.forget(ctx, names)
}

func (t *target) Begin(group sink.Group) sink.Writer {
	return &guardedWriter{Writer: &writer{target: t, group: group}, target: t}
}

func (t *target) Close() error { return t.pool.close() }

// planFor returns the table's compiled form, and whether its last write met drift.
func (t *target) planFor(table *change.Table) (compiled *plan, drifted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	name := table.SourceName()
	compiled = t.plans[name]
	if compiled == nil || compiled.table != table {
		compiled = t.compileFor(table)
		t.plans[name] = compiled
	}
	return compiled, t.drifted[name]
}

func (t *target) noteDrift(name change.Name) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drifted[name] = true
}

func (t *target) clearDrift(checkpoints []sink.Checkpoint) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range checkpoints {
		delete(t.drifted, checkpoints[i].Name)
	}
}

type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }
