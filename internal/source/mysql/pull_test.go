package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/keyorder"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

func (f *fixture) status(name string) int {
	var value int
	must(f, f.server.DB.QueryRow("SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &value))
	return value
}

func (f *fixture) rowsRead() int {
	return f.status("Handler_read_next") + f.status("Handler_read_prev") + f.status("Handler_read_rnd_next")
}

func TestRangesCoverATableOnceAndByIndex(t *testing.T) {
	const rows, chunk = 600, 20
	for name, c := range map[string]struct{ definition, values string }{
		"integers":   {"a BIGINT UNSIGNED, b INT, PRIMARY KEY (a, b)", "~0 - i % 3, -i"},
		"descending": {"a INT, b INT, PRIMARY KEY (b DESC, a)", "i, i % 4"},
		"unique":     {"a INT NOT NULL, b INT NOT NULL, c INT DEFAULT 1, UNIQUE (c), UNIQUE (b, a DESC)", "i, i % 4, NULL"},
		"text":       {"a VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY", `CONCAT(ELT(i % 5 + 1, 'a', 'B', 'É', '''', '\\'), i)`},
		"charsets":   {"a CHAR(2) CHARSET utf16, b VARCHAR(9) CHARSET latin1 COLLATE latin1_german2_ci, PRIMARY KEY (a, b)", "ELT(i % 2 + 1, 'é', 'Z'), CONCAT('ü', i)"},
		"binary":     {"a BINARY(4) PRIMARY KEY", "UNHEX(LPAD(HEX(i * 109), 4, '0'))"},
		"enum":       {"a ENUM('z', '1', 'm'), b INT, PRIMARY KEY (a, b)", "i % 4, i"},
		"enum last":  {"a INT, b ENUM('z', '1', 'm'), PRIMARY KEY (a, b)", "i DIV 3, i % 3 + 1"},
		"bit":        {"a BIT(64), b BIT(9), PRIMARY KEY (a, b)", "(i % 3) << 62, i DIV 3"},
		"fractions":  {"a FLOAT, b DOUBLE, c DECIMAL(40,30), PRIMARY KEY (a, b, c)", "i % 3 / 10, i % 7 / 3e0, 7 + i * 0.000000000000000000000000000001"},
		"dates":      {"a YEAR, b DATE, c TIME(3), PRIMARY KEY (a, b, c)", "i % 2 * 2000, ELT(i % 3 + 1, '0000-00-00', '2021-02-31', '2021-00-01'), SEC_TO_TIME(i / 7 - 40)"},
		"instants":   {"a TIMESTAMP(2), b DATETIME, PRIMARY KEY (a, b)", "IF(i % 3, FROM_UNIXTIME(i % 3 + 0.25), 0), FROM_UNIXTIME(i)"},
	} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(f *fixture) {
				t := f.T
				f.create("SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (" + c.definition + ");" +
					"INSERT INTO t SELECT " + c.values + " FROM " + series(rows) + "; ANALYZE TABLE t")
				table, whole := f.table("t"), f.pull("t", source.KeyRange{})
				readBefore := f.rowsRead()
				var chunked []change.Image
				for keys := (source.KeyRange{Limit: chunk + 1}); len(chunked) <= rows; keys.After = keys.Through {
					var err error
					keys.Through, err = f.driver.Split(t.Context(), table, keys.After, chunk)
					must(t, err)
					images := f.pull("t", keys)
					if chunked = append(chunked, images...); keys.Through == nil {
						break
					}
					if len(images) != chunk || !slices.Equal(images[chunk-1].Project(nil, table.Key), keys.Through) {
						t.Fatalf("after %q, through %q: got %q", keys.After, keys.Through, images)
					}
				}
				wantLines(t, showAll(chunked), showAll(whole)...)
				if read := f.rowsRead() - readBefore; len(whole) != rows || read > 5*rows {
					t.Errorf("the server read %d rows to return %d", read, len(whole))
				}
			})
		})
	}
}

func TestKeysThatRangesCannotWalk(t *testing.T) {
	f := newFixture(t, withGTIDs)
	f.create(`CREATE TABLE keyless (a INT, UNIQUE (a)); CREATE TABLE prefixed (a TEXT, PRIMARY KEY (a(5)));
		CREATE TABLE flags (a SET('x') PRIMARY KEY); CREATE TABLE rounded (a FLOAT(5,2) PRIMARY KEY)`)
	for _, name := range []string{"keyless", "prefixed", "flags", "rounded"} {
		err := f.driver.Pull(t.Context(), f.table(name), source.KeyRange{}, func(change.Image) bool { return true })
		if f.driver.Chunkable(f.table(name)) || !errors.Is(err, keyorder.ErrNotChunkable) {
			t.Errorf("%s is read in ranges: %v", name, err)
		}
	}
}

