package verify

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// Routes says where the source's tables are in the target. A report names them as the source does.
type Routes interface {
	Name(name change.Name) change.Name
	Routing(name change.Name) config.Routing
	// Renamed returns a definition in the target's terms.
	Renamed(table *change.Table) *change.Table
}

// withoutRouted takes out of the target's tables those that the rules account for, though the source has none of that name.
func (v *verifier) withoutRouted(ofTarget, ofSource []change.Name) []change.Name {
	taken := map[change.Name]bool{}
	for _, name := range ofSource {
		if to := v.Routes.Name(name); to != name {
			taken[to] = true
		}
	}
	return slices.DeleteFunc(ofTarget, func(name change.Name) bool {
		return taken[name] || v.Routes.Name(name) != name || v.outlivesSource(name)
	})
}

func (v *verifier) outlivesSource(name change.Name) bool {
	routing := v.Routes.Routing(name)
	return routing.Merged || routing.IgnoresDrop
}

// keepsRows reports whether a row that only the target has is no difference.
func (c *comparison) keepsRows() bool { return c.layout.target.Route.KeepsRows }

func (c *comparison) withoutKept(found []mismatch) []mismatch {
	return slices.DeleteFunc(found, func(m mismatch) bool { return m.want == nil && c.keepsRows() })
}

// compareDefinitions reports how they differ, and returns false if the rows cannot be compared.
func (c *comparison) compareDefinitions(source, target *change.Table) (layout, bool) {
	want, got := *c.Routes.Renamed(source), *target
	if want.Route.Shard != "" {
		c.keepShardsPart(&want, &got)
	} else {
		c.leaveOutOwn(&want, &got)
	}
	for _, detail := range c.differences(&want, &got) {
		c.definitionDiffer(detail, false)
	}
	l, comparable := c.layOut(&want, &got)
	l.source = source
	return l, comparable
}

// leaveOutOwn makes notes, and no differences, of the columns and indexes that only the target has.
// A unique index on the source's columns is not among them, since it may refuse the source's rows.
func (c *comparison) leaveOutOwn(want, got *change.Table) {
	own := func(name string) bool { return name != "" && want.ColumnIndex(name) < 0 }
	got.Columns = slices.DeleteFunc(slices.Clone(got.Columns), func(column change.Column) bool {
		if own(column.Name) {
			c.note("column " + sqltext.Quote(column.Name) + " is only in the target, and is left alone")
		}
		return own(column.Name)
	})
	got.ForeignKeys = slices.DeleteFunc(slices.Clone(got.ForeignKeys), func(key change.ForeignKey) bool { return slices.ContainsFunc(key.Columns, own) })
	wanted := map[string]int{}
	for _, index := range want.Indexes {
		wanted[describeIndex(index)]++
	}
	got.Indexes = slices.DeleteFunc(slices.Clone(got.Indexes), func(index change.Index) bool {
		text := describeIndex(index)
		if wanted[text]--; wanted[text] >= 0 || index.Unique && !slices.ContainsFunc(index.Parts, func(p change.IndexPart) bool { return own(p.Column) }) {
			return false
		}
		c.note(text + " is only in the target, and is left alone")
		return true
	})
	if want.Route.KeepsRows { // kept rows may share unique values with new ones
		want.Indexes = slices.DeleteFunc(slices.Clone(want.Indexes), func(index change.Index) bool {
			return index.Unique && !isKey(want, index) && wanted[describeIndex(index)] > 0
		})
	}
}

// keepShardsPart reduces both definitions to what a shard needs of a merged table: room for its values, and its key.
func (c *comparison) keepShardsPart(want, got *change.Table) {
	merged := *got
	got.Columns = nil
	for _, column := range want.Columns {
		if at := merged.ColumnIndex(column.Name); at >= 0 {
			if expected := c.expected(column); mysqlddl.Holds(&merged.Columns[at], &expected) {
				got.Columns = append(got.Columns, expected)
			} else {
				got.Columns = append(got.Columns, merged.Columns[at])
			}
		}
	}
	others := func(index change.Index) bool { return !isKey(want, index) }
	want.Indexes, got.Indexes = slices.DeleteFunc(slices.Clone(want.Indexes), others), slices.DeleteFunc(slices.Clone(got.Indexes), others)
	want.Indexes, got.Indexes = want.Indexes[:min(1, len(want.Indexes))], got.Indexes[:min(1, len(got.Indexes))]
	want.ForeignKeys, got.ForeignKeys, want.Create, got.Create = nil, nil, nil, nil
	want.Engine, want.Collation, got.Collation = got.Engine, "", ""
}

func isKey(table *change.Table, index change.Index) bool {
	return index.Unique && slices.EqualFunc(index.Parts, table.Key, func(part change.IndexPart, column int) bool {
		return table.ColumnIndex(part.Column) == column
	})
}
