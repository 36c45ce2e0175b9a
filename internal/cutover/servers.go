// Package cutover does the work on the servers that lets a MySQL target take its source's place. All of it may be
// repeated, and none of it changes the source.
package cutover

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// Open returns a pool for this package's functions.
func Open(uri config.URI) (*sql.DB, error) {
	return mysqlconn.Open(uri, map[string]string{
		"sql_mode": "'" + sqltext.SQLMode + "'", "lock_wait_timeout": "10", "sql_quote_show_create": "1", "autocommit": "1",
	})
}

func isCounted(column change.Column) bool { return column.AutoIncrement }

// CarryCounters raises each AUTO_INCREMENT counter of the target to the source's, and returns how many it raised.
// The source's is higher where its last rows were deleted or rolled back, and their numbers must not be used again.
// A merged table so ends with the highest of its shards'.
func CarryCounters(ctx context.Context, from Source, to *sql.DB, tables []*change.Table, route func(change.Name) change.Name,
	progress func(done, total int),
) (raised int, err error) {
	tables = slices.DeleteFunc(slices.Clone(tables), func(table *change.Table) bool { return !slices.ContainsFunc(table.Columns, isCounted) })
	counters, err := from.Counters(ctx, tables)
	if err != nil {
		return 0, fmt.Errorf("the source: %w", err)
	}
	for i, table := range tables {
		progress(i, len(tables))
		want := counters[i]
		got, err := readCounter(ctx, to, route(table.Name))
		if err == nil && got < want {
			_, err = to.ExecContext(ctx, fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %d", sqltext.QuoteName(route(table.Name)), want))
			raised++
		}
		if err != nil {
			return raised, fmt.Errorf("carry the AUTO_INCREMENT of %s to the target: %w", table.Name, err)
		}
	}
	return raised, nil
}

func readCounter(ctx context.Context, db *sql.DB, name change.Name) (uint64, error) {
	rows, err := mysqlconn.Records(ctx, db, fmt.Sprintf(
		"SELECT TABLE_NAME name, IFNULL(AUTO_INCREMENT, 1) counter FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s",
		sqltext.AppendString(nil, []byte(name.Schema)), sqltext.AppendString(nil, []byte(name.Table))))
	if err != nil {
		return 0, fmt.Errorf("read the AUTO_INCREMENT of %s: %w", name, err)
	}
	if len(rows) == 0 {
		return 0, fmt.Errorf("%s is missing", name)
	}
	// MariaDB may match names without regard to case.
	at := max(slices.IndexFunc(rows, func(row mysqlconn.Record) bool { return row["name"] == name.Table }), 0)
	return strconv.ParseUint(rows[at]["counter"], 10, 64)
}

func identify(ctx context.Context, db *sql.DB) (dialect.Server, error) {
	var version string
	if err := db.QueryRowContext(ctx, "SELECT @@version").Scan(&version); err != nil {
		return dialect.Server{}, err
	}
	return dialect.ParseVersion(version)
}

// Position returns the end of a server's log as `start:` takes it, or nothing if the server keeps no log.
func Position(ctx context.Context, db *sql.DB) (change.SourcePosition, error) {
	server, err := identify(ctx, db)
	if err != nil {
		return "", err
	}
	gtids, status := "IF(@@GLOBAL.gtid_mode = 'ON', @@GLOBAL.gtid_executed, '')", "SHOW MASTER STATUS"
	const renamedVersion = 80200
	if server.MariaDB {
		gtids = "''" // a reader finds its GTIDs from the file and offset
	} else if server.Version >= renamedVersion {
		status = "SHOW BINARY LOG STATUS"
	}
	var logs bool
	var set string
	if err := db.QueryRowContext(ctx, "SELECT @@GLOBAL.log_bin, "+gtids).Scan(&logs, &set); err != nil || !logs {
		return "", err
	}
	if set != "" {
		return change.SourcePosition(strings.ReplaceAll(set, "\n", "")), nil
	}
	rows, err := mysqlconn.Records(ctx, db, status)
	const privilegeMissing = 1227
	if mysqlconn.Number(err) == privilegeMissing {
		err = fmt.Errorf("%w; the sink's user needs GRANT REPLICATION CLIENT ON *.* in the target", err)
	}
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return change.SourcePosition(rows[0]["File"] + ":" + rows[0]["Position"]), nil
}

// AsStart returns a checkpoint's position as `start:` takes it.
func AsStart(position change.SourcePosition) change.SourcePosition {
	for part := range strings.SplitSeq(string(position), ";") {
		if name, value, _ := strings.Cut(part, "="); value != "" && (name == "gtids" || name == "at") {
			return change.SourcePosition(value)
		}
	}
	return position
}
