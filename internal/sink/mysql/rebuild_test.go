package mysql

import (
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
)

// pretend has the sink take the target for another version.
func (f *fixture) pretend(version int) {
	server := &f.sink.(*target).server
	facts := *server.Load()
	facts.Version = version
	server.Store(&facts)
}

// innoDBTable changes whenever the table is rebuilt or copied.
func (f *fixture) innoDBTable() string {
	return strings.Join(f.query("SELECT SPACE FROM information_schema.innodb_tables WHERE NAME LIKE 'DB/a%' ORDER BY NAME LIMIT 1"), "")
}

// The server is the judge: it rebuilds in place if it gives the table a new file, and counts no rows as copied.
func TestRebuildsInPlaceAreForeseen(t *testing.T) {
	const keyed, keyless = ", PRIMARY KEY (id))", ")"
	f := newFixture(t)
	for _, test := range []struct {
		ending, statement string
		foreseen          bool
	}{
		{keyed, "FORCE", true}, {keyed, "ALGORITHM = COPY, FORCE, ALGORITHM = INPLACE", true}, {keyed, "ENGINE = InnoDB", true}, {keyed, "COMMENT 'x' ROW_FORMAT = COMPACT", true},
		{keyed, "ADD c INT, ALGORITHM = INPLACE", true}, {keyed, "DROP n, ALGORITHM = INPLACE", true},
		{keyed, "MODIFY n INT NOT NULL", true}, {keyed, "CHANGE v w VARCHAR(10) DEFAULT NULL", true}, {keyed, "MODIFY n INT FIRST", true},
		{keyed, "DROP PRIMARY KEY, ADD PRIMARY KEY (id, v)", true}, {keyed, "DROP INDEX `PRIMARY`, ADD CONSTRAINT PRIMARY KEY (v)", true},
		{keyed, "ADD KEY (v), COMMENT 'x'", true}, {keyed, "ADD FULLTEXT (v)", true}, {keyed, "CREATE FULLTEXT INDEX f ON DB.a (v)", true},
		{keyless, "ADD UNIQUE (id)", true}, {keyless, "CREATE UNIQUE INDEX u ON DB.a (id)", true}, {keyless, "MODIFY id INT NOT NULL UNIQUE", true},
		{keyed + " PARTITION BY HASH (id) PARTITIONS 2", "OPTIMIZE PARTITION p0, p1", true},

		{keyed, "ADD KEY (v), ADD UNIQUE (n), DROP KEY i", false}, {keyed, "DROP INDEX i ON DB.a", false}, {keyless, "CREATE INDEX j ON DB.a (v)", false},
		{keyed, "MODIFY v VARCHAR(20) NOT NULL COMMENT 'NULL'", false}, {keyed, "CHANGE COLUMN n m BIGINT DEFAULT NULL", false},
		{keyed, "RENAME COLUMN n TO m, ALTER v SET DEFAULT ''", false}, {keyed, "COMMENT = 'x', LOCK = NONE", false},
		{keyed, "RENAME INDEX i TO j, ADD KEY (v), ALTER n SET INVISIBLE, MODIFY v VARCHAR(20) NOT NULL, DISABLE KEYS", false},
		{keyed, "ALTER INDEX i INVISIBLE, CHANGE n m INT, ADD UNIQUE (v)", false}, {keyed, "AUTO_INCREMENT = 7", false},
		{keyed, "FORCE, ALGORITHM = COPY", false},
		{keyed, "ADD CHECK (n > 0)", false}, {keyed, "PARTITION BY HASH (id) PARTITIONS 2", false},
	} {
		table := f.create("a", "(id INT NOT NULL, v VARCHAR(10) NOT NULL, n INT, KEY i (n)"+test.ending)
		f.exec("INSERT INTO DB.a VALUES (1, 'a', 1)")
		statement, before := strings.ReplaceAll(test.statement, "DB.", f.db+"."), f.innoDBTable()
		if !strings.Contains(statement, " ON ") {
			statement = "ALTER TABLE " + f.db + ".a " + statement
		}
		result, err := f.server.DB.ExecContext(f.ctx, statement)
		f.must(err)
		copied, err := result.RowsAffected()
		f.must(err)
		foreseen, err := new(dialect.Translation).MayRebuildInPlace([]byte(statement), table)
		if rebuilt := copied == 0 && f.innoDBTable() != before; err != nil || foreseen != test.foreseen || rebuilt != foreseen {
			t.Errorf("%s: foreseen %v, rebuilt %v, with the error %v", statement, foreseen, rebuilt, err)
		}
		f.exec("DROP TABLE DB.a")
	}
}

