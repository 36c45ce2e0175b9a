package wal

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tailrace-cdc/tailrace/internal/base/bubble"
	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
)

type crash struct {
	fs      *vfs.MemFS
	durable int64
	where   string
}

// crashesOf returns what a crash before each of run's writing calls would leave, with unsynced data
// dropped, torn or kept.
func crashesOf(mem *vfs.MemFS, seed uint64, durable *atomic.Int64, run func(vfs.FS)) []crash {
	var mu sync.Mutex
	var crashes []crash
	rng := seeded(seed)
	record := func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			for _, percent := range []int{0, 50, 100} {
				crashes = append(crashes, crash{
					durable: durable.Load(),
					fs:      mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rng}),
					where:   fmt.Sprintf("seed %d, before %+v, keeping %d%%", seed, op, percent),
				})
			}
		}
		return nil
	}
	run(inject(mem, record))
	return crashes
}

func TestCrashAtEachWrite(t *testing.T) {
	for seed := range uint64(3) {
		bubble.Test(t, func(t *testing.T) {
			rng := seeded(seed)
			h := newHistory(rng, 40, 12_000)
			var durable atomic.Int64
			crashes := crashesOf(vfs.NewCrashableMem(), seed, &durable, func(fs vfs.FS) {
				f := open(t, fs, 0, Options{SegmentSize: 16 << 10})
				must(t, errors.Join(h.play(f, rng, &durable), f.shut()))
			})
			if len(crashes) < 100 || durable.Load() == 0 {
				t.Fatalf("the history is too tame: %d crashes, durable %d", len(crashes), durable.Load())
			}
			for _, c := range crashes {
				if whole, damage := h.checkRecovery(t, c.fs); whole < c.durable || damage != nil {
					t.Fatalf("%s: reached %d of %d durable records, damage %v", c.where, whole, c.durable, damage)
				}
			}
		})
	}
}

// unfinishedLog returns a log with a checkpoint, an unfinished transaction and a hole, and its history.
func unfinishedLog(t *testing.T) (*vfs.MemFS, history) {
	fs := vfs.NewCrashableMem()
	f := open(t, fs, 0, Options{})
	f.add("a.")
	must(t, errors.Join(f.Checkpoint(t.Context(), 1, []byte("1")), f.shut()))
	writeFile(t, fs, segmentName(2), layOut(2, scripted{3, 1, "c"}, scripted{5, 1, "e."}))
	writeFile(t, fs, segmentName(3), layOut(3, scripted{2, 1, "b."}))
	return fs, history{[][]byte{[]byte("a."), []byte("b."), []byte("c")}, []bool{true, true, false}}
}

func TestCrashAtEachWriteOfRecovery(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		mem, h := unfinishedLog(t)
		var durable atomic.Int64
		durable.Store(1)
		for _, c := range crashesOf(mem, 1, &durable, func(fs vfs.FS) { reopen(t, fs) }) {
			if whole, damage := h.checkRecovery(t, c.fs); whole < c.durable || damage != nil {
				t.Fatalf("%s: reached %d, damage %v", c.where, whole, damage)
			}
		}
	})
}

// failEachCall runs scenario with the first call failing, then the second, and so on until none is left.
func failEachCall(t *testing.T, cause error, scenario func(t *testing.T, faulty func(vfs.FS) vfs.FS)) {
	for index, fired := int64(1), true; fired && !t.Failed(); index++ {
		var calls atomic.Int64
		bubble.Test(t, func(t *testing.T) {
			scenario(t, func(fs vfs.FS) vfs.FS {
				return inject(fs, func(errorfs.Op) error {
					if calls.Add(1) == index {
						return cause
					}
					return nil
				})
			})
		})
		if fired = calls.Load() >= index; t.Failed() || !fired && index < 20 {
			t.Fatalf("with call %d failing with %v", index, cause)
		}
	}
}

func TestEachCallOfWritingFails(t *testing.T) {
	for _, cause := range []error{syscall.EIO, syscall.ENOSPC} {
		h := newHistory(seeded(4), 30, 6000)
		failEachCall(t, cause, func(t *testing.T, faulty func(vfs.FS) vfs.FS) {
			mem := vfs.NewCrashableMem()
			var durable atomic.Int64
			if f, err := tryOpen(t, faulty(mem), 0, Options{SegmentSize: 4 << 10}); err == nil {
				playErr := h.play(f, seeded(4), &durable)
				settle()
				_, appendErr := f.tryAdd(nil, false)
				closeErr := f.shut()
				if playErr != nil && !errors.Is(playErr, diskspace.ErrFull) && (appendErr == nil || closeErr == nil) {
					t.Fatalf("%v did not stick: append %v, close %v", playErr, appendErr, closeErr)
				}
				if errors.Is(cause, syscall.ENOSPC) {
					durable.Store(0) // a checkpoint may have passed held appends
				}
				if playErr == nil && closeErr == nil {
					durable.Store(int64(len(h.payloads)))
				}
			}
			// The probe above is an empty, unfinished record.
			probed := history{append(h.payloads[:30:30], nil), append(h.ends[:30:30], false)}
			if whole, damage := probed.checkRecovery(t, mem.CrashClone(vfs.CrashCloneCfg{})); whole < durable.Load() || damage != nil {
				t.Fatalf("reached %d of %d durable records, damage %v", whole, durable.Load(), damage)
			}
		})
	}
}

func TestEachCallOfRecoveryFails(t *testing.T) {
	failEachCall(t, syscall.EIO, func(t *testing.T, faulty func(vfs.FS) vfs.FS) {
		mem, h := unfinishedLog(t)
		if f, err := tryOpen(t, faulty(mem), 0, Options{}); err == nil {
			f.expect("b.", "c")
			must(t, f.shut())
		}
		if whole, damage := h.checkRecovery(t, mem); whole != 2 || damage != nil {
			t.Fatalf("reached %d, damage %v", whole, damage)
		}
	})
}

func TestEachFlippedByteIsHarmlessOrReported(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		h := newHistory(seeded(5), 10, 100)
		h.payloads[6], h.ends[1] = make([]byte, minCompressedSize), true
		mem := vfs.NewCrashableMem()
		f := open(t, mem, 0, Options{SegmentSize: 200})
		for i, payload := range h.payloads {
			_, err := f.tryAdd(payload, h.ends[i])
			must(t, err)
		}
		must(t, f.Checkpoint(t.Context(), 2, []byte("2")))
		h.payloads, h.ends = append(h.payloads, []byte("last.")), append(h.ends, true)
		f.add("last.")
		must(t, f.shut())

		for _, name := range list(t, mem) {
			for offset := range readFile(t, mem, name) {
				fs := mem.CrashClone(vfs.CrashCloneCfg{})
				b := readFile(t, fs, name)
				b[offset] ^= 1 << (offset % 8)
				writeFile(t, fs, name, b)
				whole, damage := h.checkRecovery(t, fs)
				if lost := whole < int64(len(h.payloads)); lost != (damage != nil) || name != checkpointName && whole < 2 {
					t.Fatalf("%s, byte %d: reached %d, damage %v", name, offset, whole, damage)
				}
			}
		}
	})
}
