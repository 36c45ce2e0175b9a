package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
)

const plugin = "pgoutput"

// slot is what the driver knows of its replication slot. Slots' names need no quoting.
type slot struct {
	turn   turns          // is held to make the slot, and to use anchor
	anchor *pgconn.PgConn // owns the slot if that is temporary

	released atomic.Uint64
	kept     atomic.Int64  // bytes of WAL, or -1 if that is unknown
	created  atomic.Bool   // by this process
	reader   atomic.Uint32 // the server's process that Follow reads from, or 0
	followed atomic.Bool   // Follow has held the slot at some time
	frozen   atomic.Bool   // see mayConfirm
}

// slotState is a row of pg_replication_slots.
type slotState struct {
	exists    bool
	suits     bool // it is for this database and pgoutput
	lost      bool // the server has given it up
	holder    int  // the ID of the process that uses it, or 0
	confirmed lsn  // 0 while it is being made
	kept      int64
}

func readSlot(ctx context.Context, conn *pgx.Conn, name string) (s slotState, err error) {
	err = conn.QueryRow(ctx, `
		SELECT coalesce(database = current_database() AND plugin = $2::text, false),
			wal_status IS NOT DISTINCT FROM 'lost' OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL, coalesce(active_pid, 0),
			coalesce(confirmed_flush_lsn, '0/0')::text, coalesce(pg_current_wal_lsn() - restart_lsn, 0)::int8
		FROM pg_replication_slots s WHERE slot_name = $1::text`, name, plugin).Scan(&s.suits, &s.lost, &s.holder, &s.confirmed, &s.kept)
	if s.exists = err == nil; s.exists || errors.Is(err, pgx.ErrNoRows) {
		return s, nil
	}
	return s, fmt.Errorf("read the slot %s: %w", name, err)
}

func (d *driver) readSlot(ctx context.Context, name string) (state slotState, err error) {
	err = d.with(ctx, d.control, func(conn *pgx.Conn) error {
		state, err = readSlot(ctx, conn, name)
		return err
	})
	return state, err
}

func foreignSlot(name string) error {
	return fmt.Errorf("the slot %s is not one for pgoutput in this database; name another in the source's key slot", name)
}

func slotInUse(name string, holder int) error {
	return fmt.Errorf("the slot %s is in use by the server's process %d; stop the Tailrace that uses it, or give each its own with the source's key slot", name, holder)
}

// prepareSlot makes sure of a publication, and of a slot that can be read. The publication comes first, as pgoutput
// fails on a change that is older.
func (d *driver) prepareSlot(ctx context.Context) error {
	if err := d.slot.turn.take(ctx); err != nil {
		return err
	}
	defer d.slot.turn.leave()
	name := d.replication.Slot
	state, err := d.readSlot(ctx, name)
	switch {
	case err != nil:
		return err
	case state.exists && !state.suits:
		return foreignSlot(name)
	case state.exists && !state.lost && state.confirmed == 0:
		return fmt.Errorf("%w: the slot %s is being made, which waits for the transactions that are open", source.ErrBusy, name)
	case state.exists && !state.lost:
		return d.createPublication(ctx)
	}
	conn, err := pgconnect.ConnectForReplication(ctx, d.uri, serverPatience)
	if err != nil {
		return err
	}
	if d.replication.Temporary {
		err = d.anchorAt(ctx, conn)
	} else {
		defer conn.Close(ctx)
	}
	if err == nil && state.lost && !d.replication.Temporary {
		d.log.Warn("the server has given up the slot, as it does past max_slot_wal_keep_size; making it anew", zap.String("slot", name))
		err = pglogrepl.DropReplicationSlot(ctx, conn, name, pglogrepl.DropReplicationSlotOptions{})
	}
	if err == nil {
		err = d.createPublication(ctx)
	}
	if err != nil {
		return err
	}
	d.log.Info("creating the slot, which waits for the transactions that are open", zap.String("slot", name))
	_, err = pglogrepl.CreateReplicationSlot(ctx, conn, name, plugin,
		pglogrepl.CreateReplicationSlotOptions{Temporary: d.replication.Temporary, SnapshotAction: "NOEXPORT_SNAPSHOT", Mode: pglogrepl.LogicalReplication})
	if err != nil {
		return fmt.Errorf("create the slot %s: %w", name, explainSlots(err))
	}
	d.slot.created.Store(true)
	return nil
}

func (d *driver) createPublication(ctx context.Context) error {
	return d.with(ctx, d.catalog, func(conn *pgx.Conn) error {
		return pgpublish.Create(ctx, conn, d.replication.Publication, d.replication.Slot)
	})
}

func explainSlots(err error) error {
	if pgconnect.Code(err) == pgconnect.LimitExceeded {
		return fmt.Errorf("%w; drop one that is not needed, or raise max_replication_slots", err)
	}
	return err
}

// uniqueName returns a name for a temporary slot.
func uniqueName(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:12]) }

func (d *driver) Release(before source.Point) {
	p, ok := before.(point)
	if ok && p.system == d.pointAt(0).system {
		d.slot.released.Store(uint64(p.lsn))
	}
}

// mayConfirm keeps all slots where they are while the server would take a confirmation for a standby's. It asks each
// time, since the setting can be reloaded.
func (d *driver) mayConfirm(ctx context.Context) bool {
	var counts bool
	err := d.with(ctx, d.control, func(conn *pgx.Conn) (err error) {
		counts, err = pgconnect.CountsAsStandby(ctx, conn)
		return err
	})
	if err != nil {
		return false // the reader reports it if the server cannot be reached
	}
	if was := d.slot.frozen.Swap(counts); counts && !was {
		d.log.Error("the slot stands still and the source keeps its WAL: "+pgconnect.StandbyCause+"; "+pgconnect.StandbyRemedy, zap.String("slot", d.replication.Slot))
	}
	return !counts
}

func (d *driver) Kept() int64 { return d.slot.kept.Load() }

// measureSlot reports whether this process holds the slot.
func (d *driver) measureSlot(ctx context.Context) (held bool) {
	state, err := d.readSlot(ctx, d.replication.Slot)
	if err != nil {
		state.kept = -1
	}
	d.slot.kept.Store(state.kept)
	reader := int(d.slot.reader.Load())
	return err == nil && reader != 0 && (reader == state.holder || d.replication.Temporary)
}
