package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/keyorder"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	// probeRows is how many rows one locking read covers: few, so that it finds a moment when none is locked.
	probeRows     = 256
	probeInterval = 2 * time.Millisecond
	probeTimeout  = 10 * time.Second
)

func (d *driver) Split(ctx context.Context, table *change.Table, after change.Image, rows int) (change.Image, error) {
	order, err := keyorder.Of(table)
	var key change.Image
	if err == nil {
		key, err = d.split(ctx, order, source.KeyRange{After: after, Limit: rows})
	}
	if err != nil {
		return nil, fmt.Errorf("split %s: %w", table.Name, explainRead(err, table.Name))
	}
	return key, nil
}

// split returns the key of the range's Limit-th row, or nil.
func (d *driver) split(ctx context.Context, order keyorder.Order, keys source.KeyRange) (key change.Image, err error) {
	columns := project(keyColumns(order.Table), false) // both zeros are one key
	statement, err := order.Select(columns.list, keys.After, keys.Through)
	if err != nil {
		return nil, err
	}
	statement += " LIMIT 1 OFFSET " + strconv.Itoa(max(keys.Limit, 1)-1)
	err = d.copies.with(ctx, func(conn *mysqlwire.Conn) error {
		return d.readImages(conn, statement, columns, func(image change.Image) bool {
			key = slices.Clone(image)
			return true
		})
	})
	return key, err
}

func (d *driver) Pull(ctx context.Context, table *change.Table, keys source.KeyRange, emit func(change.Image) bool) error {
	order, err := keyorder.Of(table)
	switch {
	case err != nil:
	case d.doubt.remains():
		err = d.pullInDoubt(ctx, order, keys, emit)
	default:
		err = d.pull(ctx, order, keys, emit)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", table.Name, explainRead(err, table.Name))
	}
	return nil
}

func (d *driver) pull(ctx context.Context, order keyorder.Order, keys source.KeyRange, emit func(change.Image) bool) error {
	return d.copies.with(ctx, func(conn *mysqlwire.Conn) error {
		columns := project(order.Table.Columns, isMariaDB(conn))
		statement, err := order.Select(columns.list, keys.After, keys.Through)
		if err != nil {
			return err
		}
		if keys.Limit > 0 {
			statement += " LIMIT " + strconv.Itoa(keys.Limit)
		}
		return d.readImages(conn, statement, columns, emit)
	})
}

// pullInDoubt reads the range in pieces, each once it is known to have no commit under way. The pieces see
// different moments, but all lie between the caller's marks.
func (d *driver) pullInDoubt(ctx context.Context, order keyorder.Order, keys source.KeyRange, emit func(change.Image) bool) error {
	wanted := true
	counted := func(image change.Image) bool {
		keys.Limit--
		wanted = emit(image) && keys.Limit != 0
		return wanted
	}
	for wanted && d.doubt.remains() {
		last, err := d.split(ctx, order, source.KeyRange{After: keys.After, Through: keys.Through, Limit: probeRows})
		if err != nil {
			return err
		}
		piece := keys
		if last != nil {
			piece.Through = last
		}
		probe, err := order.Select(probeList(order.Table), piece.After, piece.Through)
		if err != nil {
			return err
		}
		if err := d.awaitUnlocked(ctx, probe); err != nil {
			return err
		}
		if err := d.pull(ctx, order, piece, counted); err != nil || last == nil {
			return err
		}
		keys.After = last
	}
	if !wanted {
		return nil
	}
	return d.pull(ctx, order, keys, emit)
}

// probeList names every column, which makes the server lock the rows and not only an index that covers the key.
func probeList(table *change.Table) string {
	lengths := make([]string, len(table.Columns))
	for i, column := range table.Columns {
		lengths[i] = "LENGTH(" + sqltext.Quote(column.Name) + ")"
	}
	return strings.Join(lengths, ", ")
}

// awaitUnlocked returns once no transaction holds a row that the probe selects, or the log has settled. It never
// waits for a lock, which could make a writer the victim of a deadlock, and holds its own only within one statement.
func (d *driver) awaitUnlocked(ctx context.Context, probe string) error {
	busy, remedy := uint16(errLockedNoWait), "without GTIDs they cannot be read exactly then; set gtid_mode=ON"
	for deadline := time.Now().Add(probeTimeout); ; {
		err := d.copies.with(ctx, func(conn *mysqlwire.Conn) error {
			lock := " FOR SHARE NOWAIT"
			if isMariaDB(conn) {
				lock = " LOCK IN SHARE MODE NOWAIT"
				busy, remedy = errLockWaitTimeout, "while an XA transaction is prepared they cannot be read exactly then; end it"
			}
			locked := conn.Exec(probe + lock)
			if mysqlwire.Number(locked) != busy {
				return locked
			}
			server, err := inspect(conn)
			if err != nil {
				return err
			}
			if settled, err := d.settle(ctx, conn, server, 0); settled || err != nil {
				return err
			}
			return locked
		})
		if mysqlwire.Number(err) != busy {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("its rows stay locked, and %s", remedy)
		}
		if err := backoff.Sleep(ctx, probeInterval); err != nil {
			return err
		}
	}
}

func (d *driver) Chunkable(table *change.Table) bool {
	_, err := keyorder.Of(table)
	return err == nil
}
