package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/checkpointset"
)

const (
	ownerKey     = "owner"
	ownerVersion = 1
	// maxTakeOvers bounds the race with a process that claims at the same moment.
	maxTakeOvers = 20
)

// owner is the record by which a process claims a changefeed and a producer epoch.
type owner struct {
	Version int    `json:"version"`
	Token   string `json:"token"`
	// Cluster keeps a mirrored topic from lending a producer ID that is somebody else's here.
	Cluster  string     `json:"cluster"`
	Producer producerID `json:"producer"`
	// Slots is how many transactional IDs a successor must fence.
	Slots int `json:"transactional_ids,omitempty"`
}

// producer returns the identity under which to send.
func (l *checkpointLog) producer() producerID { return *l.current.Load() }

// renew returns an identity that fences spent.
func (l *checkpointLog) renew(ctx context.Context, spent producerID) (producerID, error) {
	if err := l.turn.take(ctx); err != nil {
		return producerID{}, err
	}
	defer l.turn.end()
	if l.producer() == spent {
		if err := l.reclaim(ctx); err != nil {
			return producerID{}, err
		}
	}
	return l.producer(), nil
}

// takeOver claims the changefeed from whoever has it.
func (l *checkpointLog) takeOver(ctx context.Context) (err error) {
	for range maxTakeOvers {
		if err = l.readThrough(ctx, l.next); err == nil {
			if l.owner != nil {
				l.slots = l.owner.Slots // until they are fenced
			}
			err = l.claim(ctx)
		}
		if !errors.Is(err, sink.ErrSuperseded) {
			break
		}
	}
	return err
}

// stillOurs fails if another process has taken over. Just after an election it may fail to see that.
func (l *checkpointLog) stillOurs(ctx context.Context) error {
	if err := l.turn.take(ctx); err != nil {
		return err
	}
	defer l.turn.end()
	return l.confirmOwnership(ctx, l.next)
}

// claimSlots proves that no other process has taken over, and has any that will fence so many transactional IDs.
func (l *checkpointLog) claimSlots(ctx context.Context, count int) error {
	if err := l.turn.take(ctx); err != nil {
		return err
	}
	defer l.turn.end()
	l.slots = max(l.slots, count)
	return l.reclaim(ctx)
}

// reclaim moves to a new epoch, unless another process has taken over.
func (l *checkpointLog) reclaim(ctx context.Context) error {
	if err := l.confirmOwnership(ctx, l.next); err != nil {
		return err
	}
	return l.claim(ctx)
}

// claim writes an owner under the next epoch, which fences all earlier writes to the topic, and then
// reads what those left. Of two claims to one epoch the broker takes the second for a repeat, and
// acknowledges it, so only the reading tells who won.
func (l *checkpointLog) claim(ctx context.Context) (err error) {
	claim := owner{Version: ownerVersion, Token: l.token, Cluster: l.cluster, Slots: l.slots}
	if last := l.owner; last != nil && last.Cluster == l.cluster && last.Producer.Epoch < math.MaxInt16-1 {
		claim.Producer = producerID{last.Producer.ID, last.Producer.Epoch + 1}
	} else if claim.Producer, err = l.client.newProducer(ctx); err != nil {
		return err
	}
	value, _ := json.Marshal(claim) // no field can fail
	offset, err := l.send(ctx, claim.Producer, l.newBatch().with([]checkpointset.Entry{{Key: ownerKey, Value: value}}))
	if err == nil && offset < l.next && (l.owner == nil || *l.owner != claim) {
		err = fmt.Errorf("topic %s: %w", l.topic.name, sink.ErrRewound)
	}
	if err == nil {
		err = l.confirmOwnership(ctx, offset+1)
	}
	if l.partition.doubtful = err != nil; err == nil {
		l.current.Store(&claim.Producer)
	}
	return err
}

// confirmOwnership reads the topic, at least up to end, and checks that the last claim is ours.
func (l *checkpointLog) confirmOwnership(ctx context.Context, end int64) error {
	if err := l.readThrough(ctx, end); err != nil {
		return err
	}
	if l.owner == nil || l.owner.Token != l.token {
		l.partition.doubtful = true // so that every later write comes here first
		return fmt.Errorf("topic %s: %w", l.topic.name, sink.ErrSuperseded)
	}
	return nil
}

// readThrough replays the records up to the high watermark, and waits for that to reach end. It passes over
// those of transactions, which are inherited at the start and then known to their writers.
func (l *checkpointLog) readThrough(ctx context.Context, end int64) error {
	for first := true; first || l.next < end; first = false {
		page, err := l.client.fetch(ctx, l.partition, allRecords, l.next, end)
		if err != nil {
			return l.interpret(err)
		}
		if first {
			end = max(end, page.highWatermark)
		}
		for _, record := range page.records {
			if record.Attrs.IsTransactional() {
				l.hasTransactions = true
			} else if err := l.replay(record); err != nil {
				return err
			}
		}
		l.next = page.next
	}
	return nil
}

func (l *checkpointLog) replay(record *kgo.Record) (err error) {
	if key := string(record.Key); key == ownerKey {
		err = l.replayOwner(record.Value)
	} else {
		l.mu.Lock()
		err = l.set.Replay(checkpointset.Entry{Key: key, Value: record.Value})
		l.mu.Unlock()
	}
	if err != nil {
		return fmt.Errorf("topic %s, offset %d: %w", l.topic.name, record.Offset, err)
	}
	return nil
}

func (l *checkpointLog) replayOwner(value []byte) error {
	var claim owner
	err := json.Unmarshal(value, &claim) // which reads the version even if other fields have changed their types
	switch {
	case claim.Version > ownerVersion:
		return fmt.Errorf("the checkpoints have format %d and this Tailrace reads format %d; run the release that wrote them, or a later one", claim.Version, ownerVersion)
	case err != nil || claim.Version != ownerVersion:
		return fmt.Errorf("the owner %.100q is damaged, or another program's", value)
	}
	l.owner = &claim
	return nil
}
