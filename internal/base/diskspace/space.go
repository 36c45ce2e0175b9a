// Package diskspace keeps one account of the data directory, and a reserve for getting out of a full disk.
//
// Everything that writes there does so through one of three views of the file system, which differ in
// what they do when room runs out:
//
//	view      at the quota   on ENOSPC                           while the reserve is spent
//	Strict    ErrFull        ErrFull                             ErrFull
//	Reserved  writes         spends the reserve, then ErrFull    writes
//	Patient   writes         spends the reserve, then waits      writes
//
// The reserve is part of the quota, so Strict stops short of it by the reserve's size. Sizes are file
// lengths: directories and preallocated blocks are not counted, and a hard link counts as a copy.
package diskspace

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrFull is matched by the error of a write that found no room, on the disk or in the quota.
var ErrFull = errors.New("no room in data-dir")

// Compaction is the category of the files that Pebble writes when it compacts. Every view treats them as
// Reserved does: a compaction that waited for room would sit on what it had written so far.
const Compaction vfs.DiskWriteCategory = "pebble-compaction"

const (
	lockName = "LOCK"
	// Refused writes leave a little room unused, so Full reports true this close to the limit.
	maxSlack = 1 << 20
)

// Space is the account of one directory. It is safe for concurrent use.
type Space struct {
	fs      vfs.FS
	lock    io.Closer
	reserve *reserve
	quota   int64
	used    atomic.Int64

	interrupted chan struct{}
	interrupt   sync.Once
	closing     sync.Once
}

// Open makes and locks dir, and counts what it holds. A quota of zero sets no limit but the disk's.
// It succeeds on a full disk, with [Space.Full] true until there is room for the reserve.
func Open(fs vfs.FS, dir string, quota int64) (*Space, error) {
	if quota < 0 {
		return nil, fmt.Errorf("disk-quota %d is negative", quota)
	}
	if err := fs.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make data-dir: %w", err)
	}
	lock, err := fs.Lock(fs.PathJoin(dir, lockName))
	if err != nil {
		return nil, explainLockError(dir, err)
	}
	s := &Space{fs: fs, lock: lock, quota: quota, reserve: newReserve(fs, dir, quota), interrupted: make(chan struct{})}
	if err := s.count(dir); err != nil {
		return nil, errors.Join(fmt.Errorf("open data-dir %s: %w", dir, err), lock.Close())
	}
	return s, nil
}

func explainLockError(dir string, err error) error {
	var pathErr *os.PathError
	if errors.As(err, &pathErr) || isNoSpace(err) {
		return fmt.Errorf("make the lock file of data-dir %s: %w", dir, err)
	}
	return fmt.Errorf("data-dir %s is in use by another process (%w): stop that one, or set another data-dir", dir, err)
}

func (s *Space) count(dir string) error {
	// The length of an earlier run's reserve does not tell how much room it holds, so it is made anew.
	if err := s.reserve.remove(); err != nil {
		return err
	}
	used, err := treeSize(s.fs, dir)
	if err != nil {
		return err
	}
	s.used.Store(used)
	if err := s.reserve.create(); err != nil && !isNoSpace(err) {
		return fmt.Errorf("make the reserve: %w", err)
	}
	return nil
}

// Strict returns the view for writes that can wait. They fail with [ErrFull] and leave the reserve alone.
func (s *Space) Strict() vfs.FS { return &countedFS{s.fs, s, strict{s}} }

// Reserved returns the view for writes that lead to freeing space. They pass the quota and may spend
// the reserve, and fail with [ErrFull] only if that is not enough.
func (s *Space) Reserved() vfs.FS { return &countedFS{s.fs, s, reserved{s}} }

// Patient returns the view for a writer that cannot survive a full disk. Its writes pass the quota, may
// spend the reserve, and then wait for room until [Space.Interrupt].
func (s *Space) Patient() vfs.FS { return &countedFS{s.fs, s, patient{s}} }

// Full reports whether the quota is reached, give or take a sixteenth and at most 1 MiB, or the
// reserve is spent and cannot be made again.
func (s *Space) Full() bool { return !s.Fits(min(maxSlack, s.quota/16)) }

// Fits reports whether Strict would admit n more bytes now. The disk may still refuse them.
func (s *Space) Fits(n int64) bool { return s.reserve.ensure() && s.WithinQuota(s.used.Load()+n) }

// WithinQuota reports whether files of this size would leave room for the reserve.
func (s *Space) WithinQuota(used int64) bool { return s.quota == 0 || used <= s.quota-s.reserve.size }

// Used returns the bytes in the directory's files, without the reserve.
func (s *Space) Used() int64 { return s.used.Load() }

// Interrupt makes every patient wait, now and later, fail with [ErrFull].
func (s *Space) Interrupt() { s.interrupt.Do(func() { close(s.interrupted) }) }

// Close interrupts waits and unlocks the directory. The reserve stays, to hold its room for the next start.
func (s *Space) Close() (err error) {
	s.Interrupt()
	s.closing.Do(func() {
		s.reserve.close()
		err = s.lock.Close()
	})
	return err
}

func isNoSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
