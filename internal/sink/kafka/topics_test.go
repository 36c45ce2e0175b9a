package kafka

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func TestCompression(t *testing.T) {
	for codec, name := range []string{"", "gzip", "snappy", "lz4", "zstd"} {
		feed, table := exactlyOnce(newFeed(broker.Addr, 2)), newTable("t")
		feed.Sink.Compression = name
		s, _ := open(t, feed)
		var rows []change.Row
		for id := range 2000 {
			rows = append(rows, insert(table, id, fmt.Sprint("value ", id)))
		}
		must(t, write(t.Context(), s, rows...))
		records := consume(t, broker.Addr, feed.Name+".db.t", 2)
		for _, record := range records {
			if row := parse(t, record).After; row.V != fmt.Sprint("value ", row.ID) || int(record.Attrs.CompressionType()) != codec {
				t.Fatalf("%q: got %s under codec %d", name, record.Value, record.Attrs.CompressionType())
			}
		}
		if len(records) != len(rows) {
			t.Errorf("%q: got %d records", name, len(records))
		}
	}
}

func TestCompressionNeverEnlarges(t *testing.T) {
	noise := make([]byte, 1000)
	_, _ = rand.Read(noise)
	gzip, err := newCompressor("gzip")
	must(t, err)
	batches := []batch{{data: slices.Clone(noise)}}
	must(t, gzip.compress(t.Context(), batches))
	if !slices.Equal(batches[0].data, noise) || batches[0].codec != 0 {
		t.Errorf("got %d bytes under codec %d", len(batches[0].data), batches[0].codec)
	}
}

func TestRefusedCreation(t *testing.T) {
	ctx, feed := t.Context(), newFeed(broker.Addr, 1)
	s, _ := open(t, feed)
	must(t, s.Prepare(ctx, newTable("a_b"), sink.FirstCopy))
	wantError(t, s.Prepare(ctx, newTable("a.b"), sink.FirstCopy), "collides", "only in . and _")

	feed.Sink.ReplicationFactor = 2
	s, _ = open(t, feed)
	wantError(t, s.Prepare(ctx, newTable("t"), sink.FirstCopy), "table db.t", "at most the number of brokers")
}

func TestSideTopicIsNoTables(t *testing.T) {
	ctx, feed := t.Context(), newFeed(broker.Addr, 3)
	s, _ := open(t, feed)
	side, err := s.routes.sideTopic(ctx, s.checkpoints.client, feed.Name+".db.side")
	must(t, err)
	if len(side.partitions) != 1 {
		t.Errorf("got %d partitions", len(side.partitions))
	}
	wantError(t, s.Prepare(ctx, newTable("side"), sink.FirstCopy), "db.side would share topic")
	must(t, s.Prepare(ctx, newTable("t"), sink.FirstCopy))
	_, err = s.routes.sideTopic(ctx, s.checkpoints.client, feed.Name+".db.t")
	wantError(t, err, "db.t would share topic")
}

func TestHeartbeatsGoOnUntilClose(t *testing.T) {
	feed := exactlyOnce(newFeed(broker.Addr, 1))
	messages := &feed.Sink.Messages
	messages.Name, messages.Heartbeat = feed.Name, 10*time.Millisecond
	createTopic(t, broker.Addr, messages.HeartbeatTopic(), 1, nil)
	s, _ := open(t, feed)
	beats := func() int { return len(consume(t, broker.Addr, messages.HeartbeatTopic(), 1)) }
	for deadline := time.Now().Add(time.Minute); beats() < 3; {
		if time.Now().After(deadline) {
			t.Fatalf("got %d heartbeats", beats())
		}
	}
	must(t, s.Close()) // TestMain would find their goroutine
}

func TestCheckKnowsSideTopics(t *testing.T) {
	feed := newFeed(broker.Addr, 1)
	feed.Sink.Topic, feed.Sink.ReplicationFactor = feed.Name, 2
	feed.Sink.Messages.Name, feed.Sink.Messages.SchemaChanges = feed.Name, true
	createTopic(t, broker.Addr, checkpointTopic(feed.Name), 1, map[string]string{cleanupSetting: "compact"})
	wantProblems(t, feed, []*change.Table{newTable("t")}, "db.t would share topic … name under messages", "missing topic "+feed.Name+" cannot")
}

func TestCascadesAreWarnedOfOnceARun(t *testing.T) {
	feed := newFeed(broker.Addr, 1)
	core, logs := observer.New(zap.WarnLevel)
	observed := func(s *kafkaSink) { s.cascades.log = zap.New(core) }
	wantWarnings := func(want string) {
		t.Helper()
		var got []string
		for _, entry := range logs.TakeAll() {
			got = append(got, fmt.Sprint(entry.ContextMap()["tables"]))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got warnings for %q, want %q", got, want)
		}
	}
	a, b, plain := newTable("a"), newTable("b"), newTable("plain")
	a.ForeignKeys, b.ForeignKeys = []change.ForeignKey{{CascadesDelete: true}}, []change.ForeignKey{{CascadesUpdate: true}}
	plain.ForeignKeys = []change.ForeignKey{{Parent: a.Name}}

	s, _ := open(t, feed, observed)
	must(t, commit(t.Context(), s, checkpointAt(a, "p1"), checkpointAt(plain, "p1")))
	must(t, commit(t.Context(), s, checkpointAt(a, "p2")))
	must(t, s.Apply(t.Context(), sink.SchemaChange{DDL: &change.DDL{Kind: change.AlterTable}}, []sink.Checkpoint{checkpointAt(b, "p3")}))
	wantWarnings("[db.a] [db.b]")
	open(t, feed, observed)
	wantWarnings("[db.a db.b]")
}
