package sqltext

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// sample holds distinct values of a type, in the server's order.
type sample struct {
	definition string
	column     change.Column
	values     []string
}

func samples() []sample {
	members := make([]string, 64)
	for i := range members {
		members[i] = strconv.Itoa(64 - i)
	}
	nines, tiny := strings.Repeat("9", 35)+"."+strings.Repeat("9", 30), "7."+strings.Repeat("0", 29)
	of := func(kind change.Type) change.Column { return change.Column{Type: kind} }
	text := func(charset string) change.Column { return change.Column{Type: change.VarChar, Charset: charset} }
	return []sample{
		{"TINYINT", of(change.TinyInt), strings.Fields("-128 0 127")},
		{"BIGINT", of(change.BigInt), strings.Fields("-9223372036854775808 -9223372036854775807 0 9223372036854775806 9223372036854775807")},
		{"BIGINT UNSIGNED", of(change.BigInt), strings.Fields("0 9223372036854775808 18446744073709551614 18446744073709551615")},
		{"YEAR", of(change.Year), strings.Fields("0 1901 2000 2155")},
		{"BIT(64)", of(change.Bit), strings.Fields("0 1 49 9223372036854775808 18446744073709551614 18446744073709551615")},
		{"ENUM('3','','1')", of(change.Enum), strings.Fields("0 1 2 3")},
		{"SET('4','2','1')", of(change.Set), strings.Fields("0 1 2 4 7")},
		{"SET('" + strings.Join(members, "','") + "')", change.Column{Type: change.Set, Members: members},
			strings.Fields("9223372036854775808 9223372036854775809 18446744073709551615 0 4611686018427387904 4611686018427387905")},
		{"DECIMAL(65,30)", of(change.Decimal), []string{"-" + nines, tiny + "1", tiny + "2", nines}},
		{"DECIMAL(65,0)", of(change.Decimal), []string{"-1", "0", strings.Repeat("9", 64) + "8", strings.Repeat("9", 65)}},
		{"FLOAT", of(change.Float), encodeFloats(change.Float, -math.MaxFloat32, 0, 1.4e-45, 0.1, 1.0000001, 1.0000002, math.MaxFloat32)},
		{"FLOAT(9,4)", change.Column{Type: change.Float, Length: 9, Scale: 4}, encodeFloats(change.Float, -1e5, -0.0001, 0.1, 99999.99, 1e5)},
		{"DOUBLE", of(change.Double), encodeFloats(change.Double, -math.MaxFloat64, 0, 5e-324, 1, 1.0000000000000002, 1e23, math.MaxFloat64)},
		{"DATE", of(change.Date), strings.Fields("0000-00-00 0000-01-01 0001-01-01 2021-00-00 2021-02-00 2021-02-31 2021-03-03 9999-12-31")},
		{"DATETIME(6)", of(change.DateTime), []string{
			"0000-00-00 00:00:00.000000", "0000-00-00 00:00:00.000001", "2021-02-31 01:00:00.000000", "9999-12-31 23:59:59.999999"}},
		{"TIMESTAMP(1) NULL", of(change.Instant), []string{"0000-00-00 00:00:00.0", "1970-01-01 00:00:01.0", "2038-01-19 03:14:07.9"}},
		{"TIME(3)", of(change.Time), strings.Fields("-838:59:59.000 -01:00:00.000 -00:00:00.001 00:00:00.000 99:00:00.000 100:00:00.000 838:59:59.000")},
		{"BINARY(2)", of(change.Binary), []string{"\x00\x00", "'\\", "a\x00", "a ", "\xbf'", "\xff\xfe"}},
		{"VARBINARY(9)", of(change.VarBinary), []string{"", "\x00", "\x00\x00", "\n\r\x1a", "a", "a ", "\xe2\\", "\xf0\x9f'"}},
		{"VARCHAR(9) COLLATE utf8mb4_general_ci", text("utf8mb4"), []string{"", "a", "B", "é", "Z", "\\'", "😀"}},
		{"VARCHAR(9) COLLATE latin1_german1_ci", text("latin1"), []string{"a", "\xe4b", "B", "z"}},
		{"VARCHAR(9) COLLATE utf16_unicode_ci", text("utf16"), []string{"", "\x00a", "\x00B", "\x00\xe9", "\x5c\x27"}},
		{"VARCHAR(9) COLLATE gbk_bin", text("gbk"), []string{"a", "\x95\\", "\x95\\'", "\xa1\x40"}},
	}
}

