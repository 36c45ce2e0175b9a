package pgread

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

// watchInterval is about how long DDL, and the application behind it, waits for a view.
const watchInterval = 200 * time.Millisecond

// view is a transaction on a connection of its own.
type view struct {
	verify.Hasher
	conn     *pgx.Conn
	gaveWay  atomic.Bool
	endWatch context.CancelFunc
	watching sync.WaitGroup
}

// View implements [verify.Side].
func (r *Reader) View(ctx context.Context, table *change.Table) (verify.View, error) {
	conn, err := pgconnect.Connect(ctx, r.source.URI)
	if err != nil {
		return nil, err
	}
	// The lock comes first, since a table that is rewritten looks empty to an older snapshot.
	_, err = conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK "+pgcatalog.QuoteName(table.Name)+" IN ACCESS SHARE MODE; SELECT")
	if err != nil {
		Disconnect(conn)
		return nil, fmt.Errorf("read %s: %w", table.Name, err)
	}
	v := &view{conn: conn}
	v.RowReader = v
	ctx, v.endWatch = context.WithCancel(ctx)
	pid, socket := conn.PgConn().PID(), conn.PgConn().Conn()
	v.watching.Go(func() {
		for backoff.Sleep(ctx, watchInterval) == nil {
			if r.blocks(ctx, pid) {
				v.gaveWay.Store(true)
				_ = socket.Close() // the next read fails, and says why
				return
			}
		}
	})
	return v, nil
}

// blocks reports false if it cannot tell, and is asked again.
func (r *Reader) blocks(ctx context.Context, pid uint32) (blocks bool) {
	_ = r.with(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND $1::int = ANY (pg_blocking_pids(pid)))", int32(pid)).Scan(&blocks)
	})
	return blocks
}

func (v *view) Rows(ctx context.Context, table *change.Table, rows verify.Selection, emit func(change.Image) bool) error {
	err := read(ctx, v.conn, table, rows, emit)
	if err != nil && v.gaveWay.Load() {
		return errors.New("the read gave way to DDL that was waiting for " + table.Name.String())
	}
	return err
}

func (v *view) Close() error {
	v.endWatch()
	v.watching.Wait()
	Disconnect(v.conn)
	return nil
}
