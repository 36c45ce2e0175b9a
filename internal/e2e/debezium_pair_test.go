package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const pairPartitions = 3

// pair is a Debezium connector and a changefeed that should send the same messages.
type pair struct {
	name     string
	dbs      []string
	debezium testenv.Properties
	feed     keys
	sink     keys
	messages keys
}

// asDebezium are the switches that give up data as Debezium's defaults do.
var asDebezium = keys{
	"unsigned-bigint": "wrap", "null-as-default": true, "two-digit-years": true, "truncates": false, "booleans": `shop\.(later|renamed)\.flag`,
}

// judge runs Debezium and Tailrace side by side over a server of their own. Both use the logical name of
// their pair, and Debezium's topics get the prefix "dbz." to keep them apart.
type judge struct {
	*lab
	broker  string
	connect *connect
	prefix  string
	marks   int
	failed  map[string]string // why Debezium has stopped, by pair
}

func newJudge(t *testing.T) *judge {
	t.Helper()
	source, broker := sourceWith("8.4", "--max-connections=500")(t), sharedKafka(t).Addr
	j := &judge{lab: &lab{t: t, source: source, db: "marks"}, broker: broker, connect: newConnect(t, broker), prefix: unique("judge") + "-", failed: map[string]string{}}
	j.run("", "CREATE DATABASE marks; CREATE TABLE marks.mark (id INT PRIMARY KEY); INSERT INTO marks.mark VALUES (0)")
	return j
}

func (j *judge) run(db, script string) {
	j.t.Helper()
	must(j.t, j.source.Script(j.t.Context(), db, script))
}

func (j *judge) connector(p pair, number int) testenv.Properties {
	properties := j.connect.Debezium(j.prefix+p.name, j.source.MySQL, 1000+number).With(testenv.Properties{
		"database.include.list": "marks," + strings.Join(p.dbs, ","), "snapshot.locking.mode": "none", "poll.interval.ms": "50",
		"topic.creation.default.partitions": strconv.Itoa(pairPartitions), "topic.creation.default.replication.factor": "1",
		"transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter", "transforms.route.regex": "(.*)", "transforms.route.replacement": "dbz.$1",
	}).With(p.debezium)
	properties["transforms"] = strings.TrimPrefix(properties["transforms"]+",route", ",")
	return properties
}

func (j *judge) changefeed(p pair) feed {
	messages := merged(merged(asDebezium, p.messages), keys{"name": j.prefix + p.name})
	tables := []string{"marks.*"}
	for _, db := range p.dbs {
		tables = append(tables, db+".*")
	}
	return feed{
		name: j.prefix + p.name,
		keys: merged(keys{"source": "main", "tables": tables}, p.feed),
		sink: merged(keys{"uri": "kafka://" + j.broker, "partitions": pairPartitions, "messages": messages}, p.sink),
	}
}

// awaitDebezium returns once each connector has sent the latest mark, or has failed.
func (j *judge) awaitDebezium(pairs []pair) {
	j.t.Helper()
	for waiting := slices.Clone(pairs); len(waiting) > 0; {
		// Each connector that gets there renews the patience.
		count := len(waiting)
		until(j.t, "Debezium has caught up in "+waiting[0].name, func() bool {
			time.Sleep(250 * time.Millisecond)
			marks := readTopics(j.t, j.broker, `^dbz\.`+j.prefix+`.*\.marks\.mark$`)
			waiting = slices.DeleteFunc(waiting, func(p pair) bool { return len(marks["dbz."+j.prefix+p.name+".marks.mark"]) > j.marks })
			if len(waiting) > 0 {
				if causes := j.connect.failure(j.prefix + waiting[0].name); causes != "" {
					j.failed[waiting[0].name], waiting = causes, waiting[1:]
				}
			}
			return len(waiting) < count
		})
	}
}

// catchUpDebezium logs a mark, which only a connector that has finished its snapshot and read all before can send.
func (j *judge) catchUpDebezium(pairs []pair) {
	j.t.Helper()
	j.marks++
	j.run("marks", fmt.Sprintf("INSERT INTO mark VALUES (%d)", j.marks))
	j.awaitDebezium(pairs)
}

// play has both copy what the first part of each database's script makes, and stream the rest.
func (j *judge) play(pairs []pair, scripts map[string]string, catchUp func(*tailrace)) {
	j.t.Helper()
	var connectors []testenv.Properties
	var feeds []feed
	for i, p := range pairs {
		connectors, feeds = append(connectors, j.connector(p, i)), append(feeds, j.changefeed(p))
	}
	streamed := map[string]string{}
	for db, script := range scripts {
		var copied string
		copied, streamed[db], _ = strings.Cut(script, "\n-- stream\n")
		j.run("", "CREATE DATABASE "+db)
		j.run(db, copied)
	}
	j.connect.start(connectors...)
	p := j.tailrace(nil, feeds...)
	p.start()
	catchUp(p)
	j.awaitDebezium(pairs)
	j.catchUpDebezium(pairs)
	for _, db := range slices.Sorted(maps.Keys(streamed)) {
		j.run(db, streamed[db])
	}
	j.catchUpDebezium(pairs)
	catchUp(p)
	_ = j.connect.process.Stop() // sends what is left; its status only reports the signal
	p.stop()
}

