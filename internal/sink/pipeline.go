package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/shape"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

// pipeline is a manager as a comparison sees it.
type pipeline struct{ *Manager }

// Pipeline returns what a comparison needs of the changefeed. Only one may use it at a time.
func (m *Manager) Pipeline() verify.Pipeline { return pipeline{m} }

func (p pipeline) Lineage(ctx context.Context, name change.Name) (lineage *shape.Lineage, err error) {
	err = p.await(ctx, func(s *state) (bool, error) {
		if s != nil {
			lineage = s.past(name).Lineage
		}
		return s != nil, p.notLoaded(s)
	})
	return lineage, err
}

func (p pipeline) reach(ctx context.Context, v *visit) (goal change.Boundary, err error) {
	err = v.patiently(ctx, func(ctx context.Context) (err error) {
		goal, err = p.Feed.Reach(ctx)
		return err
	})
	return goal, err
}

func (p pipeline) CatchUp(ctx context.Context, request verify.Visit) error {
	v, err := p.beginVisit(ctx, request, false)
	defer p.endVisit(v)
	if err != nil {
		return err
	}
	goal, err := p.reach(ctx, v)
	if err != nil {
		return err
	}
	return v.await(ctx, p.Manager, func(s *state) bool {
		t := s.tables[v.Name]
		return s.listing == nil && s.events.Passed(goal) && (t == nil || t.reached(goal))
	})
}

func (p pipeline) Follow(ctx context.Context, request verify.Visit, read func() error, held func(verify.Hold) error) error {
	v, err := p.beginVisit(ctx, request, true)
	defer p.endVisit(v)
	if err != nil {
		return err
	}
	names := []change.Name{v.Name}
	p.mu.Lock()
	for ancestor := range v.table.ancestors() {
		if ancestor != v.table {
			names = append(names, ancestor.name)
		}
	}
	p.mu.Unlock()
	window, err := p.Feed.OpenWindow(ctx, names)
	if err != nil {
		return err
	}
	defer window.Close()
	if err := read(); err != nil {
		return err
	}
	high, err := p.reach(ctx, v)
	if err != nil {
		return err
	}
	h, err := p.holdAt(ctx, v, &stop{at: high})
	if err != nil {
		return err
	}
	h.window = window
	return held(h)
}

func (p pipeline) Pin(ctx context.Context, request verify.Visit, held func(verify.View, verify.Hold) error) (verify.View, error) {
	v, err := p.beginVisit(ctx, request, true)
	defer p.endVisit(v)
	if err != nil {
		return nil, err
	}
	near, err := p.reach(ctx, v)
	if err != nil {
		return nil, err
	}
	// The group waits while the view is opened, so that it cannot run past that.
	waiting, err := p.holdAt(ctx, v, &stop{at: near})
	if err != nil {
		return nil, err
	}
	snapshot, at, err := p.Feed.Snapshot(ctx, []*change.Table{waiting.checkpoint.Table})
	if err != nil {
		return nil, err
	}
	view := verify.ViewOf(snapshot)
	h, err := p.holdAt(ctx, v, &stop{at: at, exact: true})
	if err == nil {
		err = held(view, h)
	}
	if err != nil {
		return nil, errors.Join(err, view.Close())
	}
	return view, nil
}

func (p pipeline) Recopy(ctx context.Context, name change.Name) error {
	if err := p.Resync(ctx, []change.Name{name}); err != nil {
		return err
	}
	return p.await(ctx, func(s *state) (bool, error) {
		if s == nil {
			return false, p.notLoaded(s)
		}
		t := s.tables[name]
		switch {
		case t == nil || t.progress.Phase == Replicating || t.progress.Phase == Absent:
			return true, nil
		case t.group.any(s.paused):
			return false, errors.New("it is paused")
		case t.err() != nil && t.describe(t.err()) != "retrying":
			return false, t.err()
		}
		return false, nil
	})
}

// hold is a table whose group waits at a boundary. Only the visitor uses it, until the group's task ends.
type hold struct {
	state      *state
	at         change.Boundary
	checkpoint Checkpoint
	delivery   *delivery
	referenced map[change.Name][]string // the columns of each ancestor from which cascades start
	window     *source.Window

	stored, unsure bool // the outcome of Mend
}

func (h *hold) Changes(visit func(*change.Row)) (cascaded bool, err error) {
	err = h.window.Rows(h.at.TS, func(row *change.Row) {
		if row.Table.Name == h.checkpoint.Name {
			visit(row)
		}
		cascaded = cascaded || mayCascade(row, h.referenced[row.Table.Name])
	})
	return cascaded, err
}

func mayCascade(row *change.Row, referenced []string) bool {
	if row.Op == change.Insert || row.NoForeignKeyChecks {
		return false
	}
	return slices.ContainsFunc(referenced, func(name string) bool {
		column := []int{row.Table.ColumnIndex(name)}
		return row.Op == change.Delete || column[0] < 0 || !bytes.Equal(row.Before.Project(nil, column), row.After.Project(nil, column))
	})
}

func (h *hold) Mend(remove, write []change.Image) error {
	s, d := h.state, h.delivery
	defer d.close()
	table := d.shapings[h.checkpoint.Name].shape.Table(h.checkpoint.Table)
	d.shapings, h.unsure = nil, true // the rows come shaped
	if err := s.prepare(&h.checkpoint, OverwritingCopy); err != nil {
		return err
	}
	if h.unsure = len(remove)+len(write) > 0; !h.unsure {
		return nil
	}
	txn := &change.Txn{TS: h.at.TS}
	var rows []change.Row
	var cost int64
	for _, image := range remove {
		rows = append(rows, change.Row{Table: table, Txn: txn, Op: change.Delete, Before: image, NoForeignKeyChecks: true})
	}
	for _, image := range write {
		rows = append(rows, change.Row{Table: table, Txn: txn, Op: change.Insert, After: image, NoForeignKeyChecks: true})
	}
	for i := range rows {
		cost += costPerRow + costPerByte*int64(len(rows[i].Before)+len(rows[i].After))
	}
	d.group.Overwrite, d.group.Safe = true, func(change.Name) bool { return true }
	err := d.reserve(cost)
	if err == nil {
		err = d.add(nil, func(batch []change.Row) ([]change.Row, error) { return append(batch, rows...), nil })
	}
	if err == nil {
		err = d.flush()
	}
	if err == nil {
		err = d.commit([]Checkpoint{h.checkpoint})
	}
	if errors.Is(err, ErrAdapted) {
		return fmt.Errorf("%w: %w", verify.ErrChanged, err)
	}
	if err != nil {
		return fmt.Errorf("write the rows: %w", err)
	}
	h.stored, h.unsure = true, false
	s.Log.Info("repaired rows", zap.Stringer("table", table.Name), zap.Int("deleted", len(remove)), zap.Int("written", len(write)))
	return nil
}
