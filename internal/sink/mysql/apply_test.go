package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// logged returns a statement to replay on tables that exist before and after it.
func (f *fixture) logged(kind change.DDLKind, statement string, tables ...string) sink.SchemaChange {
	f.position++
	ddl := &change.DDL{
		Txn: change.Txn{Domain: "source", Sequence: uint64(f.position)}, Kind: kind,
		Statement: []byte(strings.ReplaceAll(statement, "DB", f.db)), Session: change.Session{Database: f.db},
	}
	for _, table := range tables {
		effect := change.Effect{Name: f.name(table), Exists: true}
		if kind != change.CreateTable {
			effect.From = effect.Name
		}
		ddl.Effects = append(ddl.Effects, effect)
	}
	return sink.SchemaChange{DDL: ddl, Replay: true}
}

func (f *fixture) apply(schema sink.SchemaChange) error {
	return f.sink.Apply(f.ctx, schema, f.checkpoints(&change.Table{Name: f.name("a")}))
}

// fragileDDL is a statement that does harm if it runs twice, and a query that shows whether it ran once.
type fragileDDL struct {
	once, each  string
	change      func(*fixture) sink.SchemaChange
	query, want string
}

func fragileStatements() map[string]fragileDDL {
	const twoTables = `CREATE TABLE DB.a (v INT); CREATE TABLE DB.b (v INT);`
	const bothRows = "SELECT (SELECT v FROM DB.a), (SELECT v FROM DB.b)"
	return map[string]fragileDDL{
		"add an unnamed index": {
			each: "DROP TABLE IF EXISTS DB.a; CREATE TABLE DB.a (v INT)",
			change: func(f *fixture) sink.SchemaChange {
				return f.logged(change.AlterTable, "ALTER TABLE a ADD KEY (v)", "a")
			},
			query: "SELECT COUNT(*) FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = 'DB'", want: "1",
		},
		"rebuild with an unnamed index": {
			each: "DROP TABLE IF EXISTS DB.a; CREATE TABLE DB.a (v CHAR(9) COLLATE latin1_bin) COLLATE latin1_bin",
			change: func(f *fixture) sink.SchemaChange {
				return f.logged(change.AlterTable, "ALTER TABLE a ADD KEY (v), FORCE", "a")
			},
			query: "SELECT COUNT(*) FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = 'DB'", want: "1",
		},
		"create under another default": {
			each: "DROP TABLE IF EXISTS DB.a",
			change: func(f *fixture) sink.SchemaChange {
				schema := f.logged(change.CreateTable, "CREATE TABLE a (v INT)", "a")
				schema.DDL.DatabaseCollation = "utf8mb4_bin"
				return schema
			},
			query: "SELECT TABLE_COLLATION, (" + databaseCollation + ") FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'DB'",
			want:  "utf8mb4_bin latin1_swedish_ci",
		},
		"swap like tables": {
			once: twoTables, each: "DELETE FROM DB.a; DELETE FROM DB.b; INSERT INTO DB.a VALUES (1); INSERT INTO DB.b VALUES (2)",
			change: func(f *fixture) sink.SchemaChange {
				return sink.SchemaChange{DDL: f.logged(change.RenameTables, "", "a", "b").DDL,
					Renames: []sink.Rename{{From: f.name("a"), To: f.name("b")}, {From: f.name("b"), To: f.name("a")}}}
			},
			query: bothRows, want: "2 1",
		},
		"rename over a table that left": {
			once: "CREATE TABLE DB.a (v INT)", each: "DELETE FROM DB.a; CREATE TABLE DB.b (v INT); INSERT INTO DB.b VALUES (2)",
			change: func(f *fixture) sink.SchemaChange {
				return sink.SchemaChange{DDL: f.logged(change.RenameTables, "", "a", "b").DDL,
					Drops: []change.Name{f.name("a")}, Renames: []sink.Rename{{From: f.name("b"), To: f.name("a")}}}
			},
			query: "SELECT v FROM DB.a", want: "2",
		},
		"exchange a partition": {
			once: twoTables + "ALTER TABLE DB.a PARTITION BY HASH (v) PARTITIONS 1",
			each: "DELETE FROM DB.a; DELETE FROM DB.b; INSERT INTO DB.a VALUES (1); INSERT INTO DB.b VALUES (2)",
			change: func(f *fixture) sink.SchemaChange {
				schema := f.logged(change.AlterTable, "ALTER TABLE a EXCHANGE PARTITION p0 WITH TABLE b", "a", "b")
				schema.DDL.Needs = []change.Name{f.name("a"), f.name("b")}
				return schema
			},
			query: bothRows, want: "2 1",
		},
		"swap like columns": {
			once: "CREATE TABLE DB.a (x INT, y INT)", each: "DELETE FROM DB.a; INSERT INTO DB.a VALUES (1, 2)",
			change: func(f *fixture) sink.SchemaChange {
				schema := f.logged(change.AlterTable, "ALTER TABLE a CHANGE x y INT, CHANGE y x INT FIRST", "a")
				schema.DDL.Effects[0].Table = &change.Table{Columns: []change.Column{{Name: "x"}, {Name: "y"}}}
				return schema
			},
			query: "SELECT x, y FROM DB.a", want: "2 1",
		},
	}
}

