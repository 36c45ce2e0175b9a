// Package sizedcache keeps what is costly to compile, within a bound on its memory.
package sizedcache

import "sync"

// Cache is safe for concurrent use.
type Cache[K comparable, V any] struct {
	capacity int

	mu      sync.RWMutex
	entries map[K]entry[V]
	size    int
}

type entry[V any] struct {
	value V
	size  int
}

// New returns a cache whose values' sizes total at most capacity, unless a single one exceeds it.
func New[K comparable, V any](capacity int) *Cache[K, V] {
	return &Cache[K, V]{capacity: capacity, entries: map[K]entry[V]{}}
}

// Get returns the zero value for a key that is absent.
func (c *Cache[K, V]) Get(key K) V {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[key].value
}

// Put evicts at random, which suits keys that take turns better than evicting the oldest.
func (c *Cache[K, V]) Put(key K, value V, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evict(key)
	for other := range c.entries {
		if c.size+size <= c.capacity {
			break
		}
		c.evict(other)
	}
	c.entries[key] = entry[V]{value, size}
	c.size += size
}

// Delete removes the keys that are present.
func (c *Cache[K, V]) Delete(keys ...K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range keys {
		c.evict(key)
	}
}

func (c *Cache[K, V]) evict(key K) {
	c.size -= c.entries[key].size
	delete(c.entries, key)
}
