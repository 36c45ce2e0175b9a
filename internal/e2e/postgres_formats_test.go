package e2e

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
)

// everyTypeScript makes a table with a column of every type, and a row for each value.
func everyTypeScript(t *testing.T, keep func(postgresValue) bool) ([]postgresType, string) {
	types := readPostgresTypes(t, keep)
	copied, _ := typeScripts(types)
	return types, copied + keylessScript(types) + "CREATE TABLE types AS SELECT DISTINCT ON (n) * FROM keyless; ALTER TABLE types ADD PRIMARY KEY (n);"
}

func TestAvroSaysWhatJSONSaysOfPostgresTypes(t *testing.T) {
	t.Parallel()
	l := newPostgresLabOn(t, sharedPostgres(t), nil)
	_, script := everyTypeScript(t, func(v postgresValue) bool {
		return fitsMessages(v) && !strings.Contains(v.literal, "e-45") && !strings.Contains(v.literal, "e-324") // whose digits follow Java's version
	})
	l.onSource(script + `ALTER TABLE types ADD must int NOT NULL DEFAULT 1, ADD price numeric(4,1) DEFAULT 2, ADD odd float8 DEFAULT 'NaN'`)
	_, registry := serveRegistry(t)
	tables, messages := []string{l.db + ".types"}, keys{"name": "shop"}
	asAvro := l.formatFeed("avro").with("tables", tables).withSink("registry", registry).withSink("messages", messages)
	asJSON := l.formatFeed("debezium").with("tables", tables).withSink("schemas", false).withSink("messages", messages)
	p := l.tailrace(nil, asAvro, asJSON)
	p.start()
	p.wait()
	// The log does not tell that a column may now be NULL.
	l.onSource(`UPDATE types SET n = 20 WHERE n = 0; DELETE FROM types WHERE n = 1; BEGIN; ALTER TABLE types ALTER must DROP NOT NULL;
		UPDATE types SET must = NULL WHERE n = 2; ALTER TABLE types ADD CHECK (true); UPDATE types SET must = 1 WHERE n = 2;
		ALTER TABLE types ALTER must SET NOT NULL; COMMIT`)
	p.wait()

	records := recordsOf(t, asAvro, "types")
	decoded := readAvro(t, registry, records)
	got := historiesOf(records, func(message []byte) object { return decoded[string(message)] })
	want := historiesOf(recordsOf(t, asJSON, "types"), func(message []byte) object { return objectOf(t, message) })
	requireSame(t, "the number of keys", []int{len(got), len(want), len(want["map[n:2]"])}, []int{9, 9, 3})
	for key, history := range want {
		requireSame(t, "the number of messages of "+key, len(got[key]), len(history))
		for i := range history {
			requireSame(t, fmt.Sprintf("message %d of %s", i, key), got[key][i], history[i])
		}
	}
	requireSame(t, "the NULL", got["map[n:2]"][1]["after"].(object)["must"], nil)
}

func TestCanalCarriesPostgresTypesAsMySQLsWouldBe(t *testing.T) {
	t.Parallel()
	l := newPostgresLabOn(t, sharedPostgres(t), nil)
	types, script := everyTypeScript(t, func(v postgresValue) bool { return !strings.HasPrefix(v.mysql, "!") })
	l.onSource(script + `ALTER TABLE types REPLICA IDENTITY FULL; CREATE TABLE lean (id int PRIMARY KEY, f float8, d date);
		INSERT INTO lean VALUES (1, '-Infinity', 'infinity')`)
	f := l.feedTo("stdout:").with("tables", []string{l.db + ".types", l.db + ".lean"}).withSink("format", "canal-json")
	p := l.tailrace(nil, f)
	p.start()
	p.wait()
	l.onSource("UPDATE types SET t_int2 = 5 WHERE n = 0")
	p.wait()
	sent := map[string]object{}
	for _, m := range canalLines(t, p.stdout()) {
		sent[fmt.Sprint(m["table"], " ", m["type"], " ", canalRow(m, "data")["n"])] = m
	}
	// Only a float, and a numeric without a scale, are spelt otherwise than MySQL would.
	own := map[string][]string{
		"t_float4": {"1.0000001", "-0.0", "1.4E-45"}, "t_float8": {"0.1", "4.9E-324", "1.7976931348623157E308"}, "t_numeric_free": {"1.50", "-100", "0.000"},
	}
	for _, c := range types {
		for i, v := range c.values[:len(c.values)-1] {
			m, want := sent[fmt.Sprint("types INSERT ", i)], v.mysql
			if own[c.table] != nil {
				want = own[c.table][i]
			} else if c.mysql == "longblob" {
				want = latin1(t, want)
			}
			requireSame(t, c.declared+" "+v.literal, []any{m["mysqlType"].(object)[c.table], canalRow(m, "data")[c.table]}, []any{c.mysql, want})
		}
	}
	requireSame(t, "old", canalRow(sent["types UPDATE 0"], "old"), object{"t_int2": "-32768"})
	requireSame(t, "the infinities", canalRow(sent["lean INSERT <nil>"], "data"), object{"id": "1", "f": "-Infinity", "d": "infinity"})
	l.onSource("UPDATE lean SET f = 0")
	requireMentions(t, p.awaitError(f, l.db+".lean"), "REPLICA IDENTITY FULL")
}

func latin1(t *testing.T, hexadecimal string) (text string) {
	raw, err := hex.DecodeString(hexadecimal)
	must(t, err)
	for _, b := range raw {
		text += string(rune(b))
	}
	return text
}
