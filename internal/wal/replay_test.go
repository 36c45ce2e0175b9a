package wal

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
)

func TestReplayOfScriptedSegments(t *testing.T) {
	for _, c := range []struct {
		name          string
		segments      [][]scripted
		first, second []string
		damage        bool
	}{{
		name:     "out of order, across segments",
		segments: [][]scripted{{{3, 0, "c"}, {2, 0, "b."}}, {{5, 0, "e."}, {1, 0, "a"}, {4, 0, "d"}}},
		first:    []string{"a", "b.", "c", "d", "e."},
		second:   []string{"a", "b.", "c", "d", "e."},
	}, {
		name:     "a record written twice applies once",
		segments: [][]scripted{{{1, 0, "a."}, {3, 0, "c."}}, {{1, 0, "a."}, {3, 0, "c."}, {2, 0, "b."}}},
		first:    []string{"a.", "b.", "c."},
		second:   []string{"a.", "b.", "c."},
	}, {
		name:     "a hole above the safe LSN is a torn tail",
		segments: [][]scripted{{{1, 0, "a."}, {4, 1, "d."}, {2, 1, "b"}}},
		first:    []string{"a.", "b"},
		second:   []string{"a."},
	}, {
		name:     "a hole at the safe LSN is damage",
		segments: [][]scripted{{{1, 0, "a."}, {2, 0, "b"}}, {{4, 3, "d."}}},
		first:    []string{"a.", "b"},
		second:   []string{"a."},
		damage:   true,
	}, {
		name:     "an unfinished transaction is dropped even if synced",
		segments: [][]scripted{{{1, 0, "a."}, {2, 1, "b"}}, {{3, 2, "c"}}},
		first:    []string{"a.", "b", "c"},
		second:   []string{"a."},
	}} {
		t.Run(c.name, func(t *testing.T) {
			fs, records := vfs.NewCrashableMem(), 0
			for i, s := range c.segments {
				writeFile(t, fs, segmentName(uint64(i+1)), layOut(uint64(i+1), s...))
				records += len(s)
			}
			first := open(t, fs, 0, Options{})
			first.expect(c.first...)
			first.expectDamage(c.damage)
			if r := first.report; r.Read != records || r.Applied != len(c.first) || r.Skipped != records-len(c.first) {
				t.Errorf("report %+v for %d records", r, records)
			}

			// Open alone must have made its decision durable.
			fs = fs.CrashClone(vfs.CrashCloneCfg{})
			second := open(t, fs, 0, Options{})
			second.expect(c.second...)
			second.expectDamage(false)
			second.add("x.", "unfinished")
			must(t, second.shut())
			reopen(t, fs)
			reopen(t, fs).expect(append(c.second, "x.")...)
		})
	}
}

func TestLostSkipRecordCannotFinishAnOldTransaction(t *testing.T) {
	fs := vfs.NewMem()
	writeFile(t, fs, segmentName(1), layOut(1, scripted{1, 0, "a."}, scripted{2, 0, "unfinished"}))
	f := open(t, fs, 0, Options{})
	f.add("b.")
	must(t, f.shut())
	must(t, fs.Remove(fs.PathJoin(walDir, segmentName(2))))

	f = reopen(t, fs)
	f.expect("a.", "unfinished")
	f.expectDamage(true)
	reopen(t, fs).expect("a.")
}

func TestMissingCheckpointEmptiesTheLog(t *testing.T) {
	fs := vfs.NewMem()
	f := open(t, fs, 0, Options{})
	must(t, f.Checkpoint(t.Context(), 0, []byte("state")))
	f.add("needs the state.")
	must(t, f.shut())
	must(t, fs.Remove(fs.PathJoin(walDir, checkpointName)))

	f = reopen(t, fs)
	f.expectDamage(true)
	if f.state != nil || len(f.lsns) != 0 || f.Size() != 0 || len(list(t, fs)) != 0 {
		t.Errorf("state %q, records %v, size %d, files %v", f.state, f.lsns, f.Size(), list(t, fs))
	}
}

func TestFrameInsideAPayloadIsNotTakenForARecord(t *testing.T) {
	inner := layOut(1, scripted{1, 0, "forged."})
	segment := layOut(1, scripted{1, 0, string(inner)})
	segment[fileHeaderSize] ^= 1
	fs := vfs.NewMem()
	writeFile(t, fs, segmentName(1), segment)
	reopen(t, fs).expect()
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	for _, name := range []string{segmentName(1), checkpointName} {
		fs := vfs.NewMem()
		writeFile(t, fs, name, fileHeader{version: formatVersion + 1}.appendTo(nil))
		_, err := tryOpen(t, fs, 0, Options{})
		if err == nil || !strings.Contains(err.Error(), name+": format version 2 is newer") ||
			!slices.Equal(list(t, fs), []string{name}) {
			t.Errorf("error %v, files %v", err, list(t, fs))
		}
	}
}

