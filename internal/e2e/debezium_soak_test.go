//go:build soak

package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const largestRecord = "67108864"

// adaptations replace, pair by pair, what would stop either side in a case.
var adaptations = map[string][]string{
	// Debezium loses a column when two swap their names.
	"column_changes_between_writes": {
		"RENAME COLUMN a TO b, RENAME COLUMN b TO a;",
		"RENAME COLUMN a TO x; ALTER TABLE t RENAME COLUMN b TO a; ALTER TABLE t RENAME COLUMN x TO b;",
	},
	// Tailrace stops a table at bytes that are no character, and at a date that is no day.
	"text_character_sets":      {"_gbk 0xA140", "_gbk 0xA1A1"},
	"alters_by_each_algorithm": {"2020-02-31", "2020-02-29"},
	"zero_and_impossible_dates": {
		"2001-00-00", "2001-01-01", "2001-02-00", "2001-02-01", "2023-02-31", "2023-02-28", "2023-04-31", "2023-04-30",
		"0000-01-01", "1000-01-01", "0000-00-00 10", "1000-01-01 10", "1999-11-31", "1999-11-30", "0000-12-00", "1000-12-01",
		"2023-02-30", "2023-02-27", "2000-00-31", "2000-01-31", "2020-02-31", "2020-02-29", "9999-00-00", "9999-01-01", "9999-02-31", "9999-02-28",
	},
}

func TestDebeziumSendsTheSameForTheCases(t *testing.T) {
	files, err := filepath.Glob("testdata/cases/*.sql")
	must(t, err)
	scripts := map[string]string{}
	all := pair{name: "cases", debezium: properties{
		// What Debezium cannot read in one case must not keep it from the others.
		"schema.history.internal.skip.unparseable.ddl": "true", "errors.tolerance": "all", "inconsistent.schema.handling.mode": "warn",
		"event.processing.failure.handling.mode": "warn", "event.deserialization.failure.handling.mode": "warn",
		"include.schema.changes": "false", "topic.creation.default.max.message.bytes": largestRecord,
		"producer.override.max.request.size": largestRecord, "producer.override.buffer.memory": largestRecord,
	}, messages: keys{"schema-changes": false}}
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		db := strings.ReplaceAll(strings.TrimSuffix(filepath.Base(file), ".sql"), "-", "_")
		scripts[db], all.dbs = strings.NewReplacer(adaptations[db]...).Replace(string(text)), append(all.dbs, db, db+"_2")
	}
	j := newJudge(t)
	j.prefix = "j1-" // it is part of each key, and so decides the partitions in the known differences
	j.createLargeTopic(j.prefix + all.name + ".multi_megabyte_rows.big")
	j.play([]pair{all}, scripts, (*tailrace).wait)
	if causes := j.failed[all.name]; causes != "" {
		t.Errorf("Debezium stopped: %s", causes)
	}
	theirs, ours := j.sent(t, all)
	known := readKnownDifferences(t)
	topics := slices.Concat(slices.Collect(maps.Keys(theirs)), slices.Collect(maps.Keys(ours)), slices.Collect(maps.Keys(known)))
	slices.Sort(topics)
	topics = slices.Compact(topics)
	for _, topic := range topics {
		if problem := known[topic].check(comparableLines(theirs[topic]), comparableLines(ours[topic])); problem != "" {
			t.Errorf("%s: %s", topic, problem)
		}
	}
	t.Logf("compared %d records of Debezium's in %d tables, of which %d differ as listed", countRecords(theirs), len(topics), len(known))
}

func (j *judge) createLargeTopic(name string) {
	j.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(j.broker))
	must(j.t, err)
	defer client.Close()
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: name, NumPartitions: pairPartitions, ReplicationFactor: 1,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "max.message.bytes", Value: kmsg.StringPtr(largestRecord)}},
	}}
	response, err := request.RequestWith(j.t.Context(), client)
	must(j.t, err)
	must(j.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
}
