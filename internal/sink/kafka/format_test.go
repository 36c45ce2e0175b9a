package kafka

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// plant fills a new checkpoint topic from lines of three fields, separated by tabs: plain, committed or aborted; a
// key; and a value, which is empty for a tombstone.
func plant(t *testing.T, feed *config.Changefeed, lines string) {
	t.Helper()
	topic := checkpointTopic(feed.Name)
	createTopic(t, broker.Addr, topic, 1, map[string]string{cleanupSetting: "compact"})
	plain := newReader(t, broker.Addr)
	transactional := newReader(t, broker.Addr, kgo.TransactionalID(newCoordinator(feed.Name, 0).id))
	for line := range strings.Lines(lines) {
		kind, entry, _ := strings.Cut(strings.TrimSpace(line), "\t")
		key, value, _ := strings.Cut(entry, "\t")
		record := &kgo.Record{Topic: topic, Key: []byte(key)}
		if value != "" {
			record.Value = []byte(value)
		}
		if kind == "plain" {
			must(t, plain.ProduceSync(t.Context(), record).FirstErr())
			continue
		}
		must(t, transactional.BeginTransaction())
		must(t, transactional.ProduceSync(t.Context(), record).FirstErr())
		must(t, transactional.EndTransaction(t.Context(), kgo.TransactionEndTry(kind == "committed")))
	}
}

// The sample stands for topics that users have. Add another for a new format, and never change this one.
func TestResumesFromFormat1(t *testing.T) {
	sample, err := os.ReadFile("testdata/checkpoints-1.tsv")
	must(t, err)
	const gtids = "gtids=3e11fa47-71ca-11e1-9e33-c80aa9429562"
	copying, streaming := newTable("copying"), newTable("streaming")
	want := sink.Stored{
		Mark: &sink.Mark{Position: gtids + ":1-30", Behind: []sink.Laggards{{Position: gtids + ":1-20", Names: []change.Name{copying.Name}}}, Listed: []string{"db.*"}},
		Checkpoints: []sink.Checkpoint{
			{Name: copying.Name, Table: copying, Progress: sink.Progress{Phase: sink.Copying, Position: gtids + ":1-20", Copy: sink.Copy{Begun: true, After: []byte("key"), Rows: 1000}}},
			checkpointAt(streaming, gtids+":1-25"),
		},
	}
	feed := exactlyOnce(newFeed(broker.Addr, 1))
	plant(t, feed, string(sample))
	s, stored := open(t, feed)
	if !reflect.DeepEqual(stored, want) {
		t.Fatalf("got %+v, want %+v", stored, want)
	}
	deliver(t, s, stored.Checkpoints[1].Table, "next")
	wantValues(t, feed, streaming, "next")
	want.Checkpoints[1].Position = "next"
	if _, stored = open(t, feed); !reflect.DeepEqual(stored, want) {
		t.Errorf("got %+v, want %+v", stored, want)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	for _, line := range []string{
		"plain\towner\t" + `{"version":2,"token":7}`,
		"plain\tmark\t" + `{"version":2,"value":[]}`,
		"committed\t" + `progress {"schema":"db","table":"t"}` + "\t" + `{"version":2,"value":[]}`,
	} {
		feed := newFeed(broker.Addr, 1)
		plant(t, feed, line)
		wantError(t, loadError(t, feed), checkpointTopic(feed.Name), "format 2", "reads format 1", "run the release that wrote")
		if records := consume(t, broker.Addr, checkpointTopic(feed.Name), 1); strings.HasPrefix(line, "plain") && len(records) != 1 {
			t.Errorf("the refusal left %d records", len(records))
		}
	}
}
