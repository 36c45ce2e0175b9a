package source

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// catalog has the definitions at the place being read. Exactly these tables' rows are captured.
type catalog struct {
	tables   map[change.Name]tracked
	undo     []tracked // what the open transaction replaced
	unlogged []tracked // installed since the last wal record
}

// tracked is a definition, and the position since which the table's rows have been captured without a gap.
type tracked struct {
	Name  change.Name           `json:"name"`
	Table *change.Table         `json:"table,omitempty"`
	Since change.SourcePosition `json:"since,omitempty"`
	// Suspect is set after a fault. The definition then serves only those who had it before, should they skip that.
	Suspect bool `json:"suspect,omitempty"`
}

func newCatalog() catalog { return catalog{tables: map[change.Name]tracked{}} }

func (c *catalog) put(entry tracked) {
	if entry.Table == nil {
		delete(c.tables, entry.Name)
	} else {
		c.tables[entry.Name] = entry
	}
}

func (c *catalog) successor(name change.Name, table *change.Table, now change.SourcePosition) tracked {
	if old, ok := c.tables[name]; ok && !old.Suspect {
		now = old.Since
	}
	return tracked{Name: name, Table: table, Since: now}
}

// install sets a definition that came from outside the log. With nil the table is no longer tracked.
func (c *catalog) install(name change.Name, table *change.Table, now change.SourcePosition) {
	c.enter(c.successor(name, table.WithoutCreate(), now))
}

// inherit takes a definition from a catch-up stream, unless it trusts its own. A suspect one stays so, and displaces
// no other, which someone may be reading with.
func (c *catalog) inherit(entry tracked, now change.SourcePosition) {
	if c.trusts(entry.Name) {
		return
	}
	if old, known := c.tables[entry.Name]; known && entry.Suspect {
		if old.Since != "" || !definedAlike(old.Table, entry.Table) {
			return
		}
		entry = old
	}
	entry.Since = now
	c.enter(entry)
}

func (c *catalog) enter(entry tracked) {
	c.put(entry)
	c.unlogged = append(c.unlogged, entry)
}

// apply follows an event.
func (c *catalog) apply(event *change.Event, now change.SourcePosition) {
	var entries []tracked
	if event.DDL == nil {
		for _, name := range event.Names {
			entries = append(entries, tracked{Name: name, Table: c.tables[name].Table, Suspect: true})
		}
	} else {
		for _, effect := range event.DDL.Effects {
			entry := c.successor(effect.Name, effect.Table, now)
			entry.Suspect = c.tables[effect.From].Suspect ||
				slices.ContainsFunc(event.DDL.Needs, func(model change.Name) bool { return c.tables[model].Suspect })
			entries = append(entries, entry)
		}
	}
	for _, entry := range entries {
		old := c.tables[entry.Name]
		old.Name = entry.Name
		c.undo = append(c.undo, old)
		c.put(entry)
	}
}

// trusts reports whether new subscriptions may rely on the table's definition.
func (c *catalog) trusts(name change.Name) bool {
	entry, ok := c.tables[name]
	return ok && !entry.Suspect
}

// serves reports whether one who has this definition may take the table's rows, from the entry's Since on.
func (c *catalog) serves(name change.Name, table *change.Table) bool {
	entry := c.tables[name]
	return c.trusts(name) || entry.Since != "" && definedAlike(entry.Table, table)
}

// definedAlike compares columns and keys as they are stored, but for defaults, which a checkpoint may lack.
func definedAlike(a, b *change.Table) bool {
	encode := func(t *change.Table) ([]byte, error) {
		parts := change.Table{Indexes: t.Indexes, ForeignKeys: t.ForeignKeys, Key: t.Key}
		for _, column := range t.Columns {
			parts.Columns = append(parts.Columns, column.WithoutDefault())
		}
		return json.Marshal(parts)
	}
	ours, ourErr := encode(a)
	theirs, theirErr := encode(b)
	return ourErr == nil && theirErr == nil && bytes.Equal(ours, theirs)
}

func (c *catalog) commit() { c.undo = nil }

func (c *catalog) rollback() {
	for _, old := range slices.Backward(c.undo) {
		c.put(old)
	}
	c.undo = nil
}

// committed returns the entries as they were before the open transaction.
func (c *catalog) committed() []tracked {
	before := catalog{tables: maps.Clone(c.tables), undo: c.undo}
	before.rollback()
	return slices.Collect(maps.Values(before.tables))
}
