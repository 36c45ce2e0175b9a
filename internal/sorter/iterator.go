package sorter

import (
	"container/heap"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Range is the part of one table that an iterator reads.
type Range struct {
	Cursor *Cursor
	After  change.Position
}

// Entry is a block that an iterator found, with a reference for the caller to release. A block that came
// from disk counts against no quota: the caller accounts for it.
type Entry struct {
	Range int // index in the iterator's ranges
	Block *change.Block
}

// Iterator reads tables of one sorter, span by span. Between calls it holds nothing, so a consumer that
// is stuck pins neither blocks nor Pebble's memory.
type Iterator struct {
	ranges  []Range
	through change.Position
	heads   heads
	unknown []int // ranges whose next block is yet to be found
}

type head struct {
	at    change.Position
	index int
}

// NewIterator returns an iterator through a timestamp, which must be resolved. It takes over ranges.
func NewIterator(ranges []Range, through change.Timestamp) *Iterator {
	it := &Iterator{ranges: ranges, through: change.EndOf(through), unknown: make([]int, len(ranges))}
	for i := range ranges {
		it.unknown[i] = i
	}
	return it
}

// Next appends the blocks of the next span to dst. At the end it appends none.
func (it *Iterator) Next(dst []Entry) ([]Entry, error) {
	start := len(dst)
	dst, err := it.next(dst)
	if err != nil {
		for _, entry := range dst[start:] {
			entry.Block.Release()
		}
		return dst[:start], err
	}
	return dst, nil
}

func (it *Iterator) next(dst []Entry) ([]Entry, error) {
	if len(it.ranges) == 1 { // nothing to merge, so no need to look ahead
		found, err := it.find(0, true)
		if found.block != nil {
			dst, it.ranges[0].After = append(dst, Entry{0, found.block}), found.at
		}
		return dst, err
	}
	for _, index := range it.unknown {
		found, err := it.find(index, false)
		if err != nil {
			return dst, err
		}
		if found.at.TS != 0 {
			heap.Push(&it.heads, head{found.at, index})
		}
	}
	it.unknown = it.unknown[:0]
	if len(it.heads) == 0 {
		return dst, nil
	}
	for at := it.heads[0].at; len(it.heads) > 0 && it.heads[0].at == at; {
		index := it.heads[0].index
		found, err := it.find(index, true)
		if found.block != nil {
			dst = append(dst, Entry{index, found.block})
		}
		if err != nil {
			return dst, err
		}
		if found.at != at {
			return dst, fmt.Errorf("the sorter lost a block of %s", it.ranges[index].Cursor.queue.name)
		}
		it.ranges[index].After = at
		heap.Pop(&it.heads)
		it.unknown = append(it.unknown, index)
	}
	return dst, nil
}

type finding struct {
	at    change.Position // zero for none
	block *change.Block
}

// find looks for a range's next block, and with load retains it.
func (it *Iterator) find(index int, load bool) (finding, error) {
	cursor, after := it.ranges[index].Cursor, it.ranges[index].After
	for {
		found, diskLast, err := it.findInMemory(cursor, after, load)
		if err != nil || diskLast.TS == 0 {
			return found, err
		}
		if found, err = findOnDisk(cursor, after, diskLast, load); err != nil || found.at.TS != 0 {
			return found, err
		}
		after = diskLast
	}
}

// findInMemory returns a position instead if the disk, which has blocks up to there, must be searched first.
func (it *Iterator) findInMemory(cursor *Cursor, after change.Position, load bool) (finding, change.Position, error) {
	cursor.sorter.store.mu.Lock()
	defer cursor.sorter.store.mu.Unlock()
	var found finding
	q := cursor.queue
	switch {
	case cursor.discarded:
		return found, change.Position{}, ErrDiscarded
	case after.Compare(it.through) >= 0:
		return found, change.Position{}, nil
	case q.onDisk && q.diskLast.Compare(after) > 0:
		if q.diskLast.Compare(it.through) > 0 {
			return found, it.through, nil
		}
		return found, q.diskLast, nil
	}
	if i := q.firstAfter(after); i < len(q.blocks) && q.blocks[i].Span.End.Compare(it.through) <= 0 {
		found.at = q.blocks[i].Span.End
		if load {
			found.block = q.blocks[i]
			found.block.Retain()
		}
	}
	return found, change.Position{}, nil
}

func findOnDisk(cursor *Cursor, after, through change.Position, load bool) (found finding, err error) {
	sorter, q := cursor.sorter, cursor.queue
	bounds := pebble.IterOptions{LowerBound: sorter.keyAfter(q.name, after), UpperBound: sorter.keyAfter(q.name, through)}
	disk, err := sorter.store.db.NewIter(&bounds)
	if err != nil {
		return found, err
	}
	size := 0
	if disk.First() {
		found.at = positionOf(disk.Key())
		if load {
			size = len(disk.Value())
			found.block, err = sorter.decodeBlock(q, disk.Value())
		}
	}
	err = sorter.store.explain(errors.Join(err, disk.Close()))
	sorter.store.mu.Lock()
	defer sorter.store.mu.Unlock()
	if q.readFromDisk += int64(size); cursor.discarded {
		return found, ErrDiscarded
	}
	return found, err
}

type heads []head

func (h heads) Len() int           { return len(h) }
func (h heads) Less(i, j int) bool { return h[i].at.Compare(h[j].at) < 0 }
func (h heads) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *heads) Push(x any)        { *h = append(*h, x.(head)) }
func (h *heads) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
