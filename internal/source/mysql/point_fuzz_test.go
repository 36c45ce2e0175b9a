package mysql

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

func FuzzPosition(f *testing.F) {
	const server = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
	for _, text := range []string{
		"gtids=" + server + ":1-5:7:tag:1-9223372036854775806;server=" + server + ";at=binlog.000007:157",
		"domains=0-1-5,1-2-18446744073709551615;at=log.1:4", server + ":9-1", "0-1-5", "binlog.000007:157", "gtids=", "at=:", "",
	} {
		f.Add(text)
	}
	d := new(driver)
	f.Fuzz(func(t *testing.T, text string) {
		defer allocation.Watch(t, len(text))()
		p, err := d.Parse(change.SourcePosition(text))
		if err != nil {
			return
		}
		again, err := d.Parse(p.Position())
		if err != nil || again.Position() != p.Position() || !again.Contains(p) || !p.Contains(again) {
			t.Errorf("%q is stored as %q, which reads as %v, %v", text, p.Position(), again, err)
		}
	})
}
