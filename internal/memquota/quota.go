// Package memquota accounts for buffered bytes, so that each has an owner.
//
// A [Quota] is one share of the process's memory. A [Ledger] remembers which batch holds which bytes of a
// share. At rest every share's count is zero.
package memquota

import (
	"container/list"
	"context"
	"sync"
)

// Quota counts bytes against a limit. The count passes the limit only through Force, or through one
// Acquire that is larger than the limit and has the quota to itself.
type Quota struct {
	mu      sync.Mutex
	limit   int64
	used    int64
	waiters list.List // of *waiter, first come first served
}

type waiter struct {
	bytes   int64
	granted chan struct{}
}

// New returns a quota of limit bytes.
func New(limit int64) *Quota { return &Quota{limit: limit} }

// TryAcquire takes n bytes if they are free and nobody is waiting.
func (q *Quota) TryAcquire(n int64) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.tryLocked(n)
}

// Acquire waits its turn for n bytes. It takes nothing if it returns an error.
// With n zero it waits until the count is back within the limit.
func (q *Quota) Acquire(ctx context.Context, n int64) error {
	q.mu.Lock()
	if q.tryLocked(n) {
		q.mu.Unlock()
		return nil
	}
	w := &waiter{bytes: n, granted: make(chan struct{})}
	place := q.waiters.PushBack(w)
	q.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	select {
	case <-w.granted:
		q.used -= n
	default:
		q.waiters.Remove(place)
	}
	q.grantLocked()
	return context.Cause(ctx)
}

// Force takes n bytes whatever the count. It is for memory that is already in use.
func (q *Quota) Force(n int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.used += n
}

// Release gives n bytes back.
func (q *Quota) Release(n int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.used -= n
	q.grantLocked()
}

// Used returns the count.
func (q *Quota) Used() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.used
}

// Limit returns the limit.
func (q *Quota) Limit() int64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.limit
}

// SetLimit changes the limit. Bytes already taken stay taken.
func (q *Quota) SetLimit(limit int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.limit = limit
	q.grantLocked()
}

func (q *Quota) fitsLocked(n int64) bool { return q.used+n <= q.limit || q.used == 0 }

func (q *Quota) tryLocked(n int64) bool {
	if q.waiters.Len() > 0 || !q.fitsLocked(n) {
		return false
	}
	q.used += n
	return true
}

func (q *Quota) grantLocked() {
	for first := q.waiters.Front(); first != nil; first = q.waiters.Front() {
		w := first.Value.(*waiter)
		if !q.fitsLocked(w.bytes) {
			return
		}
		q.used += w.bytes
		q.waiters.Remove(first)
		close(w.granted)
	}
}
