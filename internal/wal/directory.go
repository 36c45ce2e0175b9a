package wal

import (
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
	"github.com/tailrace-cdc/tailrace/internal/base/failpoint"
)

// directory makes, replaces and deletes a log's files.
type directory struct {
	space            *diskspace.Space
	strict, reserved vfs.FS
	path             string

	segments       []*segment // by rising number
	lastNumber     uint64
	checkpointSize int64 // zero if there is no checkpoint
	size           atomic.Int64
}

func newDirectory(space *diskspace.Space, path string) *directory {
	return &directory{space: space, strict: space.Strict(), reserved: space.Reserved(), path: path}
}

func (d *directory) pathOf(name string) string { return d.strict.PathJoin(d.path, name) }

// load makes the directory durable as it stands, and lists its segments.
func (d *directory) load() error {
	if err := d.reserved.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	if err := errors.Join(d.remove(nextCheckpointName), d.sync(), d.syncAncestors()); err != nil {
		return err
	}
	names, err := d.strict.List(d.path)
	if err != nil {
		return err
	}
	var numbers []uint64
	for _, name := range names {
		if number, ok := parseSegmentName(name); ok {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	for _, number := range numbers {
		d.segments = append(d.segments, &segment{number: number})
		d.lastNumber = number
	}
	return nil
}

func (d *directory) sync() error { return syncDir(d.strict, d.path) }

// syncAncestors goes up until a directory is not ours to sync, and so was not made by us.
func (d *directory) syncAncestors() error {
	for dir := d.path; dir != d.strict.PathDir(dir); {
		dir = d.strict.PathDir(dir)
		err := syncDir(d.strict, dir)
		if errors.Is(err, os.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) {
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func syncDir(fs vfs.FS, path string) error {
	dir, err := fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (d *directory) remove(name string) error {
	if err := d.reserved.Remove(d.pathOf(name)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// createSegment begins the next segment, with first as its first frame if that is not nil.
func (d *directory) createSegment(fs vfs.FS, first *skip) (*segmentWriter, error) {
	s := &segment{number: d.lastNumber + 1}
	header := fileHeader{version: formatVersion}
	if d.checkpointSize > 0 {
		header.flags |= flagAfterCheckpoint
	}
	head := header.appendTo(nil)
	if first != nil {
		head = frameHeader{kind: kindSkip, lsn: first.lsn, safe: first.keep}.appendTo(head, place{s.number, fileHeaderSize})
		s.highest = first.lsn
	}
	file, err := fs.OpenReadWrite(d.pathOf(segmentName(s.number)), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	w := &segmentWriter{segment: s, files: d, file: file}
	if err := w.write(head); err != nil {
		d.size.Add(-s.size)
		return nil, errors.Join(err, file.Close(), d.remove(segmentName(s.number)))
	}
	d.segments, d.lastNumber = append(d.segments, s), s.number
	return w, nil
}

// removeSegmentsThrough deletes the segments with no LSN above through. None may be open. The deletion
// needs no sync, since replay passes over what a checkpoint covers.
func (d *directory) removeSegmentsThrough(through LSN) (err error) {
	d.segments = slices.DeleteFunc(d.segments, func(s *segment) bool {
		if err != nil || s.highest > through {
			return false
		}
		if err = d.remove(segmentName(s.number)); err != nil {
			return false
		}
		d.size.Add(-s.size)
		return true
	})
	return err
}

// removeAll empties the log. The checkpoint goes last: a crash must not leave segments that look complete without it.
func (d *directory) removeAll() error {
	if err := d.removeSegmentsThrough(maxLSN); err != nil {
		return err
	}
	if err := d.sync(); err != nil {
		return err
	}
	if err := d.remove(checkpointName); err != nil {
		return err
	}
	d.setCheckpointSize(0)
	return d.sync()
}

func (d *directory) setCheckpointSize(size int64) {
	d.size.Add(size - d.checkpointSize)
	d.checkpointSize = size
}

func (d *directory) replaceCheckpoint(through LSN, state []byte, crc uint32) error {
	head := fileHeader{version: formatVersion}.appendTo(nil)
	head = frameHeader{kind: kindCheckpoint, crc: crc, length: int64(len(state)), lsn: through, safe: through}.
		appendTo(head, place{checkpointNumber, fileHeaderSize})

	err := d.installCheckpoint(head, state)
	if errors.Is(err, diskspace.ErrFull) {
		// Otherwise nothing could ever be freed. See invariant 6.
		if err := d.removeSegmentsThrough(through); err != nil {
			return err
		}
		err = d.installCheckpoint(head, state)
	}
	if err != nil {
		return err
	}
	d.setCheckpointSize(int64(len(head) + len(state)))
	return errors.Join(syncDir(d.reserved, d.path), failpoint.Hit("wal/after-checkpoint"))
}

func (d *directory) installCheckpoint(head, state []byte) error {
	next := d.pathOf(nextCheckpointName)
	file, err := d.reserved.OpenReadWrite(next, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(head, 0); err == nil {
		_, err = file.WriteAt(state, int64(len(head)))
	}
	if err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close(), failpoint.Hit("wal/mid-checkpoint")); err == nil {
		err = d.reserved.Rename(next, d.pathOf(checkpointName))
	}
	if err != nil {
		return errors.Join(err, d.remove(nextCheckpointName))
	}
	return nil
}
