package kafka

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func TestRecords(t *testing.T) {
	feed := newFeed(broker.Addr, 0)
	s, _ := open(t, feed)
	keyed, keyless := newTable("keyed"), newTable("keyless")
	keyless.Key = nil
	var rows []change.Row
	for _, row := range []change.Row{
		{Op: change.Read, After: image(1, "a")},
		{Op: change.Update, Before: image(1, "a"), After: image(1, "b")},
		{Op: change.Update, Before: image(1, "b"), After: image(2, "b")},
		{Op: change.Delete, Before: image(2, "b")},
	} {
		for _, table := range []*change.Table{keyed, keyless} {
			row.Table, row.Txn = table, txn
			rows = append(rows, row)
		}
	}
	must(t, write(t.Context(), s, rows...))

	for table, want := range map[string][]string{
		"keyed": {
			`{"id":1} r`, `{"id":1} u`,
			`{"id":1} d __debezium.newkey={"id":2}`, `{"id":1} tombstone __debezium.newkey={"id":2}`, `{"id":2} c __debezium.oldkey={"id":1}`,
			`{"id":2} d`, `{"id":2} tombstone`,
		},
		"keyless": {"null r", "null u", "null u", "null d"},
	} {
		var got []string
		for _, record := range consume(t, broker.Addr, feed.Name+".db."+table, 1) {
			key, op := "null", "tombstone"
			if record.Key != nil {
				key = string(record.Key)
			}
			if record.Value != nil {
				op = parse(t, record).Op
			}
			for _, header := range record.Headers {
				op += fmt.Sprintf(" %s=%s", header.Key, header.Value)
			}
			got = append(got, key+" "+op)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", table, got, want)
		}
	}
}

func TestWritersShareATopicInKeyOrder(t *testing.T) {
	const tables, keys, versions, partitions = 4, 500, 10, 5
	feed := newFeed(broker.Addr, partitions)
	feed.Sink.Topic = feed.Name
	s, _ := open(t, feed)
	var writers errgroup.Group
	for n := range tables {
		writers.Go(func() error {
			table := newTable(strconv.Itoa(n))
			var rows []change.Row
			for i := range keys * versions {
				rows = append(rows, insert(table, n*keys+i%keys, strconv.Itoa(i/keys)))
			}
			return write(t.Context(), s, rows...)
		})
	}
	must(t, writers.Wait())

	java := kgo.StickyKeyPartitioner(nil).ForTopic(feed.Name)
	records := consume(t, broker.Addr, feed.Name, partitions)
	seen := make(map[int]int)
	for _, record := range records {
		row := parse(t, record).After
		if want := java.Partition(record, partitions); int(record.Partition) != want || row.V != strconv.Itoa(seen[row.ID]) {
			t.Fatalf("key %s: version %s in partition %d, want %d in %d", record.Key, row.V, record.Partition, seen[row.ID], want)
		}
		seen[row.ID]++
	}
	if len(records) != tables*keys*versions {
		t.Fatalf("got %d records", len(records))
	}
}

func TestTruncateReachesEveryPartition(t *testing.T) {
	feed, table := newFeed(broker.Addr, 3), newTable("t")
	s, _ := open(t, feed)
	ddl := &change.DDL{Txn: *txn, Kind: change.TruncateTable, Effects: []change.Effect{{Name: table.Name, Exists: true, Table: table}}}
	must(t, s.Apply(t.Context(), sink.SchemaChange{DDL: ddl, Replay: true}, []sink.Checkpoint{checkpointAt(table, "p1")}))
	var got []int32
	for _, record := range consume(t, broker.Addr, feed.Name+".db.t", 3) {
		if record.Key != nil || parse(t, record).Op != "t" {
			t.Errorf("got %s: %s", record.Key, record.Value)
		}
		got = append(got, record.Partition)
	}
	if slices.Sort(got); !slices.Equal(got, []int32{0, 1, 2}) {
		t.Errorf("got partitions %v", got)
	}
	_, stored := open(t, feed)
	wantPositions(t, stored.Checkpoints, "t=p1")
}

func TestSizeLimit(t *testing.T) {
	const limit = 4000
	feed, table := newFeed(broker.Addr, 1), newTable("t")
	topic := feed.Name + ".db.t"
	createTopic(t, broker.Addr, topic, 1, map[string]string{maxBytesSetting: strconv.Itoa(limit)})
	s, _ := open(t, feed)
	must(t, write(t.Context(), s, slices.Repeat([]change.Row{insert(table, 1, "x")}, 100)...))

	// The largest record that we let through is one that the broker takes.
	length := limit - 350
	for ; ; length-- {
		err := write(t.Context(), s, insert(table, 42, strings.Repeat("x", length)))
		if err == nil {
			break
		}
		wantError(t, err, "db.t", `id="42"`, "allows 4000", maxBytesSetting)
	}
	if got := len(consume(t, broker.Addr, topic, 1)); got != 101 || length == limit-350 {
		t.Fatalf("got %d records, the last with %d characters", got, length)
	}
}

