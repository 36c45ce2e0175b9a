package sorter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

// The story that these tests cut short has one transaction for each timestamp from 2 to lastTS.
const (
	lastTS    = 13
	folder    = "data/sorter"
	blockSize = 3000
)

func tableAt(ts change.Timestamp) change.Name { return names[ts%2] }

func dataAt(ts change.Timestamp) []byte { return bytes.Repeat([]byte{byte(ts)}, blockSize) }

// openStore turns Pebble's wish to end the process into a panic, which fails the test.
func openStore(fs vfs.FS, quota *memquota.Quota) (*Store, error) {
	return Open(fs, folder, quota, zap.NewNop().WithOptions(zap.WithFatalHook(zapcore.WriteThenPanic)))
}

func appendAt(s *Sorter, ts change.Timestamp) {
	block := change.NewBlock(s.store.quota, blockSize)
	block.Span = &change.Span{From: boundary(ts - 1), To: boundary(ts), End: change.EndOf(ts)}
	block.Table, block.Rows, block.Data = &change.Table{Name: tableAt(ts)}, 1, append(block.Data, dataAt(ts)...)
	s.Append(tableAt(ts), block)
	block.Release()
	s.Resolve(boundary(ts))
}

// tell spills, persists, delivers, deletes and compacts, up to the first error. The first table is never
// delivered. It raises persisted to what must survive a crash.
func tell(t *testing.T, fs vfs.FS, persisted *atomic.Uint64) (err error) {
	quota := memquota.New(2 * blockSize)
	store, err := openStore(fs, quota)
	if err != nil {
		return err
	}
	s := store.Sorter("main")
	defer func() {
		s.Close()
		if err = errors.Join(err, store.Close()); quota.Used() != 0 {
			t.Errorf("%d bytes stay charged", quota.Used())
		}
	}()
	if err := s.Reset(boundary(1)); err != nil {
		return err
	}
	s.Cursor(names[0], boundary(1), func() {})
	moving := s.Cursor(names[1], boundary(1), func() {})
	for ts := change.Timestamp(2); ts <= lastTS; ts++ {
		appendAt(s, ts)
		if err := store.MakeRoom(t.Context()); err != nil {
			return err
		}
		if ts%4 != 1 {
			continue
		}
		moving.Advance(boundary(ts - 3))
		if err := errors.Join(s.Sweep(true), s.Persist(t.Context(), ts)); err != nil {
			return err
		}
		persisted.Store(uint64(ts))
		if ts == 9 {
			if err := store.Compact(t.Context()); err != nil {
				return err
			}
		}
	}
	return nil
}

var errNotRecovered = errors.New("nothing was recovered")

// readBack recovers through a timestamp. It ends the test if a table silently differs from the story after its floor.
func readBack(t *testing.T, fs vfs.FS, through change.Timestamp) (err error) {
	t.Helper()
	store, err := openStore(fs, memquota.New(0))
	if err != nil {
		return err
	}
	s := store.Sorter("main")
	defer func() {
		s.Close()
		err = errors.Join(err, store.Close())
	}()
	if recovered, err := s.Recover(boundary(through)); err != nil {
		return err
	} else if !recovered {
		return errNotRecovered
	}
	for _, name := range names[:2] {
		floor, err := strconv.Atoi(string(s.Floor(name)))
		if must(t, err); name == names[0] && floor != 1 {
			t.Fatalf("the floor of a table that was never delivered is %d", floor)
		}
		iterator := NewIterator([]Range{{Cursor: s.Cursor(name, change.Boundary{}, func() {}), After: change.EndOf(change.Timestamp(floor))}}, through)
		for ts := change.Timestamp(floor + 1); ts <= through; ts++ {
			if tableAt(ts) != name {
				continue
			}
			entries, err := iterator.Next(nil)
			if err != nil {
				return err
			}
			if len(entries) != 1 || !bytes.Equal(entries[0].Block.Data, dataAt(ts)) || entries[0].Block.Table.Name != name {
				t.Fatalf("%s does not have its block at %d", name, ts)
			}
			entries[0].Block.Release()
		}
	}
	return nil
}

