package wal

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	firstRetryPause   = 10 * time.Millisecond
	longestRetryPause = 500 * time.Millisecond
	freePause         = 50 * time.Millisecond
)

// hold is the state of waiting for room. Only the writer changes it.
type hold struct {
	active atomic.Bool
	begun  chan struct{}
	pause  time.Duration
	retry  <-chan time.Time // nil unless active
}

// extend begins or continues the hold, and reports whether it began.
func (h *hold) extend() (began bool) {
	h.pause = min(2*h.pause, longestRetryPause)
	if began = !h.active.Swap(true); began {
		h.pause = firstRetryPause
		signal(h.begun)
	}
	h.retry = time.After(h.pause)
	return began
}

// end reports whether there was a hold to end.
func (h *hold) end() bool {
	h.retry = nil
	return h.active.Swap(false)
}

// askToFree calls free during each hold, until ctx ends.
func (h *hold) askToFree(ctx context.Context, free func(context.Context)) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-h.begun:
		}
		for h.active.Load() && ctx.Err() == nil {
			free(ctx)
			select {
			case <-ctx.Done():
			case <-h.begun: // that call ended the hold, so the next need not wait
			case <-time.After(freePause):
			}
		}
	}
}
