package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"sync/atomic"
)

// producerID is the identity under which a broker counts sequence numbers, partition by partition.
type producerID struct {
	ID    int64 `json:"id"`
	Epoch int16 `json:"epoch"`
}

// turn is a lock for which the wait can be cancelled.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) end() { <-t }

type address struct {
	topic string
	index int32
}

// partition is a producer's state for one partition.
type partition struct {
	address
	leader atomic.Int32
	// transactionalID is set if the producer is a slot. That has one writer, and so needs no turn.
	transactionalID *string

	turn     turn // held from a batch's sealing to its outcome; guards the rest
	producer producerID
	sequence int32
	// doubtful is set if the broker's next sequence number for producer is not known.
	doubtful bool
}

func sortBatches(batches []batch) {
	slices.SortFunc(batches, func(a, b batch) int {
		return cmp.Or(strings.Compare(a.partition.topic, b.partition.topic), cmp.Compare(a.partition.index, b.partition.index))
	})
}

func takeTurns(ctx context.Context, batches []batch) error {
	sortBatches(batches)
	for i := range batches {
		if err := batches[i].partition.turn.take(ctx); err != nil {
			endTurns(batches[:i])
			return err
		}
	}
	return nil
}

func endTurns(batches []batch) {
	for i := range batches {
		batches[i].partition.turn.end()
	}
}

// begin returns the sequence number of a batch that is about to be sent.
func (p *partition) begin(producer producerID) int32 {
	if p.producer != producer {
		p.producer, p.sequence = producer, 0
	}
	p.doubtful = true
	return p.sequence
}

// stored notes that the broker has the batch. Sequence numbers wrap to 0.
func (p *partition) stored(count int32) {
	p.sequence, p.doubtful = (p.sequence+count)&math.MaxInt32, false
}

// murmur2 is the hash by which Kafka's Java client chooses a key's partition.
func murmur2(key []byte) uint32 {
	const seed, multiplier = 0x9747b28c, 0x5bd1e995
	hash := seed ^ uint32(len(key))
	for ; len(key) >= 4; key = key[4:] {
		word := binary.LittleEndian.Uint32(key) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	if len(key) > 0 {
		var tail [4]byte
		copy(tail[:], key)
		hash = (hash ^ binary.LittleEndian.Uint32(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}
