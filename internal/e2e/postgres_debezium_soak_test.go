//go:build soak

package e2e

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// postgresShapes has what a type's own table does not show: defaults, keys, old rows and large values.
const postgresShapes = `
CREATE TABLE defaults (id serial PRIMARY KEY, a bigint GENERATED ALWAYS AS IDENTITY, b bool DEFAULT true, c int2 DEFAULT -3, d float8 DEFAULT 1.5,
	e numeric(5,2) DEFAULT 1.5, f text DEFAULT 'its', g varchar(9) DEFAULT md5('a')::varchar(9), h date DEFAULT '2024-01-02',
	i timestamp NOT NULL DEFAULT now(), j timestamptz DEFAULT CURRENT_TIMESTAMP, k uuid DEFAULT gen_random_uuid(), l jsonb DEFAULT '{"a": 1}',
	m mood DEFAULT 'happy', n int[] DEFAULT '{}', o time DEFAULT '01:02:03', p interval DEFAULT '1 day', q numeric DEFAULT 1, r bytea DEFAULT '\x01',
	s int DEFAULT 1 + 1, t bit(3) DEFAULT '101', u code DEFAULT 'ab');
CREATE TABLE required (id int PRIMARY KEY, a int NOT NULL, b text NOT NULL, c bool NOT NULL, d numeric(5,2) NOT NULL, e date NOT NULL,
	f timestamp NOT NULL, g timestamptz NOT NULL, h uuid NOT NULL, i jsonb NOT NULL, j bytea NOT NULL, k float8 NOT NULL, l int[] NOT NULL,
	m mood NOT NULL, n int NOT NULL DEFAULT 5, o int DEFAULT 6, p numeric NOT NULL, q interval NOT NULL, r time NOT NULL, s char(2) NOT NULL);
CREATE TABLE keyed (a text, b numeric(5,2), c uuid, d date, n int, PRIMARY KEY (d, a, b, c));
CREATE TABLE whole (id int PRIMARY KEY, n int, large text); ALTER TABLE whole REPLICA IDENTITY FULL, ALTER large SET STORAGE EXTERNAL;
CREATE TABLE keyless (n int, s text); ALTER TABLE keyless REPLICA IDENTITY FULL;
CREATE TABLE toasted (id int PRIMARY KEY, n int, a text, b bytea, c jsonb, d text[], e int[], f uuid[]);
ALTER TABLE toasted ALTER a SET STORAGE EXTERNAL, ALTER b SET STORAGE EXTERNAL, ALTER c SET STORAGE EXTERNAL, ALTER d SET STORAGE EXTERNAL,
	ALTER e SET STORAGE EXTERNAL, ALTER f SET STORAGE EXTERNAL;
CREATE TABLE mark (id int PRIMARY KEY); INSERT INTO mark VALUES (0);
INSERT INTO defaults DEFAULT VALUES; INSERT INTO keyless VALUES (1, 'a');
-- stream
INSERT INTO defaults DEFAULT VALUES; DELETE FROM defaults WHERE id = 1;
INSERT INTO required VALUES (1, 1, 'a', true, 1, '2024-01-02', '2024-01-02', '2024-01-02', gen_random_uuid(), '1', 'a', 1, '{1}', 'happy', 1, 1, 1, '1 s', '01:00', 'a');
UPDATE required SET a = 2; UPDATE required SET id = 2; DELETE FROM required;
INSERT INTO keyed VALUES ('é"', 1.5, gen_random_uuid(), '2024-01-02', 1); UPDATE keyed SET b = 2; DELETE FROM keyed;
INSERT INTO whole VALUES (1, 1, repeat('a', 3000)); UPDATE whole SET n = 2; UPDATE whole SET id = 2; DELETE FROM whole;
UPDATE keyless SET n = 2; DELETE FROM keyless;
INSERT INTO toasted VALUES (1, 1, repeat('a', 3000), repeat('a', 3000)::bytea, to_jsonb(repeat('a', 3000)), ARRAY[repeat('a', 3000)],
	array_fill(1, '{800}'), array_fill(gen_random_uuid(), '{200}'));
UPDATE toasted SET n = 2; TRUNCATE toasted;
`

var postgresPairs = []pair{
	{name: "defaults", debezium: properties{"skipped.operations": "none"}},
	{
		name:     "strings",
		debezium: withoutSchemas.With(properties{"decimal.handling.mode": "string", "binary.handling.mode": "hex", "interval.handling.mode": "string"}),
		sink:     keys{"schemas": false},
		messages: keys{"decimals": "string", "binary": "hex", "intervals": "string", "truncates": false},
	},
	{
		name:     "connect",
		debezium: properties{"decimal.handling.mode": "double", "time.precision.mode": "connect"},
		messages: keys{"decimals": "double", "times": "connect", "truncates": false},
	},
	{
		name: "flat",
		debezium: properties{
			"transforms": "flat", "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState", "transforms.flat.replace.null.with.default": "false",
			"transforms.flat.delete.tombstone.handling.mode": "rewrite", "transforms.flat.add.fields": "op,schema,table,db,source.ts_ms,txId",
		},
		messages: keys{"flatten": true, "flatten-deletes": "rewrite", "flatten-fields": "op,schema,table,db,source.ts_ms,txId", "truncates": false},
	},
}

