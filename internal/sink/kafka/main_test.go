package kafka

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

var broker *testenv.SecureKafka

func TestMain(m *testing.M) {
	var err error
	if broker, err = testenv.StartSecureKafka(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	brokers := goleak.IgnoreCurrent()
	code := m.Run()
	if err = broker.Close(); err == nil {
		err = goleak.Find(brokers)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func newFeed(addr string, partitions int) *config.Changefeed {
	name := "f" + rand.Text()[:8]
	return &config.Changefeed{Name: name, Sink: config.Sink{
		URI:        config.URI{Scheme: config.SchemeKafka, Hosts: []string{addr}},
		Topic:      name + ".{schema}.{table}",
		Partitions: partitions,
	}}
}

// open loads a sink, as a new process would.
func open(t testing.TB, feed *config.Changefeed, adjust ...func(*kafkaSink)) (*kafkaSink, sink.Stored) {
	t.Helper()
	opened, err := New(feed, zap.NewNop())
	must(t, err)
	s := opened.(*kafkaSink)
	t.Cleanup(func() { must(t, s.Close()) })
	for _, f := range adjust {
		f(s)
	}
	stored, err := s.Load(t.Context())
	must(t, err)
	return s, stored
}

func withClient(patience time.Duration, options ...kgo.Opt) func(*kafkaSink) {
	return func(s *kafkaSink) {
		s.connect = func() (*client, error) {
			c, err := newClient(s.settings.URI, options...)
			if err == nil {
				c.patience = patience
			}
			return c, err
		}
	}
}

func newTable(name string) *change.Table {
	return &change.Table{Name: change.Name{Schema: "db", Table: name}, Key: []int{0}, Columns: []change.Column{
		{Name: "id", Type: change.Int}, {Name: "v", Type: change.Text, Charset: "utf8mb4"},
	}}
}

var txn = &change.Txn{Micros: 1_700_000_000_000_000, File: "binlog.000001", Offset: 4}

func image(id int, v string) change.Image {
	return change.Image(nil).AppendValue([]byte(strconv.Itoa(id))).AppendValue([]byte(v))
}

func insert(table *change.Table, id int, v string) change.Row {
	return change.Row{Table: table, Txn: txn, Op: change.Insert, After: image(id, v)}
}

func checkpointAt(table *change.Table, position string) sink.Checkpoint {
	return sink.Checkpoint{Name: table.Name, Table: table, Progress: sink.Progress{Phase: sink.Replicating, Position: change.SourcePosition(position)}}
}

func write(ctx context.Context, s sink.Sink, rows ...change.Row) error {
	acknowledged := false
	w := s.Begin(sink.Group{})
	if err := w.Write(ctx, &change.Batch{Rows: rows, Acknowledge: func() { acknowledged = true }}); err != nil {
		w.Abort()
		return err
	}
	if !acknowledged {
		return fmt.Errorf("a batch of %d rows was not acknowledged", len(rows))
	}
	return w.Commit(ctx, nil)
}

func commit(ctx context.Context, s sink.Sink, checkpoints ...sink.Checkpoint) error {
	return s.Begin(sink.Group{}).Commit(ctx, checkpoints)
}

func newReader(t testing.TB, addr string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	reader, err := kgo.NewClient(append(options, kgo.SeedBrokers(addr))...)
	must(t, err)
	t.Cleanup(reader.Close)
	return reader
}

func createTopic(t *testing.T, addr, name string, partitions int32, settings map[string]string) {
	t.Helper()
	c := &client{Client: newReader(t, addr), patience: defaultPatience}
	_, err := c.ensureTopic(t.Context(), topicSpec{name: name, partitions: partitions, settings: settings})
	must(t, err)
}

// consume reads the committed records of a topic with franz-go's own consumer, once no transaction is open in it.
func consume(t *testing.T, addr, topic string, partitions int32) []*kgo.Record {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	reader := newReader(t, addr, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100*time.Millisecond))
	ends := endOffsets(ctx, t, reader, topic, partitions, allRecords)
	for !maps.Equal(ends, endOffsets(ctx, t, reader, topic, partitions, committedRecords)) {
		time.Sleep(5 * time.Millisecond)
		ends = endOffsets(ctx, t, reader, topic, partitions, allRecords)
	}
	var records []*kgo.Record
	for len(ends) > 0 {
		fetches := reader.PollFetches(ctx)
		must(t, fetches.Err())
		for _, record := range fetches.Records() {
			if record.Offset+1 >= ends[record.Partition] {
				delete(ends, record.Partition)
			}
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
		}
	}
	return records
}

// endOffsets leaves out the partitions in which there is nothing to see.
func endOffsets(ctx context.Context, t *testing.T, reader *kgo.Client, topic string, partitions int32, seen isolation) map[int32]int64 {
	t.Helper()
	wanted := kmsg.ListOffsetsRequestTopic{Topic: topic}
	for index := range partitions {
		wanted.Partitions = append(wanted.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: -1, Timestamp: -1})
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics, request.IsolationLevel = append(request.Topics, wanted), int8(seen)
	response, err := request.RequestWith(ctx, reader)
	must(t, err)
	ends := make(map[int32]int64)
	for _, end := range response.Topics[0].Partitions {
		must(t, kerr.ErrorForCode(end.ErrorCode))
		if end.Offset > 0 {
			ends[end.Partition] = end.Offset
		}
	}
	return ends
}

type envelope struct {
	Op    string
	After struct {
		ID int
		V  string
	}
}

func parse(t *testing.T, record *kgo.Record) (e envelope) {
	t.Helper()
	must(t, json.Unmarshal(record.Value, &e))
	return e
}

// values joins the column v of all records of a topic with one partition.
func values(t *testing.T, addr, topic string) string {
	t.Helper()
	var all []string
	for _, record := range consume(t, addr, topic, 1) {
		all = append(all, parse(t, record).After.V)
	}
	return strings.Join(all, " ")
}

func loadError(t *testing.T, feed *config.Changefeed) error {
	t.Helper()
	s, err := New(feed, zap.NewNop())
	must(t, err)
	_, err = s.Load(t.Context())
	must(t, s.Close())
	return err
}

// cancelWhen returns a context that ends once a condition holds.
func cancelWhen(t *testing.T, holds func() bool) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for ctx.Err() == nil && !holds() {
			time.Sleep(time.Millisecond)
		}
	}()
	return ctx
}
