package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
)

// A temporary slot belongs to a connection that reads nothing, the anchor, so that it outlives the readers, who take
// copies. PostgreSQL has no temporary publications. The anchor therefore holds an advisory lock on its name, and
// one that a killed process has left is dropped by the next.
const (
	temporaryPrefix = "tailrace_temporary"
	closePatience   = 5 * time.Second
)

// anchorAt takes over the connection. The caller has the slot's turn.
func (d *driver) anchorAt(ctx context.Context, anchor *pgconn.PgConn) error {
	if d.slot.anchor != nil {
		_ = d.slot.anchor.Close(ctx) // as a rule it is lost already
	}
	d.slot.anchor = anchor
	if err := anchor.Exec(ctx, fmt.Sprintf("SELECT pg_advisory_lock(hashtextextended('%s', 0))", d.replication.Slot)).Close(); err != nil {
		return err
	}
	return d.with(ctx, d.catalog, func(conn *pgx.Conn) error {
		var orphans []string
		err := conn.QueryRow(ctx, `SELECT ARRAY(SELECT pubname::text FROM pg_publication WHERE starts_with(pubname, $1)
			AND pg_has_role(pubowner, 'USAGE') AND pg_try_advisory_xact_lock(hashtextextended(pubname, 0)))`, temporaryPrefix+"_").Scan(&orphans)
		for _, name := range orphans {
			err = errors.Join(err, dropOwnPublication(ctx, conn, name))
		}
		return err
	})
}

func dropOwnPublication(ctx context.Context, conn *pgx.Conn, name string) error {
	publication, err := pgpublish.Find(ctx, conn, name, name)
	if err != nil || !publication.Exists || !publication.Ours {
		return err
	}
	return publication.Drop(ctx, conn)
}

// advanceTemporary does for the anchor's slot what a reader's reports do for a lasting one.
func (d *driver) advanceTemporary(ctx context.Context) error {
	if err := d.slot.turn.take(ctx); err != nil {
		return err
	}
	defer d.slot.turn.leave()
	if d.slot.anchor == nil {
		return nil
	}
	return d.slot.anchor.Exec(ctx, fmt.Sprintf(`SELECT pg_replication_slot_advance(slot_name, '%s') FROM pg_replication_slots
		WHERE slot_name = '%s' AND confirmed_flush_lsn < '%[1]s'`, lsn(d.slot.released.Load()), d.replication.Slot)).Close()
}

func (d *driver) closeTemporary() error {
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	if err := d.slot.turn.take(ctx); err != nil {
		return err
	}
	defer d.slot.turn.leave()
	if d.slot.anchor == nil {
		return nil
	}
	defer pgconnect.CloseAndWait(ctx, d.slot.anchor)
	d.slot.anchor = nil
	return d.with(ctx, d.catalog, func(conn *pgx.Conn) error { return dropOwnPublication(ctx, conn, d.replication.Slot) })
}
