package source

import (
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/base/bubble"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/wal"
)

// replayOnly replays the wal, and reads nothing from a source.
func (p *process) replayOnly() (restored bool, err error) {
	defer p.main.sorter.Close()
	if restored, err = p.replay(p.t.Context()); err == nil {
		must(p.t, p.main.journal.log.Close())
	}
	return restored, err
}

func TestWALReplaysAfterTheTableOfACutOffTransactionIsRemoved(t *testing.T) {
	bubble.TestWithPebble(t, func(t *testing.T) {
		disk, source := vfs.NewCrashableMem(), &script{log: []*logged{{rows: 1}}}
		p := start(t, disk, source)
		s := p.subscribe(0, 0)
		time.Sleep(2 * time.Second)
		source.commit(&logged{rows: 60, cutAfter: 50})
		for p.Stats().Reconnects == 0 {
			time.Sleep(time.Millisecond)
		}
		source.mu.Lock()
		source.purged = 2 // so that the transaction is not read again
		source.mu.Unlock()
		s.Close()
		p.feed.Leave()
		time.Sleep(2 * time.Second)
		p.stop()

		if restored, err := assemble(t, disk.CrashClone(vfs.CrashCloneCfg{}), source).replayOnly(); !restored || err != nil {
			t.Errorf("restored is %t, with the error %v", restored, err)
		}
	})
}

func TestLateCheckpointOfAnOlderStateIsIgnored(t *testing.T) {
	bubble.TestWithPebble(t, func(t *testing.T) {
		disk, source := vfs.NewCrashableMem(), &script{log: []*logged{{rows: 1}}}
		p := start(t, disk, source)
		s := p.subscribe(0, 0)
		source.commit(&logged{rows: 1})
		time.Sleep(2 * time.Second)
		newer := p.main.snapshot()
		older := newer
		older.Resolved.TS--
		must(t, p.main.checkpoint(t.Context(), newer))
		must(t, p.main.checkpoint(t.Context(), older))
		crashed := assemble(t, disk.CrashClone(vfs.CrashCloneCfg{}), source)
		s.Close()
		p.stop()

		if restored, err := crashed.replayOnly(); !restored || err != nil || crashed.main.resolved != newer.Resolved {
			t.Errorf("restored is %t, at %v and not %v, with the error %v", restored, crashed.main.resolved, newer.Resolved, err)
		}
	})
}

// spoilers write what has the right checksum, and cannot be read.
var spoilers = map[string]func(*testing.T, *wal.Log){
	"checkpoint":  checkpointOf(`{"version":1,"tables":`),
	"no version":  checkpointOf(`{}`),
	"span":        appendOf([]byte{9}),
	"definitions": appendOf(record("[", 1, orders.Name, "rows")),
	"table":       appendOf(record("", 1, items.Name, "rows")),
	"event":       appendOf(record("", 1, change.Name{}, "{")),
	"blocks":      appendOf(record("", 2, orders.Name, "rows")),
}

func checkpointOf(state string) func(*testing.T, *wal.Log) {
	return func(t *testing.T, log *wal.Log) { must(t, log.Checkpoint(t.Context(), log.Last(), []byte(state))) }
}

func appendOf(payload []byte) func(*testing.T, *wal.Log) {
	return func(t *testing.T, log *wal.Log) {
		_, err := log.Append(wal.Record{Parts: [][]byte{payload}, EndsTransaction: true})
		must(t, err)
	}
}

// spoiltBacklog returns a crashed disk with an undelivered transaction of 30 rows, and then what spoil wrote.
func spoiltBacklog(t *testing.T, spoil func(*testing.T, *wal.Log)) (*vfs.MemFS, *script) {
	disk, source := vfs.NewCrashableMem(), &script{log: []*logged{{rows: 30}}}
	p := start(t, disk, source)
	defer p.stop()
	p.subscribe(0, 0)
	time.Sleep(2 * time.Second)
	spoil(t, p.main.journal.log)
	time.Sleep(time.Second)
	return disk.CrashClone(vfs.CrashCloneCfg{}), source
}

func TestUnreadableWALGivesWayToTheSource(t *testing.T) {
	for name, spoil := range spoilers {
		t.Run(name, func(t *testing.T) {
			bubble.TestWithPebble(t, func(t *testing.T) {
				disk, source := spoiltBacklog(t, spoil)
				p := start(t, disk, source)
				if time.Sleep(time.Second); len(p.ended) > 0 {
					t.Fatalf("the start ended with %v", <-p.ended)
				}
				p.expect(p.subscribe(0, 0), rowsOf(1, 30)...)

				if restored, err := assemble(t, disk.CrashClone(vfs.CrashCloneCfg{}), source).replayOnly(); !restored || err != nil {
					t.Errorf("at the next start restored is %t, with the error %v", restored, err)
				}
			})
		})
	}
}

func TestUnreadableWALWithTheOnlyCopyIsKeptUntilItIsDeleted(t *testing.T) {
	for name, spoil := range spoilers {
		t.Run(name, func(t *testing.T) {
			bubble.TestWithPebble(t, func(t *testing.T) {
				disk, source := spoiltBacklog(t, spoil)
				p := assemble(t, disk, source)
				p.options.SoleCopy = true
				if _, err := p.replayOnly(); err == nil || !strings.Contains(err.Error(), "delete data/wal") {
					t.Errorf("got %v", err)
				}

				disk = disk.CrashClone(vfs.CrashCloneCfg{})
				must(t, disk.RemoveAll("data/wal"))
				p = assemble(t, disk, source)
				p.options.SoleCopy = true
				if restored, err := p.replayOnly(); restored || err != nil {
					t.Errorf("after the remedy restored is %t, with the error %v", restored, err)
				}
			})
		})
	}
}

func TestNewerCheckpointOfAnotherLayoutIsNotTakenForDamage(t *testing.T) {
	bubble.TestWithPebble(t, func(t *testing.T) {
		disk, source := spoiltBacklog(t, checkpointOf(`{"tables":{},"version":2}`))
		if _, err := assemble(t, disk, source).replayOnly(); err == nil || !strings.Contains(err.Error(), "have format 2") {
			t.Errorf("got %v", err)
		}
	})
}
