package wal

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

// LSN is a record's sequence number. The first is 1. Numbers may be left out across an [Open].
type LSN uint64

const defaultSegmentSize = 16 << 20

var errClosed = errors.New("wal is closed")

// Options says where and how a log is kept. Space and Dir are required.
type Options struct {
	Space *diskspace.Space
	// Dir lies inside the Space's directory, and belongs to this log alone.
	Dir string
	// SegmentSize is the size past which a new segment is begun; 16 MiB by default. Records are not split.
	SegmentSize int64
	// Quota, if set, is charged by force for compressed records that wait to be written: at most 8 MiB.
	// It does not cover the fixed buffers, of about 1 MiB.
	Quota *memquota.Quota
	// Free, if set, is called again and again while appends are held, one call at a time, on a goroutine
	// of the log's own. It may call Checkpoint but not Close, and must return when ctx ends.
	Free func(ctx context.Context)
	Log  *zap.Logger
}

// Replayer receives what a log holds.
type Replayer interface {
	// Restore is called once, first, with the last checkpoint's state, or nil if there is none.
	Restore(state []byte) error
	// Apply is called for the records after the checkpoint, in LSN order. The payload is valid only during
	// the call. The Replayer must undo whatever follows the last record that ended a transaction.
	Apply(lsn LSN, payload []byte) error
}

// Report says what a replay did.
type Report struct {
	// Read counts the intact records found. Each was either Applied, or Skipped because a checkpoint or
	// a skip record covers it or it lies past a hole.
	Read, Applied, Skipped int
	// Bytes is the size of the files that were read.
	Bytes int64
	// Damage is set if something that had been synced is lost. The log is usable all the same: it ends
	// with the last whole transaction before the loss, or is empty if the checkpoint is what was lost.
	Damage error
}

// Record is what Append takes.
type Record struct {
	// Parts, joined, are the payload. Neither the list nor its bytes may change until Done.
	Parts           [][]byte
	EndsTransaction bool
	// Done, if set, is called exactly once, when Parts are no longer needed, also if the record is refused
	// or dropped. It says nothing of durability, may run before Append returns, and must not block.
	Done func()
}

// Log is an open write-ahead log. It is safe for concurrent use.
type Log struct {
	queue  *queue
	writer *writer

	stopFreeing context.CancelFunc
	encoders    sync.WaitGroup
	others      sync.WaitGroup // the writer and the caller of Free
	closing     sync.Once
}

// Open replays the log in opts.Dir, which is made if need be, and readies it for appends. ctx bounds only
// the replay. Open works on a full disk; the first append is then held.
func Open(ctx context.Context, opts Options, replayer Replayer) (*Log, Report, error) {
	if opts.Space == nil || opts.Dir == "" {
		return nil, Report{}, errors.New("open wal: Space and Dir are required")
	}
	if opts.SegmentSize <= 0 {
		opts.SegmentSize = defaultSegmentSize
	}
	if opts.Log == nil {
		opts.Log = zap.NewNop()
	}
	files := newDirectory(opts.Space, opts.Dir)
	found, err := recoverLog(ctx, files, replayer)
	if err != nil {
		return nil, found.report, fmt.Errorf("open wal %s: %w", opts.Dir, err)
	}
	q := newQueue(found.last)
	w := newWriter(opts, files, q, found)
	if err := w.writeSkip(); err != nil {
		return nil, found.report, fmt.Errorf("open wal %s: write skip record: %w", opts.Dir, err)
	}

	freeCtx, stopFreeing := context.WithCancel(context.WithoutCancel(ctx))
	l := &Log{queue: q, writer: w, stopFreeing: stopFreeing}
	buffers := &bufferBudget{quota: opts.Quota}
	// At least two, so that a large record holds none up.
	for range min(max(2, runtime.GOMAXPROCS(0)/2), 4) {
		l.encoders.Go(func() { (&encoder{buffers: buffers}).run(q) })
	}
	l.others.Go(w.run)
	if opts.Free != nil {
		l.others.Go(func() { w.hold.askToFree(freeCtx, opts.Free) })
	}
	return l, found.report, nil
}

// Append queues a record and returns its LSN. It never blocks, so the caller must bound the bytes whose
// Done it awaits. After a failure other than a full disk, it returns that failure for good.
func (l *Log) Append(r Record) (LSN, error) {
	a := newAppendRequest(r)
	ready := a.header.length < minCompressedSize
	if ready {
		// That is cheaper than waking an encoder.
		a.header.crc = checksum(a.payload...)
	}
	lsn, err := l.queue.addAppend(a, ready)
	if err != nil {
		a.finish()
	}
	return lsn, err
}

// Checkpoint durably stores state in place of all records up to through, and deletes their segments.
// A through below the last checkpoint's stands for that one. Earlier appends are durable too when it
// returns, unless they are held: then it passes them, and drops those that it covers.
//
// If even the reserve is too small, the error matches diskspace.ErrFull and the log stays usable.
// ctx can withdraw a checkpoint until its writing begins.
func (l *Log) Checkpoint(ctx context.Context, through LSN, state []byte) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	c := &checkpointRequest{through: through, state: state, crc: checksum(state), result: make(chan error, 1)}
	if err := l.queue.addCheckpoint(c); err != nil {
		return err
	}
	select {
	case err := <-c.result:
		return err
	case <-ctx.Done():
		if c.claim() {
			c.state = nil
			return context.Cause(ctx)
		}
		return <-c.result
	}
}

// Last returns the highest LSN in use, or zero. After Open it may be that of a skip record.
func (l *Log) Last() LSN { return l.queue.lastLSN() }

// Synced returns an LSN up to which all records are durable.
func (l *Log) Synced() LSN { return LSN(l.writer.syncer.published.Load()) }

// Size returns the bytes of the segments and the checkpoint.
func (l *Log) Size() int64 { return l.writer.files.size.Load() }

// Close writes and syncs what is queued, except that it drops what finds no room. It returns the log's
// failure, if it had one.
func (l *Log) Close() error {
	l.closing.Do(func() {
		l.stopFreeing()
		l.queue.refuseMore()
		l.encoders.Wait()
		close(l.writer.stop)
		l.others.Wait()
	})
	return l.writer.failure
}
