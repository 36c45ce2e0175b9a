package mysqlddl

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

var mysqlVersion = flag.String("mysql", "8.4", "the version of MySQL to compare with")

// shared has the servers by version. Each is started by the first test that needs it, so that fuzzing workers
// start none.
var shared = map[string]*testenv.MySQL{}

func TestMain(m *testing.M) {
	status := m.Run()
	for _, server := range shared {
		if err := server.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
		}
	}
	os.Exit(status)
}

func sharedServer(t *testing.T) *sql.DB { return serverOf(t, *mysqlVersion) }

func serverOf(t *testing.T, version string) *sql.DB {
	t.Helper()
	if shared[version] == nil {
		options := testenv.SourceOptions()
		options.Version = version
		options.Flags = append(options.Flags, "--innodb-flush-method=nosync", "--log-bin-trust-function-creators")
		if version == testenv.MariaDB {
			options.Flags = append(options.Flags, "--debug-no-sync")
		}
		server, err := testenv.StartMySQL(context.Background(), options)
		must(t, err)
		shared[version] = server
	}
	return shared[version].DB
}

// privateConn returns a connection whose settings never reach the pool.
func privateConn(t *testing.T, db *sql.DB) *sql.Conn {
	t.Helper()
	conn, err := db.Conn(t.Context())
	must(t, err)
	t.Cleanup(func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) })
	return conn
}

// queryRows returns all values as text, with "" for NULL.
func queryRows(t *testing.T, db *sql.DB, query string, args ...any) (result [][]string) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query, args...)
	must(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	must(t, err)
	for rows.Next() {
		values, pointers := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range values {
			pointers[i] = &values[i]
		}
		must(t, rows.Scan(pointers...))
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = value.String
		}
		result = append(result, row)
	}
	must(t, rows.Err())
	return result
}

func serverVersion(t *testing.T, db *sql.DB) int {
	var major, minor, patch int
	_, err := fmt.Sscanf(queryRows(t, db, "SELECT @@version")[0][0], "%d.%d.%d", &major, &minor, &patch)
	must(t, err)
	return major*10000 + minor*100 + patch
}

func quoted(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// binlogTail reads the server's current binlog file as it grows.
type binlogTail struct {
	path   string
	offset int64
}

func newBinlogTail(t *testing.T, db *sql.DB) *binlogTail {
	logs := queryRows(t, db, "SHOW BINARY LOGS")
	tail := &binlogTail{path: filepath.Join(queryRows(t, db, "SELECT @@datadir")[0][0], logs[len(logs)-1][0])}
	_, err := fmt.Sscan(logs[len(logs)-1][1], &tail.offset)
	must(t, err)
	return tail
}

// loggedQuery is a statement with its settings, all but the server's version.
type loggedQuery struct {
	statement []byte
	settings  Settings
}

// queries returns the statements logged since the last call, less transaction control.
func (b *binlogTail) queries(t *testing.T, mariaDB bool) (queries []loggedQuery) {
	const headerSize, checksumSize = 19, 4
	must(t, replication.NewBinlogParser().ParseFile(b.path, b.offset, func(event *replication.BinlogEvent) error {
		b.offset = max(b.offset, int64(event.Header.LogPos))
		if event.Header.EventType != replication.QUERY_EVENT {
			return nil
		}
		var query binlog.Query
		must(t, query.Parse(&binlog.Event{Body: bytes.Clone(event.RawData[headerSize : len(event.RawData)-checksumSize])}))
		status, err := query.Status(mariaDB)
		if text := string(query.Statement); text != "BEGIN" && text != "COMMIT" {
			queries = append(queries, loggedQuery{query.Statement, Settings{Session: status.Session, IfExists: status.IfExists}})
		}
		return err
	}))
	return queries
}
