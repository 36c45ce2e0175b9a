package file

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const outputName = "out/changes.jsonl"

func newSink(t *testing.T, dir string) *fileSink {
	uri := config.URI{Scheme: config.SchemeFile, Path: filepath.Join(dir, outputName)}
	s, err := New(&config.Changefeed{Name: "../feed", Sink: config.Sink{URI: uri}}, filepath.Join(dir, "data"), zap.NewNop())
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s.(*fileSink)
}

func open(t *testing.T, dir string) (*fileSink, sink.Stored) {
	t.Helper()
	s := newSink(t, dir)
	stored, err := s.Load(t.Context())
	must(t, err)
	return s, stored
}

// crash returns a copy of the files as they are.
func crash(t *testing.T, dir string) string {
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func newTable(name string) *change.Table {
	return &change.Table{Name: change.Name{Schema: "db", Table: name}, Key: []int{0}, Columns: []change.Column{{Name: "id", Type: change.VarChar}}}
}

func image(id string) change.Image { return change.Image(nil).AppendValue([]byte(id)) }

func checkpointAt(table *change.Table, position string) sink.Checkpoint {
	return sink.Checkpoint{Name: table.Name, Table: table, Progress: sink.Progress{Phase: sink.Replicating, Position: change.SourcePosition(position)}}
}

// insert writes a row for each ID, and commits with the last one as the position.
func insert(ctx context.Context, s sink.Sink, table *change.Table, ids ...string) error {
	acknowledged := false
	batch := &change.Batch{Acknowledge: func() { acknowledged = true }}
	for _, id := range ids {
		batch.Rows = append(batch.Rows, change.Row{Table: table, Txn: &change.Txn{}, Op: change.Insert, After: image(id)})
	}
	w := s.Begin(sink.Group{})
	err := w.Write(ctx, batch)
	if !acknowledged {
		return errors.New("the batch was not acknowledged")
	}
	if err != nil {
		w.Abort()
		return err
	}
	return w.Commit(ctx, []sink.Checkpoint{checkpointAt(table, ids[len(ids)-1])})
}

// summarize gives each line's operation and new ID.
func summarize(t *testing.T, content []byte) (changes []string) {
	t.Helper()
	for line := range bytes.Lines(content) {
		var message struct {
			Op    string
			After struct{ ID string }
		}
		if err := json.Unmarshal(line, &message); err != nil || line[len(line)-1] != '\n' {
			t.Fatalf("line %.200q: %v", line, err)
		}
		changes = append(changes, message.Op+message.After.ID)
	}
	return changes
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func wantChanges(t *testing.T, dir, want string) {
	t.Helper()
	if got := strings.Join(summarize(t, readFile(t, filepath.Join(dir, outputName))), " "); got != want {
		t.Fatalf("got changes %.200q, want %.200q", got, want)
	}
}

func wantPositions(t *testing.T, checkpoints []sink.Checkpoint, want string) {
	t.Helper()
	var got []string
	for _, checkpoint := range checkpoints {
		got = append(got, checkpoint.Name.Table+"="+string(checkpoint.Position))
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("got checkpoints %q, want %q", got, want)
	}
}

func TestKeyChangeAndTruncate(t *testing.T) {
	ctx, dir, table := t.Context(), t.TempDir(), newTable("t")
	s, _ := open(t, dir)
	w := s.Begin(sink.Group{})
	must(t, w.Write(ctx, &change.Batch{Acknowledge: func() {}, Rows: []change.Row{
		{Table: table, Txn: &change.Txn{}, Op: change.Update, Before: image("1"), After: image("2")},
	}}))
	must(t, w.Commit(ctx, nil))
	for _, kind := range []change.DDLKind{change.AlterTable, change.TruncateTable} {
		ddl := &change.DDL{Kind: kind, Effects: []change.Effect{{Name: table.Name, Exists: true, Table: table}, {Name: newTable("child").Name, Bystander: true}}}
		must(t, s.Apply(ctx, sink.SchemaChange{DDL: ddl, Replay: true}, []sink.Checkpoint{checkpointAt(table, "ddl")}))
	}
	wantChanges(t, dir, "d c2 t")
	checkpoints, err := s.Recover(ctx, []change.Name{table.Name, newTable("other").Name})
	must(t, err)
	wantPositions(t, checkpoints, "t=ddl")
}

func TestConcurrentWritersKeepLinesWholeAndInOrder(t *testing.T) {
	const writers, rows = 20, 1500
	dir := t.TempDir()
	s, _ := open(t, dir)
	var group errgroup.Group
	for n := range writers {
		group.Go(func() error {
			ids := make([]string, rows)
			for i := range ids {
				ids[i] = strconv.Itoa(n) + " " + strconv.Itoa(i)
			}
			return insert(t.Context(), s, newTable(strconv.Itoa(n)), ids...)
		})
	}
	must(t, group.Wait())
	changes, seen := summarize(t, readFile(t, s.path)), make(map[string]int)
	for _, got := range changes {
		writer, number, _ := strings.Cut(got, " ")
		if number != strconv.Itoa(seen[writer]) {
			t.Fatalf("got %s after %d rows", got, seen[writer])
		}
		seen[writer]++
	}
	if len(changes) != writers*rows {
		t.Errorf("got %d lines", len(changes))
	}
}

func TestResume(t *testing.T) {
	ctx, dir, a, b, c := t.Context(), t.TempDir(), newTable("a"), newTable("b"), newTable("c")
	s, _ := open(t, dir)
	mark := sink.Mark{Position: "m", Listed: []string{"db.*"}}
	must(t, insert(ctx, s, a, "1"))
	must(t, insert(ctx, s, b, "2"))
	must(t, s.SaveMark(ctx, mark))
	must(t, s.Forget(ctx, []change.Name{b.Name}))
	must(t, insert(ctx, s, a, "3"))
	must(t, insert(ctx, s, c, "4"))
	want := sink.Stored{Mark: &mark, Checkpoints: []sink.Checkpoint{checkpointAt(a, "3"), checkpointAt(c, "4")}}
	if stored, err := s.Load(ctx); !reflect.DeepEqual(stored, want) {
		t.Fatalf("got %+v, %v", stored, err)
	}
	must(t, insert(ctx, s, c, "5"))
	must(t, s.Close())
	want.Checkpoints[1].Position = "5"
	if _, stored := open(t, dir); !reflect.DeepEqual(stored, want) {
		t.Fatalf("got %+v", stored)
	}
	wantChanges(t, dir, "c1 c2 c3 c4 c5")
	if filepath.Dir(s.journalPath) != filepath.Join(dir, "data", "checkpoints") {
		t.Errorf("the checkpoints are in %s", s.journalPath)
	}
}

func TestTornLineIsTrimmed(t *testing.T) {
	const whole = `{"op":"c","after":{"id":"1"}}` + "\n"
	for content, want := range map[string]string{
		whole + `{"bef`: "c1 c2",
		whole + `{"` + strings.Repeat("x", 200_000): "c1 c2",
		whole + "\x00\x00":                          "c1 c2",
		`{"bef`:                                     "c2",
		whole + "somebody's notes":                  "",
	} {
		dir := t.TempDir()
		s := newSink(t, dir)
		must(t, makeDir(filepath.Dir(s.path)))
		must(t, os.WriteFile(s.path, []byte(content), 0o600))
		_, err := s.Load(t.Context())
		if want == "" {
			if err == nil || string(readFile(t, s.path)) != content {
				t.Errorf("a file that is not ours was accepted or changed: %v", err)
			}
			continue
		}
		must(t, err)
		must(t, insert(t.Context(), s, newTable("t"), "2"))
		wantChanges(t, dir, want)
	}
}

// faultyDevice fails when told to.
type faultyDevice struct {
	device
	fullAfter     int // bytes of the next write; 0 for never
	cannotShrink  bool
	cannotSync    atomic.Bool
	syncs         atomic.Int32
	beforeSyncing func()
}

var errDevice = errors.New("no space left")

func injectFaults(s *fileSink) *faultyDevice {
	faulty := &faultyDevice{device: s.output.device, beforeSyncing: func() {}}
	s.output.device = faulty
	return faulty
}

func (d *faultyDevice) Write(data []byte) (int, error) {
	if d.fullAfter == 0 {
		return d.device.Write(data)
	}
	written, err := d.device.Write(data[:d.fullAfter])
	d.fullAfter = 0
	return written, errors.Join(errDevice, err)
}

func (d *faultyDevice) Truncate(size int64) error {
	if d.cannotShrink {
		return errDevice
	}
	return d.device.Truncate(size)
}

func (d *faultyDevice) Sync() error {
	d.beforeSyncing()
	d.syncs.Add(1)
	if d.cannotSync.Swap(false) {
		return errDevice
	}
	return d.device.Sync()
}

func TestPartialWriteLeavesNoTornLine(t *testing.T) {
	for cannotShrink, want := range map[bool]string{false: "c1 c2 c5", true: "c1 c2 c3 c5"} {
		ctx, dir, table := t.Context(), t.TempDir(), newTable("t")
		s, _ := open(t, dir)
		faulty := injectFaults(s)
		must(t, insert(ctx, s, table, "1"))
		faulty.fullAfter, faulty.cannotShrink = len(readFile(t, s.path))+50, cannotShrink
		if err := insert(ctx, s, table, "2", "3", "4"); !errors.Is(err, errDevice) {
			t.Fatalf("got %v", err)
		}
		checkpoints, err := s.Recover(ctx, []change.Name{table.Name})
		must(t, err)
		wantPositions(t, checkpoints, "t=1")
		must(t, insert(ctx, s, table, "5"))
		wantChanges(t, dir, want)
	}
}

func TestCommitsShareABackgroundSyncThatPrecedesTheirCheckpoint(t *testing.T) {
	dir, table := t.TempDir(), newTable("t")
	s, _ := open(t, dir)
	faulty := injectFaults(s)
	syncing, proceed := make(chan struct{}, 2), make(chan struct{})
	faulty.beforeSyncing = func() {
		syncing <- struct{}{}
		<-proceed
	}
	must(t, insert(t.Context(), s, table, "0"))
	<-syncing
	for i := range 100 {
		must(t, insert(t.Context(), s, table, strconv.Itoa(i)))
	}
	_, stored := open(t, crash(t, dir))
	close(proceed)
	wantPositions(t, stored.Checkpoints, "")

	must(t, s.SaveMark(t.Context(), sink.Mark{Position: "m"}))
	_, stored = open(t, crash(t, dir))
	wantPositions(t, stored.Checkpoints, "t=99")
	if got := faulty.syncs.Load(); got != 2 {
		t.Errorf("got %d syncs", got)
	}
}

func TestFailedSyncRewinds(t *testing.T) {
	ctx, table := t.Context(), newTable("t")
	s, _ := open(t, t.TempDir())
	faulty := injectFaults(s)
	must(t, insert(ctx, s, table, "1"))
	must(t, s.SaveMark(ctx, sink.Mark{Position: "1"}))
	faulty.cannotSync.Store(true)
	_ = insert(ctx, s, table, "2") // fails only if the sync comes first
	for _, err := range []error{s.SaveMark(ctx, sink.Mark{Position: "2"}), insert(ctx, s, table, "3")} {
		if !errors.Is(err, sink.ErrRewound) {
			t.Fatalf("got %v, want ErrRewound", err)
		}
	}
	stored, err := s.Load(ctx)
	must(t, err)
	wantPositions(t, stored.Checkpoints, "t=1")
	must(t, insert(ctx, s, table, "2"))
}

func TestStdoutThatNobodyReads(t *testing.T) {
	reader, pipe, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	s, err := New(&config.Changefeed{Name: "feed", Sink: config.Sink{URI: config.URI{Scheme: config.SchemeStdout}}}, t.TempDir(), zap.NewNop())
	must(t, err)
	stdout := os.Stdout
	os.Stdout = pipe
	_, err = s.Load(t.Context())
	os.Stdout = stdout
	must(t, err)

	table, large := newTable("t"), strings.Repeat("x", 2*pieceCapacity)
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if err := insert(ctx, s, table, large); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	var content bytes.Buffer
	var reading errgroup.Group
	reading.Go(func() error {
		_, err := content.ReadFrom(reader)
		return err
	})
	must(t, insert(t.Context(), s, table, "2"))
	must(t, errors.Join(s.Close(), pipe.Close(), reading.Wait()))
	if got := summarize(t, content.Bytes()); len(got) != 2 || got[0] != "c"+large || got[1] != "c2" {
		t.Errorf("got %.20q", got)
	}
}
