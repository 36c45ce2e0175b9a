package sorter

import (
	"errors"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
)

// compactionPause stands in for the back-off that Pebble lacks.
const compactionPause = 250 * time.Millisecond

// disk keeps failed writes from Pebble, which would end the process or try again for ever. From the first
// failure on, writes seem to succeed and change nothing. The files thus stay as a crash would have left them,
// and the store reports the failure in place of anything that Pebble says.
type disk struct {
	vfs.FS
	cause atomic.Pointer[error]
}

// fail reports whether this is the first failure.
func (d *disk) fail(cause error) bool { return d.cause.CompareAndSwap(nil, &cause) }

func (d *disk) failure() error {
	if cause := d.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// change runs a call that writes, unless one has failed.
func (d *disk) change(call func() error) error {
	if d.failure() == nil {
		if err := call(); err != nil {
			d.fail(err)
		}
	}
	return nil
}

// compact is like change, but lets Pebble know of a full disk, so that it deletes what it has written.
func (d *disk) compact(call func() error) (full error) {
	_ = d.change(func() error { // it returns nil
		err := call()
		if errors.Is(err, diskspace.ErrFull) {
			time.Sleep(compactionPause)
			full, err = ErrNoRoom, nil
		}
		return err
	})
	return full
}

func (d *disk) Unwrap() vfs.FS { return d.FS }

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f := &diskFile{File: vfs.NewMemFile(nil), change: d.change}
	if category == diskspace.Compaction {
		f.change = d.compact
	}
	return f, f.change(func() error {
		created, err := d.FS.Create(name, category)
		if err == nil {
			f.File = created
		}
		return err
	})
}

// Lock gives its error a type, so that a lock that is held is not taken for damage.
func (d *disk) Lock(name string) (io.Closer, error) {
	lock, err := d.FS.Lock(name)
	if err != nil {
		return nil, &fs.PathError{Op: "lock", Path: name, Err: err}
	}
	return lock, nil
}

func (d *disk) OpenDir(name string) (vfs.File, error) {
	dir, err := d.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &diskFile{File: dir, change: d.change}, nil
}

func (d *disk) Rename(oldname, newname string) error {
	return d.change(func() error { return d.FS.Rename(oldname, newname) })
}

func (d *disk) Remove(name string) error {
	return d.change(func() error {
		if err := d.FS.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// diskFile has the calls by which Pebble writes a file.
type diskFile struct {
	vfs.File
	change func(func() error) error
}

func (f *diskFile) Write(p []byte) (int, error) {
	err := f.change(func() error {
		_, err := f.File.Write(p)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *diskFile) Sync() error     { return f.change(f.File.Sync) }
func (f *diskFile) SyncData() error { return f.change(f.File.SyncData) }

func (f *diskFile) SyncTo(length int64) (fullSync bool, err error) {
	err = f.change(func() (err error) {
		fullSync, err = f.File.SyncTo(length)
		return err
	})
	return fullSync, err
}

func (f *diskFile) Close() error {
	err := f.File.Close()
	return f.change(func() error { return err })
}
