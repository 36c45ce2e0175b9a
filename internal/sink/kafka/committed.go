package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/sink/checkpointset"
)

// commitMarker is the key of the control record that commits a transaction: version 0, type 1.
var commitMarker = []byte{0, 0, 0, 1}

// inheritTransactions follows takeOver, whatever the delivery now is. An open transaction hides all that follows it
// from a reader of committed records, so it fences first, and then reads through a claim that it writes after that.
func (l *checkpointLog) inheritTransactions(ctx context.Context, changefeed string) error {
	if l.slots > 0 {
		if err := fenceSlots(ctx, l.client, changefeed, l.slots); err != nil {
			return err
		}
		l.slots = 0
		if err := l.reclaim(ctx); err != nil {
			return err
		}
	}
	if !l.hasTransactions {
		return nil
	}
	first, err := l.client.firstOffset(ctx, l.partition)
	if err != nil {
		return err
	}
	l.set = checkpointset.Set{}
	err = l.scan(ctx, committedRecords, first, l.next, func(record *kgo.Record) error {
		if string(record.Key) == ownerKey {
			return nil
		}
		return l.replay(record)
	})
	if errors.Is(err, kerr.OffsetNotAvailable) {
		return fmt.Errorf("%w; if another producer has left a transaction open in the topic, wait for its time-out, or end it with kafka-transactions.sh abort", err)
	}
	return err
}

// wasCommitted reads the outcome of a producer's last transaction, which has a record at offset. A claim must have
// been written since that ended. Other transactions that are open do not hold it up.
func (l *checkpointLog) wasCommitted(ctx context.Context, producer, offset int64) (committed bool, err error) {
	if err := l.turn.take(ctx); err != nil {
		return false, err
	}
	end := l.next
	l.turn.end()
	ended := false // compaction removes only an abort's marker, since a commit's checkpoints are the newest
	err = l.scan(ctx, allRecords, offset, end, func(record *kgo.Record) error {
		if !ended && record.Attrs.IsControl() && record.ProducerID == producer {
			ended, committed = true, bytes.Equal(record.Key, commitMarker)
		}
		return nil
	})
	return committed, err
}

// scan visits the records from offset up to end.
func (l *checkpointLog) scan(ctx context.Context, seen isolation, offset, end int64, visit func(*kgo.Record) error) error {
	for offset < end {
		page, err := l.client.fetch(ctx, l.partition, seen, offset, end)
		if err != nil {
			return l.interpret(err)
		}
		for _, record := range page.records {
			if record.Offset >= end {
				break
			}
			if err := visit(record); err != nil {
				return err
			}
		}
		offset = page.next
	}
	return nil
}
