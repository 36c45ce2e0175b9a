package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// abortPatience is short, since an abort only spares consumers a wait: settling does the rest.
const abortPatience = 2 * time.Second

// transaction is one writer's records and checkpoints. It opens with its first record, and ends with commit
// or abort. One that did not surely commit must be settled before its tables go on. A nil one is never open.
type transaction struct {
	slots  *slots
	tables map[change.Name]struct{} // at least one of those written, and all that have a checkpoint in it

	slot  *slot // nil while it is not open
	began time.Time
	added map[*partition]struct{}

	// These are set once the commit may be sent.
	checkpoints []sink.Checkpoint
	offset      int64 // of the last batch of checkpoints

	settling turn       // guards slot once the transaction has failed
	failedAs producerID // the slot's epoch changes while it is settled
}

func (s *slots) begin() *transaction {
	if s == nil {
		return nil
	}
	return &transaction{slots: s, tables: make(map[change.Name]struct{}, 1)}
}

func (t *transaction) isOpen() bool { return t != nil && t.slot != nil }

// involve notes a table whose records are to come. An earlier write of it may have been aborted with no Recover since.
func (t *transaction) involve(ctx context.Context, name change.Name) error {
	if t == nil {
		return nil
	}
	if _, known := t.tables[name]; known {
		return nil
	}
	t.tables[name] = struct{}{}
	return t.slots.settle(ctx, []change.Name{name})
}

func (t *transaction) involves(names []change.Name) bool {
	return slices.ContainsFunc(names, func(name change.Name) bool {
		_, involved := t.tables[name]
		return involved
	})
}

// deliver stores batches, which it moves to the slot's own partitions.
func (t *transaction) deliver(ctx context.Context, c *client, batches []batch) (err error) {
	if t.slot == nil {
		err = t.open(ctx, c, batches)
	} else {
		err = t.add(ctx, c, c.patience, batches)
	}
	if err == nil {
		sortBatches(batches)
		err = c.produce(ctx, t.slot.producer, batches, func(*batch) {})
	}
	return t.explain(ctx, err)
}

// open passes over slots that are held up by another table's partition.
func (t *transaction) open(ctx context.Context, c *client, batches []batch) (err error) {
	for deadline := time.Now().Add(defaultPatience); ; {
		if t.slot, err = t.slots.take(); err != nil {
			return err
		}
		if t.slot.partitions == nil {
			err = t.slots.renew(ctx, c, busyPatience, t.slot)
		}
		t.began, t.added = time.Now(), make(map[*partition]struct{})
		if err == nil {
			// The checkpoints' partition is added now to save a request. Its readers wait only from the first record on.
			if err = t.add(ctx, c, busyPatience, batches, t.slots.checkpoints.partition); !errors.Is(err, errBusy) {
				return err
			}
		}
		busy := errors.Is(err, errBusy)
		if busy {
			t.slot.restUntil = time.Now().Add(busyRest)
		}
		t.release()
		if !busy || time.Now().After(deadline) {
			return err
		}
	}
}

func (t *transaction) add(ctx context.Context, c *client, wait time.Duration, batches []batch, others ...*partition) error {
	var missing []*partition
	include := func(shared *partition) *partition {
		own := t.slot.own(shared)
		if _, added := t.added[own]; !added {
			t.added[own], missing = struct{}{}, append(missing, own)
		}
		return own
	}
	for i := range batches {
		batches[i].partition = include(batches[i].partition)
	}
	for _, other := range others {
		include(other)
	}
	if len(missing) == 0 {
		return nil
	}
	return t.slot.add(ctx, c, wait, t.slot.producer, missing)
}

// commit adds the checkpoints to a transaction that is open, and ends it unless there is an error.
func (t *transaction) commit(ctx context.Context, c *client, checkpoints []sink.Checkpoint) error {
	log := t.slots.checkpoints
	for i := range checkpoints {
		t.tables[checkpoints[i].Name] = struct{}{}
	}
	err := log.pack(len(checkpoints), log.entriesOf(checkpoints), func(b batch, _, _ int) error {
		batches := []batch{b}
		err := t.deliver(ctx, c, batches)
		t.offset = batches[0].offset
		return err
	})
	if err != nil {
		return err
	}
	t.checkpoints = checkpoints
	tries, err := t.slot.end(ctx, c, t.slot.producer, true)
	if err != nil {
		return t.explain(ctx, fmt.Errorf("commit: %w", err))
	}
	if tries > 1 {
		t.slot.partitions = nil // under the same epoch, a late try would commit part of the next transaction
	}
	log.put(checkpoints)
	t.slot.used = time.Now()
	t.release()
	return nil
}

func (t *transaction) release() {
	t.slots.put(t.slot)
	t.slot = nil
}

// abort does nothing unless the transaction is open. It loses to a commit that the broker has taken.
func (t *transaction) abort() {
	if !t.isOpen() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), abortPatience)
	defer cancel()
	_, _ = t.slot.end(ctx, t.slots.checkpoints.client, t.slot.producer, false)
	t.settling, t.failedAs = newTurn(), t.slot.producer
	t.slots.setAside(t)
}

// settle fences the transaction, which ends it, and then reads whether its checkpoints count.
func (t *transaction) settle(ctx context.Context) error {
	if err := t.settling.take(ctx); err != nil {
		return err
	}
	defer t.settling.end()
	if t.slot == nil {
		return nil
	}
	log := t.slots.checkpoints
	if err := t.slots.renew(ctx, log.client, log.client.patience, t.slot); err != nil {
		return err
	}
	if len(t.checkpoints) > 0 {
		committed, err := log.wasCommitted(ctx, t.failedAs.ID, t.offset)
		if err != nil {
			return err
		}
		if committed {
			log.put(t.checkpoints)
		}
	}
	t.release()
	return nil
}

// explain finds out who has ended the transaction, if the error says that someone has.
func (t *transaction) explain(ctx context.Context, err error) error {
	ended := errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) ||
		errors.Is(err, kerr.InvalidTxnState) || errors.Is(err, kerr.InvalidProducerIDMapping)
	if !ended {
		return err
	}
	if ownership := t.slots.checkpoints.stillOurs(ctx); errors.Is(ownership, sink.ErrSuperseded) {
		return ownership
	}
	if time.Since(t.began) >= t.slots.timeout {
		return fmt.Errorf("the broker aborted a transaction that took longer than the sink's transaction-timeout of %s; raise that and the brokers' "+
			"transaction.max.timeout.ms, or, unless this is the copy of a keyless table, set split-txn: true: %w", t.slots.timeout, err)
	}
	return fmt.Errorf("another producer has taken the transactional ID, or the broker has forgotten it: %w", err)
}
