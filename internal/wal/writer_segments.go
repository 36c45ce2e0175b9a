package wal

import (
	"errors"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
)

// writeSkip makes the replay's skip record durable, before the writer runs. If there is no room even in
// the reserve, the record stays pending, and still precedes every new one.
func (w *writer) writeSkip() error {
	if w.pendingSkip == nil {
		return nil
	}
	err := w.beginSegment(w.files.reserved)
	if errors.Is(err, diskspace.ErrFull) {
		return nil
	}
	if err != nil {
		return err
	}
	return w.endSegment()
}

func (w *writer) beginSegment(fs vfs.FS) (err error) {
	if w.active, err = w.files.createSegment(fs, w.pendingSkip); err == nil {
		w.pendingSkip = nil
	}
	return err
}

// roll leaves the active segment to be synced and closed in the background.
func (w *writer) roll() error {
	full := w.active
	w.active = nil
	return w.syncer.retire(full, w.written.level)
}

// endSegment returns when all that was written is synced and no segment is open.
func (w *writer) endSegment() error {
	var err error
	if w.active != nil {
		err = w.roll()
	}
	return errors.Join(err, w.syncer.wait())
}

// seal vouches for the last records, so that damage to them can be told from a torn tail.
func (w *writer) seal() error {
	if err := errors.Join(w.syncer.start(w.active, w.written.level), w.syncer.wait()); err != nil {
		return err
	}
	if err := w.active.writeSeal(w.syncer.safe); !errors.Is(err, diskspace.ErrFull) {
		return err
	}
	return nil
}
