package simulation

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// breakage is a deliberate bug in the product, which the random histories must catch.
type breakage struct {
	invariant   string
	file        string // from the module's root
	sound, with string
	// failure matches what the simulation may then say, so that no accident passes for a catch.
	failure string
}

var breakages = []breakage{
	{
		"a change takes effect once", "source/subscription.go",
		"if p.ahead != nil && p.ahead.Includes(txn) {", "if false {",
		`writes .* over|changes .* and finds|does not fit|is not defined as|cannot (create|alter|rename)|and the source has|lacks`,
	},
	{
		"changes keep their order", "source/scan.go",
		"cmp.Compare(a.Number, b.Number)", "cmp.Compare(b.Number, a.Number)",
		`row .* follows row`,
	},
	{
		"a transaction commits whole", "sink/streaming.go",
		"(w.split || !piece.Span.Open())", "true",
		`a write has \d+ of the \d+ rows`,
	},
	{
		"a copy takes no key back in time", "logtail/merger.go",
		"m.touched[entry.place] = true", "_ = entry",
		`writes .* over|and the source has`,
	},
	{
		"memory stays within its bound", "sorter/spill.go",
		"if s.quota.Used() <= s.quota.Limit() {", "if true {",
		`the share of stream counts \d+ bytes of`,
	},
	{
		"the quota ends at zero", "logtail/chunk.go",
		"c.quota.Force(cost)", "c.quota.Force(cost + 1)",
		`the share of copies counts \d+ bytes at rest`,
	},
}

// apply returns the file's path, and its text with the bug.
func (b breakage) apply(t *testing.T) (path, broken string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", b.file))
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Count(string(text), b.sound) != 1 {
		t.Fatalf("%s no longer has %q once; find another way to break %q", b.file, b.sound, b.invariant)
	}
	return path, strings.Replace(string(text), b.sound, b.with, 1)
}

// TestBreakagesAreCaught, which builds each, is a soak test. This one keeps it from going stale.
func TestBreakagesFitTheCode(t *testing.T) {
	for _, b := range breakages {
		b.apply(t)
	}
}
