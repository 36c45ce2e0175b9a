package sorter

import (
	"errors"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// ErrDiscarded reports that blocks ahead of a cursor were thrown away, and must be read from the source again.
var ErrDiscarded = errors.New("the backlog was discarded to make room for other tables, and is read from the source again")

// Cursor keeps one table's blocks after a boundary.
type Cursor struct {
	sorter    *Sorter
	queue     *queue
	behind    change.Boundary
	moved     time.Time // when it last advanced, or had nothing ahead
	wake      func()
	discarded bool
}

// Cursor opens a cursor. With a zero boundary it keeps all that the table has. wake is called, under a
// lock and so without blocking or calling back, when blocks are resolved or discarded.
func (s *Sorter) Cursor(name change.Name, behind change.Boundary, wake func()) *Cursor {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	return s.cursorLocked(name, behind, wake)
}

// Pin opens cursors at the resolved boundary, and returns that.
func (s *Sorter) Pin(names []change.Name) ([]*Cursor, change.Boundary) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	cursors := make([]*Cursor, len(names))
	for i, name := range names {
		cursors[i] = s.cursorLocked(name, s.resolved, func() {})
	}
	return cursors, s.resolved
}

func (s *Sorter) cursorLocked(name change.Name, behind change.Boundary, wake func()) *Cursor {
	c := &Cursor{sorter: s, queue: s.queueLocked(name), behind: behind, moved: time.Now(), wake: wake}
	c.queue.cursors = append(c.queue.cursors, c)
	return c
}

// Pending reports whether resolved blocks may lie after a position, and a timestamp that none of them
// precedes. If there are none, the table has nothing between there and the boundary returned.
func (c *Cursor) Pending(after change.Position) (oldest change.Timestamp, pending bool, resolved change.Boundary) {
	c.sorter.store.mu.Lock()
	defer c.sorter.store.mu.Unlock()
	q := c.queue
	switch {
	case !c.discarded && q.lastResolved.Compare(after) <= 0:
		return 0, false, c.sorter.resolved
	case c.discarded || q.onDisk && q.diskLast.Compare(after) > 0:
		return after.TS, true, c.sorter.resolved
	}
	if i := q.firstAfter(after); i < len(q.blocks) && q.blocks[i].Span.End.TS <= c.sorter.resolved.TS {
		return min(q.blocks[i].Span.From.TS+1, q.blocks[i].Span.End.TS), true, c.sorter.resolved
	}
	return 0, false, c.sorter.resolved
}

// Backlog returns about how many bytes lie after a position.
func (c *Cursor) Backlog(after change.Position) (bytes int64) {
	s, q := c.sorter, c.queue
	s.store.mu.Lock()
	bytes, onDisk := q.bytes, q.onDisk && q.diskLast.Compare(after) > 0
	for _, block := range q.blocks[:q.firstAfter(after)] {
		bytes -= block.Cost()
	}
	s.store.mu.Unlock()
	if onDisk {
		// An estimate that fails leaves the disk out. Reading the blocks reports the cause.
		size, _ := s.store.db.EstimateDiskUsage(s.keyAfter(q.name, after), prefixEnd(s.tableKey(blockTag, q.name)))
		bytes += int64(size)
	}
	return bytes
}

// Advance lets go of the blocks up to a boundary.
func (c *Cursor) Advance(to change.Boundary) {
	c.sorter.store.mu.Lock()
	defer c.sorter.store.mu.Unlock()
	if to.TS > c.behind.TS && !c.discarded {
		c.behind, c.moved = to, time.Now()
		c.sorter.trimLocked(c.queue)
	}
}

// Close lets go of all blocks. An iterator that still uses the cursor fails with [ErrDiscarded].
func (c *Cursor) Close() {
	c.sorter.store.mu.Lock()
	defer c.sorter.store.mu.Unlock()
	c.discarded = true
	if i := slices.Index(c.queue.cursors, c); i >= 0 {
		c.queue.cursors = slices.Delete(c.queue.cursors, i, i+1)
		c.sorter.stocked[c.queue] = struct{}{}
		c.sorter.trimLocked(c.queue)
	}
}

func (q *queue) discardCursors() {
	for _, cursor := range q.cursors {
		cursor.discarded = true
		cursor.wake()
	}
	q.cursors = nil
}

// Hold keeps the blocks of tables for which cursors may yet be opened.
type Hold struct {
	sorter *Sorter
	match  func(change.Name) bool
	events *Cursor
}

// Hold keeps all blocks of the matching tables, and all events, until Follow is called.
func (s *Sorter) Hold(match func(change.Name) bool) *Hold {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	h := &Hold{sorter: s, match: match}
	s.holds = append(s.holds, h)
	return h
}

// Follow makes the hold keep only what follows the first event ahead of a cursor on [Events], since only
// an event brings a new table. With nil it keeps everything again.
func (h *Hold) Follow(events *Cursor) {
	h.sorter.store.mu.Lock()
	defer h.sorter.store.mu.Unlock()
	h.events = events
}

// Close ends the hold.
func (h *Hold) Close() {
	h.sorter.store.mu.Lock()
	defer h.sorter.store.mu.Unlock()
	h.sorter.holds = slices.DeleteFunc(h.sorter.holds, func(other *Hold) bool { return other == h })
}

// Wanted reports whether a cursor or a hold is interested in the table.
func (s *Sorter) Wanted(name change.Name) bool {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	if q := s.queues[name]; q != nil && len(q.cursors) > 0 {
		return true
	}
	return slices.ContainsFunc(s.holds, func(h *Hold) bool { return h.match(name) })
}

// neededAfterLocked returns the boundary up to which nobody needs the queue's blocks.
func (s *Sorter) neededAfterLocked(q *queue) change.Boundary {
	needed := s.resolved
	for _, cursor := range q.cursors {
		if cursor.behind.TS < needed.TS {
			needed = cursor.behind
		}
	}
	for _, hold := range s.holds {
		var behind change.Boundary
		if events := hold.events; events != nil {
			if behind = events.behind; events.queue.lastResolved.TS <= behind.TS {
				continue
			}
		}
		if behind.TS < needed.TS && (q.name == Events || hold.match(q.name)) {
			needed = behind
		}
	}
	return needed
}

// trimLocked drops the queue's blocks in memory that nobody needs.
func (s *Sorter) trimLocked(q *queue) {
	if len(q.blocks) == 0 {
		return
	}
	needed := s.neededAfterLocked(q)
	count := q.firstAfter(change.EndOf(needed.TS))
	if count == 0 {
		return
	}
	if span := q.blocks[count-1].Span; !span.Open() {
		needed = span.To
	}
	q.raiseFloor(needed)
	q.dropFront(count)
}

func (q *queue) raiseFloor(to change.Boundary) {
	if to.TS > q.floor.TS {
		q.floor, q.floorDirty = to, true
	}
}
