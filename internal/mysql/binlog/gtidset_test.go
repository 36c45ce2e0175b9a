package binlog

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const someUUID = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

func TestGTIDSetText(t *testing.T) {
	set, err := ParseGTIDSet(strings.ToUpper(someUUID) + ":7:1-3:Tag:2:4,\n" + someUUID + ":4")
	if want := someUUID + ":1-4:7," + someUUID + ":tag:2:4"; err != nil || set.String() != want {
		t.Errorf("got %v, %v; want %s", set, err, want)
	}
	for _, suffix := range []string{"", ":", ":0", ":3-2", ":tag", ":1:tag", ":1-", ":9223372036854775808", ":1'", "0:1"} {
		if set, err := ParseGTIDSet(someUUID + suffix); err == nil {
			t.Errorf("%q became %s", suffix, set)
		}
	}
}

func TestGTIDSetAgainstAMap(t *testing.T) {
	type gtid struct {
		domain   string
		sequence uint64
	}
	gtids := rapid.SliceOf(rapid.Custom(func(t *rapid.T) gtid {
		return gtid{rapid.SampledFrom([]string{someUUID, someUUID + ":t"}).Draw(t, "domain"), rapid.Uint64Range(1, 9).Draw(t, "number")}
	}))
	rapid.Check(t, func(t *rapid.T) {
		set, other, model := new(GTIDSet), new(GTIDSet), map[gtid]bool{}
		for _, g := range gtids.Draw(t, "set") {
			set.Add(g.domain, g.sequence)
			model[g] = true
		}
		text, grown, contained := set.String(), set.Clone(), true
		for _, g := range gtids.Draw(t, "other") {
			other.Add(g.domain, g.sequence)
			grown.Add(g.domain, g.sequence)
			if contained = contained && model[g]; set.Has(g.domain, g.sequence) != model[g] {
				t.Fatalf("%s has %v: want %t", set, g, model[g])
			}
		}
		if set.Contains(other) != contained || !grown.Contains(other) || !grown.Contains(set) {
			t.Fatalf("%s, %s and their union %s disagree", set, other, grown)
		}
		if decoded, err := ParsePreviousGTIDs(set.encode()); err != nil || decoded.String() != text {
			t.Fatalf("%s became %v, %v", text, decoded, err)
		}
	})
}
