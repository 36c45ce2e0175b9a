package mysql

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	// briefLockWait is the least that the server takes. Writers queue behind a lock that is being waited for.
	briefLockWait = "SET lock_wait_timeout = 1"
	lockInEngine  = "SET autocommit = 0, innodb_table_locks = 1, innodb_lock_wait_timeout = 1"
	watchInterval = 250 * time.Millisecond
	// maxLockedScan is how long writers may be kept from tables whose engine has no snapshots.
	maxLockedScan = 5 * time.Second
	// maxLockedSilence is how long the server keeps the lock of a guard that the network has cut off.
	maxLockedSilence = 5 * time.Second
)

var (
	errGaveWay        = errors.New("gave way to DDL or LOCK TABLES that waits for the table; the copy starts over")
	errSnapshotClosed = errors.New("the snapshot is closed")
)

// snapshot is a transaction on one connection, the view, and a guard on another. The guard locks the tables while
// the view opens, and then watches for DDL that the view holds up.
//
// The lock also waits out prepared XA transactions, which keep their tables' metadata locks until they end.
// On MariaDB they keep only InnoDB's locks, which LOCK TABLES meets if autocommit is off.
type snapshot struct {
	driver *driver
	tables []*change.Table
	// alive ends, with the reason, when the view does.
	alive   context.Context
	end     context.CancelCauseFunc
	watcher sync.WaitGroup
	release sync.Once

	guard    *mysqlwire.Conn // the watcher's, once that runs
	scanning sync.Mutex      // is held to use view
	view     *mysqlwire.Conn
}

