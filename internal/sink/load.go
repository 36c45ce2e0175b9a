package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/shape"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// load reads the checkpoints and subscribes every table at its own.
func (m *Manager) load(ctx context.Context, fail context.CancelCauseFunc) (*state, error) {
	if err := m.Permit(ctx); err != nil {
		return nil, err
	}
	stored, err := m.Sink.Load(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the checkpoints: %w", err)
	}
	if err := m.Permit(ctx); err != nil {
		return nil, err
	}
	if stored.Mark == nil {
		if stored, err = m.firstRun(ctx, stored); err != nil {
			return nil, err
		}
	}
	if stored.Mark.CutOver != nil {
		return nil, cmp.Or[error](stored.Mark.RefuseReuse(m.Patterns), &cutOverError{*stored.Mark.CutOver})
	}
	if _, err := m.Feed.Driver().Parse(stored.Mark.Position); err != nil {
		return nil, fmt.Errorf("the sink has the checkpoints of another source's changefeed under this name, at %s; rename this one", stored.Mark.Position)
	}
	s := newState(ctx, m, fail)
	if stored.Checkpoints, err = s.restartMoved(m.revealed(stored.Checkpoints)); err != nil {
		return nil, fmt.Errorf("note the tables whose routes have changed: %w", err)
	}
	if stored.Checkpoints, err = s.setAside(stored.Checkpoints); err != nil {
		return nil, fmt.Errorf("note the tables that no longer match: %w", err)
	}
	if err := s.followRules(stored.Checkpoints); err != nil {
		return nil, err
	}
	if err := s.restore(stored); err != nil {
		return nil, err
	}
	s.welcomeBack()
	return s, s.subscribeAll(stored.Mark.Position)
}

// setAside returns the checkpoints of the changefeed's tables. That the others have left is stored before a
// mark passes over their changes.
func (s *state) setAside(checkpoints []Checkpoint) ([]Checkpoint, error) {
	var kept, left []Checkpoint
	var forget []change.Name
	for _, c := range checkpoints {
		switch {
		case c.Phase == Removed:
			s.removed[c.Name] = c.Progress
		case s.Feed.Matches(c.Name):
			kept = append(kept, c)
		case c.inSink():
			s.removed[c.Name] = Progress{Phase: Removed, Position: c.Position, Lineage: s.Shapes.Interrupt(c.Table, c.Lineage)}
			left = append(left, Checkpoint{Name: c.Name, Progress: s.removed[c.Name]})
		default:
			forget = append(forget, c.Name)
		}
	}
	return kept, s.storeAndForget(left, forget)
}

// firstRun fixes where the changefeed starts. The mark is stored last, so without one nothing counts.
func (m *Manager) firstRun(ctx context.Context, leftOver Stored) (Stored, error) {
	if len(leftOver.Checkpoints) > 0 {
		if err := m.Sink.Forget(ctx, namesOf(leftOver.Checkpoints)); err != nil {
			return Stored{}, err
		}
	}
	stored, err := m.startingPoint(ctx)
	if err != nil {
		return stored, fmt.Errorf("find where to start in the source: %w", err)
	}
	if err := m.storeMany(ctx, stored.Checkpoints); err != nil {
		return stored, err
	}
	m.Log.Info("starting the changefeed", zap.String("position", string(stored.Mark.Position)))
	return stored, m.Sink.SaveMark(ctx, *stored.Mark)
}

