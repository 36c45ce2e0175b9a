package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// deferredIndex is an index that is built after the copy, by sorting, which is much faster than row by row.
type deferredIndex struct {
	Name   string `json:"name"`
	Clause string `json:"clause"` // as in CREATE TABLE
}

// deferIndexes returns the table's CREATE TABLE less the indexes that can wait, and those indexes.
// The server lists such indexes in the order of their creation, so only the last ones can be left out.
func deferIndexes(table *change.Table) (statement string, deferred []deferredIndex) {
	lines := strings.Split(string(table.Create), "\n")
	if table.Engine != "innodb" || len(table.Indexes) == 0 || isKnownSmall(table) || hasLineBreakInNames(table) {
		return string(table.Create), nil
	}
	end := slices.IndexFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "  CONSTRAINT ") || strings.HasPrefix(line, ")")
	})
	start := end
	for start > 1 {
		clause := strings.TrimSuffix(strings.TrimPrefix(lines[start-1], "  "), ",")
		at := slices.IndexFunc(table.Indexes, func(index change.Index) bool {
			return strings.HasPrefix(clause, "KEY "+sqltext.Quote(index.Name)+" (")
		})
		if at < 0 || !canWait(table, table.Indexes[at]) {
			break
		}
		deferred = append(deferred, deferredIndex{table.Indexes[at].Name, clause})
		start--
	}
	if len(deferred) == 0 {
		return string(table.Create), nil
	}
	if strings.HasPrefix(lines[end], ")") {
		lines[start-1] = strings.TrimSuffix(lines[start-1], ",")
	}
	slices.Reverse(deferred)
	return strings.Join(slices.Delete(lines, start, end), "\n"), deferred
}

// isKnownSmall goes by the AUTO_INCREMENT counter, which is all that a definition says of a table's size.
func isKnownSmall(table *change.Table) bool {
	// Below this many rows, a second statement costs more than it saves.
	const smallRows = 5000
	if table.Origin != nil || !slices.ContainsFunc(table.Columns, func(c change.Column) bool { return c.AutoIncrement }) {
		return false
	}
	option := autoIncrementOption.FindSubmatch(table.Create)
	if option == nil {
		return true
	}
	counter, err := strconv.ParseUint(string(option[2]), 10, 64)
	return err == nil && counter < smallRows
}

// hasLineBreakInNames reports whether the table's text may have other lines than one for each clause.
func hasLineBreakInNames(table *change.Table) bool {
	return strings.Contains(table.Name.Table, "\n") ||
		slices.ContainsFunc(table.Columns, func(c change.Column) bool { return strings.Contains(c.Name, "\n") }) ||
		slices.ContainsFunc(table.Indexes, func(i change.Index) bool { return strings.Contains(i.Name, "\n") })
}

func canWait(table *change.Table, index change.Index) bool {
	for _, part := range index.Parts {
		if column := table.ColumnIndex(part.Column); column < 0 || table.Columns[column].AutoIncrement {
			return false
		}
	}
	return len(index.Parts) > 0 && !slices.ContainsFunc(table.ForeignKeys, func(key change.ForeignKey) bool {
		return len(key.Columns) > 0 && strings.EqualFold(key.Columns[0], index.Parts[0].Column)
	})
}

func (d *definer) recordDeferred(ctx context.Context, name change.Name, deferred []deferredIndex) error {
	if len(deferred) == 0 {
		return d.forgetDeferred(ctx, name)
	}
	encoded, err := json.Marshal(deferred)
	if err != nil {
		return err
	}
	return d.exec(ctx, fmt.Sprintf(`INSERT INTO tailrace.deferred_indexes (schema_name, table_name, indexes) VALUES (%s, %s)
		ON DUPLICATE KEY UPDATE indexes = VALUES(indexes)`, nameValues(name), bytesLiteral(string(encoded))))
}

