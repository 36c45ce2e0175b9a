package wal

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
)

const (
	// batchSize bounds the records that are written together, unless there is only one.
	batchSize = 256 << 10
	// After a group with less than smallGroup bytes the writer rests, so that a stream of small records
	// costs one wake-up and one system call a millisecond, not one a record.
	smallGroup = 32 << 10
	groupPause = time.Millisecond
	// A disk that stays nearly full would otherwise log each of many short holds.
	warningInterval = 10 * time.Second
)

// writer performs requests. Its fields belong to its goroutine, but for the atomics in hold, files and syncer.
type writer struct {
	queue       *queue
	files       *directory
	segmentSize int64
	log         *zap.Logger
	stop        chan struct{}

	unwritten []*appendRequest // in queue order; between groups, only held appends
	hold      hold
	warnedAt  time.Time
	failure   error

	active      *segmentWriter // nil until there is something to write
	pendingSkip *skip          // goes at the head of the next segment
	scratch     []byte
	syncer      syncer

	written      watermark
	checkpointed LSN
}

func newWriter(opts Options, files *directory, q *queue, found recovery) *writer {
	return &writer{
		queue:        q,
		files:        files,
		segmentSize:  opts.SegmentSize,
		log:          opts.Log.With(zap.String("wal", opts.Dir)),
		stop:         make(chan struct{}),
		hold:         hold{begun: make(chan struct{}, 1)},
		pendingSkip:  found.skip,
		scratch:      make([]byte, 0, batchSize+maxFrameHeaderSize),
		syncer:       syncer{files: files, safe: found.safe},
		written:      watermark{level: found.last},
		checkpointed: found.checkpointed,
	}
}

func (w *writer) run() {
	var group []request
	rest := time.NewTimer(groupPause)
	defer rest.Stop()
	wake := w.queue.wake
	for {
		select {
		case <-wake:
			group = w.queue.take(group)
			if size := w.performAll(group); size < smallGroup {
				wake = nil
				rest.Reset(groupPause)
			}
		case <-rest.C:
			wake = w.queue.wake
		case <-w.hold.retry:
			w.retry()
		case <-w.syncer.due:
			w.check(w.syncer.start(w.active, w.written.level))
		case result := <-w.syncer.running:
			w.check(w.syncer.finish(result))
		case <-w.stop:
			w.performAll(w.queue.take(group))
			w.shutDown()
			return
		}
	}
}

// performAll returns by how many bytes its last flush grew the log.
func (w *writer) performAll(group []request) int64 {
	for _, r := range group {
		if w.failure != nil {
			r.refuse(w.failure)
		} else {
			r.perform(w)
		}
	}
	before := w.files.size.Load()
	w.flush()
	return w.files.size.Load() - before
}

// flush writes the unwritten appends, unless they are held.
func (w *writer) flush() {
	if !w.hold.active.Load() {
		w.retry()
	}
}

// retry writes the unwritten appends, and holds those that find no room.
func (w *writer) retry() {
	var err error
	count := 0
	for count < len(w.unwritten) && err == nil {
		var n int
		n, err = w.writeBatch(w.unwritten[count:])
		count += n
	}
	w.unwritten = slices.Delete(w.unwritten, 0, count)

	switch {
	case err == nil:
		if w.hold.end() {
			w.log.Debug("wal has room again")
		}
	case errors.Is(err, diskspace.ErrFull):
		if w.hold.extend() && time.Since(w.warnedAt) > warningInterval {
			w.warnedAt = time.Now()
			w.log.Warn("wal is waiting for room: free disk space or raise disk-quota", zap.Error(err))
		}
	default:
		w.check(err)
	}
}

// writeBatch writes and finishes the first few of appends, or none, and returns how many.
func (w *writer) writeBatch(appends []*appendRequest) (int, error) {
	if w.active != nil && w.active.offset >= w.segmentSize {
		if err := w.roll(); err != nil {
			return 0, err
		}
	}
	room := min(batchSize, w.segmentSize)
	if w.active != nil {
		room = min(room, w.segmentSize-w.active.offset)
	}
	count, size := 0, int64(0)
	for _, a := range appends {
		frameSize := maxFrameHeaderSize + a.header.length
		if count > 0 && size+frameSize > room {
			break
		}
		count, size = count+1, size+frameSize
	}
	// Asking first saves writing the front of a large record at every retry.
	for !w.files.space.Fits(size) {
		if count == 1 {
			return 0, diskspace.ErrFull
		}
		count, size = 1, maxFrameHeaderSize+appends[0].header.length
	}
	if w.active == nil {
		if err := w.beginSegment(w.files.strict); err != nil {
			return 0, err
		}
	}
	if err := w.active.writeRecords(appends[:count], w.syncer.safe, w.scratch); err != nil {
		return 0, err
	}
	for _, a := range appends[:count] {
		w.written.add(a.header.lsn)
		a.finish()
	}
	w.syncer.markDirty()
	return count, nil
}

// coverThrough notes a durable checkpoint, and drops what that makes obsolete.
func (w *writer) coverThrough(through LSN) {
	w.checkpointed = through
	w.written.addThrough(through)
	w.syncer.raise(through)
	if w.pendingSkip != nil && w.pendingSkip.lsn <= through {
		w.pendingSkip = nil
	}
	w.dropUnwritten(through)
}

func (w *writer) dropUnwritten(through LSN) {
	kept := w.unwritten[:0]
	for _, a := range w.unwritten {
		if a.header.lsn <= through {
			a.finish()
		} else {
			kept = append(kept, a)
		}
	}
	clear(w.unwritten[len(kept):])
	w.unwritten = kept
}

// check fails the log for good if err is not nil.
func (w *writer) check(err error) {
	if err == nil || w.failure != nil {
		return
	}
	w.failure = fmt.Errorf("wal %s: %w", w.files.path, err)
	w.queue.fail(w.failure)
	w.dropUnwritten(maxLSN)
	w.hold.end()
	w.syncer.disable()
}

func (w *writer) shutDown() {
	w.dropUnwritten(maxLSN)
	w.hold.end()
	if w.failure == nil && w.active != nil {
		w.check(w.seal())
	}
	w.check(w.endSegment())
}
