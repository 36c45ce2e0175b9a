// Package bufferaccount counts the buffers of connections against a quota.
package bufferaccount

import (
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

// Account counts buffers that are in use against a quota, but never takes more than half of it. Whoever is handed
// a row may wait for the quota to have room, and would wait for ever if that row's own buffers filled it.
type Account struct {
	quota *memquota.Quota

	mu           sync.Mutex
	held, booked int64
}

// New returns an account that holds nothing.
func New(quota *memquota.Quota) *Account { return &Account{quota: quota} }

// Limit returns the most that the account takes of its quota.
func (a *Account) Limit() int64 { return a.quota.Limit() / 2 }

// Force adds n bytes.
func (a *Account) Force(n int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held += n
	due := min(a.held, a.Limit())
	if due > a.booked {
		a.quota.Force(due - a.booked)
	} else {
		a.quota.Release(a.booked - due)
	}
	a.booked = due
}

// Release takes n bytes away.
func (a *Account) Release(n int64) { a.Force(-n) }
