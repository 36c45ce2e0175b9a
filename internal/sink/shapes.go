package sink

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/shape"
)

// The manager and the source go by the source's definitions. What leaves for the sink is shaped here: definitions,
// rows, checkpoints and dead letters. shapes_ddl.go does the same for statements.

// shaped returns a checkpoint's definition as the sink is to have it.
func (m *Manager) shaped(c *Checkpoint) (*change.Table, error) {
	s, err := m.Shapes.Of(c.Table, c.Lineage)
	return s.Table(c.Table), err
}

// prepare readies the sink for a checkpoint's table, in its present shape.
func (s *state) prepare(c *Checkpoint, purpose Purpose) error {
	table, err := s.shaped(c)
	if err != nil {
		return err
	}
	if c.Lineage.IsOutdated() {
		marked := *table
		marked.Outdated, table = c.Lineage.Outdated, &marked
	}
	if err := s.Sink.Prepare(s.ctx, table, purpose); err != nil {
		return err
	}
	c.Lineage = c.Lineage.Prepared()
	return nil
}

func (s *state) complete(c *Checkpoint) error {
	table, err := s.shaped(c)
	if err != nil {
		return err
	}
	return s.Sink.Complete(s.ctx, table)
}

// concealed returns checkpoints as the sink may store them, with no value of a hidden column.
func concealed(rules *shape.Rules, checkpoints []Checkpoint) ([]Checkpoint, error) {
	if !rules.Any() {
		return checkpoints, nil
	}
	checkpoints = slices.Clone(checkpoints)
	for i := range checkpoints {
		c := &checkpoints[i]
		s, err := rules.Of(c.Table, c.Lineage)
		if err != nil {
			return nil, err
		}
		if s != nil {
			c.Table, c.Copy.After = s.Redacted(), rules.Seal(c.Copy.After, c.Lineage)
		}
	}
	return checkpoints, nil
}

// revealed undoes what concealed did to the progress.
func (m *Manager) revealed(checkpoints []Checkpoint) []Checkpoint {
	checkpoints = slices.Clone(checkpoints)
	for i := range checkpoints {
		c := &checkpoints[i]
		c.Copy.After = m.Shapes.Unseal(c.Copy.After, c.Lineage)
	}
	return checkpoints
}

// shaping is a table's shape, which is nil if the rules leave it alone, or why they cannot work.
type shaping struct {
	shape    *shape.Shape
	misruled error
}

// reshape follows a change of a table's definition or lineage.
func (s *state) reshape(t *table) {
	if t.definition == nil {
		s.Shapes.Forget(t.name)
	}
	t.shape, t.misruled = s.Shapes.Of(t.definition, t.progress.Lineage)
}

// shapings holds those of a group's tables that have rules.
type shapings map[change.Name]shaping

func (s *state) shapingsOf(g *group) (all shapings) {
	if !s.Shapes.Any() {
		return nil
	}
	for _, t := range g.tables {
		if t.shape != nil || t.misruled != nil {
			if all == nil {
				all = shapings{}
			}
			all[t.name] = t.shaping
		}
	}
	return all
}

// shapeRows shapes the batch's rows from the given one on, and charges what that takes beyond their own cost.
func (d *delivery) shapeRows(from int) error {
	rows, kept, allocated := *d.rows, from, d.arena.Size
	var last *change.Table
	var own shaping
	var unshaped int64
	for i := from; i < len(rows); i++ {
		row := &rows[i]
		if row.Table != last {
			last, own = row.Table, d.shapings[row.Table.Name]
		}
		delivered, err := true, own.misruled
		if own.shape != nil {
			unshaped += int64(len(row.Before) + len(row.After))
			delivered, err = own.shape.Row(row, &d.arena)
		}
		if err != nil {
			clear(rows[from:])
			*d.rows = rows[:from]
			return err
		}
		if delivered {
			rows[kept], kept = *row, kept+1
		}
	}
	clear(rows[kept:])
	*d.rows = rows[:kept]
	// The sink's buffers were reckoned by the rows as they came, and a mask may be longer than its value.
	images := d.arena.Size - allocated
	extra := images + (costPerByte-1)*max(images-unshaped, 0)
	d.quota.Force(max(extra-d.left, 0))
	d.left, d.spent = max(d.left-extra, 0), d.spent+extra
	return nil
}

// shown returns a skipped change as a dead letter may hold it.
func (all shapings) shown(skipped Skipped) Skipped {
	own := all[skipped.Table]
	if skipped.Row == nil || own.shape == nil {
		return skipped
	}
	row := *skipped.Row
	if delivered, _ := own.shape.Row(&row, new(shape.Arena)); !delivered {
		if row = *skipped.Row; !sameColumns(row.Table, own.shape.Source()) {
			row.Before, row.After = nil, nil
		}
		own.shape.Hide(&row, new(shape.Arena))
	}
	skipped.Row = &row
	return skipped
}

