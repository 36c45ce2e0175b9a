package shape

import (
	"reflect"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
)

// renames has the old name of each column that a statement gives another, or declares anew.
type renames []Move

func renamesIn(clauses []mysqlddl.Clause) (moves renames) {
	for _, c := range clauses {
		if c.Kind == mysqlddl.ColumnClause || c.Kind == mysqlddl.RenameClause {
			moves = append(moves, Move{From: c.Replaces, To: c.Name})
		}
	}
	return moves
}

// oldName returns nothing for a column that the statement adds.
func (r renames) oldName(column string) string {
	if i := slices.IndexFunc(r, func(m Move) bool { return same(m.To, column) }); i >= 0 {
		return r[i].From
	}
	return column
}

func (r renames) newName(column string) string {
	if i := slices.IndexFunc(r, func(m Move) bool { return same(m.From, column) }); i >= 0 {
		return r[i].To
	}
	return column
}

// followColumns takes a lineage through a statement's drops and renames of columns.
func (l *Lineage) followColumns(clauses []mysqlddl.Clause, p policy) {
	renamed := renamesIn(clauses)
	dropped := func(column string) bool {
		return slices.ContainsFunc(clauses, func(c mysqlddl.Clause) bool { return c.Kind == mysqlddl.DropColumnClause && same(c.Name, column) })
	}
	var derived []Derivation
	for _, d := range l.Derived {
		if !dropped(d.Column) {
			// A base keeps its old name too, since the rules may yet be changed to the new one, or not.
			for _, base := range d.From {
				d.From = with(d.From, renamed.newName(base))
			}
			derived = append(derived, Derivation{renamed.newName(d.Column), d.From})
		}
	}
	var moved []Move
	for _, m := range l.Doubts.Moved {
		if !dropped(m.To) {
			m.To = renamed.newName(m.To)
			moved = append(moved, m)
		}
	}
	l.Gone = with(l.Gone, filtered(p.guarded(), dropped)...)
	known := l.Doubts.Known
	l.Doubts.Known = filtered(known, func(column string) bool { return !dropped(column) && same(renamed.newName(column), column) })
	for _, m := range renamed {
		if known != nil && (m.From == "" || contains(known, m.From)) {
			l.Doubts.Known = with(l.Doubts.Known, m.To)
		}
		if m.From == "" || same(m.From, m.To) {
			continue
		}
		if p.hides(m.From) {
			moved, l.Gone = append(moved, Move{m.From, m.To, hiddenRole}), with(l.Gone, m.From)
		}
		if !p.withholds(m.From) && p.withholds(m.To) && !contains(p.guarded(), m.To) {
			moved = append(moved, Move{m.From, m.To, includedRole})
		}
		if p.reads(m.From) {
			moved = append(moved, Move{m.From, m.To, filteredRole})
		}
	}
	if l.Doubts.Known == nil { // which would say that nothing went unseen
		l.Doubts.Known = known
	}
	l.Derived, l.Doubts.Moved = derived, moved
}

// keepsRows reports whether the sink's rows, once they have been through a statement, are what the rules make of
// the source's.
func keepsRows(old, table *change.Table, before, after *Shape, clauses []mysqlddl.Clause) bool {
	if before == nil && after == nil {
		return true
	}
	if !slices.Equal(before.Conditions(), after.Conditions()) {
		return false
	}
	renamed := renamesIn(clauses)
	for i := range table.Columns {
		column, t := &table.Columns[i], after.treatmentOf(table.Columns[i].Name)
		at := old.ColumnIndex(renamed.oldName(column.Name))
		if at < 0 {
			if !fillsAlike(column, after, clauses) {
				return false
			}
			continue
		}
		was := &old.Columns[at]
		if before.treatmentOf(was.Name) != t {
			return false
		}
		if after.isFiltered(column.Name) && (!same(was.Name, column.Name) || column.Generated && mayRecompute(old, table, clauses)) {
			return false
		}
		if (t.mask.Kind != "" || after.isFiltered(column.Name)) && !keepsValues(*was, *column, t) {
			return false
		}
		if column.AutoIncrement && !was.AutoIncrement && numbersOtherwise(t, after) {
			return false
		}
	}
	return true
}

// mayRecompute reports whether generated columns may get other values. A definition has neither their expressions, nor
// which columns those read.
func mayRecompute(old, table *change.Table, clauses []mysqlddl.Clause) bool {
	renamed := renamesIn(clauses)
	return slices.ContainsFunc(table.Columns, func(column change.Column) bool {
		at := old.ColumnIndex(renamed.oldName(column.Name))
		return at >= 0 && (column.Generated && declares(clauses, column.Name) || !keepsValues(old.Columns[at], column, treatment{}))
	})
}

func declares(clauses []mysqlddl.Clause, column string) bool {
	return slices.ContainsFunc(clauses, func(c mysqlddl.Clause) bool { return c.Kind == mysqlddl.ColumnClause && same(c.Name, column) })
}

// numbersOtherwise reports whether the sink has other rows to number than the source, or has them in another order.
func numbersOtherwise(t treatment, s *Shape) bool {
	return !t.withheld && (len(s.Conditions()) > 0 || s.HashesKey())
}

// fillsAlike reports whether the sink's rows get, in a new column, what the rules make of the source's values.
func fillsAlike(column *change.Column, s *Shape, clauses []mysqlddl.Clause) bool {
	t := s.treatmentOf(column.Name)
	switch {
	case s.isFiltered(column.Name), column.AutoIncrement && numbersOtherwise(t, s), t.mask.Kind == config.MaskConstant:
		return false
	case t.mask.Kind == "" || t.mask.Kind == config.MaskNull:
		return true
	}
	return column.Nullable && !slices.ContainsFunc(clauses, func(c mysqlddl.Clause) bool { return same(c.Name, column.Name) && c.Filled })
}

// keepsValues reports whether a column's values, masked or not, are the same under another declaration.
func keepsValues(was, is change.Column, t treatment) bool {
	was, is = was.WithoutDefault(), is.WithoutDefault()
	widens := isText(&was) && was.Type == is.Type && was.Length <= is.Length && (!t.hashed() || !isShortForHash(&was, 0)) ||
		integerBits(&was) > 0 && integerBits(&was) <= integerBits(&is)
	if widens {
		was.Type, was.Length, was.Origin = is.Type, is.Length, is.Origin
	}
	was.Name, was.Invisible, was.Nullable = is.Name, is.Invisible, was.Nullable || is.Nullable
	return reflect.DeepEqual(was, is)
}
