package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const sampleArchiveRows = 200

// sampleLab has empty servers of its own, and the changefeeds that every sample was written by.
func sampleLab(t *testing.T) (l *lab, toMySQL, toFile feed) {
	l = newLabOn(t, ownServer(t, testenv.SourceOptions(), reader), ownServer(t, testenv.TargetOptions(), writer), "sample")
	toMySQL, toFile = l.mysqlFeed(), l.only(l.feedTo("file:changes.jsonl"), "orders")
	toMySQL.name, toFile.name = "to-mysql", "to-file"
	return l, toMySQL, toFile
}

// Each folder of testdata/samples is what a release left behind when it was killed: data-dir, and dumps of
// source and target. A sample is never changed. TestNewSample writes the next one.
func TestResumesFromSamples(t *testing.T) {
	t.Parallel()
	samples, err := filepath.Glob("testdata/samples/*")
	if must(t, err); len(samples) == 0 {
		t.Fatal("there is no sample")
	}
	for _, dir := range samples {
		t.Run(filepath.Base(dir), func(t *testing.T) { resumeFromSample(t, dir) })
	}
}

// The new source has no binlog of the backlog, which can thus come only from the sample's wal and sorter.
func resumeFromSample(t *testing.T, dir string) {
	l, toMySQL, toFile := sampleLab(t)
	for name, s := range map[string]*server{"source.sql": l.source, "target.sql": l.target} {
		dump, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		must(t, s.Script(t.Context(), "", string(dump)))
	}
	p := l.tailrace(nil, toMySQL, toFile)
	must(t, os.CopyFS(p.dataDir(), os.DirFS(filepath.Join(dir, "data"))))
	p.start()
	p.awaitState(toMySQL, "orders", "paused")
	p.awaitState(toFile, "orders", "paused")
	l.requireTargetIDs("orders", "1")

	l.onSource("INSERT INTO orders VALUES (4, 'after the sample', 4)")
	p.command("resume", toMySQL.name).require(0)
	p.command("resume", toFile.name).require(0)
	p.wait()
	l.requireEqual()
	if copied := p.metrics()[`tailrace_changefeed_rows_copied_total{changefeed="to-mysql"}`]; copied == 0 || copied >= sampleArchiveRows {
		t.Errorf("%v rows were copied, want only the rest of archive", copied)
	}
	var changes []string
	for _, e := range parseLines(t, p.read("changes.jsonl")) {
		changes = append(changes, fmt.Sprint(e.Op, e.After["id"]))
	}
	if got, want := strings.Join(changes, " "), "c2 u1 c3 c4"; got != want {
		t.Errorf("the file got %q, want %q", got, want)
	}

	p.stop()
	l.onTarget(`UPDATE tailrace.checkpoints SET progress = REGEXP_REPLACE(CONVERT(progress USING utf8mb4), '^\\{"version":[0-9]+', '{"version":999')`)
	p.start()
	requireMentions(t, p.awaitError(toMySQL, "sample.orders"), "format 999", "run the release that wrote it")
}
