package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// withDocumentedGrants returns a process and a changefeed whose users may do only what the manual grants them.
func (l *lab) withDocumentedGrants() (*tailrace, feed) {
	l.t.Helper()
	from, to := account{user: unique("cdc"), password: reader.password}, account{user: unique("writer"), password: writer.password}
	l.onSource(fmt.Sprintf(`CREATE USER %[1]s IDENTIFIED BY '%[2]s';
		GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO %[1]s; GRANT SELECT, LOCK TABLES ON %[3]s.* TO %[1]s`, from.user, from.password, l.db))
	must(l.t, l.target.Script(l.t.Context(), "", fmt.Sprintf(`CREATE USER %[1]s IDENTIFIED BY '%[2]s';
		GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER ON tailrace.* TO %[1]s; GRANT %[4]s ON %[3]s.* TO %[1]s`,
		to.user, to.password, l.db, writer.grants)))
	f := l.feedTo(to.uri(l.target.addr()))
	p := l.tailrace(nil, f)
	p.sourceURI = from.uri(l.source.addr())
	p.configure(nil, f)
	return p, f
}

// requireDifferences checks that verify printed exactly these lines, apart from its results.
func (l *lab) requireDifferences(o outcome, want ...string) {
	l.t.Helper()
	left := map[string]bool{}
	for _, line := range want {
		left[l.db+"."+line] = true
	}
	for line := range strings.Lines(o.stdout) {
		if line = strings.TrimSuffix(line, "\n"); left[line] {
			delete(left, line)
		} else if !strings.Contains(line, " compared") && !strings.HasPrefix(line, "  ") {
			l.t.Errorf("verify should not have printed: %s", line)
		}
	}
	if len(left) > 0 {
		l.t.Errorf("verify did not print %v, but:\n%s", left, o.stdout)
	}
}

