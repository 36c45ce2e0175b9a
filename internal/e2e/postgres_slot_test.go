package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func (l *postgresLab) slotHasPassed(lsn string) bool {
	return l.sourceValue("SELECT confirmed_flush_lsn >= $2::pg_lsn FROM pg_replication_slots WHERE slot_name = $1", l.db, lsn) == "true"
}

// writeAndMark returns an LSN after a write's commit.
func (l *postgresLab) writeAndMark(statement string) string {
	l.onSource(statement)
	return l.sourceValue("SELECT pg_current_wal_flush_lsn()::text")
}

func (l *postgresLab) awaitSlotPast(lsn string) {
	l.t.Helper()
	until(l.t, "the slot has passed "+lsn, func() bool { return l.slotHasPassed(lsn) })
}

func (l *postgresLab) awaitSlotFree() {
	l.t.Helper()
	until(l.t, "the slot is free", func() bool {
		return l.sourceValue("SELECT count(*) FROM pg_replication_slots WHERE slot_name = $1 AND active", l.db) == "0"
	})
}

func (l *postgresLab) publishedTables() string {
	return l.sourceValue("SELECT coalesce(string_agg(tablename, ' ' ORDER BY tablename), '') FROM pg_publication_tables")
}

// cutOff makes a proxy refuse service until mend is called.
func (l *postgresLab) cutOff(proxy *testenv.Proxy) (mend func()) {
	proxy.Redirect(freeAddr(l.t))
	return func() { proxy.Redirect(l.target.addr()) }
}

// startFollowingWAL carries the table t through a proxy under slot-follows: wal, and returns once that has caught up.
func (l *postgresLab) startFollowingWAL() (*tailrace, feed, *testenv.Proxy) {
	l.t.Helper()
	l.onSource("CREATE TABLE t (id int PRIMARY KEY)")
	proxy := proxyTo(l.t, l.target.addr())
	f := l.feedTo(writer.uri(proxy.Addr))
	p := l.tailrace(l.top(keys{"slot-follows": "wal"}), f)
	p.start()
	p.wait()
	return p, f, proxy
}

// requireResyncMends copies a changefeed's tables anew, and compares them.
func (l *postgresLab) requireResyncMends(p *tailrace, f feed) {
	l.t.Helper()
	p.command("resync", f.name).require(0)
	p.wait()
	l.requireSameRows()
}

func TestSlotFollowsTheCheckpoints(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	l.onSource("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE public.unwatched (s text)")
	f := l.mysqlFeed()
	p := l.tailrace(nil, f)
	p.start()
	p.wait()
	l.awaitSlotPast(l.writeAndMark("INSERT INTO unwatched VALUES ('idle')"))

	p.command("pause", f.name).require(0)
	undelivered := l.writeAndMark("INSERT INTO t VALUES (1)")
	l.onSource("INSERT INTO unwatched SELECT repeat('x', 1000) FROM generate_series(1, 3000)")
	until(t, "the metric shows the WAL that is held", func() bool { return p.metrics()[`tailrace_source_held_log_bytes{source="main"}`] > 3e6 })
	p.command("teardown").require(1, "in use", "stop Tailrace first")
	if p.stop(); l.slotHasPassed(undelivered) {
		t.Fatal("the slot has passed a change that no sink has")
	}
	p.loseDataDir() // and with it the pause
	p.catchUp()
	l.requireSameRows()
	if !l.slotHasPassed(undelivered) {
		t.Error("a run that ends at once leaves the slot where it was")
	}

	l.awaitSlotFree()
	requireMentions(t, p.command("teardown").require(0).stdout, "dropped the slot "+l.db, "dropped the publication "+l.db)
	requireMentions(t, p.command("teardown", "main").require(0).stdout, "there is no slot")
	p.command("teardown", "other").require(2, "no PostgreSQL source")
}

func TestLostSlotIsAGapThatResyncMends(t *testing.T) {
	for name, lose := range map[string]string{
		"dropped":  "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots",
		"moved":    "SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) FROM pg_replication_slots",
		"given up": "SELECT pg_switch_wal(); CREATE TABLE public.a (); SELECT pg_switch_wal(); CREATE TABLE public.b (); SELECT pg_switch_wal(); CHECKPOINT",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newPostgresLabOn(t, ownPostgres(t, "max_slot_wal_keep_size=16MB"), sharedTarget(t))
			l.onSource("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
			f := l.mysqlFeed()
			p := l.tailrace(nil, f)
			p.catchUp()
			l.awaitSlotFree()
			l.onSource("UPDATE t SET id = 3 WHERE id = 1; CREATE TABLE born (id int PRIMARY KEY); INSERT INTO born VALUES (1);" + lose)
			for range 2 { // a restart does not hide it
				p.running.Kill()
				p.start()
				requireMentions(t, p.awaitState(f, "t", "stopped").Error, "are lost", "slot "+l.db, "tailrace resync")
			}
			l.requireResyncMends(p, f)
			l.awaitSlotPast(l.writeAndMark("INSERT INTO t VALUES (4)"))
		})
	}
}

