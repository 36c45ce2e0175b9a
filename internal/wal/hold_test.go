package wal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tailrace-cdc/tailrace/internal/base/bubble"
	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
)

func numbered(n int) (texts []string) {
	for i := range n {
		texts = append(texts, fmt.Sprintf("%999d.", i+1))
	}
	return texts
}

func (f *fixture) expectHeld(want bool) {
	f.t.Helper()
	settle()
	if f.writer.hold.active.Load() != want {
		f.t.Fatalf("held is %t", !want)
	}
}

// fullDisk has no room while full is set. With reserveHelps, deleting the reserve makes room for all.
type fullDisk struct {
	full         atomic.Bool
	reserveHelps bool
}

func (d *fullDisk) wrap(mem vfs.FS) vfs.FS {
	return inject(mem, func(op errorfs.Op) error {
		if !d.full.Load() || op.Kind != errorfs.OpFileWriteAt && op.Kind != errorfs.OpFilePreallocate {
			return nil
		}
		if _, err := mem.Stat(mem.PathJoin(dataDir, "RESERVE")); err != nil && d.reserveHelps {
			return nil
		}
		return syscall.ENOSPC
	})
}

func TestHeldAppendsResumeInOrder(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		mem, disk := vfs.NewMem(), &fullDisk{}
		var asked atomic.Int32
		f := open(t, disk.wrap(mem), 0, Options{Free: func(context.Context) { asked.Add(1) }})
		texts := numbered(20)
		f.add(texts[:5]...)
		f.expectHeld(false)
		disk.full.Store(true)
		f.add(texts[5:10]...)
		f.expectHeld(true)
		f.add(texts[10:]...)
		f.expectHeld(true)
		if asked.Load() < 2 || f.dones[5].Load() != 0 {
			t.Errorf("asked to free %d times; Done of a held record ran %d times", asked.Load(), f.dones[5].Load())
		}
		disk.full.Store(false)
		f.expectHeld(false)
		before := asked.Load()
		settle()
		if asked.Load() != before {
			t.Error("still asked to free after the hold")
		}
		must(t, f.shut())
		reopen(t, mem).expect(texts...)
	})
}

func TestFreeMakesRoomWithinTheQuota(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		const quota = 64 << 10
		mem, delivered := vfs.NewMem(), make(chan LSN)
		var f *fixture
		f = open(t, mem, quota, Options{Free: func(ctx context.Context) {
			select {
			case through := <-delivered:
				if err := f.Checkpoint(ctx, through, []byte("state")); err != nil {
					t.Error(err)
				}
			case <-ctx.Done():
			}
		}})
		texts := numbered(100)
		f.add(texts...)
		f.expectHeld(true)
		if used := f.space.Used(); used > quota || used < quota/2 || !f.space.Full() {
			t.Errorf("held at %d bytes, full %t", used, f.space.Full())
		}
		// This covers the open segment and some of the held appends.
		delivered <- 70
		f.expectHeld(false)
		must(t, f.shut())
		again := reopen(t, mem)
		again.expect(texts[70:]...)
		if again.report.Read != 30 {
			t.Errorf("obsolete records are on disk: %+v", again.report)
		}
	})
}

func TestRecordLargerThanTheQuotaLeavesByCheckpoint(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		f := open(t, mem, 64<<10, Options{})
		f.add(string(noise(seeded(1), 100_000)) + ".")
		f.expectHeld(true)
		must(t, f.Checkpoint(t.Context(), 1, nil))
		if f.writer.hold.active.Load() {
			t.Error("still held with nothing to write")
		}
		f.add("next.")
		must(t, f.shut())
		reopen(t, mem).expect("next.")
	})
}

func TestCheckpointOnAFullDiskUsesTheReserve(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		mem, disk := vfs.NewCrashableMem(), &fullDisk{reserveHelps: true}
		f := open(t, disk.wrap(mem), 0, Options{})
		f.add("a.")
		settle()
		disk.full.Store(true)
		f.add("b.", "c.")
		f.expectHeld(true)
		must(t, f.Checkpoint(t.Context(), 2, []byte("state")))
		f.expectHeld(true) // appends must not eat the reserve's room
		if crashed := reopen(t, mem.CrashClone(vfs.CrashCloneCfg{})); string(crashed.state) != "state" || len(list(t, mem)) != 1 {
			t.Errorf("state %q, files %v", crashed.state, list(t, mem))
		}
		disk.full.Store(false)
		f.expectHeld(false)
		must(t, f.shut())
		reopen(t, mem).expect("c.")
	})
}

func TestCheckpointTooLargeForTheReserveTakesItsSegmentsRoom(t *testing.T) {
	mem := vfs.NewMem()
	var roomless atomic.Bool
	f := open(t, inject(mem, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWriteAt && strings.HasSuffix(op.Path, nextCheckpointName) {
			if _, err := mem.Stat(mem.PathJoin(walDir, segmentName(1))); err == nil || roomless.Load() {
				return syscall.ENOSPC
			}
		}
		return nil
	}), 0, Options{})
	f.add("a.")
	must(t, f.Checkpoint(t.Context(), 1, []byte("first")))
	roomless.Store(true)
	if err := f.Checkpoint(t.Context(), 1, []byte("second")); !errors.Is(err, diskspace.ErrFull) {
		t.Errorf("with no room at all: %v", err)
	}
	must(t, f.shut())
	if state := reopen(t, mem).state; string(state) != "first" {
		t.Errorf("state is %q", state)
	}
}

func TestOpensAndClosesOnAFullDisk(t *testing.T) {
	for _, roomReturns := range []bool{false, true} {
		bubble.Test(t, func(t *testing.T) {
			mem, _ := unfinishedLog(t)
			disk := &fullDisk{}
			disk.full.Store(true)
			f := open(t, disk.wrap(mem), 0, Options{Free: func(ctx context.Context) { <-ctx.Done() }})
			f.add("new.")
			f.expectHeld(true)
			disk.full.Store(!roomReturns)
			f.expectHeld(!roomReturns)
			must(t, f.shut())
			if again := reopen(t, mem); roomReturns {
				again.expect("b.", "new.")
			} else {
				again.expect("b.", "c")
			}
		})
	}
}

func TestHeldQueueKeepsTheCallersBytesOnceItsOwnBuffersRunOut(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		f := open(t, vfs.NewMem(), 1, Options{})
		payload := append(make([]byte, blockSize/2), noise(seeded(1), blockSize/2)...)
		for range 100 {
			_, err := f.tryAdd(payload, true)
			must(t, err)
		}
		f.expectHeld(true)
		if used := f.quota.Used(); used == 0 || used > maxBufferedBytes || f.dones[99].Load() != 0 {
			t.Errorf("%d bytes are buffered; Done of the last record ran %d times", used, f.dones[99].Load())
		}
	})
}

func TestFullDiskAtSyncIsAFailure(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		f := open(t, inject(vfs.NewMem(), func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileSyncData {
				return syscall.ENOSPC
			}
			return nil
		}), 0, Options{})
		f.add("a.")
		f.expectHeld(false)
		if _, err := f.tryAdd(nil, true); err == nil || errors.Is(err, diskspace.ErrFull) {
			t.Errorf("append after a failed sync: %v", err)
		}
	})
}
