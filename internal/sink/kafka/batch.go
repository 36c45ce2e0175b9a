package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// batchHeaderSize is the length of a record batch, in format 2, up to its first record.
const batchHeaderSize = 61

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batch is the records that go to a partition in one request.
type batch struct {
	partition *partition
	data      []byte // begins with room for the header
	count     int32
	codec     kgo.CompressionCodecType
	offset    int64 // of the first record, once stored
}

// seal fills in the header, in place.
func (b *batch) seal(producer producerID, sequence int32, now time.Time) {
	const lengthEnd, checksumAt, checksumEnd, magic, noLeaderEpoch = 12, 17, 21, 2, 0xffffffff
	attributes := uint16(b.codec)
	if b.partition.transactionalID != nil {
		const transactional = 1 << 4
		attributes |= transactional
	}
	order := binary.BigEndian
	header := order.AppendUint64(b.data[:0], 0) // the broker sets the offset
	header = order.AppendUint32(header, uint32(len(b.data)-lengthEnd))
	header = append(order.AppendUint32(header, noLeaderEpoch), magic)
	header = order.AppendUint32(header, 0) // the checksum
	header = order.AppendUint16(header, attributes)
	header = order.AppendUint32(header, uint32(b.count-1))
	header = order.AppendUint64(header, uint64(now.UnixMilli())) // the first timestamp
	header = order.AppendUint64(header, uint64(now.UnixMilli())) // the greatest
	header = order.AppendUint64(header, uint64(producer.ID))
	header = order.AppendUint16(header, uint16(producer.Epoch))
	header = order.AppendUint32(header, uint32(sequence))
	order.AppendUint32(header, uint32(b.count))
	order.PutUint32(b.data[checksumAt:], crc32.Checksum(b.data[checksumEnd:], castagnoli))
}
