package mysqljson

import (
	"database/sql"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

var (
	version = flag.String("mysql", "", "the version of MySQL to test against")
	seed    = flag.Uint64("seed", 1, "the seed of the random documents")
	server  *testenv.MySQL
)

func TestMain(m *testing.M) {
	flag.Parse()
	if flag.Lookup("test.fuzzworker").Value.String() == "true" {
		os.Exit(m.Run())
	}
	os.Exit(testenv.RunWithMySQL(testenv.MySQLOptions{Version: *version}, &server, m.Run))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// session owns a table docs with one JSON column, and reads what the server logs about it.
type session struct {
	t      *testing.T
	conn   *sql.Conn
	binlog string
	offset int
}

func newSession(t *testing.T) *session {
	conn, err := server.DB.Conn(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	s := &session{t: t, conn: conn, offset: 4}
	s.exec(`SET time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES,STRICT_ALL_TABLES', binlog_row_value_options = 'PARTIAL_JSON';
		DROP DATABASE IF EXISTS test; CREATE DATABASE test; USE test; CREATE TABLE docs (j JSON); FLUSH BINARY LOGS`)
	files, err := filepath.Glob(s.text("SELECT @@log_bin_basename") + ".[0-9]*")
	must(t, err)
	s.binlog = files[len(files)-1]
	return s
}

func (s *session) exec(statement string) {
	s.t.Helper()
	if _, err := s.conn.ExecContext(s.t.Context(), statement); err != nil {
		s.t.Fatalf("%.2000s: %v", statement, err)
	}
}

func (s *session) text(query string) (text string) {
	s.t.Helper()
	must(s.t, s.conn.QueryRowContext(s.t.Context(), query).Scan(&text))
	return text
}

// store makes the result of expression the table's only row, and returns its logged form and its text.
func (s *session) store(expression string) (document []byte, text string) {
	s.t.Helper()
	s.exec("DELETE FROM docs; INSERT INTO docs SELECT " + expression)
	const writeRows = 30
	rows := s.lastRows(writeRows)
	document, _ = cutColumn(rows[2:]) // after the bitmaps of columns and NULLs
	return document, s.text("SELECT j FROM docs")
}

// update returns no diffs if the server logged the whole document, or nothing.
func (s *session) update(expression string) (before, diffs []byte) {
	s.t.Helper()
	s.exec("UPDATE docs SET j = " + expression)
	const partialUpdateRows = 39
	rows := s.lastRows(partialUpdateRows)
	if rows == nil {
		return nil, nil
	}
	before, rows = cutColumn(rows[3:])
	if options, partialColumns := rows[0], rows[1]; options == 0 || partialColumns == 0 {
		return nil, nil
	}
	diffs, _ = cutColumn(rows[3:])
	return before, diffs
}

// lastRows returns what follows the column count in the last new event of a type.
func (s *session) lastRows(eventType byte) (rows []byte) {
	const header, rowsHeader = 19, 11
	file, err := os.Open(s.binlog)
	must(s.t, err)
	defer file.Close()
	info, err := file.Stat()
	must(s.t, err)
	events := make([]byte, int(info.Size())-s.offset)
	_, err = file.ReadAt(events, int64(s.offset))
	must(s.t, err)
	s.offset += len(events)
	for len(events) > 0 {
		size := binary.LittleEndian.Uint32(events[9:])
		if events[4] == eventType {
			rows = events[header+rowsHeader : size]
		}
		events = events[size:]
	}
	return rows
}

func cutColumn(row []byte) (value, rest []byte) {
	end := 4 + binary.LittleEndian.Uint32(row)
	return row[4:end], row[end:]
}

// innerTypes lists the types of a document's scalars, without the widths of its integers.
func innerTypes(t testing.TB, document []byte) string {
	var list strings.Builder
	var walk func(node)
	walk = func(n node) {
		switch {
		case n.isContainer():
			for i := range n.count() {
				_, value, err := n.member(i)
				must(t, err)
				walk(value)
			}
		case n.isUnsigned():
			list.WriteString("unsigned ")
		case n.kind == int16Type, n.kind == int32Type, n.kind == int64Type:
			list.WriteString("signed ")
		case n.kind == opaqueType:
			fmt.Fprintf(&list, "opaque%d ", n.data[0])
		default:
			fmt.Fprintf(&list, "kind%d ", n.kind)
		}
	}
	root, err := readDocument(document)
	must(t, err)
	walk(root)
	return list.String()
}

func wantSame(t testing.TB, what, got, want string) {
	t.Helper()
	if got == want {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	at = max(at-60, 0)
	t.Fatalf("%s differs; from byte %d:\n got %.200s\nwant %.200s", what, at, got[at:], want[at:])
}

// appended calls an append-style function on a buffer that is in use.
func appended(t testing.TB, appendTo func(dst, input []byte) ([]byte, error), input []byte) []byte {
	t.Helper()
	const prefix = "kept"
	out, err := appendTo([]byte(prefix), input)
	must(t, err)
	wantSame(t, "the prefix", string(out[:len(prefix)]), prefix)
	return out[len(prefix):]
}
