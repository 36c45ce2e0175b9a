package wal

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
)

// A request is work for the writer, which calls exactly one of its methods.
type request interface {
	perform(w *writer)
	// refuse is called in place of perform once the log has failed.
	refuse(err error)
}

type appendRequest struct {
	header  frameHeader // but for safe, which is known only when it is written
	payload [][]byte    // the caller's parts, or the bytes of blocks
	done    func()

	blocks []*buffer
	budget *bufferBudget // that blocks came from
	views  [][]byte      // storage for payload, kept between uses
}

var appendRequests = sync.Pool{New: func() any { return new(appendRequest) }}

func newAppendRequest(r Record) *appendRequest {
	a, _ := appendRequests.Get().(*appendRequest)
	a.header = frameHeader{kind: kindRecord}
	a.payload, a.done = r.Parts, r.Done
	if r.EndsTransaction {
		a.header.kind |= endsTransaction
	}
	for _, part := range r.Parts {
		a.header.length += int64(len(part))
	}
	return a
}

func (a *appendRequest) perform(w *writer) { w.unwritten = append(w.unwritten, a) }

func (a *appendRequest) refuse(error) { a.finish() }

func (a *appendRequest) releaseParts() {
	a.payload = nil
	if done := a.done; done != nil {
		a.done = nil
		done()
	}
}

func (a *appendRequest) releaseBlocks() {
	for _, b := range a.blocks {
		a.budget.put(b)
	}
	clear(a.blocks)
	clear(a.views)
	a.blocks, a.views, a.budget = a.blocks[:0], a.views[:0], nil
}

// finish ends the request's life, whether or not it was written.
func (a *appendRequest) finish() {
	a.releaseBlocks()
	a.releaseParts()
	appendRequests.Put(a)
}

type checkpointRequest struct {
	through LSN
	state   []byte
	crc     uint32
	claimed atomic.Bool // by the writer to perform it, or by the caller to withdraw it
	result  chan error
}

func (c *checkpointRequest) claim() bool { return c.claimed.CompareAndSwap(false, true) }

func (c *checkpointRequest) refuse(err error) { c.result <- err }

func (c *checkpointRequest) perform(w *writer) {
	if !c.claim() {
		return
	}
	w.flush()
	w.check(w.endSegment())
	if w.failure != nil {
		c.refuse(w.failure)
		return
	}
	through := max(c.through, w.checkpointed)
	err := w.files.replaceCheckpoint(through, c.state, c.crc)
	if err == nil {
		w.coverThrough(through)
		err = w.files.removeSegmentsThrough(through)
	}
	if err != nil {
		err = fmt.Errorf("checkpoint: %w", err)
		if !errors.Is(err, diskspace.ErrFull) {
			w.check(err)
		}
	}
	w.retry()
	c.result <- err
}