// sent returns both sides' records, by their topics less the pair's name.
func (j *judge) sent(t *testing.T, p pair) (theirs, ours map[string][]*kgo.Record) {
	t.Helper()
	theirs, ours = map[string][]*kgo.Record{}, map[string][]*kgo.Record{}
	name := j.prefix + p.name
	for topic, records := range readTopics(t, j.broker, `^(dbz\.)?(__debezium-heartbeat\.)?`+name+`(\.|$)`) {
		side := ours
		topic, isTheirs := strings.CutPrefix(topic, "dbz.")
		if isTheirs {
			side = theirs
		}
		side[strings.Replace(topic, name, "*", 1)] = records
	}
	for file, side := range map[string]map[string][]*kgo.Record{"debezium.txt": theirs, "tailrace.txt": ours} {
		var text bytes.Buffer
		for _, topic := range slices.Sorted(maps.Keys(side)) {
			for _, r := range side[topic] {
				fmt.Fprintf(&text, "%s\t%d\t%s\t%s\t%s\n", topic, r.Partition, r.Key, headersOf(r), r.Value)
			}
		}
		must(t, os.WriteFile(filepath.Join(t.ArtifactDir(), file), text.Bytes(), 0o644))
	}
	return theirs, ours
}

func headersOf(r *kgo.Record) (text string) {
	for _, header := range r.Headers {
		text += header.Key + "=" + string(header.Value) + " "
	}
	return text
}

// What may differ, as docs/debezium.md lists it.
var (
	runID           = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	processingTimes = regexp.MustCompile(`"ts_ms":\d+,"ts_us":\d+,"ts_ns":\d+`)
	statementPlace  = regexp.MustCompile(`"pos":\d+`)
	copiedRow       = regexp.MustCompile(`"(__)?op":"r"`)
	copyPlace       = regexp.MustCompile(`("(?:__source_)?(?:ts_[mun]s|snapshot|server_id|gtid|file|pos|thread)":)[^,}]+`)
)

// comparableLines writes each record as a line, with what may differ blanked out. Rows of a copy have no order.
func comparableLines(records []*kgo.Record) []string {
	var copied, streamed, keyless, truncates []string
	for _, r := range slices.SortedStableFunc(slices.Values(records), func(a, b *kgo.Record) int { return int(a.Partition - b.Partition) }) {
		value, partition := processingTimes.ReplaceAllString(string(r.Value), "TIMES"), strconv.Itoa(int(r.Partition))
		value = strings.Replace(value, `"snapshot":null`, `"snapshot":"false"`, 1)
		if r.Key == nil && r.Value == nil {
			continue // Debezium's tombstone for a row without a key
		}
		if r.Key == nil {
			partition = "any"
		}
		line := fmt.Sprintf("partition %s key %s headers %s value ", partition, r.Key, runID.ReplaceAllString(headersOf(r), "RUN"))
		if copiedRow.MatchString(value) {
			copied = append(copied, line+copyPlace.ReplaceAllString(value, "$1"))
		} else if strings.Contains(value, `"op":"t"`) {
			truncates = append(truncates, line+statementPlace.ReplaceAllString(value, ""))
		} else if r.Key == nil {
			keyless = append(keyless, line+value)
		} else {
			streamed = append(streamed, line+value)
		}
	}
	slices.Sort(copied)
	slices.Sort(keyless)   // Debezium spreads them over the partitions
	slices.Sort(truncates) // Tailrace has each in every partition
	return slices.Concat(copied, streamed, keyless, slices.Compact(truncates))
}

// difference shows where two lists of lines first part, and is empty if they do not.
func difference(theirs, ours []string) string {
	for i := range min(len(theirs), len(ours)) {
		if a, b := theirs[i], ours[i]; a != b {
			at := 0
			for at < min(len(a), len(b)) && a[at] == b[at] {
				at++
			}
			at = max(at-70, 0)
			return fmt.Sprintf("record %d\n Debezium …%.190s\n Tailrace …%.190s", i, a[at:], b[at:])
		}
	}
	if len(theirs) != len(ours) {
		return fmt.Sprintf("Debezium has %d records and Tailrace %d", len(theirs), len(ours))
	}
	return ""
}

// differences compares the tables' topics, and returns how each differs.
func differences(theirs, ours map[string][]*kgo.Record) map[string]string {
	found := map[string]string{}
	for _, topic := range slices.Concat(slices.Collect(maps.Keys(theirs)), slices.Collect(maps.Keys(ours))) {
		if table, ok := strings.CutPrefix(topic, "*."); ok && table != "transaction" {
			if text := difference(comparableLines(theirs[topic]), comparableLines(ours[topic])); text != "" {
				found[table] = text
			}
		}
	}
	return found
}
