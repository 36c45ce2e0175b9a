package mysql

import (
	"errors"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func (f *fixture) snapshot(table string) (view source.Snapshot, end source.Point, err error) {
	view, err = f.driver.Snapshot(f.Context(), []*change.Table{f.table(table)}, func(p source.Point) { end = p })
	if err == nil {
		f.Cleanup(func() { must(f, view.Close()) })
	}
	return view, end, err
}

func (f *fixture) count(view source.Snapshot, table string) (rows int, err error) {
	err = view.Scan(f.Context(), f.table(table), func(change.Image) error {
		rows++
		return nil
	})
	return rows, err
}

func TestSnapshotHoldsExactlyWhatPrecedesItsPoint(t *testing.T) {
	for name, c := range map[string]struct {
		server *testenv.MySQL
		engine string
	}{"InnoDB": {withoutGTIDs, "InnoDB"}, "MyISAM": {withoutGTIDs, "MyISAM"}, "MariaDB": {mariaDB, "InnoDB"}, "Aria": {mariaDB, "Aria"}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.server)
			from := f.create("CREATE TABLE k (a INT) ENGINE = " + c.engine)
			write, stop := f.session(), make(chan struct{})
			var writer errgroup.Group
			writer.Go(func() error {
				for {
					select {
					case <-stop:
						return nil
					default:
						if err := write("INSERT INTO k VALUES (1)"); err != nil {
							return err
						}
					}
				}
			})
			counts := map[source.Point]int{}
			for range 5 {
				view, end, err := f.snapshot("k")
				must(t, err)
				time.Sleep(10 * time.Millisecond)
				counts[end], err = f.count(view, "k")
				must(t, errors.Join(err, view.Close()))
			}
			close(stop)
			must(t, writer.Wait())
			rows := f.read(from).committed.rows
			for end, scanned := range counts {
				logged := 0
				for _, row := range rows {
					if end.Includes(row.Txn) {
						logged++
					}
				}
				if scanned != logged {
					t.Errorf("scanned %d rows, but %d precede %s", scanned, logged, end.Position())
				}
			}
			if len(rows) == 0 {
				t.Error("nothing was written")
			}
		})
	}
}

func TestSnapshotWaitsOnlyBrieflyForAPreparedTransaction(t *testing.T) {
	onBothKinds(t, testSnapshotAndPreparedTransaction)
}

func testSnapshotAndPreparedTransaction(f *fixture) {
	t := f.T
	f.create("CREATE TABLE k (a INT);" + prepareXA("held", "INSERT INTO k VALUES (1)"))
	_, end, err := f.snapshot("k")
	f.run("XA COMMIT 'held'")
	wantError(t, err, "must end first")
	if end != nil {
		t.Error("a failed snapshot was pinned")
	}
	wantLines(t, showAll(f.scan("k")), "1")
}

func TestSnapshotGivesWayToDDL(t *testing.T) { onBothKinds(t, testSnapshotGivesWay) }

func testSnapshotGivesWay(f *fixture) {
	t := f.T
	f.create("CREATE TABLE k (b BLOB); INSERT INTO k SELECT REPEAT('x', 4000) FROM " + series(5000))
	view, _, err := f.snapshot("k")
	must(t, err)
	altered := false
	err = view.Scan(t.Context(), f.table("k"), func(change.Image) error {
		if !altered {
			altered = true
			f.run("SET lock_wait_timeout = 10; INSERT INTO k VALUES ('not held up'); ALTER TABLE k ADD c INT")
		}
		return nil
	})
	if !errors.Is(err, errGaveWay) {
		t.Errorf("got %v", err)
	}
}

func TestSnapshotWithoutTransactionsLetsGoOfItsLock(t *testing.T) {
	f := newFixture(t, withGTIDs)
	f.create("CREATE TABLE k (a INT) ENGINE = MyISAM")
	view, _, err := f.snapshot("k")
	must(t, err)
	f.run("SET lock_wait_timeout = 20; INSERT INTO k VALUES (1)")
	_, err = f.count(view, "k")
	wantError(t, err, "convert it to InnoDB")
}

func TestScanReturnsItsCallersError(t *testing.T) {
	f := newFixture(t, withGTIDs)
	f.create("CREATE TABLE k (a INT); INSERT INTO k VALUES (1), (2)")
	view, _, err := f.snapshot("k")
	must(t, err)
	if err := view.Scan(t.Context(), f.table("k"), func(change.Image) error { return errReached }); !errors.Is(err, errReached) {
		t.Errorf("got %v", err)
	}
}
