package mysql

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// touch is one image of a change, under its key.
type touch struct {
	prefix     uint64 // the key's first bytes, which settle most comparisons
	start, end uint32 // where the rest of the key is
	order      int32  // twice the row's place in the batch, plus one for its image after the change
}

// netChange is what a run of changes did to one key.
type netChange struct {
	before, after int32 // each a row's place in the batch, or noRow
	// reused is set if the key's row was deleted, and another has taken its place.
	reused bool
}

const noRow = -1

// folder reduces changes to their net effect on each key, in memory that it uses again.
//
// Keys are equal only if their bytes are. Keys that only the target's collation makes equal stay apart, which
// is right because the source never held both at once, and all deletes are sent first. Where deletes are ignored
// nothing parts such keys, so the net changes will not do.
type folder struct {
	touches []touch
	keys    []byte
	values  [][]byte
	net     []netChange
	// movedKeys is set if an update among the last changes that were folded gave its row another key.
	movedKeys bool
}

// fold returns the net changes of the selected rows, roughly in the key's order. They last until the next call.
func (f *folder) fold(p *plan, rows []change.Row, selected []int32) ([]netChange, error) {
	f.touches, f.keys, f.net = f.touches[:0], f.keys[:0], f.net[:0]
	f.movedKeys = false
	for _, i := range selected {
		row := &rows[i]
		if row.Op == change.Update || row.Op == change.Delete {
			if err := f.add(p, row.Before, 2*i); err != nil {
				return nil, err
			}
		}
		if row.Op != change.Delete {
			if err := f.add(p, row.After, 2*i+1); err != nil {
				return nil, err
			}
		}
		if last := len(f.touches) - 1; row.Op == change.Update && f.compareKeys(f.touches[last-1], f.touches[last]) != 0 {
			f.movedKeys = true
		}
	}
	clear(f.values)
	slices.SortFunc(f.touches, func(a, b touch) int {
		if order := f.compareKeys(a, b); order != 0 {
			return order
		}
		return cmp.Compare(a.order, b.order)
	})
	for first := 0; first < len(f.touches); {
		last, deleted := first, false
		for last+1 < len(f.touches) && f.compareKeys(f.touches[first], f.touches[last+1]) == 0 {
			deleted = deleted || rows[f.touches[last].order/2].Op == change.Delete
			last++
		}
		net := netChange{before: noRow, after: noRow}
		if order := f.touches[first].order; order%2 == 0 {
			net.before = order / 2
		}
		if order := f.touches[last].order; order%2 == 1 {
			net.after, net.reused = order/2, deleted
		}
		if net.before == noRow && net.after == noRow {
			// The key came and went. Its last image is kept, in a form of its own, for safe mode to delete.
			net = netChange{before: f.touches[last].order / 2, after: passedThrough}
		}
		f.net = append(f.net, net)
		first = last + 1
	}
	return f.net, nil
}

// Streams holds unless the folder must keep a copy of keys of any length.
func (t *target) Streams(table *change.Table) bool {
	return len(table.Key) <= 2 && !slices.ContainsFunc(table.Key, func(i int) bool { return !isInteger(table.Columns[i].Type) })
}

// passedThrough, as a netChange's after, says that the key existed neither before nor after the changes.
const passedThrough = -2

func (f *folder) compareKeys(a, b touch) int {
	if a.prefix != b.prefix {
		return cmp.Compare(a.prefix, b.prefix)
	}
	return bytes.Compare(f.keys[a.start:a.end], f.keys[b.start:b.end])
}

func (f *folder) add(p *plan, image change.Image, order int32) (err error) {
	if f.values, err = p.split(f.values, image); err != nil {
		return err
	}
	start := len(f.keys)
	for _, i := range p.table.Key {
		if column := &p.table.Columns[i]; isInteger(column.Type) {
			f.keys = binary.BigEndian.AppendUint64(f.keys, sortableInteger(column, f.values[i]))
		} else {
			f.keys = append(f.keys, f.values[i]...)
		}
	}
	if !p.integerKey {
		// The lengths tell ("ab", "c") from ("a", "bc"). Coming last, they leave the order alone.
		for _, i := range p.table.Key {
			f.keys = binary.BigEndian.AppendUint64(f.keys, uint64(len(f.values[i])))
		}
	}
	prefix := binary.BigEndian.Uint64(f.keys[start:])
	f.keys = append(f.keys[:start], f.keys[start+8:]...)
	f.touches = append(f.touches, touch{prefix, uint32(start), uint32(len(f.keys)), order})
	return nil
}

// sortableInteger maps a whole number's text to a number of the same order.
func sortableInteger(column *change.Column, text []byte) uint64 {
	digits, negative := bytes.CutPrefix(text, []byte{'-'})
	var n uint64
	for _, digit := range digits {
		n = n*10 + uint64(digit-'0')
	}
	if negative {
		n = -n
	}
	if !column.Unsigned {
		n ^= 1 << 63
	}
	return n
}