// As logged, about one in seven of these rebuilds loses a row on 8.4.2.
func TestRebuildDuringPurgeKeepsEveryRow(t *testing.T) {
	f := newFixture(t)
	f.create("a", "(id INT PRIMARY KEY, pad BLOB)")
	for round := range 30 {
		f.exec(`TRUNCATE DB.a; INSERT INTO DB.a WITH RECURSIVE s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 999)
			SELECT n * 4 + m, REPEAT('x', 2000) FROM s, (SELECT 0 m UNION SELECT 1 UNION SELECT 2 UNION SELECT 3) four; DELETE FROM DB.a WHERE id % 2 = 0`)
		f.must(f.apply(f.logged(change.AlterTable, "ALTER TABLE a FORCE"+[]string{"", ", ALGORITHM=INPLACE, LOCK=NONE"}[round%2], "a")))
		f.want("SELECT COUNT(*) FROM DB.a", "2000")
	}
}

func TestSafeRebuildChangesNothingElse(t *testing.T) {
	f := newFixture(t)
	f.pretend(80403)
	f.create("parent", "(id INT PRIMARY KEY)")
	f.create("a", "(id INT PRIMARY KEY AUTO_INCREMENT, at DATETIME, p INT, FOREIGN KEY (p) REFERENCES parent (id))")
	f.exec("SET sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO'; INSERT INTO DB.a VALUES (0, '2020-02-31', NULL); SET sql_mode = DEFAULT")
	f.must(f.apply(f.logged(change.AlterTable, "ALTER TABLE a RENAME COLUMN p TO q, FORCE", "a")))
	f.want("SELECT id, at, q FROM DB.a", "0 2020-02-31 00:00:00 NULL")
}

func TestOnlyEndangeredTablesAreCopied(t *testing.T) {
	f := newFixture(t)
	f.create("a", "(id INT PRIMARY KEY, v VARCHAR(10))")
	f.pretend(80403)
	before := f.innoDBTable()
	for _, clause := range []string{"ADD c INT FIRST, LOCK=NONE", "DROP c", "ADD KEY (v)", "MODIFY v VARCHAR(20)"} {
		if f.must(f.apply(f.logged(change.AlterTable, "ALTER TABLE a "+clause, "a"))); f.innoDBTable() != before {
			t.Fatalf("%s has copied the table", clause)
		}
	}
}

func TestRollbackKeepsAKeyWithAPrefixWhole(t *testing.T) {
	for _, version := range []int{80403, 80404} {
		f := newFixture(t)
		f.pretend(version)
		table := f.create("a", "(k VARCHAR(30), v INT, PRIMARY KEY (k(4)))")
		f.exec("INSERT INTO DB.a VALUES ('head and tail', 1)")
		for _, clause := range []string{"ADD c INT", "DROP v, ALGORITHM=INSTANT", "ADD d INT, ADD g INT AS (c + 1) VIRTUAL"} {
			schema := f.logged(change.AlterTable, "ALTER TABLE a "+clause, "a")
			schema.DDL.Effects[0].Table = table // the key is all that counts
			f.must(f.apply(schema))
			f.exec("BEGIN; UPDATE DB.a SET k = UPPER(k); ROLLBACK")
			f.want("SELECT k FROM DB.a", "head and tail")
		}
	}
}

// The source computed the day in the zone of the ALTER that added it, where it is later than in UTC.
func TestProtectiveRebuildsKeepStoredValuesOrWarn(t *testing.T) {
	for _, test := range []struct {
		name, clause, day string
		version, warnings int
	}{
		{"instant", "ADD c INT", "2020-01-02", 80404, 0},
		{"instant, where only a copy is safe", "ADD c INT", "2020-01-01", 80403, 1},
		{"in place, where only a copy is safe", "FORCE", "2020-01-01", 80403, 2}, // before it, and for the key after it
		{"the adding statement alone", "", "2020-01-02", 80403, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			f.pretend(test.version)
			core, logs := observer.New(zap.WarnLevel)
			f.sink.(*target).log = zap.New(core)
			table := f.create("a", "(k VARCHAR(30), at TIMESTAMP NULL, PRIMARY KEY (k(4)))")
			f.exec("INSERT INTO DB.a VALUES ('head and tail', '2020-01-01 20:00:00+00:00')")
			alter := func(zone, clause string) {
				schema := f.logged(change.AlterTable, "ALTER TABLE a "+clause, "a")
				schema.DDL.Effects[0].Table, schema.DDL.Session.TimeZone = table, zone // the key is all that counts
				f.must(f.apply(schema))
			}
			if alter("+09:00", "ADD day DATE AS (DATE(at)) STORED"); test.clause != "" {
				alter("", test.clause)
			}
			f.exec("BEGIN; UPDATE DB.a SET k = UPPER(k); ROLLBACK")
			f.want("SELECT k, day FROM DB.a", "head and tail "+test.day)
			if got := logs.FilterField(zap.Strings("columns", []string{"day"})).Len(); got != test.warnings {
				t.Errorf("got %d warnings, want %d", got, test.warnings)
			}
		})
	}
}
