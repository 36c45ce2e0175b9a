package mysqljson

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestFindEditTakesTheSmallestMember(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{`{"a": 1, "b": 2}`, `{"a": 1, "b": 23}`, `$."b" 23`},
		{`{"a": 12, "b": 2}`, `{"a": 1, "b": 2}`, `$."a" 1`},
		{`[0, {"x": [1, "],"]}]`, `[0, {"x": [1, "],\""]}]`, `$[1]."x"[1] "],\""`},
		{`{"a": [1, 1], "b": 2}`, `{"a": [1, 1, 1], "b": 2}`, `$."a" [1, 1, 1]`},
		{`{"a": [1, 2], "b": 2}`, `{"a": [3, 4], "b": 2}`, `$."a" [3, 4]`},
		{`{"a": [1], "b": 2}`, `{"a": [], "b": 2}`, `$."a" []`},
		{`{"a": [], "b": 2}`, `{"a": [1], "b": 2}`, `$."a" [1]`},
		{`{"a": {"k": 1}}`, `{"a": {"l": 1}}`, `$."a" {"l": 1}`},
		{`{"a": {"k\"": 1}}`, `{"a": {"k\"": null}}`, `$."a" {"k\"": null}`},
		{`{"a": {}}`, `{"a": []}`, `$."a" []`},
		{`{"a": 1, "b": 2}`, `{"a": 2, "b": 3}`, ""},
		{`[1]`, `[0.9999999999999999]`, ""},
		{`1`, `2`, ""},
		{"\x00" + sampleDocument, `{"a": [1, "x", 2.5]}`, ""},
	} {
		got := ""
		if path, member, ok := FindEdit(nil, []byte(c.before), []byte(c.after)); ok {
			got = fmt.Sprintf("%s %s", path, member)
		}
		if got != c.want {
			t.Errorf("%s to %s: got %q, want %q", c.before, c.after, got, c.want)
		}
	}
}

func TestFoundEditsRebuildTheDocument(t *testing.T) {
	s, g, found := newSession(t), newGenerator(), 0
	for range 300 {
		before, text := s.store(g.container(4, false))
		var decoded any
		must(t, json.Unmarshal([]byte(text), &decoded))
		old := appended(t, AppendValue, before)
		rebuilt := string(appended(t, AppendSQL, old))
		after, want := s.store(fmt.Sprintf("JSON_SET(%s, %s, %s)", rebuilt, quote("$"+g.path(decoded)), g.value(1, false)))
		path, member, ok := FindEdit(nil, old, appended(t, AppendValue, after))
		if !ok {
			continue
		}
		found++
		edited, got := s.store(fmt.Sprintf("JSON_REPLACE(%s, %s, CAST(%s AS JSON))", rebuilt, quote(string(path)), quote(string(member))))
		wantSame(t, text, got, want)
		wantSame(t, text, innerTypes(t, edited), innerTypes(t, after))
	}
	if found < 50 {
		t.Errorf("only %d edits were found", found)
	}
}

func FuzzFindEdit(f *testing.F) {
	f.Add([]byte(`[0, {"x": [1, "],"]}]`), []byte(`[0, {"x": [2, "],"]}]`))
	f.Fuzz(func(t *testing.T, before, after []byte) {
		if _, member, ok := FindEdit(nil, before, after); ok && len(member) >= len(after) {
			t.Errorf("%q is no part of %q", member, after)
		}
	})
}