func (m *Manager) startingPoint(ctx context.Context) (Stored, error) {
	if !m.NoCopy {
		now, err := m.Feed.Driver().Now(ctx)
		if err != nil {
			return Stored{}, err
		}
		return Stored{Mark: &Mark{Position: now.Position()}}, nil
	}
	start, descriptions, err := m.Feed.DescribeAt(ctx, m.Start)
	if err != nil {
		return Stored{}, err
	}
	stored := Stored{Mark: &Mark{Position: start}}
	var names []change.Name
	for _, d := range descriptions {
		names = append(names, d.Name)
	}
	suspects := m.Shapes.Listed(names)
	for _, d := range descriptions {
		checkpoint := Checkpoint{Name: d.Name, Table: d.Table, Progress: Progress{Phase: Described, Position: start, Uncopied: true}}
		switch checkpoint.Lineage = suspects[d.Name]; {
		case errors.Is(d.Err, source.ErrChanged):
			checkpoint.Phase, checkpoint.Refusal = Unknown, d.Err.Error()
		case d.Err != nil:
			return stored, fmt.Errorf("table %s: %w", d.Name, d.Err)
		case d.Table == nil:
			continue
		case m.vet(&checkpoint, shape.NoPast) != nil:
			checkpoint.Table, checkpoint.Phase, checkpoint.Unapproved = nil, Unknown, ""
		}
		stored.Checkpoints = append(stored.Checkpoints, checkpoint)
	}
	return stored, nil
}

// restore gives each table the later of its own position and the one that the mark vouches for.
func (s *state) restore(stored Stored) error {
	mark := stored.Mark
	s.listed = slices.Equal(mark.Listed, s.Patterns)
	s.wasListed, _ = config.NewTableFilter(mark.Listed) // with no patterns it matches nothing
	vouched := map[change.Name]change.SourcePosition{}
	for _, laggards := range mark.Behind {
		for _, name := range laggards.Names {
			if vouched[name] = laggards.Position; laggards.Position != "" && s.Feed.Matches(name) && s.removed[name].Phase == "" {
				s.add(name, Absent).progress.Position = laggards.Position
			}
		}
	}
	for _, checkpoint := range stored.Checkpoints {
		t := s.add(checkpoint.Name, checkpoint.Phase)
		s.adopt(t, checkpoint)
		t.restored = checkpoint.Phase == Copying || checkpoint.Phase == Copied
		t.joined = checkpoint.Phase == Absent || checkpoint.Phase == Replicating
		later, listed := vouched[t.name]
		if !listed {
			later = mark.Position
		} else if later == "" {
			later = checkpoint.Position
		}
		passed, err := s.contains(later, checkpoint.Position)
		if err != nil {
			return fmt.Errorf("the checkpoint of %s: %w", t.name, err)
		}
		if passed {
			t.progress.Position = later
		}
		if checkpoint.Refusal != "" {
			t.stopped = errors.New(checkpoint.Refusal)
			s.Log.Error("the table is stopped", zap.Stringer("table", t.name), zap.Error(t.stopped))
		}
	}
	return nil
}

func (s *state) contains(outer, inner change.SourcePosition) (bool, error) {
	a, errOuter := s.Feed.Driver().Parse(outer)
	b, errInner := s.Feed.Driver().Parse(inner)
	if err := errors.Join(errOuter, errInner); err != nil {
		return false, err
	}
	return a.Contains(b), nil
}

func (s *state) subscribeAll(mark change.SourcePosition) error {
	resumes := []source.Resume{{Name: source.Events, Position: mark, Wake: func() { s.wake(nil) }}}
	var tables []*table
	for _, t := range s.tables {
		if t.stopped != nil || t.progress.Phase == Unknown && t.progress.Overwrite {
			continue
		}
		resume := t.resume()
		if t.name.IsDatabase() && t.stored != nil {
			// Tables that are created before the database's position need its default too.
			resume.Defined = t.stored.Position
		}
		tables, resumes = append(tables, t), append(resumes, resume)
	}
	if s.WholeTransactions {
		for i := range resumes {
			resumes[i].Bundle = 1
		}
	}
	subscriptions, err := s.Feed.Subscribe(s.ctx, resumes)
	if err != nil {
		return err
	}
	s.events = subscriptions[0]
	for i, t := range tables {
		t.attach(subscriptions[i+1])
	}
	return nil
}
