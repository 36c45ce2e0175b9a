package file

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func newJournal(t *testing.T) *journal {
	j := &journal{path: filepath.Join(t.TempDir(), "journal")}
	t.Cleanup(func() { must(t, j.close()) })
	return j
}

func put(checkpoints ...sink.Checkpoint) update { return update{checkpoints: checkpoints} }

func wantJournal(t *testing.T, path, want string) {
	t.Helper()
	read, err := readJournal(path)
	must(t, err)
	wantPositions(t, read.durable.Stored().Checkpoints, want)
}

func TestJournalCutAnywhereKeepsWholeGroups(t *testing.T) {
	j, a, b := newJournal(t), newTable("a"), newTable("b")
	must(t, j.write(put(checkpointAt(a, "1"))))
	first := len(readFile(t, j.path))
	must(t, j.write(put(checkpointAt(a, "2"), checkpointAt(b, "2"))))
	wantJournal(t, j.path, "a=2 b=2")
	content, cut := readFile(t, j.path), j.path+".cut"
	for length := range content {
		must(t, os.WriteFile(cut, content[:length], 0o600))
		if length >= first {
			wantJournal(t, cut, "a=1")
		} else if _, err := readJournal(cut); err == nil {
			t.Fatalf("a first group cut to %d bytes was accepted", length)
		}
	}

	resumed, err := readJournal(cut)
	must(t, err)
	must(t, errors.Join(resumed.write(put(checkpointAt(b, "3"))), resumed.close()))
	wantJournal(t, cut, "a=1 b=3")
}

func TestJournalRefusesDamageAndLaterFormats(t *testing.T) {
	j, table := newJournal(t), newTable("t")
	for _, position := range []string{"one", "two", "three"} {
		must(t, j.write(put(checkpointAt(table, position))))
	}
	content := readFile(t, j.path)
	for old, want := range map[string]string{
		"two": "damaged; restore it", "tailrace check": "damaged; restore it",
		"checkpoints 1": "has format 10 and this Tailrace reads format 1; run the release that wrote it",
	} {
		must(t, os.WriteFile(j.path, bytes.Replace(content, []byte(old), []byte(old+"0"), 1), 0o600))
		if _, err := readJournal(j.path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestJournalStaysSmall(t *testing.T) {
	j, table := newJournal(t), newTable("t")
	position := strings.Repeat("x", journalSlack/4)
	for i := range 20 {
		must(t, j.write(put(checkpointAt(table, position+strconv.Itoa(i)))))
	}
	wantJournal(t, j.path, "t="+position+"19")
	content := readFile(t, j.path)
	if definitions := bytes.Count(content, []byte("definition ")); len(content) > 2*journalSlack || definitions != 1 {
		t.Errorf("got %d bytes with %d definitions", len(content), definitions)
	}
}

func TestJournalMakesUpForAFailedWrite(t *testing.T) {
	j, a, b := newJournal(t), newTable("a"), newTable("b")
	must(t, j.write(put(checkpointAt(a, "1"))))
	must(t, j.file.Close())
	if err := j.write(put(checkpointAt(b, "2"))); err == nil {
		t.Fatal("a write to a closed file succeeded")
	}
	must(t, j.write(update{}))
	wantJournal(t, j.path, "a=1 b=2")
}
