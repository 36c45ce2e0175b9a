package wal

import (
	"context"
	"errors"
	"fmt"
	"os"
)

const (
	scanReadAhead   = 256 << 10
	lookupReadAhead = 8 << 10
)

// recovery is where a replay leaves the log.
type recovery struct {
	report       Report
	checkpointed LSN
	safe         LSN
	last         LSN
	skip         *skip // still to be written
}

// replay reads a log's files for a sequencer, and passes on to the Replayer what that lets through.
type replay struct {
	recovery
	files    *directory
	replayer Replayer

	skips             []skip
	expectsCheckpoint bool
	order             *sequencer
	lookup            *fileReader // for records that came early
	decompressed      []byte
}

func recoverLog(ctx context.Context, files *directory, replayer Replayer) (recovery, error) {
	r := &replay{files: files, replayer: replayer}
	err := errors.Join(r.run(ctx), r.closeLookup())
	r.report.Skipped = r.report.Read - r.report.Applied
	return r.recovery, err
}

func (r *replay) run(ctx context.Context) error {
	if err := r.files.load(); err != nil {
		return err
	}
	// A skip record lies after what it voids, so all are collected before anything is applied.
	if err := r.eachSegment(ctx, lookupReadAhead, r.survey); err != nil {
		return err
	}
	if err := r.restore(); err != nil {
		return err
	}
	r.order = newSequencer(r.checkpointed, r.skips)
	err := r.eachSegment(ctx, scanReadAhead, func(s *segment, reader *fileReader) error {
		r.report.Bytes += s.size
		return reader.eachFrame(ctx, func(f frame) error {
			s.highest = max(s.highest, f.lsn)
			return r.take(f)
		})
	})
	if err != nil {
		return err
	}
	if r.order.damaged() {
		r.report.Damage = fmt.Errorf("wal %s: record %d is damaged or missing, though all up to %d were synced",
			r.files.path, r.order.next, r.order.safe)
	}
	r.safe, r.last = r.order.whole, r.order.whole
	if r.skip = r.order.leftover(); r.skip != nil {
		r.last = r.skip.lsn
	}
	return nil
}

func (r *replay) eachSegment(ctx context.Context, readAhead int64, visit func(*segment, *fileReader) error) error {
	for _, s := range r.files.segments {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		reader, err := r.openSegment(s.number, readAhead)
		if err == nil {
			err = errors.Join(visit(s, reader), reader.file.Close())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", segmentName(s.number), err)
		}
	}
	return nil
}

func (r *replay) openSegment(number uint64, readAhead int64) (*fileReader, error) {
	return openReader(r.files.strict, r.files.pathOf(segmentName(number)), number, readAhead)
}

// survey reads a segment's head. A bad file header does not condemn the frames, which have their own checksums.
func (r *replay) survey(s *segment, reader *fileReader) error {
	s.size = reader.size
	r.files.size.Add(s.size)
	header, _, err := reader.header()
	if err != nil {
		return err
	}
	r.expectsCheckpoint = r.expectsCheckpoint || header.flags&flagAfterCheckpoint != 0
	first, size, err := reader.frameHeaderAt(fileHeaderSize)
	if err != nil {
		return err
	}
	if size > 0 && first.kind == kindSkip {
		r.skips = append(r.skips, skip{keep: first.safe, lsn: first.lsn})
	}
	// After a crash of only the process, what can be read may not be durable yet.
	return reader.file.Sync()
}

func (r *replay) restore() error {
	checkpoint, exists, intact, err := r.readCheckpoint()
	if err != nil {
		return fmt.Errorf("%s: %w", checkpointName, err)
	}
	if !intact && (exists || r.expectsCheckpoint) {
		r.report.Damage = fmt.Errorf("wal %s: the checkpoint is damaged or missing", r.files.path)
		r.skips = nil
		if err := r.files.removeAll(); err != nil {
			return err
		}
	}
	r.checkpointed = checkpoint.lsn
	if err := r.replayer.Restore(checkpoint.payload); err != nil {
		return fmt.Errorf("restore: %w", err)
	}
	return nil
}

func (r *replay) readCheckpoint() (checkpoint frame, exists, intact bool, err error) {
	reader, err := openReader(r.files.strict, r.files.pathOf(checkpointName), checkpointNumber, lookupReadAhead)
	if errors.Is(err, os.ErrNotExist) {
		return frame{}, false, false, nil
	}
	if err != nil {
		return frame{}, false, false, err
	}
	r.files.setCheckpointSize(reader.size)
	r.report.Bytes += reader.size
	if _, _, err = reader.header(); err == nil {
		checkpoint, intact, err = reader.frameAt(fileHeaderSize)
	}
	if checkpoint.kind != kindCheckpoint {
		checkpoint, intact = frame{}, false
	}
	return checkpoint, true, intact, errors.Join(err, reader.file.Close())
}

// take applies f if its turn has come, and then the records that were waiting for it.
func (r *replay) take(f frame) error {
	if f.kind.isRecord() {
		r.report.Read++
	}
	if !r.order.offer(f.frameHeader, f.at) {
		return nil
	}
	for {
		payload := f.payload
		if f.kind&compressed != 0 {
			var err error
			if r.decompressed, err = decompress(r.decompressed, f.payload); err != nil {
				return nil //nolint:nilerr // Like a record with a bad checksum, it leaves a hole.
			}
			payload = r.decompressed
		}
		if err := r.replayer.Apply(f.lsn, payload); err != nil {
			return fmt.Errorf("apply record %d: %w", f.lsn, err)
		}
		r.report.Applied++
		at, waiting := r.order.applied(f.kind)
		if !waiting {
			return nil
		}
		var err error
		if f, err = r.reread(at); err != nil {
			return err
		}
	}
}

func (r *replay) reread(at place) (f frame, err error) {
	if r.lookup == nil || r.lookup.number != at.segment {
		if err := r.closeLookup(); err != nil {
			return f, err
		}
		if r.lookup, err = r.openSegment(at.segment, lookupReadAhead); err != nil {
			return f, err
		}
	}
	f, ok, err := r.lookup.frameAt(at.offset)
	if err == nil && !ok {
		err = fmt.Errorf("%s changed at offset %d while it was being read", segmentName(at.segment), at.offset)
	}
	return f, err
}

func (r *replay) closeLookup() error {
	reader := r.lookup
	if r.lookup = nil; reader == nil {
		return nil
	}
	return reader.file.Close()
}
