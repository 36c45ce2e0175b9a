package shape

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
)

// Past is a table of the changefeed as it was before a statement.
type Past struct {
	Exists  bool
	Table   *change.Table // nil if unknown
	Lineage *Lineage
}

// NoPast serves a caller that knows of no other table.
func NoPast(change.Name) Past { return Past{} }

// Sequel is what a statement leaves under one name.
type Sequel struct {
	Lineage *Lineage
	// StartsOver is set if the statement cannot take the sink's table to the shape that it is to have.
	StartsOver bool
}

// Followed is a statement as the rules see it.
type Followed struct {
	// DDL is for the sink. Its effects are shaped, and those that start over have no definition.
	DDL *change.DDL
	// Muted is set if nothing of the statement may be passed on, so that DDL has none.
	Muted   bool
	Sequels map[change.Name]Sequel
}

// Follow works out what a statement means for the rules of the tables that it involves.
func (r *Rules) Follow(ddl *change.DDL, past func(change.Name) Past) Followed {
	shaped := *ddl
	shaped.Effects = slices.Clone(ddl.Effects)
	f := &follower{Rules: r, ddl: ddl, past: past, Followed: Followed{DDL: &shaped, Sequels: map[change.Name]Sequel{}}}
	if f.hasClauses() && len(ddl.Statement) > 0 && r.Any() {
		var err error
		if f.split, err = mysqlddl.SplitStatement(ddl); err != nil {
			f.split, f.illegible = nil, true
		}
	}
	lineages := map[change.Name]Lineage{}
	for _, effect := range ddl.Effects {
		if effect.Exists && !effect.Name.IsDatabase() {
			lineages[effect.Name] = f.descend(effect)
		}
	}
	parents := func(name change.Name) Past {
		if l, involved := lineages[name]; involved {
			return Past{Exists: true, Lineage: &l}
		}
		return past(name)
	}
	for i, effect := range ddl.Effects {
		if l, exists := lineages[effect.Name]; exists {
			if effect.Table != nil {
				l.noteParents(effect.Table, parents)
			}
			f.Sequels[effect.Name] = f.follow(&shaped.Effects[i], l)
		}
	}
	if f.abandoned {
		f.abandon()
	}
	f.Muted = shaped.Statement == nil && (f.abandoned || len(ddl.Statement) > 0)
	return f.Followed
}

type follower struct {
	*Rules
	Followed
	ddl       *change.DDL
	past      func(change.Name) Past
	split     *mysqlddl.Split // nil for a statement without clauses
	illegible bool            // it has some that cannot be told apart
	abandoned bool            // one of the tables that it changes cannot be taken through it
}

func (f *follower) hasClauses() bool {
	return f.ddl.Kind == change.CreateTable || f.ddl.Kind == change.AlterTable
}

// abandon starts over all the tables that the statement changes, of which an exchange has two.
func (f *follower) abandon() {
	f.DDL.Statement = nil
	for i := range f.DDL.Effects {
		if effect := &f.DDL.Effects[i]; effect.Exists && !effect.Bystander {
			effect.Table, f.Sequels[effect.Name] = nil, Sequel{f.Sequels[effect.Name].Lineage, true}
		}
	}
}

// descend returns a table's lineage as far as that depends on where its rows come from.
func (f *follower) descend(effect change.Effect) (l Lineage) {
	name, from, own := effect.Name, effect.From, f.past(effect.Name)
	switch theirs := f.past(from); {
	case from == name, from == change.Name{} && f.ddl.Conditional && own.Exists:
		l = own.Lineage.value()
	case from == change.Name{}:
		l = f.newborn(effect)
	case theirs.Exists:
		l = theirs.Lineage.value()
		l.Forebears, l.Outdated, l.Guarded = nil, nil, with(l.Guarded, own.Lineage.value().Guarded...)
		l.inherit(f.Rules, name, from, theirs.Lineage.value())
	case own.Exists && slices.Contains(originals(from), name): // a shadow from outside the changefeed takes its place
		l = own.Lineage.value()
		l.Doubts.Swapped = l.Doubts.Swapped || f.hadHidden(name, own)
	default:
		former := own.Lineage.value()
		l.Doubts.Stray, l.Guarded = f.hides, former.Guarded
		if (own.Exists || slices.Contains(originals(from), name)) && f.hadHidden(name, own) { // the sink keeps its table meanwhile
			l.Doubts.Swapped, l.Withheld, l.Outdated = true, former.Withheld, former.Outdated
		}
		l.inherit(f.Rules, name, from, Lineage{})
	}
	if f.ddl.Kind == change.AlterTable && slices.Contains(f.ddl.Needs, name) { // EXCHANGE PARTITION
		for _, other := range f.ddl.Needs {
			l.inherit(f.Rules, name, other, f.past(other).Lineage.value())
		}
	}
	return l
}

