package kafka

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func exactlyOnce(feed *config.Changefeed) *config.Changefeed {
	changed := *feed
	changed.Sink.Delivery, changed.Sink.TransactionTimeout = config.DeliveryExactlyOnce, 15*time.Minute
	return &changed
}

func atLeastOnce(feed *config.Changefeed) *config.Changefeed {
	changed := *feed
	changed.Sink.Delivery, changed.Sink.TransactionTimeout = config.DeliveryAtLeastOnce, 0
	return &changed
}

func inBothModes(t *testing.T, test func(*testing.T, func(*config.Changefeed) *config.Changefeed)) {
	t.Run("at-least-once", func(t *testing.T) { test(t, atLeastOnce) })
	t.Run("exactly-once", func(t *testing.T) { test(t, exactlyOnce) })
}

func batchOf(rows ...change.Row) *change.Batch {
	return &change.Batch{Rows: rows, Acknowledge: func() {}}
}

// begin returns a writer that has sent rows, and is still open.
func begin(t *testing.T, s sink.Sink, rows ...change.Row) sink.Writer {
	t.Helper()
	w := s.Begin(sink.Group{})
	must(t, w.Write(t.Context(), batchOf(rows...)))
	return w
}

func commitAt(t *testing.T, w sink.Writer, table *change.Table, position string) error {
	return w.Commit(t.Context(), []sink.Checkpoint{checkpointAt(table, position)})
}

// deliver writes a row, whose value is also its position.
func deliver(t *testing.T, s sink.Sink, table *change.Table, v string) {
	t.Helper()
	must(t, commitAt(t, begin(t, s, insert(table, 1, v)), table, v))
}

func wantRecovered(t *testing.T, s sink.Sink, table *change.Table, want string) {
	t.Helper()
	checkpoints, err := s.Recover(t.Context(), []change.Name{table.Name})
	must(t, err)
	wantPositions(t, checkpoints, want)
}

func wantValues(t *testing.T, feed *config.Changefeed, table *change.Table, want string) {
	t.Helper()
	addr := feed.Sink.URI.Hosts[0]
	if addr == broker.SecureAddr || addr == broker.MutualAddr {
		addr = broker.Addr
	}
	if got := values(t, addr, feed.Name+".db."+table.Name.Table); got != want {
		t.Fatalf("%s has %q, want %q", table.Name, got, want)
	}
}

func TestOnlyCommittedWritesCount(t *testing.T) {
	feed, table := exactlyOnce(newFeed(broker.Addr, 1)), newTable("t")
	s, _ := open(t, feed)
	deliver(t, s, table, "a")

	begin(t, s, insert(table, 1, "aborted")).Abort()
	wantValues(t, feed, table, "a") // so consumers do not wait for the table's next try
	deliver(t, s, table, "b")

	w := begin(t, s, insert(table, 1, "before a row that is too large"))
	wantError(t, w.Write(t.Context(), batchOf(insert(table, 7, strings.Repeat("x", 2<<20)))), "db.t", `id="7"`, maxBytesSetting)
	w.Abort()
	wantRecovered(t, s, table, "t=b")

	w = s.Begin(sink.Group{Rehearsal: true})
	must(t, w.Write(t.Context(), batchOf(insert(table, 1, "rehearsed"))))
	must(t, commitAt(t, w, table, "rehearsed"))
	wantRecovered(t, s, table, "t=b")

	deliver(t, s, table, "c")
	wantValues(t, feed, table, "a b c")
	if s.slots.count != 1 {
		t.Errorf("one table took %d transactional IDs", s.slots.count)
	}
	_, stored := open(t, feed)
	wantPositions(t, stored.Checkpoints, "t=c")
}

// leaveOpen stops a commit as a crash would, between its checkpoint and its end.
func leaveOpen(t *testing.T, s *kafkaSink, w sink.Writer, checkpoint sink.Checkpoint) {
	t.Helper()
	b := s.checkpoints.newBatch().with(s.checkpoints.entriesOf([]sink.Checkpoint{checkpoint})(0))
	must(t, w.(*writer).transaction.deliver(t.Context(), s.checkpoints.client, []batch{b}))
}

