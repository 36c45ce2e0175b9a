package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/checkpointset"
)

// checkpointLog is a changefeed's compacted topic. Its records are the entries of package checkpointset,
// and an owner.
type checkpointLog struct {
	client  *client
	topic   *topic
	cluster string
	token   string // tells this Load's claims from all others
	current atomic.Pointer[producerID]

	turn            turn // guards this group
	partition       *partition
	owner           *owner // the last one read
	next            int64  // set and owner reflect all records before this offset, but for those of transactions
	slots           int    // for the next claim
	hasTransactions bool

	mu  sync.Mutex
	set checkpointset.Set
}

func checkpointSpec(changefeed string, settings config.Sink) topicSpec {
	return topicSpec{name: checkpointTopic(changefeed), partitions: 1, replicas: int16(settings.ReplicationFactor), settings: map[string]string{
		cleanupSetting:  "compact",
		maxBytesSetting: "8388608",  // for a commit of many tables
		"segment.bytes": "16777216", // the newest segment is never compacted, and Load reads it all
	}}
}

func openCheckpointLog(ctx context.Context, client *client, changefeed string, settings config.Sink) (*checkpointLog, error) {
	cluster, err := client.clusterID(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, loginRemedy(err, settings.URI))
	}
	spec := checkpointSpec(changefeed, settings)
	facts, err := client.ensureTopic(ctx, spec)
	if err != nil {
		return nil, err
	}
	if facts.cleanupPolicy != "" && facts.cleanupPolicy != "compact" {
		return nil, fmt.Errorf("topic %s has %s=%s, which would let checkpoints expire; set it to compact", spec.name, cleanupSetting, facts.cleanupPolicy)
	}
	l := &checkpointLog{
		client:    client,
		topic:     &topic{name: spec.name, sizeLimit: facts.sizeLimit},
		cluster:   cluster,
		token:     rand.Text(),
		turn:      newTurn(),
		partition: &partition{address: address{topic: spec.name}},
	}
	l.partition.leader.Store(facts.leaders[0])
	if l.next, err = client.firstOffset(ctx, l.partition); err != nil {
		return nil, err
	}
	if err := l.takeOver(ctx); err != nil {
		return nil, err
	}
	return l, l.inheritTransactions(ctx, changefeed)
}

func (l *checkpointLog) entriesOf(checkpoints []sink.Checkpoint) func(int) []checkpointset.Entry {
	return func(i int) []checkpointset.Entry {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.set.PutEntries(checkpoints[i])
	}
}

// put notes checkpoints that a transaction has committed.
func (l *checkpointLog) put(checkpoints []sink.Checkpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range checkpoints {
		l.set.Put(checkpoints[i])
	}
}

// commit stores checkpoints outside a transaction.
func (l *checkpointLog) commit(ctx context.Context, checkpoints []sink.Checkpoint) error {
	return l.write(ctx, len(checkpoints), l.entriesOf(checkpoints), func(i int) { l.set.Put(checkpoints[i]) })
}

func (l *checkpointLog) forget(ctx context.Context, names []change.Name) error {
	return l.write(ctx, len(names),
		func(i int) []checkpointset.Entry { return checkpointset.RemoveEntries(names[i]) },
		func(i int) { l.set.Remove(names[i]) })
}

func (l *checkpointLog) saveMark(ctx context.Context, mark sink.Mark) error {
	return l.write(ctx, 1,
		func(int) []checkpointset.Entry { return []checkpointset.Entry{checkpointset.MarkEntry(mark)} },
		func(int) { l.set.Mark = &mark })
}

// recover settles any write of unknown outcome, and returns what the topic then holds.
func (l *checkpointLog) recover(ctx context.Context, names []change.Name) ([]sink.Checkpoint, error) {
	if err := l.turn.take(ctx); err != nil {
		return nil, err
	}
	defer l.turn.end()
	err := l.confirmOwnership(ctx, l.next)
	if err == nil && l.partition.doubtful {
		err = l.claim(ctx)
	}
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.set.Select(names), nil
}

// write stores count items, and calls stored, with the set locked, for each that is.
func (l *checkpointLog) write(ctx context.Context, count int, entriesOf func(int) []checkpointset.Entry, stored func(int)) error {
	if count == 0 {
		return nil
	}
	if err := l.turn.take(ctx); err != nil {
		return err
	}
	defer l.turn.end()
	if l.partition.doubtful {
		if err := l.reclaim(ctx); err != nil {
			return err
		}
	}
	return l.pack(count, entriesOf, func(b batch, from, to int) error {
		if err := l.append(ctx, b); err != nil {
			return err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		for i := from; i < to; i++ {
			stored(i)
		}
		return nil
	})
}

// pack puts count items in as few batches as fit, and splits no item.
func (l *checkpointLog) pack(count int, entriesOf func(int) []checkpointset.Entry, send func(b batch, from, to int) error) error {
	for done := 0; done < count; {
		b, end := l.newBatch(), done
		for ; end < count; end++ {
			extended := b.with(entriesOf(end))
			if len(extended.data) <= l.topic.maxBatchBytes {
				b = extended
			} else if end == done {
				return fmt.Errorf("store a checkpoint: %w", l.topic.tooLarge(len(extended.data)))
			} else {
				break
			}
		}
		if err := send(b, done, end); err != nil {
			return err
		}
		done = end
	}
	return nil
}

func (l *checkpointLog) newBatch() batch {
	return batch{partition: l.partition, data: make([]byte, batchHeaderSize, 512)}
}

func (b batch) with(entries []checkpointset.Entry) batch {
	for _, entry := range entries {
		message := record{key: []byte(entry.Key), value: entry.Value}
		b.data = message.appendTo(b.data, int(b.count))
		b.count++
	}
	return b
}

func (l *checkpointLog) append(ctx context.Context, b batch) error {
	offset, err := l.send(ctx, l.producer(), b)
	if err != nil {
		return err
	}
	end := offset + int64(b.count)
	switch {
	case offset == l.next:
		l.next = end
		return nil
	case offset < l.next:
		err = fmt.Errorf("topic %s: %w", l.topic.name, sink.ErrRewound)
	default:
		// A transaction has written, or someone else, under a producer ID that does not fence ours.
		err = l.confirmOwnership(ctx, end)
	}
	l.partition.doubtful = err != nil
	return err
}

func (l *checkpointLog) send(ctx context.Context, producer producerID, b batch) (offset int64, err error) {
	err = l.client.produce(ctx, producer, []batch{b}, func(sent *batch) { offset = sent.offset })
	return offset, l.interpret(err)
}

// interpret says what a broker's error about this topic means for the changefeed.
func (l *checkpointLog) interpret(err error) error {
	switch {
	case errors.Is(err, kerr.InvalidProducerEpoch), errors.Is(err, kerr.ProducerFenced):
		return fmt.Errorf("topic %s: %w", l.topic.name, sink.ErrSuperseded)
	case errors.Is(err, kerr.OffsetOutOfRange), errors.Is(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("%w: %w", sink.ErrRewound, err)
	}
	return err
}
