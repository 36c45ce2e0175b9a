package simulation

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

// fallBehind makes a changefeed need a catch-up stream for what is written: the main one starts after that,
// for a new changefeed that takes no table.
func (w *world) fallBehind(t *target, write func()) {
	w.stop()
	write()
	w.loseDisk()
	w.addChangefeed("zero", "!db.*").config.Start = config.StartNow
	t.goDown(5 * time.Second)
	w.start()
}

func (w *world) createMany(count int) {
	for i := range count {
		w.create(named("t"+strconv.Itoa(i)), contents{}, 1)
	}
}

func TestTablesWhoseSinkComesBackShareFewReaders(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.createMany(60)
		target := w.replicating()
		w.fallBehind(target, func() {
			w.write(300, w.names()...)
			target.locked(func() { target.refusesAll = true })
		})
		time.Sleep(15 * time.Second)
		target.locked(func() { target.refusesAll = false })
		w.converge()
		if most := w.server.countReaders(0); most < 2 || most > 5 {
			w.failf("%d readers were open at once", most)
		}
	})
}

func (w *world) writeBacklog(names ...change.Name) {
	for range 20 {
		w.write(60, names...)
	}
}

func TestTableAtABarrierDoesNotPaceItsCatchUpStream(t *testing.T) {
	simulate(t, 1, func(w *world) {
		awaited := named("c")
		w.create(awaited, contents{}, 10)
		target := w.replicating()
		lift := target.obstruct(awaited, false)
		w.fallBehind(target, func() {
			w.write(5, awaited)
			w.server.commit(w.statement(change.RenameTables,
				change.Effect{Name: stuck, Exists: true, From: awaited}, change.Effect{Name: awaited, Exists: true, From: stuck}))
			w.writeBacklog(stuck, healthy)
		})
		time.Sleep(30 * time.Second)
		w.expectCurrent(target, healthy)
		lift()
		w.converge()
	})
}

func TestHangingTableDoesNotPaceItsCatchUpStream(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target := w.replicating()
		lift := target.obstruct(stuck, true)
		w.fallBehind(target, func() { w.writeBacklog(stuck, healthy) })
		time.Sleep(30 * time.Second)
		w.expectCurrent(target, healthy)
		lift()
		w.converge()
	})
}

func TestHangingRetryDelaysNoOtherRetry(t *testing.T) {
	simulate(t, 1, func(w *world) {
		target := w.replicating()
		tried := map[change.Name]bool{}
		target.locked(func() {
			target.obstacle = func(ctx context.Context, name change.Name) error {
				var again bool
				target.locked(func() { again, tried[name] = tried[name], true })
				if !again {
					return errRefused
				}
				if name == stuck {
					<-ctx.Done()
				}
				return ctx.Err()
			}
		})
		w.write(5, stuck)
		time.Sleep(5 * time.Second)
		w.write(5, healthy)
		time.Sleep(5 * time.Second)
		w.expectCurrent(target, healthy)
	})
}

func TestManyLockedTablesLeaveQuotaForAFreeOne(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.createMany(50)
		locked := w.names()
		target := w.replicating()
		lock := func(ctx context.Context, name change.Name) error {
			if name == healthy {
				return nil
			}
			return errors.Join(errRefused, backoff.Sleep(ctx, 3*time.Second))
		}
		target.locked(func() { target.obstacle, target.tableLock = lock, lock })
		w.write(1500, locked...)
		for range 3 {
			w.write(1, healthy)
			time.Sleep(4 * time.Second)
			w.expectCurrent(target, healthy)
		}
		target.locked(func() { target.obstacle, target.tableLock = nil, nil })
		w.converge()
	})
}