func TestValuesAreStoredAndCompared(t *testing.T) {
	for _, s := range samples() {
		t.Run(fmt.Sprintf("%.40s", s.definition), func(t *testing.T) {
			tb := newTable(t, s.column, s.definition+", KEY k ("+Quote(columnName)+")")
			tb.fill(s.values)
			tb.wantStored(s.values)
			operand, ids := string(AppendOperand(nil, &tb.column)), make([]int, len(s.values))
			for id := range ids {
				ids[id] = id
			}
			for id, value := range s.values {
				tb.wantExactMatch([]byte(value), id)
				literal, next := tb.literal(value), (id+1)%len(ids)
				other := tb.literal(s.values[next])
				for _, hint := range []string{"FORCE INDEX (k)", "IGNORE INDEX (k)"} {
					tb.wantRows(hint, operand+" = "+literal, id)
					tb.wantRows(hint, operand+" < "+literal, ids[:id]...)
					tb.wantRows(hint, operand+" > "+literal, ids[id+1:]...)
					tb.wantRows(hint, fmt.Sprintf("%s IN (%s,%s)", operand, literal, other), min(id, next), max(id, next))
					tb.wantRows(hint, fmt.Sprintf("(%s,id) >= (%s,%d)", operand, literal, id), ids[id:]...)
					if tb.column.Type != change.Enum && tb.column.Type != change.Set {
						rows := fmt.Sprintf("(%s,%d),(%s,%d),(%[3]s,%[2]d)", literal, id, other, next)
						tb.wantRows(hint, "("+operand+",id) IN ("+rows+")", min(id, next), max(id, next))
					}
				}
				format, lookup := "TREE", "lookup"
				if *version == testenv.MariaDB {
					format, lookup = "JSON", `"access_type": "ref"`
				}
				plan := tb.texts("EXPLAIN FORMAT=" + format + " SELECT id FROM test.t WHERE " + operand + " = " + literal)[0]
				scans := isWideSet(&tb.column) || strings.Contains(literal, "RAND")
				if !scans && !strings.Contains(plan, lookup) {
					t.Errorf("%q is not looked up in the index:\n%s", literal, plan)
				}
			}
		})
	}
}

func TestOtherTypesAreQuoted(t *testing.T) {
	if got, err := AppendValue(nil, &change.Column{Type: change.Inet6}, []byte("::1'")); string(got) != `'::1\''` || err != nil {
		t.Errorf("got %s and %v", got, err)
	}
}

func TestRandomFloats(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	for _, kind := range []change.Type{change.Float, change.Double} {
		var values []string
		for len(values) < 20000 {
			number := math.Float64frombits(random.Uint64())
			if kind == change.Float {
				number = float64(math.Float32frombits(random.Uint32()))
			}
			if !math.IsNaN(number) && !math.IsInf(number, 0) {
				values = append(values, encodeFloats(kind, number)...)
			}
		}
		tb := newTable(t, change.Column{Type: kind}, string(kind))
		tb.fill(values)
		tb.wantStored(values)
	}
}

// The server rounds whatever it stores in such a column, and must not move what it has rounded once.
func TestFloatsWithAScale(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	for _, column := range []change.Column{
		{Type: change.Float, Length: 9, Scale: 4}, {Type: change.Float, Length: 12, Scale: 10}, {Type: change.Float, Length: 10},
		{Type: change.Float, Length: 5, Scale: 2}, {Type: change.Float, Length: 7, Scale: 4}, {Type: change.Double, Length: 10, Scale: 2},
		{Type: change.Double, Length: 20, Scale: 15}, {Type: change.Double, Length: 22, Scale: 6},
	} {
		t.Run(fmt.Sprintf("%s(%d,%d)", column.Type, column.Length, column.Scale), func(t *testing.T) {
			tb := newTable(t, column, fmt.Sprintf("%s(%d,%d)", column.Type, column.Length, column.Scale))
			rows := []string{"(0,1e30)", "(1,-1e30)"}
			for id := 2; id < 5000; id++ {
				number := (random.Float64()*2 - 1) * math.Pow10(random.IntN(int(column.Length))-column.Scale+1)
				rows = append(rows, fmt.Sprintf("(%d,%.17e)", id, number))
			}
			tb.exec("INSERT IGNORE INTO test.t VALUES " + strings.Join(rows, ","))
			values := tb.stored()
			tb.exec("DELETE FROM test.t")
			tb.fill(values)
			tb.wantStored(values)
			for _, value := range values[:40] {
				var ids []int
				for id, other := range values {
					if other == value {
						ids = append(ids, id)
					}
				}
				tb.wantExactMatch([]byte(value), ids...)
			}
		})
	}
}

