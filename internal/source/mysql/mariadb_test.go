package mysql

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

func mariaDBCases() []valueCase {
	addresses := pairs("INET6",
		"'::'", "::", "'::1'", "::1", "'1::'", "1::", "'::1.2.3.4'", "::1.2.3.4", "'::ffff:102:304'", "::ffff:1.2.3.4",
		"'1:0:3:4:5:6:7:8'", "1::3:4:5:6:7:8", "'1:0:0:4:0:0:7:2020'", "1::4:0:0:7:2020")
	long := strings.Repeat("compressible ", 19)
	return []valueCase{
		addresses, same("INET4", "0.0.0.0", "10.0.0.0", "255.255.32.32"),
		same("UUID", "00000000-0000-0000-0000-000000000000", "123e4567-e89b-12d3-a456-426614174000",
			"018f3c2a-7b1c-7def-8123-456789ab2020", "ffffffff-ffff-ffff-ffff-ffffffffffff"),
		same("JSON", `{ "kept":  "as written" }`), same("CHAR(4) COLLATE utf8mb4_uca1400_nopad_as_cs", "a"),
		same("TEXT COMPRESSED", "", "short", long), same("VARCHAR(254) COMPRESSED CHARSET latin1", "a", long),
		same("VARBINARY(255) COMPRESSED", "\x00", long), same("LONGBLOB COMPRESSED", strings.Repeat(long, 1000)),
		same("TEXT CHARSET ascii UNIQUE", "hashed"), same("VARCHAR(1000) UNIQUE", "too"),
		pairs("TIMESTAMP(1) NULL", "'1970-01-01 02:00:00.5'", "1970-01-01 00:00:00.5"),
		pairs("TIMESTAMP(6) NULL", "'1970-01-01 02:00:00.000001'", "1970-01-01 00:00:00.000001"),
	}
}

func TestMariaDBTypesHaveTheirBytes(t *testing.T) {
	for _, metadata := range []string{"NO_LOG", "MINIMAL", "FULL"} {
		t.Run(metadata, func(t *testing.T) {
			f := newFixture(t, mariaDB)
			f.setGlobal("binlog_row_metadata", metadata)
			f.checkValues(slices.Concat(numberCases(), timeCases(), stringCases(), mariaDBCases()))
		})
	}
	t.Run("old formats", func(t *testing.T) {
		f := newFixture(t, mariaDB)
		f.setGlobal("mysql56_temporal_format", "OFF")
		f.setGlobal("column_compression_zlib_wrap", "ON")
		f.checkValues(slices.Concat(timeCases(), mariaDBCases()))
		if !strings.Contains(string(f.table("t").Create), "mariadb-5.3") {
			t.Error("the table has no old format")
		}
	})
}

func TestMariaDBPrintsEveryAddressAsWeDo(t *testing.T) {
	f := newFixture(t, mariaDB)
	from := f.create("CREATE TABLE t (id INT PRIMARY KEY, a INET6)")
	var rows []string
	for id := range 512 { // each pattern of zero groups, with two values for the others
		groups := make([]string, 8)
		for i := range groups {
			groups[i] = []string{"0", "0", "a0", "ffff"}[id>>i&1<<1|id>>8]
		}
		rows = append(rows, fmt.Sprintf("(%d, '%s')", id, strings.Join(groups, ":")))
	}
	f.run("INSERT INTO t VALUES " + strings.Join(rows, ","))
	if got := len(f.bothWays("t", from)); got != len(rows) {
		t.Errorf("got %d rows", got)
	}
}

func TestMariaDBGeneratedAndHiddenColumns(t *testing.T) {
	f := newFixture(t, mariaDB)
	from := f.create(`CREATE TABLE t (id INT PRIMARY KEY, twice BIGINT AS (a * 2), a INT, shout TEXT AS (UPPER(s)) PERSISTENT,
		s TEXT UNIQUE, b BLOB UNIQUE, last INT INVISIBLE DEFAULT 7)`)
	f.run("INSERT INTO t (id, a, s) VALUES (1, 4, 'x'), (2, 5, 'y'); UPDATE t SET b = 'b', a = 6 WHERE id = 1; DELETE FROM t WHERE id = 2")
	wantLines(t, f.read(from).committed.lines, "t +1,8,4,X,x,NULL,7", "t +2,10,5,Y,y,NULL,7",
		"t 1,8,4,X,x,NULL,7>1,12,6,X,x,b,7", "t -2,10,5,Y,y,NULL,7")
}

