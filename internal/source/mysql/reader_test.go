package mysql

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const (
	tableT = "CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(20));"
	tableU = "CREATE TABLE u (id INT PRIMARY KEY);"
	tableM = "CREATE TABLE m (id INT PRIMARY KEY) ENGINE = MyISAM;"
)

func TestRowsAndTheirOrigin(t *testing.T) {
	onBothServers(t, func(f *fixture) {
		from := f.create(tableT + tableU)
		delete(f.catalog, f.name("u"))
		start := time.Now()
		f.run(`SET binlog_rows_query_log_events = ON, pseudo_thread_id = 77; BEGIN;
			INSERT INTO t VALUES (1, 'a'), (2, NULL); INSERT INTO u VALUES (1); UPDATE t SET s = 'b' WHERE id = 1;
			SET foreign_key_checks = 0; DELETE FROM t WHERE id = 2; COMMIT;
			INSERT INTO t VALUES (3, '')`)
		r := f.read(from)
		wantLines(f, r.committed.lines, "t +1,a", "t +2,NULL", "t 1,a>1,b", "t -2,NULL", "t +3,")

		rows, txn := r.committed.rows, r.committed.rows[0].Txn
		uuid := f.value("SELECT @@server_uuid")
		if txn.Thread != 77 || txn.Server != uuid || txn.ServerID != uint32(f.server.Port) || (txn.Domain == uuid) != (f.server == withGTIDs) ||
			txn.Micros < start.UnixMicro() || txn.Micros > time.Now().UnixMicro() || txn.Offset != from.(*point).offset {
			f.Errorf("got %+v", txn)
		}
		if rows[0].Offset <= txn.Offset || rows[1].Offset != rows[0].Offset || rows[1].Index != 1 || rows[2].Offset <= rows[1].Offset ||
			rows[2].Index != 0 || rows[2].NoForeignKeyChecks != f.logsCascades() || !rows[3].NoForeignKeyChecks ||
			rows[0].Before != nil || rows[3].After != nil {
			f.Errorf("got %+v", rows)
		}
		wantLines(f, f.read(f.parse(r.positions[0])).committed.lines, "t +3,")
	})
}

func TestTaggedGTIDsAndOriginalTime(t *testing.T) {
	f := newFixture(t, withGTIDs)
	from := f.create(tableU)
	domain := "0fedcba9-8765-4321-8fff-c0ffee000001"
	if f.version() >= 80300 {
		domain += ":my_tag"
	}
	f.run(`SET gtid_next = '` + domain + `:9000000000', original_commit_timestamp = 1234567890123456; INSERT INTO u VALUES (1);
		SET gtid_next = AUTOMATIC; FLUSH BINARY LOGS; INSERT INTO u VALUES (2)`)
	r := f.read(from)
	if txn := r.committed.rows[0].Txn; txn.Domain != domain || txn.Sequence != 9000000000 || txn.Micros != 1234567890123456 {
		t.Errorf("got %+v", txn)
	}
	resumed := f.parse(r.positions[0])
	wantLines(t, f.read(resumed).committed.lines, "u +2")
	must(t, f.driver.AwaitVisible(t.Context(), resumed))
	if last, now := f.parse(r.last), f.now(); !last.Contains(now) || !now.Contains(last) {
		t.Errorf("read up to %s, but the server is at %s", r.last, now.Position())
	}
}

func TestDDLCarriesItsSession(t *testing.T) {
	f := newFixture(t, withGTIDs)
	from := f.create(tableT)
	f.run(`SET NAMES latin1; SET time_zone = '+05:45', timestamp = 1700000000.25, sql_mode = 'ANSI_QUOTES',
			auto_increment_increment = 10, auto_increment_offset = 3, explicit_defaults_for_timestamp = OFF;
		ALTER TABLE t MODIFY s VARCHAR(20) FIRST, ADD "at" DATETIME(2) NOT NULL DEFAULT NOW(2), ADD ts TIMESTAMP NULL;
		INSERT INTO t (id, s) VALUES (1, 'a');
		CREATE VIEW v AS SELECT 1;
		SET time_zone = 'SYSTEM'; ALTER TABLE t ADD later DATETIME DEFAULT NOW()`)
	r := f.read(from).committed
	wantLines(t, r.lines, "alter table", "t +a,1,2023-11-15 03:58:20.25,NULL", "alter table")
	want := change.Session{
		Database: f.database, Micros: 1700000000_250000, SQLMode: 4, TimeZone: "+05:45",
		ClientCollation: 8, ConnectionCollation: 8, ServerCollation: 255, UTF8MB4Collation: 255, ServerVersion: f.version(),
		AutoIncrementIncrement: 10, AutoIncrementOffset: 3, ImplicitTimestampDefaults: true,
	}
	if got := r.ddls[0].Session; got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if got, want := r.ddls[1].Session.TimeZone, time.Unix(1700000000, 0).Format("-07:00"); got != want {
		t.Errorf("the system's zone is %q, want %q", got, want)
	}
}

