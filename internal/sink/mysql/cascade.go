package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// The sink itself carries a change of a referenced column on to the children. The target would do so only with
// foreign_key_checks on, and would then also check the row's plain foreign keys, whose parents may be outside
// the changefeed, not yet copied, or at another position.

// cascadeStep is the rows of one table that a cascade has reached.
type cascadeStep struct {
	table *change.Table
	// set has, by column, the SQL for each value that changes.
	set map[int]string
	// chain is the tables that the cascade has passed, from the changed row's own. from and where find this
	// step's rows as they are before the cascade. The first step's row is known, and has neither.
	chain       []*change.Table
	from, where string
}

// encodeUpdateCascade adds the statements that change the row's descendants, the most distant first.
func (c *changeEncoder) encodeUpdateCascade(ctx context.Context, row *change.Row) error {
	before, after := row.Before.Values(nil), row.After.Values(nil)
	first := cascadeStep{table: row.Table, set: map[int]string{}, chain: []*change.Table{row.Table}}
	return c.cascadeFrom(ctx, first, func(column int) (old, current string, err error) {
		if column < 0 || column >= len(before) || column >= len(after) {
			return "", "", fmt.Errorf("a foreign key refers to a column that %s does not have", row.Table.Name)
		}
		oldSQL, err := sqltext.AppendValue(nil, &row.Table.Columns[column], before[column])
		if err != nil || sameValue(before[column], after[column]) {
			return string(oldSQL), "", err
		}
		newSQL, err := sqltext.AppendValue(nil, &row.Table.Columns[column], after[column])
		return string(oldSQL), string(newSQL), err
	})
}

// valuesOf gives the SQL for a column's old value, and for its new one if that differs.
type valuesOf func(column int) (old, current string, err error)

func (c *changeEncoder) cascadeFrom(ctx context.Context, parent cascadeStep, values valuesOf) error {
	for _, child := range c.children(parent.table.SourceName()) {
		// The source refuses a cascade of updates that comes back to rows of a table that it has changed.
		if slices.ContainsFunc(parent.chain, func(t *change.Table) bool { return t.Name == child.Name }) {
			continue
		}
		for i := range child.ForeignKeys {
			key := &child.ForeignKeys[i]
			if key.Parent != parent.table.Name || !key.CascadesUpdate {
				continue
			}
			step, err := parent.next(child, key, values)
			if err == nil && len(step.set) > 0 {
				err = c.encodeStep(ctx, step)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// column returns the SQL for a column of the step's rows.
func (s cascadeStep) column(i int) string {
	return s.reference() + "." + sqltext.Quote(s.table.Columns[i].Name)
}

// A chain has each table once, so it needs no aliases.
func (s cascadeStep) reference() string { return sqltext.QuoteName(s.table.Name) }

func (s cascadeStep) next(child *change.Table, key *change.ForeignKey, values valuesOf) (cascadeStep, error) {
	step := cascadeStep{table: child, set: map[int]string{}, chain: append(slices.Clone(s.chain), child), where: s.where}
	if step.from = step.reference(); s.from != "" {
		step.from = s.from + "," + step.from
	}
	own := make([]int, len(key.Columns))
	for i, name := range key.Columns {
		if own[i] = child.ColumnIndex(name); own[i] < 0 || i >= len(key.ParentColumns) {
			return step, fmt.Errorf("foreign key %s does not fit the columns of %s", key.Name, child.Name)
		}
		old, current, err := values(s.table.ColumnIndex(key.ParentColumns[i]))
		if err != nil {
			return step, err
		}
		if step.where += " AND " + step.column(own[i]) + "=" + old; current != "" {
			step.set[own[i]] = current
		}
	}
	if key.NullsOnUpdate && len(step.set) > 0 {
		for _, column := range own {
			step.set[column] = "NULL"
		}
	}
	return step, nil
}

func (c *changeEncoder) encodeStep(ctx context.Context, step cascadeStep) error {
	err := c.cascadeFrom(ctx, step, func(column int) (old, current string, err error) {
		if column < 0 {
			return "", "", fmt.Errorf("a foreign key refers to a column that %s does not have", step.table.Name)
		}
		return step.column(column), step.set[column], nil
	})
	if err != nil {
		return err
	}
	var assignments []string
	for i, column := range step.table.Columns {
		if value, changes := step.set[i]; changes {
			assignments = append(assignments, step.column(i)+"="+value)
		} else if mayUpdateItself(&column) {
			assignments = append(assignments, step.column(i)+"="+step.column(i))
		}
	}
	p := c.planFor(step.table)
	text := "UPDATE " + step.from + " SET " + strings.Join(assignments, ",") + " WHERE TRUE" + step.where
	return c.out.statement(ctx, []byte(text), expectation{plan: p})
}

// mayUpdateItself reports whether a column keeps its value through an UPDATE only if it is assigned.
func mayUpdateItself(column *change.Column) bool {
	return !column.Generated && (column.Type == change.DateTime || column.Type == change.Instant)
}
