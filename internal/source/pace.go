package source

import (
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
)

// fillingPause is how long after its last full span a reader no longer counts as working through a backlog.
const fillingPause = 50 * time.Millisecond

// pace is what a reader and its sinks know of each other in a backlog, where one gains by waiting for the other.
type pace struct {
	lastFull atomic.Int64 // when the last full span was cut, in Unix nanoseconds
	lag      atomic.Int64 // the reader's at that time
	ahead    atomic.Bool  // a sink wants the reader to be ahead
}

// Filling returns the reader's lag while it fills memory from a backlog, and zero otherwise. A sink asks this if
// it prefers large batches, so from then on the reader does not give way to sinks.
func (s *Subscription) Filling() time.Duration {
	pace, quota := &s.stream.pace, s.stream.manager.options.Quota
	pace.ahead.Store(true)
	if s.CatchingUp() || time.Since(time.Unix(0, pace.lastFull.Load())) > fillingPause || quota.Used() > quota.Limit()/4*3 {
		return 0
	}
	return max(time.Duration(pace.lag.Load()), 0)
}

// keepPace follows each full span.
func (r *reader) keepPace() {
	pace, now := &r.stream.pace, time.Now()
	pace.lag.Store(int64(now.Sub(r.committed.Time())))
	pace.lastFull.Store(now.UnixNano())
	if !pace.ahead.Load() {
		r.yield()
	}
}

// yield gives the sinks a moment when a backlog is piling up. Those that are nearly as fast as the reader
// then need little memory and no spill. Slower ones cost each span at most maxYield, and only until the
// backlog is large.
func (r *reader) yield() {
	const maxYield, slice = 16 * time.Millisecond, 2 * time.Millisecond
	const warmBacklog = 12 << 20 // its blocks are reused while the processor still has them in its cache
	quota := r.stream.manager.options.Quota
	for waited := time.Duration(0); waited < maxYield; waited += slice {
		if used := quota.Used(); used < min(quota.Limit()/4, warmBacklog) || used > quota.Limit()/4*3 || backoff.Sleep(r.ctx, slice) != nil {
			return
		}
	}
}
