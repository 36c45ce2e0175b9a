package wal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tailrace-cdc/tailrace/internal/base/bubble"
	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
)

func TestRecordsOfEverySizeComeBackFromARealDisk(t *testing.T) {
	t.Chdir(t.TempDir())
	rng := seeded(1)
	var want []string
	for _, size := range []int{0, 1, minCompressedSize - 1, minCompressedSize, directWriteSize + 7, blockSize,
		blockSize + 1, batchSize, 3*blockSize + 5} {
		want = append(want, string(prose(rng, size)), string(prose(rng, size)), string(noise(rng, size)))
	}
	want = append(want, strings.Repeat("x", maxCompressedSize)+".")
	f := open(t, vfs.Default, 0, Options{SegmentSize: 1 << 20})
	if f.restores != 1 || f.state != nil || f.Last() != 0 {
		t.Fatalf("a new log gave %d restores, state %v, last %d", f.restores, f.state, f.Last())
	}
	f.add(want...)
	must(t, f.shut())
	if f.Size() != f.space.Used() {
		t.Errorf("size is %d, but the files hold %d", f.Size(), f.space.Used())
	}

	again := reopen(t, vfs.Default)
	again.expect(want...)
	if n := len(want); again.report != (Report{Read: n, Applied: n, Bytes: f.Size()}) || again.Last() != LSN(n) {
		t.Errorf("report %+v, last %d, for %d records in %d bytes", again.report, again.Last(), n, f.Size())
	}
}

func TestRecordOfManySmallParts(t *testing.T) {
	for _, payload := range [][]byte{prose(seeded(1), 3*batchSize), noise(seeded(1), 3*batchSize)} {
		fs := vfs.NewMem()
		f := open(t, fs, 0, Options{})
		_, err := f.Append(Record{Parts: slices.Collect(slices.Chunk(payload, 1000)), EndsTransaction: true})
		must(t, errors.Join(err, f.shut()))
		reopen(t, fs).expect(string(payload))
	}
}

func TestConcurrentAppendsReplayUnderTheirLSNs(t *testing.T) {
	fs := vfs.NewMem()
	f := open(t, fs, 0, Options{SegmentSize: 64 << 10})
	var given sync.Map
	var appenders sync.WaitGroup
	for seed := range uint64(4) {
		appenders.Go(func() {
			for _, payload := range newHistory(seeded(seed), 100, 10_000).payloads {
				lsn, err := f.Append(Record{Parts: [][]byte{payload}, EndsTransaction: true})
				if err == nil && lsn%50 == 0 {
					err = f.Checkpoint(t.Context(), 0, nil)
				}
				if err != nil {
					t.Error(err)
				}
				given.Store(lsn, payload)
			}
		})
	}
	appenders.Wait()
	must(t, f.shut())
	again := reopen(t, fs)
	if len(again.lsns) != 400 {
		t.Fatalf("replayed %d records of 400", len(again.lsns))
	}
	for i, lsn := range again.lsns {
		if payload, _ := given.Load(lsn); !bytes.Equal(payload.([]byte), again.payloads[i]) {
			t.Fatalf("record %d differs", lsn)
		}
	}
}

func TestSyncsAreLazyAndHoldUpNeitherWritesNorDone(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		mem, gate := vfs.NewCrashableMem(), make(chan struct{})
		var calls, syncs, writes atomic.Int32
		f := open(t, inject(mem, func(op errorfs.Op) error {
			calls.Add(1)
			switch op.Kind {
			case errorfs.OpFileSyncData:
				syncs.Add(1)
				<-gate
			case errorfs.OpFileWriteAt:
				writes.Add(1)
			}
			return nil
		}), 0, Options{})
		want := slices.Repeat([]string{"row."}, 1000)
		f.add(want[1:]...)
		time.Sleep(syncInterval / 2)
		if syncs.Load() != 0 || writes.Load() > 3 || f.dones[998].Load() != 1 {
			t.Errorf("%d syncs and %d writes for one burst, Done %d", syncs.Load(), writes.Load(), f.dones[998].Load())
		}
		settle()
		f.add("row.")
		synctest.Wait()
		if syncs.Load() != 1 || f.dones[999].Load() != 1 {
			t.Errorf("during a sync: %d syncs, Done %d", syncs.Load(), f.dones[999].Load())
		}
		close(gate)
		settle()
		reopen(t, mem.CrashClone(vfs.CrashCloneCfg{})).expect(want...)

		before := calls.Load()
		time.Sleep(time.Hour)
		if calls.Load() != before || syncs.Load() != 2 {
			t.Errorf("%d calls while idle, %d syncs in all", calls.Load()-before, syncs.Load())
		}
	})
}

