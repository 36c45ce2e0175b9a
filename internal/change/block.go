package change

import (
	"encoding/json"
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

// BlockOverhead is what a block costs beyond its data: itself, its span and its place in a queue.
const BlockOverhead = 320

// Block holds one table's rows of one span, or an event. It is immutable once shared, and counts its
// references. Its memory returns to the pool, and to the quota, when the last one is released.
type Block struct {
	Span  *Span
	Table *Table // the rows' definition; nil for an event
	Event *Event
	Rows  int
	Data  []byte // see rowcodec.go; for an event, its JSON

	references atomic.Int32
	quota      *memquota.Quota
	buffer     *[]byte
}

// NewBlock returns a block with one reference and room for size bytes of Data. Its cost is forced on the
// quota; with a nil quota the caller accounts for it.
func NewBlock(quota *memquota.Quota, size int) *Block {
	b := &Block{quota: quota, buffer: takeBuffer(size)}
	b.Data = (*b.buffer)[:0]
	b.references.Store(1)
	if quota != nil {
		quota.Force(b.Cost())
	}
	return b
}

// NewEventBlock returns a block that holds the event.
func NewEventBlock(quota *memquota.Quota, event *Event) *Block {
	data, _ := json.Marshal(event) // an event has no field that can fail
	// Twice the size, for the decoded event that stays beside it.
	b := NewBlock(quota, 2*len(data))
	b.Event, b.Data = event, append(b.Data, data...)
	return b
}

// RestoreBlock returns a block with a copy of a stored block's Data. A nil table means that it holds an event.
func RestoreBlock(quota *memquota.Quota, span *Span, table *Table, rows int, data []byte) (*Block, error) {
	var event *Event
	if table == nil {
		event = new(Event)
		if err := json.Unmarshal(data, event); err != nil {
			return nil, fmt.Errorf("damaged event: %w", err)
		}
		event.Txn.TS = span.End.TS
	}
	b := NewBlock(quota, len(data))
	b.Span, b.Table, b.Event, b.Rows, b.Data = span, table, event, rows, append(b.Data, data...)
	return b, nil
}

// Cost returns the memory that the block takes.
func (b *Block) Cost() int64 { return int64(cap(*b.buffer)) + BlockOverhead }

// Retain adds a reference. The caller must hold one.
func (b *Block) Retain() { b.references.Add(1) }

// Release drops a reference.
func (b *Block) Release() {
	if b.references.Add(-1) != 0 {
		return
	}
	if b.quota != nil {
		b.quota.Release(b.Cost())
	}
	b.Data = nil
	returnBuffer(b.buffer)
}

// Buffers come in four sizes to each doubling, so at most a fifth of one is waste.
const (
	smallestBuffer = 128
	largestPooled  = 4 << 20
)

var bufferPools [4 * 24]sync.Pool

func sizeClass(size int) (class, capacity int) {
	last := uint(max(size, smallestBuffer) - 1)
	shift := bits.Len(last) - 3
	quarter := int(last >> shift) // 4 to 7
	return 4*shift + quarter - 4, (quarter + 1) << shift
}

func takeBuffer(size int) *[]byte {
	if size <= largestPooled {
		var class int
		class, size = sizeClass(size)
		if buffer, ok := bufferPools[class].Get().(*[]byte); ok {
			return buffer
		}
	}
	buffer := make([]byte, 0, size)
	return &buffer
}

func returnBuffer(buffer *[]byte) {
	if cap(*buffer) <= largestPooled {
		class, _ := sizeClass(cap(*buffer))
		bufferPools[class].Put(buffer)
	}
}