// Each set gets all its characters of one byte, those of two that end in an awkward byte, and a few longer ones.
func TestEveryCharacterSet(t *testing.T) {
	catalog := newTable(t, change.Column{}, "INT")
	catalog.exec(`CREATE TABLE IF NOT EXISTS test.bytes WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 255)
		SELECT CAST(CHAR(i) AS BINARY(1)) AS b FROM n`)
	for _, charset := range catalog.texts("SELECT character_set_name FROM information_schema.character_sets WHERE character_set_name <> 'binary'") {
		t.Run(charset, func(t *testing.T) {
			tb := newTable(t, change.Column{Type: change.Text, Charset: charset}, "MEDIUMTEXT CHARACTER SET "+charset)
			tb.exec(`INSERT IGNORE INTO test.t SELECT ORD(b), CONCAT(b) FROM test.bytes;
				INSERT IGNORE INTO test.t VALUES (256, 'a😀漢\\''ÿ'), (257, '')`)
			if tb.texts("SELECT maxlen FROM information_schema.character_sets WHERE character_set_name = '" + charset + "'")[0] != "1" {
				tb.exec(`INSERT IGNORE INTO test.t SELECT 300 + ORD(x.b) * 256 + ORD(y.b), CONCAT(x.b, y.b) FROM test.bytes x, test.bytes y
					WHERE y.b IN (0x00, 0x27, 0x5C, 0xA1)`)
			}
			values := slices.Compact(slices.Sorted(slices.Values(tb.stored())))
			values = append(values, strings.Join(values, ""))
			tb.exec("DELETE FROM test.t")
			tb.fill(values)
			tb.wantStored(values)
			for _, id := range []int{0, len(values) / 2, len(values) - 2, len(values) - 1} {
				tb.wantExactMatch([]byte(values[id]), id)
			}
		})
	}
}

func TestInvalidTextIsRefusedRatherThanBent(t *testing.T) {
	for charset, value := range map[string]string{"utf8mb4": "a\xff", "utf8mb3": "😀", "ascii": "\xe9", "gbk": "\x95'"} {
		tb := newTable(t, change.Column{Type: change.Text, Charset: charset}, "TEXT CHARACTER SET "+charset)
		if _, err := tb.db.ExecContext(t.Context(), "INSERT INTO test.t VALUES (0,"+tb.literal(value)+")"); err == nil {
			tb.wantStored([]string{value})
		}
	}
}

func TestMalformedValuesAreRefused(t *testing.T) {
	for _, s := range []sample{
		{column: change.Column{Type: change.Int}, values: []string{"", "-", "1 OR 1", "1.5", "--1"}},
		{column: change.Column{Type: change.Decimal}, values: []string{".", "1.2.3", "NaN", "1e5"}},
		{column: change.Column{Type: change.Set}, values: []string{"a", "18446744073709551616"}},
		{column: change.Column{Type: change.Double}, values: append(encodeFloats(change.Double, math.NaN(), math.Inf(1)), "1234")},
		{column: change.Column{Type: change.Text, Charset: "x' OR '"}, values: []string{"a"}},
		{column: change.Column{Type: change.JSON}, values: []string{"", "\x00\x63"}},
	} {
		s.column.Name = "price"
		for _, value := range s.values {
			for _, appendTo := range []func([]byte, *change.Column, []byte) ([]byte, error){AppendValue, AppendExactMatch} {
				out, err := appendTo([]byte("kept"), &s.column, []byte(value))
				if err == nil || !strings.Contains(err.Error(), "`price`") || string(out) != "kept" {
					t.Errorf("%s %q: got %q and %v", s.column.Type, value, out, err)
				}
			}
		}
	}
}

func TestQuoteName(t *testing.T) {
	for name, want := range map[change.Name]string{{Schema: "a`b"}: "`a``b`", {Schema: "d.b", Table: "é\\"}: "`d.b`.`é\\`"} {
		if got := QuoteName(name); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNothingIsAllocated(t *testing.T) {
	buffer := make([]byte, 0, 1024)
	for _, s := range samples() {
		value := []byte(s.values[len(s.values)-1])
		count := testing.AllocsPerRun(10, func() {
			NeedsLaxMode(&s.column, value)
			_, _ = AppendValue(buffer, &s.column, value)
			_, _ = AppendExactMatch(buffer, &s.column, value)
		})
		if count != 0 {
			t.Errorf("%s allocates %v times", s.definition, count)
		}
	}
}

func BenchmarkAppendText(b *testing.B) {
	column, value := &change.Column{Type: change.VarChar, Charset: "utf8mb4"}, []byte(strings.Repeat("68487932199-", 10))
	buffer := make([]byte, 0, 1024)
	b.SetBytes(int64(len(value)))
	for b.Loop() {
		_, _ = AppendValue(buffer, column, value)
	}
}
