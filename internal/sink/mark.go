package sink

import (
	"bytes"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// currentMark moves the idle groups up to what has been read, and says which tables are not there.
func (s *state) currentMark() Mark {
	idler := s.Feed.Idler()
	idler.Advance(s.events)
	mark := Mark{Position: s.events.Checkpoint().Position}
	listed := s.listed
	behind := map[change.SourcePosition][]change.Name{}
	for _, t := range s.tables {
		if t.group.tables[0] == t {
			s.advanceIdle(t.group, idler)
		}
	}
	for _, t := range s.tables {
		// A table that was listed and is not stored yet is left to the next start's list. Its first checkpoint
		// may be on its way, so the mark must not vouch for it.
		if t.stored == nil && t.progress.Phase != Absent || t.subscription == nil {
			listed = listed && (t.stored != nil || t.progress.Lineage.IsNew())
			if t.subscription != nil {
				behind[""] = append(behind[""], t.name)
			}
			continue
		}
		listed = listed && (t.progress.Phase != Absent || t.surelyAbsent)
		if position := t.subscription.Checkpoint().Position; position != mark.Position {
			behind[position] = append(behind[position], t.name)
		}
	}
	for _, position := range slices.Sorted(maps.Keys(behind)) {
		slices.SortFunc(behind[position], change.Name.Compare)
		mark.Behind = append(mark.Behind, Laggards{position, behind[position]})
	}
	if listed {
		mark.Listed = s.Patterns
	}
	return mark
}

// advanceIdle moves a group that has nothing to deliver. Its tables move only together, since a cascade
// changes a child that has no change of its own.
func (s *state) advanceIdle(g *group, idler *source.Idler) {
	if _, limited := s.visitLimit(g); !limited && !g.dissolved && !slices.ContainsFunc(g.tables, func(t *table) bool {
		return t.busy || t.unsure || t.ordered() || t.unsaved || t.snapshot != nil || !t.attached()
	}) && !s.regroupDue {
		idler.Advance(g.subscriptions()...)
	}
}

func (s *state) markIsNew(mark Mark) bool { return !bytes.Equal(Encode(mark), s.lastMark) }

// saveMark stores the mark, and then forgets the free names that it has passed.
func (s *state) saveMark() {
	if s.marking || !s.markDue && s.markErr == nil && s.events.Checkpoint().Position == s.markedAt {
		return
	}
	mark := s.currentMark()
	s.markDue, s.markedAt = s.regroupDue, mark.Position // no group has moved while they are to re-form
	var free []*table
	var forget []change.Name
	for _, t := range s.tables {
		if t.progress.Phase == Absent && !t.progress.Overwrite && !t.busy && !t.unsure && t.attached() && t.checkpoint().Position == mark.Position {
			// Until the log is read as far as the last run read it, DDL that was cut short may lie ahead.
			if _, pending := t.subscription.Pending(); !pending && s.listing == nil && t.expected == nil && !t.subscription.CatchingUp() {
				free = append(free, t)
			}
		}
	}
	isNew := s.markIsNew(mark)
	if !isNew && len(free) == 0 {
		return
	}
	s.marking = true
	need := s.currentNeed()
	s.background(func() func() {
		var err error
		if isNew {
			err = s.Sink.SaveMark(s.ctx, mark)
		}
		return func() {
			if err != nil {
				s.marking = false
				s.markFailed(err)
				return
			}
			s.lastMark, s.markErr = Encode(mark), nil
			s.Feed.Stored(need)
			free = slices.DeleteFunc(free, func(t *table) bool { return !s.stillFree(t, mark.Position) })
			for _, t := range free {
				if t.busy = true; t.stored != nil {
					forget = append(forget, t.name)
				}
			}
			s.forget(free, forget)
		}
	})
}

// stillFree reports whether no event has involved a name since the mark.
func (s *state) stillFree(t *table, mark change.SourcePosition) bool {
	if s.tables[t.name] != t || t.ordered() || t.progress.Phase != Absent || t.busy || t.unsure || !t.attached() {
		return false
	}
	if _, pending := t.subscription.Pending(); pending || t.stored == nil {
		return !pending
	}
	passed, err := s.contains(mark, t.stored.Position)
	return err == nil && passed
}

func (s *state) forget(tables []*table, stored []change.Name) {
	s.background(func() func() {
		var err error
		if len(stored) > 0 {
			err = s.Sink.Forget(s.ctx, stored)
		}
		return func() {
			s.marking = false
			for _, t := range tables {
				t.busy = false
				t.wake()
				if t.unsure = err != nil; err != nil {
					continue
				}
				t.stored = nil
				if _, pending := t.subscription.Pending(); !pending && !t.ordered() {
					s.remove(t)
				}
			}
			if err != nil {
				s.markFailed(err)
			}
		}
	})
}

func (s *state) remove(t *table) {
	t.detach()
	delete(s.tables, t.name)
	s.dropFromGroup(t)
}

func (s *state) markFailed(err error) {
	if !s.fatal(err) && s.markErr == nil {
		s.Log.Warn("cannot store the changefeed's mark; trying again", zap.Error(err))
	}
	s.markErr = err
}
