package e2e

import (
	"strings"
	"testing"
)

func TestNewerBulletinIsRefused(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	l.onSource("CREATE TABLE t (id int PRIMARY KEY)")
	f := l.mysqlFeed()
	p := l.tailrace(nil, f)
	p.start()
	p.wait()
	after := l.writeAndMark(`SELECT pg_logical_emit_message(true, 'tailrace:` + l.db + `', '{"version": 2, "tables": "of another shape"}'); INSERT INTO t VALUES (1)`)
	requireMentions(t, p.awaitError(f, ""), "format 2", "run the release that wrote it")
	if p.stop(); l.slotHasPassed(after) || l.targetRows("t") != 0 {
		t.Error("reading went on past the bulletin")
	}
}

func TestPostgresTablesComeAndGoLive(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	l.onSource(`CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1);
		CREATE TABLE again (id int PRIMARY KEY); INSERT INTO again VALUES (1)`)
	f := l.mysqlFeed()
	fewer := f.with("tables", []string{l.db + ".*", "!" + l.db + ".other"})
	p := l.tailrace(nil, fewer)
	p.start()
	p.wait()

	l.onSource("CREATE TABLE keyless (n int); INSERT INTO keyless VALUES (1), (1)")
	requireMentions(t, p.awaitError(f, l.db+".keyless"), "no replica identity", "REPLICA IDENTITY FULL")
	l.onSource("UPDATE keyless SET n = 2; ALTER TABLE keyless REPLICA IDENTITY FULL")
	p.reload(l.top(nil), f)
	p.wait()
	l.requireSameRows()

	p.reload(l.top(nil), fewer)
	until(t, "the table has left the publication", func() bool { return l.publishedTables() == "again keyless t" })
	l.onSource("INSERT INTO other VALUES (2)")
	p.reload(l.top(nil), f)
	p.wait()
	l.requireSameRows()

	p.stop()
	l.onSource(`DROP TABLE again; CREATE TABLE again (s text PRIMARY KEY); INSERT INTO again VALUES ('new');
		ALTER TABLE t RENAME TO old; INSERT INTO old VALUES (1); CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (2); DROP TABLE other`)
	p.catchUp()
	l.requireSameRows()
}

func TestPostgresStartNowLeavesOutOnlyTheOldRows(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	l.onSource("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	f := l.mysqlFeed().with("start", "now")
	p := l.tailrace(nil, f)
	p.catchUp()
	l.onSource("INSERT INTO t VALUES (2); CREATE TABLE born (id int PRIMARY KEY); INSERT INTO born VALUES (3)")
	p.catchUp()
	l.requireTargetIDs("t", "2")
	l.requireTargetIDs("born", "3")
	p.configure(l.top(nil), f.with("start", "0/16B3748"))
	p.command("run").require(2, "snapshot or now")
}

func TestRetypedPostgresColumnStopsOnlyItsTable(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	for _, table := range []string{"skipped", "resynced", "widened"} {
		l.onSource("CREATE TABLE " + table + " (id int PRIMARY KEY, n int); INSERT INTO " + table + " VALUES (1, 1)")
	}
	f := l.mysqlFeed()
	p := l.tailrace(nil, f)
	p.start()
	p.wait()
	l.onSource(`ALTER TABLE skipped ALTER n TYPE text USING 'x' || n; INSERT INTO skipped VALUES (2, 'y');
		ALTER TABLE resynced ALTER n TYPE text USING 'x' || n; ALTER TABLE widened ALTER n TYPE bigint USING n * 5000000000; INSERT INTO widened VALUES (2, 2)`)
	for _, table := range []string{"skipped", "resynced"} {
		requireMentions(t, p.awaitState(f, table, "stopped").Error, `column "n" was changed from int4 to text`, "tailrace skip")
		l.requireTargetIDs(table, "1")
	}
	l.awaitTargetRows("widened", 2)
	p.command("skip", f.name, l.db+".skipped").require(0)
	l.onTarget("ALTER TABLE resynced MODIFY n LONGTEXT COLLATE utf8mb4_0900_bin")
	p.command("resync", f.name, l.db+".resynced").require(0)
	p.wait()
	l.requireSameRows()
}

func TestLargeValuesSurviveKeyChangesDuringACopy(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	l.onSource("CREATE TABLE t (id int PRIMARY KEY, n int, body text); INSERT INTO t SELECT id, 0, " + largeText + " FROM generate_series(1, 500) id")
	f := l.mysqlFeed()
	p := l.tailrace(l.top(keys{"copy-rows-per-second": 20}), f)
	p.start()
	until(t, "the copy is under way", func() bool { return l.targetRows("t") > 0 })
	l.onSource("UPDATE t SET n = 1; UPDATE t SET id = -id WHERE id > 490")
	until(t, "the copy starts over", func() bool { return strings.Contains(p.log(), "from one snapshot") })
	p.reload(l.top(nil), f)
	p.wait()
	l.onSource("UPDATE t SET n = 2; UPDATE t SET id = id + 1000 WHERE id % 3 = 0; UPDATE t SET n = 3 WHERE id % 2 = 0")
	p.wait()
	l.requireSameRows()
}

func TestWaitHoldsAsynchronousCommits(t *testing.T) {
	t.Parallel()
	l := newPostgresLabOn(t, ownPostgres(t, "synchronous_commit=off", "wal_writer_delay=10s"), sharedTarget(t))
	l.onSource("CREATE TABLE t (id serial PRIMARY KEY)")
	p := l.tailrace(nil, l.mysqlFeed())
	p.start()
	for rows := range 4 {
		if p.wait(); l.targetRows("t") != rows {
			t.Fatalf("wait has returned before row %d", rows)
		}
		l.onSource("INSERT INTO t DEFAULT VALUES")
	}
}
