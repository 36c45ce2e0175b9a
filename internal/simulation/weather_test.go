package simulation

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
)

var errInjected = errors.New("an injected failure")

// weather decides how slow and how unreliable one server is.
type weather struct {
	failf func(format string, args ...any)

	mu        sync.Mutex
	random    *rand.Rand
	latency   time.Duration
	failures  float64 // the share of calls that fail
	downUntil time.Time
}

func (w *weather) set(latency time.Duration, failures float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.latency, w.failures = latency, failures
}

func (w *weather) goDown(outage time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.downUntil = time.Now().Add(outage)
}

func (w *weather) intn(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.random.IntN(n)
}

func (w *weather) strikes() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.random.Float64() < w.failures
}

// delay is never zero, so that a loop of calls lets the clock move.
func (w *weather) delay() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Millisecond + time.Duration(w.random.Int64N(int64(w.latency)+1))
}

// call is the way to the server, which takes time and may hang or fail.
func (w *weather) call(ctx context.Context) error {
	pause := w.delay()
	if w.strikes() && w.intn(4) == 0 {
		pause += 3 * time.Second
	}
	if err := backoff.Sleep(ctx, pause); err != nil {
		return err
	}
	w.mu.Lock()
	down := time.Now().Before(w.downUntil)
	w.mu.Unlock()
	if down || w.strikes() {
		return errInjected
	}
	return nil
}
