package mysql

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// encodePartly encodes a run in which some updates lack the values that they left as they were. Only the target has
// those, so such a row is never deleted and inserted, but updated in place, after the other changes to its key.
//
// The run is cut where that is not enough: at such an update of a key, and before a change whose old image is
// compared with its new one, and must therefore be what the target has.
func (c *changeEncoder) encodePartly(ctx context.Context, run *tableRun, waiting []int32) error {
	start, partial := 0, false
	for n, i := range waiting {
		row := &c.rows[i]
		moves := row.Partial && row.ChangesKey()
		if moves || partial && !row.Partial && !row.KeyOnly && row.Op != change.Insert {
			if err := c.encodeStretch(ctx, run, waiting[start:n]); err != nil {
				return err
			}
			start, partial = n, false
		}
		if !moves {
			partial = partial || row.Partial
			continue
		}
		if run.safe { // the target may hold a row from before under the new key
			if err := c.out.row(ctx, run.shape(deleteRows), row.After); err != nil {
				return err
			}
		}
		if err := c.out.change(ctx, run.shape(updateRow), row.Before, row.After); err != nil {
			return err
		}
		start = n + 1
	}
	return c.encodeStretch(ctx, run, waiting[start:])
}

// encodeStretch folds, for each key, the partial updates that follow its last whole change.
func (c *changeEncoder) encodeStretch(ctx context.Context, run *tableRun, waiting []int32) error {
	const superseded = -1
	var whole []int32
	var updates []change.Image
	places := map[string]int{} // in updates, by key
	var key change.Image
	for _, i := range slices.Backward(waiting) {
		row := &c.rows[i]
		if !row.Partial {
			whole = append(whole, i)
			for _, image := range [...]change.Image{row.Before, row.After} {
				if image != nil {
					key = image.Project(key[:0], row.Table.Key)
					places[string(key)] = superseded
				}
			}
			continue
		}
		key = row.After.Project(key[:0], row.Table.Key)
		switch at, seen := places[string(key)]; {
		case !seen:
			places[string(key)], updates = len(updates), append(updates, row.After)
		case at != superseded && supplies(row.After, updates[at]):
			updates[at] = updates[at].Over(row.After)
		}
	}
	slices.Reverse(whole)
	if err := c.encodeWhole(ctx, run, whole); err != nil {
		return err
	}
	for _, image := range slices.Backward(updates) {
		if err := c.out.displaceRespelt(ctx, run.plan, run.plan.respelt(nil, image), image); err != nil {
			return err
		}
		if err := c.out.change(ctx, run.shape(updateRow), image, image); err != nil {
			return err
		}
	}
	return nil
}

// supplies reports whether an image has a value that a later one lacks.
func supplies(older, later change.Image) bool {
	for len(later) > 0 {
		var old, value []byte
		old, older = older.Next()
		if value, later = later.Next(); change.IsUnchanged(value) && !change.IsUnchanged(old) {
			return true
		}
	}
	return false
}

// differenceOf takes a row of which only the old key is known to have changed in every other column, or in none.
func (p *plan) differenceOf(before *change.Row, after change.Image) difference {
	switch {
	case !before.KeyOnly:
		return p.compare(before.Before, after)
	case p.otherUniques:
		return uniqueDifference
	case len(p.writable) == len(p.table.Key):
		return noDifference
	}
	return slightDifference
}