// requireRecovery recovers twice, as after a crash during the first.
func requireRecovery(t *testing.T, fs *vfs.MemFS, persisted uint64, where string) {
	t.Helper()
	for range 2 {
		if err := readBack(t, fs, change.Timestamp(persisted)); err != nil && (persisted > 0 || !errors.Is(err, errNotRecovered)) {
			t.Fatalf("%s, with %d persisted: %v", where, persisted, err)
		}
	}
}

// newDisk has data-dir, as the engine makes it before the sorter opens.
func newDisk(t *testing.T) *vfs.MemFS {
	mem := vfs.NewCrashableMem()
	must(t, mem.MkdirAll("data", 0o700))
	root, err := mem.OpenDir("")
	must(t, err)
	must(t, errors.Join(root.Sync(), root.Close()))
	return mem
}

func inject(fs vfs.FS, fault func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(fault))
}

func TestCrashAtEachWrite(t *testing.T) {
	type crash struct {
		fs        *vfs.MemFS
		persisted uint64
		where     string
	}
	var mu sync.Mutex
	var crashes []crash
	var persisted atomic.Uint64
	mem, random := newDisk(t), rand.New(rand.NewPCG(1, 0))
	must(t, tell(t, inject(mem, func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		for _, percent := range []int{0, 50, 100} {
			if promised := persisted.Load(); op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
				left := mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: random})
				crashes = append(crashes, crash{left, promised, fmt.Sprintf("before %+v, keeping %d%%", op, percent)})
			}
		}
		return nil
	}), &persisted))
	if len(crashes) < 100 {
		t.Fatalf("the story is too tame: %d crashes", len(crashes))
	}
	for _, c := range crashes {
		requireRecovery(t, c.fs, c.persisted, c.where)
	}
}

// failEachCall runs a scenario with the first call failing, then the second, and so on until none is left.
// With lasting, all later writes fail too.
func failEachCall(t *testing.T, lasting bool, scenario func(faulty func(vfs.FS) vfs.FS, where string)) {
	for index := int64(1); ; index++ {
		var calls atomic.Int64
		scenario(func(fs vfs.FS) vfs.FS {
			return inject(fs, func(op errorfs.Op) error {
				if call := calls.Add(1); call == index || call > index && lasting && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
					return syscall.EIO
				}
				return nil
			})
		}, fmt.Sprintf("after call %d failed", index))
		if calls.Load() < index {
			if index < 20 {
				t.Fatalf("the scenario has only %d calls", index)
			}
			return
		}
	}
}

func TestEachCallOfWritingFails(t *testing.T) {
	for _, lasting := range []bool{false, true} {
		failEachCall(t, lasting, func(faulty func(vfs.FS) vfs.FS, where string) {
			mem := newDisk(t)
			var persisted atomic.Uint64
			if err := tell(t, faulty(mem), &persisted); err != nil && !strings.Contains(err.Error(), syscall.EIO.Error()) {
				t.Errorf("%s, the error does not name the cause: %v", where, err)
			}
			requireRecovery(t, mem.CrashClone(vfs.CrashCloneCfg{}), persisted.Load(), where)
		})
	}
}

func toldDisk(t *testing.T) *vfs.MemFS {
	mem := newDisk(t)
	must(t, tell(t, mem, new(atomic.Uint64)))
	return mem
}

func TestEachCallOfRecoveryFails(t *testing.T) {
	told := toldDisk(t)
	failEachCall(t, false, func(faulty func(vfs.FS) vfs.FS, where string) {
		mem := told.CrashClone(vfs.CrashCloneCfg{})
		if err := readBack(t, faulty(mem), lastTS); errors.Is(err, errNotRecovered) {
			t.Fatalf("%s, the files were given up", where)
		}
		requireRecovery(t, mem, lastTS, where)
	})
}

