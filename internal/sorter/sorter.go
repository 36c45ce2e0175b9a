package sorter

import (
	"errors"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Events names the queue that has every event, whichever tables it involves.
var Events = change.Name{}

// Sorter holds the blocks of one reading of a log.
type Sorter struct {
	store *Store
	id    string

	resolved   change.Boundary
	queues     map[change.Name]*queue
	unresolved []*queue            // those with blocks past resolved
	stocked    map[*queue]struct{} // those that may hold blocks, or that no cursor uses
	holds      []*Hold
	forgotten  []change.Name // queues whose floors are still on disk
}

type queue struct {
	name    change.Name
	cursors []*Cursor

	blocks []*change.Block
	bytes  int64 // the cost of blocks

	// No block lies past last, nor a resolved one past lastResolved, nor one on disk past diskLast.
	last, lastResolved, diskLast change.Position
	onDisk                       bool
	readFromDisk                 int64 // bytes, since the last deletion there
	definitions                  definitionCache

	floor      change.Boundary
	floorDirty bool
}

// Sorter returns an empty sorter. Recover or Reset must come next.
func (s *Store) Sorter(id string) *Sorter {
	sorter := &Sorter{store: s, id: id, queues: map[change.Name]*queue{}, stocked: map[*queue]struct{}{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sorters[id] = sorter
	return sorter
}

func (s *Sorter) queueLocked(name change.Name) *queue {
	q := s.queues[name]
	if q == nil {
		q = &queue{name: name, floorDirty: true}
		if events := s.queues[Events]; events != nil {
			q.floor = events.floor
		}
		s.queues[name] = q
	}
	return q
}

// Append adds a block, which must lie after all that the queue has, and takes a reference of its own.
func (s *Sorter) Append(name change.Name, block *change.Block) {
	block.Retain()
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	q := s.queueLocked(name)
	if q.last == q.lastResolved {
		s.unresolved = append(s.unresolved, q)
	}
	q.blocks, q.bytes, q.last = append(q.blocks, block), q.bytes+block.Cost(), block.Span.End
	s.stocked[q] = struct{}{}
}

// Resolve says that everything up to the boundary has been appended, and wakes the cursors that got blocks.
func (s *Sorter) Resolve(to change.Boundary) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.resolved = to
	for _, q := range s.unresolved {
		for _, cursor := range q.cursors {
			if cursor.behind.TS >= q.lastResolved.TS {
				cursor.moved = time.Now()
			}
			cursor.wake()
		}
		q.lastResolved = q.last
	}
	clear(s.unresolved)
	s.unresolved = s.unresolved[:0]
}

// Resolved returns the boundary up to which everything has been read.
func (s *Sorter) Resolved() change.Boundary {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	return s.resolved
}

// Floor returns the position after which the sorter has all of a table's blocks that it was given.
func (s *Sorter) Floor(name change.Name) change.SourcePosition {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	if q := s.queues[name]; q != nil {
		return q.floor.Source
	}
	return s.queueLocked(Events).floor.Source
}

// Rollback drops the blocks that are not resolved.
func (s *Sorter) Rollback() error {
	s.store.diskMu.Lock()
	defer s.store.diskMu.Unlock()
	batch := s.store.db.NewBatch()
	var err error
	s.store.mu.Lock()
	for _, q := range s.unresolved {
		kept := q.firstAfter(q.lastResolved)
		q.release(q.blocks[kept:])
		q.blocks, q.last = q.blocks[:kept], q.lastResolved
		if q.diskLast.Compare(q.last) > 0 {
			q.diskLast = q.last
			err = errors.Join(err, batch.DeleteRange(s.keyAfter(q.name, q.last), prefixEnd(s.tableKey(blockTag, q.name)), nil))
		}
	}
	s.unresolved = nil
	s.store.mu.Unlock()
	return errors.Join(err, s.store.write(batch))
}

// Close frees the sorter's memory and leaves its files as they are.
func (s *Sorter) Close() {
	s.store.diskMu.Lock()
	defer s.store.diskMu.Unlock()
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.emptyLocked()
	delete(s.store.sorters, s.id)
}

func (s *Sorter) emptyLocked() {
	for _, q := range s.queues {
		q.dropFront(len(q.blocks))
		q.discardCursors()
	}
	clear(s.queues)
	clear(s.stocked)
	s.unresolved, s.forgotten = nil, nil
}

// firstAfter returns the index of the first block in memory that lies after a position.
func (q *queue) firstAfter(at change.Position) int {
	i, found := slices.BinarySearchFunc(q.blocks, at, func(b *change.Block, at change.Position) int {
		return b.Span.End.Compare(at)
	})
	if found {
		i++
	}
	return i
}

func (q *queue) release(blocks []*change.Block) {
	for _, block := range blocks {
		q.bytes -= block.Cost()
		block.Release()
	}
	clear(blocks)
}

func (q *queue) dropFront(count int) {
	q.release(q.blocks[:count])
	if q.blocks = q.blocks[count:]; len(q.blocks) == 0 {
		q.blocks = nil
	}
}
