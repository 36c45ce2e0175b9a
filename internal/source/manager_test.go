package source

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/base/bubble"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

func TestSubscriptionPassesOverExactlyItsCheckpoint(t *testing.T) {
	bubble.TestWithPebble(t, func(t *testing.T) {
		p := start(t, vfs.NewMem(), &script{log: []*logged{{rows: 1}, {rows: 5}, {rows: 1}}})
		p.expect(p.subscribe(1, 3), "2.4", "2.5", "3.1")
	})
}

func TestOrderSurvivesAClockThatJumpsBack(t *testing.T) {
	bubble.TestWithPebble(t, func(t *testing.T) {
		p := start(t, vfs.NewMem(), &script{log: []*logged{{rows: 1, micros: 9e15}, {rows: 1, micros: 1e15}, {rows: 1, micros: -1}}})
		p.expect(p.subscribe(0, 0), "1.1", "2.1", "3.1")
	})
}

func TestTransactionThatIsCutOffAfterSpillingArrivesOnce(t *testing.T) {
	bubble.TestWithPebble(t, func(t *testing.T) {
		p := start(t, vfs.NewMem(), &script{log: []*logged{{rows: 60, cutAfter: 50}}})
		p.expect(p.subscribe(0, 0), rowsOf(1, 60)...)
		if reconnects := p.Stats().Reconnects; reconnects != 1 {
			t.Errorf("%d reconnects", reconnects)
		}
	})
}

func TestOlderCheckpointIsServedByACatchUpStreamThatThenEnds(t *testing.T) {
	bubble.TestWithPebble(t, func(t *testing.T) {
		source := &script{log: []*logged{{rows: 1}, {rows: 1}, {rows: 1}}}
		p := start(t, vfs.NewMem(), source)
		p.expect(p.subscribe(2, 0), "3.1")
		late := p.subscribe(1, 0)
		if !late.CatchingUp() {
			t.Fatal("the main stream claims rows that it never read")
		}
		p.expect(late, "2.1", "3.1")

		resume := late.Checkpoint()
		resume.Table, resume.Wake = orders, func() {}
		rejoined := p.feed.Rejoin([]Resume{resume})
		if rejoined == nil {
			t.Fatal("the table cannot rejoin the main stream")
		}
		late.Close()
		source.commit(&logged{rows: 1})
		if p.expect(rejoined[0], "4.1"); p.feed.CatchUps() != 0 {
			t.Error("the catch-up stream goes on")
		}
	})
}

func TestDefinitionIsRefusedIfDDLLiesBetweenItsMarks(t *testing.T) {
	for alters, want := range map[bool]error{false: nil, true: ErrChanged} {
		bubble.TestWithPebble(t, func(t *testing.T) {
			source := new(script)
			source.whileDescribing = func() { source.commit(&logged{alters: alters, rows: 1}) }
			p := start(t, vfs.NewMem(), source)
			_, err := p.feed.Subscribe(t.Context(), []Resume{{Name: Events, Position: "0", Wake: func() {}}})
			must(t, err)
			found, err := p.feed.Describe(t.Context(), []change.Name{orders.Name}, func(change.Name) func() { return func() {} })
			if must(t, err); !errors.Is(found[0].Err, want) {
				t.Fatalf("with DDL %t: got %v", alters, found[0].Err)
			}
			if !alters {
				source.commit(&logged{rows: 1})
				p.expect(found[0].Subscription, "2.1")
			}
		})
	}
}

func TestDefinitionIsRefusedIfItsParentHasDDLBetweenItsMarks(t *testing.T) {
	for alters, want := range map[bool]error{false: nil, true: ErrChanged} {
		bubble.TestWithPebble(t, func(t *testing.T) {
			source := new(script)
			source.whileDescribing = func() { source.commit(&logged{alters: alters, rows: 1}) }
			p := start(t, vfs.NewMem(), source)
			p.subscribe(0, 0)
			found, err := p.feed.Describe(t.Context(), []change.Name{items.Name}, func(change.Name) func() { return func() {} })
			if must(t, err); !errors.Is(found[0].Err, want) {
				t.Errorf("with DDL %t: got %v", alters, found[0].Err)
			}
		})
	}
}

// backlog returns a crashed disk with two undelivered transactions: one behind a checkpoint, one only in the wal.
func backlog(t *testing.T) (*vfs.MemFS, *script) {
	disk, source := vfs.NewCrashableMem(), &script{log: []*logged{{rows: 30}}}
	p := start(t, disk, source)
	p.subscribe(0, 0)
	time.Sleep(2 * time.Second)
	must(t, p.main.checkpoint(t.Context(), p.main.snapshot()))
	source.commit(&logged{rows: 30})
	time.Sleep(2 * time.Second)
	defer p.stop()
	return disk.CrashClone(vfs.CrashCloneCfg{}), source
}

func TestBacklogOutlivesTwoCrashesWithoutTheSourcesLog(t *testing.T) {
	bubble.TestWithPebble(t, func(t *testing.T) {
		disk, source := backlog(t)
		source.purged = 2
		first := start(t, disk, source)
		time.Sleep(time.Second)
		disk = disk.CrashClone(vfs.CrashCloneCfg{})
		first.stop()
		p := start(t, disk, source)
		p.expect(p.subscribe(0, 0), append(rowsOf(1, 30), rowsOf(2, 30)...)...)
	})
}

// crowded is a disk that has no room for a spill until it is roomy.
type crowded struct {
	vfs.FS
	roomy time.Time
}

func (c crowded) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	if time.Now().After(c.roomy) {
		return c.FS.GetDiskUsage(path)
	}
	return vfs.DiskUsage{TotalBytes: 1 << 30}, nil
}

func TestReplayThatCannotSpillGivesWayToTheSource(t *testing.T) {
	bubble.TestWithPebble(t, func(t *testing.T) {
		disk, source := backlog(t)
		began := time.Now()
		p := start(t, crowded{disk, began.Add(2 * time.Second)}, source)
		s := p.subscribe(0, 0)
		if time.Since(began) > time.Second {
			t.Error("the start waited for room, which only a running process can make")
		}
		p.expect(s, append(rowsOf(1, 30), rowsOf(2, 30)...)...)
	})
}

func TestNewerRecordFormatIsRefused(t *testing.T) {
	bubble.TestWithPebble(t, func(t *testing.T) {
		disk := vfs.NewCrashableMem()
		p := start(t, disk, new(script))
		p.subscribe(0, 0)
		time.Sleep(2 * time.Second)
		state := p.main.snapshot()
		state.Version++
		must(t, p.main.checkpoint(t.Context(), state))
		if err := <-start(t, disk.CrashClone(vfs.CrashCloneCfg{}), new(script)).ended; err == nil || !strings.Contains(err.Error(), "have format 2") {
			t.Errorf("got %v", err)
		}
	})
}