func TestCreateTableSelectIsOneTransaction(t *testing.T) {
	onAllServers(t, func(f *fixture) {
		from := f.create(tableU + "INSERT INTO u VALUES (1), (2)")
		f.run("CREATE TABLE c SELECT * FROM u; CREATE TABLE e SELECT * FROM u WHERE FALSE")
		r := f.read(from)
		wantLines(f, r.committed.lines, "create table", "c +1", "c +2", "create table")
		if len(r.positions) != 2 {
			f.Errorf("got %d transactions", len(r.positions))
		}
	})
}

// series selects the numbers from 1 to n as i.
func series(n int) string {
	return fmt.Sprintf("(WITH RECURSIVE d (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 199) "+
		"SELECT a.i * 200 + b.i + 1 AS i FROM d a, d b WHERE a.i * 200 + b.i < %d) series ORDER BY i", n)
}

func TestCompressedTransactionsAreStreamed(t *testing.T) {
	onBothServers(t, func(f *fixture) {
		from := f.create("CREATE TABLE t (id INT PRIMARY KEY, b BLOB)")
		const rows = 18000 // which do not compress, and so need two packets
		f.run(`SET binlog_transaction_compression = ON; INSERT INTO t VALUES (0, 'small');
			INSERT INTO t SELECT i, RANDOM_BYTES(1000) FROM ` + series(rows))
		if got := len(f.bothWays("t", from)); got != rows+1 {
			f.Errorf("got %d rows", got)
		}
		r := f.read(from)
		if r.peakQuota != 0 {
			f.Errorf("%d bytes were held beyond the fixed buffers", r.peakQuota)
		}
		f.run(`SET binlog_transaction_compression = ON, binlog_transaction_compression_level_zstd = 17;
			INSERT INTO t SELECT -i, REPEAT('w', 60000) FROM ` + series(100) + `;
			SET binlog_transaction_compression_level_zstd = 1; DELETE FROM t WHERE id = 0`)
		r = f.read(f.parse(r.last))
		wantLines(f, r.committed.lines[99:], "t +-100,"+strings.Repeat("w", 60000), "t -0,small")
		if r.peakQuota == 0 && f.version() >= 80400 { // older servers may keep a small window
			f.Error("a large window was not counted")
		}
	})
}

func TestPartialJSON(t *testing.T) {
	f := newFixture(t, withGTIDs)
	pad := strings.Repeat("p", 100)
	document := func(fields string) string { return `{` + fields + `"pad": "` + pad + `"}` }
	old := document(`"x": "xxx", "y": [1, 2], `)
	from := f.create(`CREATE TABLE t (id INT PRIMARY KEY, n JSON, a JSON, b JSON);
		INSERT INTO t VALUES (1, NULL, '` + old + `', '` + old + `'), (2, '1', '` + old + `', '` + old + `')`)
	f.run(`SET binlog_row_value_options = 'PARTIAL_JSON';
		UPDATE t SET a = JSON_REMOVE(JSON_SET(a, '$.x', 'z'), '$.y[0]'), b = IF(id = 1, '[]', '{}');
		UPDATE t SET id = 3, a = JSON_SET(a, '$.x', 'z') WHERE id = 2`)
	var got []string
	for _, row := range f.read(from).committed.rows {
		got = append(got, show(row.After))
	}
	edited := document(`"x": "z", "y": [2], `)
	wantLines(t, got, "1,NULL,"+edited+",[]", "2,1,"+edited+",{}", "3,1,"+edited+",{}")
}

func TestWhatCannotBeCarriedFaults(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rows.txt")
	must(t, os.WriteFile(file, []byte("5\tloaded\n"), 0o644))
	const statements = "SET transaction_isolation = 'REPEATABLE-READ', binlog_format = STATEMENT;"
	const unlogged, write = "SET sql_log_bin = 0; ALTER TABLE t ", "; SET sql_log_bin = 1; DELETE FROM t"
	cases := []struct{ name, script, cause string }{
		{"minimal image", "SET binlog_row_image = MINIMAL; BEGIN; UPDATE t SET s = 'b'; DELETE FROM t; COMMIT", "binlog_row_image=FULL"},
		{"statement", statements + "SET @v = 'x'; BEGIN; UPDATE t SET s = @v; DELETE FROM t; COMMIT", "binlog_format"},
		{"load data", statements + "LOAD DATA INFILE " + literal(file) + " INTO TABLE t", "binlog_format"},
		{"column count", unlogged + "ADD x INT" + write, "3 columns"},
		{"type", unlogged + "MODIFY id BIGINT" + write, "another type"},
		{"sign", unlogged + "MODIFY id INT UNSIGNED" + write, "unsigned"},
		{"length", unlogged + "MODIFY s VARCHAR(21)" + write, "size 84"},
		{"charset", unlogged + "MODIFY s VARCHAR(20) CHARSET utf16" + write, "utf16"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, withGTIDs)
			from := f.create(tableT + tableU + "INSERT INTO t VALUES (1, 'a')")
			f.run(c.script)
			f.run("INSERT INTO u VALUES (1)")
			r := f.read(from).committed
			wantLines(t, r.lines, "fault t", "u +1")
			wantError(t, r.causes[0], c.cause)
		})
	}
}

