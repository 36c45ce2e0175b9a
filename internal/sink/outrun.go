package sink

import (
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A table can be described after a RENAME that the sink has yet to apply. If it refers to a name that the statement
// gives to another table, its foreign key in the sink would follow the old holder of that name. So its copy waits
// for the statement, and if it was created before the statement was read, it is dropped first.

// outruns reports whether the table has passed an event that is yet to rename, in the sink, a table that it refers to.
func (s *state) outruns(t *table, event *change.Event) bool {
	if event.DDL == nil || event.DDL.Kind != change.RenameTables || t.definition == nil || t.subscription == nil || !s.Sink.RunsCascades() {
		return false
	}
	return slices.ContainsFunc(t.definition.ForeignKeys, func(key change.ForeignKey) bool {
		parent := s.tables[key.Parent]
		moves := func(e change.Effect) bool { return e.From == key.Parent && e.Name != e.From && s.Feed.Matches(e.Name) }
		return parent != nil && parent.held() && parent.subscription != nil && slices.ContainsFunc(event.DDL.Effects, moves) &&
			!parent.subscription.HasDelivered(event) && t.subscription.HasDelivered(event)
	})
}

// outrunsAny also has the table woken once that event is over.
func (s *state) outrunsAny(t *table) bool {
	for _, m := range s.meetings {
		if s.outruns(t, m.event) {
			if !slices.Contains(m.outrunners, t) {
				m.outrunners = append(m.outrunners, t)
			}
			return true
		}
	}
	return false
}

// clearOutrunners drops the tables that outrun the event, and reports whether none is left in the sink.
func (s *state) clearOutrunners(event *change.Event) (cleared bool) {
	if event.DDL == nil || event.DDL.Kind != change.RenameTables {
		return true
	}
	cleared = true
	for _, t := range s.tables {
		if t.progress.Uncopied || !s.outruns(t, event) || !t.held() && !t.busy && !t.unsure {
			continue
		}
		cleared = false
		if t.held() && !t.occupied() && !t.unsure && !t.failure.waiting() {
			t.stopCopy()
			s.start(s.dropOutrunnerTask(t))
		}
	}
	return cleared
}

func (s *state) dropOutrunnerTask(t *table) *task {
	checkpoints := []Checkpoint{t.checkpoint()}
	checkpoints[0].Table, checkpoints[0].Progress = nil, Progress{Phase: Unknown}
	ddl := &change.DDL{Kind: change.DropTables, Effects: []change.Effect{{Name: t.name}}}
	return &task{tables: []*table{t}, weight: slow, run: func() (func(), error) {
		if err := s.applyEvent(SchemaChange{DDL: ddl, Drops: []change.Name{t.name}}, checkpoints); err != nil {
			return nil, err
		}
		s.Log.Warn("copying the table again, after the renaming of a table that it refers to", zap.Stringer("table", t.name))
		return func() { s.adoptAll(checkpoints) }, nil
	}}
}