// subtleDamage is damage that a careless checksum would miss. Each case is one table, made from its definition and rows.
var subtleDamage = []struct {
	table, definition, rows, damage string
	lines                           []string
}{
	{"nulls", "id INT PRIMARY KEY, a VARCHAR(9), b TEXT, c INT", "(1, NULL, 'x', 1), (2, 'x', NULL, 1), (3, 'x', 'x', NULL), (4, NULL, NULL, 1)",
		"UPDATE nulls SET a = '' WHERE id = 1; UPDATE nulls SET b = '' WHERE id = 2; UPDATE nulls SET c = 0 WHERE id = 3; UPDATE nulls SET a = 'N' WHERE id = 4",
		[]string{"row id=1 differs in a", "row id=2 differs in b", "row id=3 differs in c", "row id=4 differs in a"}},
	{"spaces", "id INT PRIMARY KEY, a VARCHAR(9) COLLATE utf8mb4_general_ci", "(1, 'a')", "UPDATE spaces SET a = 'a '", []string{"row id=1 differs in a"}},
	{"letters", "id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, a TEXT COLLATE utf8mb4_general_ci", "('a', 'e'), ('b', 'e'), ('c', 'e')",
		"UPDATE letters SET id = 'A' WHERE id = 'a'; UPDATE letters SET a = 'E' WHERE id = 'b'; UPDATE letters SET a = 'é' WHERE id = 'c'",
		[]string{`row id="a" is missing from the target`, `row id="A" is only in the target`, `row id="b" differs in a`, `row id="c" differs in a`}},
	{"floats", "id INT PRIMARY KEY, f FLOAT", "(1, 1.0000001), (2, 1e-30), (3, 3e38)", "UPDATE floats SET f = 1.0000002 WHERE id = 1", []string{"row id=1 differs in f"}},
	{"doubles", "id INT PRIMARY KEY, d DOUBLE", "(1, -1.2345678901234568e-300)", "UPDATE doubles SET d = -1.234567890123457e-300", []string{"row id=1 differs in d"}},
	{"extremes", "d DOUBLE", "(1.7976931348623157e308), (5e-324), (8), (0), (NULL), (-1.2345678901234567e-13)",
		"UPDATE extremes SET d = CASE d WHEN 1.7976931348623157e308 THEN 1.7976931348623155e308 WHEN 5e-324 THEN 1e-323 WHEN 8 THEN 7.999999999999999e0 ELSE d END",
		[]string{"row d=1.7976931348623157e+308 is missing from the target", "row d=1.7976931348623155e+308 is only in the target",
			"row d=5e-324 is missing from the target", "row d=1e-323 is only in the target",
			"row d=8 is missing from the target", "row d=7.999999999999999 is only in the target"}},
	{"swapped", "id INT PRIMARY KEY, a VARCHAR(9), b VARCHAR(9)", "(1, 'x', 'y'), (2, NULL, 'x'), (3, 'x,', 'y')",
		"UPDATE swapped SET a = 'y', b = 'x' WHERE id = 1; UPDATE swapped SET a = 'x', b = NULL WHERE id = 2; UPDATE swapped SET a = 'x', b = ',y' WHERE id = 3",
		[]string{"row id=1 differs in a, b", "row id=2 differs in a, b", "row id=3 differs in a, b"}},
	{"seats", "id INT PRIMARY KEY, seat INT UNIQUE", "(1, 1), (2, 2)", "UPDATE seats SET seat = -seat; UPDATE seats SET seat = 3 + seat",
		[]string{"row id=1 differs in seat", "row id=2 differs in seat"}},
	{"twins", "a INT, b VARCHAR(9) COLLATE utf8mb4_general_ci", "(1, 'x'), (1, 'x'), (2, 'x'), (3, 'x'), (3, 'X')",
		"UPDATE twins SET a = 9 WHERE a = 1; INSERT INTO twins VALUES (2, 'x'), (2, 'x'); UPDATE twins SET b = 'x' WHERE a = 3",
		[]string{`row a=1, b="x" is missing from the target, 2 times`, `row a=9, b="x" is only in the target, 2 times`,
			`row a=2, b="x" is only in the target, 2 times`, `row a=3, b="X" is missing from the target`, `row a=3, b="x" is only in the target`}},
	{"edges", "a INT, b ENUM('x', 'y'), PRIMARY KEY (a DESC, b)", "(5, 'x'), (5, 'y')", "INSERT INTO edges VALUES (-1, 'x'), (99, 'y')",
		[]string{`row a=-1, b="x" is only in the target`, `row a=99, b="y" is only in the target`}},
	{"prefixed", "id VARCHAR(20), n INT, PRIMARY KEY (id(5))", "('one', 1), ('two', 2)", "UPDATE prefixed SET n = 0 WHERE id = 'one'; DELETE FROM prefixed WHERE id = 'two'",
		[]string{`row id="one" differs in n`, `row id="two" is missing from the target`}},
	{"kinds", "id INT PRIMARY KEY, j JSON, g POINT, at TIMESTAMP(6) NULL, bits BIT(9), b BLOB, v INT AS (id + 1) VIRTUAL",
		`(1, '{"a": 1}', POINT(1, 2), '2020-01-01 00:00:00.000001', 5, x'00ff', DEFAULT), (2, '[1.5, "é"]', POINT(1, 2), NULL, 0, '', DEFAULT)`,
		`UPDATE kinds SET j = '{"a": "1"}', g = POINT(1, 3), at = at + INTERVAL 1 MICROSECOND, bits = 261, b = x'00fe' WHERE id = 1`,
		[]string{"row id=1 differs in j, g, at, bits, b"}},
	{"myisam", "a INT", "(1), (2)", "DELETE FROM myisam WHERE a = 2", []string{"row a=2 is missing from the target"}},
}

// everyType has no key, so its rows are equal only if both servers hash them alike.
const everyType = `
CREATE TABLE every_type (a TINYINT(1), b INT(6) ZEROFILL, c BIGINT UNSIGNED, d DECIMAL(30, 10), e FLOAT, f DOUBLE(12, 3), g BIT(64), h YEAR,
	i DATE, j TIME(2), k DATETIME(6), l TIMESTAMP(1) NULL, m CHAR(5) CHARSET latin1, n VARCHAR(5) CHARSET utf16, o BINARY(3), p TINYBLOB,
	q TEXT CHARSET latin1, r ENUM('', 'x'), s SET('x', 'y'), t JSON, u GEOMETRY, v INT AS (a + 1) STORED);
SET sql_mode = '';
INSERT INTO every_type VALUES (), ();
INSERT INTO every_type VALUES (-1, 42, 18446744073709551615, -0.5, 1e-15, 0.001, 9223372036854775809, 0, '2020-00-00', '-838:59:58.5', '0000-00-00',
	'2038-01-01 00:00:00.5', 'é ', 'é😀', 'a', x'ff00', 'é', '', 'x,y', '{"é": [1e-30, null]}', ST_GeomFromText('LINESTRING(0 0, 1 1.5)'), DEFAULT)`

func TestVerifyFindsAndRepairsSubtleDamage(t *testing.T) {
	t.Parallel()
	testSubtleDamage(newLab(t))
}

