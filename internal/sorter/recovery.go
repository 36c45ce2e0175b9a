package sorter

import (
	"context"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tailrace-cdc/tailrace/internal/base/wire"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Persist makes the blocks through a timestamp, and the floors, durable, so that the wal can drop them.
func (s *Sorter) Persist(ctx context.Context, through change.Timestamp) error {
	s.store.diskMu.Lock()
	defer s.store.diskMu.Unlock()
	s.store.mu.Lock()
	queues := slices.Collect(maps.Keys(s.stocked))
	for _, q := range queues {
		s.trimLocked(q)
	}
	s.store.mu.Unlock()
	for _, q := range queues {
		if err := s.spill(q, change.EndOf(through)); err != nil {
			return err
		}
	}

	batch := s.store.db.NewBatch()
	err := batch.Set(s.tagKey(persistedTag), binary.AppendUvarint(nil, uint64(through)), nil)
	s.store.mu.Lock()
	for _, name := range s.forgotten {
		err = errors.Join(err, batch.Delete(s.tableKey(floorTag, name), nil))
	}
	s.forgotten = nil
	for _, q := range s.queues {
		if q.floorDirty {
			err = errors.Join(err, batch.Set(s.tableKey(floorTag, q.name), []byte(q.floor.Source), nil))
			q.floorDirty = false
		}
	}
	s.store.mu.Unlock()
	if err := errors.Join(err, s.store.write(batch)); err != nil {
		return err
	}
	return s.store.flush(ctx)
}

// Recover brings back what was persisted through a boundary, and deletes later blocks: spills run ahead of
// the wal's sync, and replay brings those that count. It reports false if the files do not reach that far.
func (s *Sorter) Recover(at change.Boundary) (bool, error) {
	s.store.diskMu.Lock()
	defer s.store.diskMu.Unlock()
	stamp, err := s.store.get(s.tagKey(persistedTag))
	if persisted, _ := binary.Uvarint(stamp); err != nil || stamp == nil || change.Timestamp(persisted) < at.TS {
		return false, err
	}
	iter, err := s.store.db.NewIter(&pebble.IterOptions{LowerBound: s.prefix(), UpperBound: prefixEnd(s.prefix())})
	if err != nil {
		return false, err
	}
	queues := map[change.Name]*queue{}
	s.eachTable(iter, floorTag, func(name change.Name) {
		floor := change.Boundary{Source: change.SourcePosition(iter.Value())}
		queues[name] = &queue{name: name, floor: floor}
	})
	batch := s.store.db.NewBatch()
	end := change.EndOf(at.TS)
	s.eachTable(iter, blockTag, func(name change.Name) {
		if q := queues[name]; q != nil && positionOf(iter.Key()).TS <= at.TS {
			q.onDisk, q.diskLast, q.last, q.lastResolved = true, end, end, end
		}
		err = errors.Join(err, batch.DeleteRange(s.keyAfter(name, end), prefixEnd(s.tableKey(blockTag, name)), nil))
	})
	if err := errors.Join(err, iter.Close(), s.store.write(batch)); err != nil || queues[Events] == nil {
		return false, err
	}

	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.queues, s.resolved = queues, at
	for _, q := range queues {
		// A stored floor has no timestamp. This one keeps the queue until the events' floor has passed it.
		if !q.onDisk && q.name != Events {
			q.floor.TS = at.TS
		}
		s.stocked[q] = struct{}{}
	}
	return true, nil
}

// eachTable calls visit with the iterator at each table's first key under a tag.
func (s *Sorter) eachTable(iter *pebble.Iterator, tag byte, visit func(change.Name)) {
	prefix := s.tagKey(tag)
	for valid := iter.SeekGE(prefix); valid && len(iter.Key()) > len(prefix) && iter.Key()[len(prefix)-1] == tag; {
		r := wire.Reader{Rest: iter.Key()[len(prefix):]}
		name := change.Name{Schema: string(r.Bytes()), Table: string(r.Bytes())}
		if r.Err != nil {
			valid = iter.Next()
			continue
		}
		visit(name)
		valid = iter.SeekGE(prefixEnd(s.tableKey(tag, name)))
	}
}

// Reset empties the sorter, on disk too, and makes it start at a boundary. Its holds stay.
func (s *Sorter) Reset(start change.Boundary) error {
	s.store.diskMu.Lock()
	defer s.store.diskMu.Unlock()
	s.store.mu.Lock()
	s.emptyLocked()
	s.resolved = start
	s.queueLocked(Events).floor = start
	s.store.mu.Unlock()
	batch := s.store.db.NewBatch()
	return errors.Join(batch.DeleteRange(s.prefix(), prefixEnd(s.prefix()), nil), s.store.write(batch))
}

// DeleteOthers deletes the files' data of all sorters that are not open.
func (s *Store) DeleteOthers() error {
	s.diskMu.Lock()
	defer s.diskMu.Unlock()
	iter, err := s.db.NewIter(&pebble.IterOptions{LowerBound: []byte{sorterTag}, UpperBound: []byte{sorterTag + 1}})
	if err != nil {
		return err
	}
	batch := s.db.NewBatch()
	for valid := iter.First(); valid; {
		r := wire.Reader{Rest: iter.Key()[1:]}
		found := Sorter{id: string(r.Bytes())}
		if r.Err != nil {
			valid = iter.Next()
			continue
		}
		s.mu.Lock()
		open := s.sorters[found.id] != nil
		s.mu.Unlock()
		if !open {
			err = errors.Join(err, batch.DeleteRange(found.prefix(), prefixEnd(found.prefix()), nil))
		}
		valid = iter.SeekGE(prefixEnd(found.prefix()))
	}
	return errors.Join(err, iter.Close(), s.write(batch))
}
