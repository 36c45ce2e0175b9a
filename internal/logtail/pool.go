// Package logtail copies a table and joins it to the stream, chunk by chunk, while its changes flow.
//
// Each chunk has two phases:
//  1. Pull, on the copy's own goroutine: pin the stream (the low mark), wait until reads see all before it,
//     read a range of keys, note the end of the log (the high mark) and wait for the stream to pass that.
//  2. Merge, in the table's task, once its sink has every change up to some boundary past the high mark:
//     leave out the rows that changed between the low mark and there, and deliver the rest.
//
// Invariants:
//  1. A row that the merge keeps did not change between the low mark and the boundary, so it is current there.
//  2. A row that it leaves out has reached the sink through the stream, with its whole last image.
//  3. So every row in the sink is current at the table's checkpoint, no key goes back in time, and a copy
//     can resume after its last delivered chunk.
//
// A cascade changes rows without logging them. If one may have touched a chunk, that is pulled again.
package logtail

import (
	"runtime"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

// Pool limits the copies of a process, by count and by memory.
type Pool struct {
	quota *memquota.Quota
	// A chunk is read in up to parts ranges at once, of up to partSize bytes each.
	parts, partSize int

	mu           sync.Mutex
	places, free int
	waiting      []*Place
}

// Place is one copy's turn in a pool.
type Place struct {
	pool       *Pool
	wake       func()
	held, left bool
}

// NewPool returns a pool of so many places, whose chunks count against quota.
func NewPool(places int, quota *memquota.Quota) *Pool {
	return &Pool{
		quota: quota, places: places, free: places,
		parts: min(max(runtime.GOMAXPROCS(0)/2, 2), 4), partSize: int(min(max(quota.Limit()/24, 128<<10), 4<<20)),
	}
}

// Queue asks for a place, first come first served. If it is not held at once, wake is called when it is,
// under a lock and so without blocking or calling back.
func (p *Pool) Queue(wake func()) *Place {
	p.mu.Lock()
	defer p.mu.Unlock()
	place := &Place{pool: p, wake: wake}
	if p.free > 0 {
		p.free, place.held = p.free-1, true
	} else {
		p.waiting = append(p.waiting, place)
	}
	return place
}

// SetPlaces changes the number of places. Copies that hold one keep it.
func (p *Pool) SetPlaces(places int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free, p.places = p.free+places-p.places, places
	p.admitLocked()
}

// Contended reports whether any copy may be waiting for a place.
func (p *Pool) Contended() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.waiting) > 0
}

// Held reports whether the wait is over.
func (p *Place) Held() bool {
	p.pool.mu.Lock()
	defer p.pool.mu.Unlock()
	return p.held
}

// Leave gives the place up, or cancels the wait for it. Later calls do nothing.
func (p *Place) Leave() {
	pool := p.pool
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if p.held {
		pool.free++
	}
	p.held, p.left = false, true
	pool.admitLocked()
}

func (p *Pool) admitLocked() {
	for len(p.waiting) > 0 && (p.free > 0 || p.waiting[0].left) {
		next := p.waiting[0]
		p.waiting = p.waiting[1:]
		if !next.left {
			p.free, next.held = p.free-1, true
			next.wake()
		}
	}
}
