package shape

import (
	"reflect"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
)

// Lineage is what the rules must know of a table's past. It is stored with the table's checkpoint, and never
// changed once shared. Nil is a table with nothing to remember.
type Lineage struct {
	// Forebears are the tables whose rows it may hold, and whose rules it obeys as well as its own.
	Forebears []change.Name `json:"forebears,omitempty"`
	// Parents has the forebears of the tables that its foreign keys refer to.
	Parents []Descent `json:"parents,omitempty"`
	// Derived are the columns that are, or were, computed from hidden ones.
	Derived []Derivation `json:"derived,omitempty"`
	// Guarded are the columns that rules hide by name and that it has had, and Gone those of them that it is
	// known not to have under another name.
	Guarded []string `json:"guarded,omitempty"`
	Gone    []string `json:"gone,omitempty"`

	Doubts Doubts `json:"doubts,omitzero"`

	// Digest stands for the shape of the rows in the sink.
	Digest string `json:"digest,omitempty"`
	// Withheld are the columns that the sink was not given.
	Withheld []string `json:"withheld,omitempty"`
	// Sealed is set if the table's key is hashed, so that a copy's last key is stored encrypted.
	Sealed bool `json:"sealed,omitempty"`
	// Outdated is set from a change of shape until the sink has been prepared for the new one.
	Outdated *change.Outdated `json:"outdated,omitempty"`
}

// Descent is a table's forebears.
type Descent struct {
	Name      change.Name   `json:"name"`
	Forebears []change.Name `json:"forebears"`
}

// Derivation is a column, and the hidden ones whose values it may give away.
type Derivation struct {
	Column string   `json:"column"`
	From   []string `json:"from"`
}

// value returns a copy whose fields may be replaced.
func (l *Lineage) value() Lineage {
	if l == nil {
		return Lineage{}
	}
	return *l
}

func (l Lineage) shared() *Lineage {
	if reflect.ValueOf(l).IsZero() {
		return nil
	}
	return &l
}

func (l Lineage) forebearsOf(parent change.Name) []change.Name {
	if i := slices.IndexFunc(l.Parents, func(d Descent) bool { return d.Name == parent }); i >= 0 {
		return l.Parents[i].Forebears
	}
	return nil
}

// noteParents remembers the forebears of the table's parents, where those are known now.
func (l *Lineage) noteParents(table *change.Table, past func(change.Name) Past) {
	var parents []Descent
	for _, key := range table.ForeignKeys {
		forebears := l.forebearsOf(key.Parent)
		if parent := past(key.Parent); parent.Exists {
			forebears = parent.Lineage.value().Forebears
		}
		if len(forebears) > 0 {
			parents = append(parents, Descent{key.Parent, forebears})
		}
	}
	l.Parents = parents
}

// basesOf returns the columns that are hidden now, of those that a column was computed from.
func (l Lineage) basesOf(column string, p policy) []string {
	if i := slices.IndexFunc(l.Derived, func(d Derivation) bool { return same(d.Column, column) }); i >= 0 {
		return filtered(l.Derived[i].From, p.hides)
	}
	return nil
}

// derive notes the columns whose expressions read hidden ones, be it through others. The definition may be unknown.
func (l *Lineage) derive(table *change.Table, clauses []mysqlddl.Clause, p policy) {
	isColumn := func(name string) bool { return contains(p.guarded(), name) }
	if table != nil {
		isColumn = func(name string) bool { return table.ColumnIndex(name) >= 0 }
		l.Derived = filtered(l.Derived, func(d Derivation) bool { return isColumn(d.Column) })
	}
	for again := true; again; {
		again = false
		for _, c := range clauses {
			known := l.basesOf(c.Name, p)
			bases := known
			for _, read := range c.Reads {
				if isColumn(read) && p.hides(read) {
					bases = with(bases, read)
				}
				bases = with(bases, l.basesOf(read, p)...)
			}
			if len(bases) > len(known) {
				others := filtered(l.Derived, func(d Derivation) bool { return !same(d.Column, c.Name) })
				l.Derived, again = append(others, Derivation{c.Name, bases}), true
			}
		}
	}
}

