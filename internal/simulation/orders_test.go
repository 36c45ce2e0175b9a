package simulation

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// writePoison commits one row that no target accepts, amid many others.
func (w *world) writePoison(name change.Name) {
	txn := w.changes(&transaction{after: w.present()}, 30, []change.Name{name})
	poison := row{id: poisonedKeys + int(w.server.end())}
	txn.after[name].rows[poison.id] = poison
	txn.rows = append(txn.rows, rowChange{table: name, op: change.Insert, after: poison})
	w.server.commit(w.changes(txn, 30, []change.Name{name}))
}

// onBothStreams runs a script whose changes reach the target once from the main stream and once from a
// catch-up stream.
func onBothStreams(t *testing.T, write func(*world, *target), check func(*world, *target)) {
	for _, catchingUp := range []bool{false, true} {
		simulate(t, 1, func(w *world) {
			target := w.replicating()
			if catchingUp {
				w.fallBehind(target, func() { write(w, target) })
			} else {
				write(w, target)
			}
			time.Sleep(20 * time.Second)
			check(w, target)
			w.converge()
		})
	}
}

func (w *world) expectSkip(t *target, name change.Name, at point) {
	skipped, err := w.skip(t, name)
	w.must(err)
	if want := "log:" + string(at.Position()); skipped.Position != want {
		w.failf("skipped %+v, not the change at %s", skipped, want)
	}
}

func TestSkipPassesOverExactlyThePoisonedRows(t *testing.T) {
	var first point
	onBothStreams(t, func(w *world, _ *target) {
		w.write(20, stuck, healthy)
		w.writePoison(stuck)
		first = w.server.end()
		w.writePoison(stuck)
		w.write(20, stuck, healthy)
	}, func(w *world, target *target) {
		w.expectSkip(target, stuck, first)
		time.Sleep(10 * time.Second)
		w.expectState(stuck, "failing", errRefused.Error())
		w.expectSkip(target, stuck, first+1)
	})
}

func TestSkipBlamesNoRowForASinkThatRefusesEverything(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target := w.replicating()
		target.locked(func() { target.refusesAll = true })
		w.write(5, stuck)
		time.Sleep(5 * time.Second)
		if skipped, err := w.skip(target, stuck); err == nil {
			w.failf("skipped %+v", skipped)
		}
		target.locked(func() { target.refusesAll = false })
		w.converge()
	})
}

func TestSkipPassesOverRefusedDDL(t *testing.T) {
	var at point
	onBothStreams(t, func(w *world, target *target) {
		target.locked(func() { target.refusesDDL = true })
		w.write(20, stuck)
		w.addColumn(stuck, false)
		at = w.server.end()
		w.write(20, stuck, healthy)
	}, func(w *world, target *target) {
		target.locked(func() { target.edit(stuck).columns++ }) // by hand
		w.expectSkip(target, stuck, at)
	})
}

func TestSkipPassesOverAFaultAndKeepsItsTransaction(t *testing.T) {
	var at point
	onBothStreams(t, func(w *world, _ *target) {
		w.server.commit(w.changes(&transaction{after: w.present(), fault: []change.Name{stuck}}, 100, []change.Name{stuck, healthy}))
		at = w.server.end()
		w.write(20, stuck, healthy)
	}, func(w *world, target *target) {
		w.expectSkip(target, stuck, at)
		w.converge()
		w.stop()
		w.write(20, stuck)
		w.start()
	})
}

func TestResyncDropsATableWhoseDropItOvertook(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target := w.replicating()
		w.must(w.pause(target, stuck))
		w.server.commit(w.statement(change.DropTables, change.Effect{Name: stuck}))
		w.must(w.resync(target, stuck))
		w.resumeAll()
		w.converge()
	})
}

func TestTableThatWasDroppedWhileRemovedStaysUntilItsNameIsUsed(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target := w.replicating()
		w.exclude(target, "!db.a")
		w.converge()
		var kept map[int]row
		target.locked(func() { kept = target.tables[stuck].rows })
		w.server.commit(w.statement(change.DropTables, change.Effect{Name: stuck}))
		w.exclude(target)
		w.converge()
		time.Sleep(5 * time.Second)
		target.locked(func() {
			if table := target.tables[stuck]; table == nil || !maps.Equal(table.rows, kept) {
				w.failf("%s did not stay as it was", stuck)
			}
		})
		w.create(stuck, contents{}, 10)
		w.converge()
	})
}

func TestWaitGivesUpOnAPausedTableThatIsBehind(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target := w.replicating()
		w.must(w.pause(target, stuck))
		w.must(w.wait(true))
		w.write(20, stuck, healthy)
		if err := w.wait(true); !errors.Is(err, sink.ErrStopped) || !strings.Contains(err.Error(), "db.a is paused") {
			w.failf("got %v, want a paused table", err)
		}
		w.expectCurrent(target, healthy)
	})
}
