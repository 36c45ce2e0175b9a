package simulation

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

var stuck, healthy = named("a"), named("b")

// replicating starts a process with two small tables, and waits until they are copied.
func (w *world) replicating() *target {
	t := w.addChangefeed("one")
	w.create(stuck, contents{}, 10)
	w.create(healthy, contents{}, 10)
	w.start()
	w.converge()
	return t
}

// obstruct makes the writes to one table fail or hang, until lift is called.
func (t *target) obstruct(table change.Name, hang bool) (lift func()) {
	lifted := make(chan struct{})
	t.locked(func() {
		t.obstacle = func(ctx context.Context, name change.Name) error {
			if name != table {
				return nil
			}
			if hang {
				select {
				case <-lifted:
				case <-ctx.Done():
				}
			}
			return errors.New("the table is locked")
		}
	})
	return func() {
		t.locked(func() { t.obstacle = nil })
		close(lifted)
	}
}

// flood writes about so many bytes, and gives the pipeline time to take them.
func (w *world) flood(bytes int64, names ...change.Name) {
	for range bytes / (60 * maxPadding / 2) {
		w.write(60, names...)
		time.Sleep(200 * time.Millisecond)
	}
	time.Sleep(30 * time.Second)
}

func TestFailingTableDelaysNoOtherAndHoldsNoGrant(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target := w.replicating()
		lift := target.obstruct(stuck, false)
		w.flood(w.config.MemoryQuota, stuck, healthy)
		w.expectCurrent(target, healthy)
		w.expectState(stuck, "failing", "the table is locked")
		if used := w.gauges(w.process)["memory_buffered_bytes"]["sinks"]; used != 0 {
			w.failf("a failed table holds %d bytes", used)
		}
		lift()
		w.converge()
		w.expectState(stuck, "replicating", "")
	})
}

func TestHangingTableDelaysNeitherRowsNorDDLNorShutdown(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target := w.replicating()
		lift := target.obstruct(stuck, true)
		w.write(500, stuck)
		w.addColumn(stuck, false)
		w.addColumn(healthy, false)
		w.flood(w.config.MemoryQuota, stuck, healthy)
		w.expectCurrent(target, healthy)
		w.stop()
		lift()
		w.start()
		w.converge()
	})
}

func TestStuckBacklogGivesWayOnAFullDisk(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.config.DiskQuota = 2 << 20
		target := w.replicating()
		lift := target.obstruct(stuck, false)
		w.flood(3*w.config.DiskQuota, stuck, healthy)
		w.expectCurrent(target, healthy)
		if used := w.gauges(w.process)["disk_used_bytes"][""]; used > w.config.DiskQuota {
			w.failf("data-dir has %d bytes", used)
		}
		lift()
		w.converge()
	})
}

func TestTransactionThatOverfillsTheDiskIsNamedAndDelaysNoShutdown(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.config.DiskQuota = 1 << 20
		w.replicating()
		w.write(1500, healthy)
		time.Sleep(10 * time.Second)
		if got := w.process.Status().Changefeeds[0].Error; !strings.Contains(got, "transaction log:3") || !strings.Contains(got, "disk-quota") {
			w.failf("the status shows %q", got)
		}
		w.stop()
		w.config.DiskQuota = 0
		w.start()
		w.converge()
	})
}

func TestSourceThatIsDownAtStartShowsInTheStatus(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.addChangefeed("one")
		w.create(healthy, contents{}, 10)
		for range 2 { // without checkpoints, and with them
			w.server.goDown(time.Minute)
			w.start()
			time.Sleep(30 * time.Second)
			if w.process.Status().Changefeeds[0].Error == "" {
				w.failf("the status shows no error")
			}
			w.converge()
			w.stop()
		}
	})
}