// A flipped byte may cost the backlog, which the source still has. It must not keep the process from starting.
func TestFlippedBytesAreHarmlessOrMendedByTheNextStart(t *testing.T) {
	told := toldDisk(t)
	files, err := told.List(folder)
	must(t, err)
	noticed := 0
	for _, name := range files {
		path := told.PathJoin(folder, name)
		file, err := told.Open(path)
		must(t, err)
		content, err := io.ReadAll(file)
		must(t, errors.Join(err, file.Close()))
		// From the end, where a table has its index and footer, in ever larger steps.
		for back := 1; back <= len(content); back += 1 + back/2 {
			mem, offset := told.CrashClone(vfs.CrashCloneCfg{}), len(content)-back
			file, err := mem.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
			must(t, err)
			_, err = file.WriteAt([]byte{content[offset] ^ 1<<(offset%8)}, int64(offset))
			must(t, errors.Join(err, file.Close()))
			first := readBack(t, mem, lastTS)
			if first == nil {
				continue
			}
			noticed++
			if second := readBack(t, mem, lastTS); !errors.Is(second, errNotRecovered) {
				t.Errorf("%s, byte %d: %v; at the next start: %v", name, offset, first, second)
			}
		}
	}
	if noticed < 20 {
		t.Errorf("only %d flips were noticed", noticed)
	}
}

func TestMissingFilesAreMendedByTheStart(t *testing.T) {
	told := toldDisk(t)
	files, err := told.List(folder)
	must(t, err)
	for _, kind := range []string{"MANIFEST-", ".sst"} {
		mem := told.CrashClone(vfs.CrashCloneCfg{})
		for _, name := range files {
			if strings.Contains(name, kind) && !strings.HasPrefix(name, "marker.") {
				must(t, mem.Remove(mem.PathJoin(folder, name)))
			}
		}
		if err := readBack(t, mem, lastTS); !errors.Is(err, errNotRecovered) {
			t.Errorf("without %s: %v", kind, err)
		}
	}
}

// shrinking is a disk whose free space a test sets.
type shrinking struct {
	vfs.FS
	free atomic.Uint64
}

func (s *shrinking) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{TotalBytes: 1 << 30, AvailBytes: s.free.Load()}, nil
}

func TestFullDiskRefusesSpillsAndCompactionsButNotDeletions(t *testing.T) {
	var full atomic.Bool
	disk := &shrinking{FS: inject(newDisk(t), func(op errorfs.Op) error {
		if full.Load() && op.Kind == errorfs.OpFileWrite {
			return syscall.ENOSPC
		}
		return nil
	})}
	space, err := diskspace.Open(disk, "data", 0)
	must(t, err)
	defer space.Close()
	store, err := openStore(space.Patient(), memquota.New(0))
	must(t, err)
	defer store.Close()
	s := store.Sorter("main")
	defer s.Close()
	must(t, s.Reset(boundary(1)))
	s.Cursor(names[0], boundary(1), func() {})

	appendAt(s, 2)
	if err := store.MakeRoom(t.Context()); !errors.Is(err, ErrNoRoom) || !store.Cramped() {
		t.Fatalf("a spill to a full disk gives %v", err)
	}
	if tables, err := s.DiskUsage(); err != nil || len(tables) != 1 || tables[0].Bytes < blockSize {
		t.Fatalf("the backlog that cannot be spilled shows as %+v, %v", tables, err)
	}
	must(t, errors.Join(s.Discard(names[0]), s.Persist(t.Context(), 2), store.MakeRoom(t.Context())))

	disk.free.Store(1 << 29)
	s.Cursor(names[0], boundary(2), func() {})
	appendAt(s, 4)
	must(t, s.Persist(t.Context(), 4))
	full.Store(true)
	if err := store.Compact(t.Context()); !errors.Is(err, ErrNoRoom) {
		t.Fatalf("a compaction on a full disk gives %v", err)
	}
	full.Store(false)
	must(t, store.Compact(t.Context()))
}
