// Package postgres is the source driver for PostgreSQL 15 and later, which it reads through pgoutput.
//
// The WAL has no DDL, so definitions reach a reader in two ways:
//   - pgoutput describes a table's shape before its rows. The reader works out how that came from the tracked
//     definition, with the help of the catalog.
//   - The surveyor watches the catalog, and writes what has changed into the WAL as a bulletin.
//
// Invariants:
//  1. Where a definition changes depends only on the log, so every reading of it agrees with every checkpoint.
//     A definition that Describe returns has just been announced in a bulletin.
//  2. Each DDL event is a part of its transaction, with a position of its own. How a transaction is cut into parts
//     depends neither on the connection nor on which tables are tracked.
//  3. Where old rows may have changed unlogged, the table is copied again. Where its definition cannot be followed,
//     or changes are missing, it gets a fault.
//  4. The slot is confirmed only up to what Release was given.
//
// A position has the form
//
//	lsn=0/16B3748;system=7301234567890123456
//
// followed by ;part=N if it lies inside the transaction that commits at that LSN.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/memquota/bufferaccount"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
)

const (
	// Questions about positions wait for no lock, and have a pool of their own so that nothing delays them.
	controlConnections = 4
	catalogConnections = 5
	copyConnections    = 12
	maxSnapshots       = 4
)

type driver struct {
	uri         config.URI
	replication config.Replication
	account     *bufferaccount.Account
	log         *zap.Logger

	control, catalog, copies *pgxpool.Pool
	snapshots                turns
	exporting                turns // a snapshot takes a slot while it opens, and those are few

	slot     slot
	surveyor surveyor
	commits  commits
	writers  writers
	wanted   func(change.Name) bool
	system   atomic.Uint64 // the server's identifier, once it is known
}

var _ source.Keeper = (*driver)(nil)

// New returns a driver for the database at uri. It does not connect. Buffers for long rows count against quota,
// of which they take at most half.
func New(uri config.URI, replication config.Replication, quota *memquota.Quota, log *zap.Logger) (source.Driver, error) {
	if replication.Temporary {
		replication.Slot = uniqueName(temporaryPrefix)
		replication.Publication = replication.Slot
	}
	d := &driver{
		uri: uri, replication: replication, account: bufferaccount.New(quota), log: log,
		snapshots: make(turns, maxSnapshots), exporting: make(turns, 1), wanted: func(change.Name) bool { return true },
	}
	d.slot.turn, d.surveyor.turn = make(turns, 1), make(turns, 1)
	d.slot.kept.Store(-1)
	var err error
	if d.control, err = pgconnect.NewPool(uri, controlConnections, d.checkServer); err != nil {
		return nil, err
	}
	if d.catalog, err = pgconnect.NewPool(uri, catalogConnections, d.checkServer); err != nil {
		d.control.Close()
		return nil, err
	}
	if d.copies, err = pgconnect.NewPool(uri, copyConnections, d.checkRoom); err != nil {
		d.control.Close()
		d.catalog.Close()
		return nil, err
	}
	return d, nil
}

func (d *driver) Want(wanted func(change.Name) bool) { d.wanted = wanted }

// Close waits for the calls that are under way.
func (d *driver) Close() error {
	err := d.closeTemporary()
	d.control.Close()
	d.catalog.Close()
	d.copies.Close()
	return err
}

// with lends use a connection, which is not used again if it is left in a transaction.
func (d *driver) with(ctx context.Context, pool *pgxpool.Pool, use func(*pgx.Conn) error) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		err = pgconnect.Explain(d.uri, err)
	} else {
		defer conn.Release()
		err = use(conn.Conn())
	}
	switch code := pgconnect.Code(err); {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case (code == pgconnect.TooManyClients || code == pgconnect.LockNotAvailable) && !errors.Is(err, source.ErrBusy):
		return fmt.Errorf("%w: %w", source.ErrBusy, err)
	}
	return err
}

// turns is a lock for so many holders as it has room, whose wait can be cancelled.
type turns chan struct{}

func (t turns) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t turns) leave() { <-t }