func testSubtleDamage(l *lab) {
	var create, damage strings.Builder
	var lines []string
	for _, c := range subtleDamage {
		fmt.Fprintf(&create, "CREATE TABLE %[1]s (%[2]s); INSERT INTO %[1]s VALUES %[3]s;", c.table, c.definition, c.rows)
		damage.WriteString(c.damage + ";")
		for _, line := range c.lines {
			lines = append(lines, c.table+": "+line)
		}
	}
	l.onSource(create.String() + "ALTER TABLE myisam ENGINE = MyISAM; CREATE TABLE many (id INT PRIMARY KEY, n INT); CREATE TABLE vacant (id INT PRIMARY KEY);" +
		strings.Replace(fillSQL("many", 900, "n, n"), "SET cte_max_recursion_depth = 900;", "", 1) +
		"INSERT INTO many SELECT id + 900, n FROM many; INSERT INTO many SELECT id + 1800, n FROM many")
	l.onSource(everyType)
	p, _ := l.withDocumentedGrants()
	p.start()
	p.wait()
	l.requireDifferences(p.command("verify").require(0, "equal: 16 tables"))

	l.onTarget(damage.String() + "DELETE FROM many WHERE id IN (1000, 1001, 3600); INSERT INTO vacant VALUES (1)")
	lines = append(lines, "many: row id=1000 is missing from the target", "many: row id=1001 is missing from the target",
		"many: row id=3600 is missing from the target", "vacant: row id=1 is only in the target")
	found := p.command("verify")
	l.requireDifferences(found, lines...)
	found.require(1, "differences in 15 of 16 tables")

	for i := range lines {
		lines[i] += " (repaired)"
	}
	repair := p.command("verify", "--repair")
	l.requireDifferences(repair, lines...)
	repair.require(0)
	extremes := "SELECT d FROM " + l.db + ".extremes WHERE d IS NOT NULL ORDER BY d"
	if want, got := l.source.column(l.t, extremes), l.target.column(l.t, extremes); !slices.Equal(want, got) {
		l.t.Errorf("the target has %v, want %v", got, want)
	}
	// requireEqual has the servers spell floats, which they do not all do alike.
	l.onSource("DROP TABLE extremes, every_type")
	p.wait()
	l.requireEqual()
	if strings.Contains(p.log(), "again") {
		l.t.Error("a table was copied again, or a write failed")
	}
}

func TestVerifyUnderWrites(t *testing.T) {
	t.Parallel()
	testVerifyUnderWrites(newLab(t))
}

func testVerifyUnderWrites(l *lab) {
	l.onSource(`CREATE TABLE hot (id INT PRIMARY KEY, n INT, cold INT); CREATE TABLE typed (id INT PRIMARY KEY, doc JSON); INSERT INTO typed VALUES (1, '{}');
		INSERT INTO hot (id) VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9), (10);
		CREATE TABLE queue (n INT, m INT); INSERT INTO queue VALUES (-1, -1);
		CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (-1);
		CREATE TABLE child (id INT PRIMARY KEY, parent INT, n INT, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);
		INSERT INTO child VALUES (-1, -1, 0)`)
	p, _ := l.withDocumentedGrants()
	p.start()
	p.wait()
	application := l.connect(l.source)
	stop := repeat(l.t, time.Millisecond, func() error {
		return execute(application, `SET @i = IFNULL(@i, 0) + 1; BEGIN;
			UPDATE hot SET n = @i; UPDATE typed SET doc = JSON_OBJECT('price', 1.50 + @i);
			INSERT INTO queue VALUES (@i % 7, @i), (@i % 7, @i); DELETE FROM queue WHERE m = @i - 5 AND m > 0;
			INSERT INTO parent VALUES (@i); INSERT INTO child VALUES (@i, @i, 0); DELETE FROM parent WHERE id = @i - 3 AND id > 0; COMMIT`)
	})
	for range 3 {
		l.requireDifferences(p.command("verify").require(0))
	}
	// Of many rows that change alike the stream writes only the changed columns, so it does not mend the hot row.
	// The delete stops at the table's first row, since a longer scan could deadlock with the sink's.
	l.onTarget("UPDATE hot SET cold = 1 WHERE id = 1; DELETE FROM queue WHERE n = -1 LIMIT 1; UPDATE child SET n = 1 WHERE id = -1")
	found := p.command("verify").require(1)
	l.requireDifferences(found, "hot: row id=1 differs in cold", "queue: row n=-1, m=-1 is missing from the target", "child: row id=-1 differs in n")
	p.command("verify", "--repair").require(0)
	stop()
	p.wait()
	l.requireEqual()
}

