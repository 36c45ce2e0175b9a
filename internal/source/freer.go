package source

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
)

// stuckAfter is how long a table, or a full disk, may stand still before a backlog is discarded.
const stuckAfter = 5 * time.Second

var errDiskFull = errors.New("data-dir is full")

// freer makes room while the wal holds its appends or the sorter cannot spill. Reading has paused by then, or
// soon will, as the blocks that stay in memory use up its quota.
type freer struct {
	manager *Manager

	mu       sync.Mutex
	lastCall time.Time
	lowest   int64 // disk usage, since the disk became full
	shrank   time.Time
}

func (f *freer) free(ctx context.Context) {
	m := f.manager
	if m.awaitStart(ctx) != nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	space := m.options.WAL.Space
	if time.Since(f.lastCall) > stuckAfter {
		m.options.Log.Warn("data-dir is full; reading pauses while sinks drain. Free its disk or raise disk-quota", zap.Int64("bytes", space.Used()))
		f.lowest, f.shrank = space.Used(), time.Now()
	}
	if err := f.reclaim(ctx); err != nil && ctx.Err() == nil {
		m.options.Log.Warn("cannot free space in data-dir", zap.Error(err))
	}
	f.lastCall = time.Now()
}

func (f *freer) full() bool {
	return f.manager.options.WAL.Space.Full() || f.manager.options.Store.Cramped()
}

// unlessFull lets the freer go on after a step that itself needed room.
func unlessFull(err error) error {
	if errors.Is(err, diskspace.ErrFull) {
		return nil
	}
	return err
}

func (f *freer) backlogs() (tables []sorter.Usage, bytes int64, err error) {
	tables, err = f.manager.main.sorter.DiskUsage()
	for _, table := range tables {
		bytes += int64(table.Bytes)
	}
	return tables, bytes, err
}

// overfull reports whether a backlog that cannot be discarded fills the quota by itself. A checkpoint would then only
// spill what the wal holds back, and so let the reader go on past the quota.
func (f *freer) overfull() (bool, error) {
	if !f.manager.options.SoleCopy {
		return false, nil
	}
	_, bytes, err := f.backlogs()
	return err == nil && !f.manager.options.WAL.Space.WithinQuota(bytes), err
}

func (f *freer) reclaim(ctx context.Context) error {
	s, options := f.manager.main, &f.manager.options
	if err := s.sorter.Sweep(true); err != nil {
		return err
	}
	if overfull, err := f.overfull(); err != nil || overfull {
		if overfull && time.Since(f.shrank) >= stuckAfter {
			f.reportStandstill()
		}
		return err
	}
	tables, needed, err := f.backlogs()
	if err != nil {
		return err
	}
	// Likewise while a backlog that may be discarded fills half of it, until that drains or is found to be stuck.
	if !options.SoleCopy && !options.WAL.Space.WithinQuota(2*needed) && time.Since(f.shrank) < stuckAfter {
		if discarded, err := f.discard(tables, needed/2, false); err != nil || !discarded {
			return err
		}
	}
	if err := unlessFull(s.checkpoint(ctx, s.snapshot())); err != nil {
		return err
	}
	if tables, needed, err = f.backlogs(); err != nil {
		return err
	}
	// Compacting makes a second copy of what is needed, so it must free more than that.
	if needed < options.WAL.Space.Used()/2 {
		if err := unlessFull(options.Store.Compact(ctx)); err != nil {
			return err
		}
	}
	if used := options.WAL.Space.Used(); used < f.lowest-f.lowest/64 || !f.full() {
		f.lowest, f.shrank = used, time.Now()
	}
	if !f.full() {
		return nil
	}
	outOfPatience := time.Since(f.shrank) >= stuckAfter
	discarded, err := f.discard(tables, needed/2, outOfPatience)
	if err != nil || !discarded && !outOfPatience {
		return err
	}
	f.shrank = time.Now()
	// What was discarded is gone from the files only once its deletion is flushed and compacted.
	if err := errors.Join(unlessFull(s.checkpoint(ctx, s.snapshot())), unlessFull(options.Store.Compact(ctx))); err != nil {
		return err
	}
	if !discarded && f.full() {
		f.reportStandstill()
	}
	return nil
}

// discard drops the largest backlogs until so many bytes are gone: those that stand still, or with force any.
func (f *freer) discard(tables []sorter.Usage, bytes int64, force bool) (discarded bool, err error) {
	if f.manager.options.SoleCopy {
		return false, nil
	}
	for _, table := range tables {
		if !table.Resolved || table.Bytes == 0 || table.Still < stuckAfter && !force {
			continue
		}
		f.manager.options.Log.Warn("discarding a stuck table's backlog to free data-dir; it is read from the source again, so keep the source's log until then",
			zap.Stringer("table", table.Name), zap.Uint64("bytes", table.Bytes))
		if err := f.manager.main.sorter.Discard(table.Name); err != nil {
			return discarded, err
		}
		if discarded, bytes = true, bytes-int64(table.Bytes); bytes <= 0 {
			break
		}
	}
	return discarded, nil
}

// reportStandstill says, in the log and the status, that nothing is left to free.
func (f *freer) reportStandstill() {
	s := f.manager.main
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(s.err, errDiskFull) {
		return
	}
	const soleCopy = "it has the only copy of the backlog, which waits for the sinks"
	cause := "no backlog is left to discard"
	switch sole := f.manager.options.SoleCopy; {
	case sole && s.outsized != "":
		cause = soleCopy + ", and transaction " + s.outsized + " must fit there whole"
	case sole:
		cause = soleCopy
	case s.outsized != "":
		cause = "transaction " + s.outsized + " must fit there whole, and does not"
	}
	s.err = fmt.Errorf("%w: %s; free its disk, or raise disk-quota and restart", errDiskFull, cause)
	s.log.Error("reading has stopped", zap.Error(s.err))
}