func TestSmallRecordOvertakesOneBeingEncodedButCheckpointDoesNot(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		fs, gate := vfs.NewCrashableMem(), make(chan struct{})
		f := open(t, fs, 0, Options{})
		large := prose(seeded(1), 10_000)
		_, err := f.Append(Record{Parts: [][]byte{large}, Done: func() { <-gate }})
		must(t, err)
		f.add("small.")
		result := make(chan error, 1)
		go func() { result <- f.Checkpoint(t.Context(), 0, []byte("state")) }()
		settle()
		early := reopen(t, fs.CrashClone(vfs.CrashCloneCfg{}))
		if early.report.Read != 1 || early.report.Applied != 0 || early.report.Damage != nil || len(result) != 0 {
			t.Errorf("while encoding: report %+v, checkpoints done %d", early.report, len(result))
		}
		close(gate)
		must(t, <-result)
		reopen(t, fs.CrashClone(vfs.CrashCloneCfg{})).expect(string(large), "small.")
	})
}

func TestCheckpointTruncates(t *testing.T) {
	fs := vfs.NewCrashableMem()
	f := open(t, fs, 0, Options{SegmentSize: 1})
	f.add("a.", "b.", "c.")
	for _, step := range []struct {
		through LSN
		files   int
		want    []string
	}{
		{0, 4, []string{"a.", "b.", "c."}},
		{2, 2, []string{"c."}},
		{2, 2, []string{"c."}},
		{0, 2, []string{"c."}},
		{3, 1, nil},
	} {
		state := fmt.Append(nil, step)
		must(t, f.Checkpoint(t.Context(), step.through, state))
		crashed := reopen(t, fs.CrashClone(vfs.CrashCloneCfg{}))
		crashed.expect(step.want...)
		if names := list(t, fs); len(names) != step.files || !bytes.Equal(crashed.state, state) ||
			crashed.Last() != 3 || f.Size() != f.space.Used() {
			t.Fatalf("%v: files %v, state %q, last %d, size %d of %d", step, names, crashed.state, crashed.Last(), f.Size(), f.space.Used())
		}
	}
	if err := f.Checkpoint(t.Context(), 4, nil); err == nil {
		t.Error("a checkpoint past the end was accepted")
	}
}

func TestQueuedCheckpointCanBeWithdrawn(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		fs, gate := vfs.NewMem(), make(chan struct{})
		f := open(t, inject(fs, func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileWriteAt {
				<-gate
			}
			return nil
		}), 0, Options{})
		f.add("a.")
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := f.Checkpoint(ctx, 1, []byte("state")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("checkpoint behind a stuck write: %v", err)
		}
		close(gate)
		must(t, f.shut())
		reopen(t, fs).expect("a.")
	})
}

func TestClosedLogRefuses(t *testing.T) {
	f := open(t, vfs.NewMem(), 0, Options{})
	must(t, f.Close())
	_, appendErr := f.tryAdd([]byte("late"), true)
	if err := f.Checkpoint(t.Context(), 0, nil); !errors.Is(err, errClosed) || !errors.Is(appendErr, errClosed) {
		t.Errorf("checkpoint: %v; append: %v", err, appendErr)
	}
}

func TestCompressionBacksOffAndComesBack(t *testing.T) {
	e, rng := &encoder{buffers: &bufferBudget{}}, seeded(1)
	shrinks := func(payload []byte) bool {
		a := newAppendRequest(Record{Parts: [][]byte{payload}})
		defer a.finish()
		e.encode(a)
		return a.header.kind&compressed != 0 && a.header.length < int64(len(payload))
	}
	text, random := prose(rng, 8192), noise(rng, 8192)
	if !shrinks(text) {
		t.Fatal("text was not compressed")
	}
	for range 200 {
		if shrinks(random) {
			t.Fatal("noise was compressed")
		}
	}
	passed := 0
	for passed <= maxBackoff && !shrinks(text) {
		passed++
	}
	if passed == 0 || passed > maxBackoff || !shrinks(text) || e.buffers.lent.Load() != 0 {
		t.Errorf("%d records passed untried, %d bytes are still lent", passed, e.buffers.lent.Load())
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{200, 4 << 10, 64 << 10, 1 << 20} {
		for i, payload := range [][]byte{prose(seeded(1), size), noise(seeded(1), size)} {
			b.Run(fmt.Sprintf("%s/%d", []string{"text", "noise"}[i], size), func(b *testing.B) {
				dir := b.TempDir()
				space, err := diskspace.Open(vfs.Default, dir, 0)
				must(b, err)
				l, _, err := Open(b.Context(), Options{Space: space, Dir: dir + "/wal"}, &replayed{})
				must(b, err)
				window := make(chan struct{}, (8<<20)/size)
				record := Record{Parts: [][]byte{payload}, EndsTransaction: true, Done: func() { <-window }}
				b.SetBytes(int64(size))
				b.ReportAllocs()
				b.ResetTimer()
				for range b.N {
					window <- struct{}{}
					if _, err := l.Append(record); err != nil {
						b.Fatal(err)
					}
				}
				must(b, errors.Join(l.Close(), space.Close()))
			})
		}
	}
}