func TestVerifyRaisesNoAlarmUnderDDL(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY, n INT);" + fillSQL("t", 500, "n, n"))
	p, _ := l.withDocumentedGrants()
	p.start()
	p.wait()
	application, step := l.connect(l.source), 0
	repeat(t, 100*time.Millisecond, func() error {
		step++
		return execute(application, []string{"ALTER TABLE t ADD c INT DEFAULT 7 AFTER id; CREATE TABLE brief (a INT)", "UPDATE t SET n = n + 1, c = 8",
			"ALTER TABLE t DROP c; DROP TABLE brief", "TRUNCATE t;" + fillSQL("t", 500, "n, n")}[(step-1)%4])
	})
	until(t, "verify has passed, and every kind of DDL has run beside it", func() bool {
		o := p.command("verify")
		l.requireDifferences(o)
		return o.status == 0 && strings.Count(p.log(), "applied DDL") > 8
	})
}

func TestRepairSetsGoingTablesThatDrifted(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(`CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE bag (n INT); CREATE TABLE left_out (id INT PRIMARY KEY, n INT);
		CREATE TABLE parent (id INT PRIMARY KEY);
		CREATE TABLE child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE);` +
		fillSQL("t", 10, "n, 0") + fillSQL("bag", 10, "n") + fillSQL("left_out", 1, "n, 0") + fillSQL("parent", 3, "n") + fillSQL("child", 3, "n, n"))
	p, f := l.withDocumentedGrants()
	p.start()
	p.wait()
	l.onTarget(`SET foreign_key_checks = 0; DELETE FROM t WHERE id < 3; INSERT INTO t VALUES (11, -1); DELETE FROM bag WHERE n < 3;
		DELETE FROM parent WHERE id = 1; DELETE FROM left_out`)
	l.onSource(`UPDATE t SET n = 1 WHERE id = 1; INSERT INTO t VALUES (11, 0); UPDATE t SET n = 2 WHERE id = 5; ALTER TABLE t ADD later INT;
		DELETE FROM bag WHERE n = 1; DELETE FROM parent WHERE id = 1; UPDATE left_out SET n = 1`)
	for _, table := range []string{"t", "bag", "parent", "left_out"} {
		p.awaitError(f, l.db+"."+table)
	}
	requireMentions(t, p.command("verify", f.name, l.db+".bag").require(1).stdout, "row n=2 is missing", "not being delivered", "drift")

	p.command("verify", "--repair", f.name, "!"+l.db+".left_out").require(0)
	if l.targetRows("left_out") != 0 || p.status(f).table(l.db+".left_out").Error == "" {
		t.Error("a table that was left out was repaired")
	}
	p.command("verify", "--repair").require(0)
	p.wait()
	l.requireEqual()
	if strings.Contains(p.log(), "copying the table again") {
		t.Error("a table was copied again")
	}
}

func TestRepairCopiesStoppedTablesAgainUnlessPaused(t *testing.T) {
	t.Parallel()
	l := newLabWithOwnSource(t) // a logged statement stops the tables of every other test too
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE bag (n INT); CREATE TABLE lost (id INT PRIMARY KEY);" +
		fillSQL("t", 3, "n, 0") + fillSQL("bag", 3, "n") + fillSQL("lost", 3, "n"))
	p, f := l.withDocumentedGrants()
	p.start()
	p.wait()
	l.onSource("SET binlog_format = STATEMENT; UPDATE t SET n = 1; DELETE FROM bag WHERE n = 2; SET binlog_format = ROW")
	p.awaitError(f, l.db+".t")
	p.awaitError(f, l.db+".bag")
	l.onTarget("DROP TABLE lost")

	p.command("pause", f.name).require(0)
	requireMentions(t, p.command("verify", "--repair").require(1, "differences in 3 of 3 tables").stdout, "it is paused")
	if strings.Contains(p.log(), "copying the table again") {
		t.Error("a paused table is to be copied again")
	}
	p.command("resume", f.name).require(0)
	requireMentions(t, p.command("verify", "--repair").require(0).stdout, "t: repaired", "bag: repaired", "lost: repaired")
	l.onSource("UPDATE t SET n = 2; INSERT INTO bag VALUES (9)")
	p.wait()
	l.requireEqual()
}