func TestDDLCutShortAtEveryStepTakesEffectOnce(t *testing.T) {
	for name, test := range fragileStatements() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.exec("CREATE DATABASE DB; " + test.once)
			relay := f.throughRelay()
			// A cut can hit a request that needs no answer, so one success does not show that all steps were tried.
			for requests, successes := 1, 0; successes < 3; requests++ {
				f.exec(test.each)
				schema := test.change(f)
				relay.cutAfter(requests)
				if f.apply(schema) == nil {
					successes++
				}
				relay.cutAfter(0)
				stored := change.SourcePosition(fmt.Sprint(f.position))
				if requests%2 == 0 {
					_, err := f.sink.Load(f.ctx)
					f.must(err)
				}
				if got := f.recover(f.name("a")); len(got) == 0 || got[0].Position != stored {
					f.must(f.apply(schema))
				}
				f.want(test.query, test.want)
			}
			f.want("SELECT stage FROM tailrace.intents WHERE changefeed = 'DB'")
		})
	}
}

func TestARetryDropsWhatItNoLongerCarries(t *testing.T) {
	f := newFixture(t)
	f.exec("CREATE DATABASE DB; CREATE TABLE DB.a (v INT); INSERT INTO DB.a VALUES (1), (1)")
	schema := f.logged(change.AlterTable, "ALTER TABLE a ADD UNIQUE KEY (v)", "a")
	f.wantError(f.apply(schema), "Duplicate")
	f.recover(f.name("a"))
	checkpoints := f.checkpoints(&change.Table{Name: f.name("a")})
	checkpoints[0].Table, checkpoints[0].Phase = nil, sink.Unknown
	f.must(f.sink.Apply(f.ctx, sink.SchemaChange{DDL: schema.DDL, Drops: []change.Name{f.name("a")}}, checkpoints))
	f.want("SELECT COUNT(*) FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'DB'", "0")
}

func TestARetryDropsWhatItNoLongerCreates(t *testing.T) {
	f := newFixture(t)
	f.exec("CREATE DATABASE DB")
	relay, created := f.throughRelay(), 0
	const tables = "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = 'DB'"
	for requests := 1; ; requests++ {
		schema := f.logged(change.CreateTable, "CREATE TABLE a (v INT)", "a")
		relay.cutAfter(requests)
		err := f.apply(schema)
		relay.cutAfter(0)
		if got := f.recover(f.name("a")); err == nil || len(got) > 0 && got[0].Phase != sink.Unknown {
			break
		}
		created += len(f.query(tables))
		checkpoints := f.checkpoints(&change.Table{Name: f.name("a")})
		checkpoints[0].Table, checkpoints[0].Phase = nil, sink.Unknown
		f.must(f.sink.Apply(f.ctx, sink.SchemaChange{DDL: schema.DDL}, checkpoints))
		f.want(tables)
	}
	if created == 0 {
		t.Error("no attempt was cut short after it had created the table")
	}
}

// abandonAlter begins a slow ALTER of the table a, and loses its connection in the given way while it runs.
func (f *fixture) abandonAlter(lose func(*testenv.Proxy)) sink.SchemaChange {
	f.Helper()
	proxy, err := testenv.StartProxy(serverAddress())
	f.must(err)
	f.Cleanup(func() { f.must(proxy.Close()) })
	f.feed.Sink.URI.Hosts = []string{proxy.Addr}
	f.restart()
	f.create("a", "(v INT)")
	f.exec(`INSERT INTO DB.a WITH RECURSIVE n (v) AS (SELECT 1 UNION ALL SELECT v + 1 FROM n WHERE v < 300) SELECT a.v FROM n a, n b`)
	schema := f.logged(change.AlterTable, "ALTER TABLE a ADD KEY (v), ALGORITHM = COPY", "a")
	outcome := make(chan error, 1)
	go func() { outcome <- f.apply(schema) }()
	f.eventually("SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER = 'DB' AND STATE = 'copy to tmp table'", "1")
	lose(proxy)
	if err := <-outcome; err == nil {
		f.Fatal("Apply succeeded without a connection")
	}
	return schema
}

