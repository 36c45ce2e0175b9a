package sink

import (
	"reflect"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

// standing is a table that has come to an event.
type standing struct {
	Checkpoint
	surelyAbsent bool
	// carries tells the changefeed's tables. It is nil if the sink has no foreign keys to keep right.
	carries func(change.Name) bool
	routing config.Routing
	// sharesTable is set for a shard in a sink that keeps tables.
	sharesTable bool
}

func (t standing) held() bool {
	return t.Phase == Copying || t.Phase == Copied || t.Phase == Replicating
}

func (t standing) flowing() bool { return t.held() && (t.Phase != Copying || t.Copy.Begun) }

// receives reports whether another table may be renamed to the name. One that is yet to be prepared may not stand at
// the statement after a restart, when that must be planned alike.
func (t standing) receives() bool { return t.held() || t.Phase == Absent }

// plan works out what an event means for the sink, and for each table that stands at it.
//
// A table is carried through DDL if the sink has it and the new definition is known. Whatever else exists
// afterwards, such as a table renamed into the changefeed, is described and copied. Whatever the sink has
// and is not carried, such as a table renamed out of it, is dropped.
func plan(event *change.Event, before map[change.Name]standing) (SchemaChange, map[change.Name]Checkpoint) {
	after := make(map[change.Name]Checkpoint, len(before))
	for name, t := range before {
		after[name] = Checkpoint{Name: name, Progress: Progress{Phase: Unknown, Overwrite: t.Overwrite}}
	}
	ddl := event.DDL
	if ddl == nil {
		return SchemaChange{}, after
	}
	schema := SchemaChange{DDL: ddl}
	carried := map[change.Name]bool{} // by their old names
	for _, effect := range ddl.Effects {
		if _, present := before[effect.Name]; !present {
			continue
		}
		next, from := follow(ddl, effect, before, &schema)
		next.Name = effect.Name
		after[effect.Name], carried[from] = next, true
	}
	for _, effect := range ddl.Effects {
		if name := effect.Name; (before[name].held() || before[name].Overwrite) && !carried[name] && !name.IsDatabase() {
			schema.Drops = append(schema.Drops, name)
		}
	}
	spareIgnored(&schema, before, after)
	return schema, after
}

// follow returns a name's state after DDL, and the old name of the table that was carried there, if any.
func follow(ddl *change.DDL, effect change.Effect, before map[change.Name]standing, schema *SchemaChange) (Checkpoint, change.Name) {
	absent, unknown := Checkpoint{Progress: Progress{Phase: Absent}}, Checkpoint{Progress: Progress{Phase: Unknown}}
	born := Checkpoint{Table: effect.Table, Progress: Progress{Phase: Replicating}}
	own, old := before[effect.Name], before[effect.From]
	switch {
	case effect.Bystander && own.Overwrite && !own.held():
		return Checkpoint{Progress: Progress{Phase: Unknown, Overwrite: true}}, effect.Name
	case effect.Name.IsDatabase() && !effect.Exists:
		schema.Replay = schema.Replay || own.held()
		return absent, change.Name{}
	case !effect.Exists:
		return absent, change.Name{}
	case effect.Table == nil, ddl.Conditional && !effect.Bystander && (own.Phase != Absent || !own.surelyAbsent):
		return unknown, change.Name{}
	case effect.Name.IsDatabase():
		schema.Replay = true
		return born, change.Name{}
	case effect.From == change.Name{}:
		if own.sharesTable || !all(ddl.Needs, before, func(t standing) bool { return t.held() && !t.sharesTable }) {
			return unknown, change.Name{}
		}
		schema.Replay = true
		return born, change.Name{}
	case !old.flowing() && (!effect.Bystander || !old.held()), losesParent(ddl, old, before):
		return unknown, change.Name{}
	case effect.From != effect.Name && (old.routing.Merged || own.routing.Merged): // a merged table does not move with a shard
		return unknown, change.Name{}
	case effect.From != effect.Name && !own.receives():
		return unknown, change.Name{}
	case effect.From != effect.Name && keepsItsTable(ddl, own, before):
		return unknown, change.Name{}
	}

	next := Checkpoint{Table: effect.Table, Progress: old.Progress}
	recopy := effect.Recopy || old.Phase == Copying && !sameKey(old.Table, effect.Table)
	switch {
	case effect.Bystander:
	case ddl.Kind == change.RenameTables:
		if effect.From != effect.Name {
			schema.Renames = append(schema.Renames, Rename{effect.From, effect.Name})
		}
	case all(ddl.Needs, before, func(t standing) bool { return t.held() && t.Phase != Copying && !t.routing.Merged }):
		schema.Replay = true
	default: // rows are exchanged with a table whose rows the sink lacks
		recopy = true
	}
	if recopy {
		next.Progress = old.startedOver()
	}
	return next, effect.From
}

// losesParent reports whether the table refers to one that takes another name in the changefeed, but not in the
// sink, where it is yet to be copied. The sink's foreign key would go on naming the old one.
func losesParent(ddl *change.DDL, child standing, before map[change.Name]standing) bool {
	if child.carries == nil || child.Table == nil || len(child.Table.ForeignKeys) == 0 {
		return false
	}
	return slices.ContainsFunc(ddl.Effects, func(moved change.Effect) bool {
		follows := before[moved.Name].receives() && before[moved.From].flowing() && moved.Table != nil
		return moved.From != moved.Name && !follows && child.carries(moved.Name) &&
			slices.ContainsFunc(child.Table.ForeignKeys, func(key change.ForeignKey) bool { return key.Parent == moved.From })
	})
}

// keepsItsTable reports whether the sink's table of a name stays there, though the statement gives the name to another.
func keepsItsTable(ddl *change.DDL, t standing, before map[change.Name]standing) bool {
	return t.routing.IgnoresDrop && (t.held() || t.Overwrite) && !slices.ContainsFunc(ddl.Effects, func(e change.Effect) bool {
		_, present := before[e.Name]
		return present && e.From == t.Name
	})
}

func all(names []change.Name, before map[change.Name]standing, test func(standing) bool) bool {
	return !slices.ContainsFunc(names, func(name change.Name) bool { return !test(before[name]) })
}

// sameKey reports whether a copy's last key still divides the copied rows from the rest.
func sameKey(a, b *change.Table) bool {
	return slices.EqualFunc(a.Key, b.Key, func(i, j int) bool {
		before, after := a.Columns[i], b.Columns[j]
		before.Default = after.Default
		return reflect.DeepEqual(before, after)
	}) && reflect.DeepEqual(uniqueIndexes(a), uniqueIndexes(b))
}

func uniqueIndexes(table *change.Table) []change.Index {
	return slices.DeleteFunc(slices.Clone(table.Indexes), func(index change.Index) bool { return !index.Unique })
}
