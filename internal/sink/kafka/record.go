package kafka

import (
	"encoding/binary"
	"math/bits"

	"github.com/tailrace-cdc/tailrace/internal/formats/message"
)

// record has a null key or value where that is nil.
type record struct {
	key, value []byte
	headers    []message.Header
}

func varintSize(number int) int { return (bits.Len64(uint64(number)<<1|1) + 6) / 7 }

func bytesSize(length int) int { return varintSize(length) + length }

// bodySize is the length of the record at a place in its batch, less the varint that states that length.
func (r *record) bodySize(place int) int {
	const attributes, timestampDelta = 1, 1
	size := attributes + timestampDelta + varintSize(place) + bytesSize(len(r.key)) + bytesSize(len(r.value)) + varintSize(len(r.headers))
	for i := range r.headers {
		size += bytesSize(len(r.headers[i].Name)) + bytesSize(len(r.headers[i].Value))
	}
	return size
}

// maxSize is the record's length at any place in a batch.
func (r *record) maxSize() int { return bytesSize(r.bodySize(1 << 30)) }

// batchSize is the length of a batch of this record alone.
func (r *record) batchSize() int { return batchHeaderSize + bytesSize(r.bodySize(0)) }

func (r *record) appendTo(dst []byte, place int) []byte {
	dst = binary.AppendVarint(dst, int64(r.bodySize(place)))
	dst = binary.AppendVarint(append(dst, 0, 0), int64(place))
	dst = appendNullable(appendNullable(dst, r.key), r.value)
	dst = binary.AppendVarint(dst, int64(len(r.headers)))
	for i := range r.headers {
		header := &r.headers[i]
		dst = append(binary.AppendVarint(dst, int64(len(header.Name))), header.Name...)
		dst = appendNullable(dst, header.Value)
	}
	return dst
}

func appendNullable(dst, data []byte) []byte {
	if data == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}
