package memquota

import (
	"sync"
	"sync/atomic"
)

// BatchID names a batch. IDs rise through the life of the process and never restart, so a late
// acknowledgement cannot be taken for one of a newer batch.
type BatchID uint64

var lastBatchID atomic.Uint64

// NextBatchID returns an ID greater than all before it.
func NextBatchID() BatchID { return BatchID(lastBatchID.Add(1)) }

// Ledger records which batches of one table, or group of tables, hold bytes of a quota.
type Ledger struct {
	quota *Quota

	mu     sync.Mutex
	booked map[ledgerKey]int64
}

type ledgerKey struct {
	commitTS uint64
	batch    BatchID
}

// NewLedger returns an empty ledger on q.
func NewLedger(q *Quota) *Ledger { return &Ledger{quota: q, booked: map[ledgerKey]int64{}} }

// Book hands n bytes that the caller has acquired over to a batch that ends at commitTS.
func (l *Ledger) Book(commitTS uint64, batch BatchID, n int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.booked[ledgerKey{commitTS, batch}] += n
}

// Acknowledge frees one batch's bytes. A batch that is no longer booked frees nothing.
func (l *Ledger) Acknowledge(commitTS uint64, batch BatchID) {
	key := ledgerKey{commitTS, batch}
	l.mu.Lock()
	n := l.booked[key]
	delete(l.booked, key)
	l.mu.Unlock()
	l.quota.Release(n)
}

// Clear frees every batch's bytes, as when their sink has failed.
func (l *Ledger) Clear() {
	var total int64
	l.mu.Lock()
	for _, n := range l.booked {
		total += n
	}
	clear(l.booked)
	l.mu.Unlock()
	l.quota.Release(total)
}
