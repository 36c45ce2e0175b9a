package e2e

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/tailrace-cdc/tailrace/internal/formats/avro/avrotest"
)

func serveRegistry(t *testing.T) (*avrotest.Registry, string) {
	registry := avrotest.NewRegistry()
	server := httptest.NewServer(registry)
	t.Cleanup(server.Close)
	return registry, server.URL
}

// readAvro has Apache Avro's Java library read keys and values. It returns them by their bytes.
func readAvro(t *testing.T, registry string, records []*kgo.Record) map[string]object {
	t.Helper()
	var messages [][]byte
	for _, record := range records {
		messages = append(messages, record.Key, record.Value)
	}
	messages = slices.DeleteFunc(messages, func(m []byte) bool { return m == nil })
	decoded := map[string]object{}
	for i, line := range runJava(t, "AvroReader", []string{"avro"}, messages, registry) {
		decoded[string(messages[i])] = objectOf(t, line)
	}
	return decoded
}

// historiesOf groups values by their key, less the times at which they were copied or processed.
func historiesOf(records []*kgo.Record, decode func([]byte) object) map[string][]object {
	histories := map[string][]object{}
	for _, record := range records {
		var value object
		if record.Value != nil {
			value = decode(record.Value)
			for _, time := range []string{"ts_ms", "ts_us", "ts_ns"} {
				delete(value, time)
			}
			if value["op"] == "r" {
				delete(value, "source")
			}
		}
		key := fmt.Sprint(decode(record.Key))
		histories[key] = append(histories[key], value)
	}
	return histories
}

// messageSwitches are sets of the switches that the JSON and Avro formats share.
var messageSwitches = []keys{
	{"name": "shop", "unsigned-bigint": "precise"},
	{"name": "shop", "unsigned-bigint": "wrap", "decimals": "string", "times": "connect", "binary": "hex"},
}

func TestAvroSaysWhatJSONSaysOfEveryType(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.createEveryType()
	_, registry := serveRegistry(t)
	var avroFeeds, jsonFeeds []feed
	for _, switches := range messageSwitches {
		avroFeeds = append(avroFeeds, l.formatFeed("avro").withSink("registry", registry).withSink("messages", switches))
		jsonFeeds = append(jsonFeeds, l.formatFeed("debezium").withSink("schemas", false).withSink("messages", switches))
	}
	p := l.tailrace(nil, slices.Concat(avroFeeds, jsonFeeds)...)
	p.catchUp()
	l.streamEveryType()
	l.onSource("UPDATE types SET id = 22 WHERE id = 2")
	p.catchUp()

	var records [][]*kgo.Record
	for _, f := range avroFeeds {
		records = append(records, recordsOf(t, f, "types"))
	}
	decoded := readAvro(t, registry, slices.Concat(records...))
	for i, f := range jsonFeeds {
		got := historiesOf(records[i], func(message []byte) object { return decoded[string(message)] })
		want := historiesOf(recordsOf(t, f, "types"), func(message []byte) object { return objectOf(t, message) })
		for key, length := range map[string]int{"map[id:1]": 1, "map[id:2]": 3, "map[id:11]": 2, "map[id:12]": 3, "map[id:22]": 1} {
			if len(got[key]) != length || len(want[key]) != length {
				t.Fatalf("key %s has %d Avro and %d JSON messages, want %d", key, len(got[key]), len(want[key]), length)
			}
			for j := range length {
				requireSame(t, fmt.Sprintf("with %v, message %d of %s", messageSwitches[i], j, key), got[key][j], want[key][j])
			}
		}
		if i == 0 {
			row := got["map[id:22]"][0]["after"].(object)
			requireSame(t, "some values", []any{row["words"], row["big"], row["big_u"], row["money"], row["day"]},
				[]any{"é \"😀\"\n\\", json.Number("-9223372036854775808"), "AP//////////", "+x4=", json.Number("-1")})
		}
	}
}

func TestAvroFollowsDDL(t *testing.T) {
	t.Parallel()
	_, registry := serveRegistry(t)
	followDDL(t, registry)
}

