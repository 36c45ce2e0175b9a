package memquota

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/tailrace-cdc/tailrace/internal/base/bubble"
)

// acquire starts a wait, and returns once it is granted or blocked.
func acquire(ctx context.Context, q *Quota, n int64) <-chan error {
	done := make(chan error, 1)
	go func() { done <- q.Acquire(ctx, n) }()
	synctest.Wait()
	return done
}

func expectUsed(t *testing.T, q *Quota, want int64) {
	t.Helper()
	if got := q.Used(); got != want {
		t.Fatalf("%d bytes are used, want %d", got, want)
	}
}

func TestSmallRequestsDoNotPassALargeOne(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		q := New(100)
		q.Force(60)
		acquire(t.Context(), q, 100)
		acquire(t.Context(), q, 1)
		if q.TryAcquire(1) {
			t.Fatal("a try passed the waiters")
		}
		expectUsed(t, q, 60)
		q.Release(60)
		expectUsed(t, q, 100)
		q.Release(100)
		expectUsed(t, q, 1)
	})
}

func TestCancelledWaitTakesNothingAndLetsTheNextIn(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		q := New(100)
		q.Force(60)
		ctx, cancel := context.WithCancel(t.Context())
		large, small := acquire(ctx, q, 100), acquire(t.Context(), q, 1)
		cancel()
		if first, second := <-large, <-small; !errors.Is(first, context.Canceled) || second != nil {
			t.Fatalf("got %v and %v", first, second)
		}
		expectUsed(t, q, 61)
	})
}

func TestGrantThatRacesWithCancellationIsKeptOrReturned(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		for range 200 {
			q := New(10)
			q.Force(10)
			ctx, cancel := context.WithCancel(t.Context())
			done := acquire(ctx, q, 7)
			cancel()
			q.Release(10)
			if <-done == nil {
				q.Release(7)
			}
			expectUsed(t, q, 0)
		}
	})
}

func TestOversizedRequestsHaveTheQuotaOneAtATime(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		q := New(100)
		q.Force(1)
		acquire(t.Context(), q, 500)
		acquire(t.Context(), q, 300)
		expectUsed(t, q, 1)
		q.Release(1)
		expectUsed(t, q, 500)
		q.Release(500)
		expectUsed(t, q, 300)
	})
}

func TestZeroWaitsUntilTheCountIsWithinTheLimit(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		q := New(100)
		q.Force(150)
		done := acquire(t.Context(), q, 0)
		if len(done) > 0 {
			t.Fatal("the wait ended above the limit")
		}
		q.SetLimit(150)
		if err := <-done; err != nil {
			t.Fatal(err)
		}
	})
}

func TestLateAcknowledgementFreesNothing(t *testing.T) {
	const commitTS = 7
	q := New(100)
	ledger := NewLedger(q)
	book := func(n int64) BatchID {
		id := NextBatchID()
		q.Force(n)
		ledger.Book(commitTS, id, n)
		return id
	}
	first, second := book(10), book(20)
	ledger.Acknowledge(commitTS, first)
	ledger.Acknowledge(commitTS, first)
	expectUsed(t, q, 20)
	ledger.Clear()
	expectUsed(t, q, 0)
	book(30) // the same transaction, sent again
	ledger.Acknowledge(commitTS, second)
	expectUsed(t, q, 30)
}
