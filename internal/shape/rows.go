package shape

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var errPartial = errors.New("the row filter needs values that the log leaves out; set REPLICA IDENTITY FULL on the table, then resync it")

// Arena holds shaped images. Its zero value is ready.
type Arena struct {
	free    []byte
	scratch change.Image
	vetted  *change.Table // of the last row
	// Size is how many bytes it has allocated.
	Size int64
}

func (a *Arena) keep(image change.Image) change.Image {
	const smallest, largest = 1 << 10, 64 << 10
	if len(image) > len(a.free) {
		a.free = make([]byte, max(len(image), int(min(max(a.Size, smallest), largest))))
		a.Size += int64(len(a.free))
	}
	kept := a.free[:copy(a.free, image):len(image)]
	a.free = a.free[len(image):]
	return kept
}

// Row shapes a change in place, and reports whether it is to be delivered. An update that crosses the row filter
// becomes an insert or a delete.
func (s *Shape) Row(row *change.Row, arena *Arena) (delivered bool, err error) {
	if arena.vetted != row.Table {
		if !slices.EqualFunc(row.Table.Columns, s.source.Columns, sameName) {
			return false, fmt.Errorf("a row of %s has other columns than its rules were made for; copy it again with `tailrace resync`", row.Table.Name)
		}
		arena.vetted = row.Table
	}
	if len(s.filters) > 0 {
		if delivered, err = s.filter(row); !delivered || err != nil {
			if err != nil {
				err = fmt.Errorf("the row filter of %s: %w", row.Table.Name, err)
			}
			return false, err
		}
	}
	s.Hide(row, arena)
	return true, nil
}

func sameName(a, b change.Column) bool { return a.Name == b.Name }

// Hide is Row without the row filter.
func (s *Shape) Hide(row *change.Row, arena *Arena) {
	if row.Table = s.table; !s.hides() {
		return
	}
	if row.Before != nil {
		arena.scratch = s.appendImage(arena.scratch[:0], row.Before, row.KeyOnly)
		row.Before = arena.keep(arena.scratch)
	}
	if row.After != nil {
		arena.scratch = s.appendImage(arena.scratch[:0], row.After, false)
		row.After = arena.keep(arena.scratch)
	}
}

func (s *Shape) filter(row *change.Row) (delivered bool, err error) {
	if row.KeyOnly && s.needsOldValues() {
		return false, errPartial
	}
	if row.Partial && !row.KeyOnly {
		row.After, row.Partial = row.After.Over(row.Before), false
	}
	var was, is bool
	if row.Before != nil {
		was, err = s.passes(row.Before)
	}
	if row.After != nil && err == nil {
		is, err = s.passes(row.After)
	}
	switch {
	case err != nil || row.Op != change.Update || was == is:
	case was:
		// The source has the row still, so nothing cascades.
		row.Op, row.After, row.Partial, row.NoForeignKeyChecks = change.Delete, nil, false, true
	case row.Partial && !row.After.Whole():
		return false, errPartial
	default:
		row.Op, row.Before, row.KeyOnly, row.Partial = change.Insert, nil, false, false
	}
	return was || is, err
}

func (s *Shape) passes(image change.Image) (bool, error) {
	for _, f := range s.filters {
		if matches, err := f.Match(image); !matches {
			return false, err
		}
	}
	return true, nil
}

func (s *Shape) appendImage(dst, image change.Image, keyOnly bool) change.Image {
	for i, mask := range s.masks {
		var value []byte
		switch value, image = image.Next(); {
		case s.treatments[i].withheld:
		case mask == nil || keyOnly && value == nil:
			dst = dst.Append(value)
		default:
			dst = mask(dst, value)
		}
	}
	return dst
}

// Image appends a whole row as the sink is to have it, or returns nil if the row filter keeps it out.
func (s *Shape) Image(dst, image change.Image) (change.Image, error) {
	if passes, err := s.passes(image); err != nil {
		return nil, fmt.Errorf("the row filter of %s: %w", s.source.Name, err)
	} else if !passes {
		return nil, nil
	}
	return s.appendImage(dst, image, false), nil
}
