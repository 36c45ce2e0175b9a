package mysql

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const password = "s3cret'pass"

// The shared servers. Tests run one at a time, and put back the settings that they change.
var withGTIDs, withoutGTIDs, mariaDB *testenv.MySQL

// mysqlVersion is empty for the default one.
var mysqlVersion = os.Getenv("TAILRACE_TEST_MYSQL")

func TestMain(m *testing.M) {
	if err := runWithServers(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithServers(m *testing.M) (err error) {
	start := func(flags ...string) (*testenv.MySQL, error) {
		return startSource(testenv.MySQLOptions{Version: mysqlVersion, Flags: flags})
	}
	// Defaults that the driver's sessions must not inherit.
	withGTIDs, err = start("--default-time-zone=-03:30", "--sql-mode=PAD_CHAR_TO_FULL_LENGTH",
		"--transaction-isolation=READ-UNCOMMITTED")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, withGTIDs.Close()) }()
	if withoutGTIDs, err = start("--gtid-mode=OFF", "--enforce-gtid-consistency=OFF", "--binlog-checksum=NONE"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, withoutGTIDs.Close()) }()
	mariaDB, err = startSource(testenv.MySQLOptions{Version: testenv.MariaDB, Flags: []string{
		"--default-time-zone=-03:30", "--sql-mode=PAD_CHAR_TO_FULL_LENGTH,ANSI_QUOTES", "--transaction-isolation=READ-UNCOMMITTED",
	}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, mariaDB.Close()) }()
	if m.Run() != 0 {
		return errors.New("tests failed")
	}
	return nil
}

// startSource starts a server that has the user cdc.
func startSource(options testenv.MySQLOptions) (*testenv.MySQL, error) {
	server, err := testenv.StartMySQL(context.Background(), options)
	if err != nil {
		return nil, err
	}
	if _, err := server.DB.Exec("SET sql_log_bin = 0; CREATE USER cdc IDENTIFIED BY '" + strings.ReplaceAll(password, "'", "''") +
		"'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cdc; SET sql_log_bin = 1"); err != nil {
		return nil, errors.Join(err, server.Close())
	}
	return server, nil
}

// ownSource starts a server for one test.
func ownSource(t *testing.T, options testenv.MySQLOptions) *testenv.MySQL {
	server, err := startSource(options)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server
}

// fixture is a database of a test's own, and a driver whose user has only the documented grants.
type fixture struct {
	*testing.T
	server   *testenv.MySQL
	database string
	driver   *driver
	quota    *memquota.Quota // the driver's
	catalog  map[change.Name]*change.Table
}

func newFixture(t *testing.T, server *testenv.MySQL) *fixture {
	database := regexp.MustCompile(`\W`).ReplaceAllString(strings.ToLower(t.Name()), "_")
	f := &fixture{T: t, server: server, database: database[max(0, len(database)-60):], catalog: map[change.Name]*change.Table{}}
	f.root("CREATE DATABASE " + f.database + "; GRANT SELECT, LOCK TABLES ON " + f.database + ".* TO cdc")
	t.Cleanup(func() { f.root("DROP DATABASE " + f.database) })
	f.quota = memquota.New(64 << 20)
	f.driver = connectWithQuota(t, server.Port, "cdc", password, f.quota)
	return f
}

func onBothServers(t *testing.T, test func(*fixture)) {
	t.Run("gtids", func(t *testing.T) { test(newFixture(t, withGTIDs)) })
	t.Run("files", func(t *testing.T) { test(newFixture(t, withoutGTIDs)) })
}

func onAllServers(t *testing.T, test func(*fixture)) {
	onBothServers(t, test)
	t.Run("mariadb", func(t *testing.T) { test(newFixture(t, mariaDB)) })
}

func onBothKinds(t *testing.T, test func(*fixture)) {
	t.Run("mysql", func(t *testing.T) { test(newFixture(t, withGTIDs)) })
	t.Run("mariadb", func(t *testing.T) { test(newFixture(t, mariaDB)) })
}

