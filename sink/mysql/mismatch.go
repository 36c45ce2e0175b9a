package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/change"
	"github.com/tailrace-cdc/tailrace/internal/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/sqltext"
)

// describe returns the definition that a table has in the target.
func (d *definer) describe(ctx context.Context, name change.Name) (*change.Table, error) {
	create, err := d.showCreate(ctx, name)
	if err != nil {
		return nil, err
	}
	if create == "" {
		return nil, fmt.Errorf("%s is missing from the target; create it there as it is at the source", name)
	}
	table, err := mysqlddl.ParseCreate(name, []byte(create), d.target.server.Load().Version)
	if err != nil {
		return nil, fmt.Errorf("in the target: %w", err)
	}
	table.Create = []byte(create)
	return table, nil
}

// refuseMismatch fails unless the target's table can hold the source's rows exactly.
func (d *definer) refuseMismatch(ctx context.Context, source *change.Table) error {
	existing, err := d.describe(ctx, source.Name)
	if err != nil {
		return err
	}
	if reason := mismatch(d.target.expected(source), existing); reason != "" {
		return mismatchError(source, reason)
	}
	return nil
}

func mismatchError(source *change.Table, reason string) error {
	switch {
	case isShard(source):
		return fmt.Errorf("%s cannot take the rows of %s, as %s; alter it in the target so that it can", source.Name, source.SourceName(), reason)
	case source.Route.KeepsRows:
		return fmt.Errorf("%s exists in the target, but %s; alter it to match the source's, or rename it", source.Name, reason)
	}
	return fmt.Errorf("%s exists in the target, but %s; alter it to match the source's, or drop it", source.Name, reason)
}

func hasPrimaryKey(table *change.Table) bool {
	return table != nil && slices.ContainsFunc(table.Indexes, func(index change.Index) bool { return index.Name == "PRIMARY" })
}

// mismatch returns why the existing table cannot stand in for the source's, or nothing.
func mismatch(source, existing *change.Table) string {
	for i := range source.Columns {
		column := &source.Columns[i]
		at := existing.ColumnIndex(column.Name)
		if at < 0 {
			return "it lacks the column " + sqltext.Quote(column.Name)
		}
		// Shards widen a column one by one.
		if trait := differingTrait(column, &existing.Columns[at]); trait != "" && (!isShard(source) || !mysqlddl.Holds(&existing.Columns[at], column)) {
			return fmt.Sprintf("its column %s differs in %s", sqltext.Quote(column.Name), trait)
		}
	}
	switch at := existing.ColumnIndex(change.ShardColumn); {
	case at < 0 || source.ColumnIndex(change.ShardColumn) >= 0:
	case !isShard(source):
		return "shards are merged into it, which takes `merge: true`"
	case existing.Columns[at].Collation != shardCollation:
		return "its column " + shardColumn + " lacks the collation " + shardCollation
	}
	if compile(source).transactional && !compile(existing).transactional {
		return "its engine, " + existing.Engine + ", has no transactions"
	}
	// Statements are chosen by the source's unique indexes, and could hit the wrong row under others.
	// Those for a shard, or for a table that keeps rows, rely only on the key.
	p := compile(source)
	for _, index := range existing.Indexes {
		if index.Unique && !isShard(source) && !hasUniqueLike(source, index) && !setsApart(index, source, existing) {
			return "it has the unique index " + sqltext.Quote(index.Name) + ", which the source lacks"
		}
	}
	for _, index := range source.Indexes {
		if index.Unique && (!p.sharesTable() || p.isKey(index)) && !hasUniqueLike(existing, index) {
			return "it lacks the unique index " + sqltext.Quote(index.Name)
		}
	}
	// The rows that a cascade changes are not logged, so the target must run the same cascades.
	if key := unmatchedCascade(source, existing); key != nil {
		return "it lacks the actions of the foreign key " + sqltext.Quote(key.Name) + " to " + key.Parent.String()
	}
	if key := unmatchedCascade(existing, source); key != nil {
		return "its foreign key " + sqltext.Quote(key.Name) + " has actions that the source lacks"
	}
	return ""
}

// setsApart reports whether an index has a column of the target's own in which no two new rows are equal.
func setsApart(index change.Index, source, existing *change.Table) bool {
	return slices.ContainsFunc(index.Parts, func(part change.IndexPart) bool {
		at := existing.ColumnIndex(part.Column)
		if at < 0 || source.ColumnIndex(part.Column) >= 0 {
			return false
		}
		column := &existing.Columns[at]
		return column.AutoIncrement || column.Nullable && column.Default == nil && !column.Generated &&
			!strings.Contains(mysqlddl.ShownColumn(existing.Create, column.Name), " DEFAULT (")
	})
}

func unmatchedCascade(table, other *change.Table) *change.ForeignKey {
	for i, key := range table.ForeignKeys {
		if key.Cascades() && !slices.ContainsFunc(other.ForeignKeys, func(k change.ForeignKey) bool {
			return k.CascadesDelete == key.CascadesDelete && k.CascadesUpdate == key.CascadesUpdate &&
				k.NullsOnUpdate == key.NullsOnUpdate && slices.EqualFunc(k.Columns, key.Columns, strings.EqualFold) &&
				strings.EqualFold(k.Parent.String(), key.Parent.String())
		}) {
			return &table.ForeignKeys[i]
		}
	}
	return nil
}

// sameMember allows for SHOW CREATE TABLE, which has question marks for what utf8mb3 cannot hold.
func sameMember(source, shown string) bool {
	if source == shown || !strings.Contains(shown, "?") {
		return source == shown
	}
	plain := func(r rune) rune {
		if r == '?' || r > 0xFFFF || r == utf8.RuneError {
			return -1
		}
		return r
	}
	return strings.Map(plain, source) == strings.Map(plain, shown)
}

func hasUniqueLike(table *change.Table, model change.Index) bool {
	return slices.ContainsFunc(table.Indexes, func(index change.Index) bool {
		return index.Unique && slices.EqualFunc(index.Parts, model.Parts, func(a, b change.IndexPart) bool {
			return strings.EqualFold(a.Column, b.Column) && a.Prefix == b.Prefix
		})
	})
}

func differingTrait(source, existing *change.Column) string {
	padded := source.Type == change.Binary || source.Type == change.Float || source.Type == change.Double
	switch {
	case source.Type != existing.Type || source.Unsigned != existing.Unsigned:
		return "its type"
	case source.Generated != existing.Generated:
		return "being generated"
	case source.Scale != existing.Scale:
		return "its digits after the point"
	case padded && existing.Length != source.Length, !isInteger(source.Type) && source.Type != change.Year && existing.Length < source.Length:
		return "its length"
	case source.Nullable && !existing.Nullable:
		return "not allowing NULL"
	case source.Charset != existing.Charset:
		return "its character set"
	case source.Collation != existing.Collation:
		return "its collation"
	case !slices.EqualFunc(source.Members, existing.Members, sameMember):
		return "its members"
	}
	return ""
}
