package sink

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// meeting is an event at which some tables wait for the others that it names.
type meeting struct {
	event   *change.Event
	awaited int // index in event.Names of the table that was last found missing

	outrunners []*table // whose copies wait for it
}

// arrive records that a table has delivered all before an event.
func (s *state) arrive(t *table, event *change.Event, span *change.Span) {
	// What the group's copies have read ahead could wait long, and may be of an older definition.
	t.group.stopCopies()
	t.refuseOffered()
	t.barrier = &barrier{event, span}
	t.arrivals++
	if event.DDL == nil && t.held() {
		t.stopped = fmt.Errorf("at %s: %s", event.Txn.ID(), event.Fault)
		s.Log.Error("the table is stopped", zap.Stringer("table", t.name), zap.Error(t.stopped))
		t.group.leaveCatchUp()
		return
	}
	key := event.Txn.ID()
	if event.DDL == nil { // tables pass a fault one by one
		key, event = key+" "+t.name.String(), &change.Event{Txn: event.Txn, Names: []change.Name{t.name}, Fault: event.Fault}
	}
	if s.meetings[key] == nil {
		s.meetings[key] = &meeting{event: event}
	}
}

// convene starts the events whose tables have all come.
func (s *state) convene() {
	for key, m := range s.meetings {
		names := m.event.Names
		if s.awaits(m.event, names[m.awaited]) || !s.events.HasDelivered(m.event) {
			continue
		}
		if i := slices.IndexFunc(names, func(name change.Name) bool { return s.awaits(m.event, name) }); i >= 0 {
			m.awaited = i
			continue
		}
		var present []*table
		for _, name := range names {
			if t := s.tables[name]; t != nil && t.standsAt(m.event) {
				present = append(present, t)
			}
		}
		if len(present) == 0 {
			delete(s.meetings, key)
			for _, t := range m.outrunners {
				t.wake()
			}
		} else if s.running[slow] < maxSlowTasks && s.storeRenamed(m.event) && s.clearOutrunners(m.event) {
			next := s.finishPreparingTask(present)
			if next == nil {
				next = s.eventTask(m.event, present)
			}
			if next != nil {
				s.start(next)
			}
		}
	}
}

// storeRenamed reports whether the sink knows of all the tables that a RENAME involves, and has the others stored. After a
// restart, an unstored name would seem free, and the plan would move a table to it that the first attempt has dropped.
func (s *state) storeRenamed(event *change.Event) (stored bool) {
	if event.DDL == nil || event.DDL.Kind != change.RenameTables {
		return true
	}
	stored = true
	for _, name := range event.Names {
		switch t := s.tables[name]; {
		case t == nil || t.stored != nil || t.progress.Phase == Absent && t.standsAt(event):
		case t.progress.Phase == Absent && t.progress.Overwrite: // saving it would drop a table that is to be left alone
		case t.subscription == nil:
			stored = stored && (t.copyRetry.err != nil || t.stopped != nil) // else it is about to be described
		case !t.group.any((*table).halted) && !t.group.any(s.paused):
			if stored = false; !t.unsaved && !t.occupied() {
				t.unsaved = true
				t.wake()
			}
		}
	}
	return stored
}

func (t *table) hasPassedEvent() bool { return t.arrivals > 0 && t.barrier == nil }

// mayBeInsideEvent reports whether DDL that was cut short may have put another table under the name, which
// preparing a copy would then empty.
func (s *state) mayBeInsideEvent(t *table) bool {
	t.restored = t.restored && !t.hasPassedEvent() && (s.firstList == nil || !t.subscription.Passed(*s.firstList))
	return t.restored
}

func (t *table) standsAt(event *change.Event) bool {
	return t.barrier != nil && t.stopped == nil && t.barrier.event.Txn.Same(&event.Txn)
}

// waitsAtEvent reports whether some of the group stand at an event, and none of it has yet to be brought
// there, as one may that has just joined it.
func (s *state) waitsAtEvent(g *group) bool {
	var seen []*change.Event
	for _, t := range g.tables {
		if t.barrier != nil && !slices.Contains(seen, t.barrier.event) {
			seen = append(seen, t.barrier.event)
		}
	}
	allHaveCome := func(event *change.Event) bool {
		return event.DDL == nil || !slices.ContainsFunc(event.Names, func(name change.Name) bool {
			t := s.tables[name]
			return t != nil && t.group == g && !t.standsAt(event) && !t.subscription.HasDelivered(event)
		})
	}
	return slices.ContainsFunc(seen, allHaveCome)
}

// leaveBarrier follows the adoption of a checkpoint past an event. The table's definition may have come from
// another stream's reading of it. Its own stream then does not capture its rows, so it must subscribe again.
func (t *table) leaveBarrier() {
	if t.barrier != nil && t.definition != nil && definitionAfter(t.barrier.event, t.name) == nil {
		t.detach()
	}
	t.barrier, t.approved = nil, ""
}

func definitionAfter(event *change.Event, name change.Name) *change.Table {
	if event.DDL == nil {
		return nil
	}
	effect, _ := effectOn(event.DDL, name)
	return effect.Table
}

// pooled returns an event with the definitions that any of the tables' streams found, as each stream
// knows only its own tables.
func pooled(event *change.Event, present []*table) *change.Event {
	if event.DDL == nil {
		return event
	}
	fuller, ddl := *event, *event.DDL
	fuller.DDL, ddl.Effects = &ddl, slices.Clone(ddl.Effects)
	for i := range ddl.Effects {
		effect := &ddl.Effects[i]
		for _, t := range present {
			if effect.Exists && effect.Table == nil && (t.name == effect.Name || t.name == effect.From || slices.Contains(ddl.Needs, t.name)) {
				effect.Table = definitionAfter(t.barrier.event, effect.Name)
			}
			if effect.Table == nil && ddl.Kind == change.RenameTables && t.name == effect.From && t.flowing() && len(t.definition.ForeignKeys) == 0 {
				renamed := *t.definition
				renamed.Name, effect.Table = effect.Name, &renamed
			}
		}
	}
	return &fuller
}