// The late changefeed reads through a catch-up stream, whose pace its stopped table must not set.
func TestFaultStopsOnlyItsTableBeforeItsTransaction(t *testing.T) {
	simulate(t, 1, func(w *world) {
		late := w.addChangefeed("late")
		early := w.replicating()
		w.stop()
		w.write(5, stuck, healthy)
		before := w.server.end()
		w.server.commit(w.changes(&transaction{after: w.present(), fault: []change.Name{stuck}}, 200, []change.Name{stuck, healthy}))
		for range 20 {
			w.write(60, stuck, healthy)
		}
		w.disk = newDisk()
		early.locked(func() { early.tables, early.mark = tables{}, nil })
		late.goDown(10 * time.Second)
		w.start()
		time.Sleep(time.Minute)
		w.expectCurrent(late, healthy)
		w.expectAt(late, stuck, before)
		w.expectState(stuck, "stopped", "a scripted fault")
		if err := w.wait(true); !errors.Is(err, sink.ErrStopped) {
			w.failf("got %v, want a stopped table", err)
		}
	})
}

func TestCopyEndsUnderConstantCascades(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target := w.addChangefeed("one")
		var parent change.Name
		for _, name := range family {
			w.create(name, contents{parent: parent}, 300)
			parent = name
		}
		w.server.set(20*time.Millisecond, 0)
		w.start()
		for round, copied := 0, false; !copied; round++ {
			if round == 2000 {
				w.must(errors.New("the copy does not end"))
			}
			w.write(20, family[0])
			w.write(4, family[1:]...)
			time.Sleep(5 * time.Millisecond)
			target.locked(func() { copied = complete(target.checkpoints[parent]) })
		}
		w.converge()
	})
}

func TestDDLAfterAnInterruptedPrepare(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.disk = newDisk()
		target := w.addChangefeed("one")
		w.create(healthy, contents{}, 10)
		w.start()
		for created := false; !created; target.locked(func() { created = target.tables[healthy] != nil }) {
			time.Sleep(100 * time.Microsecond)
		}
		w.crash()
		w.addColumn(healthy, false)
		w.start()
		w.converge()
	})
}

// Had the statement been a RENAME, the name could hold another table's rows by now.
func TestCopyWaitsForDDLThatWasCutShort(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target := w.replicating()
		w.stop()
		w.addColumn(stuck, false)
		target.locked(func() {
			unbegun, id := target.checkpoints[stuck], fmt.Sprint("log:", w.server.end())
			unbegun.Phase = sink.Copying
			delete(target.tables, stuck)
			target.checkpoints[stuck], target.intents[stuck], target.plans[id] = unbegun, id, "[db.a] [] false"
		})
		w.start()
		w.converge()
	})
}

func TestOnlySplitTxnCommitsInsideATransaction(t *testing.T) {
	for _, split := range []bool{false, true} {
		simulate(t, 1, func(w *world) {
			target := w.replicating()
			w.stop()
			target.config.SplitTxn = split
			var inside atomic.Bool
			target.obstacle = func(_ context.Context, name change.Name) error {
				target.locked(func() { inside.Store(inside.Load() || target.checkpoints[name].Changes > 0) })
				return nil
			}
			w.start()
			w.write(2000, healthy)
			w.converge()
			if inside.Load() != split {
				w.failf("with split-txn %t, a checkpoint inside the transaction: %t", split, inside.Load())
			}
		})
	}
}

func TestStartNowCarriesOnlyLaterChanges(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.disk = newDisk()
		target := w.addChangefeed("one")
		target.config.Start = config.StartNow
		w.create(healthy, contents{}, 0)
		w.start()
		w.converge()
		w.crash()
		w.write(50, healthy)
		w.addColumn(healthy, false)
		w.disk = newDisk()
		w.start()
		w.converge()
	})
}

func TestStartPositionRefusesOnlyTablesWithLaterDDL(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target, born := w.addChangefeed("one"), named("c")
		w.create(stuck, contents{}, 0)
		w.create(healthy, contents{}, 0)
		target.config.Start = string(w.server.end().Position())
		w.addColumn(stuck, false)
		w.create(born, contents{}, 5)
		w.write(50, healthy, born)
		w.start()
		if err := w.wait(true); !errors.Is(err, sink.ErrStopped) {
			w.failf("got %v, want a stopped table", err)
		}
		w.expectState(stuck, "stopped", "DDL changed the table at log:3")
		w.expectCurrent(target, healthy)
		w.expectCurrent(target, born)
	})
}