// A cascading change of the parent's key meets a unique value that drift has given to another row.
func TestVerifyOfAGroupThatIsStuck(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(`CREATE TABLE parent (id INT PRIMARY KEY, seat INT UNIQUE); INSERT INTO parent VALUES (1, 1), (2, 2);
		CREATE TABLE child (id INT PRIMARY KEY, parent INT, n INT, FOREIGN KEY (parent) REFERENCES parent (id) ON UPDATE CASCADE);
		INSERT INTO child VALUES (1, 1, 0), (2, 2, 0)`)
	p, f := l.withDocumentedGrants()
	p.start()
	p.wait()
	l.onTarget("UPDATE parent SET seat = 3 WHERE id = 1; UPDATE parent SET seat = 1 WHERE id = 2; UPDATE child SET n = 1 WHERE id = 2")
	l.onSource("UPDATE parent SET id = 9 WHERE id = 1")
	p.awaitError(f, l.db+".parent")
	requireMentions(t, p.command("verify").require(1, "differences in 2 of 2 tables").stdout, "child: row id=2 differs in n")
	p.command("verify", "--repair").require(0)
	l.requireEqual()
}

func TestCommandsRefuseTheProcessOfAnotherFile(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY)")
	p, f := l.withDocumentedGrants()
	p.start()
	p.wait()
	verify, cutover := []string{"verify"}, []string{"cutover", "--no-objects", briefQuiet}

	p.configure(nil, f.withSink("uri", l.source.uri()))
	for _, words := range [][]string{verify, cutover, {"wait"}, {"pause", f.name}, {"resync", f.name}, {"skip", f.name, l.db + ".t"}} {
		p.command(words[0], words[1:]...).require(2, "to mysql://"+l.target.addr()+", but this file", "its own `listen`")
	}
	p.configure(nil, f.with("tables", []string{l.db + ".*", "later.*"}))
	for _, words := range [][]string{verify, cutover} {
		p.command(words[0], words[1:]...).require(2, "later.*", "reload")
	}
	p.configure(nil, f)
	l.onSource("INSERT INTO t VALUES (1)")
	p.wait()
	l.requireEqual()
}

func TestVerifyComparesDefinitionsAndRepairsWhatItMay(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(`CREATE TABLE lost (id INT PRIMARY KEY); CREATE TABLE narrow (id INT PRIMARY KEY, n INT);
		CREATE TABLE t (id INT PRIMARY KEY, n INT DEFAULT 1, s VARCHAR(5), KEY (n), CHECK (n > 0)); CREATE TABLE emptied (n INT);` +
		fillSQL("lost", 3, "n") + fillSQL("t", 1, "n, n, ''") + fillSQL("emptied", 3000, "n"))
	p, _ := l.withDocumentedGrants()
	p.start()
	p.wait()
	l.onTarget(`DROP TABLE lost; CREATE TABLE stray (id INT); ALTER TABLE narrow DROP n; DELETE FROM t; TRUNCATE emptied;
		ALTER TABLE t ALTER n SET DEFAULT 2, MODIFY s VARCHAR(6), DROP KEY n, DROP CHECK t_chk_1`)
	found := p.command("verify", "--max-shown=2").require(1)
	requireMentions(t, found.stdout, "lost: the table is missing from the target", "stray: the table is only in the target",
		"narrow: column `n` is missing from the target", "its rows were not compared", "DEFAULT '1' in the source, but int DEFAULT '2' in the target",
		"column `s` is varchar(5)", "the index (n) is missing", "CHECK ((`n` > 0)) is missing", "t: row id=1 is missing", "too many rows differ")
	if shown := strings.Count(found.stdout, "emptied: row"); shown != 2 {
		t.Errorf("%d rows of the emptied table were shown", shown)
	}

	requireMentions(t, p.command("verify", "--repair").require(1, "differences in 3 of 5 tables").stdout, "lost: repaired", "emptied: repaired")
	if l.targetRows("lost") != 3 || l.targetRows("t") != 1 || l.targetRows("emptied") != 3000 || len(l.target.tables(t, l.db)) != 5 {
		t.Error("the repair left rows out, or dropped a table")
	}
}