func TestPullStopsEarlyAndDoesNotAllocateForRows(t *testing.T) {
	f := newFixture(t, withGTIDs)
	const rows = 8000
	f.create("CREATE TABLE t (id INT PRIMARY KEY, d DOUBLE, b BLOB); INSERT INTO t SELECT i, i / 7e0, REPEAT('x', 4000) FROM " + series(rows))
	pull := func(limit, stopAt int) (count int) {
		must(t, f.driver.Pull(t.Context(), f.table("t"), source.KeyRange{Limit: limit}, func(change.Image) bool {
			count++
			return count != stopAt
		}))
		return count
	}
	sentBefore := f.status("Bytes_sent")
	if got, sent := pull(rows, 2), f.status("Bytes_sent")-sentBefore; got != 2 || sent > rows*4000/2 {
		t.Errorf("got %d rows, for which the server sent %d bytes", got, sent)
	}
	if stopped, limited := pull(10, 2), pull(5, 0); stopped != 2 || limited != 5 {
		t.Errorf("got %d and %d rows", stopped, limited)
	}
	if allocations := testing.AllocsPerRun(1, func() { pull(rows, 0) }); allocations > 100 {
		t.Errorf("%v allocations for %d rows", allocations, rows)
	}
}

func TestDescribeAndList(t *testing.T) {
	f := newFixture(t, withGTIDs)
	const odd = "o'dd` \\ 表"
	f.create("ALTER DATABASE COLLATE latin1_bin; CREATE TABLE `o'dd`` \\ 表` (`a``b` INT PRIMARY KEY); CREATE VIEW v AS SELECT 1;" +
		"INSERT INTO `o'dd`` \\ 表` VALUES (1)")
	table, database := f.table(odd), f.table("")
	if len(f.catalog) != 2 || database.Charset != "latin1" || database.Collation != "latin1_bin" ||
		table.DatabaseCollation != "latin1_bin" || !strings.HasPrefix(string(table.Create), "CREATE TABLE") {
		t.Errorf("got %d names, %+v and %+v", len(f.catalog), database, table)
	}
	wantLines(t, showAll(f.pull(odd, source.KeyRange{After: change.Image{}.AppendValue([]byte("0"))})), "1")

	root := connect(t, f.server.Port, "root", "")
	for d, names := range map[*driver][]change.Name{
		f.driver: {f.name("v"), f.name(odd + "x")},
		root:     {f.name("v"), {Schema: "absent"}, {Schema: "absent", Table: "t"}},
	} {
		for _, name := range names {
			if _, err := d.Describe(t.Context(), name); !errors.Is(err, source.ErrNoTable) {
				t.Errorf("%s as %s: got %v", name, d.uri.User, err)
			}
		}
	}
}

// delayCommits makes each transaction stay in the log for a while before it becomes visible.
func (f *fixture) delayCommits(delay time.Duration) {
	f.root("SET GLOBAL binlog_group_commit_sync_delay = " + strconv.FormatInt(delay.Microseconds(), 10))
	f.Cleanup(func() { f.root("SET GLOBAL binlog_group_commit_sync_delay = 0") })
}

func TestPullSeesWhatTheLogHasShown(t *testing.T) {
	const rows = 2*probeRows + 50
	for name, delay := range map[string]time.Duration{"settles": settleTimeout / 2, "in doubt": 4 * settleTimeout} {
		t.Run(name, func(t *testing.T) {
			onBothServers(t, func(f *fixture) {
				from := f.create(tableT + "INSERT INTO t SELECT i, 'old' FROM " + series(rows))
				write := f.session()
				f.delayCommits(delay)
				var writer errgroup.Group
				writer.Go(func() error { return write(fmt.Sprintf("UPDATE t SET s = 'new' WHERE id = %d", probeRows+1)) })
				r := f.read(from)
				for len(r.committed.rows) == 0 {
					r = f.read(from)
				}
				must(f, f.driver.AwaitVisible(f.Context(), f.parse(r.last)))
				if name == "in doubt" && f.driver.doubt.remains() != (f.server == withoutGTIDs) {
					f.Error("the test does not take the path that it means to")
				}
				images := f.pull("t", source.KeyRange{Limit: rows - 1})
				must(f, writer.Wait())
				if len(images) != rows-1 || show(images[probeRows]) != fmt.Sprintf("%d,new", probeRows+1) || firstNumber(images[rows-2]) != rows-1 {
					f.Errorf("got %d rows, with %s", len(images), show(images[probeRows]))
				}
			})
		})
	}
}
