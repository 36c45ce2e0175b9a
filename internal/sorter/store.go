// Package sorter holds each table's blocks in commit order, in memory or on disk.
//
// A reader appends blocks and then resolves them. Consumers keep cursors, iterate over what is resolved
// and advance. Blocks behind every cursor and hold are dropped. Under memory pressure, or for a wal
// checkpoint, a table's blocks spill to Pebble.
//
// Invariants:
//  1. A table's blocks on disk all precede those in memory.
//  2. A table's queue has every block that was appended after its floor. The floor is written in the same
//     batch as any deletion, and before any checkpoint.
//  3. A name without a queue has the floor of the [Events] queue, so a queue is forgotten only once that
//     floor has passed its own.
//  4. Iterators see only resolved blocks, so a transaction that is rolled back was never seen.
//  5. After a failed write, or once damage is found, the files do not change and every write reports it.
//  6. A spill never takes the room that the next flush needs, so a full disk cannot hold up deletions.
//
// Lock order: Store.diskMu, then Store.mu. No I/O happens under Store.mu.
//
// Keys and values in Pebble, where a sorter, schema or table is its name with its length in front:
//
//	'v'                                      format version
//	's' sorter 'p'                           timestamp through which blocks are persisted
//	's' sorter 'f' schema table              floor
//	's' sorter 'd' schema table hash         definition, as JSON
//	's' sorter 'b' schema table ts:8 row:8   span hash rows data
package sorter

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

const (
	formatVersion = "1"
	memtableSize  = 4 << 20
	// flushRoom is what spills leave free on the disk: enough for both memtables, and then for deletions.
	flushRoom = 3 * memtableSize
)

// ErrNoRoom reports that the disk is too full for a spill or a compaction. The store stays usable.
var ErrNoRoom = fmt.Errorf("%w for the sorter's files", diskspace.ErrFull)

// Store is the disk and the memory share that all sorters of a process have in common.
type Store struct {
	db    *pebble.DB
	disk  *disk
	dir   string
	quota *memquota.Quota

	diskMu    sync.Mutex // serialises writes to db
	unflushed bool

	mu           sync.Mutex // guards every sorter, queue and cursor
	sorters      map[string]*Sorter
	lastDeletion time.Time // zero once Tidy has seen to it
}

// Open opens or creates a store in dir. Blocks in memory count against quota. Files that are found to be
// damaged, now or by the last run, are deleted with a warning.
func Open(fs vfs.FS, dir string, quota *memquota.Quota, log *zap.Logger) (*Store, error) {
	var damage error // nil if the last run found it
	if _, err := fs.Stat(fs.PathJoin(dir, damageMark)); err != nil {
		s, err := open(fs, dir, quota, log)
		if !errors.Is(err, errDamaged) {
			return s, err
		}
		damage = err
	}
	log.Warn("the sorter's files are damaged, and are deleted; "+afterDamage, zap.String("folder", dir), zap.Error(damage))
	if err := fs.RemoveAll(dir); err != nil {
		return nil, fmt.Errorf("delete the sorter's damaged files: %w", err)
	}
	return open(fs, dir, quota, log)
}

func open(fs vfs.FS, dir string, quota *memquota.Quota, log *zap.Logger) (*Store, error) {
	s := &Store{disk: &disk{FS: fs}, dir: dir, quota: quota, sorters: map[string]*Sorter{}}
	options := &pebble.Options{
		FS:                 s.disk,
		FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger:             pebbleLogger{log.Sugar()},
		DisableWAL:         true, // our own wal has whatever is not flushed
		// Memtables and cache are resident memory outside the quota.
		CacheSize:                   6 << 20,
		MemTableSize:                memtableSize,
		MemTableStopWritesThreshold: 2,
		MaxOpenFiles:                256,
		// Data is written once, read once and deleted, so compacting it early is waste.
		L0CompactionThreshold: 64,
		L0StopWritesThreshold: 1000,
		LBaseMaxBytes:         4 << 30,
		EventListener: &pebble.EventListener{
			DataCorruption: s.markDamaged,
			BackgroundError: func(err error) {
				if s.disk.failure() == nil && !errors.Is(err, ErrNoRoom) {
					log.Warn("background work on the sorter's files failed", zap.Error(err))
				}
			},
		},
	}
	options.Levels[0].BlockSize = 32 << 10
	options.TargetFileSizes[0] = 8 << 20
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	var err error
	if s.db, err = pebble.Open(dir, options); err != nil {
		return nil, s.explain(s.explainOpen(err))
	}
	if err := s.explain(s.checkVersion()); err != nil {
		_ = s.db.Close() // the first error says more
		return nil, err
	}
	return s, nil
}

// explain returns the disk's failure, if there is one, in place of whatever came of a call.
func (s *Store) explain(err error) error {
	if failure := s.disk.failure(); failure != nil {
		return fmt.Errorf("the sorter's files have failed: %w", failure)
	}
	return err
}

// Cramped reports whether the disk is too full for a spill.
func (s *Store) Cramped() bool { return !s.hasRoom(spillBatchSize) }

// hasRoom keeps a flush from waiting for room, since deletions would wait behind it.
func (s *Store) hasRoom(bytes int) bool {
	usage, err := s.disk.GetDiskUsage(s.dir)
	return err != nil || usage.TotalBytes == 0 || usage.AvailBytes >= uint64(max(bytes, spillBatchSize))+flushRoom
}

func (s *Store) checkVersion() error {
	version, err := s.get(versionKey)
	switch {
	case err != nil:
		return err
	case version == nil:
		return s.db.Set(versionKey, []byte(formatVersion), pebble.NoSync)
	case string(version) != formatVersion:
		return fmt.Errorf("%s has format %q and this Tailrace reads format %s; run the release that wrote it, or a later one",
			s.dir, version, formatVersion)
	}
	return nil
}

// get returns a copy of a value, or nil.
func (s *Store) get(key []byte) ([]byte, error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, s.explain(fmt.Errorf("read the sorter's files: %w", err))
	}
	value = append([]byte{}, value...)
	return value, closer.Close()
}

// write commits and closes a batch. The caller holds diskMu.
func (s *Store) write(batch *pebble.Batch) error {
	var err error
	if !batch.Empty() && s.disk.failure() == nil {
		s.unflushed = true
		err = batch.Commit(pebble.NoSync)
	}
	if err = errors.Join(err, batch.Close()); err != nil {
		err = fmt.Errorf("write the sorter's files: %w", err)
	}
	return s.explain(err)
}

// flush makes all writes durable. The caller holds diskMu.
func (s *Store) flush(ctx context.Context) error {
	if !s.unflushed {
		return nil
	}
	flushed, err := s.db.AsyncFlush()
	if err != nil {
		return fmt.Errorf("flush the sorter's files: %w", err)
	}
	select {
	case <-flushed:
		s.unflushed = false
		return s.explain(nil)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Compact gives the space of deleted blocks back to the file system.
func (s *Store) Compact(ctx context.Context) error {
	return s.explain(s.db.Compact(ctx, []byte{sorterTag}, []byte{sorterTag + 1}, false))
}

// Close closes the files. Every sorter must be closed first.
func (s *Store) Close() error { return s.db.Close() }

type pebbleLogger struct{ *zap.SugaredLogger }

func (l pebbleLogger) Infof(format string, args ...any) { l.Debugf(format, args...) }
