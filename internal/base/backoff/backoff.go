// Package backoff spaces out retries.
package backoff

import (
	"context"
	"time"
)

const (
	first   = 100 * time.Millisecond
	longest = 30 * time.Second
)

// Backoff doubles its pause from 100 ms up to 30 s. Its zero value is ready.
type Backoff struct{ last time.Duration }

// Next returns the pause before the next try.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, first), longest)
	return b.last
}

// Reset starts over, after a success.
func (b *Backoff) Reset() { b.last = 0 }

// Sleep waits for the pause, or fails when the context ends.
func Sleep(ctx context.Context, pause time.Duration) error {
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
