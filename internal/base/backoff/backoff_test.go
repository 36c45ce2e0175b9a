package backoff

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestPausesDoubleUpToALimit(t *testing.T) {
	var b Backoff
	for i := range 100 {
		if got, want := b.Next(), min(100*time.Millisecond<<min(i, 20), 30*time.Second); got != want {
			t.Fatalf("pause %d is %s, want %s", i, got, want)
		}
	}
	if b.Reset(); b.Next() != 100*time.Millisecond {
		t.Error("it did not start over")
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Sleep(ctx, time.Hour); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
