package boundedpool

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestPoolIsBoundedAndLendsTheLatest(t *testing.T) {
	pool := New[int](2)
	first, _ := pool.Get(t.Context())
	second, _ := pool.Get(t.Context())
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := pool.Get(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a third loan gave %v", err)
	}
	pool.Put(first)
	pool.Put(second)
	if got, err := pool.Get(t.Context()); got != second || err != nil {
		t.Errorf("got %p, %v; want %p", got, err, second)
	}
	if idle := pool.Drain(); len(idle) != 1 || idle[0] != first {
		t.Errorf("got %v", idle)
	}
}
