package sink

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const checkpointsPerWrite = 256

// store writes checkpoints without rows, all or none.
func (m *Manager) store(ctx context.Context, checkpoints []Checkpoint) error {
	checkpoints, err := concealed(m.Shapes, checkpoints)
	if err != nil {
		return err
	}
	return m.Sink.Begin(Group{
		Safe:       func(change.Name) bool { return true },
		Referenced: func(change.Name) []string { return nil },
		Related:    func(change.Name) bool { return false },
	}).Commit(ctx, checkpoints)
}

// storeMany is store for checkpoints that need not be stored together.
func (m *Manager) storeMany(ctx context.Context, checkpoints []Checkpoint) error {
	for some := range slices.Chunk(checkpoints, checkpointsPerWrite) {
		if err := m.store(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (s *state) storeAndForget(checkpoints []Checkpoint, forget []change.Name) error {
	if err := s.storeMany(s.ctx, checkpoints); err != nil || len(forget) == 0 {
		return err
	}
	return s.Sink.Forget(s.ctx, forget)
}

// storeAndAdopt stores checkpoints without rows, and returns the outcome that takes them on.
func (s *state) storeAndAdopt(checkpoints []Checkpoint) (func(), error) {
	if err := s.store(s.ctx, checkpoints); err != nil {
		return nil, err
	}
	return func() { s.adoptAll(checkpoints) }, nil
}

func (s *state) adoptAll(checkpoints []Checkpoint) {
	for _, checkpoint := range checkpoints {
		s.adopt(s.tables[checkpoint.Name], checkpoint)
	}
}

func namesOf(checkpoints []Checkpoint) []change.Name {
	names := make([]change.Name, len(checkpoints))
	for i := range checkpoints {
		names[i] = checkpoints[i].Name
	}
	return names
}
