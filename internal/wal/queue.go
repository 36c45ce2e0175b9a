package wal

import (
	"fmt"
	"sync"
)

// queue hands out LSNs, and carries requests to the writer, by way of the encoders where need be.
// Its lock is never held across I/O or a callback, and no other is taken under it.
type queue struct {
	wake chan struct{} // tells the writer that ready is no longer empty

	mu        sync.Mutex
	work      sync.Cond // tells the encoders of unencoded or closed
	last      LSN
	unencoded []*appendRequest
	encoding  int // appends that have an LSN and are not ready
	fences    []fence
	ready     []request
	refusal   error
	closed    bool
}

// fence keeps a checkpoint from overtaking the appends that were still being encoded when it came.
type fence struct {
	last    LSN
	awaited int
	request request
}

func newQueue(last LSN) *queue {
	q := &queue{last: last, wake: make(chan struct{}, 1)}
	q.work.L = &q.mu
	return q
}

func (q *queue) addAppend(a *appendRequest, ready bool) (LSN, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.refusal != nil {
		return 0, q.refusal
	}
	q.last++
	a.header.lsn = q.last
	if ready {
		q.pushLocked(a)
	} else {
		q.unencoded = append(q.unencoded, a)
		q.encoding++
		q.work.Signal()
	}
	return q.last, nil
}

func (q *queue) addCheckpoint(c *checkpointRequest) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.refusal != nil:
		return q.refusal
	case c.through > q.last:
		return fmt.Errorf("checkpoint through LSN %d, but the wal ends at %d", c.through, q.last)
	case q.encoding > 0:
		q.fences = append(q.fences, fence{last: q.last, awaited: q.encoding, request: c})
	default:
		q.pushLocked(c)
	}
	return nil
}

// nextToEncode waits for an append. It returns nil once the queue is closed and has no more.
func (q *queue) nextToEncode() *appendRequest {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.unencoded) == 0 {
		if q.closed {
			return nil
		}
		q.work.Wait()
	}
	a := q.unencoded[0]
	q.unencoded[0] = nil
	q.unencoded = q.unencoded[1:]
	return a
}

func (q *queue) encoded(a *appendRequest) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.encoding--
	for i := range q.fences {
		if a.header.lsn <= q.fences[i].last {
			q.fences[i].awaited--
		}
	}
	q.pushLocked(a)
	for len(q.fences) > 0 && q.fences[0].awaited == 0 {
		q.pushLocked(q.fences[0].request)
		q.fences[0] = fence{}
		q.fences = q.fences[1:]
	}
}

func (q *queue) pushLocked(r request) {
	q.ready = append(q.ready, r)
	if len(q.ready) == 1 {
		signal(q.wake)
	}
}

// take returns all ready requests, in exchange for the slice that it returned before.
func (q *queue) take(spent []request) []request {
	clear(spent)
	q.mu.Lock()
	defer q.mu.Unlock()
	group := q.ready
	q.ready = spent[:0]
	return group
}

func (q *queue) lastLSN() LSN {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.last
}

func (q *queue) fail(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.refusal = err
}

func (q *queue) refuseMore() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.refusal == nil {
		q.refusal = errClosed
	}
	q.closed = true
	q.work.Broadcast()
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
