package diskspace

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	reserveName    = "RESERVE"
	maxReserveSize = 32 << 20
	// remakeInterval keeps callers that poll a full disk from trying to allocate each time.
	remakeInterval = 50 * time.Millisecond
)

// reserve is a file that holds room on the disk, to be deleted when that room is needed.
type reserve struct {
	fs        vfs.FS
	dir, path string
	size      int64
	present   atomic.Bool

	mu       sync.Mutex // held while the file is made or deleted, but never by a write that has room
	spenders int        // writes that are using the room now
	lastTry  time.Time
	closed   bool
}

func newReserve(fs vfs.FS, dir string, quota int64) *reserve {
	size := int64(maxReserveSize)
	if quota > 0 {
		size = min(size, quota/8)
	}
	if usage, err := fs.GetDiskUsage(dir); err == nil && usage.TotalBytes > 0 {
		size = int64(min(uint64(size), usage.TotalBytes/8))
	}
	return &reserve{fs: fs, dir: dir, path: fs.PathJoin(dir, reserveName), size: max(size, 1)}
}

// remove deletes the file, if there is one.
func (r *reserve) remove() error {
	if err := r.fs.Remove(r.path); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// ensure reports whether the reserve is there, after making it again if room has returned.
func (r *reserve) ensure() bool {
	if r.present.Load() {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.present.Load() || r.closed || r.spenders > 0 || time.Since(r.lastTry) < remakeInterval {
		return r.present.Load()
	}
	r.lastTry = time.Now()
	return r.create() == nil
}

func (r *reserve) create() error {
	// An allocation that is bound to fail would take the last free blocks from others meanwhile.
	if usage, err := r.fs.GetDiskUsage(r.dir); err == nil && usage.TotalBytes > 0 && usage.AvailBytes < uint64(r.size) {
		return syscall.ENOSPC
	}
	f, err := r.fs.Create(r.path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if err := errors.Join(allocate(f, r.size), f.Close()); err != nil {
		return errors.Join(err, r.fs.Remove(r.path))
	}
	r.present.Store(true)
	return nil
}

func allocate(f vfs.File, size int64) error {
	// Outside Linux, Preallocate on a real file succeeds without doing anything.
	if runtime.GOOS == "linux" || f.Fd() == vfs.InvalidFd {
		if err := f.Preallocate(0, size); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	filler := make([]byte, min(size, 256<<10))
	for ; size > 0; size -= int64(len(filler)) {
		if _, err := f.Write(filler[:min(size, int64(len(filler)))]); err != nil {
			return err
		}
	}
	return nil
}

// spend deletes the file, and keeps it from being made again until finished is called.
func (r *reserve) spend() (finished func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spenders++
	// If the file cannot be deleted, the caller's next try reports the full disk.
	if r.present.Load() && !r.closed && r.remove() == nil {
		r.present.Store(false)
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.spenders--
		r.lastTry = time.Now()
	}
}

func (r *reserve) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
}
