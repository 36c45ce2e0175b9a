package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// cutInHalf truncates the files in data-dir that match a pattern, of which there must be one.
func (p *tailrace) cutInHalf(pattern string) {
	p.t.Helper()
	paths, err := filepath.Glob(filepath.Join(p.dataDir(), pattern))
	if must(p.t, err); len(paths) == 0 {
		p.t.Fatalf("data-dir has no %s", pattern)
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		must(p.t, err)
		must(p.t, os.Truncate(path, info.Size()/2))
	}
}

func TestSorterFilesCutShortAreReadFromTheSourceAgain(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	p := l.tailrace(nil, l.mysqlFeed())
	p.catchUp()
	l.onSource("INSERT INTO t VALUES (2)")
	p.cutInHalf("sorter/*.sst")
	p.catchUp()
	requireMentions(t, p.log(), "the sorter's files are damaged")
	l.requireEqual()
}

func TestDamageToTheOnlyCopyIsAGapThatResyncMends(t *testing.T) {
	for name, c := range map[string]struct{ files, warning string }{
		"sorter": {"sorter/*.sst", "the sorter's files are damaged"},
		"wal":    {"wal/main/checkpoint", "the wal is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newPostgresLab(t)
			p, f, proxy := l.startFollowingWAL()
			mend := l.cutOff(proxy)
			l.awaitSlotPast(l.writeAndMark("INSERT INTO t VALUES (1)"))
			p.stop() // which moves the backlog into the sorter's files
			p.cutInHalf(c.files)
			mend()

			p.start()
			requireMentions(t, p.awaitState(f, "t", "stopped").Error, "are lost", "damaged", "tailrace resync")
			_, warning, _ := strings.Cut(p.log(), c.warning)
			warning, _, _ = strings.Cut(warning, "\n")
			requireMentions(t, warning, "slot-follows: wal", "tailrace resync")
			l.requireResyncMends(p, f)
		})
	}
}
