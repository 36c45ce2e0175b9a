package source

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
)

const (
	sweepInterval = time.Second
	// A checkpoint is due when the wal has this much, or this old, to drop. It bounds the time of a replay.
	checkpointSize = 64 << 20
	checkpointAge  = 5 * time.Minute
	// checkpointDelay lets sinks deliver what a checkpoint covers, so that it need not be spilled.
	checkpointDelay = 5 * time.Second
	exitPatience    = 3 * time.Second
)

// keepHouse drops what has been delivered, from the sorter and the wal.
func (m *Manager) keepHouse(ctx context.Context, first journalState) error {
	s := m.main
	pending, taken := &first, time.Now()
	var sizeAfterLast int64
	var probe syncProbe
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for due := taken; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		if err := errors.Join(s.sorter.Sweep(false), m.untrackUnwanted()); err != nil {
			return err
		}
		if err := unlessFull(m.options.Store.Tidy(ctx)); err != nil && ctx.Err() == nil {
			m.options.Log.Warn("cannot give back the space of a delivered backlog", zap.Error(err))
		}
		if m.starved.Swap(false) || m.options.Store.Cramped() {
			m.freer.free(ctx)
		}
		if m.options.SoleCopy && pending != &first { // records count only with a checkpoint to build on
			probe = m.releaseSynced(probe)
		}
		grown := s.journal.log.Size() - sizeAfterLast
		switch {
		case pending != nil && !time.Now().Before(due):
			if err := s.checkpoint(ctx, *pending); errors.Is(err, diskspace.ErrFull) {
				m.freer.free(ctx)
				continue
			} else if err != nil {
				return err
			}
			pending, sizeAfterLast = nil, min(s.journal.log.Size(), checkpointSize)
		case pending == nil && (grown >= checkpointSize || grown > 0 && time.Since(taken) >= checkpointAge):
			state := s.snapshot()
			pending, taken, due = &state, time.Now(), time.Now().Add(checkpointDelay)
		}
	}
}

// untrackUnwanted stops capturing the tables that no changefeed wants any more.
func (m *Manager) untrackUnwanted() error {
	s := m.main
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.idle || !m.mayBeUnwanted.Swap(false) {
		return nil
	}
	for name := range s.catalog.tables {
		if !s.sorter.Wanted(name) {
			s.catalog.install(name, nil, "")
			// Should it be wanted again, from an event that is still kept, its floor tells of the gap.
			if err := s.sorter.Discard(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkpointAtExit spares the next start a replay. Without it nothing is lost.
func (m *Manager) checkpointAtExit(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), exitPatience)
	defer cancel()
	if m.freer.full() {
		return
	}
	if err := errors.Join(m.main.sorter.Sweep(false), m.main.checkpoint(ctx, m.main.snapshot())); err != nil {
		m.options.Log.Warn("no wal checkpoint at exit; the next start replays the wal", zap.Error(err))
	}
}