func TestVerifyWithoutADeliveringProcess(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE bag (n INT);" + fillSQL("t", 600, "n") + fillSQL("bag", 3, "n"))
	p, f := l.withDocumentedGrants()
	p.catchUp()
	began := time.Now()
	p.command("verify", "--rows-per-second=600", f.name, l.db+".t").require(0, "no process answers", "1 table, 600 rows")
	if took := time.Since(began); took < 500*time.Millisecond {
		t.Errorf("600 rows at 600 a second took %s", took)
	}
	l.onSource("INSERT INTO t VALUES (0); INSERT INTO bag VALUES (0)")
	behind := []string{"t: row id=0 is missing from the target", "bag: row n=0 is missing from the target"}
	l.requireDifferences(p.command("verify").require(1, "as they stand"), behind...)
	p.command("verify", "--repair").require(1, "through the running process")
	p.command("verify", f.name, l.db+".t", l.db+".bags").require(2, "did you mean")
	p.command("verify", "nonesuch").require(2, "no changefeed is named")

	p.start()
	p.wait()
	p.command("verify", f.name, "t").require(2)
	p.command("pause", f.name).require(0)
	l.onSource("DELETE FROM t WHERE id = 0")
	requireMentions(t, p.command("verify", "--repair", "--json").require(1).stdout, `"kind":"extra","key":"id=0"}`, "it is paused")
}

func TestRepairSparesRowsThatWereMergedWith(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	const create = "CREATE TABLE t (id INT PRIMARY KEY) CHARSET latin1;"
	l.onSource(create + "INSERT INTO t VALUES (1)")
	l.prepareTarget(create + "INSERT INTO t VALUES (2)")
	p := l.tailrace(nil, l.mysqlFeed().withSink("existing-rows", "merge"))
	p.start()
	p.wait()
	requireMentions(t, p.command("verify", "--repair").require(1).stdout, "row id=2 is only in the target\n", "cannot be repaired", "merged")
	l.onSource("INSERT INTO t VALUES (3)")
	p.wait()
	l.requireTargetIDs("t", "1", "2", "3")
}

func TestVerifyUnderAMappedCollation(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, n INT);" + fillSQL("t", 1200, "CONCAT(ELT(n % 4 + 1, 'a', 'B', 'c', 'D'), n), 0"))
	p := l.tailrace(nil, l.mysqlFeed().withSink("collations", keys{"utf8mb4_general_ci": "utf8mb4_bin"}))
	p.start()
	p.wait()
	p.command("verify").require(0, "1200 rows")
	l.onTarget("UPDATE t SET id = 'A4' WHERE id = 'a4'; UPDATE t SET n = 1 WHERE id = 'D1199'; INSERT INTO t VALUES ('C2', 0)")
	l.requireDifferences(p.command("verify").require(1), `t: row id="A4" is only in the target`, `t: row id="a4" is missing from the target`,
		`t: row id="D1199" differs in n`, `t: row id="C2" is only in the target`)
	p.command("verify", "--repair").require(0)
	const fingerprint = "SELECT SUM(CRC32(CONCAT(id, n))) FROM "
	if want, got := l.source.value(t, fingerprint+l.db+".t"), l.target.value(t, fingerprint+l.db+".t"); want != got {
		t.Error("the rows differ after the repair")
	}
}

func TestVerifyDoesNotPassWhatItCouldNotSettle(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY);" + fillSQL("t", 2000, "n"))
	f := l.mysqlFeed()
	p := l.tailrace(l.copyingAt(10), f)
	p.start()
	until(t, "the copy has begun", func() bool { return p.status(f).table(l.db+".t").State == "copying" })
	requireMentions(t, p.command("verify").require(1, "1 table could not be settled").stdout, "t: unsettled", "its copy is not done")

	p.reload(nil, f)
	p.wait()
	blocker := l.connect(l.target)
	must(t, execute(blocker, "BEGIN; SELECT * FROM t WHERE id = 1 FOR UPDATE"))
	l.onSource("DELETE FROM t WHERE id = 1")
	requireMentions(t, p.command("verify", "--patience=200ms").require(1).stdout, "t: unsettled", "did not catch up")
	must(t, execute(blocker, "ROLLBACK"))
	p.command("verify").require(0)
}

func TestRepairWritesRowsWhoseGeneratedValuesDoNotFit(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	p := l.startReplicating("CREATE TABLE keyed (a INT PRIMARY KEY); CREATE TABLE bag (a INT); INSERT INTO keyed VALUES (1000); INSERT INTO bag VALUES (1000)")
	l.onSource("SET sql_mode = ''; ALTER TABLE keyed ADD tiny TINYINT AS (a) VIRTUAL; ALTER TABLE bag ADD tiny TINYINT AS (a) VIRTUAL")
	p.wait()
	l.onTarget("DELETE FROM keyed; DELETE FROM bag")
	p.command("verify", "--repair").require(0)
	l.requireEqual()
}
