package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/source/sourcetest"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

var oldest, newest *testenv.Postgres

func TestMain(m *testing.M) {
	if err := runWithServers(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithServers(m *testing.M) (err error) {
	for version, server := range map[string]**testenv.Postgres{testenv.OldestPostgres: &oldest, testenv.NewestPostgres: &newest} {
		if *server, err = testenv.StartPostgres(context.Background(), testenv.PostgresOptions{Version: version, Settings: []string{"max_prepared_transactions=4"}}); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, (*server).Close()) }()
		if _, err := (*server).DB.Exec("CREATE ROLE cdc LOGIN REPLICATION"); err != nil {
			return err
		}
	}
	if m.Run() != 0 {
		return errors.New("tests failed")
	}
	return nil
}

var lastNumber atomic.Int64

// fixture is a schema of a test's own, and a driver whose user has only the documented rights. Tests run one at a
// time, since a new slot waits for every open transaction.
type fixture struct {
	*testing.T
	server  *testenv.Postgres
	schema  string
	driver  *driver
	catalog map[change.Name]*change.Table
	from    source.Point // where the next changes begin
}

func onBothVersions(t *testing.T, test func(*fixture)) {
	t.Run("oldest", func(t *testing.T) { test(newFixture(t, oldest)) })
	t.Run("newest", func(t *testing.T) { test(newFixture(t, newest)) })
}

func newFixture(t *testing.T, server *testenv.Postgres) *fixture {
	f := &fixture{T: t, server: server, schema: fmt.Sprint("s", lastNumber.Add(1)), catalog: map[change.Name]*change.Table{}}
	_, err := server.DB.Exec("GRANT CREATE ON DATABASE postgres TO cdc; CREATE SCHEMA " + f.schema + " AUTHORIZATION cdc")
	must(t, err)
	t.Cleanup(func() {
		_, err := Teardown(context.Background(), f.driver.uri, f.driver.replication)
		must(t, err)
	})
	f.driver = f.connect(config.Replication{Slot: f.schema, Publication: f.schema})
	return f
}

func (f *fixture) connect(replication config.Replication) *driver {
	uri := config.URI{Scheme: config.SchemePostgres, User: "cdc", Database: "postgres", Hosts: []string{"127.0.0.1:" + strconv.Itoa(f.server.Port)}}
	quota := memquota.New(64 << 20)
	opened, err := New(uri, replication, quota, zap.NewNop())
	must(f.T, err)
	d := opened.(*driver)
	d.Want(func(name change.Name) bool { return name.Schema == f.schema })
	f.Cleanup(func() {
		must(f.T, d.Close())
		if used := quota.Used(); used != 0 {
			f.Errorf("%d bytes of quota are still in use", used)
		}
	})
	return d
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got error %v, want one with %q", err, text)
		}
	}
}

// open returns connections as the tables' owner, in the test's schema.
func (f *fixture) open() *sql.DB {
	db, err := sql.Open("pgx", fmt.Sprintf("postgres://cdc@127.0.0.1:%d/postgres?sslmode=disable&search_path=%s", f.server.Port, f.schema))
	must(f.T, err)
	f.Cleanup(func() { must(f.T, db.Close()) })
	return db
}

// session returns a function that runs each of its texts as one transaction, unless the text says otherwise.
func (f *fixture) session() func(texts ...string) {
	conn, err := f.open().Conn(f.Context()) // a pool would drop a connection that is left in a transaction
	must(f.T, err)
	f.Cleanup(func() { must(f.T, conn.Close()) })
	return func(texts ...string) {
		f.Helper()
		for _, text := range texts {
			if _, err := conn.ExecContext(f.Context(), text); err != nil {
				f.Fatalf("%s: %v", text, err)
			}
		}
	}
}

func (f *fixture) run(texts ...string) {
	f.Helper()
	f.session()(texts...)
}

func (f *fixture) name(table string) change.Name { return change.Name{Schema: f.schema, Table: table} }

func (f *fixture) now() source.Point {
	f.Helper()
	now, err := f.driver.Now(f.Context())
	must(f.T, err)
	return now
}

func (f *fixture) describe(table string) (*change.Table, error) {
	f.now()
	return f.driver.Describe(f.Context(), f.name(table))
}

// track describes the tables, and starts the log after that.
func (f *fixture) track(tables ...string) {
	f.Helper()
	for _, name := range tables {
		table, err := f.describe(name)
		must(f.T, err)
		f.catalog[table.Name] = table.WithoutCreate()
	}
	must(f.T, f.driver.Survey(f.Context()))
	f.from = f.now()
}

// want checks the log since the last call. A wanted line that ends in ... is a prefix.
func (f *fixture) want(lines ...string) []sourcetest.Record {
	f.Helper()
	records := sourcetest.Read(f.T, f.driver, f.from, f.catalog)
	got := sourcetest.Texts(records)
	for i, line := range lines {
		if prefix, cut := strings.CutSuffix(line, "..."); cut && i < len(got) && strings.HasPrefix(got[i], prefix) {
			got[i] = line
		}
	}
	sourcetest.Want(f.T, got, lines...)
	if len(records) > 0 {
		f.from, f.catalog = records[len(records)-1].After, records[len(records)-1].Catalog
	}
	return records
}

func (f *fixture) published() (tables string) {
	f.Helper()
	must(f.T, f.server.DB.QueryRow("SELECT coalesce(string_agg(tablename, ' ' ORDER BY tablename), '') FROM pg_publication_tables WHERE pubname = $1", f.schema).Scan(&tables))
	return tables
}

func TestConformance(t *testing.T) {
	for name, server := range map[string]*testenv.Postgres{"oldest": oldest, "newest": newest} {
		t.Run(name, func(t *testing.T) {
			sourcetest.Run(t, func(t *testing.T) sourcetest.Subject {
				f := newFixture(t, server)
				return sourcetest.Subject{Driver: f.driver, Schema: f.schema, DB: f.open(), ForKeyless: "ALTER TABLE %s REPLICA IDENTITY FULL"}
			})
		})
	}
}