func TestOpenTransactionHidesNothingFromASuccessor(t *testing.T) {
	inBothModes(t, func(t *testing.T, successorMode func(*config.Changefeed) *config.Changefeed) {
		ctx, feed, cut, later := t.Context(), exactlyOnce(newFeed(broker.Addr, 1)), newTable("cut"), newTable("later")
		old, _ := open(t, feed)
		deliver(t, old, cut, "a")
		unfinished := begin(t, old, insert(cut, 1, "lost"))
		leaveOpen(t, old, unfinished, checkpointAt(cut, "lost"))
		deliver(t, old, later, "b")
		must(t, old.SaveMark(ctx, sink.Mark{Position: "m"}))

		successor, stored := open(t, successorMode(feed))
		wantPositions(t, stored.Checkpoints, "cut=a later=b")
		if stored.Mark == nil || stored.Mark.Position != "m" {
			t.Errorf("got mark %+v", stored.Mark)
		}
		current := begin(t, successor, insert(cut, 1, "c"))

		commitErr := commitAt(t, unfinished, cut, "lost")
		_, recoverErr := old.Recover(ctx, []change.Name{cut.Name})
		idleSlotErr, newSlotErr := write(ctx, old, insert(later, 1, "stale")), write(ctx, old, insert(newTable("new"), 1, "stale"))
		for i, err := range []error{commitErr, recoverErr, idleSlotErr, newSlotErr, old.SaveMark(ctx, sink.Mark{})} {
			if !errors.Is(err, sink.ErrSuperseded) {
				t.Errorf("call %d: got %v, want ErrSuperseded", i, err)
			}
		}
		must(t, commitAt(t, current, cut, "c"))
		wantValues(t, feed, cut, "a c")
		wantValues(t, feed, later, "b")
	})
}

func TestDeliveryChangesBetweenRuns(t *testing.T) {
	feed, table, want := newFeed(broker.Addr, 1), newTable("t"), ""
	for i, mode := range []func(*config.Changefeed) *config.Changefeed{atLeastOnce, exactlyOnce, atLeastOnce, atLeastOnce, exactlyOnce} {
		s, stored := open(t, mode(feed))
		wantPositions(t, stored.Checkpoints, want)
		if i > 0 && stored.Checkpoints[0].Table == nil {
			t.Fatal("the definition is lost")
		}
		v := string(rune('a' + i))
		deliver(t, s, table, v)
		want = "t=" + v
	}
	wantValues(t, feed, table, "a b c d e")
}

func TestUnknownCommitIsSettledByReading(t *testing.T) {
	for name, c := range map[string]struct {
		unsent            bool
		recovered, values string
	}{
		"the answer is lost":  {false, "t=b", "a b c"},
		"the request is lost": {true, "t=a", "a c"},
	} {
		t.Run(name, func(t *testing.T) {
			network := lossyNetwork{key: kmsg.EndTxn, unsent: c.unsent}
			feed, table, other := exactlyOnce(newFeed(broker.Addr, 1)), newTable("t"), newTable("other")
			s, _ := open(t, feed, withClient(defaultPatience, kgo.Dialer(network.dial)))
			deliver(t, s, table, "a")
			// A reader of committed records would see nothing past this.
			bystander := begin(t, s, insert(other, 1, "x"))
			leaveOpen(t, s, bystander, checkpointAt(other, "x"))

			w := begin(t, s, insert(table, 1, "b"))
			network.toLose.Store(1000)
			wantError(t, w.Commit(cancelWhen(t, func() bool { return network.toLose.Load() < 998 }), []sink.Checkpoint{checkpointAt(table, "b")}), "commit")
			network.toLose.Store(0)
			wantRecovered(t, s, table, c.recovered)
			deliver(t, s, table, "c")
			must(t, commitAt(t, bystander, other, "x"))
			wantValues(t, feed, table, c.values)
			_, stored := open(t, feed)
			wantPositions(t, stored.Checkpoints, "other=x t=c")
		})
	}
}

func TestLateCommitDoesNotEndTheNextTransaction(t *testing.T) {
	network := lossyNetwork{key: kmsg.EndTxn, unsent: true}
	feed, table := exactlyOnce(newFeed(broker.Addr, 1)), newTable("t")
	s, _ := open(t, feed, withClient(defaultPatience, kgo.Dialer(network.dial)))
	w := begin(t, s, insert(table, 1, "a"))
	late := *w.(*writer).transaction.slot
	network.toLose.Store(1)
	must(t, commitAt(t, w, table, "a"))

	w = begin(t, s, insert(table, 1, "half"))
	if _, err := late.end(t.Context(), s.checkpoints.client, late.producer, true); !errors.Is(err, kerr.ProducerFenced) {
		t.Errorf("the late commit got %v", err)
	}
	w.Abort()
	wantValues(t, feed, table, "a")
}

