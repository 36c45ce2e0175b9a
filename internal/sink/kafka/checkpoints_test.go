package kafka

import (
	"errors"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func wantPositions(t *testing.T, checkpoints []sink.Checkpoint, want string) {
	t.Helper()
	var got []string
	for _, checkpoint := range checkpoints {
		got = append(got, checkpoint.Name.Table+"="+string(checkpoint.Position))
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("got checkpoints %q, want %q", got, want)
	}
}

func TestCheckpointsOutliveTheProcess(t *testing.T) {
	ctx, feed := t.Context(), newFeed(broker.Addr, 1)
	s, stored := open(t, feed)
	if stored.Mark != nil || len(stored.Checkpoints) != 0 {
		t.Fatalf("a new changefeed has %+v", stored)
	}
	a, b, c := newTable("a"), newTable("b"), newTable("c")
	absent := sink.Checkpoint{Name: b.Name, Progress: sink.Progress{Phase: sink.Absent, Position: "p2"}}
	mark := sink.Mark{Position: "p3", Listed: []string{"db.*"}}
	must(t, commit(ctx, s, checkpointAt(a, "p1"), checkpointAt(b, "p1"), checkpointAt(c, "p1")))
	must(t, commit(ctx, s, checkpointAt(a, "p2"), absent))
	must(t, s.Forget(ctx, []change.Name{c.Name}))
	must(t, s.SaveMark(ctx, mark))

	want := sink.Stored{Mark: &mark, Checkpoints: []sink.Checkpoint{checkpointAt(a, "p2"), absent}}
	reloaded, err := s.Load(ctx)
	must(t, err)
	if _, stored = open(t, feed); !reflect.DeepEqual(stored, want) || !reflect.DeepEqual(reloaded, want) {
		t.Errorf("got %+v and %+v, want %+v", stored, reloaded, want)
	}
	definitions := 0
	for _, record := range consume(t, broker.Addr, checkpointTopic(feed.Name), 1) {
		if strings.HasPrefix(string(record.Key), "definition") && record.Value != nil {
			definitions++
		}
	}
	if definitions != 3 {
		t.Errorf("3 definitions were written %d times", definitions)
	}
}

func TestCommitLargerThanABatch(t *testing.T) {
	feed := newFeed(broker.Addr, 1)
	createTopic(t, broker.Addr, checkpointTopic(feed.Name), 1, map[string]string{cleanupSetting: "compact", maxBytesSetting: "100000"})
	s, _ := open(t, feed)
	var checkpoints []sink.Checkpoint
	for i := range 10_000 {
		checkpoints = append(checkpoints, checkpointAt(newTable(strconv.Itoa(10_000+i)), "p1"))
	}
	must(t, commit(t.Context(), s, checkpoints...))
	wantError(t, commit(t.Context(), s, checkpointAt(newTable("t"), strings.Repeat("x", 100_000))), "allows 100000")
	if _, stored := open(t, feed); !reflect.DeepEqual(stored.Checkpoints, checkpoints) {
		t.Errorf("got %d other checkpoints", len(stored.Checkpoints))
	}
}

func TestExpiringCheckpointTopicIsRefused(t *testing.T) {
	feed := newFeed(broker.Addr, 1)
	createTopic(t, broker.Addr, checkpointTopic(feed.Name), 1, nil)
	s, err := New(feed, zap.NewNop())
	must(t, err)
	_, err = s.Load(t.Context())
	wantError(t, err, "cleanup.policy=delete", "set it to compact")
}

func TestSuccessorFencesItsPredecessor(t *testing.T) {
	ctx, feed, table := t.Context(), newFeed(broker.Addr, 1), newTable("t")
	old, _ := open(t, feed)
	must(t, write(ctx, old, insert(table, 1, "old")))
	must(t, commit(ctx, old, checkpointAt(table, "p1")))
	successor, _ := open(t, feed)
	must(t, write(ctx, successor, insert(table, 1, "new")))

	if err := write(ctx, old, insert(table, 1, "stale")); !errors.Is(err, kerr.InvalidProducerEpoch) {
		t.Errorf("stale rows: %v", err)
	}
	commitErr := commit(ctx, old, checkpointAt(table, "stale"))
	_, recoverErr := old.Recover(ctx, []change.Name{table.Name})
	for _, err := range []error{commitErr, recoverErr, write(ctx, old, insert(table, 1, "stale")), old.SaveMark(ctx, sink.Mark{})} {
		if !errors.Is(err, sink.ErrSuperseded) {
			t.Errorf("got %v, want ErrSuperseded", err)
		}
	}
	must(t, successor.SaveMark(ctx, sink.Mark{Position: "p2"}))
	if got := values(t, broker.Addr, feed.Name+".db.t"); got != "old new" {
		t.Errorf("got %q", got)
	}
	_, stored := open(t, feed)
	wantPositions(t, stored.Checkpoints, "t=p1")
}

func TestSuccessorIsNoticedWhenEpochsRunOut(t *testing.T) {
	ctx, feed := t.Context(), newFeed(broker.Addr, 1)
	old, _ := open(t, feed)
	old.checkpoints.owner.Producer.Epoch = math.MaxInt16 - 2
	must(t, old.checkpoints.claim(ctx))
	successor, _ := open(t, feed)
	if successor.checkpoints.producer().ID == old.checkpoints.producer().ID {
		t.Fatal("the producer ID was kept")
	}
	if err := old.SaveMark(ctx, sink.Mark{Position: "stale"}); !errors.Is(err, sink.ErrSuperseded) {
		t.Errorf("got %v, want ErrSuperseded", err)
	}
	must(t, successor.SaveMark(ctx, sink.Mark{Position: "p1"}))
}

// A request that was given up may still be on its way. This one arrives after its successor.
func TestLateRequestIsRefused(t *testing.T) {
	ctx, feed, table := t.Context(), newFeed(broker.Addr, 1), newTable("t")
	s, _ := open(t, feed)
	must(t, write(ctx, s, insert(table, 1, "a")))
	partition := s.routes.byTable[table.Name].partitions[0]
	late := batch{partition: partition, count: 1}
	late.data = (&record{value: []byte(`{"after":{"v":"late"}}`)}).appendTo(make([]byte, batchHeaderSize), 0)
	producer := s.checkpoints.producer()
	late.seal(producer, partition.begin(producer), txn.TS.Time())

	must(t, write(ctx, s, insert(table, 1, "b")))
	arrival := &attempt{batch: &late}
	s.checkpoints.client.sendToLeaders(ctx, []*attempt{arrival})
	if got := values(t, broker.Addr, feed.Name+".db.t"); got != "a b" || !errors.Is(arrival.err, kerr.InvalidProducerEpoch) {
		t.Errorf("got %q and %v", got, arrival.err)
	}
}
