package sqltext

import (
	"database/sql"
	"encoding/binary"
	"flag"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

var (
	version = flag.String("mysql", "", "the version of MySQL to test against")
	seed    = flag.Uint64("seed", 1, "the seed of the random values")
	server  *testenv.MySQL
)

func TestMain(m *testing.M) {
	flag.Parse()
	options := testenv.TargetOptions()
	options.Version = *version
	os.Exit(testenv.RunWithMySQL(options, &server, m.Run))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// table is test.t, with an id and one column under test. It is used as a sink would: without a default
// database, by a user who has privileges on no other.
type table struct {
	t      *testing.T
	db     *sql.DB
	column change.Column
}

const columnName = "o`dd ?"

func newTable(t *testing.T, column change.Column, definition string) *table {
	t.Helper()
	_, err := server.DB.ExecContext(t.Context(), `CREATE DATABASE IF NOT EXISTS test; DROP TABLE IF EXISTS test.t;
		CREATE USER IF NOT EXISTS writer; GRANT ALL ON test.* TO writer`)
	must(t, err)
	uri := config.URI{User: "writer", Hosts: []string{fmt.Sprintf("127.0.0.1:%d", server.Port)}}
	db, err := mysqlconn.Open(uri, map[string]string{"sql_mode": "'" + SQLMode + "'", "group_concat_max_len": "1000000"})
	must(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { must(t, db.Close()) })
	column.Name = columnName
	tb := &table{t, db, column}
	tb.exec("CREATE TABLE test.t (id INT PRIMARY KEY, " + Quote(columnName) + " " + definition + ")")
	return tb
}

func (tb *table) exec(statement string) {
	tb.t.Helper()
	if _, err := tb.db.ExecContext(tb.t.Context(), statement); err != nil {
		tb.t.Fatalf("%.300q: %v", statement, err)
	}
}

func (tb *table) texts(query string) (texts []string) {
	tb.t.Helper()
	rows, err := tb.db.QueryContext(tb.t.Context(), query)
	if err != nil {
		tb.t.Fatalf("%.300q: %v", query, err)
	}
	defer rows.Close()
	for rows.Next() {
		var text string
		must(tb.t, rows.Scan(&text))
		texts = append(texts, text)
	}
	must(tb.t, rows.Err())
	return texts
}

func (tb *table) literal(value string) string {
	tb.t.Helper()
	literal, err := AppendValue(nil, &tb.column, []byte(value))
	must(tb.t, err)
	return string(literal)
}

// fill stores the values, with their places as ids.
func (tb *table) fill(values []string) {
	tb.t.Helper()
	var rows []string
	for id, value := range values {
		row := fmt.Sprintf("(%d,%s)", id, tb.literal(value))
		if !NeedsLaxMode(&tb.column, []byte(value)) {
			rows = append(rows, row)
			continue
		}
		if _, err := tb.db.ExecContext(tb.t.Context(), "INSERT INTO test.t VALUES "+row); err == nil {
			tb.t.Errorf("%s does not need the lax mode", row)
		}
		tb.exec("SET sql_mode = '" + LaxSQLMode + "'; INSERT INTO test.t VALUES " + row + "; SET sql_mode = '" + SQLMode + "'")
	}
	tb.exec("INSERT INTO test.t VALUES " + strings.Join(rows, ","))
}

// stored reads the values back in the form of package change.
func (tb *table) stored() []string {
	tb.t.Helper()
	form := "BINARY"
	switch tb.column.Type {
	case change.Year, change.Bit, change.Enum, change.Set:
		form = "UNSIGNED"
	case change.Float, change.Double:
		form = "DOUBLE"
	}
	values := tb.texts("SELECT CAST(" + Quote(columnName) + " AS " + form + ") FROM test.t ORDER BY id")
	if form == "DOUBLE" {
		for i, text := range values {
			number, err := strconv.ParseFloat(text, 64)
			must(tb.t, err)
			values[i] = encodeFloats(tb.column.Type, number)[0]
		}
	}
	return values
}

func (tb *table) wantStored(values []string) {
	tb.t.Helper()
	stored := tb.stored()
	if len(stored) != len(values) {
		tb.t.Fatalf("got %d values, want %d", len(stored), len(values))
	}
	for i, value := range values {
		if stored[i] != value {
			tb.t.Fatalf("%.200q was stored as %.200q, want %.200q", tb.literal(value), stored[i], value)
		}
	}
}

func (tb *table) wantRows(hint, condition string, ids ...int) {
	tb.t.Helper()
	got := tb.texts("SELECT id FROM test.t " + hint + " WHERE " + condition + " ORDER BY id + 0")
	if fmt.Sprint(got) != fmt.Sprint(ids) {
		tb.t.Errorf("%s %.200q finds %v, want %v", hint, condition, got, ids)
	}
}

func (tb *table) wantExactMatch(value []byte, ids ...int) {
	tb.t.Helper()
	condition, err := AppendExactMatch([]byte("TRUE AND "), &tb.column, value)
	must(tb.t, err)
	tb.wantRows("", string(condition), ids...)
}

func encodeFloats(kind change.Type, numbers ...float64) (values []string) {
	for _, number := range numbers {
		value := binary.LittleEndian.AppendUint64(nil, math.Float64bits(number))
		if kind == change.Float {
			value = binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(number)))
		}
		values = append(values, string(value))
	}
	return values
}
