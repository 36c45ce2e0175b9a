package file

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/checkpointset"
)

// syncDelay is how long commits gather before one sync covers them all. A crash repeats about that much.
const syncDelay = 200 * time.Millisecond

// store accepts checkpoints at once, and makes them durable in groups, after the output.
type store struct {
	syncOutput func() error
	journal    *journal // used only by run

	wake     chan struct{}
	requests chan chan error
	stop     chan struct{}
	stopped  chan error

	mu        sync.Mutex
	committed checkpointset.Set
	changed   map[change.Name]struct{} // since the last sync
	failure   error                    // of the last sync
}

func startStore(journal *journal, syncOutput func() error) *store {
	s := &store{
		syncOutput: syncOutput,
		journal:    journal,
		wake:       make(chan struct{}, 1),
		requests:   make(chan chan error),
		stop:       make(chan struct{}),
		stopped:    make(chan error, 1),
		committed:  journal.durable.Clone(),
		changed:    make(map[change.Name]struct{}),
	}
	go s.run()
	return s
}

// commit waits for the disk only if the last sync failed, so that the failure reaches a caller.
func (s *store) commit(ctx context.Context, checkpoints []sink.Checkpoint, removed []change.Name) error {
	s.mu.Lock()
	for _, checkpoint := range checkpoints {
		s.committed.Put(checkpoint)
		s.changed[checkpoint.Name] = struct{}{}
	}
	for _, name := range removed {
		s.committed.Remove(name)
		s.changed[name] = struct{}{}
	}
	failing := s.failure != nil
	s.mu.Unlock()
	if failing {
		return s.sync(ctx)
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return nil
}

func (s *store) setMark(mark sink.Mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.committed.Mark = &mark
}

func (s *store) checkpoints(names []change.Name) ([]sink.Checkpoint, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(s.failure, sink.ErrRewound) {
		return nil, s.failure
	}
	return s.committed.Select(names), nil
}

// sync returns once all that was committed is durable.
func (s *store) sync(ctx context.Context) error {
	done := make(chan error, 1)
	select {
	case s.requests <- done:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *store) close() error {
	close(s.stop)
	return <-s.stopped
}

func (s *store) run() {
	wake, due := s.wake, (<-chan time.Time)(nil)
	for {
		select {
		case <-wake:
			wake, due = nil, time.After(syncDelay)
		case <-due:
			wake, due = s.wake, nil
			_ = s.flush() // the next commit reports a failure
		case done := <-s.requests:
			done <- s.flush()
		case <-s.stop:
			s.stopped <- errors.Join(s.flush(), s.journal.close())
			return
		}
	}
}

func (s *store) flush() error {
	s.mu.Lock()
	if errors.Is(s.failure, sink.ErrRewound) {
		defer s.mu.Unlock()
		return s.failure
	}
	update := update{mark: s.committed.Mark}
	for name := range s.changed {
		if checkpoint, ok := s.committed.Get(name); ok {
			update.checkpoints = append(update.checkpoints, checkpoint)
		} else {
			update.removed = append(update.removed, name)
		}
	}
	clear(s.changed)
	s.mu.Unlock()

	err := s.syncOutput()
	if err != nil {
		// The system may have dropped the lines, and a second sync would not say so.
		err = fmt.Errorf("%w, because the output may have lost lines: %w", sink.ErrRewound, err)
	} else if err = s.journal.write(update); err != nil {
		err = fmt.Errorf("store the checkpoints: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
	return err
}