// guard notes which of the columns that rules hide by name exist.
func (l *Lineage) guard(table *change.Table, p policy) {
	exists := func(column string) bool { return table.ColumnIndex(column) >= 0 }
	l.Gone = filtered(p.guarded(), func(column string) bool { return contains(l.Gone, column) && !exists(column) })
	l.Guarded = filtered(p.guarded(), func(column string) bool {
		return exists(column) || contains(l.Guarded, column) || contains(l.Gone, column)
	})
}

// inherit has a table obey the rules of another, whose rows it may hold.
func (l *Lineage) inherit(r *Rules, name, from change.Name, theirs Lineage) {
	for _, forebear := range append([]change.Name{from}, theirs.Forebears...) {
		more := append(slices.Clip(l.Forebears), forebear)
		if len(r.policyOf(name, more)) > len(r.policyOf(name, l.Forebears)) {
			l.Forebears = more
		}
	}
	for _, d := range theirs.Derived {
		if !slices.ContainsFunc(l.Derived, func(own Derivation) bool { return same(own.Column, d.Column) }) {
			l.Derived = append(slices.Clip(l.Derived), d)
		}
	}
	l.Guarded = with(l.Guarded, theirs.Guarded...)
	l.Doubts.New, l.Doubts.Stray = l.Doubts.New || theirs.Doubts.New, l.Doubts.Stray || theirs.Doubts.Stray
	l.Doubts.Swapped = l.Doubts.Swapped || theirs.Doubts.Swapped
}

// Described returns the lineage of a table whose definition has been read from the source, or from a checkpoint
// that may have been stored under other rules.
func (r *Rules) Described(table *change.Table, lineage *Lineage, past func(change.Name) Past) *Lineage {
	l := lineage.value()
	p := r.policyOf(table.Name, l.Forebears)
	if len(p) > 0 && table.Create != nil {
		if split, err := mysqlddl.SplitCreate(table.Create); err == nil { // else Compile refuses a table that hides columns
			l.derive(table, split.Clauses, p)
		}
	}
	l.guard(table, p)
	if l.noteParents(table, past); reflect.DeepEqual(l, lineage.value()) {
		return lineage
	}
	return l.shared()
}

// Accept returns the lineage of a table that the sink is to get as the rules shape it, whatever the doubts.
// overwrites says that the sink still has the rows that it was given before. The rules must compile.
func (r *Rules) Accept(table *change.Table, lineage *Lineage, overwrites bool) *Lineage {
	l := lineage.value()
	l.Gone = with(l.Gone, r.missing(table, l)...)
	l.guard(table, r.policyOf(table.Name, l.Forebears))
	s, _ := r.Compile(table, &l)
	switch {
	case !overwrites:
		l.Outdated = nil
	case l.Outdated == nil && l.Reshaped(s):
		l = *l.Outdate(table)
	}
	l.Withheld, _ = s.Hidden()
	l.Doubts, l.Digest, l.Sealed = Doubts{}, s.sum(), s.HashesKey()
	return l.shared()
}

// Reshaped reports whether the sink has a table's rows in another shape than this.
func (l *Lineage) Reshaped(s *Shape) bool { return l.value().Digest != s.sum() }

// Outdate returns the lineage of a table that starts over in another shape, given the definition that it had, if known.
func (l *Lineage) Outdate(table *change.Table) *Lineage {
	next := l.value()
	if next.Outdated != nil || table == nil {
		return l
	}
	delivered := func(column string) bool { return !contains(next.Withheld, column) }
	next.Outdated = &change.Outdated{Columns: filtered(columnNames(table), delivered)}
	for _, index := range table.Indexes {
		next.Outdated.Indexes = append(next.Outdated.Indexes, index.Name)
	}
	return &next
}

// IsOutdated reports whether the sink has yet to be prepared for another shape.
func (l *Lineage) IsOutdated() bool { return l != nil && l.Outdated != nil }

// Prepared returns the lineage of a table that the sink has been prepared for.
func (l *Lineage) Prepared() *Lineage {
	if !l.IsOutdated() {
		return l
	}
	next := *l
	next.Outdated = nil
	return next.shared()
}
