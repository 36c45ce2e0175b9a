package logtail

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

// throttleSlice is how soon a waiting copy notices a new limit.
const throttleSlice = 100 * time.Millisecond

// Throttle limits what all copies from one source ask of it.
type Throttle struct {
	connections *memquota.Quota // counts connections, not bytes

	mu      sync.Mutex
	rate    int     // rows a second; 0 for no limit
	debt    float64 // rows that were read ahead of the rate
	settled time.Time
}

// NewThrottle returns a throttle with no limits.
func NewThrottle() *Throttle { return &Throttle{connections: memquota.New(math.MaxInt32)} }

// Set changes the limits, also for copies under way. Zero means none.
func (t *Throttle) Set(rowsPerSecond, connections int) {
	if connections == 0 {
		connections = math.MaxInt32
	}
	t.connections.SetLimit(int64(connections))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.settleLocked()
	t.rate = rowsPerSecond
}

// Connect waits for up to so many connections, and returns how many it got and how to give them back.
func (t *Throttle) Connect(ctx context.Context, wanted int) (got int, release func(), err error) {
	n := min(int64(wanted), t.connections.Limit())
	if err := t.connections.Acquire(ctx, n); err != nil {
		return 0, nil, err
	}
	return int(n), sync.OnceFunc(func() { t.connections.Release(n) }), nil
}

// Take waits until rows may be read, and returns how many of those wanted: at most half a second's worth.
func (t *Throttle) Take(ctx context.Context, wanted int) (int, error) {
	for {
		t.mu.Lock()
		t.settleLocked()
		if t.debt <= 0 {
			if t.rate > 0 {
				wanted = min(wanted, max(t.rate/2, 1))
				t.debt = float64(wanted)
			}
			t.mu.Unlock()
			return wanted, nil
		}
		pause := time.Duration(t.debt / float64(t.rate) * float64(time.Second))
		t.mu.Unlock()
		if err := backoff.Sleep(ctx, min(pause+time.Millisecond, throttleSlice)); err != nil {
			return 0, err
		}
	}
}

// Settle books the rows that were read beyond those taken, or if negative short of them.
func (t *Throttle) Settle(rows int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.settleLocked()
	t.debt += float64(rows)
}

func (t *Throttle) settleLocked() {
	now := time.Now()
	t.debt = max(t.debt-now.Sub(t.settled).Seconds()*float64(t.rate), 0)
	if t.settled = now; t.rate == 0 {
		t.debt = 0
	}
}