// followRules starts over the tables whose stored shape is not the one that the rules now give.
func (s *state) followRules(checkpoints []Checkpoint) error {
	var changed []Checkpoint
	for i := range checkpoints {
		c := &checkpoints[i]
		if c.Table == nil || c.Lineage == nil && !s.Shapes.Any() {
			continue
		}
		stored := Encode(c.Progress)
		c.Lineage = s.Shapes.Described(c.Table, c.Lineage, shape.NoPast)
		if now, err := s.Shapes.Of(c.Table, c.Lineage); err != nil || c.Lineage.Reshaped(now) || s.Shapes.Doubt(c.Table, c.Lineage) != "" {
			s.Log.Info("copying the table again, as its rules have changed", zap.Stringer("table", c.Name))
			c.Lineage, c.Overwrite = s.Shapes.Interrupt(c.Table, c.Lineage.Outdate(c.Table)), c.inSink()
			c.Table, c.Phase, c.Copy, c.Uncopied, c.Within, c.Changes = nil, Unknown, Copy{}, false, change.Txn{}, 0
		}
		if !bytes.Equal(stored, Encode(c.Progress)) {
			changed = append(changed, *c)
		}
	}
	if err := s.storeMany(s.ctx, changed); err != nil {
		return fmt.Errorf("note the tables whose rules have changed: %w", err)
	}
	return nil
}

// vet applies the rules to a definition that has just been read, and returns why the sink may not have the table
// yet. Such a table passes over its changes, so it is copied later, whatever the changefeed's start.
func (m *Manager) vet(c *Checkpoint, past func(change.Name) shape.Past) error {
	if c.Lineage == nil && !m.Shapes.Any() {
		return nil
	}
	c.Lineage = m.Shapes.Described(c.Table, c.Lineage, past)
	now, err := m.Shapes.Of(c.Table, c.Lineage)
	if err == nil {
		c.Unapproved = m.Shapes.Doubt(c.Table, c.Lineage)
		if _, masked := now.Hidden(); c.Unapproved == "" && masked != nil && c.Lineage.Reshaped(now) && m.overwrites(c.Progress) && m.routing(c.Name).KeepsRows() {
			c.Unapproved = "the target keeps rows that the source no longer has, which a new copy cannot mask; mask or delete those there, then approve"
		}
		if c.Unapproved == "" {
			c.Lineage = m.Shapes.Accept(c.Table, c.Lineage, c.Overwrite)
			return nil
		}
		err = errors.New(c.Unapproved)
	}
	c.Uncopied = false
	return err
}

// vetAsChild refuses a table whose foreign keys hold values that the rules hide in the tables above it.
func (s *state) vetAsChild(t *table) {
	if !s.Shapes.Hides() || len(t.definition.ForeignKeys) == 0 || t.misruled != nil {
		return
	}
	t.links.refusal = cmp.Or(t.links.refusal, s.Shapes.RefuseChild(t.definition, t.shape, func(name change.Name) shape.Past {
		switch parent := s.tables[name]; {
		case parent == nil || parent.progress.Phase == Absent:
			t.links.unvetted = t.links.unvetted || s.mayYetBeFound(name) && s.Feed.Matches(name)
		case parent.definition == nil: // one that cannot be described holds up its children only if it has rules of its own
			t.links.unvetted = t.links.unvetted || parent.err() == nil || s.Shapes.HidesIn(name, parent.progress.Lineage)
		}
		return s.past(name)
	}))
}

// takeDefinition makes an Unknown table Described. What holds a table back is stored before it shows, so that no
// restart forgets it.
func (s *state) takeDefinition(t *table, c Checkpoint) {
	switch err := s.vet(&c, s.past); {
	case err != nil && t.stored == nil:
		c.Table, c.Phase, c.Unapproved, t.unsaved = nil, Unknown, "", true
	case c.Unapproved != "":
		s.Log.Warn("the table waits for approval", zap.Stringer("table", t.name), zap.Error(err))
	case err != nil:
		s.Log.Error("the table is stopped", zap.Stringer("table", t.name), zap.Error(err))
	}
	s.update(t, c.Table, c.Progress)
}

// waiveDoubts lets a table that waits for approval be copied.
func (s *state) waiveDoubts(t *table) {
	progress := t.progress
	progress.Unapproved, progress.Lineage = "", s.Shapes.Accept(t.definition, progress.Lineage, progress.Overwrite)
	s.update(t, t.definition, progress)
	t.unsaved, s.regroupDue = true, true
	t.wake()
}

func (s *state) past(name change.Name) shape.Past {
	t := s.tables[name]
	if t == nil || t.progress.Phase == Absent {
		return shape.Past{}
	}
	return shape.Past{Exists: true, Table: t.definition, Lineage: t.progress.Lineage}
}
