package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const (
	// maxSlots is above the number of writers that can be open at once, so none waits for a slot while it holds memory.
	maxSlots = 2048
	// maxSlotPartitions bounds the sequence numbers that a slot keeps. A new epoch needs none of them.
	maxSlotPartitions = 1024
	// maxSlotRest is far below the week after which a broker forgets a transactional ID by default.
	maxSlotRest = time.Hour
	// A slot whose last transaction has not ended after busyPatience is left alone for busyRest.
	busyPatience = 2 * time.Second
	busyRest     = time.Minute
)

// slot is a transactional ID, which holds one transaction at a time.
type slot struct {
	coordinator
	number     int
	producer   producerID
	partitions map[address]*partition // nil while the slot needs a new epoch
	used       time.Time
	restUntil  time.Time
}

// own returns the slot's state for a partition.
func (s *slot) own(shared *partition) *partition {
	p := s.partitions[shared.address]
	if p == nil {
		p = &partition{address: shared.address, transactionalID: &s.id}
		p.leader.Store(shared.leader.Load())
		s.partitions[p.address] = p
	}
	return p
}

// slots lends each writer a transactional ID of its own, so that none shares another's fate. It makes them on demand.
type slots struct {
	changefeed  string
	timeout     time.Duration
	checkpoints *checkpointLog

	mu     sync.Mutex
	count  int
	idle   []*slot        // the longest unused first, since a commit's markers take a moment
	failed []*transaction // each keeps its slot until it is settled
}

func (s *slots) take() (*slot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if i := slices.IndexFunc(s.idle, func(idle *slot) bool { return !now.Before(idle.restUntil) }); i >= 0 {
		taken := s.idle[i]
		s.idle = slices.Delete(s.idle, i, i+1)
		if len(taken.partitions) > maxSlotPartitions || now.Sub(taken.used) > maxSlotRest {
			taken.partitions = nil
		}
		return taken, nil
	}
	if s.count == maxSlots {
		return nil, fmt.Errorf("all %d transactional IDs wait for transactions to end; mend the partitions that are not available", maxSlots)
	}
	s.count++
	return &slot{coordinator: newCoordinator(s.changefeed, s.count-1), number: s.count - 1}, nil
}

func (s *slots) put(idle *slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, idle)
}

// renew gives a slot a new epoch. The claim comes last: if it succeeds, any successor's fence is yet to come.
func (s *slots) renew(ctx context.Context, c *client, wait time.Duration, renewed *slot) (err error) {
	renewed.partitions = nil
	if err := s.checkpoints.stillOurs(ctx); err != nil { // or we would fence the successor for nothing
		return err
	}
	if renewed.producer, err = renewed.fence(ctx, c, wait, s.timeout); err != nil {
		return err
	}
	if err := s.checkpoints.claimSlots(ctx, renewed.number+1); err != nil {
		return err
	}
	renewed.partitions, renewed.used = make(map[address]*partition), time.Now()
	return nil
}

// warmUp readies a first slot, so that a cluster that refuses transactions says so at the start.
func (s *slots) warmUp(ctx context.Context) error {
	first, err := s.take()
	if err != nil {
		return err
	}
	defer s.put(first)
	c := s.checkpoints.client
	return s.renew(ctx, c, c.patience, first)
}

func (s *slots) setAside(failed *transaction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = append(s.failed, failed)
}

// settle ends the failed transactions of these tables, and no others: those may be unable to end.
func (s *slots) settle(ctx context.Context, names []change.Name) error {
	for {
		s.mu.Lock()
		i := slices.IndexFunc(s.failed, func(t *transaction) bool { return t.involves(names) })
		if i < 0 {
			s.mu.Unlock()
			return nil
		}
		failed := s.failed[i]
		s.mu.Unlock()
		if err := failed.settle(ctx); err != nil {
			return err
		}
		s.mu.Lock()
		s.failed = slices.DeleteFunc(s.failed, func(t *transaction) bool { return t == failed })
		s.mu.Unlock()
	}
}

// fenceSlots ends whatever earlier processes left open under the first count transactional IDs.
func fenceSlots(ctx context.Context, c *client, changefeed string, count int) error {
	const timeout = time.Second // any broker allows it, and no transaction follows
	fences, ctx := errgroup.WithContext(ctx)
	fences.SetLimit(maxLanes)
	for number := range min(count, maxSlots) {
		fences.Go(func() error {
			earlier := newCoordinator(changefeed, number)
			_, err := earlier.fence(ctx, c, c.patience, timeout)
			return err
		})
	}
	if err := fences.Wait(); err != nil {
		return fmt.Errorf("end the transactions of the last run: %w", err)
	}
	return nil
}
