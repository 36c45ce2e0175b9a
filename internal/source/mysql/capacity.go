package mysql

import (
	"context"
	"fmt"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// dialForCopy leaves the last tenth of the server's connections, and at least two, to the application.
func (d *driver) dialForCopy(ctx context.Context) (*mysqlwire.Conn, error) {
	const tooManyConnections, userHasTooMany, userLimitReached = 1040, 1203, 1226
	conn, err := d.dial(ctx)
	switch number := mysqlwire.Number(err); {
	case number == tooManyConnections || number == userHasTooMany || number == userLimitReached:
		return nil, fmt.Errorf("%w: %w", source.ErrBusy, err)
	case err != nil:
		return nil, err
	}
	if err := during(ctx, conn, checkRoom); err != nil {
		conn.Close()
		return nil, err
	}
	conn.Silence = copySilence
	return conn, nil
}

func checkRoom(conn *mysqlwire.Conn) error {
	connected, err := readNumber(conn, "SHOW GLOBAL STATUS LIKE 'Threads_connected'", 2)
	if err != nil {
		return err
	}
	limit, err := readNumber(conn, "SELECT @@max_connections", 1)
	if err == nil && connected > limit-max(limit/10, 2) {
		return fmt.Errorf("%w: %d of its max_connections of %d are in use", source.ErrBusy, connected, limit)
	}
	return err
}

// readNumber returns the last column of a statement's one row.
func readNumber(conn *mysqlwire.Conn, statement string, columns int) (int64, error) {
	row, err := conn.Row(statement, columns)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(row[columns-1], 10, 64)
}

// EstimateRows asks the optimizer, since information_schema may have cached a figure a day ago.
func (d *driver) EstimateRows(ctx context.Context, name change.Name) (rows int64, err error) {
	err = d.control.with(ctx, func(conn *mysqlwire.Conn) error {
		format, fromEnd := "FORMAT=TRADITIONAL ", 3 // rows, filtered, Extra
		if isMariaDB(conn) {
			format, fromEnd = "", 2
		}
		return conn.Query("EXPLAIN "+format+"SELECT * FROM "+sqltext.QuoteName(name), func(values [][]byte) bool {
			if len(values) >= fromEnd {
				rows, _ = strconv.ParseInt(string(values[len(values)-fromEnd]), 10, 64) // NULL for an empty table
			}
			return true
		})
	})
	return rows, err
}
