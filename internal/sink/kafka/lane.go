package kafka

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// A sink's buffers total maxLanes × 2 × bufferCapacity, and more only while a lane holds a row larger
// than its slack. The client copies each request once more while it writes it.
const (
	maxLanes       = 16
	bufferCapacity = 256 << 10
	bufferFull     = bufferCapacity - 16<<10
)

// lane gathers one writer's records into a piece, and sends that while it gathers the next. It has its own
// connections, because a broker answers those of one in order, and a slow topic would hold up the rest.
type lane struct {
	encoding
	client      *client
	patience    time.Duration // the client's, unless a writer lowers that
	checkpoints *checkpointLog
	compressor  compressor
	transaction *transaction // that the records go into, if any
	textBuffer  []byte
	wireBuffer  []byte

	// The piece being gathered.
	records []queuedRecord
	queues  []queue
	queueOf map[*partition]int
	size    int // on the wire, at most

	// The piece being sent, whose bytes are in wireBuffer unless they outgrew it.
	batches []batch
	sending *errgroup.Group
}

// queue is the records of a piece that go to one partition, as a linked list.
type queue struct {
	partition   *partition
	first, last int
	count, size int
}

type queuedRecord struct {
	record
	next int
}

// withLane lends a lane to gather, and returns once all that was added to it is delivered.
func (s *kafkaSink) withLane(ctx context.Context, gather func(*lane) error) error {
	l, err := s.lanes.Get(ctx)
	if err != nil {
		return err
	}
	defer s.lanes.Put(l)
	if l.client == nil {
		if l.client, err = s.connect(); err != nil {
			return err
		}
		l.patience, l.checkpoints, l.compressor = l.client.patience, s.checkpoints, s.compressor
		l.textBuffer, l.wireBuffer = make([]byte, 0, bufferCapacity), make([]byte, 0, bufferCapacity)
		l.queueOf = make(map[*partition]int)
		l.out.Reset(l.textBuffer)
	}
	defer l.reset()

	if err := gather(l); err != nil {
		_ = l.awaitSent() // the first error is the one to report
		return err
	}
	if err := l.awaitSent(); err != nil {
		return err
	}
	return l.deliver(ctx, l.pack())
}

func (l *lane) reset() {
	l.client.patience, l.transaction = l.patience, nil
	l.clearPiece()
	clear(l.batches)
	l.out.Reset(l.textBuffer)
}

func (l *lane) clearPiece() {
	clear(l.records)
	clear(l.queues)
	clear(l.queueOf)
	l.records, l.queues, l.size = l.records[:0], l.queues[:0], 0
}

// makeRoom sends the piece if it is full. What was encoded before is then no longer valid.
func (l *lane) makeRoom(ctx context.Context) error {
	if len(l.out.Text) < bufferFull && l.size < bufferFull {
		return nil
	}
	err := l.startSending(ctx)
	l.out.Reset(l.textBuffer)
	return err
}

// add queues a record that by itself is within the topic's limit.
func (l *lane) add(ctx context.Context, topic *topic, partition *partition, message record) error {
	size := message.maxSize()
	at, found := l.queueOf[partition]
	if l.size >= bufferCapacity || found && l.queues[at].size+size > topic.maxBatchBytes {
		if err := l.startSending(ctx); err != nil {
			return err
		}
		found = false
	}
	if !found {
		at = len(l.queues)
		l.queueOf[partition] = at
		l.queues = append(l.queues, queue{partition: partition, first: len(l.records), last: len(l.records), size: batchHeaderSize})
		l.size += batchHeaderSize
	}
	l.records = append(l.records, queuedRecord{record: message})
	q := &l.queues[at]
	l.records[q.last].next = len(l.records) - 1
	q.last = len(l.records) - 1
	q.count++
	q.size += size
	l.size += size
	return nil
}

func (l *lane) startSending(ctx context.Context) error {
	if err := l.awaitSent(); err != nil {
		return err
	}
	batches := l.pack()
	l.sending = new(errgroup.Group)
	l.sending.Go(func() error { return l.deliver(ctx, batches) })
	return nil
}

func (l *lane) awaitSent() error {
	if l.sending == nil {
		return nil
	}
	defer func() { l.sending = nil }()
	return l.sending.Wait()
}

// pack turns the piece into a record batch for each partition.
func (l *lane) pack() []batch {
	wire := l.wireBuffer
	if l.size > cap(wire) {
		wire = make([]byte, 0, l.size)
	}
	clear(l.batches)
	l.batches = l.batches[:0]
	for _, q := range l.queues {
		start := len(wire)
		wire = append(wire, make([]byte, batchHeaderSize)...)
		for i, at := 0, q.first; i < q.count; i, at = i+1, l.records[at].next {
			wire = l.records[at].appendTo(wire, i)
		}
		l.batches = append(l.batches, batch{partition: q.partition, data: wire[start:], count: int32(q.count)})
	}
	l.clearPiece()
	return l.batches
}

// deliver sends batches to partitions that other lanes may also write.
func (l *lane) deliver(ctx context.Context, batches []batch) error {
	if len(batches) == 0 {
		return nil
	}
	if err := l.compressor.compress(ctx, batches); err != nil {
		return err
	}
	if l.transaction != nil {
		return l.transaction.deliver(ctx, l.client, batches)
	}
	if err := takeTurns(ctx, batches); err != nil {
		return err
	}
	producer := l.checkpoints.producer()
	for i := range batches {
		if p := batches[i].partition; p.doubtful && p.producer == producer {
			var err error
			if producer, err = l.checkpoints.renew(ctx, producer); err != nil {
				endTurns(batches)
				return err
			}
		}
	}
	return l.client.produce(ctx, producer, batches, func(b *batch) { b.partition.turn.end() })
}
