package pgtypes

import "github.com/tailrace-cdc/tailrace/internal/change"

// Arena holds the images that a [Fitter] has rewritten. Its zero value is ready.
type Arena struct {
	scratch, free []byte
	allocated     int
}

func (a *Arena) keep(image change.Image) change.Image {
	const largest = 64 << 10
	if len(image) > len(a.free) {
		a.free = make([]byte, max(len(image), min(a.allocated, largest)))
		a.allocated += len(a.free)
	}
	kept := a.free[:copy(a.free, image):len(image)]
	a.free = a.free[len(image):]
	return kept
}

func (f *Fitter) fitted(image change.Image, policy Policy, arena *Arena) (_ change.Image, err error) {
	if image == nil || f.Fits(image) {
		return image, nil
	}
	if arena.scratch, err = f.fit(arena.scratch[:0], image, policy, false); err != nil {
		return nil, err
	}
	return arena.keep(arena.scratch), nil
}

// Row makes a change, in place, one of the rows that MySQL stores, and reports whether anything is left of it.
//
// Only a new value can stop a table. An old one that MySQL cannot hold was never written, so the change that mends
// it at the source must pass.
func (f *Fitter) Row(row *change.Row, arena *Arena) (wanted bool, err error) {
	after, err := f.fitted(row.After, f.policy, arena)
	if err != nil {
		return false, err
	}
	before, refusal := f.fitted(row.Before, f.policy, arena)
	if refusal != nil && len(f.table.Key) > 0 {
		before, refusal = f.fitted(row.Before, Null, arena)
		// Whatever the target has in place of that value, the whole row is written over it.
		if refusal == nil && !row.KeyOnly {
			before, row.KeyOnly = f.keyAlone(before, arena), true
		}
	}
	switch {
	case refusal == nil:
	case row.Op == change.Delete:
		return false, nil
	case !after.Whole():
		return false, refusal
	default:
		row.Op, row.KeyOnly, row.Partial = change.Insert, false, false
	}
	row.Before, row.After = before, after
	return true, nil
}

func (f *Fitter) keyAlone(image change.Image, arena *Arena) change.Image {
	alone := change.Image(arena.scratch[:0])
	for i := range f.table.Columns {
		var value []byte
		if value, image = image.Next(); !f.inKey(i) {
			value = nil
		}
		alone = alone.Append(value)
	}
	arena.scratch = alone
	return arena.keep(alone)
}

// KeyFits reports whether MySQL can hold an image of the table's Key columns.
func (f *Fitter) KeyFits(key change.Image) bool {
	for _, i := range f.table.Key {
		var value []byte
		if value, key = key.Next(); f.watched[i] && value != nil && fault(&f.table.Columns[i], value) != nil {
			return false
		}
	}
	return true
}
