package postgres

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/source/sourcetest"
)

func TestTableWithoutIdentityIsNeverPublished(t *testing.T) {
	onBothVersions(t, func(f *fixture) {
		f.run(`CREATE TABLE keyless (n int); CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
			CREATE TABLE nothing (id int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
			CREATE TABLE parted (n int) PARTITION BY LIST (n); ALTER TABLE parted REPLICA IDENTITY FULL; CREATE TABLE part PARTITION OF parted DEFAULT;
			CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent)`)
		for _, table := range []string{"keyless", "deferred", "nothing", "parted"} {
			_, err := f.describe(table)
			wantError(f.T, err, "no replica identity", "REPLICA IDENTITY FULL")
			f.run("DELETE FROM " + table)
		}
		f.track("parent")
		f.run("DELETE FROM heir")
		if got := f.published(); got != "parent" {
			f.Errorf("the publication has %q", got)
		}

		f.run("ALTER TABLE parent DROP CONSTRAINT parent_pkey")
		f.want("fault parent: "+f.schema+".parent has no replica identity...", "alter table")
		f.run("DELETE FROM parent")
	})
}

func TestPublicationOfAnotherIsLeftAsItIs(t *testing.T) {
	f := newFixture(t, oldest)
	f.run("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY); CREATE TABLE some_rows (id int PRIMARY KEY)",
		"CREATE PUBLICATION "+f.schema+" FOR TABLE t, some_rows WHERE (id > 0)")
	_, err := f.describe("u")
	wantError(t, err, "ADD TABLE")
	_, err = f.describe("some_rows")
	wantError(t, err, "only some rows")
	f.track("t")
	f.run("INSERT INTO t VALUES (1)")
	f.want("insert t 1")
	f.run("ALTER PUBLICATION " + f.schema + " SET (publish = 'insert')")
	f.want("fault t: the publication "+f.schema+" leaves out some kinds of change...", "alter table")
	done, err := Teardown(t.Context(), f.driver.uri, f.driver.replication)
	must(t, err)
	if got := f.published(); got != "some_rows t" || !strings.Contains(done[1], "left the publication") {
		t.Errorf("after %q the publication has %q", done, got)
	}
}

func TestWriterFromBeforeThePublicationIsAwaited(t *testing.T) {
	onBothVersions(t, func(f *fixture) {
		f.run("CREATE TABLE t (id int PRIMARY KEY)")
		f.now()
		early, late := f.session(), f.session()
		early("BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION '" + f.schema + "'")
		if _, err := f.describe("t"); !errors.Is(err, source.ErrBusy) {
			f.Errorf("a table with a change that the log lacks is described, with %v", err)
		}
		late("BEGIN; INSERT INTO t VALUES (2)")
		early("COMMIT PREPARED '" + f.schema + "'")
		f.track("t")
		late("COMMIT")
		f.want("insert t 2")
	})
}

func TestCommitThatAwaitsAStandbyIsNotTakenForVisible(t *testing.T) {
	f := newFixture(t, oldest)
	f.run("CREATE TABLE t (id int PRIMARY KEY)")
	f.track("t")
	setStandbys := func(names string) {
		must(t, f.server.Script(context.Background(), "", "ALTER SYSTEM SET synchronous_standby_names = '"+names+"'; SELECT pg_reload_conf()"))
	}
	setStandbys("absent")
	defer setStandbys("")
	committed, db := make(chan error, 1), f.open()
	var sawWait atomic.Bool
	go func() {
		var err error
		for err == nil && !sawWait.Load() { // the server takes a moment to begin waiting for its standby
			_, err = db.Exec("INSERT INTO t SELECT coalesce(max(id), 0) + 1 FROM t")
		}
		committed <- err
	}()
	for waiting := false; !waiting; time.Sleep(10 * time.Millisecond) {
		must(t, f.server.DB.QueryRow("SELECT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep')").Scan(&waiting))
	}
	sawWait.Store(true)
	records := sourcetest.Read(t, f.driver, f.from, f.catalog)
	logged := records[len(records)-1].After
	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := f.driver.AwaitVisible(brief, logged); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("waiting for an invisible commit gives %v", err)
	}
	// Another process has not read that commit, and knows it by its lock.
	other := f.connect(f.driver.replication)
	if err := other.Pull(t.Context(), f.catalog[f.name("t")], source.KeyRange{Limit: 1}, func(change.Image) bool { return true }); !errors.Is(err, source.ErrBusy) {
		t.Errorf("a copy past an invisible commit gives %v", err)
	}
	setStandbys("")
	must(t, errors.Join(<-committed, f.driver.AwaitVisible(t.Context(), logged)))
}

func TestCopyOfAnAlteredTableWaitsForTheLog(t *testing.T) {
	f := newFixture(t, oldest)
	f.run("CREATE TABLE t (id int PRIMARY KEY, n int)")
	f.track("t")
	f.run("ALTER TABLE t DROP n, ADD n int")
	table := f.catalog[f.name("t")]
	_, errSnapshot := f.driver.Snapshot(t.Context(), []*change.Table{table}, func(source.Point) {})
	for _, err := range []error{errSnapshot, f.driver.Pull(t.Context(), table, source.KeyRange{Limit: 1}, func(change.Image) bool { return true })} {
		wantError(t, err, "was altered")
	}
}

func TestSnapshotGivesWayToDDL(t *testing.T) {
	f := newFixture(t, oldest)
	f.run("CREATE TABLE t (n int); ALTER TABLE t REPLICA IDENTITY FULL")
	f.track("t")
	table := f.catalog[f.name("t")]
	view, err := f.driver.Snapshot(t.Context(), []*change.Table{table}, func(source.Point) {})
	must(t, err)
	defer view.Close()
	f.run("SET lock_timeout = '60s'; INSERT INTO t VALUES (1); ALTER TABLE t ADD m int")
	if err := view.Scan(t.Context(), table, func(change.Image) error { return nil }); !errors.Is(err, errGaveWay) {
		t.Errorf("the scan gives %v", err)
	}
}

func TestPositionsOfAnotherHistoryAreRefused(t *testing.T) {
	f := newFixture(t, oldest)
	now := f.now().(point)
	wantError(t, f.driver.Follow(t.Context(), point{system: "1", lsn: now.lsn}, nil), "not the server")
	wantError(t, f.driver.Follow(t.Context(), point{system: now.system, lsn: now.lsn << 8}, nil), "was restored")
}

func TestTemporarySlotDropsWhatAKilledOneLeft(t *testing.T) {
	f := newFixture(t, oldest)
	left := func() (count int) {
		must(t, f.server.DB.QueryRow(`SELECT (SELECT count(*) FROM pg_publication WHERE starts_with(pubname, $1))
			+ (SELECT count(*) FROM pg_replication_slots WHERE starts_with(slot_name, $1))`, temporaryPrefix).Scan(&count))
		return count
	}
	var drivers []*driver
	for i := range 3 {
		d := f.connect(config.Replication{Temporary: true})
		_, err := d.Now(t.Context())
		must(t, err)
		if drivers = append(drivers, d); i == 1 {
			_, err := f.server.DB.Exec("SELECT pg_terminate_backend($1, 60000)", d.slot.anchor.PID())
			must(t, err)
		}
	}
	if count := left(); count != 4 {
		t.Errorf("two readers have %d slots and publications", count)
	}
	must(t, errors.Join(drivers[0].closeTemporary(), drivers[2].closeTemporary()))
	if count := left(); count != 0 {
		t.Errorf("%d slots and publications are left", count)
	}
}
