package sorter

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"
)

const (
	// damageMark names the file that tells the next start to begin without the others.
	damageMark = "DAMAGED"
	// afterDamage gives both outcomes, since the sources that share a store may differ in that.
	afterDamage = "what they held is read from the source again, except under slot-follows: wal, where it is lost and its tables stop until `tailrace resync`"
)

var errDamaged = errors.New("damaged")

// explainOpen says why Pebble did not open. Most of its complaints about what the files hold have no type, so
// damage is whatever neither the file system nor a later release accounts for. That includes files that it misses:
// it takes a damaged end of its manifest for a torn write, and goes back to an older list. A crash while it first
// creates its files can also leave it without one.
func (s *Store) explainOpen(err error) error {
	if !isRefusal(err) {
		format, readErr := atomicfs.ReadMarker(s.disk, s.dir, "format-version")
		if number, _ := strconv.Atoi(format); number > int(pebble.FormatNewest) {
			return fmt.Errorf("%s has Pebble's format %d and this Tailrace reads up to %d; run the release that wrote it, or a later one",
				s.dir, number, pebble.FormatNewest)
		}
		if !isRefusal(readErr) {
			return fmt.Errorf("%s is %w: %w", s.dir, errDamaged, err)
		}
		err = readErr
	}
	return fmt.Errorf("open the sorter's files in %s: %w; see to the disk, the permissions or the other process, and start again", s.dir, err)
}

// isRefusal reports whether the file system failed any call behind err, other than for a missing file.
func isRefusal(err error) bool {
	switch e := err.(type) { //nolint:errorlint // errors.As would stop at the first of several
	case syscall.Errno, *fs.PathError:
		return !errors.Is(e, fs.ErrNotExist)
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(e.Unwrap(), isRefusal)
	case interface{ Unwrap() error }:
		return isRefusal(e.Unwrap())
	}
	return false
}

func (s *Store) markDamaged(info pebble.DataCorruptionInfo) {
	if !s.disk.fail(fmt.Errorf("%s is %w (%w); start again, which deletes the sorter's files; %s", info.Path, errDamaged, info.Details, afterDamage)) {
		return
	}
	// Without the mark the next start merely finds the damage again.
	if mark, err := s.disk.FS.Create(s.disk.PathJoin(s.dir, damageMark), vfs.WriteCategoryUnspecified); err == nil {
		_ = mark.Close()
	}
}
