package wal

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/pagecache"
)

const syncInterval = 200 * time.Millisecond

// syncer runs one sync at a time beside the writer, whose goroutine calls all its methods.
type syncer struct {
	files *directory
	safe  LSN
	// published is safe, for other goroutines. It stays 0 until this process has synced.
	published atomic.Uint64

	dirty    bool             // something was written since the last sync began
	due      <-chan time.Time // nil unless dirty and no sync runs
	running  chan syncResult  // nil unless a sync runs
	disabled bool
}

type syncResult struct {
	through LSN
	err     error
}

// syncError hides its cause from errors.Is, so that a full disk here is not taken for one that can be
// waited out: the records are gone from memory, and perhaps from the system's cache.
type syncError struct{ cause error }

func (e syncError) Error() string { return "sync: " + e.cause.Error() }

func (s *syncer) markDirty() {
	s.dirty = true
	if s.due == nil && s.running == nil && !s.disabled {
		s.due = time.After(syncInterval)
	}
}

func (s *syncer) disable() { s.disabled, s.due = true, nil }

// start begins to sync segment, after which all LSNs up to written are safe. It first waits for the
// sync before, so a disk that is too slow holds the writer back.
func (s *syncer) start(segment *segmentWriter, written LSN) error {
	if err := s.wait(); err != nil {
		return err
	}
	s.launch(written, func() error { return s.sync(segment) })
	return nil
}

// retire is like start, and closes the segment whatever happens.
func (s *syncer) retire(segment *segmentWriter, written LSN) error {
	if err := s.wait(); err != nil || s.disabled {
		return errors.Join(err, segment.file.Close())
	}
	s.launch(written, func() error {
		err := s.sync(segment)
		pagecache.Drop(segment.file.Fd()) // only a replay reads it again
		return errors.Join(err, segment.file.Close())
	})
	return nil
}

func (s *syncer) launch(written LSN, job func() error) {
	result := make(chan syncResult, 1)
	s.dirty, s.due, s.running = false, nil, result
	go func() { result <- syncResult{written, job()} }()
}

func (s *syncer) sync(segment *segmentWriter) error {
	if err := segment.file.SyncData(); err != nil || segment.nameSynced {
		return err
	}
	segment.nameSynced = true
	return s.files.sync()
}

func (s *syncer) wait() error {
	if s.running == nil {
		return nil
	}
	return s.finish(<-s.running)
}

func (s *syncer) finish(result syncResult) error {
	s.running = nil
	if result.err != nil {
		return syncError{result.err}
	}
	s.raise(result.through)
	if s.dirty {
		s.markDirty()
	}
	return nil
}

func (s *syncer) raise(through LSN) {
	s.safe = max(s.safe, through)
	s.published.Store(uint64(s.safe))
}