// awaits reports whether an event must wait for a table.
func (s *state) awaits(event *change.Event, name change.Name) bool {
	t := s.tables[name]
	switch {
	case t == nil || t.subscription == nil:
		return false
	case t.ordered():
		return !t.subscription.HasDelivered(event)
	case t.standsAt(event):
		return t.busy || t.unsure || t.unsaved || t.failure.waiting() || s.paused(t)
	}
	return !t.subscription.HasDelivered(event)
}

// finishPreparingTask makes sure that the sink has the tables that it may have, so that an event can be planned.
func (s *state) finishPreparingTask(present []*table) *task {
	i := slices.IndexFunc(present, func(t *table) bool {
		return t.progress.Phase == Described && !t.progress.Uncopied && t.stored != nil && t.stored.Phase == Described && t.uncreatable != t.definition
	})
	if i < 0 {
		return nil
	}
	t := present[i]
	checkpoints := []Checkpoint{t.checkpoint()}
	return &task{tables: present, weight: slow, run: func() (func(), error) {
		if err := s.prepareForCopy(checkpoints); errors.Is(err, ErrUncreatable) {
			return func() { t.uncreatable, t.unsure = t.definition, true }, nil
		} else if err != nil {
			return nil, err
		}
		return s.storeAndAdopt(checkpoints)
	}}
}

// eventTask returns nil if the event must wait for approval.
func (s *state) eventTask(event *change.Event, present []*table) *task {
	before := make(map[change.Name]standing, len(present))
	var carries func(change.Name) bool
	if s.Sink.RunsCascades() {
		carries = s.Feed.Matches
	}
	definitions := map[change.Name]*change.Table{}
	for _, t := range present {
		before[t.name] = standing{t.checkpoint(), t.surelyAbsent, carries, t.routing, t.routing.Merged && s.keepsTables()}
		if t.held() && t.definition != nil {
			definitions[t.name] = t.shape.Table(t.definition)
		}
	}
	schema, after, silent := s.shapedPlan(pooled(event, present), before)
	var order *skipOrder
	var skipped Skipped
	if i := slices.IndexFunc(present, func(t *table) bool { return t.skipsDDL(event) }); i >= 0 {
		t := present[i]
		order, skipped = t.skip, Skipped{Table: t.name, Txn: event.Txn, Cause: fmt.Sprint(cmp.Or(t.failure.err, t.skip.cause)), DDL: schema.DDL}
		schema = SchemaChange{DDL: schema.DDL}
	} else if (!silent || !isIdle(after) || len(schema.Drops) > 0) && s.hold(event.DDL, schema, present) {
		return nil
	}
	if schema.Before = definitions; silent {
		schema = silenced(schema)
	}
	passed := make([]*source.Scan, len(present))
	checkpoints := make([]Checkpoint, len(present))
	for i, t := range present {
		passed[i] = source.PassEvent(t.subscription, t.barrier.event, t.barrier.span)
		at, _ := passed[i].Checkpoint(0)
		checkpoints[i] = after[t.name]
		checkpoints[i].moveTo(at)
		checkpoints[i].Unfinished = ""
		if t.held() && changes(event.DDL, t.name) {
			schema.Unfinished = append(schema.Unfinished, t.progress.Unfinished)
		}
	}
	return &task{tables: present, weight: slow, settles: true, run: func() (func(), error) {
		if order != nil {
			if err := order.keep(skipped); err != nil {
				return nil, err
			}
		}
		err := s.applyEvent(schema, checkpoints)
		if errors.Is(err, ErrCopyAgain) {
			copyShardsAgain(schema.DDL, present, checkpoints)
			err = s.applyEvent(schema, checkpoints)
		}
		if err != nil {
			return nil, err
		}
		return func() {
			if order != nil {
				order.skipped = &skipped
				s.logSkipped(skipped)
			}
			for i, t := range present {
				passed[i].Commit()
				s.logPassing(t, checkpoints[i], schema)
				s.adopt(t, checkpoints[i])
				t.leaveBarrier()
				t.surelyAbsent = true
				t.joined = t.progress.Phase == Absent || t.progress.Phase == Replicating
				s.regroupDue = s.regroupDue || s.WholeTransactions
			}
		}, nil
	}}
}

func changes(ddl *change.DDL, name change.Name) bool {
	return ddl != nil && slices.ContainsFunc(ddl.Effects, func(e change.Effect) bool { return e.Name == name && !e.Bystander })
}

func (s *state) applyEvent(schema SchemaChange, checkpoints []Checkpoint) error {
	if schema.DDL == nil {
		return s.store(s.ctx, checkpoints)
	}
	checkpoints, err := concealed(s.Shapes, checkpoints)
	if err == nil {
		err = s.Sink.Apply(s.ctx, schema, checkpoints)
	}
	if err != nil {
		return fmt.Errorf("%s (%s): %w", schema.DDL.Kind, schema.DDL.Txn.ID(), err)
	}
	return nil
}

func (s *state) logPassing(t *table, after Checkpoint, schema SchemaChange) {
	if schema.DDL == nil {
		return
	}
	if effect, found := effectOn(schema.DDL, t.name); !found || effect.Bystander || t.progress.Phase == Absent && after.Phase == Absent {
		return
	}
	s.Log.Info("applied DDL", zap.Stringer("table", t.name), zap.String("kind", string(schema.DDL.Kind)),
		zap.String("at", schema.DDL.Txn.ID()), zap.String("state", string(after.Phase)))
}
