package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// ErrStopped reports that a table waits for the operator.
var ErrStopped = errors.New("a table is stopped")

// Wait returns once every table is copied, is level with its final group, and has all changes up to a boundary of
// the main stream. With giveUp it fails with ErrStopped when only stopped or paused tables, and those
// that wait for them, are left.
func (m *Manager) Wait(ctx context.Context, goal change.Boundary, giveUp bool) error {
	if err := m.confirm(ctx); err != nil {
		return err
	}
	var laggard *table
	return m.await(ctx, func(s *state) (bool, error) {
		switch {
		case errors.Is(m.err, ErrSuperseded):
			return false, m.err
		case s == nil || s.listing != nil || s.regroupDue || !s.events.Passed(goal):
			return false, nil
		}
		if s.levelAt.TS > goal.TS {
			goal = s.levelAt
		}
		if laggard = s.firstShortOf(goal, laggard); laggard != nil && giveUp {
			return false, s.standstill(goal)
		}
		return laggard == nil, nil
	})
}

// firstShortOf returns a table that has not reached the goal. It tries the last one found first.
func (s *state) firstShortOf(goal change.Boundary, last *table) *table {
	if last != nil && s.tables[last.name] == last && !last.reached(goal) {
		return last
	}
	for _, t := range s.tables {
		if !t.reached(goal) {
			return t
		}
	}
	return nil
}

func (t *table) reached(goal change.Boundary) bool {
	settled := t.progress.Phase == Absent && t.expected == nil || t.progress.Phase == Replicating && t.joined
	return settled && !t.ordered() && !t.unsaved && !t.refused() && t.attached() && t.subscription.Passed(goal)
}

// standstill returns an error if a table is stopped or paused, and no other can get nearer to the goal.
func (s *state) standstill(goal change.Boundary) error {
	if len(s.tasks) > 0 || len(s.ready) > 0 || s.describing {
		return nil
	}
	isStopped := func(t *table) bool { return t.stopped != nil || t.refused() }
	var stopped, paused *table
	for _, t := range s.tables {
		switch {
		case isStopped(t):
			stopped = t
		case t.reached(goal):
		case t.group.any(s.paused) && !t.ordered():
			paused = t.group.tables[slices.IndexFunc(t.group.tables, s.paused)]
		case t.group.any(func(t *table) bool { return isStopped(t) || t.barrier != nil && t.failure.err == nil }):
		case (t.links.unvetted || t.links.parentUnfound) && !t.flowing() && s.listed:
		case t.awaitsCopy() && slices.ContainsFunc(t.links.parents, func(parent *table) bool { return !parent.complete() }):
		default:
			return nil
		}
	}
	switch {
	case stopped != nil:
		return fmt.Errorf("%w: %s: %w", ErrStopped, stopped.name, stopped.err())
	case paused != nil:
		return fmt.Errorf("%w: %s is paused; run `tailrace resume`", ErrStopped, paused.name)
	}
	return nil
}
