package sqltext

import (
	"math"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func point(srid string, x, y float64) string {
	return srid + "\x01\x01\x00\x00\x00" + strings.Join(encodeFloats(change.Double, x, y), "")
}

func TestLookAlikesAreToldApart(t *testing.T) {
	const plane, earth = "\x00\x00\x00\x00", "\xe6\x10\x00\x00"
	negativeZero, long := math.Copysign(0, -1), strings.Repeat("x", longestIndexKey)
	cases := []sample{
		{"TEXT COLLATE utf8mb4_general_ci", change.Column{Type: change.Text, Charset: "utf8mb4"},
			[]string{"e", "E", "é", "e ", "", " ", "NULL", "😀", "😁", long + "e", long + "E"}},
		{"CHAR(4) CHARACTER SET utf32", change.Column{Type: change.Char, Charset: "utf32"}, []string{"", "\x00\x00\x00e", "\x00\x00\x00E"}},
		{"BLOB", change.Column{Type: change.Blob}, []string{"", "e", "E", "e ", "e\x00"}},
		{"FLOAT", change.Column{Type: change.Float}, encodeFloats(change.Float, 0, negativeZero, 1.0000001, 1.0000002)},
		{"DOUBLE", change.Column{Type: change.Double}, encodeFloats(change.Double, 0, negativeZero, 5e-324)},
		{"GEOMETRY", change.Column{Type: change.Geometry},
			[]string{point(plane, 1, 2), point(earth, 1, 2), point(earth, 2, 1), point(plane, 0, 0), point(plane, negativeZero, 0)}},
		{"JSON", change.Column{Type: change.JSON},
			[]string{"1", "1.0", "1.00", `"1"`, "0.9999999999999999", "null", `"e"`, `"E"`, `{"é": ["'\\\n"]}`}},
	}
	if *version == "9" {
		cases = append(cases, sample{"VECTOR(2)", change.Column{Type: change.Vector},
			append(encodeFloats(change.Float, 0, negativeZero), strings.Join(encodeFloats(change.Float, 0.1, -3), ""))})
	}
	for _, s := range cases {
		t.Run(s.definition, func(t *testing.T) {
			tb := newTable(t, s.column, s.definition)
			tb.fill(s.values)
			tb.wantStored(s.values)
			null, err := AppendValue(nil, &tb.column, nil)
			must(t, err)
			tb.exec("INSERT INTO test.t VALUES (-1," + string(null) + ")")
			tb.wantExactMatch(nil, -1)
			for id, value := range s.values {
				tb.wantExactMatch([]byte(value), id)
			}
		})
	}
}

func TestZeroDateIsNotNull(t *testing.T) {
	tb := newTable(t, change.Column{Type: change.Date}, "DATE NOT NULL")
	tb.fill([]string{"0000-00-00"})
	tb.wantExactMatch(nil)
	tb.wantExactMatch([]byte("0000-00-00"), 0)
}

func TestTypedJSONMatchesItsCopy(t *testing.T) {
	for typed, text := range map[string]string{
		"\x00\x0f\xf6\x04\x03\x02\x82\x32":                 "2.50",
		"\x00\x0f\x07\x08\x00\x00\x00\x00\x00\x42\xa5\x19": `"2020-01-01 00:00:00.000000"`,
		"\x00\x0f\xfc\x01'":                                `"base64:type252:Jw=="`,
	} {
		tb := newTable(t, change.Column{Type: change.JSON}, "JSON")
		tb.fill([]string{typed, text, "2.5"})
		tb.wantExactMatch([]byte(typed), 0, 1)
		tb.exec("UPDATE test.t SET " + Quote(columnName) + " = " + tb.literal(typed) + " WHERE id = 2")
		tb.wantStored([]string{text, text, text})
	}
}

func TestExactMatchOfTextUsesAnIndex(t *testing.T) {
	tb := newTable(t, change.Column{Type: change.VarChar, Charset: "latin1"}, "VARCHAR(9) COLLATE latin1_german1_ci, KEY ("+Quote(columnName)+")")
	tb.fill([]string{"a", "\xe4", "b", "c"})
	condition, err := AppendExactMatch(nil, &tb.column, []byte("\xe4"))
	must(t, err)
	if plan := tb.texts("EXPLAIN FORMAT=TREE SELECT id FROM test.t WHERE " + string(condition))[0]; !strings.Contains(plan, "lookup") {
		t.Errorf("the index is not used:\n%s", plan)
	}
}
