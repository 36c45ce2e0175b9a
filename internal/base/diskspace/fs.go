package diskspace

import (
	"errors"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// countedFS is a view: it keeps the account through every call that makes or frees bytes.
type countedFS struct {
	vfs.FS
	space  *Space
	policy policy
}

func (c *countedFS) Unwrap() vfs.FS { return c.FS }

func (c *countedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	// Removing first keeps the account right when only the creation fails.
	if err := c.Remove(name); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	if category == Compaction {
		c = &countedFS{c.FS, c.space, reserved{c.space}}
	}
	return c.open(0, func() (vfs.File, error) { return c.FS.Create(name, category) })
}

// GetDiskUsage counts the reserve as available to the views that may spend it.
func (c *countedFS) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	usage, err := c.FS.GetDiskUsage(path)
	if _, spares := c.policy.(strict); !spares && c.space.reserve.present.Load() {
		usage.AvailBytes += uint64(c.space.reserve.size)
	}
	return usage, err
}

func (c *countedFS) OpenReadWrite(name string, category vfs.DiskWriteCategory, opts ...vfs.OpenOption) (vfs.File, error) {
	size, err := treeSize(c.FS, name)
	if err != nil {
		return nil, err
	}
	return c.open(size, func() (vfs.File, error) { return c.FS.OpenReadWrite(name, category, opts...) })
}

func (c *countedFS) OpenDir(name string) (vfs.File, error) {
	return c.open(0, func() (vfs.File, error) { return c.FS.OpenDir(name) })
}

func (c *countedFS) ReuseForWrite(oldname, newname string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := c.Rename(oldname, newname); err != nil {
		return nil, err
	}
	return c.OpenReadWrite(newname, category)
}

func (c *countedFS) open(size int64, open func() (vfs.File, error)) (vfs.File, error) {
	var f vfs.File
	err := c.policy.attempt(func() (err error) {
		f, err = open()
		return err
	})
	if err != nil {
		return nil, err
	}
	return &countedFile{File: f, view: c, size: size}, nil
}

func (c *countedFS) MkdirAll(dir string, perm os.FileMode) error {
	return c.policy.attempt(func() error { return c.FS.MkdirAll(dir, perm) })
}

func (c *countedFS) Link(oldname, newname string) error {
	size, err := treeSize(c.FS, oldname)
	if err != nil {
		return err
	}
	if err := c.policy.admit(size); err != nil {
		return err
	}
	if err = c.policy.attempt(func() error { return c.FS.Link(oldname, newname) }); err != nil {
		c.space.used.Add(-size)
	}
	return err
}

func (c *countedFS) Rename(oldname, newname string) error {
	if oldname == newname {
		return c.FS.Rename(oldname, newname)
	}
	return c.freeing(newname, func() error { return c.FS.Rename(oldname, newname) })
}

func (c *countedFS) Remove(name string) error {
	return c.freeing(name, func() error { return c.FS.Remove(name) })
}

func (c *countedFS) RemoveAll(name string) error {
	before, err := treeSize(c.FS, name)
	if err != nil {
		return err
	}
	var left int64
	if err = c.policy.attempt(func() error { return c.FS.RemoveAll(name) }); err != nil {
		var countErr error
		if left, countErr = treeSize(c.FS, name); countErr != nil {
			return errors.Join(err, countErr)
		}
	}
	c.space.used.Add(left - before)
	return err
}

// freeing runs op, which does away with what is at name either wholly or not at all.
func (c *countedFS) freeing(name string, op func() error) error {
	size, err := treeSize(c.FS, name)
	if err != nil {
		return err
	}
	if err := c.policy.attempt(op); err != nil {
		return err
	}
	c.space.used.Add(-size)
	return nil
}

// treeSize returns the length of the file at path, or of all files under it, or zero if nothing is there.
func treeSize(fs vfs.FS, path string) (int64, error) {
	info, err := fs.Stat(path)
	if errors.Is(err, os.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	if !info.IsDir() {
		return info.Size(), nil
	}
	names, err := fs.List(path)
	if errors.Is(err, os.ErrPermission) {
		return 0, nil // not ours, like the lost+found of a volume
	}
	if err != nil {
		return 0, err
	}
	var total int64
	for _, name := range names {
		size, err := treeSize(fs, fs.PathJoin(path, name))
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, nil
}
