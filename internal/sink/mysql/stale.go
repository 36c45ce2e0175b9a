package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// A table that is copied again keeps its old rows until the copy reaches them. If one has a plain foreign key,
// it blocks a delete that runs with checks on, and the copy waits for that delete. The source allowed the delete,
// so it no longer had the row. After such a refusal, each delete is therefore preceded by one of those rows.

// reference is a foreign key as the target has it.
type reference struct {
	name, onDelete         string
	child, parent          change.Name
	columns, parentColumns []string
}

// staleRows is a way from a parent, through cascading deletes, to the rows of a table that is being copied.
type staleRows []reference

// blockedByChild knows both numbers: MySQL 8.0 leaves out the key's name for a user who lacks a privilege on the tables.
func blockedByChild(err error) bool {
	number := mysqlconn.Number(err)
	return number == erRowIsReferenced || number == erRowIsReferencedUnnamed
}

// noteBlocked has the next attempt look for stale rows.
func (p *packet) noteBlocked(err error) {
	if !blockedByChild(err) {
		return
	}
	for _, expected := range p.expected {
		if expected.plan != nil {
			expected.plan.blocked.Store(true)
		}
	}
}

// findStaleRows returns the ways on which a delete in the table may be blocked.
func (w *writer) findStaleRows(ctx context.Context, p *plan) (found []staleRows, err error) {
	var walk func(c *conn, way staleRows, parent change.Name) error
	walk = func(c *conn, way staleRows, parent change.Name) error {
		references, err := referencesTo(ctx, c, parent)
		for _, r := range references {
			longer := append(slices.Clone(way), r)
			switch {
			case err != nil, slices.ContainsFunc(longer, func(earlier reference) bool { return earlier.parent == r.child }):
			case r.onDelete == "CASCADE":
				err = walk(c, longer, r.child)
			case r.onDelete != "SET NULL" && w.isBeingCopied(r.child):
				found = append(found, longer)
			}
		}
		return err
	}
	if err := w.target.store.briefly(ctx, func(c *conn) error { found = nil; return walk(c, nil, p.table.Name) }); err != nil {
		return nil, fmt.Errorf("find what refers to %s: %w", p.table.Name, err)
	}
	p.blocked.Store(len(found) > 0)
	return found, nil
}

// isBeingCopied takes a table's name in the target.
func (w *writer) isBeingCopied(name change.Name) bool {
	switch {
	case w.group.Safe == nil || w.target.routes.Renames() && w.group.Any == nil:
		return false
	case !w.target.routes.Renames():
		return w.group.Safe(name)
	}
	return w.group.Any(func(source change.Name) bool { return w.group.Safe(source) && w.target.routes.Name(source) == name })
}

func referencesTo(ctx context.Context, c *conn, parent change.Name) (all []reference, err error) {
	r := reference{parent: parent}
	var column, parentColumn string
	err = c.each(ctx, `SELECT k.TABLE_SCHEMA, k.TABLE_NAME, k.CONSTRAINT_NAME, r.DELETE_RULE, k.COLUMN_NAME, k.REFERENCED_COLUMN_NAME
		FROM information_schema.KEY_COLUMN_USAGE k JOIN information_schema.REFERENTIAL_CONSTRAINTS r USING (CONSTRAINT_SCHEMA, CONSTRAINT_NAME, TABLE_NAME)
		WHERE `+catalogCondition("k.REFERENCED_TABLE_SCHEMA", "k.REFERENCED_TABLE_NAME", parent)+" ORDER BY 1, 2, 3", func() error {
		if len(all) == 0 || all[len(all)-1].child != r.child || all[len(all)-1].name != r.name {
			all = append(all, r)
		}
		last := &all[len(all)-1]
		last.columns, last.parentColumns = append(last.columns, column), append(last.parentColumns, parentColumn)
		return nil
	}, &r.child.Schema, &r.child.Table, &r.name, &r.onDelete, &column, &parentColumn)
	return all, err
}

// encodeStaleDeletes deletes the rows that would block the delete of this one.
func (c *changeEncoder) encodeStaleDeletes(ctx context.Context, run *tableRun, row *change.Row) (err error) {
	if run.stale == nil && run.plan.blocked.Load() {
		if run.stale, err = c.findStaleRows(ctx, run.plan); err != nil {
			return err
		}
	}
	for _, way := range run.stale {
		text, err := way.deleteStatement(run.plan, row.Before.Values(nil))
		if err != nil {
			return err
		}
		// With checks on, since a row may be current, and about to be reached by another cascade, which goes on from it.
		text = "SET foreign_key_checks=1;" + text + ";SET foreign_key_checks=0"
		if err := c.out.statement(ctx, []byte(text), expectation{plan: run.plan}); err != nil {
			return err
		}
		c.out.packet.expected = append(c.out.packet.expected, expectation{}, expectation{})
	}
	return nil
}

// deleteStatement needs no aliases, as a way has each table once.
func (way staleRows) deleteStatement(p *plan, deleted [][]byte) (string, error) {
	var from, where []byte
	for step, r := range way {
		child := sqltext.QuoteName(r.child)
		from = append(append(from, ','), child...)
		for i, column := range r.columns {
			where = fmt.Appendf(where, " AND %s.%s=", child, sqltext.Quote(column))
			if step > 0 {
				where = fmt.Appendf(where, "%s.%s", sqltext.QuoteName(r.parent), sqltext.Quote(r.parentColumns[i]))
				continue
			}
			at := p.table.ColumnIndex(r.parentColumns[i])
			if at < 0 || at >= len(deleted) {
				return "", fmt.Errorf("foreign key %s refers to a column that %s does not have", r.name, p.table.Name)
			}
			var err error
			if where, err = sqltext.AppendValue(where, &p.columns[at], deleted[at]); err != nil {
				return "", err
			}
		}
	}
	return fmt.Sprintf("DELETE %s FROM %s WHERE TRUE%s", sqltext.QuoteName(way[len(way)-1].child), from[1:], where), nil
}
