package mysqlddl

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// outcome gathers a statement's net effects, over the catalog as it was before.
type outcome struct {
	catalog  Catalog
	settings *Settings
	effects  []change.Effect
	places   map[change.Name]int // in effects

	// References to a table follow these.
	moves         []move
	altered       change.Name
	columnRenames renames // of altered
	// parents is the tables that new foreign keys refer to, known even when the child's definition is not.
	parents []change.Name
}

type move struct{ from, to change.Name }

// current returns what a name holds so far. A name that the statement reads must exist, tracked or not.
func (o *outcome) current(name change.Name) change.Effect {
	if at, ok := o.places[name]; ok {
		return o.effects[at]
	}
	return change.Effect{Name: name, Exists: true, From: name, Table: o.catalog.Table(name)}
}

func (o *outcome) involves(name change.Name) bool {
	_, ok := o.places[name]
	return ok
}

func (o *outcome) set(effect change.Effect) {
	if at, ok := o.places[effect.Name]; ok {
		o.effects[at] = effect
		return
	}
	if o.places == nil {
		o.places = make(map[change.Name]int)
	}
	o.places[effect.Name] = len(o.effects)
	o.effects = append(o.effects, effect)
}

func (o *outcome) addBystander(name change.Name) {
	if !o.involves(name) {
		effect := o.current(name)
		effect.Bystander = true
		o.set(effect)
	}
}

func (o *outcome) rename(from, to change.Name) {
	effect := o.current(from)
	if effect.Table == nil || keepsForeignKeys(effect.Table.Engine) {
		o.moves = append(o.moves, move{from, to})
	}
	effect.Name, effect.Table = to, renamedTable(effect.Table, to, o.settings)
	o.set(change.Effect{Name: from})
	o.set(effect)
}

// addNeighbors adds the tracked tables that are joined by a foreign key to one that the statement changes,
// and has all references follow the statement's renames.
func (o *outcome) addNeighbors() {
	neighbors := o.parents
	// Only a search of the whole catalog finds children. Those of an untracked table are spared it, unless
	// their references change, or it is new: with checks off, as in a dump, children may precede their parent.
	search := len(o.moves) > 0 || slices.ContainsFunc(o.columnRenames, func(r rename) bool { return r.from != r.to })
	for _, effect := range o.effects {
		search = search || effect.Exists && effect.From == change.Name{} && !effect.Name.IsDatabase()
		if before := o.catalog.Table(effect.Name); before != nil && !effect.Bystander && !effect.Name.IsDatabase() {
			search = true
			for _, key := range before.ForeignKeys {
				neighbors = append(neighbors, key.Parent)
			}
		}
	}
	if search {
		neighbors = append(neighbors, o.children()...)
	}
	slices.SortFunc(neighbors, change.Name.Compare)
	for _, name := range neighbors {
		if o.catalog.Table(name) != nil {
			o.addBystander(name)
		}
	}
	for i := range o.effects {
		o.effects[i].Table = o.followRenames(o.effects[i])
	}
}

func (o *outcome) children() (names []change.Name) {
	o.catalog.Tables(func(t *change.Table) bool {
		for i := range t.ForeignKeys {
			if at, ok := o.places[t.ForeignKeys[i].Parent]; ok && !o.effects[at].Bystander {
				names = append(names, t.Name)
				break
			}
		}
		return true
	})
	return names
}

// followRenames returns the effect's own definition if none of its references changes.
func (o *outcome) followRenames(effect change.Effect) *change.Table {
	if effect.Table == nil {
		return nil
	}
	followed := effect.Table
	for i, old := range effect.Table.ForeignKeys {
		key := old
		if key.Parent == o.altered && effect.From != o.altered { // the builder has seen to a table's own
			key.ParentColumns = o.columnRenames.applyAll(key.ParentColumns)
		}
		for _, m := range o.moves {
			if key.Parent == m.from {
				key.Parent = m.to
			}
		}
		if key.Parent == old.Parent && slices.Equal(key.ParentColumns, old.ParentColumns) {
			continue
		}
		if followed == effect.Table {
			followed = derive(followed)
			followed.ForeignKeys = slices.Clone(followed.ForeignKeys)
		}
		followed.ForeignKeys[i] = key
	}
	return followed
}
