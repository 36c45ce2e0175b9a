package shape

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
)

// rulesOf takes a list of rules in YAML's flow style, for a MySQL sink.
func rulesOf(t testing.TB, rules string) *Rules {
	t.Helper()
	cfg, err := config.Parse("test.yaml", []byte(`{sources: {s: {uri: "mysql://u@127.0.0.1"}}, changefeeds: {f: {source: s, tables: "db.*",
  hash-key: 0123456789abcdef, sink: {uri: "mysql://u@127.0.0.1:1"}, rules: [`+rules+`]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	return New(cfg.Changefeeds["f"])
}

func named(table string) change.Name { return change.Name{Schema: "db", Table: table} }

func define(t testing.TB, body string) *change.Table {
	t.Helper()
	create := []byte("CREATE TABLE `t` (" + body + ") ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci")
	table, err := mysqlddl.ParseCreate(named("t"), create, 80400)
	if err != nil {
		t.Fatal(err)
	}
	table.Create = create
	return table
}

func imageOf(values ...any) (image change.Image) {
	for _, value := range values {
		switch v := value.(type) {
		case string:
			image = image.AppendValue([]byte(v))
		case []byte:
			image = image.Append(v)
		default:
			image = image.AppendNull()
		}
	}
	return image
}

func TestMasks(t *testing.T) {
	for _, c := range []struct{ column, mask, value, want string }{
		{"varchar(9)", "{keep-last: 2}", "añb€", "**b€"},
		{"varchar(9)", "{keep-last: 4}", "1234", "****"},
		{"varchar(9) CHARSET latin1", "{keep-last: 1}", "a\xe9", "*\xe9"},
		{"char(3) CHARSET utf16", "{constant: é}", "\x00a", "\x00\xe9"},
		{"binary(3)", "{constant: a}", "xyz", "a\x00\x00"},
		{"decimal(5,2)", "{constant: 1.5}", "0.00", "1.50"},
		{"datetime(2)", "{constant: 2000-01-02}", "2024-01-01 00:00:00.00", "2000-01-02 00:00:00.00"},
		{"enum('a','b')", "{constant: b}", "1", "2"},
		{"json", `{constant: "{}"}`, "[1]", "{}"},
		{"int unsigned", "{constant: 4294967295}", "1", "4294967295"},
		// Stored hashes must join with those of later releases.
		{"varchar(40)", "hash", "é", "26382c5adb93384755a5"},
		{"varchar(40) CHARSET latin1", "hash", "\xe9", "26382c5adb93384755a5"},
		{"char(4)", "hash", "é", "2638"},
		{"int", "hash", "1000000", "3899390"},
		{"bigint", "hash", "1000000", "3899390"},
	} {
		s, err := rulesOf(t, "{tables: db.t, mask: {v: "+c.mask+"}}").Compile(define(t, "v "+c.column), nil)
		if err != nil {
			t.Errorf("%v: %v", c, err)
			continue
		}
		if got, _ := s.Image(nil, imageOf(c.value)); !bytes.Equal(got, imageOf(c.want)) {
			t.Errorf("%v gives %q", c, got[1:])
		}
	}
}

func TestRefusals(t *testing.T) {
	const child = "id int, up int, PRIMARY KEY (id), CONSTRAINT fk FOREIGN KEY (up) REFERENCES `p` (id)"
	for _, c := range []struct{ table, rules, complaint string }{
		{"v varchar(3)", "{tables: db.t, mask: {v: {constant: long}}}", "longer than"},
		{"v tinyint", "{tables: db.t, mask: {v: {constant: 128}}}", "in its range"},
		{"v decimal(3,1)", "{tables: db.t, mask: {v: {constant: 1.25}}}", "not a number that it can hold"},
		{"v date", "{tables: db.t, mask: {v: {constant: 2023-02-29}}}", "not in its range"},
		{"v char(1) CHARSET ascii", "{tables: db.t, mask: {v: {constant: é}}}", "lacks a character"},
		{"v int", "{tables: db.t, mask: {v: {keep-last: 1}}}", "not text"},
		{"v date", "{tables: db.t, mask: {v: hash}}", "can be hashed"},
		{"v varchar(99), UNIQUE KEY u (v(10))", "{tables: db.t, mask: {v: hash}}", "too little of the column"},
		{"a int, v int, UNIQUE KEY u (a, v)", "{tables: db.t, mask: {v: {constant: 0}}}", "index u is unique"},
		{"v int", `{tables: db.t, mask: {v: hash}}, {tables: "db.*", mask: {v: null}}`, "different masks"},
		{"v int", "{tables: db.t, exclude: [v]}", "every column"},
		{"a int, v int AS (a)", "{tables: db.t, mask: {v: null}}", "is generated"},
		{"a int, v int AS (a)", "{tables: db.t, where: v > 1}", "is virtual"},
		{"a int, v int AS (a)", "{tables: db.t, include: [v]}", "computed from `a`"},
		{"v int", `{tables: db.t, where: '"v" = ''x'''}`, "two strings"},
		{"v int", "{tables: db.t, where: v IN (SELECT 1)}", "cannot be used"},
		{"v int", "{tables: db.t, where: v = 1 LIMIT 1}", "more than a condition"},
		{"v int", "{tables: db.t, where: v = @x}", "cannot be used"},
		{"v enum('a')", "{tables: db.t, where: v = 1}", "compared with text"},
		{"v date", "{tables: db.t, where: v > 'soon'}", "no date or time"},
		{"v year", "{tables: db.t, where: v = 24}", "four digits"},
		{"v year", "{tables: db.t, where: v = '0'}", "four digits"},
		{"v year", "{tables: db.t, where: v = 24.0}", "four digits"},
		{"v year", "{tables: db.t, where: v = '0024'}", "four digits"},
		{"v year", "{tables: db.t, where: 20 + 4 = v}", "four digits"},
		{"v year", "{tables: db.t, where: v > TRUE}", "four digits"},
		{"v year", "{tables: db.t, where: v BETWEEN 0010 AND 0030}", "four digits"},
		{child, "{tables: db.p, mask: {id: hash}}", "hide it likewise"},
		{strings.Replace(child, "up int", "up char(9)", 1), "{tables: db.p, mask: {id: hash}}, {tables: db.t, mask: {up: {keep-last: 4}}}", "hide it likewise"},
		{child + " ON DELETE CASCADE", "{tables: db.t, exclude: [up]}", "cascades from db.p"},
		{child + " ON DELETE CASCADE", "{tables: db.p, where: x = 1}", "lacks the parents"},
	} {
		rules, table := rulesOf(t, c.rules), define(t, c.table)
		if _, err := rules.Compile(table, rules.Described(table, nil, NoPast)); err == nil || !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("%v gives %v", c, err)
		}
	}
}

func TestHashedNumbersStayDistinctAndInTheirTypes(t *testing.T) {
	k := newKeys("0123456789abcdef")
	hash := func(text string) string {
		value, _ := k.appendNumber(nil, []byte(text)).Next()
		return string(value)
	}
	seen := map[string]bool{}
	for n := math.MinInt16; n <= math.MaxUint16; n++ {
		seen[hash(strconv.Itoa(n))] = true
	}
	if len(seen) != math.MaxUint16-math.MinInt16+1 {
		t.Errorf("only %d hashes differ", len(seen))
	}
	rapid.Check(t, func(t *rapid.T) {
		text := fmt.Sprint(rapid.OneOf(rapid.Int64().AsAny(), rapid.Uint64().AsAny()).Draw(t, "number"))
		for _, bits := range integerWidths {
			fits := func(text string) [2]bool {
				_, signed := strconv.ParseInt(text, 10, bits)
				_, unsigned := strconv.ParseUint(text, 10, bits)
				return [2]bool{signed == nil, unsigned == nil}
			}
			if fits(text) != fits(hash(text)) {
				t.Fatalf("%s and its hash, %s, do not both fit %d bits", text, hash(text), bits)
			}
		}
	})
}

func TestRowsThatTheLogHasInPart(t *testing.T) {
	table := define(t, "id int NOT NULL, a varchar(40), b varchar(40), PRIMARY KEY (id)")
	update := func(rule string) (change.Row, error) {
		s, err := rulesOf(t, "{tables: db.t, "+rule+"}").Compile(table, nil)
		if err != nil {
			t.Fatal(err)
		}
		row := change.Row{Table: table, Op: change.Update, KeyOnly: true, Partial: true, Before: imageOf("1", nil, nil), After: imageOf("1", change.Unchanged, "x")}
		_, err = s.Row(&row, new(Arena))
		return row, err
	}
	row, err := update("where: id = 1, mask: {a: hash, b: {constant: c}}")
	if err != nil || !bytes.Equal(row.Before, imageOf("1", nil, nil)) || !bytes.Equal(row.After, imageOf("1", change.Unchanged, "c")) {
		t.Errorf("got %q to %q, %v", row.Before, row.After, err)
	}
	if _, err := update("where: b = 'x'"); err == nil || !strings.Contains(err.Error(), "REPLICA IDENTITY FULL") {
		t.Errorf("a filter on an unknown old value gives %v", err)
	}
}

func TestAFilterThatFailsQuotesNoValue(t *testing.T) {
	for _, c := range []struct{ column, condition, value string }{
		{"bigint", "v * v > 0", "7777777777777"}, {"datetime", "v > '2000-01-01'", "infinity"}, {"decimal(5,2)", "v > 0", "NaN"},
		{"date", "v > '2000-01-01'", "7777-03-15 BC"},
	} {
		s, err := rulesOf(t, `{tables: db.t, where: "`+c.condition+`"}`).Compile(define(t, "v "+c.column), nil)
		if err == nil {
			_, err = s.Image(nil, imageOf(c.value))
		}
		if err == nil || !strings.Contains(err.Error(), "cannot be evaluated") || strings.Contains(err.Error(), c.value[:3]) {
			t.Errorf("%v gives %v", c, err)
		}
	}
}

func TestASealedKeyNeedsItsHashKey(t *testing.T) {
	rules, sealed := rulesOf(t, "{tables: db.t, mask: {v: hash}}"), &Lineage{Sealed: true}
	stored := rules.Seal([]byte("last key"), sealed)
	if bytes.Contains(stored, []byte("last")) || string(rules.Unseal(stored, sealed)) != "last key" {
		t.Errorf("%q comes back as %q", stored, rules.Unseal(stored, sealed))
	}
	if rules.keys = newKeys("another key altogether"); rules.Unseal(stored, sealed) != nil {
		t.Error("another key opens it")
	}
}

func BenchmarkRow(b *testing.B) {
	table := define(b, "id int, k int, c char(120), pad char(60)")
	image := imageOf("123456", "654321", strings.Repeat("c", 119), strings.Repeat("p", 59))
	for _, rule := range []string{"exclude: [pad]", "mask: {c: hash}", "mask: {k: hash}", "mask: {c: {keep-last: 4}}", "where: k > 5 AND pad <> 'x'"} {
		s, err := rulesOf(b, "{tables: db.t, "+rule+"}").Compile(table, nil)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(rule, func(b *testing.B) {
			var arena Arena
			for b.Loop() {
				if _, err := s.Row(&change.Row{Table: table, Op: change.Insert, After: image}, &arena); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
