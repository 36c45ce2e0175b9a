package diskspace

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/tailrace-cdc/tailrace/internal/base/bubble"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openSpace(t *testing.T, fs vfs.FS, dir string, quota int64) *Space {
	t.Helper()
	s, err := Open(fs, dir, quota)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func content(n int) []byte { return bytes.Repeat([]byte("0123456"), n/7+1)[:n] }

func put(fs vfs.FS, name string, n int) error {
	f, err := fs.Create(name, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = f.Write(content(n))
	return errors.Join(err, f.Close())
}

// smallDisk has room for diskSize bytes, and like a real one writes as much as fits.
type smallDisk struct {
	vfs.FS
	mu    sync.Mutex
	files map[string]int64
}

const diskSize = 8000 // so the reserve is 1000

func newSmallDisk() *smallDisk { return &smallDisk{FS: vfs.NewMem(), files: map[string]int64{}} }

func (d *smallDisk) take(name string, n int64) (int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	free := int64(diskSize)
	for _, size := range d.files {
		free -= size
	}
	if d.files[name] += min(n, free); n > free {
		return free, syscall.ENOSPC
	}
	return n, nil
}

func (d *smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{TotalBytes: diskSize, AvailBytes: diskSize}, nil // a lie that only trying reveals
}

func (d *smallDisk) Remove(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.files, name)
	return d.FS.Remove(name)
}

func (d *smallDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := d.FS.Create(name, category)
	return smallFile{f, d, name}, err
}

type smallFile struct {
	vfs.File
	disk *smallDisk
	name string
}

func (f smallFile) Preallocate(_, length int64) error {
	_, err := f.disk.take(f.name, length)
	return err
}

func (f smallFile) Write(p []byte) (int, error) {
	room, full := f.disk.take(f.name, int64(len(p)))
	n, err := f.File.Write(p[:room])
	return n, errors.Join(full, err)
}

func TestAccountFollowsEveryCall(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, vfs.Default.MkdirAll("data/sub", 0o700))
	must(t, put(vfs.Default, "data/sub/old", 100))
	s := openSpace(t, vfs.Default, "data", 0)
	fs := s.Patient()
	writeAt := func(offset int64) func(vfs.File, error) error {
		return func(f vfs.File, err error) error {
			must(t, err)
			_, err = f.WriteAt(content(10), offset)
			return errors.Join(err, f.Close())
		}
	}
	expect := func(want int64, err error) {
		t.Helper()
		must(t, err)
		if s.Used() != want {
			t.Fatalf("used is %d, want %d", s.Used(), want)
		}
	}
	expect(100, nil)
	expect(150, put(fs, "data/a", 50))
	expect(120, put(fs, "data/a", 20))
	expect(125, writeAt(15)(fs.OpenReadWrite("data/a", "")))
	expect(125, writeAt(0)(fs.ReuseForWrite("data/a", "data/b", "")))
	expect(150, fs.Link("data/b", "data/sub/c"))
	expect(50, fs.Rename("data/b", "data/sub/old"))
	expect(25, fs.Remove("data/sub/c"))
	expect(0, fs.RemoveAll("data/sub"))
}

func TestSecondOpenIsRefusedUntilClose(t *testing.T) {
	dir := t.TempDir()
	first := openSpace(t, vfs.Default, dir, 0)
	if _, err := Open(vfs.Default, dir, 0); err == nil || !strings.Contains(err.Error(), "in use by another process") {
		t.Fatalf("second open: %v", err)
	}
	must(t, first.Close())
	if s := openSpace(t, vfs.Default, dir, 0); s.Used() != 0 || s.Full() {
		t.Errorf("reopened with %d bytes used, full %t", s.Used(), s.Full())
	}
}

func TestQuotaRefusesOnlyStrict(t *testing.T) {
	s := openSpace(t, vfs.NewMem(), "data", 8000)
	must(t, put(s.Strict(), "data/a", 7000))
	if err := put(s.Strict(), "data/b", 1); !errors.Is(err, ErrFull) || !s.Full() || s.Used() != 7000 {
		t.Fatalf("at the quota: %v, full %t, used %d", err, s.Full(), s.Used())
	}
	must(t, put(s.Reserved(), "data/b", 2000))
	must(t, put(s.Patient(), "data/c", 2000))
	must(t, s.Strict().Remove("data/a"))
	if s.Full() || !s.Fits(3000) || s.Fits(3001) {
		t.Errorf("after freeing: full %t, used %d", s.Full(), s.Used())
	}
}

func TestReserveIsSpentOnlyForFreeingAndComesBack(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		s := openSpace(t, newSmallDisk(), "data", 0)
		if err := put(s.Strict(), "data/a", diskSize); !errors.Is(err, ErrFull) || s.Used() != 7000 {
			t.Fatalf("filling the disk: %v, used %d", err, s.Used())
		}
		must(t, put(s.Reserved(), "data/b", 600))
		time.Sleep(time.Second)
		if err := put(s.Strict(), "data/c", 1); !errors.Is(err, ErrFull) || !s.Full() {
			t.Fatalf("with the reserve spent: %v, full %t", err, s.Full())
		}
		if err := put(s.Reserved(), "data/c", 600); !errors.Is(err, ErrFull) {
			t.Fatalf("past the reserve: %v", err)
		}
		must(t, s.Strict().Remove("data/a"))
		time.Sleep(time.Second)
		if s.Full() {
			t.Fatal("still full after freeing")
		}
		if err := put(s.Strict(), "data/a", diskSize); !errors.Is(err, ErrFull) || s.Used() != 7000 {
			t.Fatalf("filling the disk again: %v, used %d", err, s.Used())
		}
	})
}

func TestPatientWriteWaitsForRoomOrInterrupt(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		disk := newSmallDisk()
		s := openSpace(t, disk, "data", 0)
		must(t, put(s.Strict(), "data/a", 6000))
		result := make(chan error, 1)
		waitingPut := func(name string) {
			go func() { result <- put(s.Patient(), name, 5000) }()
			time.Sleep(time.Minute)
			if len(result) != 0 || !s.Full() {
				t.Fatalf("the write did not wait; full %t", s.Full())
			}
		}
		waitingPut("data/b")
		must(t, s.Strict().Remove("data/a"))
		must(t, <-result)
		f, err := disk.Open("data/b")
		must(t, err)
		got, err := io.ReadAll(f)
		must(t, errors.Join(err, f.Close()))
		if !bytes.Equal(got, content(5000)) || s.Used() != 5000 {
			t.Fatalf("the resumed write left %d bytes, not as given; used %d", len(got), s.Used())
		}

		waitingPut("data/c")
		s.Interrupt()
		if err := <-result; !errors.Is(err, ErrFull) || s.Used() != diskSize {
			t.Errorf("interrupted write: %v, used %d", err, s.Used())
		}
	})
}

func TestOpensOnAFullDisk(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		disk := newSmallDisk()
		must(t, put(disk, "elsewhere", diskSize))
		s := openSpace(t, disk, "data", 0)
		if !s.Full() {
			t.Fatal("not full")
		}
		must(t, disk.Remove("elsewhere"))
		time.Sleep(time.Second)
		must(t, put(s.Strict(), "data/a", 100))
	})
}
