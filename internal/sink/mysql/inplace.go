package mysql

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// As a rule a row that is in the way is replaced, and one whose key or unique values change is deleted and inserted.
// That will not do where the target holds more than the source: other shards' rows, rows whose deletes are ignored, or
// columns of its own. Such a table is written in place: by upserts that fail if they hit any row but their own.

// ownColumnsStayKnown is shorter than it takes to add a column to the target, fill it, and change its row at the source.
const ownColumnsStayKnown = 25 * time.Millisecond

// columnsLook is what was last seen of a table in the target.
type columnsLook struct {
	own     bool
	expires time.Time
}

// hasOwnColumns reports whether the target stores values for the table's rows that the source lacks. It is asked only
// before a write that would lose them.
func (t *target) hasOwnColumns(ctx context.Context, p *plan) (bool, error) {
	if last := p.columnsLook.Load(); last != nil && time.Now().Before(last.expires) {
		return last.own, nil
	}
	var names []string
	err := t.store.briefly(ctx, func(c *conn) (err error) {
		names, err = c.column(ctx, "SELECT COLUMN_NAME FROM information_schema.COLUMNS WHERE "+
			catalogCondition("TABLE_SCHEMA", "TABLE_NAME", p.table.Name)+" AND "+notGenerated)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("read the columns of %s: %w", p.table.Name, err)
	}
	own := p.lacksAny(names)
	p.columnsLook.Store(&columnsLook{own, time.Now().Add(ownColumnsStayKnown)})
	return own, nil
}

const notGenerated = "IFNULL(GENERATION_EXPRESSION, '') = ''"

// lacksAny reports whether any of the target's columns is its own.
func (p *plan) lacksAny(columns []string) bool {
	return slices.ContainsFunc(columns, func(name string) bool { return p.table.ColumnIndex(name) < 0 && name != change.ShardColumn })
}

// sharesTable reports whether the target's table may rightly have rows that the source's has not.
func (p *plan) sharesTable() bool { return isShard(p.table) || p.table.Route.KeepsRows }

func (t *target) writesInPlace(ctx context.Context, p *plan) (bool, error) {
	if !p.keyed() || p.sharesTable() {
		return p.keyed(), nil
	}
	return t.hasOwnColumns(ctx, p)
}

// evicts reports whether a row that holds another's unique value is out of date. A row that is kept never is.
func (p *plan) evicts() bool { return p.otherUniques && !p.table.Route.KeepsRows }

// encodeInPlace is encodeSafely for changes in their order.
func (c *changeEncoder) encodeInPlace(ctx context.Context, run *tableRun, waiting []int32) error {
	p := run.plan
	stale := p.evicts() && c.meetsStrays(p)
	for _, i := range waiting {
		row := &c.rows[i]
		if row.Op == change.Delete {
			if err := c.out.row(ctx, run.shape(deleteRows), row.Before); err != nil {
				return err
			}
			continue
		}
		own, moves := row.After, row.ChangesKey()
		if moves {
			own = row.Before
		}
		if stale || moves {
			if err := c.out.evict(ctx, p, []rival{{row.After, own}}, moves, stale); err != nil {
				return err
			}
		}
		if moves {
			if err := c.out.change(ctx, run.shape(updateRow), row.Before, row.After); err != nil {
				return err
			}
		}
		if err := c.out.displaceRespelt(ctx, p, c.respeltBy(p, row, row.After), row.After); err != nil {
			return err
		}
		if err := c.out.row(ctx, run.shape(guardedRows), row.After); err != nil {
			return err
		}
	}
	return nil
}

// rival stands for the rows that are in the way of an image, but for the one that has own's key.
type rival struct{ image, own change.Image }

// evict deletes the rows that have the images' keys, their other unique values, or both.
func (e *encoder) evict(ctx context.Context, p *plan, rivals []rival, keys, uniques bool) error {
	for _, index := range p.table.Indexes {
		if isKey := p.isKey(index); !index.Unique || isKey && !keys || !isKey && !uniques {
			continue
		}
		// A statement for each index keeps the server from reading the whole table.
		text := []byte(p.deleteHead + "FALSE")
		for _, r := range rivals {
			var err error
			if text, err = p.appendRivals(text, index, r); err != nil {
				return err
			}
		}
		if err := e.statement(ctx, text, expectation{plan: p}); err != nil {
			return err
		}
	}
	return nil
}

// appendRivals adds, as an alternative, the condition for the other rows that have an image's values in a unique index.
// It has none for an index on expressions, where the upsert that follows fails instead.
func (p *plan) appendRivals(dst []byte, index change.Index, r rival) ([]byte, error) {
	values, err := p.split(nil, r.image)
	if err != nil {
		return dst, err
	}
	own, err := p.split(nil, r.own)
	if err != nil {
		return dst, err
	}
	whole := len(dst)
	dst = append(dst, " OR "+p.ofShard...)
	for _, part := range index.Parts {
		at := p.table.ColumnIndex(part.Column)
		if at < 0 || p.columns[at].Generated || values[at] == nil {
			return dst[:whole], nil
		}
		value, err := sqltext.AppendValue(nil, &p.columns[at], values[at])
		if err != nil {
			return dst, p.valueError(at, values, err)
		}
		if part.Prefix > 0 {
			dst = fmt.Appendf(dst, "LEFT(%s,%d)=LEFT(%s,%[2]d) AND ", p.names[at], part.Prefix, value)
		} else {
			dst = fmt.Appendf(dst, "%s=%s AND ", p.operands[at], value)
		}
	}
	dst, err = p.appendPairs(append(dst, "NOT ("...), p.operands, p.table.Key, own, " AND ")
	return append(dst, ')'), err
}
