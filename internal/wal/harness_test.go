package wal

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/goleak"

	"github.com/tailrace-cdc/tailrace/internal/base/diskspace"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	dataDir = "data"
	walDir  = "data/wal/shop"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func inject(fs vfs.FS, f func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(f))
}

// settle lets the log do all that it would by itself, on a bubble's clock.
func settle() {
	time.Sleep(2 * time.Second)
	synctest.Wait()
}

// replayed is a Replayer that keeps what it is given.
type replayed struct {
	restores int
	state    []byte
	lsns     []LSN
	payloads [][]byte
}

func (r *replayed) Restore(state []byte) error {
	r.restores++
	r.state = state
	return nil
}

func (r *replayed) Apply(lsn LSN, payload []byte) error {
	if r.restores != 1 || len(r.lsns) > 0 && lsn <= r.lsns[len(r.lsns)-1] {
		return fmt.Errorf("record %d follows %v and %d restores", lsn, r.lsns, r.restores)
	}
	r.lsns, r.payloads = append(r.lsns, lsn), append(r.payloads, bytes.Clone(payload))
	return nil
}

// fixture is an open log, with what its replay gave.
type fixture struct {
	*Log
	replayed
	t      testing.TB
	space  *diskspace.Space
	quota  *memquota.Quota
	report Report
	dones  []*atomic.Int32
}

func tryOpen(t testing.TB, fs vfs.FS, diskQuota int64, opts Options) (*fixture, error) {
	space, err := diskspace.Open(fs, dataDir, diskQuota)
	if err != nil {
		return nil, err
	}
	f := &fixture{t: t, space: space, quota: memquota.New(1 << 30)}
	opts.Space, opts.Dir, opts.Quota = space, walDir, f.quota
	if f.Log, f.report, err = Open(t.Context(), opts, &f.replayed); err != nil {
		must(t, space.Close())
		return nil, err
	}
	t.Cleanup(func() { _ = f.shut() })
	return f, nil
}

func open(t testing.TB, fs vfs.FS, diskQuota int64, opts Options) *fixture {
	t.Helper()
	f, err := tryOpen(t, fs, diskQuota, opts)
	must(t, err)
	return f
}

// reopen replays fs and closes it again.
func reopen(t testing.TB, fs vfs.FS) *fixture {
	t.Helper()
	f := open(t, fs, 0, Options{})
	must(t, f.shut())
	return f
}

// shut closes the log, and checks what must hold after any history.
func (f *fixture) shut() error {
	err := f.Close()
	must(f.t, f.space.Close())
	for i, done := range f.dones {
		if n := done.Load(); n != 1 {
			f.t.Errorf("Done of append %d ran %d times", i, n)
		}
	}
	if used := f.quota.Used(); used != 0 {
		f.t.Errorf("%d bytes of the memory quota were not released", used)
	}
	return err
}

// tryAdd appends payload in parts, which Done scribbles on to expose any later use.
func (f *fixture) tryAdd(payload []byte, ends bool) (LSN, error) {
	own, done := bytes.Clone(payload), new(atomic.Int32)
	f.dones = append(f.dones, done)
	cut := min(len(own), 7)
	return f.Append(Record{Parts: [][]byte{own[:cut], nil, own[cut:]}, EndsTransaction: ends, Done: func() {
		clear(own)
		done.Add(1)
	}})
}

// add appends texts. One that ends with a full stop ends a transaction.
func (f *fixture) add(texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		_, err := f.tryAdd([]byte(text), strings.HasSuffix(text, "."))
		must(f.t, err)
	}
}

func (f *fixture) expect(texts ...string) {
	f.t.Helper()
	var got []string
	for _, p := range f.payloads {
		got = append(got, string(p))
	}
	if !slices.Equal(got, texts) {
		f.t.Fatalf("replayed %.20q, want %.20q", got, texts)
	}
}

func (f *fixture) expectDamage(want bool) {
	f.t.Helper()
	if (f.report.Damage != nil) != want {
		f.t.Fatalf("damage is %v, want any: %t", f.report.Damage, want)
	}
}

func noise(rng *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(rng.Uint32())
	}
	return b
}

func prose(rng *rand.Rand, n int) []byte {
	var b []byte
	for len(b) < n {
		b = fmt.Appendf(b, "order %d of customer %d was shipped;", rng.IntN(100000), rng.IntN(100))
	}
	return b[:n]
}

// history is a row of records: the one at index i gets LSN i+1.
type history struct {
	payloads [][]byte
	ends     []bool
}