// The sample holds a checkpoint, a compressed record, a skip record and seals. It must never be regenerated.
func TestResumesFromVersion1(t *testing.T) {
	fs := vfs.NewMem()
	entries, err := os.ReadDir("testdata/v1")
	must(t, err)
	for _, entry := range entries {
		b, err := os.ReadFile("testdata/v1/" + entry.Name())
		must(t, err)
		writeFile(t, fs, entry.Name(), b)
	}
	want := []string{strings.Repeat("row ", 1000), "commit.", "after the skip."}
	f := open(t, fs, 0, Options{})
	f.expect(want...)
	f.expectDamage(false)
	if string(f.state) != "state" {
		t.Errorf("state is %q", f.state)
	}
	f.add("new.")
	must(t, f.shut())
	reopen(t, fs).expect(append(want, "new.")...)
}

type replayerFunc func() error

func (replayerFunc) Restore([]byte) error      { return nil }
func (f replayerFunc) Apply(LSN, []byte) error { return f() }

func TestReplayThatIsCutShortChangesNothing(t *testing.T) {
	errOwner := errors.New("owner gave up")
	fs := vfs.NewMem()
	writeFile(t, fs, segmentName(1), layOut(1, scripted{1, 0, "a"}, scripted{2, 0, "b."}))
	space, err := diskspace.Open(fs, dataDir, 0)
	must(t, err)
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	for _, apply := range []replayerFunc{
		func() error { return errOwner },
		func() error { cancel(errOwner); return nil },
	} {
		if _, report, err := Open(ctx, Options{Space: space, Dir: walDir}, apply); !errors.Is(err, errOwner) || report.Read != 1 {
			t.Errorf("error %v, report %+v", err, report)
		}
	}
	must(t, space.Close())
	reopen(t, fs).expect("a", "b.")
}

func TestPlacesRememberedPastAHoleAreBounded(t *testing.T) {
	for safe, want := range map[LSN]int{0: maxEarlyRecords, 1: 0} {
		s := newSequencer(0, nil)
		for lsn := range LSN(maxEarlyRecords + 10) {
			s.offer(frameHeader{kind: kindRecord, lsn: lsn + 2, safe: safe}, place{})
		}
		if len(s.early) != want {
			t.Errorf("with safe LSN %d: %d places, want %d", safe, len(s.early), want)
		}
	}
}

// FuzzReader takes its input as a file, and as the fields and payload of a frame with good checksums.
func FuzzReader(f *testing.F) {
	f.Add(layOut(1, scripted{2, 0, "b."}, scripted{1, 0, "a"}), byte(kindRecord), int64(0), uint64(1))
	f.Add([]byte("short"), byte(kindRecord), int64(1<<50), uint64(1))
	f.Add([]byte{}, byte(kindSkip), int64(0), uint64(1<<40))
	f.Add(binary.AppendUvarint([]byte{5, 0, 0, 0}, 1<<31), byte(kindRecord|compressed), int64(0), uint64(1))
	f.Add([]byte{3, 0, 0, 0, 1, 0, 'x'}, byte(kindRecord|compressed|endsTransaction), int64(0), uint64(1))
	f.Fuzz(func(t *testing.T, data []byte, kind byte, extraLength int64, lsn uint64) {
		defer allocation.Watch(t, len(data))()
		h := frameHeader{kind: frameKind(kind), crc: checksum(data), length: int64(len(data)) + extraLength, lsn: LSN(lsn)}
		framed := append(h.appendTo(layOut(1), place{1, fileHeaderSize}), data...)
		if out, _ := decompress(nil, data); cap(out) > 2*maxCompressedSize {
			t.Fatalf("%d bytes were inflated into a buffer of %d", len(data), cap(out))
		}
		for _, file := range [][]byte{data, framed} {
			reader := &fileReader{file: vfs.NewMemFile(file), number: 1, size: int64(len(file)), readAhead: 64}
			must(t, reader.eachFrame(t.Context(), func(frame) error { return nil }))
			if cap(reader.window) > len(file) {
				t.Fatalf("a buffer of %d bytes for a file of %d", cap(reader.window), len(file))
			}

			fs := vfs.NewMem()
			writeFile(t, fs, segmentName(1), file)
			if _, err := tryOpen(t, fs, 0, Options{}); err != nil && !strings.Contains(err.Error(), "is newer") {
				t.Fatal(err)
			}
		}
	})
}