// setGlobal lasts until the test ends.
func (f *fixture) setGlobal(variable, value string) {
	old := f.value("SELECT @@GLOBAL." + variable)
	if _, err := strconv.Atoi(old); err != nil {
		old = literal(old)
	}
	f.root("SET GLOBAL " + variable + " = " + value)
	f.Cleanup(func() { f.root("SET GLOBAL " + variable + " = " + old) })
}

func connect(t testing.TB, port int, user, password string) *driver {
	return connectWithQuota(t, port, user, password, memquota.New(64<<20))
}

func connectWithQuota(t testing.TB, port int, user, password string, quota *memquota.Quota) *driver {
	uri := config.URI{
		Scheme: config.SchemeMySQL, User: user, Password: config.NewSecret(password),
		Hosts: []string{"127.0.0.1:" + strconv.Itoa(port)},
	}
	d, err := New(uri, quota, zap.NewNop())
	must(t, err)
	t.Cleanup(func() {
		must(t, d.Close())
		if used := quota.Used(); used != 0 {
			t.Errorf("%d bytes of quota are still in use", used)
		}
	})
	return d.(*driver)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got error %v, want one with %q", err, text)
		}
	}
}

func wantLines(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got\n\t%.2000s\nwant\n\t%.2000s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func (f *fixture) root(statements string) {
	f.Helper()
	_, err := f.server.DB.Exec(statements)
	must(f, err)
}

// run executes statements in a new session, in the test's database.
func (f *fixture) run(statements string) {
	f.Helper()
	must(f, f.server.Script(f.Context(), f.database, statements))
}

// session returns a function that runs statements in one lasting session. They must reset what they set.
func (f *fixture) session() func(statements string) error {
	conn, err := f.server.DB.Conn(f.Context())
	must(f, err)
	exec := func(statements string) error {
		_, err := conn.ExecContext(context.Background(), statements)
		return err
	}
	must(f, exec("USE "+f.database))
	f.Cleanup(func() { must(f, errors.Join(exec("ROLLBACK; UNLOCK TABLES"), conn.Close())) })
	return exec
}

func (f *fixture) value(query string) (value string) {
	f.Helper()
	must(f, f.server.DB.QueryRow(query).Scan(&value))
	return value
}

func (f *fixture) version() (version int) {
	must(f, f.driver.control.with(f.Context(), func(conn *mysqlwire.Conn) error {
		version = serverVersion(conn)
		return nil
	}))
	return version
}

func (f *fixture) name(table string) change.Name {
	return change.Name{Schema: f.database, Table: table}
}

// create runs DDL, tracks all of the database's tables, and returns the point after that.
func (f *fixture) create(statements string) source.Point {
	f.Helper()
	f.run(statements)
	names, err := f.driver.List(f.Context(), func(name change.Name) bool { return name.Schema == f.database })
	must(f, err)
	for _, name := range names {
		f.catalog[name], err = f.driver.Describe(f.Context(), name)
		must(f, err)
	}
	return f.now()
}

func (f *fixture) table(name string) *change.Table { return f.catalog[f.name(name)] }

func (f *fixture) now() source.Point {
	f.Helper()
	now, err := f.driver.Now(f.Context())
	must(f, err)
	return now
}

func (f *fixture) parse(position change.SourcePosition) source.Point {
	f.Helper()
	p, err := f.driver.Parse(position)
	must(f, err)
	return p
}

func (f *fixture) pull(table string, keys source.KeyRange) (images []change.Image) {
	f.Helper()
	must(f, f.driver.Pull(f.Context(), f.table(table), keys, func(image change.Image) bool {
		images = append(images, slices.Clone(image))
		return true
	}))
	return images
}

// read records the log from a point to its present end.
func (f *fixture) read(from source.Point) *recorder {
	f.Helper()
	r, err := f.tryRead(from)
	must(f, err)
	return r
}

func (f *fixture) tryRead(from source.Point) (*recorder, error) {
	end, err := f.driver.End(f.Context())
	if err != nil {
		return nil, err
	}
	r := &recorder{fixture: f, onCommit: func(p source.Point) error {
		if p.Contains(end) {
			return errReached
		}
		return nil
	}}
	ctx, cancel := context.WithTimeout(f.Context(), 30*time.Second)
	defer cancel()
	if err := f.driver.Read(ctx, from, r); !errors.Is(err, errReached) {
		return nil, err
	}
	return r, nil
}

var errReached = errors.New("reached the end")

// recorder is a handler that keeps what was committed, and checks the order of the calls.
type recorder struct {
	fixture  *fixture
	onCommit func(source.Point) error

	committed, pending recording
	txn                *change.Txn
	positions          []change.SourcePosition // after each transaction
	last               change.SourcePosition
	aborts             int
	peakQuota          int64
}

type recording struct {
	lines  []string // such as "t +1,a", "t 1,a>1,b", "t -1,b", "alter table" and "fault t,u"
	rows   []change.Row
	ddls   []*change.DDL
	causes []error
}

func show(image change.Image) string {
	var values []string
	for _, value := range image.Values(nil) {
		if value == nil {
			value = []byte("NULL")
		}
		values = append(values, string(value))
	}
	return strings.Join(values, ",")
}

func showAll(images []change.Image) (lines []string) {
	for _, image := range images {
		lines = append(lines, show(image))
	}
	return lines
}

func (r *recorder) expectOpen(open bool) {
	if (r.txn != nil) != open {
		r.fixture.Fatalf("a call came with a transaction open: %t", !open)
	}
}

func (r *recorder) Table(name change.Name) *change.Table {
	r.expectOpen(true)
	return r.fixture.catalog[name]
}

func (r *recorder) Tables(yield func(*change.Table) bool) {
	r.expectOpen(true)
	for _, table := range r.fixture.catalog {
		if !yield(table) {
			return
		}
	}
}

func (r *recorder) Begin(txn *change.Txn) error {
	r.expectOpen(false)
	r.txn = new(*txn)
	return nil
}

func (r *recorder) Row(row *change.Row) error {
	r.expectOpen(true)
	kept := *row
	kept.Txn, kept.Before, kept.After = r.txn, slices.Clone(row.Before), slices.Clone(row.After)
	mark := map[change.Op]string{change.Insert: "+%s%s", change.Update: "%s>%s", change.Delete: "-%s%s"}[row.Op]
	r.pending.lines = append(r.pending.lines, row.Table.Name.Table+" "+fmt.Sprintf(mark, show(row.Before), show(row.After)))
	r.pending.rows = append(r.pending.rows, kept)
	r.peakQuota = max(r.peakQuota, r.fixture.quota.Used())
	return nil
}

func (r *recorder) DDL(ddl *change.DDL) error {
	r.expectOpen(true)
	for _, effect := range ddl.Effects {
		if r.fixture.catalog[effect.Name] = effect.Table; effect.Table == nil {
			delete(r.fixture.catalog, effect.Name)
		}
	}
	r.pending.lines = append(r.pending.lines, string(ddl.Kind))
	r.pending.ddls = append(r.pending.ddls, ddl)
	return nil
}

func (r *recorder) Fault(names []change.Name, cause error) error {
	r.expectOpen(true)
	var tables []string
	for _, name := range names {
		tables = append(tables, name.Table)
	}
	r.pending.lines = append(r.pending.lines, "fault "+strings.Join(tables, ","))
	r.pending.causes = append(r.pending.causes, cause)
	return nil
}

func (r *recorder) Abort() error {
	r.expectOpen(true)
	r.txn, r.pending = nil, recording{}
	r.aborts++
	return nil
}

func (r *recorder) Commit(p source.Point, _ bool) error {
	if r.txn != nil {
		if !p.Includes(r.txn) || r.last != "" && r.fixture.parse(r.last).Includes(r.txn) {
			r.fixture.Fatalf("transaction %s does not lie between %s and %s", r.txn.ID(), r.last, p.Position())
		}
		r.positions = append(r.positions, p.Position())
	}
	r.committed.lines = append(r.committed.lines, r.pending.lines...)
	r.committed.rows = append(r.committed.rows, r.pending.rows...)
	r.committed.ddls = append(r.committed.ddls, r.pending.ddls...)
	r.committed.causes = append(r.committed.causes, r.pending.causes...)
	r.txn, r.pending, r.last = nil, recording{}, p.Position()
	return r.onCommit(p)
}
