package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
)

const (
	exportPatience = 20 * time.Second
	watchInterval  = 250 * time.Millisecond
)

var (
	errGaveWay        = errors.New("gave way to DDL that waits for the table; the copy starts over")
	errSnapshotClosed = errors.New("the snapshot is closed")
	errSlowExport     = fmt.Errorf("%w: a snapshot waits for all transactions that have written, in any database, and one has stayed open; "+
		"pg_stat_activity or pg_prepared_xacts shows it", source.ErrBusy)
)

// snapshot is a transaction that has the view which a new slot exported, and so shows exactly the commits before
// where that slot began.
type snapshot struct {
	driver *driver
	tables []*change.Table
	// alive ends, with the reason, when the view does.
	alive   context.Context
	end     context.CancelCauseFunc
	watcher sync.WaitGroup
	release sync.Once

	scanning sync.Mutex // is held to use view
	view     *pgx.Conn
}

func (d *driver) Snapshot(ctx context.Context, tables []*change.Table, pinned func(source.Point)) (source.Snapshot, error) {
	if err := d.snapshots.take(ctx); err != nil {
		return nil, err
	}
	s := &snapshot{driver: d, tables: tables}
	s.alive, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	at, err := s.open(ctx)
	for i := 0; err == nil && i < len(tables); i++ {
		err = holdTable(ctx, s.view, tables[i])
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	socket, process := s.view.PgConn().Conn(), s.view.PgConn().PID()
	s.watcher.Go(func() {
		s.end(s.watch(process))
		_ = socket.Close() // ends the transaction, also while a scan's emit blocks
	})
	pinned(d.pointAt(at))
	return s, nil
}

func (s *snapshot) open(ctx context.Context) (at lsn, err error) {
	d := s.driver
	if err := d.exporting.take(ctx); err != nil {
		return 0, err
	}
	defer d.exporting.leave()
	if s.view, err = pgconnect.Connect(ctx, d.uri); err != nil {
		return 0, err
	}
	if err := d.checkRoom(ctx, s.view); err != nil {
		return 0, err
	}
	exporter, err := pgconnect.ConnectForReplication(ctx, d.uri, serverPatience)
	if err != nil {
		return 0, err
	}
	defer pgconnect.CloseAndWait(ctx, exporter)
	// The server's own limit ends the wait, and so frees the slot, even if this process is killed.
	if err := exporter.Exec(ctx, fmt.Sprintf("SET lock_timeout = %d", exportPatience.Milliseconds())).Close(); err != nil {
		return 0, err
	}
	slot, err := pglogrepl.CreateReplicationSlot(ctx, exporter, uniqueName(d.replication.Slot), plugin,
		pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "EXPORT_SNAPSHOT", Mode: pglogrepl.LogicalReplication})
	if pgconnect.Code(err) == pgconnect.LockNotAvailable {
		return 0, errSlowExport
	}
	if err != nil {
		return 0, fmt.Errorf("create a temporary slot: %w", explainSlots(err))
	}
	_, err = s.view.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '"+strings.ReplaceAll(slot.SnapshotName, "'", "''")+"'")
	if err != nil {
		return 0, err
	}
	return pglogrepl.ParseLSN(slot.ConsistentPoint)
}

// watch returns the reason why the view must end. The application's statements queue behind DDL that waits.
func (s *snapshot) watch(process uint32) error {
	for blocks := false; !blocks; {
		if err := backoff.Sleep(s.alive, watchInterval); err != nil {
			return err
		}
		// A query that is cancelled costs its connection.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.alive), closePatience)
		err := s.driver.with(ctx, s.driver.control, func(conn *pgx.Conn) error {
			return conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND locktype = 'relation'
				AND $1::int = ANY (pg_blocking_pids(pid)))`, int32(process)).Scan(&blocks)
		})
		if cancel(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return errGaveWay
}

func (s *snapshot) Scan(ctx context.Context, table *change.Table, emit func(change.Image) error) error {
	s.scanning.Lock()
	defer s.scanning.Unlock()
	// A comparison brings a definition of its own, which does not say whether the table has partitions.
	at := slices.IndexFunc(s.tables, func(held *change.Table) bool { return held.Name == table.Name })
	if at < 0 {
		return fmt.Errorf("the snapshot does not hold %s", table.Name)
	}
	stored := *table
	stored.Origin = s.tables[at].Origin
	q, err := selectAll(&stored, allColumns(table))
	if err != nil {
		return err
	}
	var refusal error
	if err = context.Cause(s.alive); err == nil {
		err = q.run(ctx, s.view.PgConn(), func(image change.Image) bool {
			refusal = emit(image)
			return refusal == nil
		})
	}
	switch {
	case refusal != nil:
		s.end(errSnapshotClosed)
		return refusal
	case err != nil:
		s.end(err) // keeps an earlier reason, which is what broke the connection
		return context.Cause(s.alive)
	}
	return nil
}

func (s *snapshot) Close() error {
	s.release.Do(func() {
		s.end(errSnapshotClosed)
		s.watcher.Wait()
		s.scanning.Lock()
		defer s.scanning.Unlock()
		if s.view != nil {
			ctx, cancel := context.WithTimeout(context.Background(), farewell)
			defer cancel()
			_ = s.view.Close(ctx) // as a rule its socket is closed already
		}
		s.driver.snapshots.leave()
	})
	return nil
}