func (d *driver) Snapshot(ctx context.Context, tables []*change.Table, pinned func(end source.Point)) (source.Snapshot, error) {
	s, err := d.openSnapshot(ctx, tables, pinned)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// openSnapshot takes no lock if pinned is nil.
func (d *driver) openSnapshot(ctx context.Context, tables []*change.Table, pinned func(end source.Point)) (*snapshot, error) {
	if len(tables) == 0 {
		return nil, errors.New("a snapshot needs a table")
	}
	select {
	case d.snapshots <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	s := &snapshot{driver: d, tables: tables}
	s.alive, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := s.open(ctx, pinned); err != nil {
		return nil, errors.Join(fmt.Errorf("open a snapshot of %s: %w", tables[0].Name, err), s.Close())
	}
	s.watcher.Go(func() {
		s.end(during(s.alive, s.guard, s.watch))
		s.view.Interrupt() // ends its transaction
		s.guard.Interrupt()
	})
	return s, nil
}

func (s *snapshot) open(ctx context.Context, pinned func(source.Point)) (err error) {
	if s.view, err = s.driver.dialForCopy(ctx); err != nil {
		return err
	}
	if s.guard, err = s.driver.dial(ctx); err != nil {
		return err
	}
	return during(ctx, s.guard, func(guard *mysqlwire.Conn) error {
		return during(ctx, s.view, func(view *mysqlwire.Conn) error {
			if err := errors.Join(guard.Exec(briefLockWait), view.Exec(briefLockWait)); err != nil {
				return err
			}
			if pinned == nil {
				return s.begin()
			}
			server, err := inspect(guard)
			if err != nil {
				return err
			}
			return s.pin(server, pinned)
		})
	})
}

func (s *snapshot) pin(server *server, pinned func(source.Point)) error {
	locks := make([]string, len(s.tables))
	for i, table := range s.tables {
		locks[i] = sqltext.QuoteName(table.Name) + " READ"
	}
	if server.mariaDB {
		if err := s.guard.Exec(lockInEngine); err != nil {
			return err
		}
	}
	silence := maxLockedSilence
	if s.needsLock() != nil {
		silence += maxLockedScan
	}
	if err := s.guard.Exec(fmt.Sprintf("SET @unlocked_timeout = @@wait_timeout, wait_timeout = %.0f", silence.Seconds())); err != nil {
		return err
	}
	switch err := s.guard.Exec("LOCK TABLES " + strings.Join(locks, ", ")); mysqlwire.Number(err) {
	case errLockWaitTimeout:
		return fmt.Errorf("an open or prepared transaction has written to its tables, and must end first: %w", err)
	case errUnknownDatabase, errUnknownTable:
		return fmt.Errorf("%w: %w", source.ErrNoTable, err)
	default:
		if err != nil {
			return withGrant(err, "SELECT, LOCK TABLES ON "+sqltext.QuoteName(s.tables[0].Name.Database())+".*")
		}
	}
	if err := s.begin(); err != nil {
		return err
	}
	end, err := server.logEnd(s.guard)
	if err != nil {
		return err
	}
	pinned(end)
	if s.needsLock() != nil {
		return nil
	}
	return errors.Join(s.guard.Exec("UNLOCK TABLES"), s.guard.Exec("SET autocommit = 1, wait_timeout = @unlocked_timeout"))
}

// begin opens the view, which from then on no DDL can pass.
func (s *snapshot) begin() error {
	if err := s.view.Exec("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"); err != nil {
		return err
	}
	return s.touchTables(s.view)
}

// needsLock returns a table that stays unchanged only while it is locked, or nil.
func (s *snapshot) needsLock() *change.Table {
	for _, table := range s.tables {
		if table.Engine != "" && table.Engine != "innodb" {
			return table
		}
	}
	return nil
}

// touchTables takes each table's shared metadata lock, and so queues behind DDL that waits for the table.
func (s *snapshot) touchTables(conn *mysqlwire.Conn) error {
	for _, table := range s.tables {
		err := conn.Exec("SELECT 1 FROM " + sqltext.QuoteName(table.Name) + " LIMIT 0")
		if mysqlwire.Number(err) == errLockWaitTimeout {
			return errGaveWay
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// watch returns the reason why the view must end.
func (s *snapshot) watch(guard *mysqlwire.Conn) error {
	if table := s.needsLock(); table != nil {
		if err := backoff.Sleep(s.alive, maxLockedScan); err != nil {
			return err
		}
		return fmt.Errorf("%s has the %s engine, so it must stay locked while it is copied, and that took over %v; "+
			"give it a primary key or convert it to InnoDB", table.Name, table.Engine, maxLockedScan)
	}
	for {
		if err := backoff.Sleep(s.alive, watchInterval); err != nil {
			return err
		}
		if err := s.touchTables(guard); err != nil {
			return err
		}
	}
}

func (s *snapshot) Scan(ctx context.Context, table *change.Table, emit func(change.Image) error) error {
	var refusal error
	err := s.read(ctx, table, func(view *mysqlwire.Conn) error {
		columns := project(table.Columns, isMariaDB(view))
		statement := "SELECT " + columns.list + " FROM " + sqltext.QuoteName(table.Name)
		return s.driver.readImages(view, statement, columns, func(image change.Image) bool {
			refusal = emit(image)
			return refusal == nil
		})
	})
	if refusal != nil {
		s.end(errSnapshotClosed)
		return refusal
	}
	return err
}

// read runs statements on one of the view's tables. A failure ends the view.
func (s *snapshot) read(ctx context.Context, table *change.Table, use func(view *mysqlwire.Conn) error) error {
	s.scanning.Lock()
	defer s.scanning.Unlock()
	err := context.Cause(s.alive)
	if err == nil {
		err = during(ctx, s.view, use)
	}
	if err == nil && s.needsLock() != nil {
		err = s.checkLockHeld()
	}
	if err == nil {
		return nil
	}
	s.end(explainRead(err, table.Name)) // keeps an earlier reason, which is what broke the connection
	return fmt.Errorf("scan %s: %w", table.Name, context.Cause(s.alive))
}

// checkLockHeld proves that the guard has lived through a scan. In this case the watcher sends nothing on it.
func (s *snapshot) checkLockHeld() error { return s.guard.Exec("DO 0") }

func (s *snapshot) Close() error {
	s.release.Do(func() {
		s.end(errSnapshotClosed)
		s.watcher.Wait()
		s.scanning.Lock()
		defer s.scanning.Unlock()
		for _, conn := range []*mysqlwire.Conn{s.guard, s.view} {
			if conn != nil {
				conn.Close()
			}
		}
		<-s.driver.snapshots
	})
	return nil
}
