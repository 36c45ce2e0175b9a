package shape

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/shape/rowfilter"
)

// deliveredForeignKeys returns the keys that still hold between the shaped tables. It fails if a key's columns
// would give away the parent's, or if the sink has to run a cascade and would get it wrong.
func (s *Shape) deliveredForeignKeys(r *Rules, l Lineage) (keys []change.ForeignKey, err error) {
	for _, key := range s.source.ForeignKeys {
		parent := r.policyOf(key.Parent, l.forebearsOf(key.Parent))
		if key.Parent == s.source.Name {
			parent = r.policyOf(key.Parent, l.Forebears)
		}
		holds := true
		for i, column := range key.Columns[:min(len(key.Columns), len(key.ParentColumns))] {
			own, theirs := s.treatmentOf(column), key.ParentColumns[i]
			if own.betrays(parent, theirs) {
				return nil, errBetrays(column, theirs, key.Parent)
			}
			hashedAlike := own.hashed() && !parent.withholds(theirs) && slices.Equal(parent.masksOf(theirs), []config.Mask{own.mask})
			holds = holds && (!own.hidden() || hashedAlike)
		}
		if r.keepsTables && key.Cascades() {
			if reason := s.spoilsCascade(key, holds, parent); reason != "" {
				return nil, fmt.Errorf("foreign key %s cascades from %s, which the target must do by itself, as the log does not hold cascaded changes; but %s", key.Name, key.Parent, reason)
			}
		}
		if holds {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (s *Shape) spoilsCascade(key change.ForeignKey, holds bool, parent policy) string {
	if !holds {
		return "the rules hide its columns; deliver them as they are, or hash them in both tables"
	}
	for _, name := range key.Columns {
		column := &s.source.Columns[s.source.ColumnIndex(name)]
		switch {
		case s.isHidden(name) && column.Collation != "" && !strings.HasSuffix(column.Collation, "_bin"):
			return fmt.Sprintf("values of `%s` that are equal under its collation may have different hashes; leave it unmasked, or the table out", name)
		case s.isHidden(name) && isShortForHash(column, 0):
			return fmt.Sprintf("column `%s` is too short for a whole hash; leave it unmasked, or the table out", name)
		case s.isFiltered(name) && (key.CascadesUpdate || column.Nullable):
			return fmt.Sprintf("a cascade may change `%s`, which the row filter reads; filter by another column, or leave the table out", name)
		}
	}
	// A row's parent is surely in the sink only if the row passes the same test on the same values.
	for _, condition := range parent.conditions() {
		columns, _ := rowfilter.Columns(condition) // the parent is refused for an error
		if !slices.Contains(s.conditions, condition) || slices.ContainsFunc(columns, func(name string) bool {
			at := slices.IndexFunc(key.Columns, func(own string) bool { return same(own, name) })
			return at < 0 || at >= len(key.ParentColumns) || !same(key.ParentColumns[at], name)
		}) {
			return "it lacks the parents that their row filter keeps out; remove that filter, or leave this table out, " +
				"or give both tables one filter on the foreign key's columns"
		}
	}
	return ""
}

// shows reports whether any part of a value is delivered as it is.
func (t treatment) shows() bool { return !t.hidden() || t.mask.Kind == config.MaskKeepLast }

// betrays reports whether a column that is treated so shows more of another's values than the rules of that one do.
func (t treatment) betrays(p policy, column string) bool {
	return t.shows() && p.hides(column) && (p.withholds(column) || !slices.Equal(p.masksOf(column), []config.Mask{t.mask}))
}

func errBetrays(column, theirs string, parent change.Name) error {
	return fmt.Errorf("column `%s` has the values of `%s` in %s, which the rules hide; hide it likewise", column, theirs, parent)
}

// RefuseChild fails if a table's foreign keys give away what [Rules.Compile] cannot know to be hidden: a parent's column that
// is computed from hidden ones, or a hidden column further up. It asks for each table on which the answer depends.
func (r *Rules) RefuseChild(table *change.Table, own *Shape, past func(change.Name) Past) error {
	type place struct {
		table  change.Name
		column string
	}
	above := func(table *change.Table, column string) (places []place) {
		for _, key := range table.ForeignKeys {
			if at := slices.IndexFunc(key.Columns, func(c string) bool { return same(c, column) }); at >= 0 && at < len(key.ParentColumns) {
				places = append(places, place{key.Parent, key.ParentColumns[at]})
			}
		}
		return places
	}
	for _, column := range columnNames(table) {
		t, places := own.treatmentOf(column), above(table, column)
		for i := 0; t.shows() && i < len(places); i++ {
			at, parent := places[i], past(places[i].table)
			l := parent.Lineage.value()
			if p := r.policyOf(at.table, l.Forebears); t.betrays(p, at.column) || l.basesOf(at.column, p) != nil {
				return errBetrays(column, at.column, at.table)
			}
			if parent.Table != nil {
				places = append(places, filtered(above(parent.Table, at.column), func(next place) bool { return !slices.Contains(places, next) })...)
			}
		}
	}
	return nil
}
