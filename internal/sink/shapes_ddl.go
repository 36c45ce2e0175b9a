package sink

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/shape"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// shapedPlan is plan under the rules. It also reports whether they have left nothing to tell the sink.
func (s *state) shapedPlan(event *change.Event, before map[change.Name]standing) (_ SchemaChange, _ map[change.Name]Checkpoint, silent bool) {
	ruled := s.Shapes.Any()
	for _, t := range before {
		ruled = ruled || t.Lineage != nil
	}
	if !ruled || event.DDL == nil {
		schema, after := plan(event, before)
		if ruled {
			s.noteFault(before, after)
		}
		return schema, after, false
	}
	followed := s.Shapes.Follow(event.DDL, s.pastBefore(event.DDL))
	planned, ddl := *event, *event.DDL
	planned.DDL, ddl.Effects = &ddl, slices.Clone(ddl.Effects)
	for i := range ddl.Effects {
		if followed.Sequels[ddl.Effects[i].Name].StartsOver {
			ddl.Effects[i].Table = nil
		}
	}
	schema, after := plan(&planned, before)
	for _, effect := range ddl.Effects {
		next, present := after[effect.Name]
		sequel, exists := followed.Sequels[effect.Name]
		if !present || !exists {
			continue
		}
		next.Lineage = sequel.Lineage
		switch old := before[effect.Name]; {
		case next.Table != nil:
			next.Lineage = s.Shapes.Accept(next.Table, next.Lineage, false)
		case effect.From == effect.Name && (sequel.StartsOver && old.held() || old.Overwrite && old.Lineage.IsOutdated()),
			sequel.Lineage.IsSwapped() && (next.Overwrite || slices.Contains(schema.Drops, effect.Name)):
			// Its readers keep the old rows, however long the table waits for new rules.
			schema.Drops = slices.DeleteFunc(schema.Drops, func(name change.Name) bool { return name == effect.Name })
			next.Lineage, next.Overwrite = next.Lineage.Outdate(old.Table), true
		}
		after[effect.Name] = next
	}
	if schema.DDL = followed.DDL; followed.Muted {
		schema.Replay = false
	}
	return schema, after, followed.Muted
}

// noteFault remembers that anything may have happened to the tables.
func (s *state) noteFault(before map[change.Name]standing, after map[change.Name]Checkpoint) {
	for name, next := range after {
		old := before[name]
		if next.Lineage = s.Shapes.Interrupt(old.Table, old.Lineage); old.Phase == Absent && !name.IsDatabase() {
			next.Lineage = s.Shapes.Untraced()
		}
		after[name] = next
	}
}

// isIdle reports whether a statement of which the sink hears nothing also leaves its tables as they are.
func isIdle(after map[change.Name]Checkpoint) bool {
	for _, next := range after {
		if next.Table == nil {
			return false
		}
	}
	return true
}

// pastBefore allows for a table that the statement finds, and that no listing or event has brought.
func (s *state) pastBefore(ddl *change.DDL) func(change.Name) shape.Past {
	return func(name change.Name) shape.Past {
		t := s.tables[name]
		if t == nil || t.progress.Phase != Absent || !slices.ContainsFunc(ddl.Effects, func(e change.Effect) bool { return e.From == name }) {
			return s.past(name)
		}
		if t.surelyAbsent || s.wasListed.Match(name.Schema, name.Table) {
			return shape.Past{Exists: true, Lineage: s.Shapes.Unforeseen()}
		}
		return shape.Past{Exists: true}
	}
}

// silenced returns what is left to do of a change whose statement the sink may not see.
func silenced(schema SchemaChange) SchemaChange {
	if len(schema.Drops) == 0 {
		return SchemaChange{}
	}
	ddl := &change.DDL{Txn: schema.DDL.Txn, Kind: change.DropTables, Session: change.Session{Micros: schema.DDL.Session.Micros}}
	var quoted []string
	for _, name := range schema.Drops {
		ddl.Effects, quoted = append(ddl.Effects, change.Effect{Name: name}), append(quoted, sqltext.QuoteName(name))
	}
	ddl.Statement = []byte("DROP TABLE " + strings.Join(quoted, ", "))
	schema.DDL = ddl
	return schema
}

// A definition is read at the end of the log. Under rules, the DDL up to there must not be passed over, since it
// may have renamed a hidden column, or brought another table's rows. So an Unknown table follows the events, and
// takes a description only if it gets that far without meeting one.

// watchUndefined subscribes the Unknown tables that have no place in the stream to the events ahead.
func (s *state) watchUndefined() {
	if !s.Shapes.Any() {
		return
	}
	for t := range s.undefined {
		if t.subscription == nil && t.stopped == nil && !t.occupied() {
			subscription, open := s.Feed.Branch(s.events, t.name, t.wake)
			t.subscription, t.detached = subscription, !open
			t.wake()
		}
	}
}

// offerDescription has a table take a description, at once unless there are rules.
func (s *state) offerDescription(t *table, d source.Description) {
	if t.busy = false; d.Err != nil || !s.Shapes.Any() {
		s.described(t, d)
		return
	}
	t.offered = &d
	t.wake()
}

// takeOffered gives the tables that have come so far their descriptions.
func (s *state) takeOffered() {
	if !s.Shapes.Any() {
		return
	}
	for t := range s.undefined {
		if t.offered == nil || t.occupied() || t.unsure || !t.attached() {
			continue
		}
		if at, _ := t.offered.Subscription.Behind(); t.subscription.Passed(at) {
			d := *t.offered
			t.offered = nil
			s.described(t, d)
		}
	}
}

func (t *table) refuseOffered() {
	if t.offered != nil {
		t.offered.Subscription.Close()
		t.offered = nil
	}
}
