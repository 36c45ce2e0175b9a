package wal

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

const (
	magic          = "TAILRWAL"
	formatVersion  = 1
	fileHeaderSize = 16

	flagAfterCheckpoint = 1

	checkpointName     = "checkpoint"
	nextCheckpointName = "checkpoint.next"
	segmentSuffix      = ".wal"
	// checkpointNumber stands in for a segment's number in the checkpoint file's checksum.
	checkpointNumber = 0

	fixedFrameHeaderSize = 9
	maxFrameHeaderSize   = fixedFrameHeaderSize + 3*binary.MaxVarintLen64
	// maxLSN keeps sums of LSNs that were read from a file from overflowing.
	maxLSN = 1 << 62
)

type frameKind byte

const (
	kindRecord     frameKind = 1
	kindSkip       frameKind = 2
	kindSeal       frameKind = 3
	kindCheckpoint frameKind = 4

	endsTransaction frameKind = 0x10
	compressed      frameKind = 0x20
)

func (k frameKind) isRecord() bool { return k&^(endsTransaction|compressed) == kindRecord }

func (k frameKind) valid() bool { return k.isRecord() || kindSkip <= k && k <= kindCheckpoint }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(parts ...[]byte) (crc uint32) {
	for _, p := range parts {
		crc = crc32.Update(crc, castagnoli, p)
	}
	return crc
}

func segmentName(number uint64) string { return fmt.Sprintf("%010d%s", number, segmentSuffix) }

func parseSegmentName(name string) (number uint64, ok bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, segmentSuffix), 10, 63)
	return number, err == nil && number != checkpointNumber && name == segmentName(number)
}

type fileHeader struct{ version, flags uint16 }

func (h fileHeader) appendTo(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, magic...)
	dst = binary.LittleEndian.AppendUint16(dst, h.version)
	dst = binary.LittleEndian.AppendUint16(dst, h.flags)
	return binary.LittleEndian.AppendUint32(dst, checksum(dst[start:]))
}

func parseFileHeader(b []byte) (h fileHeader, ok bool) {
	if len(b) < fileHeaderSize || string(b[:8]) != magic || binary.LittleEndian.Uint32(b[12:]) != checksum(b[:12]) {
		return h, false
	}
	return fileHeader{binary.LittleEndian.Uint16(b[8:]), binary.LittleEndian.Uint16(b[10:])}, true
}

// place is where a frame begins.
type place struct {
	segment uint64
	offset  int64
}

func (p place) seed() uint32 { return uint32(p.segment)*0x9e3779b1 + uint32(p.offset) }

type frameHeader struct {
	kind   frameKind
	crc    uint32 // of the payload as stored
	length int64
	lsn    LSN
	safe   LSN // at most lsn
}

func (h frameHeader) appendTo(dst []byte, at place) []byte {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0, byte(h.kind))
	dst = binary.LittleEndian.AppendUint32(dst, h.crc)
	dst = binary.AppendUvarint(dst, uint64(h.length))
	dst = binary.AppendUvarint(dst, uint64(h.lsn))
	dst = binary.AppendUvarint(dst, uint64(h.lsn-h.safe))
	binary.LittleEndian.PutUint32(dst[start:], crc32.Update(at.seed(), castagnoli, dst[start+4:]))
	return dst
}

// parseFrameHeader returns the header at the start of b and its size, which is zero if there is none.
func parseFrameHeader(b []byte, at place) (h frameHeader, size int) {
	if len(b) < fixedFrameHeaderSize || !frameKind(b[4]).valid() {
		return h, 0
	}
	size = fixedFrameHeaderSize
	var fields [3]uint64
	for i := range fields {
		value, n := binary.Uvarint(b[size:])
		if n <= 0 || value > maxLSN {
			return h, 0
		}
		fields[i] = value
		size += n
	}
	length, lsn, unsynced := fields[0], fields[1], fields[2]
	if unsynced > lsn || binary.LittleEndian.Uint32(b) != crc32.Update(at.seed(), castagnoli, b[4:size]) {
		return h, 0
	}
	return frameHeader{
		kind:   frameKind(b[4]),
		crc:    binary.LittleEndian.Uint32(b[5:]),
		length: int64(length),
		lsn:    LSN(lsn),
		safe:   LSN(lsn - unsynced),
	}, size
}

// skip voids the LSNs above keep, up to and including its own.
type skip struct{ keep, lsn LSN }

func (s skip) voids(lsn LSN) bool { return s.keep < lsn && lsn <= s.lsn }
