package mysql

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

func float32Value(f float32) string {
	return string(binary.LittleEndian.AppendUint32(nil, math.Float32bits(f)))
}

func float64Value(f float64) string {
	return string(binary.LittleEndian.AppendUint64(nil, math.Float64bits(f)))
}

type awkwardColumn struct {
	declaration string
	values      []string
}

var awkwardColumns = []awkwardColumn{
	{"BIGINT", []string{"-9223372036854775808", "9223372036854775807", "0", null}},
	{"BIGINT UNSIGNED", []string{"18446744073709551615", "9223372036854775808", "0"}},
	{"DECIMAL(65,30)", []string{"-" + strings.Repeat("9", 35) + "." + strings.Repeat("9", 30), "0." + strings.Repeat("0", 29) + "1", null}},
	{"FLOAT", []string{float32Value(math.MaxFloat32), float32Value(1e-45), float32Value(0.1), float32Value(float32(math.Copysign(0, -1))), null}},
	{"DOUBLE", []string{float64Value(-math.MaxFloat64), float64Value(5e-324), float64Value(math.Copysign(0, -1))}},
	{"DATE", []string{"1000-01-01", "9999-12-31", "2024-02-29", null, "2000-01-01", "2001-01-01", "2002-01-01", "2003-01-01", "2004-01-01", "2005-01-01", "2023-02-30"}},
	{"DATETIME(6)", []string{"9999-12-31 23:59:59.999999", "1000-01-01 00:00:00.000001"}},
	{"TIMESTAMP(3) NULL", []string{"1970-01-01 00:00:01.000", "2038-01-19 03:14:07.999", null}},
	{"VARCHAR(20) CHARACTER SET utf8mb4", []string{"", "😀\\'\x00 ", "NULL ", null, "0"}},
	{"VARCHAR(20) CHARACTER SET utf8mb3", []string{"漢é", "?"}},
	{"TEXT CHARACTER SET latin1", []string{"a", "\\", "", "b", "c", "d", "e", "f", "g", "h", "i", "j", "\xe9\x81"}},
	{"VARBINARY(9)", []string{"\xff\xfe\xc0\x80", "", "\x00", "\xed\xa0\x80'\\"}},
	{"BLOB", []string{"\xbf\x27\x80", null, ""}},
	{"JSON", []string{`{"a": "é\\\\'"}`, null, "null", "[2.50, 0.9999999999999999]", `"1"`, "1.0", "true", "7", `""`, "[]", "{}", "18446744073709551615"}},
	{"BINARY(3)", []string{"\xff\x00\x00", "a \x00"}},
}

func awkwardRow(id, shift int) change.Image {
	values := []any{id, null} // the second is generated
	for _, column := range awkwardColumns {
		values = append(values, column.values[(id+shift)%len(column.values)])
	}
	return image(values...)
}

func (f *fixture) executions() int {
	f.Helper()
	count, err := strconv.Atoi(strings.Fields(f.query("SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'")[0])[1])
	f.must(err)
	return count
}

// Short runs go as text, whose exactness sqltext's tests show. Long ones must store the same.
func TestPreparedStatementsStoreWhatTextDoes(t *testing.T) {
	const count, shortRun = 2000, 100
	f := newFixture(t)
	body, shown := "(id INT PRIMARY KEY, twice BIGINT AS (id * 2)", "SELECT id, twice"
	for i, column := range awkwardColumns {
		body += fmt.Sprintf(", c%d %s", i, column.declaration)
		if column.declaration == "FLOAT" {
			shown += fmt.Sprintf(", HEX(CONCAT(CAST(c%d AS DOUBLE)))", i)
		} else {
			shown += fmt.Sprintf(", HEX(CONCAT(c%d))", i)
		}
	}
	text, streamed, copies := f.create("text", body+")"), f.create("streamed", body+")"), f.create("copies", body+")")
	rows := func(table *change.Table, op change.Op, from, to int) (rows []change.Row) {
		for id := from; id < to; id++ {
			row := change.Row{Table: table, Op: op, After: awkwardRow(id, 0)}
			if op == change.Update {
				row.Before, row.After = row.After, awkwardRow(id, 1)
			}
			rows = append(rows, row)
		}
		return rows
	}
	writeAsText := func(op change.Op) {
		for from := 0; from < count; from += shortRun {
			f.must(f.write(rows(text, op, from, from+shortRun)...))
		}
	}
	writeBound := func(table *change.Table, op change.Op) {
		before := f.executions()
		f.must(f.write(rows(table, op, 0, count)...))
		if f.executions() == before {
			t.Fatalf("no prepared statement wrote to %s", table.Name)
		}
		f.want(shown+" FROM DB."+table.Name.Table, f.query(shown+" FROM DB.text")...)
	}

	writeAsText(change.Insert)
	writeBound(streamed, change.Insert)
	writeBound(copies, change.Read)
	writeBound(copies, change.Read) // a chunk may be written twice
	writeAsText(change.Update)
	writeBound(streamed, change.Update)

	f.exec("DELETE FROM DB.copies WHERE id = 3")
	f.wantError(f.write(rows(copies, change.Update, 0, count)...), "drift")
}

