package mysql

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// MySQL leaves a row as it is if an update or upsert only respells the numbers of a JSON value, such as 1 as 1.0.
// Folded changes can come to that, and in PostgreSQL a single one. As a rule such a row is deleted and inserted.
// Where it must stay in place, the old value is first made into one that differs.

// mayBeRespelt takes a nil old value for one that is unknown.
func mayBeRespelt(old, current []byte) bool {
	if current == nil || change.IsUnchanged(current) {
		return false
	}
	if old == nil {
		return current[0] == change.TypedJSON || bytes.ContainsAny(current, "0123456789")
	}
	return !bytes.Equal(old, current) && mysqljson.MayEqual(old, current)
}

// respelt returns the JSON columns that may keep their old spelling, given the old row if that is known.
func (p *plan) respelt(before, after change.Image) (columns []int) {
	if !p.hasJSON() {
		return nil
	}
	known := before != nil
	for i := range p.columns {
		var old, current []byte
		if current, after = after.Next(); known {
			old, before = before.Next()
		}
		if column := &p.columns[i]; column.Type == change.JSON && !column.Generated && len(current) > 0 && (!known || old != nil) && mayBeRespelt(old, current) {
			columns = append(columns, i)
		}
	}
	return columns
}

func (p *plan) hasJSON() bool {
	return slices.ContainsFunc(p.writable, func(i int) bool { return p.columns[i].Type == change.JSON })
}

// respeltBy is respelt for a row that is written over the one that a change has found.
func (c *changeEncoder) respeltBy(p *plan, first *change.Row, after change.Image) []int {
	switch {
	case first.Op == change.Insert:
		return c.respeltByNew(p, after)
	case first.KeyOnly || c.meetsStrays(p):
		return p.respelt(nil, after)
	}
	return p.respelt(first.Before, after)
}

// respeltByNew is respelt for a row whose key was free at the source.
func (c *changeEncoder) respeltByNew(p *plan, after change.Image) []int {
	if c.meetsStrays(p) || p.table.Route.KeepsRows {
		return p.respelt(nil, after)
	}
	return nil
}

func (c *changeEncoder) respeltAny(p *plan, net []netChange) bool {
	return p.hasJSON() && slices.ContainsFunc(net, func(n netChange) bool {
		switch {
		case n.after < 0:
			return false
		case n.before < 0:
			return c.respeltByNew(p, c.rows[n.after].After) != nil
		}
		return c.respeltBy(p, &c.rows[n.before], c.rows[n.after].After) != nil
	})
}

// displaceRespelt precedes a write of a keyed row in place.
func (e *encoder) displaceRespelt(ctx context.Context, p *plan, columns []int, after change.Image) error {
	for _, i := range columns {
		values, err := p.split(nil, after)
		if err != nil {
			return err
		}
		value, err := sqltext.AppendValue(nil, &p.columns[i], values[i])
		if err != nil {
			return p.valueError(i, values, err)
		}
		text, err := p.appendMatch(fmt.Appendf(nil, "%s%s=JSON_ARRAY(%[2]s) WHERE ", p.updateHead, p.names[i]), values)
		if err != nil {
			return err
		}
		text = fmt.Appendf(text, " AND %s=CAST(%s AS JSON) AND CAST(%[1]s AS BINARY)<>CAST(CAST(%[2]s AS JSON) AS BINARY)", p.names[i], value)
		// One that does not fit a packet is left out, rather than stop a table whose row itself would.
		if len(text) > e.maxPacket-packetReserve {
			continue
		}
		if err := e.statement(ctx, text, expectation{plan: p}); err != nil {
			return err
		}
	}
	return nil
}
