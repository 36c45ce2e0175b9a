package wal

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

// maxBufferedBytes bounds the compressed blocks that wait for the writer. Compressing a record frees the
// caller's bytes, so without it the caller's quota would not bound a queue that is held.
const maxBufferedBytes = 8 << 20

type buffer struct{ bytes []byte }

// bufferPools[i] holds buffers of 1<<i bytes.
var bufferPools [bits.UintSize]sync.Pool

// bufferBudget lends one log's encoders their output buffers.
type bufferBudget struct {
	quota *memquota.Quota // may be nil
	lent  atomic.Int64
}

func sizeClass(n int) int { return bits.Len(uint(n - 1)) }

// get returns a buffer of n > 0 bytes, or nil if too many are out.
func (b *bufferBudget) get(n int) *buffer {
	class := sizeClass(n)
	size := int64(1) << class
	if b.lent.Add(size) > maxBufferedBytes {
		b.lent.Add(-size)
		return nil
	}
	if b.quota != nil {
		b.quota.Force(size)
	}
	buf, ok := bufferPools[class].Get().(*buffer)
	if !ok {
		buf = &buffer{make([]byte, size)}
	}
	buf.bytes = buf.bytes[:n]
	return buf
}

func (b *bufferBudget) put(buf *buffer) {
	size := cap(buf.bytes)
	bufferPools[sizeClass(size)].Put(buf)
	b.lent.Add(-int64(size))
	if b.quota != nil {
		b.quota.Release(int64(size))
	}
}
