package sink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

// Rules is what a manager must know of a changefeed's rules. Renaming is left to the sink that it is given.
type Rules interface {
	Routing(name change.Name) config.Routing
	// Hold returns why a statement must wait for approval, given what it does to one table, or nothing.
	// The manager adds the statement to it.
	Hold(ddl *change.DDL, effect change.Effect) string
}

func (m *Manager) routing(name change.Name) config.Routing {
	if m.Rules == nil || name.IsDatabase() {
		return config.Routing{}
	}
	return m.Rules.Routing(name)
}

// ignoredDeletes holds the tables whose deletes are not delivered.
type ignoredDeletes map[change.Name]bool

func (g *group) ignoredDeletes() (tables ignoredDeletes) {
	for _, t := range g.tables {
		if t.routing.IgnoresDeletes {
			if tables == nil {
				tables = ignoredDeletes{}
			}
			tables[t.name] = true
		}
	}
	return tables
}

func (tables ignoredDeletes) filter(rows []change.Row) []change.Row {
	if tables == nil {
		return rows
	}
	return slices.DeleteFunc(rows, func(row change.Row) bool { return row.Op == change.Delete && tables[row.Table.Name] })
}

// RefuseCascade fails if, under their tables' rules, a sink's cascade would change other rows than the source's did.
// The parent's definition may be nil.
func RefuseCascade(key change.ForeignKey, child, parent config.Routing, definition *change.Table) error {
	identifies := func(index change.Index) bool {
		return index.Unique && !slices.ContainsFunc(index.Parts, func(part change.IndexPart) bool {
			return !slices.ContainsFunc(key.ParentColumns, func(name string) bool { return strings.EqualFold(name, part.Column) })
		})
	}
	switch {
	case key.CascadesDelete && child.IgnoresDeletes != parent.IgnoresDeletes:
		return fmt.Errorf("foreign key %s carries deletes from %s into this table, and only one of the two ignores deletes; "+
			"have both ignore them, or neither", key.Name, key.Parent)
	case key.Cascades() && parent.Merged && definition != nil && !slices.ContainsFunc(definition.Indexes, identifies):
		return fmt.Errorf("foreign key %s cascades from columns of %s that are not unique, so in a merged table it would reach "+
			"other shards' rows; route these tables apart", key.Name, key.Parent)
	}
	return nil
}

// spareIgnored takes out of a plan what would empty or drop tables whose rows are to stay.
func spareIgnored(schema *SchemaChange, before map[change.Name]standing, after map[change.Name]Checkpoint) {
	ddl := schema.DDL
	if ddl.Kind == change.TruncateTable && slices.ContainsFunc(ddl.Effects, func(effect change.Effect) bool {
		return !effect.Bystander && before[effect.Name].routing.IgnoresTruncate
	}) {
		schema.Replay = false
	}
	schema.Drops = slices.DeleteFunc(schema.Drops, func(name change.Name) bool {
		old, next := before[name], after[name]
		switch {
		case next.Phase == Unknown: // the name lives on and is to be copied, which can go over the rows that it has
			next.Overwrite = old.routing.KeepsRows() || old.routing.Merged
			after[name] = next
			return next.Overwrite
		case !old.routing.IgnoresDrop:
			return false
		}
		next.Overwrite = next.Overwrite || next.Phase == Absent
		after[name], schema.Kept = next, append(schema.Kept, name)
		schema.Replay = schema.Replay && ddl.Kind != change.DropDatabase
		return true
	})
}

// copyShardsAgain starts over the shards that a statement changes.
func copyShardsAgain(ddl *change.DDL, present []*table, checkpoints []Checkpoint) {
	for i, t := range present {
		if effect, found := effectOn(ddl, t.name); found && !effect.Bystander && t.routing.Merged {
			c := &checkpoints[i]
			fresh := c.startedOver()
			c.Phase, c.Copy, c.Overwrite, c.Uncopied = fresh.Phase, fresh.Copy, fresh.Overwrite, false
		}
	}
}

func effectOn(ddl *change.DDL, name change.Name) (change.Effect, bool) {
	if i := slices.IndexFunc(ddl.Effects, func(e change.Effect) bool { return e.Name == name }); i >= 0 {
		return ddl.Effects[i], true
	}
	return change.Effect{}, false
}