func followDDL(t *testing.T, registry string) {
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY, n INT, gone INT); CREATE TABLE `2-go` (`unit price` INT PRIMARY KEY, 名前 INT, 住所 INT); INSERT INTO t VALUES (1, 1, 1)")
	f := l.formatFeed("avro").withSink("registry", registry)
	p := l.tailrace(nil, f)
	p.catchUp()
	client, err := sr.NewClient(sr.URLs(registry))
	must(t, err)
	setRule := func(level sr.CompatibilityLevel) {
		must(t, client.SetCompatibility(t.Context(), sr.SetCompatibility{Level: level}, f.name+".t-value")[0].Err)
	}
	setRule(sr.CompatBackward)
	p.start()
	l.onSource(`ALTER TABLE t ADD added VARCHAR(9) FIRST, DROP gone, MODIFY n BIGINT; UPDATE t SET added = 'a';
		ALTER TABLE t ADD price DECIMAL(5,2) NOT NULL DEFAULT 1.5; UPDATE t SET n = 2`)
	p.wait()

	l.onSource("ALTER TABLE t MODIFY n VARCHAR(9); UPDATE t SET n = 'three'")
	requireMentions(t, p.awaitError(f, l.db+".t"), "subject "+f.name+".t-value", "incompatible", "compatibility to NONE")
	l.onSource("INSERT INTO `2-go` VALUES (1, 2, 3)")
	until(t, "the other table has gone on", func() bool {
		_, err := client.SchemaByVersion(t.Context(), f.name+".2-go-value", 1)
		return err == nil
	})
	setRule(sr.CompatNone)
	p.wait()

	records := slices.Concat(recordsOf(t, f, "t"), recordsOf(t, f, "2-go"))
	decoded := readAvro(t, registry, records)
	var rows []any
	for _, record := range records {
		rows = append(rows, decoded[string(record.Value)]["after"])
	}
	requireSame(t, "the rows", fmt.Sprint(rows), "[map[gone:1 id:1 n:1] map[added:a id:1 n:1] map[added:a id:1 n:2 price:AJY=] "+
		"map[added:a id:1 n:three price:AJY=] map[_u4f4f_u6240:3 _u540d_u524d:2 unit_price:1]]")
	requireSame(t, "the key after DDL", records[3].Key, records[0].Key)
}

func TestAvroWaitsOutTheRegistrysOutage(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	registry, url := serveRegistry(t)
	registry.Down.Store(true)
	// Every command's output is searched for this password.
	f := l.formatFeed("avro").withSink("registry", "http://me:"+writer.password+"@"+url[len("http://"):])
	p := l.tailrace(nil, f)
	p.start()
	requireMentions(t, p.awaitError(f, l.db+".t"), "schema registry "+url, "status 503")
	registry.Down.Store(false)
	p.wait()
	requireSame(t, "the number of records", len(recordsOf(t, f, "t")), 2)
}

func TestAvroWritesSideTopicsAndFlatRows(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY, n INT DEFAULT 5)")
	registry, url := serveRegistry(t)
	f := l.formatFeed("avro").withSink("registry", url).with("consistency", "transaction").
		withSink("messages", keys{"heartbeat": "50ms", "transactions": true, "flatten": true, "flatten-fields": "op"})
	p := l.tailrace(nil, f)
	p.start()
	p.wait()
	l.onSource("ALTER TABLE t ADD e ENUM('a'); INSERT INTO t VALUES (1, NULL, 'a')")
	p.wait()
	for _, topic := range []string{f.name, f.name + ".transaction", "__debezium-heartbeat." + f.name} {
		until(t, topic+" has schemas", func() bool { return registry.SubjectExists(topic+"-key") && registry.SubjectExists(topic+"-value") })
	}

	schema, _ := registry.GetSchema(f.name+".t-value", 1)
	var row object
	_, err := avro.MustParse(schema.Schema.Schema).Decode(recordsOf(t, f, "t")[0].Value[5:], &row)
	must(t, err)
	requireSame(t, "the row", row, object{"id": int32(1), "n": nil, "e": "a", "__op": "c"})
}
