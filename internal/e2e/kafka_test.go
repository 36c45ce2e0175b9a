package e2e

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const kafkaPartitions = 3

var sharedKafka = share(func() (*testenv.Kafka, error) { return testenv.StartKafka(context.Background()) })

// kafkaFeed is a changefeed, and a broker from which to read it back.
type kafkaFeed struct {
	feed
	lab    *lab
	broker string
}

func (l *lab) kafkaFeed(delivery string, brokers ...string) kafkaFeed {
	f := l.feedTo("kafka://"+strings.Join(brokers, ",")).withSink("schemas", false).withSink("partitions", kafkaPartitions).withSink("delivery", delivery)
	return kafkaFeed{f, l, brokers[0]}
}

func (f kafkaFeed) topic(table string) string { return f.name + "." + f.lab.db + "." + table }

func (f kafkaFeed) read(table string) []event {
	f.lab.t.Helper()
	return readTopic(f.lab.t, f.broker, f.topic(table), kafkaPartitions)
}

// sent counts the offsets in a topic's first partition, whether or not their transactions commit.
func (f kafkaFeed) sent(table string) int64 {
	t := f.lab.t
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(f.broker), kgo.RequestRetries(0))
	must(t, err)
	defer client.Close()
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: f.topic(table), Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -1}}}}
	response, err := request.RequestWith(t.Context(), client)
	if err != nil || len(response.Topics) == 0 { // the topic is yet to be created
		return 0
	}
	return response.Topics[0].Partitions[0].Offset
}

func (f kafkaFeed) setMaxMessageBytes(table, limit string) {
	t := f.lab.t
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(f.broker))
	must(t, err)
	defer client.Close()
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: f.topic(table),
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "max.message.bytes", Value: &limit}},
	}}
	response, err := request.RequestWith(t.Context(), client)
	must(t, err)
	must(t, kerr.ErrorForCode(response.Resources[0].ErrorCode))
}

// requireDelivered checks that nothing is lost and that no account skips a version. Only repeats may go back.
func (b *bank) requireDelivered(f kafkaFeed, repeats bool) {
	b.t.Helper()
	accounts, archive := f.read("accounts"), f.read("archive")
	b.requireFolds(accounts, "accounts")
	b.requireFolds(archive, "archive")
	copied := map[any]bool{}
	for _, e := range archive {
		if e.Op != "r" || repeats {
			continue
		}
		if copied[e.After["id"]] {
			b.t.Fatalf("%s: row %v of the archive was copied twice", f.name, e.After["id"])
		}
		copied[e.After["id"]] = true
	}
	if entries, transfers := len(f.read("ledger")), int(b.transfers.Load()); entries < transfers || entries > transfers && !repeats {
		b.t.Errorf("%s has %d ledger records for %d transfers", f.name, entries, transfers)
	}
	versions := map[any]float64{}
	for _, e := range accounts {
		version := e.After["version"].(float64)
		last, seen := versions[e.After["id"]]
		if seen && version != last+1 && (e.Op != "r" || version != last) && (!repeats || version > last) {
			b.t.Fatalf("%s: account %v went from version %v to %v", f.name, e.After["id"], last, version)
		}
		versions[e.After["id"]] = version
	}
}

func TestExactlyOnceThroughKillsAndATakeOver(t *testing.T) { testExactlyOnceThroughKills(t, 5000, 2) }

func testExactlyOnceThroughKills(t *testing.T, archiveRows, kills int) {
	t.Parallel()
	broker := sharedKafka(t)
	b := newLab(t).openBank(archiveRows)
	f := b.kafkaFeed("exactly-once", broker.Addr)
	p := b.tailrace(smallQuota, f.feed)
	stopTrading := b.trade()
	p.start()
	for round := range 2 * kills {
		before := f.sent("accounts")
		until(t, "this run has sent records", func() bool { return f.sent("accounts") > before+int64(round) })
		p.kill()
		if round == kills {
			p.loseDataDir()
		}
		p.start()
	}
	p.wait()

	successor := b.tailrace(smallQuota, f.feed)
	successor.start()
	if status := p.exitStatus(p.running); status != 1 {
		t.Errorf("the superseded process ended with status %d", status)
	}
	requireMentions(t, p.log(), "another process has taken over")
	b.awaitTransfers(20)
	stopTrading()
	successor.wait()
	b.requireDelivered(f, false)
}

func TestKeylessCopyStartsOverWithoutDuplicates(t *testing.T) {
	t.Parallel()
	const rows = 3000
	l := newLab(t)
	l.onSource("CREATE TABLE t (n INT, body VARCHAR(2000));" + fillSQL("t", rows, "n, RPAD(n, 2000, '.')"))
	f := l.kafkaFeed("exactly-once", sharedKafka(t).Addr)
	p := l.tailrace(l.copyingAt(100), f.feed)
	p.start()
	until(t, "part of the copy is in the topic", func() bool { return f.sent("t") > 0 })
	p.kill()
	if sent := f.sent("t"); sent >= rows {
		t.Fatalf("the copy was not cut short: %d records", sent)
	}
	p.configure(nil, f.feed)
	p.catchUp()
	events := f.read("t")
	distinct := map[any]bool{}
	for _, e := range events {
		distinct[e.After["n"]] = true
	}
	if len(events) != rows || len(distinct) != rows {
		t.Errorf("got %d records of %d rows, want %d", len(events), len(distinct), rows)
	}
}

func TestOversizeRecordStopsOnlyItsTable(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(`CREATE TABLE big (id INT PRIMARY KEY, body LONGTEXT);
		CREATE TABLE child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES big (id) ON DELETE CASCADE)`)
	f := l.kafkaFeed("exactly-once", sharedKafka(t).Addr)
	p := l.tailrace(nil, f.feed)
	p.start()
	p.wait()
	requireMentions(t, p.log(), "foreign keys cascade into these tables", l.db+".child")

	// The first rows are sent before the large one is met, and again at each try.
	l.onSource("BEGIN;" + fillSQL("big", 3, "n, REPEAT('x', 300000)") + "INSERT INTO big VALUES (42, REPEAT('x', 2000000)), (43, ''); COMMIT")
	requireMentions(t, p.awaitError(f.feed, l.db+".big"), l.db+".big", `id="42"`, "max.message.bytes")
	l.onSource("INSERT INTO child VALUES (1, 1)")
	until(t, "the other table goes on", func() bool { return len(f.read("child")) == 1 })
	p.command("skip", f.name, l.db+".big").require(0)
	p.wait()
	if events := f.read("big"); len(events) != 4 {
		t.Errorf("got %d records, want each of the 4 that fit once", len(events))
	}

	l.onSource("INSERT INTO big VALUES (44, REPEAT('x', 2000000))")
	message := p.awaitError(f.feed, l.db+".big")
	needed := regexp.MustCompile(`id="44".* takes (\d+) bytes`).FindStringSubmatch(message)
	if needed == nil {
		t.Fatalf("the refusal lacks the key or the size: %.300s", message)
	}
	f.setMaxMessageBytes("big", needed[1])
	p.wait()
	events := f.read("big")
	if isWhole := func(e event) bool { return e.After["body"] == strings.Repeat("x", 2000000) }; len(events) != 5 || !slices.ContainsFunc(events, isWhole) {
		t.Errorf("got %d records, want 5 with the large one whole", len(events))
	}
}