func newHistory(rng *rand.Rand, records, largest int) history {
	var h history
	for i := range records {
		fill, size := prose, rng.IntN(100)
		if rng.IntN(4) == 0 {
			fill = noise
		}
		if rng.IntN(3) == 0 {
			size = rng.IntN(largest)
		}
		h.payloads, h.ends = append(h.payloads, fill(rng, size)), append(h.ends, i == records-1 || rng.IntN(3) == 0)
	}
	return h
}

// play appends the history with pauses and checkpoints, until an error. Each checkpoint's state is its
// LSN. It raises durable to the last LSN whose transaction must survive a crash.
func (h history) play(f *fixture, rng *rand.Rand, durable *atomic.Int64) error {
	var whole, earlier LSN
	for i, payload := range h.payloads {
		lsn, err := f.tryAdd(payload, h.ends[i])
		if err != nil {
			return err
		}
		if h.ends[i] {
			whole = lsn
		}
		switch rng.IntN(12) {
		case 0:
			if err := f.Checkpoint(f.t.Context(), earlier, fmt.Append(nil, earlier)); err != nil {
				return err
			}
			earlier = whole
			durable.Store(int64(whole))
		case 1:
			settle()
		case 2, 3, 4:
			time.Sleep(2 * groupPause)
		}
	}
	return nil
}

// reached checks that f's replay is a prefix of the history, and returns the end of its last whole transaction.
func (h history) reached(f *fixture) int64 {
	f.t.Helper()
	var checkpointed int
	if f.state != nil {
		var err error
		checkpointed, err = strconv.Atoi(string(f.state))
		must(f.t, err)
	}
	whole := checkpointed
	for i, lsn := range f.lsns {
		if at := checkpointed + i; lsn != LSN(at+1) || !bytes.Equal(f.payloads[i], h.payloads[at]) {
			f.t.Fatalf("after checkpoint %d, record %d of %v is not the history's", checkpointed, lsn, f.lsns)
		}
		if h.ends[lsn-1] {
			whole = int(lsn)
		}
	}
	return int64(whole)
}

// checkRecovery replays fs, appends a transaction, crashes and replays again. The second replay must give
// the whole transactions of the first and then the new one. It returns the first.
func (h history) checkRecovery(t testing.TB, fs *vfs.MemFS) (whole int64, damage error) {
	t.Helper()
	first := open(t, fs, 0, Options{})
	whole = h.reached(first)
	first.add("new.")
	settle()
	second := reopen(t, fs.CrashClone(vfs.CrashCloneCfg{}))
	must(t, first.shut())

	second.expectDamage(false)
	var want []string
	for i, lsn := range first.lsns {
		if int64(lsn) <= whole {
			want = append(want, string(first.payloads[i]))
		}
	}
	second.expect(append(want, "new.")...)
	if !bytes.Equal(first.state, second.state) {
		t.Fatalf("state was %q, then %q", first.state, second.state)
	}
	return whole, first.report.Damage
}

func list(t testing.TB, fs vfs.FS) []string {
	t.Helper()
	names, err := fs.List(walDir)
	must(t, err)
	slices.Sort(names)
	return names
}

func readFile(t testing.TB, fs vfs.FS, name string) []byte {
	t.Helper()
	f, err := fs.Open(fs.PathJoin(walDir, name))
	must(t, err)
	b, err := io.ReadAll(f)
	must(t, err)
	must(t, f.Close())
	return b
}

// writeFile leaves a segment unsynced, as a killed process does. A checkpoint is always synced.
func writeFile(t testing.TB, fs vfs.FS, name string, b []byte) {
	t.Helper()
	must(t, fs.MkdirAll(walDir, 0o700))
	f, err := fs.Create(fs.PathJoin(walDir, name), vfs.WriteCategoryUnspecified)
	must(t, err)
	_, err = f.Write(bytes.Clone(b))
	must(t, err)
	if name == checkpointName {
		must(t, f.Sync())
	}
	must(t, f.Close())
}

// scripted is a record of a segment that a test lays out itself.
type scripted struct {
	lsn, safe LSN
	text      string
}

func layOut(number uint64, records ...scripted) []byte {
	b := fileHeader{version: formatVersion}.appendTo(nil)
	for _, r := range records {
		h := frameHeader{kind: kindRecord, crc: checksum([]byte(r.text)), length: int64(len(r.text)), lsn: r.lsn, safe: r.safe}
		if strings.HasSuffix(r.text, ".") {
			h.kind |= endsTransaction
		}
		b = append(h.appendTo(b, place{number, int64(len(b))}), r.text...)
	}
	return b
}