func TestDebeziumSendsTheSameFromPostgres(t *testing.T) {
	// Debezium depends on the server's own settings for printing, so this one has the usual.
	server, err := testenv.StartPostgres(t.Context(), testenv.PostgresOptions{Settings: []string{"TimeZone=UTC"}})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	l := newPostgresLabOn(t, server, nil)
	types := readPostgresTypes(t, fitsMessages)
	copied, streamed := typeScripts(types)
	shapes, changes, _ := strings.Cut(postgresShapes, "-- stream")
	l.onSource(copied + shapes)

	j := &judge{lab: l.lab, broker: sharedKafka(t).Addr, prefix: unique("judge") + "-"}
	j.connect = newConnect(t, j.broker)
	var connectors []properties
	var feeds []feed
	for _, p := range postgresPairs {
		name := j.prefix + p.name
		connector := j.connect.DebeziumPostgres(name, server, l.db, p.name).With(properties{
			"include.unknown.datatypes": "true", "poll.interval.ms": "50", "value.converter.replace.null.with.default": "false",
			"topic.creation.default.partitions": "1", "topic.creation.default.replication.factor": "1",
			"transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter", "transforms.route.regex": "(.*)", "transforms.route.replacement": "dbz.$1",
		}).With(properties{"value.converter": testenv.JSONConverter}).With(p.debezium)
		connector["transforms"] = strings.TrimPrefix(connector["transforms"]+",route", ",")
		f := l.feedTo("kafka://"+j.broker).withSink("partitions", 1).withSink("messages", merged(keys{"name": name}, p.messages))
		f.name, f.sink = name, merged(f.sink, p.sink)
		connectors, feeds = append(connectors, connector), append(feeds, f)
	}
	j.connect.start(connectors...)
	p := l.tailrace(nil, feeds...)
	p.start()
	marks := 1
	catchUp := func() {
		p.wait()
		for _, pair := range postgresPairs {
			topic := "dbz." + j.prefix + pair.name + "." + l.db + ".mark"
			until(t, "Debezium has caught up in "+pair.name, func() bool {
				time.Sleep(250 * time.Millisecond)
				if causes := j.connect.failure(j.prefix + pair.name); causes != "" {
					t.Fatalf("Debezium stopped in %s: %s", pair.name, causes)
				}
				return len(readTopics(t, j.broker, "^"+topic+"$")[topic]) >= marks
			})
		}
	}
	catchUp()
	for _, script := range []string{"", streamed + changes} {
		l.onSource(script + "INSERT INTO mark VALUES (" + strconv.Itoa(marks) + ")")
		marks++
		catchUp()
	}
	_ = j.connect.process.Stop() // sends what is left; its status only reports the signal
	p.stop()

	for _, pair := range postgresPairs {
		t.Run(pair.name, func(t *testing.T) {
			theirs, ours := j.sent(t, pair)
			delete(theirs, "*.message") // Tailrace's own logical messages, which Debezium passes on
			topics := slices.Sorted(maps.Keys(merged(keysOf(theirs), keysOf(ours))))
			for _, topic := range topics {
				table := topic[strings.LastIndexByte(topic, '.')+1:]
				var c postgresType
				if at := slices.IndexFunc(types, func(c postgresType) bool { return c.table == table }); at >= 0 {
					c = types[at]
				}
				if text := difference(c.comparable(t, theirs[topic]), c.comparable(t, ours[topic])); text != "" {
					t.Errorf("%s: %s", table, text)
				}
			}
			t.Logf("compared %d records of Debezium's in %d tables", countRecords(theirs), len(topics))
		})
	}
}

func keysOf(records map[string][]*kgo.Record) keys {
	all := keys{}
	for topic := range records {
		all[topic] = nil
	}
	return all
}

var (
	// Debezium's sequence begins with the commit before the change, and Tailrace's with the change's own.
	sequenceStart   = regexp.MustCompile(`"sequence":"\[[^,]*,`)
	postgresCopying = regexp.MustCompile(`("(?:__)?(?:txId|lsn)":)[^,}]+|("sequence":)(?:null|"[^\]]*\]")`)
)

// comparable leaves out the rows whose values are listed as differing.
func (c postgresType) comparable(t *testing.T, records []*kgo.Record) []string {
	records = slices.DeleteFunc(slices.Clone(records), func(r *kgo.Record) bool {
		if c.table == "" {
			return false
		}
		var key struct {
			ID      int
			Payload struct{ ID int }
		}
		must(t, json.Unmarshal(r.Key, &key))
		return strings.HasPrefix(c.schema, "≠") || strings.HasPrefix(c.values[(key.ID+key.Payload.ID)%insertedRows].message, "≠")
	})
	for i, r := range records {
		blanked := *r
		if copiedRow.Match(r.Value) || bytes.Contains(r.Value, []byte(`"op":"t"`)) {
			blanked.Value = postgresCopying.ReplaceAll(r.Value, []byte("$1$2"))
		} else if r.Value != nil {
			blanked.Value = sequenceStart.ReplaceAll(r.Value, []byte(`"sequence":"[`))
		}
		records[i] = &blanked
	}
	return comparableLines(records)
}
