package sink

import "github.com/tailrace-cdc/tailrace/internal/change"

// recoverTask fences the last writer and learns what it stored.
func (s *state) recoverTask(g *group) *task {
	names := make([]change.Name, len(g.tables))
	for i, t := range g.tables {
		names[i] = t.name
	}
	return &task{tables: g.tables, run: func() (func(), error) {
		found, err := s.findCheckpoints(names)
		if err != nil {
			return nil, err
		}
		return func() {
			for _, t := range g.tables {
				s.recovered(t, found[t.name])
			}
		}, nil
	}}
}

func (s *state) findCheckpoints(names []change.Name) (map[change.Name]*Checkpoint, error) {
	checkpoints, err := s.Sink.Recover(s.ctx, names)
	checkpoints = s.revealed(checkpoints)
	found := make(map[change.Name]*Checkpoint, len(checkpoints))
	for i := range checkpoints {
		found[checkpoints[i].Name] = &checkpoints[i]
	}
	return found, err
}

func (s *state) recovered(t *table, found *Checkpoint) {
	t.unsure = false
	switch {
	case t.matchesStored(found):
	case found == nil && t.progress.Phase == Absent:
		t.stored = nil
	case found == nil || t.stored != nil && s.precedes(found, t.stored):
		s.fail(ErrRewound)
	default: // the write went through after all
		s.adopt(t, *found)
		t.joined = t.joined || t.barrier != nil && found.Phase == Replicating
		t.leaveBarrier()
		if err := t.subscription.Reset(found.Position, found.Within, found.Changes); err != nil {
			s.fail(err)
		}
	}
}

// precedes reports whether a checkpoint is older than one that was stored. The changes in between are no
// longer kept for the table.
func (s *state) precedes(found *Checkpoint, stored *Progress) bool {
	if found.Position == stored.Position {
		return found.Changes < stored.Changes
	}
	older, err := s.contains(stored.Position, found.Position)
	return err == nil && older
}