// hadHidden reports whether a table may have had hidden columns.
func (f *follower) hadHidden(name change.Name, past Past) bool {
	l := past.Lineage.value()
	p := f.policyOf(name, l.Forebears)
	if past.Table == nil {
		return slices.ContainsFunc(p, hidesAny)
	}
	return slices.ContainsFunc(columnNames(past.Table), func(column string) bool { return p.hides(column) || l.basesOf(column, p) != nil })
}

func (f *follower) newborn(effect change.Effect) (l Lineage) {
	for _, original := range originals(effect.Name) {
		base := f.past(original)
		if !base.Exists {
			continue
		}
		theirs := base.Lineage.value()
		l.inherit(f.Rules, effect.Name, original, theirs)
		l.Gone, l.Doubts = theirs.Gone, theirs.Doubts
		// Where no column is new, as in gh-ost's sentry, none is a hidden one under another name.
		if effect.Table != nil && base.Table != nil && !slices.ContainsFunc(effect.Table.Columns, func(c change.Column) bool {
			return base.Table.ColumnIndex(c.Name) < 0
		}) {
			l.Gone = with(l.Gone, l.Guarded...)
		}
		return l
	}
	l.Doubts.New = f.hides
	if model, copies := f.modelOf(effect); copies {
		l.Doubts.Stray = len(model.Lineage.value().Withheld) > 0
	}
	return l
}

// follow shapes an effect, and the statement if that is about it.
func (f *follower) follow(effect *change.Effect, l Lineage) Sequel {
	old, table := f.past(effect.From), effect.Table
	var before *Shape
	var errBefore error
	if old.Table != nil {
		before, errBefore = f.Compile(old.Table, old.Lineage)
	}
	p := f.policyOf(effect.Name, l.Forebears)
	var clauses []mysqlddl.Clause
	isSubject := !effect.Bystander && f.hasClauses()
	if isSubject && f.split != nil {
		clauses = f.split.Clauses
	}
	model, copies := f.modelOf(*effect)
	if copies {
		l.Derived = model.Lineage.value().Derived
	}
	l.followColumns(clauses, p)
	l.derive(table, clauses, p)
	illegible := isSubject && f.illegible && len(p) > 0
	if illegible && old.Table != nil {
		l = f.Interrupt(old.Table, &l).value()
	}
	if table == nil {
		f.abandoned = f.abandoned || isSubject && (len(p) > 0 || l.Doubts.New || l.Doubts.Stray)
		return Sequel{Lineage: l.shared()}
	}
	l.guard(table, p)
	after, err := f.Compile(table, &l)
	follows := err == nil && errBefore == nil && !illegible && f.Doubt(table, &l) == "" && (!effect.MovesRows || !after.HashesKey())
	switch {
	case !follows:
	case copies:
		follows = f.copiesShape(model, after)
	case old.Table != nil:
		follows = keepsRows(old.Table, table, before, after, clauses)
	}
	switch {
	case !follows || !before.hides() && !after.hides():
	case len(clauses) > 0:
		follows = f.shapeStatement(old.Table, table, before, after)
	case old.Table != nil:
		follows = before.hides() == after.hides() && len(before.Table(old.Table).ForeignKeys) == len(after.Table(table).ForeignKeys)
	}
	if effect.Table = after.Table(table); !follows {
		effect.Table, f.abandoned = nil, f.abandoned || isSubject
	}
	return Sequel{Lineage: l.shared(), StartsOver: !follows}
}

// modelOf returns the table that a new one is LIKE.
func (f *follower) modelOf(effect change.Effect) (Past, bool) {
	if f.ddl.Kind != change.CreateTable || effect.Bystander || len(f.ddl.Needs) == 0 {
		return Past{}, false
	}
	return f.past(f.ddl.Needs[0]), true
}

// copiesShape reports whether the sink's copy of a model is what a table is to be.
func (f *follower) copiesShape(model Past, after *Shape) bool {
	if model.Table == nil {
		return after == nil
	}
	theirs, err := f.Compile(model.Table, model.Lineage)
	if err != nil || theirs.hides() != after.hides() {
		return false
	}
	return !after.hides() || slices.Equal(theirs.treatments, after.treatments)
}

func (f *follower) shapeStatement(old, table *change.Table, before, after *Shape) bool {
	// The checks that the sink has, or lacks, are not known.
	if old != nil && before.hides() != after.hides() && f.keepsTables {
		return false
	}
	clauses, err := shapeClauses(f.split.Clauses, before, after, f.keepsTables)
	if err != nil {
		return false
	}
	f.DDL.Statement, err = f.split.Join(clauses)
	return err == nil && gives(f.DDL.Statement, f.ddl, before.Table(old), after.Table(table))
}
