package binlog

import (
	"encoding/binary"
	"hash/crc32"
)

// The processor sums 64 bytes or more, 16 at a time, and a slow table sums the rest. Most events are short.
const (
	minFastSum, fastSumStep = 64, 16
	maxPadded               = 512
)

// summer computes events' CRC-32.
type summer struct{ padded [maxPadded]byte }

// sum pads a short event in front to a fast length. Zeros leave a register of zero alone, and inverting the
// first four bytes then stands for the usual register of ones.
func (s *summer) sum(event []byte) uint32 {
	if len(event) < 4 || len(event) > maxPadded {
		return crc32.ChecksumIEEE(event)
	}
	padded := s.padded[:max((len(event)+fastSumStep-1)/fastSumStep*fastSumStep, minFastSum)]
	start := len(padded) - len(event)
	clear(padded[:start])
	copy(padded[start:], event)
	binary.LittleEndian.PutUint32(padded[start:], ^binary.LittleEndian.Uint32(event))
	return crc32.Update(^uint32(0), crc32.IEEETable, padded)
}