func (d *definer) forgetDeferred(ctx context.Context, name change.Name) error {
	return d.exec(ctx, "DELETE FROM tailrace.deferred_indexes WHERE "+nameCondition(name))
}

func readDeferred(ctx context.Context, c *conn, name change.Name) (deferred []deferredIndex, err error) {
	var encoded []byte
	if found, err := c.scan(ctx, "SELECT indexes FROM tailrace.deferred_indexes WHERE "+nameCondition(name), &encoded); !found {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &deferred); err != nil {
		return nil, fmt.Errorf("the record of the deferred indexes of %s is damaged: %w", name, err)
	}
	return deferred, nil
}

func (t *target) Complete(ctx context.Context, table *change.Table) error {
	// Looking first keeps a table with nothing to build from waiting behind others' builds.
	var deferred []deferredIndex
	err := t.store.briefly(ctx, func(c *conn) (err error) {
		deferred, err = readDeferred(ctx, c, table.Name)
		return err
	})
	if len(deferred) == 0 {
		return err
	}
	return t.define(ctx, t.indexBuilds, []change.Name{table.Name}, []change.Name{table.SourceName()}, func(d *definer) error {
		return d.buildDeferred(ctx, table.Name)
	})
}

// buildDeferred adds those of the recorded indexes that the table lacks.
func (d *definer) buildDeferred(ctx context.Context, name change.Name) error {
	deferred, err := readDeferred(ctx, d.conn, name)
	if len(deferred) == 0 {
		return err
	}
	create, err := d.showCreate(ctx, name)
	if err != nil {
		return err
	}
	if missing := missingFrom(create, deferred); create != "" && len(missing) > 0 {
		if err := d.execOne(ctx, addIndexes(name, missing)); err != nil {
			return fmt.Errorf("build the indexes of %s: %w", name, err)
		}
	}
	return d.forgetDeferred(ctx, name)
}

// missingFrom drops the indexes that a CREATE TABLE names.
func missingFrom(create string, indexes []deferredIndex) []deferredIndex {
	return slices.DeleteFunc(indexes, func(index deferredIndex) bool {
		return strings.Contains(create, "\n  KEY "+sqltext.Quote(index.Name)+" (")
	})
}

func addIndexes(name change.Name, indexes []deferredIndex) string {
	additions := make([]string, len(indexes))
	for i, index := range indexes {
		additions[i] = "ADD " + index.Clause
	}
	return "ALTER TABLE " + sqltext.QuoteName(name) + " " + strings.Join(additions, ", ")
}

// warnOfMissingIndexes names the indexes that an earlier copy may have deferred, and of which no record is left.
// It does not build them, as such a table looks just like one whose owner has left them out.
func (d *definer) warnOfMissingIndexes(ctx context.Context, table *change.Table, create string) error {
	_, missing := deferIndexes(table)
	if missing = missingFrom(create, missing); len(missing) == 0 || table.Outdated != nil { // reshape adds them
		return nil
	}
	recorded, err := readDeferred(ctx, d.conn, table.Name)
	if err != nil {
		return err
	}
	existing, err := d.describe(ctx, table.Name)
	if err != nil {
		return err
	}
	missing = slices.DeleteFunc(missing, func(index deferredIndex) bool {
		parts := table.Indexes[slices.IndexFunc(table.Indexes, func(i change.Index) bool { return i.Name == index.Name })].Parts
		return slices.ContainsFunc(recorded, func(r deferredIndex) bool { return r.Name == index.Name }) ||
			slices.ContainsFunc(existing.Indexes, func(i change.Index) bool { return i.Name == index.Name || slices.Equal(i.Parts, parts) })
	})
	if len(missing) > 0 {
		d.target.log.Warn("the target's table lacks indexes of the source's, which will not be built; if you want them, run the statement there after the copy",
			zap.Stringer("table", table.Name), zap.String("statement", addIndexes(table.Name, missing)))
	}
	return nil
}
