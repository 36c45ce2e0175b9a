package mysql

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const someUUID = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

func mustParse(t *testing.T, text string) *point {
	t.Helper()
	p, err := parsePoint(text)
	must(t, err)
	return p
}

func TestPointText(t *testing.T) {
	full := "gtids=" + someUUID + ":1-5," + someUUID + ":tag:7;server=" + someUUID + ";at=my:bin.1000000:5000000000"
	for text, want := range map[string]string{
		full:                        full,
		"gtids=":                    "gtids=",
		"gtids=;server=" + someUUID: "gtids=;server=" + someUUID,
		someUUID + ":3:1-2":         "gtids=" + someUUID + ":1-3",
		"binlog.000007:157":         "at=binlog.000007:157",
	} {
		if got := mustParse(t, text).Position(); string(got) != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"", "now", "binlog.000007", "binlog.x:4", "binlog.1:3", ".1:4", someUUID, "server=x", "gtids=;x=1"} {
		if p, err := parsePoint(text); err == nil {
			t.Errorf("%q became %s", text, p.Position())
		}
	}
}

func TestPointOrder(t *testing.T) {
	for _, c := range []struct {
		point, other string
		want         bool
	}{
		{"b.000002:4", "b.000001:900", true},
		{"b.1000000:4", "b.999999:4", true},
		{"b.000001:100", "b.000001:100", true},
		{"b.000001:100", "b.000001:4294967297", false},
		{"b.000002:4", "c.000001:4", false},
		{"server=a;at=b.2:4", "server=z;at=b.1:4", false},
		{"gtids=" + someUUID + ":1-5;server=a;at=b.1:4", "gtids=" + someUUID + ":2-3;server=z;at=b.9:4", true},
		{"gtids=" + someUUID + ":1-5;at=b.9:4", "gtids=" + someUUID + ":6;at=b.1:4", false},
		{"gtids=;server=a;at=b.2:4", "server=a;at=b.1:4", true},
		{"gtids=", "b.1:4", false},
		{"b.1:4", "gtids=", false},
	} {
		if got := mustParse(t, c.point).Contains(mustParse(t, c.other)); got != c.want {
			t.Errorf("%s contains %s: got %t", c.point, c.other, got)
		}
	}

	p := mustParse(t, "gtids="+someUUID+":1-5;server=a;at=b.2:100")
	for txn, want := range map[change.Txn]bool{
		{Domain: someUUID, Sequence: 5, Server: "z"}:                         true,
		{Domain: someUUID, Sequence: 6, Server: "a", File: "b.1", Offset: 4}: false,
		{Server: "a", File: "b.2", Offset: 99}:                               true,
		{Server: "a", File: "b.2", Offset: 100}:                              false,
		{Server: "z", File: "b.1", Offset: 4}:                                false,
	} {
		if got := p.Includes(&txn); got != want {
			t.Errorf("%+v is included: got %t", txn, got)
		}
	}
}