func TestSlotThatFollowsTheWALMovesWhileTheSinkIsDown(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	p, f, proxy := l.startFollowingWAL()

	mend := l.cutOff(proxy)
	l.awaitSlotPast(l.writeAndMark("INSERT INTO t VALUES (1)"))
	p.kill()
	l.onSource("ALTER TABLE t ADD n int DEFAULT 5; CREATE TABLE born (id int PRIMARY KEY); INSERT INTO born VALUES (1)")
	p.start()
	l.awaitSlotPast(l.writeAndMark("INSERT INTO t VALUES (2)"))
	p.stop()
	mend()
	p.start()
	p.wait()
	l.requireSameRows()

	mend = l.cutOff(proxy)
	l.awaitSlotPast(l.writeAndMark("INSERT INTO t VALUES (3)"))
	p.kill()
	p.loseDataDir()
	mend()
	p.start()
	requireMentions(t, p.awaitState(f, "t", "stopped").Error, "are lost", "data-dir", "tailrace resync")
	l.requireResyncMends(p, f)
}

func TestOnlyCopyOfABacklogIsNeverDiscarded(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	l.onSource("CREATE TABLE t (id int PRIMARY KEY, body text)")
	f := l.mysqlFeed()
	p := l.tailrace(merged(l.top(keys{"slot-follows": "wal"}), keys{"memory-quota": "16MiB", "disk-quota": "64MiB"}), f)
	p.start()
	p.wait()
	p.command("pause", f.name).require(0)
	for batch := range 40 {
		l.onSource(fmt.Sprintf("INSERT INTO t SELECT id, %s FROM generate_series(%d, %d) id", largeText, 1000*batch+1, 1000*batch+1000))
	}
	requireMentions(t, p.awaitError(f, ""), "data-dir is full", "only copy")
	if used := p.metrics()["tailrace_disk_used_bytes"]; used == 0 || used > 96<<20 {
		t.Errorf("data-dir holds %.0f MiB under a quota of 64", used/(1<<20))
	}
	p.command("resume", f.name).require(0)
	p.wait()
	l.requireSameRows()
}

func TestLateChangefeedCatchesUpFromACopyOfTheSlot(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	l.onSource("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE shared (id int PRIMARY KEY)")
	proxy := proxyTo(t, l.target.addr())
	late, prompt := l.feedTo(writer.uri(proxy.Addr)), l.feedTo("file:changes.jsonl").with("tables", []string{l.db + ".shared"})
	p := l.tailrace(nil, late, prompt)
	p.start()
	p.wait()
	mend := l.cutOff(proxy)
	l.onSource(`INSERT INTO t VALUES (1); INSERT INTO shared VALUES (1); ALTER TABLE shared ADD n int DEFAULT 1; ALTER TABLE t ADD n int DEFAULT 2;
		INSERT INTO t VALUES (2, 0); INSERT INTO shared VALUES (2, 0); ALTER TABLE t RENAME TO u`)
	until(t, "the other changefeed has the rows", func() bool { return strings.Count(p.read("changes.jsonl"), "\n") == 2 })
	p.stop()
	l.onSource("INSERT INTO u VALUES (3, 3); INSERT INTO shared VALUES (3, 3)")
	p.start()
	until(t, "it goes on alone", func() bool { return strings.Count(p.read("changes.jsonl"), "\n") == 3 })
	p.stop()
	must(t, os.RemoveAll(filepath.Join(p.dataDir(), "wal")))
	l.onSource("INSERT INTO shared VALUES (4, 4)")
	p.start()
	until(t, "it goes on without the wal", func() bool { return strings.Count(p.read("changes.jsonl"), "\n") == 4 })
	mend()
	p.wait()
	requireMentions(t, p.log(), "reading an older part of the log")
	l.requireSameRows()
	l.awaitSlotPast(l.writeAndMark("INSERT INTO u VALUES (4, 4)"))
	until(t, "the copy of the slot is gone", func() bool {
		return l.sourceValue("SELECT count(*) FROM pg_replication_slots WHERE database = $1", l.db) == "1"
	})
}

func TestTailraceNeverStandsInForASynchronousStandby(t *testing.T) {
	t.Parallel()
	l := newPostgresLabOn(t, ownPostgres(t), sharedTarget(t))
	l.onSource("CREATE TABLE t (id serial PRIMARY KEY)")
	p := l.tailrace(nil, l.mysqlFeed())
	p.start()
	p.wait()
	setStandbys := func(names string) {
		l.onSource("ALTER SYSTEM SET synchronous_standby_names = '" + names + "'; SELECT pg_reload_conf()")
	}
	setStandbys("ANY 1 (east, *)")
	until(t, "the log has the cause", func() bool {
		l.onSource("SET synchronous_commit = local; INSERT INTO t DEFAULT VALUES")
		return strings.Contains(p.log(), "the slot stands still")
	})
	committed := make(chan error, 1)
	go func() {
		_, err := l.DB.ExecContext(t.Context(), "INSERT INTO t VALUES (0)")
		committed <- err
	}()
	awaitsStandby := func() bool {
		return l.sourceValue("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == "1"
	}
	until(t, "the commit waits", awaitsStandby)
	p.wait()
	requireMentions(t, p.command("check").stdoutOf(1), "synchronous_standby_names matches Tailrace", "by name")
	if p.stop(); !awaitsStandby() { // a stop confirms all that was delivered
		t.Fatal("a commit was released that no standby has")
	}
	setStandbys("")
	must(t, <-committed)
	p.start()
	l.awaitSlotPast(l.writeAndMark("INSERT INTO t DEFAULT VALUES"))
	p.wait()
	l.requireSameRows()
}
