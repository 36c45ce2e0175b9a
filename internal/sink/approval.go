package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/shape"
)

// Two things wait for approval. A statement stops the tables that stand at it; its approval lasts until it is
// applied or the changefeed starts again. A new table passes over its changes, and is copied once it is approved.

// heldError is why a table stands at a statement that waits for approval.
type heldError struct{ at, reason string }

func (e *heldError) Error() string { return "at " + e.at + ": " + e.reason }

func (t *table) awaitsApproval() bool {
	return t.progress.Unapproved != "" || t.heldAtDDL()
}

func (t *table) heldAtDDL() bool {
	_, held := errors.AsType[*heldError](t.stopped)
	return held
}

// hold stops the tables for which a statement needs approval, and reports whether there are any.
// logged is the statement as the source has it.
func (s *state) hold(logged *change.DDL, schema SchemaChange, present []*table) (held bool) {
	ddl := schema.DDL
	if s.Rules == nil || ddl == nil || slices.ContainsFunc(present, func(t *table) bool { return t.approved == ddl.Txn.ID() }) {
		return false
	}
	for _, t := range present {
		effect, found := effectOn(ddl, t.name)
		arrives := schema.Replay && effect.Exists || slices.ContainsFunc(schema.Renames, func(r Rename) bool { return r.To == t.name })
		var reason string
		if found && !effect.Bystander && !t.name.IsDatabase() && (t.held() || t.progress.Overwrite || arrives) {
			reason = s.Rules.Hold(ddl, effect)
		}
		if losesKeptRows(schema, t) && (reason == "" || !t.routing.Merged) {
			reason = "DDL that may remove rows from a table that is to keep them waits for approval, which drops the table in the sink"
		}
		if reason != "" {
			t.stopped, held = &heldError{ddl.Txn.ID(), reason + ": " + shape.Shown(logged, ddl)}, true
			s.Log.Warn("DDL waits for approval", zap.Stringer("table", t.name), zap.Error(t.stopped))
			t.group.leaveCatchUp()
		}
	}
	return held
}

// losesKeptRows reports whether a change drops a table with rows that only the sink has, although the source dropped none.
func losesKeptRows(schema SchemaChange, t *table) bool {
	kind := schema.DDL.Kind
	return t.routing.KeepsRows() && kind != change.DropTables && kind != change.DropDatabase && slices.Contains(schema.Drops, t.name)
}

// release lets the tables that are held at an event meet there again, and returns them.
func (s *state) release(event *change.Event) (released []*table) {
	for _, name := range event.Names {
		if t := s.tables[name]; t != nil && t.heldAtDDL() && t.barrier.event.Txn.Same(&event.Txn) {
			t.stopped, released = nil, append(released, t)
			t.wake()
		}
	}
	return released
}

// Approved is a statement, or a new table, that has been let through.
type Approved struct {
	Table change.Name
	// Reason is why it waited.
	Reason string
}

// Approve lets through what the tables wait for, or with nil what any table does. It returns once the statements are
// applied and the new tables' approval is stored. A statement that the sink refuses stays approved.
func (m *Manager) Approve(ctx context.Context, names []change.Name) ([]Approved, error) {
	var ordered *state
	var approved []Approved
	var waiting []*table
	err := m.await(ctx, func(s *state) (_ bool, err error) {
		switch {
		case ordered != nil && s != ordered:
			return false, errors.New("the changefeed started again; see its status, and repeat the command if need be")
		case s == nil:
			return false, m.notLoaded(s)
		case ordered != nil:
			return s.approvalsDone(waiting)
		}
		if waiting, err = s.awaitingApproval(names); err != nil || slices.ContainsFunc(waiting, (*table).occupied) {
			return false, err
		}
		ordered, approved = s, s.approve(waiting)
		return false, nil
	})
	return approved, err
}

func (s *state) awaitingApproval(names []change.Name) (waiting []*table, err error) {
	for _, t := range s.tables {
		if !t.awaitsApproval() || names != nil && !slices.Contains(names, t.name) {
			continue
		}
		if t.group.any(s.paused) {
			return nil, fmt.Errorf("%s is paused; resume it first", t.name)
		}
		waiting = append(waiting, t)
	}
	switch {
	case len(waiting) == 0 && len(names) == 1:
		return nil, fmt.Errorf("%s does not wait for approval", names[0])
	case len(waiting) == 0:
		return nil, errors.New("no table waits for approval")
	}
	slices.SortFunc(waiting, func(a, b *table) int { return a.name.Compare(b.name) })
	return waiting, nil
}

func (s *state) approve(waiting []*table) (approved []Approved) {
	for _, t := range waiting {
		reason := t.progress.Unapproved
		if t.heldAtDDL() {
			reason = t.stopped.Error()
		}
		approved = append(approved, Approved{t.name, reason})
		s.Log.Info("approved", zap.Stringer("table", t.name))
	}
	for _, t := range waiting {
		if t.heldAtDDL() {
			for _, released := range s.release(t.barrier.event) {
				released.approved = released.barrier.event.Txn.ID()
			}
		} else if t.progress.Unapproved != "" {
			s.waiveDoubts(t)
		}
	}
	return approved
}

func (s *state) approvalsDone(tables []*table) (bool, error) {
	for _, t := range tables {
		switch unfinished := t.approved != "" || t.unsaved; {
		case s.tables[t.name] != t || !unfinished:
		case t.failure.err != nil && !t.failure.passing:
			return false, fmt.Errorf("%s is approved, and goes on by itself once this is mended: %w", t.name, t.failure.err)
		default:
			return false, nil
		}
	}
	return true, nil
}
