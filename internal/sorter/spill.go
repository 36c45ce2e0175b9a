package sorter

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/tailrace-cdc/tailrace/internal/base/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/base/wire"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// spillBatchSize bounds the copy that Pebble makes of blocks on their way to disk.
const spillBatchSize = 512 << 10

// MakeRoom returns once the quota is within its limit. It drops what nobody needs, spills the tables that
// hold the most, and then waits for the other holders of blocks to let go. It fails with [ErrNoRoom]
// while the disk cannot take the spill.
func (s *Store) MakeRoom(ctx context.Context) error {
	if s.quota.Used() <= s.quota.Limit() {
		return nil
	}
	if err := s.spillLargest(); err != nil {
		return err
	}
	return s.quota.Acquire(ctx, 0)
}

type stock struct {
	sorter *Sorter
	queue  *queue
	bytes  int64
}

func (s *Store) spillLargest() error {
	s.diskMu.Lock()
	defer s.diskMu.Unlock()
	var stocks []stock
	s.mu.Lock()
	for _, sorter := range s.sorters {
		for q := range sorter.stocked {
			if sorter.trimLocked(q); q.bytes > 0 {
				stocks = append(stocks, stock{sorter, q, q.bytes})
			}
		}
	}
	s.mu.Unlock()
	slices.SortFunc(stocks, func(a, b stock) int { return cmp.Compare(b.bytes, a.bytes) })

	// Going an eighth below the limit keeps spills large and rare.
	excess := s.quota.Used() - s.quota.Limit()/8*7
	for _, stock := range stocks {
		if excess <= 0 {
			break
		}
		if err := stock.sorter.spill(stock.queue, change.EndOf(^change.Timestamp(0))); err != nil {
			return err
		}
		excess -= stock.bytes
	}
	return nil
}

// spill moves a queue's blocks up to a position to disk. The caller holds diskMu.
func (s *Sorter) spill(q *queue, through change.Position) error {
	for {
		blocks := s.takeForSpill(q, through)
		if len(blocks) == 0 {
			return nil
		}
		err := s.writeBlocks(q, blocks)
		last := blocks[len(blocks)-1].Span.End
		for _, block := range blocks {
			block.Release()
		}
		if err := errors.Join(err, failpoint.Hit("sorter/mid-spill")); err != nil {
			return err
		}
		s.store.mu.Lock()
		q.onDisk, q.diskLast = true, last
		q.dropFront(q.firstAfter(last))
		s.store.mu.Unlock()
	}
}

// takeForSpill retains the queue's first blocks.
func (s *Sorter) takeForSpill(q *queue, through change.Position) (blocks []*change.Block) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	size := 0
	for _, block := range q.blocks[:q.firstAfter(through)] {
		if size >= spillBatchSize {
			break
		}
		block.Retain()
		blocks, size = append(blocks, block), size+len(block.Data)
	}
	return blocks
}

func (s *Sorter) writeBlocks(q *queue, blocks []*change.Block) error {
	size := 0
	for _, block := range blocks {
		size += len(block.Data)
	}
	if !s.store.hasRoom(size) {
		return ErrNoRoom
	}
	batch := s.store.db.NewBatch()
	var header, span []byte
	var err error
	for _, block := range blocks {
		hash, hashErr := s.storeDefinition(batch, q, block.Table)
		span, _ = block.Span.AppendBinary(span[:0])
		header = binary.AppendUvarint(wire.AppendBytes(wire.AppendBytes(header[:0], span), hash), uint64(block.Rows))

		key := s.blockKey(q.name, block.Span.End)
		set := batch.SetDeferred(len(key), len(header)+len(block.Data))
		copy(set.Key, key)
		copy(set.Value[copy(set.Value, header):], block.Data)
		err = errors.Join(err, hashErr, set.Finish())
	}
	if err != nil {
		return errors.Join(err, batch.Close())
	}
	return s.store.write(batch)
}

// definitionCache remembers the definitions that a queue last wrote and read.
type definitionCache struct {
	written, read hashedDefinition // guarded by diskMu and mu
}

type hashedDefinition struct {
	table *change.Table
	hash  string
}

// storeDefinition returns the hash under which a definition is, or will with the batch be, on disk.
func (s *Sorter) storeDefinition(batch *pebble.Batch, q *queue, table *change.Table) (string, error) {
	if table == nil {
		return "", nil
	}
	if q.definitions.written.table == table {
		return q.definitions.written.hash, nil
	}
	data, err := json.Marshal(table)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(data)
	hashed := hashedDefinition{table, string(sum[:16])}
	q.definitions.written = hashed
	s.store.mu.Lock()
	q.definitions.read = hashed
	s.store.mu.Unlock()
	return hashed.hash, batch.Set(append(s.tableKey(definitionTag, q.name), hashed.hash...), data, nil)
}

func (s *Sorter) loadDefinition(q *queue, hash []byte) (*change.Table, error) {
	if len(hash) == 0 {
		return nil, nil
	}
	s.store.mu.Lock()
	cached := q.definitions.read
	s.store.mu.Unlock()
	if cached.hash == string(hash) {
		return cached.table, nil
	}
	data, err := s.store.get(append(s.tableKey(definitionTag, q.name), hash...))
	if err != nil {
		return nil, err
	}
	table := new(change.Table)
	if err := json.Unmarshal(data, table); err != nil {
		return nil, fmt.Errorf("damaged definition of %s: %w", q.name, err)
	}
	s.store.mu.Lock()
	q.definitions.read = hashedDefinition{table, string(hash)}
	s.store.mu.Unlock()
	return table, nil
}

// decodeBlock reads a spilled block.
func (s *Sorter) decodeBlock(q *queue, value []byte) (*change.Block, error) {
	r := wire.Reader{Rest: value}
	span := new(change.Span)
	spanErr := span.UnmarshalBinary(r.Bytes())
	hash, rows := r.Bytes(), r.Uvarint()
	if err := errors.Join(r.Err, spanErr); err != nil {
		return nil, fmt.Errorf("damaged block of %s: %w", q.name, err)
	}
	table, err := s.loadDefinition(q, hash)
	if err != nil {
		return nil, err
	}
	return change.RestoreBlock(nil, span, table, int(min(rows, uint64(len(r.Rest)))), r.Rest)
}