func TestIncidentFaultsEveryTable(t *testing.T) {
	onBothServers(t, func(f *fixture) {
		from := f.create(tableU + "CREATE TABLE m (b BLOB) ENGINE = MyISAM")
		limit := f.value("SELECT @@max_binlog_stmt_cache_size")
		f.root("SET GLOBAL binlog_stmt_cache_size = 4096, max_binlog_stmt_cache_size = 4096")
		err := f.server.Script(f.Context(), f.database, "INSERT INTO m SELECT REPEAT('x', 5000) FROM "+series(9))
		f.root("SET GLOBAL max_binlog_stmt_cache_size = " + limit + ", binlog_stmt_cache_size = DEFAULT")
		wantError(f, err, "max_binlog_stmt_cache_size")
		f.run("INSERT INTO u VALUES (1)")
		r := f.read(from).committed
		wantLines(f, r.lines, "fault m,u", "u +1")
		wantError(f, r.causes[0], "missing from its log")
	})
}

func prepareXA(xid, statement string) string {
	return fmt.Sprintf("XA START '%[1]s'; %[2]s; XA END '%[1]s'; XA PREPARE '%[1]s';", xid, statement)
}

func TestXATakesEffectAtItsCommit(t *testing.T) {
	onAllServers(t, func(f *fixture) {
		from := f.create(tableU)
		f.run(prepareXA("a", "INSERT INTO u VALUES (1)"))
		f.run(prepareXA("b", "INSERT INTO u VALUES (2)"))
		f.run("/*!80020 SET binlog_transaction_compression = ON */;" + prepareXA("c", "INSERT INTO u VALUES (3)"))
		f.run(`XA START 'one'; INSERT INTO u VALUES (4); XA END 'one'; XA COMMIT 'one' ONE PHASE; FLUSH BINARY LOGS;
			XA ROLLBACK 'b';` + prepareXA("b", "INSERT INTO u VALUES (5)"))
		f.run("FLUSH BINARY LOGS; INSERT INTO u VALUES (6)")
		afterPrepares := f.now()
		f.run("XA COMMIT 'c'; XA COMMIT 'b'; XA COMMIT 'a';" + prepareXA("a", "INSERT INTO u VALUES (7)") + "XA COMMIT 'a'")

		r := f.read(from)
		wantLines(f, r.committed.lines, "u +4", "u +6", "u +3", "u +5", "u +1", "u +7")
		if afterPrepares.Includes(r.committed.rows[2].Txn) {
			f.Error("the rows have their PREPARE's identity")
		}
		wantLines(f, f.read(afterPrepares).committed.lines, "u +3", "u +5", "u +1", "u +7")

		f.purgeTo(afterPrepares)
		purged := f.read(afterPrepares).committed
		wantLines(f, purged.lines, "fault u", "fault u", "fault u", "u +7")
		wantError(f, purged.causes[0], "purged the log of its PREPARE")
	})
}

func TestLargeXAIsFetchedAgain(t *testing.T) { onBothKinds(t, testLargeXA) }

func testLargeXA(f *fixture) {
	t := f.T
	from := f.create("CREATE TABLE t (id INT PRIMARY KEY, b BLOB)")
	const rows = 2 * preparedBudget / 4000
	f.run(prepareXA("big", "INSERT INTO t SELECT i, REPEAT('x', 4000) FROM "+series(rows)))
	wantLines(t, f.read(from).committed.lines)
	f.run("INSERT INTO t VALUES (0, ''); XA COMMIT 'big'")
	r := f.read(from)
	ordered := slices.IsSortedFunc(r.committed.rows, func(a, b change.Row) int { return firstNumber(a.After) - firstNumber(b.After) })
	if len(r.committed.rows) != rows+1 || !ordered || r.peakQuota != 0 {
		t.Errorf("got %d rows, ordered: %t, with %d bytes held", len(r.committed.rows), ordered, r.peakQuota)
	}
}

func firstNumber(image change.Image) int {
	value, _ := image.Next()
	n, _ := strconv.Atoi(string(value))
	return n
}