func TestRowLargerThanALane(t *testing.T) {
	feed, table := newFeed(broker.Addr, 1), newTable("t")
	s, _ := open(t, feed)
	large := strings.Repeat("x", 3*bufferCapacity)
	must(t, write(t.Context(), s, insert(table, 1, "a"), insert(table, 2, large), insert(table, 3, "b")))
	if got := values(t, broker.Addr, feed.Name+".db.t"); got != "a "+large+" b" {
		t.Errorf("got %d bytes: %.20s", len(got), got)
	}
	must(t, s.withLane(t.Context(), func(l *lane) error {
		if cap(l.out.Text) != bufferCapacity || cap(l.wireBuffer) != bufferCapacity {
			t.Errorf("the lane kept buffers of %d and %d bytes", cap(l.out.Text), cap(l.wireBuffer))
		}
		return nil
	}))
}

func TestTopicNames(t *testing.T) {
	ctx, feed := t.Context(), newFeed(broker.Addr, 1)
	s, _ := open(t, feed)
	first, second := newTable("a é"), newTable("a$/")
	must(t, s.Prepare(ctx, first, sink.FirstCopy))
	must(t, write(ctx, s, insert(first, 1, "first")))
	must(t, commit(ctx, s, checkpointAt(first, "p1")))
	wantError(t, s.Prepare(ctx, newTable(strings.Repeat("x", 250)), sink.FirstCopy), "longer than 249")

	must(t, write(ctx, s, insert(newTable("{schema}"), 1, "text")))
	if got := values(t, broker.Addr, feed.Name+".db._schema_"); got != "text" {
		t.Errorf("got %q", got)
	}

	s, _ = open(t, feed)
	wantError(t, s.Prepare(ctx, second, sink.FirstCopy), "db.a é", "db.a$/", "would share topic "+feed.Name+".db.a__")
	must(t, write(ctx, s, insert(first, 1, "again")))
	// The topic passes to another table, whose first batch must not be taken for a repeat.
	must(t, s.Apply(ctx, sink.SchemaChange{DDL: &change.DDL{Kind: change.DropTables}, Drops: []change.Name{first.Name}}, nil))
	must(t, write(ctx, s, insert(second, 1, "second")))
	if got := values(t, broker.Addr, feed.Name+".db.a__"); got != "first again second" {
		t.Errorf("got %q", got)
	}
}

func TestCheckpointTopicsAreDistinct(t *testing.T) {
	seen := make(map[string]bool)
	for _, name := range []string{"a_b", "a.b", "a b", "a/b", strings.Repeat("x", 300), strings.Repeat("x", 301)} {
		topic := checkpointTopic(name)
		if seen[topic] || len(topic) > maxTopicLength || strings.ContainsAny(topic, "./ ") {
			t.Errorf("%q has topic %q", name, topic)
		}
		seen[topic] = true
	}
}

func TestPrepareManyTables(t *testing.T) {
	const tables = 100
	s, _ := open(t, newFeed(broker.Addr, 1))
	start := time.Now()
	var workers errgroup.Group
	workers.SetLimit(16)
	for i := range tables {
		workers.Go(func() error { return s.Prepare(t.Context(), newTable(strconv.Itoa(i)), sink.FirstCopy) })
	}
	must(t, workers.Wait())
	t.Logf("%d tables took %v", tables, time.Since(start))
	if got := len(s.routes.byTopic); got != tables {
		t.Errorf("got %d topics", got)
	}
}

func TestUnreachableBrokerIsReported(t *testing.T) {
	port, err := testenv.FreePort()
	must(t, err)
	addr := "127.0.0.1:" + strconv.Itoa(port)
	s, err := New(newFeed(addr, 1), zap.NewNop())
	must(t, err)
	_, err = s.Load(t.Context())
	wantError(t, err, addr, "refused")
	must(t, s.Close())
}

func TestBrokerRestart(t *testing.T) {
	feed, table := newFeed(broker.Addr, 1), newTable("t")
	s, _ := open(t, feed, withClient(3*time.Minute))
	must(t, write(t.Context(), s, insert(table, 1, "a")))
	must(t, broker.Stop())
	var writer errgroup.Group
	writer.Go(func() error { return write(t.Context(), s, insert(table, 1, "b")) })
	must(t, broker.Start(t.Context()))
	must(t, writer.Wait())
	must(t, commit(t.Context(), s, checkpointAt(table, "p1")))
	if got := values(t, broker.Addr, feed.Name+".db.t"); got != "a b" {
		t.Errorf("got %q", got)
	}
}
