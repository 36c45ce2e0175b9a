package sorter

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// deletionSize is how much of a table's backlog on disk is delivered before it is deleted. Each range
// deletion slows Pebble's readers until it is compacted, so they are few and large.
const deletionSize = 32 << 20

// tidyDelay keeps compactions away from a backlog that is still being delivered.
const tidyDelay = 5 * time.Second

// Sweep drops the blocks that nobody needs. Unless eager, it leaves small delivered ranges on disk while
// more of the same table follows.
func (s *Sorter) Sweep(eager bool) error {
	s.store.diskMu.Lock()
	defer s.store.diskMu.Unlock()
	batch := s.store.db.NewBatch()
	var err error
	s.store.mu.Lock()
	for q := range s.stocked {
		s.trimLocked(q)
		if q.onDisk {
			needed := s.neededAfterLocked(q)
			if needed.TS >= q.diskLast.TS || needed.TS > q.floor.TS && (eager || q.readFromDisk >= deletionSize) {
				err = errors.Join(err, s.deleteLocked(batch, q, needed))
			}
		}
		if !q.onDisk && len(q.blocks) == 0 {
			s.retireLocked(q)
		}
	}
	s.store.mu.Unlock()
	return errors.Join(err, s.store.write(batch))
}

// deleteLocked adds the deletion of a queue's blocks up to a boundary to the batch. The caller holds diskMu too.
func (s *Sorter) deleteLocked(batch *pebble.Batch, q *queue, through change.Boundary) error {
	q.raiseFloor(through)
	q.readFromDisk, s.store.lastDeletion = 0, time.Now()
	err := errors.Join(
		batch.DeleteRange(s.tableKey(blockTag, q.name), s.keyAfter(q.name, change.EndOf(through.TS)), nil),
		batch.Set(s.tableKey(floorTag, q.name), []byte(q.floor.Source), nil))
	if through.TS >= q.diskLast.TS {
		q.onDisk, q.definitions.written = false, hashedDefinition{}
		definitions := s.tableKey(definitionTag, q.name)
		err = errors.Join(err, batch.DeleteRange(definitions, prefixEnd(definitions), nil))
	}
	return err
}

// retireLocked stops sweeping an empty queue, and forgets it if invariant 3 allows.
func (s *Sorter) retireLocked(q *queue) {
	switch {
	case len(q.cursors) > 0 || q.name == Events:
		delete(s.stocked, q)
	case q.floor.TS <= s.queueLocked(Events).floor.TS:
		delete(s.stocked, q)
		delete(s.queues, q.name)
		s.forgotten = append(s.forgotten, q.name)
	}
}

// Tidy gives back the space of a large backlog once it is delivered. Pebble itself would keep it until
// gigabytes more have been spilled.
func (s *Store) Tidy(ctx context.Context) error {
	s.mu.Lock()
	due := !s.lastDeletion.IsZero() && time.Since(s.lastDeletion) >= tidyDelay
	var sorters []*Sorter
	if due {
		s.lastDeletion, sorters = time.Time{}, slices.Collect(maps.Values(s.sorters))
	}
	s.mu.Unlock()
	if !due {
		return nil
	}
	total, err := s.db.EstimateDiskUsage([]byte{sorterTag}, []byte{sorterTag + 1})
	if err != nil || total < deletionSize {
		return err
	}
	var needed uint64
	for _, sorter := range sorters {
		tables, err := sorter.DiskUsage()
		if err != nil {
			return err
		}
		for _, table := range tables {
			needed += table.Bytes
		}
	}
	if needed > total/4 { // compacting copies it
		return nil
	}
	return s.Compact(ctx)
}

// Usage is what a table still needs on disk.
type Usage struct {
	Name  change.Name
	Bytes uint64 // about
	// Resolved is set if [Sorter.Discard] would drop any of it.
	Resolved bool
	// Still is how long its slowest cursor has had blocks ahead and not moved.
	Still time.Duration
}

// DiskUsage returns the tables that have blocks on disk, the largest first. While the store is cramped,
// blocks in memory count too, as they cannot get there.
func (s *Sorter) DiskUsage() ([]Usage, error) {
	var tables []Usage
	var floors []change.Position
	cramped := s.store.Cramped()
	s.store.mu.Lock()
	for q := range s.stocked {
		if q.name == Events || !q.onDisk && (!cramped || q.bytes == 0) {
			continue
		}
		usage := Usage{Name: q.name, Resolved: q.lastResolved.TS > q.floor.TS}
		if cramped {
			usage.Bytes = uint64(q.bytes)
		}
		for _, cursor := range q.cursors {
			if cursor.behind.TS < q.lastResolved.TS {
				usage.Still = max(usage.Still, time.Since(cursor.moved))
			}
		}
		tables, floors = append(tables, usage), append(floors, change.EndOf(q.floor.TS))
	}
	s.store.mu.Unlock()
	for i := range tables {
		name := tables[i].Name
		size, err := s.store.db.EstimateDiskUsage(s.keyAfter(name, floors[i]), prefixEnd(s.tableKey(blockTag, name)))
		if err != nil {
			return nil, err
		}
		tables[i].Bytes += size
	}
	slices.SortFunc(tables, func(a, b Usage) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return tables, nil
}

// Backlog returns about how many bytes the sorter holds, in memory and on disk.
func (s *Sorter) Backlog() (int64, error) {
	var total int64
	onDisk := false
	s.store.mu.Lock()
	for q := range s.stocked {
		total, onDisk = total+q.bytes, onDisk || q.onDisk
	}
	s.store.mu.Unlock()
	if !onDisk {
		return total, nil
	}
	size, err := s.store.db.EstimateDiskUsage(s.tagKey(blockTag), s.tagKey(blockTag+1))
	return total + int64(size), err
}

// Discard drops a table's resolved blocks although they are needed. Its cursors fail with [ErrDiscarded].
func (s *Sorter) Discard(name change.Name) error {
	s.store.diskMu.Lock()
	defer s.store.diskMu.Unlock()
	batch := s.store.db.NewBatch()
	s.store.mu.Lock()
	q := s.queueLocked(name)
	q.discardCursors()
	q.dropFront(q.firstAfter(change.EndOf(s.resolved.TS)))
	err := s.deleteLocked(batch, q, s.resolved)
	s.store.mu.Unlock()
	return errors.Join(err, s.store.write(batch))
}