// The sink does not notice the restore by itself: only a later write fails.
func TestRecoveryFromAnOlderCheckpointReadsTheLogAgain(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target := w.replicating()
		var backup durable
		target.locked(func() { backup = target.clone() })
		w.write(5, stuck)
		w.converge()
		lift := target.obstruct(stuck, true)
		w.write(5, stuck)
		time.Sleep(5 * time.Second)
		target.locked(func() { target.durable = backup })
		lift()
		time.Sleep(time.Second) // the write fails before wait asks for a mark, which this sink would accept
		w.converge()
	})
}

func TestQuietCopyResumesOnceTheStreamReachesItsCheckpoint(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.disk = newDisk()
		target := w.addChangefeed("one")
		w.create(stuck, contents{}, 10)
		w.create(healthy, contents{}, 10)
		lift := target.obstruct(stuck, true)
		w.start()
		time.Sleep(5 * time.Second)
		w.write(5, healthy)
		time.Sleep(5 * time.Second)
		w.crash()
		lift()
		// The mark is older than the copy's checkpoint, and the stream is slow to pass the gap.
		target.locked(func() {
			ahead := target.checkpoints[stuck]
			ahead.Position = w.server.end().Position()
			target.checkpoints[stuck], target.mark = ahead, &sink.Mark{Position: "2"}
		})
		w.disk = newDisk()
		w.server.goDown(5 * time.Second)
		w.start()
		w.converge()
	})
}

// The event that the name waited for had it only as a neighbour, of which the next reading of the log knows nothing.
func TestTableWhoseEventIsNotReadAgainIsCopied(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target := w.addChangefeed("one")
		w.create(stuck, contents{}, 10)
		w.create(healthy, contents{}, 10)
		before := w.server.end().Position()
		w.write(5, healthy)
		target.mark = &sink.Mark{Position: w.server.end().Position(), Behind: []sink.Laggards{{Position: before, Names: []change.Name{stuck}}}}
		w.start()
		w.converge()
	})
}

func TestManyTables(t *testing.T) { runManyTables(t, 300) }

func runManyTables(t *testing.T, count int) {
	simulate(t, 1, func(w *world) {
		w.addChangefeed("one")
		w.createMany(count)
		w.start()
		w.converge()
		w.write(2*count, w.names()...)
		w.converge()
	})
}

func TestWaitEndsOnlyOnceANewGroupIsLevel(t *testing.T) {
	for seed := range uint64(10) {
		simulate(t, seed, func(w *world) {
			target := w.addChangefeed("one")
			target.config.Consistency = config.ConsistencyTransaction
			target.set(50*time.Millisecond, 0)
			w.create(stuck, contents{}, 10)
			w.create(healthy, contents{}, 500)
			w.start()
			waited := make(chan error, 1)
			go func() {
				err := w.wait(false)
				target.locked(func() {
					a, _ := strconv.Atoi(string(target.checkpoints[stuck].Position))
					b, _ := strconv.Atoi(string(target.checkpoints[healthy].Position))
					if a == 0 || max(a-b, b-a) > 1 { // they are written in turn
						w.failf("under seed %d, wait ends with the tables at %d and %d", seed, a, b)
					}
				})
				waited <- err
			}()
			for len(waited) == 0 {
				w.write(1, stuck)
				w.write(1, healthy)
				time.Sleep(20 * time.Millisecond)
			}
			w.must(<-waited)
		})
	}
}

// The first attempt drops a table, as its new name is that of one which is yet to be copied.
func TestSwapWithAnUncopiedTableIsPlannedAlikeAfterACrash(t *testing.T) {
	for seed := range uint64(20) {
		simulate(t, seed, func(w *world) {
			w.disk = newDisk()
			w.server.set(30*time.Millisecond, 0)
			target := w.addChangefeed("one")
			w.create(stuck, contents{}, 500)
			w.create(healthy, contents{keyless: true}, 500)
			w.start()
			until := func(holds func() bool) {
				for done, began := false, time.Now(); !done && time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
					target.locked(func() { done = holds() })
				}
			}
			until(func() bool { return target.checkpoints[stuck].Copy.Begun })
			w.server.commit(w.statement(change.RenameTables, change.Effect{Name: stuck, Exists: true, From: healthy}, change.Effect{Name: healthy, Exists: true, From: stuck}))
			until(func() bool { return len(target.intents) > 0 })
			w.crash()
			w.start()
			w.converge()
		})
	}
}