// Copied rows that are all ASCII are sent as such, and their connections go on to carry others.
func TestCopiesOfPlainRowsStoreWhatTextDoes(t *testing.T) {
	const count = 4100
	f := newFixture(t)
	for n, column := range awkwardColumns {
		plain := slices.DeleteFunc(slices.Clone(column.values), func(v string) bool { return !sqltext.IsASCII([]byte(v)) })
		body := "(id INT PRIMARY KEY, c " + column.declaration + ")"
		text, copies := f.create(fmt.Sprint("é", n), body), f.create(fmt.Sprint("c", n), body)
		values := slices.Concat(slices.Repeat(plain, count)[:min(len(plain), 1)*count], slices.Repeat(column.values, count)[:count])
		var rows, firsts []change.Row
		for id, value := range values {
			rows = append(rows, change.Row{Table: copies, Op: change.Read, After: image(id, value)})
			if id < len(plain) || id >= len(values)-len(column.values) {
				firsts = append(firsts, inserted(text, id, value))
			}
		}
		f.must(f.write(rows...))
		f.must(f.write(firsts...))
		const shown = "SELECT DISTINCT HEX(CONCAT(c)) v FROM DB.%s ORDER BY v"
		f.want(fmt.Sprintf(shown, copies.Name.Table), f.query(fmt.Sprintf(shown, text.Name.Table))...)
	}
}

func TestPatchesStoreWhatUpsertsDo(t *testing.T) {
	const count = 70
	f := newFixture(t)
	for n, column := range awkwardColumns {
		body := "(id BIGINT PRIMARY KEY, c " + column.declaration + ", at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP)"
		upserted, patches := f.create(fmt.Sprint("u", n), body), f.create(fmt.Sprint("p", n), body)
		row := func(i, shift int) change.Image {
			id := int64(i-count/2) * 1000
			if i%10 == 0 {
				id = math.MaxInt64 - int64(i) // neighbours as doubles
			}
			return image(id, column.values[(i+shift)%len(column.values)], "2001-02-03 04:05:06")
		}
		var inserts, updates []change.Row
		for i := range count {
			inserts = append(inserts, change.Row{Table: upserted, Op: change.Insert, After: row(i, 1)},
				change.Row{Table: patches, Op: change.Insert, After: row(i, 0)})
			updates = append(updates, updated(patches, row(i, 0), row(i, 1)))
		}
		f.must(f.write(inserts...))
		f.must(f.write(updates...))
		const shown = "SELECT id, HEX(CONCAT(c)), at FROM DB."
		f.want(shown+patches.Name.Table, f.query(shown+upserted.Name.Table)...)
	}
}

func TestAPatchLeavesUnchangedColumnsAloneAndFindsDrift(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY, a INT, b INT)")
	var inserts, updates []change.Row
	for id := range 2 * minPatchRows {
		inserts, updates = append(inserts, inserted(table, id, 0, 0)), append(updates, updated(table, image(id, 0, 0), image(id, id+1, 0)))
	}
	f.must(f.write(inserts...))
	f.exec("UPDATE DB.t SET b = 7")
	f.must(f.write(updates...))
	f.want("SELECT COUNT(*) FROM DB.t WHERE a = id + 1 AND b = 7", fmt.Sprint(len(updates)))
	f.exec("DELETE FROM DB.t WHERE id = 5")
	f.wantError(f.write(updates...), "drift", "16 rows")
}
