package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
)

const (
	writerPatience = time.Second
	writerPause    = 20 * time.Millisecond
)

// writers remembers, for each table, the transactions that were writing to it when this process first looked.
// A copy must wait for them. The log lacks what they wrote before the table was published, and one of them may have
// been delivered by an earlier process and still be invisible.
type writers struct {
	mu     sync.Mutex
	tables map[publishedTable][]string // empty once all have ended
}

type publishedTable struct{ oid, membership uint32 }

// narrow takes those that write now, and returns which of them did so from the first.
func (w *writers) narrow(table publishedTable, present []string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if first, known := w.tables[table]; known {
		present = slices.DeleteFunc(present, func(writer string) bool { return !slices.Contains(first, writer) })
	} else if w.tables == nil {
		w.tables = map[publishedTable][]string{}
	}
	w.tables[table] = present
	return present
}

func (w *writers) ended(table publishedTable) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	left, known := w.tables[table]
	return known && len(left) == 0
}

func (w *writers) forget(table publishedTable) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.tables, table)
}

// A transaction keeps its locks until it is visible. One that is prepared meanwhile keeps its xid, and not its
// virtual one.
const writersQuery = `
WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
SELECT ARRAY(SELECT DISTINCT own.transactionid::text
	FROM pg_class c, locks l JOIN locks own USING (virtualtransaction)
	WHERE c.oid = $1::oid AND l.relation IN ` + pgpublish.Tree + ` AND l.mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
		AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND own.locktype = 'transactionid' AND own.mode = 'ExclusiveLock')`

// awaitWriters fails with source.ErrBusy rather than hold up other tables for long.
func (d *driver) awaitWriters(ctx context.Context, conn *pgx.Conn, name change.Name, table publishedTable) error {
	for deadline := time.Now().Add(writerPatience); !d.writers.ended(table); {
		var present []string
		if err := conn.QueryRow(ctx, writersQuery, table.oid).Scan(&present); err != nil {
			return err
		}
		left := d.writers.narrow(table, present)
		if len(left) == 0 {
			break
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w: transaction %s wrote to %s before Tailrace came to it, and must end first; "+
				"pg_stat_activity or pg_prepared_xacts shows it", source.ErrBusy, left[0], name)
		}
		if err := backoff.Sleep(ctx, writerPause); err != nil {
			return err
		}
	}
	return nil
}
