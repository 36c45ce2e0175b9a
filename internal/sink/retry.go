package sink

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
)

// longestPassingPause is short, since nobody has to do anything for a passing fault to end.
const longestPassingPause = 5 * time.Second

// retry is an error, and when to try again.
type retry struct {
	err     error
	passing bool
	at      time.Time
	backoff backoff.Backoff
}

func (r *retry) fail(err error, wake func(), passing bool) time.Duration {
	pause := r.backoff.Next()
	if passing {
		pause = min(pause, longestPassingPause)
	}
	r.err, r.passing, r.at = err, passing, time.Now().Add(pause)
	time.AfterFunc(pause, wake)
	return pause
}

func (r *retry) waiting() bool { return r.err != nil && time.Now().Before(r.at) }

func (r *retry) hurry() {
	r.at = time.Time{}
	r.backoff.Reset()
}

// passing reports whether an error is of a kind that ends by itself.
func (m *Manager) passing(err error) bool {
	if judge, ok := As[FaultJudge](m.Sink); ok && judge.Passing(err) {
		return true
	}
	return errors.As(err, new(*net.OpError)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, sorter.ErrDiscarded)
}
