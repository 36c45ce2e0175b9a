package mysql

import (
	"context"
	"database/sql"
	"math/bits"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// Long runs of inserts and upserts go out as prepared statements, which spare the server the parsing: that is
// two fifths of its work for an insert. Each has a fixed number of rows and takes a round trip, so it is
// about as large as a packet of text. Rows that are left over, or cannot be bound, go as text.
const (
	maxParameters = 4096 // the server keeps some hundred bytes for each
	minBoundRows  = 16
	// preparedPerConn bounds the statements that one connection keeps on the server.
	preparedPerConn = 4
)

// binding is rows for one run of a prepared statement.
type binding struct {
	statement boundStatement
	images    change.Image // of all rows, one after the other
	rows      int
	checked   bool
	// beyondASCII is set if a value has a byte that is not ASCII.
	beyondASCII bool
}

type boundStatement struct {
	plan *plan
	verb verb
	rows int
}

// boundRows returns how many rows of an average size a prepared statement takes, or 0 if it would not pay.
func (e *encoder) boundRows(p *plan, averageSize int) int {
	rows := min(maxParameters/max(len(p.writable), 1), packetSize*7/8/max(averageSize, 1))
	if rows < minBoundRows || len(p.writable) == 0 || e.maxPacket < 2*packetSize || p.lax.Load() {
		return 0
	}
	return 1 << (bits.Len(uint(rows)) - 1) // few sizes, so that statements are used again
}

// bulkRow is like row, for inserts and upserts whose order among themselves does not matter. They may be
// held back until endBulk. With a size of 0 none is bound.
func (e *encoder) bulkRow(ctx context.Context, s shape, size int, image change.Image) (err error) {
	p, b := s.plan, &e.binding
	if size == 0 || s.alone || len(image) > packetSize/4 {
		return e.row(ctx, s, image)
	}
	if e.values, err = p.split(e.values, image); err != nil {
		return err
	}
	for _, i := range p.writable {
		if !sqltext.Bindable(&p.columns[i], e.values[i]) {
			return e.row(ctx, s, image)
		}
	}
	if b.statement.plan != p || b.statement.verb != s.verb || b.checked != s.checked || len(b.images)+len(image) > packetSize {
		if err := e.endBulk(ctx); err != nil {
			return err
		}
		b.statement, b.checked = boundStatement{p, s.verb, size}, s.checked
	}
	b.beyondASCII = b.rows > 0 && b.beyondASCII || !p.asciiNames || slices.ContainsFunc(e.values, func(v []byte) bool { return !sqltext.IsASCII(v) })
	b.images, b.rows = append(b.images, image...), b.rows+1
	if b.rows < b.statement.rows {
		return nil
	}
	return e.sendBinding(ctx)
}

// sendBinding ends the packet with the rows held back.
func (e *encoder) sendBinding(ctx context.Context) error {
	if err := e.makeRoom(ctx, 0); err != nil {
		return err
	}
	e.closeStatement()
	b, out := &e.binding, e.packet
	p := b.statement.plan
	if e.fence != nil {
		out.text = e.fence(out.text, p.source)
		e.end(expectation{kind: fenceCheck, rows: 1})
	}
	e.set(false, false)
	if e.fence != nil && !b.beyondASCII {
		// The server looks at each character of a parameter, which in utf8mb4 is a tenth of its work. The COMMIT sets this back.
		e.add("SET character_set_client=ascii", expectation{})
	}
	expected := expectation{plan: p, rows: int64(b.rows)}
	if b.checked {
		expected.kind, expected.weight = rowCheck, 2
	}
	out.expected = append(out.expected, expected)
	out.nameLastRow(b.images.Project(nil, p.table.Key))
	spare := out.binding.images[:0]
	out.binding = *b
	b.images, b.rows = spare, 0
	return e.flush(ctx)
}

// endBulk adds the rows held back as text.
func (e *encoder) endBulk(ctx context.Context) error {
	b := &e.binding
	s := shape{plan: b.statement.plan, verb: b.statement.verb, checked: b.checked}
	for rest := b.images; b.rows > 0; b.rows-- {
		row := rest
		for range s.plan.names {
			_, rest = rest.Next()
		}
		if err := e.row(ctx, s, row[:len(row)-len(rest)]); err != nil {
			return err
		}
	}
	b.images = b.images[:0]
	return nil
}

// run returns the number of rows affected.
func (b *binding) run(ctx context.Context, c *conn) (int64, error) {
	statement, err := c.prepared.get(ctx, c.sql, b.statement)
	if err != nil {
		return 0, err
	}
	columns := b.statement.plan.columns
	arguments := make([]any, 0, b.rows*len(columns))
	for i, rest := 0, b.images; len(rest) > 0; i++ {
		var value []byte
		value, rest = rest.Next()
		if column := &columns[i%len(columns)]; !column.Generated {
			argument, err := sqltext.Parameter(column, value)
			if err != nil {
				return 0, err
			}
			arguments = append(arguments, argument)
		}
	}
	result, err := statement.ExecContext(ctx, arguments...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// preparedStatements are those of one connection, the last used first. They end with it.
type preparedStatements []preparedStatement

type preparedStatement struct {
	boundStatement
	handle *sql.Stmt
}

func (all *preparedStatements) get(ctx context.Context, c *sql.Conn, wanted boundStatement) (*sql.Stmt, error) {
	if i := slices.IndexFunc(*all, func(s preparedStatement) bool { return s.boundStatement == wanted }); i >= 0 {
		found := (*all)[i]
		*all = slices.Insert(slices.Delete(*all, i, i+1), 0, found)
		return found.handle, nil
	}
	if len(*all) == preparedPerConn {
		oldest := (*all)[preparedPerConn-1]
		*all = (*all)[:preparedPerConn-1]
		if err := oldest.handle.Close(); err != nil {
			return nil, err
		}
	}
	handle, err := c.PrepareContext(ctx, wanted.text())
	if err != nil {
		return nil, err
	}
	*all = slices.Insert(*all, 0, preparedStatement{wanted, handle})
	return handle, nil
}

func (s boundStatement) text() string {
	row := "(?" + strings.Repeat(",?", len(s.plan.writable)-1) + s.plan.shardValue + ")"
	rows := row + strings.Repeat(","+row, s.rows-1)
	if s.verb == replaceRows {
		return s.plan.replaceHead + rows
	}
	return s.plan.insertHead + rows + s.plan.tail(s.verb)
}
