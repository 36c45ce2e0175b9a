package mysql

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

// maxPooledRows bounds the scratch memory that outlives a batch.
const maxPooledRows = 1 << 15

// tableRun is one table's part of a batch.
type tableRun struct {
	plan       *plan
	safe       bool
	related    bool
	rowByRow   bool
	referenced []int
	stale      []staleRows
	waiting    []int32 // the places of the rows that are yet to be encoded
}

// scratch is the memory in which a batch's changes are put in order.
type scratch struct {
	folder
	differences []difference
	patch       patch
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// changeEncoder encodes one batch of changes.
type changeEncoder struct {
	*scratch
	out           *encoder
	rows          []change.Row
	merge         bool
	children      func(change.Name) []*change.Table
	planFor       func(*change.Table) *plan
	findStaleRows func(context.Context, *plan) ([]staleRows, error)
	target        *target
	// relatedRuns holds the runs of related tables that have rows waiting.
	relatedRuns []*tableRun
	// lastDeleted is the key of the last delete that cascaded.
	lastDeleted uint64
}

// encodeChanges must handle these cases:
//
//   - A table's changes fold into one for each key. Foreign keys are not checked, so tables may be written in
//     any order, and deleting a row to insert it again cascades nowhere.
//   - The effect on the children of a delete, or a change of a referenced column, in a cascading parent is not
//     logged. The delete runs with checks on, and the change is carried on by statements of ours. Either comes
//     after all earlier changes to related tables, and before all later ones.
//   - A keyless table's changes do not fold, and keep their order.
//   - In safe mode a row may be missing or there already. A table without transactions is always in safe mode,
//     as it keeps the rows of a write that was cut short. So is one that keeps rows, whose keys may be used again.
//   - Changes that would have a row deleted and inserted keep their order, if it is to be written in place.
//   - A delete and an insert of one key fold into an update, unless the new row would inherit values of the target's own.
func (w *writer) encodeChanges(ctx context.Context, rows []change.Row) error {
	c := changeEncoder{scratch: scratches.Get().(*scratch), out: &w.encoder, rows: rows, merge: w.group.Overwrite || w.target.existingRows == config.ExistingRowsMerge}
	if c.children = w.group.Children; c.children == nil {
		c.children = func(change.Name) []*change.Table { return nil }
	}
	c.findStaleRows, c.target = w.findStaleRows, w.target
	c.planFor = func(table *change.Table) *plan {
		w.touch(table.SourceName())
		p, _ := w.target.planFor(table)
		return p
	}
	defer func() {
		if cap(c.touches) <= 2*maxPooledRows && cap(c.keys)+c.patch.retained() <= 32*maxPooledRows {
			scratches.Put(c.scratch)
		}
	}()
	var runs []*tableRun
	var run *tableRun
	byName := map[change.Name]*tableRun{}
	for i := range rows {
		row := &rows[i]
		if run == nil || run.plan.table != row.Table {
			if run = byName[row.Table.SourceName()]; run == nil || run.plan.table != row.Table {
				if run != nil {
					if err := c.encodeRun(ctx, run); err != nil {
						return err
					}
				}
				run = w.newRun(row.Table)
				runs, byName[row.Table.SourceName()] = append(runs, run), run
			}
		}
		if row.Op == change.Read {
			return fmt.Errorf("a batch of changes to %s holds a copied row", row.Table.Name)
		}
		if run.cascades(row) {
			if err := c.encodeCascading(ctx, run, row); err != nil {
				return err
			}
			if !run.safe || row.Op == change.Delete || !run.plan.keyed() {
				continue
			}
			// The target may lack the row, or hold its new values in another, so it is written like any other.
		}
		if run.related && len(run.waiting) == 0 {
			c.relatedRuns = append(c.relatedRuns, run)
		}
		run.waiting = append(run.waiting, int32(i))
	}
	for _, run := range runs {
		if err := c.encodeRun(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) newRun(table *change.Table) *tableRun {
	source := table.SourceName()
	w.touch(source)
	run := new(tableRun)
	run.plan, run.rowByRow = w.target.planFor(table)
	run.safe = !run.plan.transactional || table.Route.KeepsRows || w.group.Safe != nil && w.group.Safe(source)
	if w.group.Referenced != nil {
		for _, name := range w.group.Referenced(source) {
			if column := table.ColumnIndex(name); column >= 0 {
				run.referenced = append(run.referenced, column)
			}
		}
	}
	run.related = len(run.referenced) > 0 || w.group.Related != nil && w.group.Related(source)
	return run
}

// cascades reports whether the change may have changed other rows at the source.
func (r *tableRun) cascades(row *change.Row) bool {
	if len(r.referenced) == 0 || row.NoForeignKeyChecks || row.Op == change.Insert {
		return false
	}
	if row.Op == change.Delete {
		return true
	}
	before, after := row.Before, row.After
	for column := range slices.Max(r.referenced) + 1 {
		var old, current []byte
		old, before = before.Next()
		current, after = after.Next()
		if !sameValue(old, current) && slices.Contains(r.referenced, column) {
			return true
		}
	}
	return false
}

// shape returns that of a statement whose rows must be found, unless the table is in safe mode.
func (r *tableRun) shape(v verb) shape {
	return shape{plan: r.plan, verb: v, checked: !r.safe, alone: r.rowByRow}
}

func (c *changeEncoder) encodeCascading(ctx context.Context, run *tableRun, row *change.Row) (err error) {
	for _, related := range c.relatedRuns {
		if err := c.encodeRun(ctx, related); err != nil {
			return err
		}
	}
	c.relatedRuns = c.relatedRuns[:0]
	p, s := run.plan, run.shape(updateRow)
	if row.Op == change.Update {
		// In safe mode the caller writes the row itself, in a way that no row of the target can block.
		if err := c.encodeUpdateCascade(ctx, row); err != nil || run.safe && p.keyed() {
			return err
		}
		return c.out.change(ctx, s, row.Before, row.After)
	}
	if err := c.encodeStaleDeletes(ctx, run, row); err != nil {
		return err
	}
	s.cascades = true
	// One delete's cascade may be what allows the next, so they share a statement only if it keeps their order.
	if len(p.table.Key) != 1 || !p.integerKey {
		s.verb, s.alone = deleteRows, true
		return c.out.row(ctx, s, row.Before)
	}
	if c.values, err = p.split(c.values, row.Before); err != nil {
		return err
	}
	key := sortableInteger(&p.table.Columns[p.table.Key[0]], c.values[p.table.Key[0]])
	clear(c.values)
	if key <= c.lastDeleted || c.lastDeleted == 0 {
		c.out.closeStatement()
	}
	s.verb, c.lastDeleted = deleteRowsInOrder, key
	return c.out.row(ctx, s, row.Before)
}

// encodeRun encodes the table's waiting rows.
func (c *changeEncoder) encodeRun(ctx context.Context, run *tableRun) error {
	waiting := run.waiting
	run.waiting = waiting[:0]
	if !run.plan.keyed() {
		return c.encodeInOrder(ctx, run, waiting)
	}
	if slices.ContainsFunc(waiting, func(i int32) bool { return c.rows[i].Partial }) {
		return c.encodePartly(ctx, run, waiting)
	}
	return c.encodeWhole(ctx, run, waiting)
}

// encodeWhole encodes changes to a table with a key, none of them partial.
func (c *changeEncoder) encodeWhole(ctx context.Context, run *tableRun, waiting []int32) error {
	net, err := c.fold(run.plan, c.rows, waiting)
	if err != nil {
		return err
	}
	if err := c.foldReuses(ctx, run.plan, net); err != nil {
		return err
	}
	if !run.safe {
		return c.encodeExactly(ctx, run, net, waiting)
	}
	p, inPlace := run.plan, false
	respelt := c.respeltAny(p, net)
	// Of a kept row and a new one whose keys only the collation makes equal, the later must be written last.
	aliased := p.table.Route.KeepsRows && !p.integerKey
	switch {
	case c.movedKeys || p.otherUniques || aliased:
		inPlace, err = c.target.writesInPlace(ctx, p)
	case respelt:
		inPlace, err = c.target.hasOwnColumns(ctx, p)
	}
	if err != nil {
		return err
	}
	if inPlace {
		return c.encodeInPlace(ctx, run, waiting)
	}
	return c.encodeSafely(ctx, run, net, respelt)
}

// foldReuses leaves keys marked as reused only if an update would differ from a delete and an insert.
func (c *changeEncoder) foldReuses(ctx context.Context, p *plan, net []netChange) error {
	if !slices.ContainsFunc(net, func(n netChange) bool { return n.reused }) {
		return nil
	}
	if own, err := c.target.hadOwnColumns(ctx, p); err != nil || own {
		return err
	}
	for i := range net {
		net[i].reused = false
	}
	return nil
}

func (c *changeEncoder) encodeInOrder(ctx context.Context, run *tableRun, waiting []int32) error {
	insert := shape{plan: run.plan, verb: insertRows}
	if p := run.plan; !p.transactional && p.otherUniques && !p.sharesTable() {
		insert.verb = replaceRows // a row from a write that was cut short may hold the unique value
	}
	for _, i := range waiting {
		var err error
		switch row := &c.rows[i]; {
		case row.Op == change.Insert:
			err = c.out.row(ctx, insert, row.After)
		case row.Op == change.Delete:
			err = c.out.row(ctx, run.shape(deleteRows), row.Before)
		case run.safe || len(run.plan.writable) == 0 || !run.plan.keyed() && run.plan.respelt(row.Before, row.After) != nil:
			if err = c.out.row(ctx, run.shape(deleteRows), row.Before); err == nil {
				err = c.out.row(ctx, insert, row.After)
			}
		default:
			if run.plan.keyed() {
				err = c.out.displaceRespelt(ctx, run.plan, c.respeltBy(run.plan, row, row.After), row.After)
			}
			if err == nil {
				err = c.out.change(ctx, run.shape(updateRow), row.Before, row.After)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// meetsStrays reports whether the target may have rows from before a copy, or from later in a write that was cut short.
func (c *changeEncoder) meetsStrays(p *plan) bool { return c.merge || !p.transactional }

// encodeSafely leaves each key as the source has it, whatever the target held under that key.
func (c *changeEncoder) encodeSafely(ctx context.Context, run *tableRun, net []netChange, respelt bool) error {
	write, clears := run.shape(upsertRows), false
	switch {
	case run.plan.otherUniques && c.meetsStrays(run.plan):
		write.verb = replaceRows // a stray row may hold the unique value
	case run.plan.otherUniques:
		write.verb, clears = insertRows, true // an upsert could hit the row that is about to give up the unique value
	case respelt && run.plan.sharesTable():
		clears = true // REPLACE could remove a row that is not ours
	case respelt:
		write.verb = replaceRows
	}
	for _, n := range net {
		var err error
		if n.after < 0 {
			err = c.out.row(ctx, run.shape(deleteRows), c.rows[n.before].Before)
		} else if clears || n.reused {
			err = c.out.row(ctx, run.shape(deleteRows), c.rows[n.after].After)
		}
		if err != nil {
			return err
		}
	}
	for _, n := range net {
		if n.after >= 0 {
			if err := c.out.row(ctx, write, c.rows[n.after].After); err != nil {
				return err
			}
		}
	}
	return nil
}

// encodeExactly sends deletes, then updates in place, then inserts, so that no two rows ever hold one unique
// value. A row whose unique values change is deleted and inserted, so an upsert can hit only its own row.
func (c *changeEncoder) encodeExactly(ctx context.Context, run *tableRun, net []netChange, waiting []int32) error {
	c.differences = c.differences[:0]
	reinserts := c.movedKeys
	for _, n := range net {
		d := uniqueDifference // a row that comes or goes
		if n.before >= 0 && n.after >= 0 && !n.reused {
			d = run.plan.differenceOf(&c.rows[n.before], c.rows[n.after].After)
			if d == slightDifference && c.respeltBy(run.plan, &c.rows[n.before], c.rows[n.after].After) != nil {
				d = uniqueDifference
			}
			reinserts = reinserts || d == uniqueDifference
		}
		c.differences = append(c.differences, d)
	}
	if reinserts {
		if own, err := c.target.hasOwnColumns(ctx, run.plan); err != nil {
			return err
		} else if own {
			return c.encodeInOrder(ctx, run, waiting)
		}
	}
	if c.out.open.verb == probeRows {
		c.out.closeStatement() // an earlier batch may have listed the same key, which would count once
	}
	// These change no unique value, so they may come before the deletes.
	if err := c.encodePatches(ctx, run, net); err != nil {
		return err
	}
	passes := [...]struct {
		difference difference
		shape      shape
	}{
		{uniqueDifference, run.shape(deleteRows)},
		// An upsert's count does not tell a row that stays as it was from one that was missing.
		{noDifference, run.shape(probeRows)},
		{slightDifference, run.shape(probeRows)},
		{slightDifference, shape{plan: run.plan, verb: upsertRows}},
		{plainDifference, run.shape(upsertRows)},
		{uniqueDifference, shape{plan: run.plan, verb: insertRows}},
	}
	for _, pass := range passes {
		if !slices.Contains(c.differences, pass.difference) {
			continue
		}
		if err := c.encodePass(ctx, net, pass.difference, pass.shape); err != nil {
			return err
		}
	}
	return nil
}

// encodePass encodes the net changes that differ in one way.
func (c *changeEncoder) encodePass(ctx context.Context, net []netChange, d difference, s shape) error {
	if s.verb > replaceRows {
		for i, n := range net {
			if c.differences[i] == d && n.before >= 0 && n.after != passedThrough {
				if err := c.out.row(ctx, s, c.rows[n.before].Before); err != nil {
					return err
				}
			}
		}
		return nil
	}
	count, bytes := 0, 0
	for i, n := range net {
		if c.differences[i] == d && n.after >= 0 {
			count, bytes = count+1, bytes+len(c.rows[n.after].After)
		}
	}
	// The connection may have to prepare the statement first, which costs about as much as a run saves.
	size := c.out.boundRows(s.plan, bytes/max(count, 1))
	if count < 3*size {
		size = 0
	}
	for i, n := range net {
		if c.differences[i] == d && n.after >= 0 {
			if err := c.out.bulkRow(ctx, s, size, c.rows[n.after].After); err != nil {
				return err
			}
		}
	}
	return c.out.endBulk(ctx)
}