func TestTransactionTimeout(t *testing.T) {
	feed, table := exactlyOnce(newFeed(broker.Addr, 1)), newTable("t")
	feed.Sink.TransactionTimeout = time.Hour
	wantError(t, loadError(t, feed), "lower the sink's transaction-timeout", "transaction.max.timeout.ms")

	feed.Sink.TransactionTimeout = time.Second
	s, _ := open(t, feed)
	w := s.Begin(sink.Group{})
	err := w.Write(t.Context(), batchOf(insert(table, 1, "slow")))
	wantValues(t, feed, table, "") // which waits for the broker's abort
	if err == nil {
		err = commitAt(t, w, table, "slow")
	}
	w.Abort()
	wantError(t, err, "longer than the sink's transaction-timeout of 1s", "split-txn")
	s.slots.timeout = time.Minute
	wantRecovered(t, s, table, "")
	deliver(t, s, table, "a")
	wantValues(t, feed, table, "a")
}

func TestOpenWritersHoldUpNoOther(t *testing.T) {
	feed := exactlyOnce(newFeed(broker.Addr, 1))
	s, _ := open(t, feed)
	slow, quick := newTable("slow"), newTable("quick")
	var writers []sink.Writer
	for range maxLanes + 2 {
		writers = append(writers, begin(t, s, insert(slow, 1, "unfinished")))
	}
	deliver(t, s, quick, "a")
	wantValues(t, feed, quick, "a")

	_, stored := open(t, feed)
	wantPositions(t, stored.Checkpoints, "quick=a")
	wantValues(t, feed, slow, "")
	if err := commitAt(t, writers[len(writers)-1], slow, "stale"); !errors.Is(err, sink.ErrSuperseded) {
		t.Errorf("got %v, want ErrSuperseded", err)
	}
}

// A transaction cannot end while one of its partitions is down, and its ID is busy all that time.
func TestBusyIDHoldsUpNoOtherTable(t *testing.T) {
	cluster, addr := startFake(t)
	feed, bad, good := exactlyOnce(newFeed(addr, 1)), newTable("bad"), newTable("good")
	s, _ := open(t, feed)
	deliver(t, s, bad, "committed, with its marker still to come")
	failed := begin(t, s, insert(bad, 1, "aborted, likewise"))
	deliver(t, s, good, "a")
	failed.Abort()

	var refusals atomic.Int32
	isBusy := func(id string) bool { return strings.HasSuffix(id, "-0") || strings.HasSuffix(id, "-1") }
	cluster.Control(func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		switch request := r.(type) {
		case *kmsg.InitProducerIDRequest:
			response := request.ResponseKind().(*kmsg.InitProducerIDResponse)
			response.ErrorCode = kerr.ConcurrentTransactions.Code
			if request.TransactionalID != nil && isBusy(*request.TransactionalID) {
				refusals.Add(1)
				return response, nil, true
			}
		case *kmsg.AddPartitionsToTxnRequest:
			response := request.ResponseKind().(*kmsg.AddPartitionsToTxnResponse)
			response.Topics = []kmsg.AddPartitionsToTxnResponseTopic{{Partitions: []kmsg.AddPartitionsToTxnResponseTopicPartition{{ErrorCode: kerr.ConcurrentTransactions.Code}}}}
			return response, nil, isBusy(request.TransactionalID)
		}
		return nil, nil, false
	})
	if _, err := s.Recover(cancelWhen(t, func() bool { return refusals.Load() > 2 }), []change.Name{bad.Name}); err == nil {
		t.Fatal("the table recovered while its transaction had not ended")
	}
	wantRecovered(t, s, good, "good=a")
	deliver(t, s, good, "b")
	deliver(t, s, good, "c")
	wantValues(t, feed, good, "a b c")
	if s.slots.count != 3 {
		t.Errorf("got %d transactional IDs, want the two that are busy and one more", s.slots.count)
	}
}
