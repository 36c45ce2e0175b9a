package e2e

import (
	"os"
	"path/filepath"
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
