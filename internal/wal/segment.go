package wal

import "github.com/cockroachdb/pebble/v2/vfs"

// Parts of this size and more are written from where they are; smaller ones are gathered first.
const directWriteSize = 32 << 10

// segment is what the log remembers of a segment file.
type segment struct {
	number  uint64
	size    int64
	highest LSN
}

// segmentWriter adds frames to a segment. It uses WriteAt, which unlike a vfs.File's Write leaves the
// caller's bytes alone, and lets a batch that failed halfway be written over its own remains.
type segmentWriter struct {
	*segment
	files      *directory
	file       vfs.File
	offset     int64 // the end of the last whole batch
	nameSynced bool  // belongs to the sync in progress
}

// writeRecords writes a frame for each of appends, gathering them in scratch. After an error none counts as written.
func (s *segmentWriter) writeRecords(appends []*appendRequest, safe LSN, scratch []byte) error {
	offset, highest := s.offset, s.highest
	gathered := scratch[:0]
	put := func(b []byte) error {
		err := s.writeAt(b, offset)
		offset += int64(len(b))
		return err
	}
	for _, a := range appends {
		header := a.header
		header.safe = safe
		highest = max(highest, header.lsn)
		gathered = header.appendTo(gathered, place{s.number, offset + int64(len(gathered))})
		for _, part := range a.payload {
			direct := len(part) >= directWriteSize
			if direct || len(gathered)+len(part) > batchSize {
				if err := put(gathered); err != nil {
					return err
				}
				gathered = gathered[:0]
			}
			if !direct {
				gathered = append(gathered, part...)
			} else if err := put(part); err != nil {
				return err
			}
		}
	}
	if err := put(gathered); err != nil {
		return err
	}
	s.offset, s.highest = offset, highest
	return nil
}

func (s *segmentWriter) writeSeal(safe LSN) error {
	return s.write(frameHeader{kind: kindSeal, lsn: safe, safe: safe}.appendTo(nil, place{s.number, s.offset}))
}

func (s *segmentWriter) write(b []byte) error {
	if err := s.writeAt(b, s.offset); err != nil {
		return err
	}
	s.offset += int64(len(b))
	return nil
}

func (s *segmentWriter) writeAt(b []byte, offset int64) error {
	if len(b) == 0 {
		return nil
	}
	n, err := s.file.WriteAt(b, offset)
	if end := offset + int64(n); end > s.size {
		s.files.size.Add(end - s.size)
		s.size = end
	}
	return err
}
