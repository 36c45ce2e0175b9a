package wal

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/klauspost/compress/s2"
)

const (
	// Below this, compression finds too little to pay for its set-up.
	minCompressedSize = 2 << 10
	// Above this, a record would be in memory twice, both here and in replay.
	maxCompressedSize = 16 << 20
	blockSize         = 128 << 10
	blockPrefixSize   = 4
	// maxBackoff is the most records that go untried after one that did not shrink.
	maxBackoff = 64
)

var errBadCompression = errors.New("compressed payload is malformed")

// encoder checksums records, and compresses them where that pays.
type encoder struct {
	buffers  *bufferBudget
	gathered []byte // a block that spans parts
	output   []byte

	backoff int // doubles with each record in a row that does not shrink
	untried int // records to pass before the next try
}

func (e *encoder) run(q *queue) {
	for a := q.nextToEncode(); a != nil; a = q.nextToEncode() {
		e.encode(a)
		q.encoded(a)
	}
}

func (e *encoder) encode(a *appendRequest) {
	switch {
	case a.header.length > maxCompressedSize:
	case e.untried > 0:
		e.untried--
	case e.compress(a):
		e.backoff = 0
	default:
		a.releaseBlocks()
		e.backoff = min(2*e.backoff+1, maxBackoff)
		e.untried = e.backoff
	}
	a.header.crc = checksum(a.payload...)
}

// compress replaces a's payload with blocks. It gives up as soon as it has saved less than an eighth,
// or the writer is so far behind that the buffers have run out.
func (e *encoder) compress(a *appendRequest) bool {
	if e.output == nil {
		e.output = make([]byte, s2.MaxEncodedLen(blockSize))
	}
	a.budget = e.buffers
	source := partReader{parts: a.payload}
	var read, stored int64
	for read < a.header.length {
		raw := source.next(int(min(blockSize, a.header.length-read)), &e.gathered)
		block := s2.Encode(e.output, raw)
		read += int64(len(raw))
		stored += int64(blockPrefixSize + len(block))
		if stored > read-read/8 {
			return false
		}
		b := e.buffers.get(blockPrefixSize + len(block))
		if b == nil {
			return false
		}
		binary.LittleEndian.PutUint32(b.bytes, uint32(len(block)))
		copy(b.bytes[blockPrefixSize:], block)
		a.blocks, a.views = append(a.blocks, b), append(a.views, b.bytes)
	}
	a.releaseParts()
	a.payload = a.views
	a.header.kind |= compressed
	a.header.length = stored
	return true
}

// partReader reads parts as if they were joined.
type partReader struct {
	parts   [][]byte
	current []byte
}

// next returns the next n bytes, which must exist. It copies them to scratch only if they span parts.
func (r *partReader) next(n int, scratch *[]byte) []byte {
	*scratch = (*scratch)[:0]
	for len(*scratch) < n {
		if len(r.current) == 0 {
			r.current, r.parts = r.parts[0], r.parts[1:]
		}
		piece := r.current[:min(n-len(*scratch), len(r.current))]
		r.current = r.current[len(piece):]
		if len(piece) == n {
			return piece
		}
		*scratch = append(*scratch, piece...)
	}
	return *scratch
}

// decompress returns the payload that stored holds, reusing dst.
func decompress(dst, stored []byte) ([]byte, error) {
	dst = dst[:0]
	for len(stored) > 0 {
		if len(stored) < blockPrefixSize {
			return nil, errBadCompression
		}
		length := binary.LittleEndian.Uint32(stored)
		if stored = stored[blockPrefixSize:]; uint64(length) > uint64(len(stored)) {
			return nil, errBadCompression
		}
		block := stored[:length]
		stored = stored[length:]
		n, err := s2.DecodedLen(block)
		if err != nil || n > blockSize || len(dst)+n > maxCompressedSize {
			return nil, errBadCompression
		}
		start := len(dst)
		dst = slices.Grow(dst, n)[:start+n]
		if _, err := s2.Decode(dst[start:], block); err != nil {
			return nil, errBadCompression
		}
	}
	return dst, nil
}
