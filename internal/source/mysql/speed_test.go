package mysql

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const sysbenchRows = 4 // of a transaction: two updates, a delete and an insert

// tape repeats a transaction's events without end, as a server would send them.
type tape struct {
	io.Reader
	messages     [][]byte
	next, repeat int
}

func (t *tape) Next() ([]byte, bool, error) {
	if t.next == len(t.messages) {
		t.next = t.repeat
	}
	t.next++
	return t.messages[t.next-1], true, nil
}

// counter is a handler that costs as little as one can.
type counter struct {
	source.Handler
	catalog       map[change.Name]*change.Table
	end           source.Point
	rows, commits int
}

func (c *counter) Table(name change.Name) *change.Table { return c.catalog[name] }
func (c *counter) Begin(*change.Txn) error              { return nil }

func (c *counter) Row(*change.Row) error {
	c.rows++
	return nil
}

func (c *counter) Commit(p source.Point, _ bool) error {
	if p.Contains(c.end) {
		c.commits++
	}
	return nil
}

// sysbenchReader has the server log one transaction of sysbench's write-only load, and returns a function that
// reads it once more, from checksum to handler.
func sysbenchReader(t testing.TB) (readOne func(), handler *counter) {
	d := connect(t, withGTIDs.Port, "root", "")
	run := func(statements string) { must(t, withGTIDs.Script(t.Context(), "", statements)) }
	insert := fmt.Sprintf("INSERT INTO sb.t VALUES (123456, 501234, '%s', '%s');", strings.Repeat("c", 119), strings.Repeat("p", 59))
	run("CREATE DATABASE sb; CREATE TABLE sb.t (id INT PRIMARY KEY, k INT, c CHAR(120), pad CHAR(60));" + insert)
	defer run("DROP DATABASE sb")
	table, err := d.Describe(t.Context(), change.Name{Schema: "sb", Table: "t"})
	must(t, err)
	now, err := d.Now(t.Context())
	must(t, err)
	run("BEGIN; UPDATE sb.t SET k = k + 1; UPDATE sb.t SET c = UPPER(c); DELETE FROM sb.t;" + insert + "COMMIT")

	from, recorded := now.(*point), &tape{repeat: 2} // after the rotation and the format description
	must(t, d.alone(t.Context(), func(conn *mysqlwire.Conn) error {
		_, err := binlog.Dump(conn, binlog.Request{File: from.file.name, Offset: from.offset}, d.account)
		for err == nil {
			var message []byte
			if message, _, err = conn.Next(); err != nil || mysqlwire.IsEnd(message) {
				break
			}
			recorded.messages = append(recorded.messages, bytes.Clone(message))
		}
		return err
	}))
	handler = &counter{catalog: map[change.Name]*change.Table{table.Name: table}, end: &point{file: from.file, offset: from.offset + 1}}
	r := newReader(d, &server{uuid: from.server}, nil, from, handler)
	r.stream, r.more = binlog.NewStream(recorded, d.account), func() bool { return true }
	ctx := t.Context()
	return func() {
		for goal := handler.commits + 1; handler.commits < goal; {
			event, err := r.stream.Next()
			if err == nil {
				err = r.handle(ctx, event)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}, handler
}

func TestReadingDoesNotAllocate(t *testing.T) {
	readOne, handler := sysbenchReader(t)
	if allocations := testing.AllocsPerRun(100, readOne); allocations != 0 || handler.rows != sysbenchRows*handler.commits {
		t.Errorf("%v allocations a transaction; %d rows in %d transactions", allocations, handler.rows, handler.commits)
	}
}

func BenchmarkReadSysbenchTransaction(b *testing.B) {
	readOne, handler := sysbenchReader(b)
	b.ReportAllocs()
	for b.Loop() {
		readOne()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(handler.rows), "ns/row")
}
