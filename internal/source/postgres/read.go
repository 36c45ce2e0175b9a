package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
)

// Follow reads through the slot itself.
func (d *driver) Follow(ctx context.Context, from source.Point, handler source.Handler) error {
	return d.read(ctx, from, handler, true)
}

// Read reads through a temporary copy of the slot.
func (d *driver) Read(ctx context.Context, from source.Point, handler source.Handler) error {
	return d.read(ctx, from, handler, false)
}

func (d *driver) read(ctx context.Context, from source.Point, handler source.Handler, isMain bool) error {
	at, ok := from.(point)
	if !ok {
		return fmt.Errorf("%s is not a position in PostgreSQL's WAL", from.Position())
	}
	for {
		r := newReader(ctx, d, at, handler)
		err := d.connectAndRead(r, isMain)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !errors.Is(err, errReadAgain) {
			return d.explainRead(err)
		}
		at = r.at
	}
}

func (d *driver) connectAndRead(r *reader, isMain bool) error {
	ctx := r.ctx
	if err := d.checkReachable(ctx, r.at); err != nil {
		return err
	}
	if isMain {
		if err := d.prepareToFollow(ctx); err != nil {
			return err
		}
	}
	conn, err := pgconnect.ConnectForReplication(ctx, d.uri, serverPatience)
	if err != nil {
		return err
	}
	defer conn.Close(ctx) // does nothing once the link has it
	name, confirmable := d.replication.Slot, func() lsn { return lsn(min(d.slot.released.Load(), r.reached.Load())) }
	if !isMain || d.replication.Temporary {
		confirmable = func() lsn { return lsn(r.reached.Load()) }
		if name, err = d.copySlot(ctx, conn); err != nil {
			return err
		}
	}
	publication := strings.ReplaceAll(pgcatalog.Quote(d.replication.Publication), "'", "''")
	command := fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names '%s', messages 'true')", name, r.at.lsn, publication)
	link, err := openLink(ctx, conn, command, d.account)
	if err != nil {
		return err
	}
	defer link.close()
	// The server starts where the slot stands, if that is later, without a word. Only now can nobody else move it.
	state, err := d.readSlot(ctx, name)
	if err != nil {
		return err
	}
	link.startReports(state.confirmed, confirmable, d.mayConfirm)
	if state.confirmed > r.at.lsn {
		if isMain {
			d.surveyor.amnesia.Store(true) // its bulletins may lie in the gap
		}
		if err := r.crossGap(state.confirmed); err != nil {
			return err
		}
	}
	if isMain {
		d.slot.followed.Store(true)
		d.slot.reader.Store(conn.PID())
		defer d.slot.reader.Store(0)
	}
	return r.run(link)
}

// checkReachable refuses a point that is not in this server's past.
func (d *driver) checkReachable(ctx context.Context, at point) error {
	var end lsn
	err := d.with(ctx, d.control, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT pg_current_wal_flush_lsn()::text").Scan(&end)
	})
	switch {
	case err != nil:
		return err
	case at.system != d.pointAt(end).system:
		return errOtherServer
	case at.lsn > end:
		return fmt.Errorf("the server's WAL ends at %s, before the %s that was read, so it was restored or is a standby that lagged; "+
			"correct the source's uri, or run `tailrace teardown` and copy anew under another changefeed's name", end, at.lsn)
	}
	return nil
}

func (d *driver) prepareToFollow(ctx context.Context) error {
	if err := d.prepareSlot(ctx); err != nil || d.replication.Temporary {
		return err
	}
	return d.with(ctx, d.control, func(conn *pgx.Conn) error {
		state, err := readSlot(ctx, conn, d.replication.Slot)
		if err != nil || state.holder == 0 {
			return err
		}
		if !d.replication.TakeOver || d.slot.followed.Load() {
			return slotInUse(d.replication.Slot, state.holder)
		}
		d.log.Info("ending the connection that holds the slot", zap.Int("process", state.holder))
		_, err = conn.Exec(ctx, "SELECT pg_terminate_backend($1, $2)", state.holder, closePatience.Milliseconds())
		return err
	})
}

// copySlot returns the name of a copy that ends with the connection.
func (d *driver) copySlot(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	name := uniqueName(d.replication.Slot)
	if err := conn.Exec(ctx, fmt.Sprintf("SELECT pg_copy_logical_replication_slot('%s', '%s', true)", d.replication.Slot, name)).Close(); err != nil {
		return "", fmt.Errorf("copy the slot %s: %w", d.replication.Slot, explainSlots(err))
	}
	return name, nil
}

func (d *driver) explainRead(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == pgconnect.UnknownObject && strings.Contains(server.Where, plugin) {
		return fmt.Errorf("%w: the slot %s has changes from when there was no such publication, and cannot be read past them; "+
			"stop Tailrace, run `tailrace teardown`, start it, and run `tailrace resync`", err, d.replication.Slot)
	}
	if pgconnect.Code(err) == pgconnect.Untranslatable {
		return fmt.Errorf("%w: the server cannot send the WAL past that value; correct it at the source, "+
			"stop Tailrace, run `tailrace teardown`, start it, and run `tailrace resync`", err)
	}
	return err
}

// crossGap stops every table whose checkpoint lies before where the slot stands. Its transaction takes a place at
// which no record can begin.
func (r *reader) crossGap(resume lsn) error {
	cause := fmt.Errorf("the changes between %s and %s are lost, since the slot %s has only later ones: it was dropped, given up by the server "+
		"or moved by another reader, or it followed the wal of a data-dir that is gone or was damaged; run `tailrace resync`", r.at.lsn, resume, r.driver.replication.Slot)
	r.driver.log.Warn("the WAL has a gap", zap.Stringer("from", r.at.lsn), zap.Stringer("to", resume))
	if err := r.handler.Begin(&change.Txn{Server: r.at.system, Offset: uint64(resume) - 1, Micros: time.Now().UnixMicro()}); err != nil {
		return err
	}
	var names []change.Name
	for table := range r.handler.Tables {
		if !table.Name.IsDatabase() {
			names = append(names, table.Name)
		}
	}
	if err := r.handler.Fault(names, cause); err != nil {
		return err
	}
	return r.advance(point{system: r.at.system, lsn: resume}, false)
}
