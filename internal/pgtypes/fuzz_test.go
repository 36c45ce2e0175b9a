package pgtypes

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// fuzzedTypes has a type for each converter, with a text that the server prints for it.
var fuzzedTypes = []struct {
	origin change.ColumnOrigin
	text   string
}{
	{of("bool"), "t"}, {of("int8"), "-5"}, {of("float4"), "1.5e+10"}, {of("float8"), "-Infinity"},
	{of("numeric"), "NaN"}, {numeric(5, 2), "123.45"}, {change.ColumnOrigin{Type: "money", MoneyScale: 2}, "-$1.05"},
	{of("date"), "0044-03-15 BC"}, {of("time"), "24:00:00"}, {change.ColumnOrigin{Type: "timestamp", Modifier: 3}, "2024-01-02 03:04:05.6"},
	{of("timestamptz"), "2024-01-02 03:04:05+00"}, {of("bytea"), `\x00ff`}, {change.ColumnOrigin{Type: "bit", Modifier: 4}, "0101"},
	{change.ColumnOrigin{Type: "bpchar", Modifier: 3 + headerSize}, "a  "}, {of("jsonb"), `{"a": [1]}`}, {of("text"), "é"},
}

// convertAndFit takes a text the way of a value: into an image, to MySQL's form, and back to the server's.
func convertAndFit(t *testing.T, table *change.Table, text []byte) (value []byte, ok bool) {
	row, err := NewCodec(table).Append(nil, 0, append([]byte{}, text...))
	if err != nil {
		return nil, false
	}
	value, rest := row.Next()
	if value == nil || len(rest) != 0 {
		t.Fatalf("%q gives the image %q, which is not one value", text, row)
	}
	AppendText(nil, &table.Columns[0], value)
	if fitter := NewFitter(table, Nearest); fitter != nil {
		_, _ = fitter.fitted(row, Nearest, new(Arena)) // it may refuse
	}
	return value, true
}

func FuzzConvert(f *testing.F) {
	var tables []*change.Table
	for i, each := range fuzzedTypes {
		tables = append(tables, define(f, false, each.origin))
		f.Add(uint8(i), []byte(each.text))
		f.Add(uint8(i), []byte{})
	}
	f.Fuzz(func(t *testing.T, kind uint8, text []byte) {
		defer allocation.Watch(t, len(text))()
		at := int(kind) % len(tables)
		if _, ok := convertAndFit(t, tables[at], text); !ok && string(text) == fuzzedTypes[at].text {
			t.Errorf("%q is refused", text)
		}
	})
}

func FuzzArray(f *testing.F) {
	var tables []*change.Table
	for i, each := range fuzzedTypes {
		each.origin.Array = true
		tables = append(tables, define(f, false, each.origin))
		for _, text := range []string{`{{1,NULL},{t,"a\"b"}}`, `[0:1]={7,"` + each.text + `"}`, `{"\`, "{]}", "{,}"} {
			f.Add(uint8(i), []byte(text))
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, text []byte) {
		defer allocation.Watch(t, len(text))()
		table := tables[int(kind)%len(tables)]
		if value, ok := convertAndFit(t, table, text); ok {
			_, convert := Element(&table.Columns[0])
			_, _ = RewriteArray(nil, value, '[', ',', ']', convert) // an element may be refused
		}
	})
}
