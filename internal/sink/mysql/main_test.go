package mysql

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

var (
	version = flag.String("mysql", "", "the version of MySQL to test against")
	server  *testenv.MySQL
)

func TestMain(m *testing.M) {
	flag.Parse()
	options := testenv.TargetOptions()
	options.Version = *version
	options.Flags = append(options.Flags, "--max-allowed-packet=4M")
	os.Exit(testenv.RunWithMySQL(options, &server, m.Run))
}

var fixtures atomic.Int64

// fixture is a changefeed and a database of one test's own. Its sinks log in with only the documented grants.
type fixture struct {
	*testing.T
	server   *testenv.MySQL
	ctx      context.Context
	db       string
	feed     config.Changefeed
	sink     sink.Sink
	stored   sink.Stored
	group    sink.Group
	position int
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	return newFixtureOn(t, server)
}

func newFixtureOn(t *testing.T, server *testenv.MySQL) *fixture {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	f := &fixture{T: t, server: server, ctx: ctx, db: fmt.Sprintf("db%d", fixtures.Add(1))}
	f.exec(fmt.Sprintf(`CREATE USER %s;
		GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER ON tailrace.* TO %[1]s;
		GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, INDEX, REFERENCES, TRIGGER ON %[1]s.* TO %[1]s`, f.db))
	f.feed = config.Changefeed{Name: f.db, Sink: config.Sink{
		URI:          config.URI{Scheme: config.SchemeMySQL, User: f.db, Hosts: []string{fmt.Sprintf("127.0.0.1:%d", server.Port)}},
		ExistingRows: config.ExistingRowsRefuse,
	}}
	f.restart()
	return f
}

func serverAddress() string { return fmt.Sprintf("127.0.0.1:%d", server.Port) }

// restart loads a new sink, and leaves the old one as it is, like a process that is frozen.
func (f *fixture) restart() {
	f.Helper()
	s, err := New(&f.feed, 4, zap.NewNop())
	f.must(err)
	f.Cleanup(func() { f.must(s.Close()) })
	f.sink = s
	f.stored, err = s.Load(f.ctx)
	f.must(err)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) wantError(err error, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			f.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

// exec runs statements as root. DB stands for the test's database.
func (f *fixture) exec(text string) {
	f.Helper()
	_, err := f.server.DB.ExecContext(f.ctx, strings.ReplaceAll(text, "DB", f.db))
	f.must(err)
}

// query returns each row as its values, with spaces between them.
func (f *fixture) query(text string) []string {
	f.Helper()
	rows, err := f.server.DB.QueryContext(f.ctx, strings.ReplaceAll(text, "DB", f.db))
	f.must(err)
	defer rows.Close()
	columns, err := rows.Columns()
	f.must(err)
	var lines []string
	for rows.Next() {
		values, into := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range values {
			into[i] = &values[i]
		}
		f.must(rows.Scan(into...))
		texts := make([]string, len(values))
		for i, value := range values {
			if texts[i] = value.String; !value.Valid {
				texts[i] = null
			}
		}
		lines = append(lines, strings.Join(texts, " "))
	}
	f.must(rows.Err())
	return lines
}

func (f *fixture) want(query string, lines ...string) {
	f.Helper()
	if got := f.query(query); !slices.Equal(got, lines) {
		f.Fatalf("%s\n got %q\nwant %q", query, got, lines)
	}
}

func (f *fixture) eventually(query string, lines ...string) {
	f.Helper()
	for !slices.Equal(f.query(query), lines) {
		f.must(backoff.Sleep(f.ctx, 5*time.Millisecond))
	}
}

func (f *fixture) name(table string) change.Name { return change.Name{Schema: f.db, Table: table} }

func (f *fixture) showCreate(table string) string {
	f.Helper()
	return strings.TrimPrefix(f.query("SHOW CREATE TABLE DB." + table)[0], table+" ")
}

// create makes a table in the target, and returns its definition.
func (f *fixture) create(name, body string) *change.Table {
	f.Helper()
	f.exec("CREATE DATABASE IF NOT EXISTS DB COLLATE utf8mb4_0900_ai_ci; SET sql_mode = ''; CREATE TABLE DB." + name + " " + body + "; SET sql_mode = DEFAULT")
	create := []byte(f.showCreate(name))
	table, err := mysqlddl.ParseCreate(f.name(name), create, 80400)
	f.must(err)
	table.Create, table.DatabaseCollation = create, "utf8mb4_0900_ai_ci"
	return table
}

// describe returns the definition of a table that the target does not have.
func (f *fixture) describe(name, body string) *change.Table {
	f.Helper()
	table := f.create(name, body)
	f.exec("DROP TABLE DB." + name)
	return table
}

const null = "NULL"

func image(values ...any) change.Image {
	var im change.Image
	for _, value := range values {
		if text := fmt.Sprint(value); text == null {
			im = im.AppendNull()
		} else {
			im = im.AppendValue([]byte(text))
		}
	}
	return im
}

func inserted(table *change.Table, values ...any) change.Row {
	return change.Row{Table: table, Op: change.Insert, After: image(values...)}
}

func copied(table *change.Table, values ...any) change.Row {
	return change.Row{Table: table, Op: change.Read, After: image(values...)}
}

func deleted(table *change.Table, values ...any) change.Row {
	return change.Row{Table: table, Op: change.Delete, Before: image(values...)}
}

func updated(table *change.Table, before, after change.Image) change.Row {
	return change.Row{Table: table, Op: change.Update, Before: before, After: after}
}

// checkpoints returns one for each of the tables, at a new position.
func (f *fixture) checkpoints(tables ...*change.Table) []sink.Checkpoint {
	f.position++
	checkpoints := make([]sink.Checkpoint, len(tables))
	for i, table := range tables {
		checkpoints[i] = sink.Checkpoint{Name: table.Name, Table: table, Progress: sink.Progress{
			Phase: sink.Replicating, Position: change.SourcePosition(fmt.Sprint(f.position)),
		}}
	}
	return checkpoints
}

// deliver writes the batches in one transaction.
func (f *fixture) deliver(batches ...[]change.Row) error {
	f.Helper()
	w := f.sink.Begin(f.group)
	var tables []*change.Table
	for _, rows := range batches {
		acknowledged := false
		if err := w.Write(f.ctx, &change.Batch{Rows: rows, Acknowledge: func() { acknowledged = true }}); err != nil {
			w.Abort()
			return err
		}
		if !acknowledged {
			f.Fatal("a batch was not acknowledged")
		}
		for i := range rows {
			if !slices.Contains(tables, rows[i].Table) {
				tables = append(tables, rows[i].Table)
			}
		}
	}
	return w.Commit(f.ctx, f.checkpoints(tables...))
}

func (f *fixture) write(rows ...change.Row) error {
	f.Helper()
	return f.deliver(rows)
}

func (f *fixture) recover(names ...change.Name) []sink.Checkpoint {
	f.Helper()
	checkpoints, err := f.sink.Recover(f.ctx, names)
	f.must(err)
	return checkpoints
}

func always(change.Name) bool { return true }
