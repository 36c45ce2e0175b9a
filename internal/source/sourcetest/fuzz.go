package sourcetest

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// FuzzPosition checks that whatever the driver reads as a position comes back the same once it is stored.
func FuzzPosition(f *testing.F, driver source.Driver, seeds ...string) {
	for _, text := range seeds {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		defer allocation.Watch(t, len(text))()
		p, err := driver.Parse(change.SourcePosition(text))
		if err != nil {
			return
		}
		again, err := driver.Parse(p.Position())
		if err != nil || again.Position() != p.Position() || !again.Contains(p) || !p.Contains(again) {
			t.Errorf("%q is stored as %q, which reads as %v, %v", text, p.Position(), again, err)
		}
	})
}
