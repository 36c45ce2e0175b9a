// Package boundedpool lends out a fixed number of reusable things.
package boundedpool

import (
	"context"
	"sync"
)

// Pool makes its items on demand, and lends the one returned last, so that a light load uses only one.
type Pool[T any] struct {
	loans chan struct{}

	mu   sync.Mutex
	idle []*T
}

// New returns a pool of at most size items, each of which starts as a zero T.
func New[T any](size int) *Pool[T] {
	return &Pool[T]{loans: make(chan struct{}, size)}
}

// Get waits for an item.
func (p *Pool[T]) Get(ctx context.Context) (*T, error) {
	select {
	case p.loans <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return new(T), nil
	}
	item := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return item, nil
}

// Put returns an item that Get lent.
func (p *Pool[T]) Put(item *T) {
	p.mu.Lock()
	p.idle = append(p.idle, item)
	p.mu.Unlock()
	<-p.loans
}

// Drain removes and returns the items that are not on loan.
func (p *Pool[T]) Drain() []*T {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle
	p.idle = nil
	return idle
}