func TestMariaDBCompressedEvents(t *testing.T) {
	f := newFixture(t, mariaDB)
	from := f.create("CREATE TABLE t (id INT PRIMARY KEY, b LONGBLOB)")
	f.setGlobal("log_bin_compress", "ON")
	f.setGlobal("log_bin_compress_min_len", "10")
	const size = 20 << 20
	f.run(fmt.Sprintf(`ALTER TABLE t ADD c INT COMMENT 'long enough'; INSERT INTO t VALUES (1, REPEAT('x', %d), 1);
		UPDATE t SET b = 'some other value'; DELETE FROM t`, size))
	r := f.read(from)
	long := "1," + strings.Repeat("x", size) + ",1"
	wantLines(t, r.committed.lines, "alter table", "t +"+long, "t "+long+">1,some other value,1", "t -1,some other value,1")
	if end := f.now().(*point); r.peakQuota < size || end.offset-from.(*point).offset > size/100 {
		t.Errorf("%d bytes were counted, and the log grew to %s", r.peakQuota, end.Position())
	}
}

func TestMariaDBStatementsCarryTheirSession(t *testing.T) {
	f := newFixture(t, mariaDB)
	from := f.create(tableT)
	f.run(`SET NAMES utf8mb4 COLLATE utf8mb4_uca1400_ai_ci, time_zone = '+05:45', timestamp = 1700000000.25,
			sql_mode = 'EMPTY_STRING_IS_NULL', explicit_defaults_for_timestamp = OFF;
		ALTER TABLE t ADD at DATETIME(2) NOT NULL DEFAULT NOW(2);
		SET explicit_defaults_for_timestamp = ON, binlog_alter_two_phase = ON; ALTER TABLE t ADD n INT, FORCE;
		INSERT INTO t (id, n) VALUES (1, 1), (2, 1)`)
	wantError(t, f.server.Script(t.Context(), f.database, "SET binlog_alter_two_phase = ON; ALTER TABLE t ADD UNIQUE (n)"), "Duplicate")
	r := f.read(from).committed
	wantLines(t, r.lines, "alter table", "alter table", "t +1,NULL,2023-11-15 03:58:20.25,1", "t +2,NULL,2023-11-15 03:58:20.25,1")
	want := change.Session{
		Database: f.database, Micros: 1700000000_250000, SQLMode: 1 << 32, TimeZone: "+05:45", MariaDB: true,
		ClientCollation: 2304, ConnectionCollation: 2304, ServerCollation: 45, ServerVersion: f.version(), ImplicitTimestampDefaults: true,
	}
	if got := r.ddls[0].Session; got != want || r.ddls[1].Session.ImplicitTimestampDefaults {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestMariaDBSequencesAndVersionedTablesAreRefused(t *testing.T) {
	f := newFixture(t, mariaDB)
	from := f.create(tableT + tableU)
	f.run(`CREATE SEQUENCE s; SELECT NEXTVAL(s); ALTER TABLE t ADD SYSTEM VERSIONING; INSERT INTO u VALUES (1)`)
	r := f.read(from).committed
	wantLines(t, r.lines, "fault s", "fault t", "u +1")
	names, err := f.driver.List(t.Context(), func(name change.Name) bool { return name.Schema == f.database })
	must(t, err)
	for i, c := range []struct{ table, want string }{{"s", "sequences are not carried"}, {"t", "system-versioned"}} {
		wantError(t, r.causes[i], c.want)
		_, err := f.driver.Describe(t.Context(), f.name(c.table))
		if wantError(t, err, c.want); !slices.Contains(names, f.name(c.table)) {
			t.Errorf("%s is not among %v", c.table, names)
		}
	}
}

func TestMariaDBDomainsAndFallingNumbers(t *testing.T) {
	f := newFixture(t, mariaDB)
	from := f.create(tableU).(*point)
	f.run(`SET gtid_domain_id = 7, gtid_seq_no = 100; INSERT INTO u VALUES (1); SET gtid_domain_id = 0; INSERT INTO u VALUES (2)`)
	byGTID := f.parse(change.SourcePosition(from.domains.String()))
	byPlace := f.parse(change.SourcePosition(fmt.Sprintf("%s:%d", from.file.name, from.offset)))
	for _, start := range []source.Point{byGTID, byPlace, from} {
		r := f.read(start)
		wantLines(t, r.committed.lines, "u +1", "u +2")
		if id := r.committed.rows[0].Txn.ID(); id != fmt.Sprintf("7-%d:100", f.server.Port) || r.last != f.now().Position() {
			t.Errorf("from %s: got %s, up to %s", start.Position(), id, r.last)
		}
		wantLines(t, f.read(f.parse(r.positions[0])).committed.lines, "u +2")
	}

	f.run(`SET gtid_domain_id = 7, server_id = 9, gtid_seq_no = 50; INSERT INTO u VALUES (3)`)
	wantLines(t, f.read(from).committed.lines, "u +1", "u +2", "u +3")
	_, err := f.tryRead(byGTID)
	wantError(t, err, "gtid_strict_mode")
}

func TestMariaDBUnreadablePositionsAreExplained(t *testing.T) {
	f := newFixture(t, mariaDB)
	old := f.create(tableU)
	f.run("INSERT INTO u VALUES (1)")
	atEndOfFile := f.now()
	f.run("FLUSH BINARY LOGS; INSERT INTO u VALUES (2)")
	now := f.now().(*point)
	f.purgeTo(now)
	_, err := f.tryRead(old)
	wantError(t, err, "has purged")
	wantLines(t, f.read(atEndOfFile).committed.lines, "u +2")

	here := fmt.Sprintf(";server=%s;at=%s:", now.server, now.file.name)
	for position, want := range map[string]string{
		fmt.Sprint("domains=0-5-1", here, now.offset): "same server_id",
		"domains=0-5-1" + here + "99999":              "past the end",
		"domains=55-5-1;server=id-5":                  "a different server",
		"domains=0-5-1;server=id-5":                   "a different server",
		"0-5-99999999":                                "lacks transactions",
		now.file.name + ":5":                          "no event ends",
		strangerUUID + ":1":                           "do not mix",
	} {
		_, err := f.tryRead(f.parse(change.SourcePosition(position)))
		wantError(t, err, want)
	}
	_, err = newFixture(t, withGTIDs).tryRead(now)
	wantError(t, err, "do not mix")
}

func TestMariaDBPullSeesWhatTheLogHasShown(t *testing.T) {
	f := newFixture(t, mariaDB)
	from := f.create(tableT + "INSERT INTO t VALUES (1, 'old')")
	// With no replica to answer, a commit stays logged and invisible until this time-out.
	f.setGlobal("rpl_semi_sync_master_wait_point", "AFTER_SYNC")
	f.setGlobal("rpl_semi_sync_master_timeout", "1500")
	f.setGlobal("rpl_semi_sync_master_enabled", "ON")
	write := f.session()
	var writer errgroup.Group
	writer.Go(func() error { return write("UPDATE t SET s = 'new'") })
	r := f.read(from)
	for len(r.committed.rows) == 0 {
		r = f.read(from)
	}
	wantLines(t, showAll(f.pull("t", source.KeyRange{})), "1,old")
	must(t, f.driver.AwaitVisible(t.Context(), f.parse(r.last)))
	wantLines(t, showAll(f.pull("t", source.KeyRange{})), "1,new")
	must(t, writer.Wait())
}

func TestMariaDBPullWaitsOutAPreparedTransaction(t *testing.T) {
	f := newFixture(t, mariaDB)
	f.create(tableT + "INSERT INTO t VALUES (1, 'old');" + prepareXA("held", "UPDATE t SET s = 'new'"))
	must(t, f.driver.AwaitVisible(t.Context(), f.now()))
	var committer errgroup.Group
	committer.Go(func() error {
		time.Sleep(100 * time.Millisecond)
		return f.server.Script(t.Context(), f.database, "XA COMMIT 'held'")
	})
	images := f.pull("t", source.KeyRange{})
	must(t, committer.Wait())
	wantLines(t, showAll(images), "1,new")
}