func TestASuccessorWaitsForAnAlterThatIsStillRunning(t *testing.T) {
	f := newFixture(t)
	schema := f.abandonAlter((*testenv.Proxy).Cut)
	f.restart()
	f.must(f.apply(schema))
	f.want("SELECT INDEX_NAME FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = 'DB'", "v")
}

func TestARepairIsNotTakenForTheStatement(t *testing.T) {
	f := newFixture(t)
	f.create("a", "(v INT, c DATE)")
	schema := f.logged(change.AlterTable, "ALTER TABLE a ADD c INT DEFAULT 7", "a")
	f.wantError(f.apply(schema), "Duplicate column name 'c'")
	f.exec("ALTER TABLE DB.a DROP c; INSERT INTO DB.a VALUES (1)")
	f.recover(f.name("a"))
	f.must(f.apply(schema))
	f.want("SELECT * FROM DB.a", "1 7")
}

func TestReplayTakesOnTheWritersSettings(t *testing.T) {
	f := newFixture(t)
	f.create("a", "(v INT)")
	f.exec("INSERT INTO DB.a VALUES (1), (2)")
	const ansiQuotes, noBackslashEscapes, noAutoCreateUser, latin1 = 1 << 2, 1 << 20, 1 << 28, 8
	schema := f.logged(change.AlterTable, "ALTER TABLE DB.\"a\" ADD \"caf\xe9\" VARCHAR(9) DEFAULT '\xe9?\\', "+
		"ADD at DATETIME(6) DEFAULT NOW(6), ADD ts TIMESTAMP, ADD id INT AUTO_INCREMENT PRIMARY KEY -- ;", "a")
	schema.DDL.Session = change.Session{
		Database: "elsewhere", Micros: 1_000_000_000_000_001, TimeZone: "+02:00", SQLMode: ansiQuotes | noBackslashEscapes | noAutoCreateUser,
		ClientCollation: latin1, ConnectionCollation: latin1, AutoIncrementIncrement: 10, AutoIncrementOffset: 3, ImplicitTimestampDefaults: true,
	}
	f.must(f.apply(schema))
	f.want("SELECT café, at, id % 10 FROM DB.a", `é?\ 2001-09-09 03:46:40.000001 3`, `é?\ 2001-09-09 03:46:40.000001 3`)
	f.want("SELECT IS_NULLABLE FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = 'DB' AND COLUMN_NAME = 'ts'", "NO")

	f.wantError(f.apply(f.logged(change.TruncateTable, "TRUNCATE a; DROP TABLE a", "a")), "SQL syntax")
	f.want("SELECT COUNT(*) FROM DB.a", "2")
}

func TestDDLFindsDeferredIndexesBuilt(t *testing.T) {
	f := newFixture(t)
	table := f.describe("a", "(id INT PRIMARY KEY, v INT, KEY k (v))")
	f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
	f.must(f.apply(f.logged(change.AlterTable, "ALTER TABLE a RENAME INDEX k TO j", "a")))
	f.must(f.sink.Complete(f.ctx, table))
	f.want("SELECT INDEX_NAME FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = 'DB' ORDER BY 1", "j", "PRIMARY")
}

func TestCreateReplacesOnlyAnEmptyTable(t *testing.T) {
	f := newFixture(t)
	f.create("a", "(old INT)")
	f.exec("INSERT INTO DB.a VALUES (1)")
	schema := f.logged(change.CreateTable, "CREATE TABLE IF NOT EXISTS a (new INT)", "a")
	schema.DDL.Conditional = true
	f.wantError(f.apply(schema), "already has, with rows", "drop or rename")
	f.exec("DELETE FROM DB.a")
	f.must(f.apply(schema))
	f.want("SELECT new FROM DB.a")
}

func TestDatabasesFollowTheirEffects(t *testing.T) {
	f := newFixture(t)
	settle := func(kind change.DDLKind, collation string) {
		t.Helper()
		schema := f.logged(kind, "")
		schema.DDL.Effects = []change.Effect{{Name: f.name(""), Exists: collation != "", Table: &change.Table{Collation: collation}}}
		f.must(f.apply(schema))
	}
	settle(change.CreateDatabase, "utf8mb4_bin")
	f.want(databaseCollation, "utf8mb4_bin")
	settle(change.AlterDatabase, "ascii_bin")
	f.want(databaseCollation, "ascii_bin")
	f.exec("CREATE TABLE DB.theirs (v INT)")
	settle(change.DropDatabase, "")
	f.want(databaseCollation, "ascii_bin")
	f.exec("DROP TABLE DB.theirs")
	settle(change.DropDatabase, "")
	f.want(databaseCollation)
	f.must(f.sink.Prepare(f.ctx, &change.Table{Name: f.name(""), Collation: "latin2_bin"}, sink.FirstCopy))
	f.want(databaseCollation, "latin2_bin")
}
