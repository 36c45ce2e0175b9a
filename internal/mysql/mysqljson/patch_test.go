package mysqljson

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// checkUpdate reports whether the server logged the update as edits.
func (s *session) checkUpdate(expression string) bool {
	s.t.Helper()
	before, diffs := s.update(expression)
	if diffs == nil {
		return false
	}
	value := appended(s.t, func(dst, diffs []byte) ([]byte, error) { return AppendPatched(dst, before, diffs) }, diffs)
	wantSame(s.t, expression, string(appended(s.t, AppendText, value)), s.text("SELECT j FROM docs"))

	s.exec("INSERT INTO docs SELECT j FROM docs; DELETE FROM docs LIMIT 1")
	const writeRows = 30
	after, _ := cutColumn(s.lastRows(writeRows)[2:])
	if whole := appended(s.t, AppendValue, after); whole[0] == change.TypedJSON && value[0] == change.TypedJSON {
		wantSame(s.t, expression, innerTypes(s.t, value[1:]), innerTypes(s.t, after))
	} else {
		wantSame(s.t, expression, string(value), string(whole))
	}
	return true
}

func TestEveryEditIsApplied(t *testing.T) {
	s := newSession(t)
	for _, padding := range []int{1000, 70000} {
		s.store(fmt.Sprintf(`JSON_OBJECT('pad', REPEAT('p', %d), 'x', 'xxxxxxxx', 'y', 'yyyyyyyy', 'odd.key "q"', 'kkkk',
			'list', JSON_ARRAY(1, 2, 3, 4), 'in', JSON_OBJECT('deep', 'dddddddd'))`, padding))
		for _, expression := range []string{
			`JSON_SET(j, '$.x', 'two', '$.y', 'edits', '$.in.deep', NULL)`,
			`JSON_REMOVE(j, '$.list[0]', '$.list[1]', '$.y')`,
			`JSON_REPLACE(j, '$."odd.key \\"q\\""', 'hit')`,
			`JSON_SET(j, '$.fresh', 1e0, '$.list[9]', 5, '$.a', 70000)`,
			`JSON_SET(j, '$.list[last]', 40, '$.list[last-1]', -30)`,
			`JSON_SET(j, '$.x', 19.90, '$.when', TIMESTAMP'2030-01-01 00:00:00')`,
			`JSON_REMOVE(JSON_SET(j, '$.x', REPEAT('z', 300)), '$.when', '$.in')`,
		} {
			if !s.checkUpdate(expression) {
				t.Errorf("%s was not logged as edits", expression)
			}
		}
	}
}

func TestRandomEdits(t *testing.T) {
	s, g, partial := newSession(t), newGenerator(), 0
	for round := range 80 {
		typed := round%2 == 0
		s.store(fmt.Sprintf("JSON_OBJECT('pad', REPEAT('p', 5000), 'doc', %s)", g.container(4, typed)))
		for range 8 {
			var decoded map[string]any
			must(t, json.Unmarshal([]byte(s.text("SELECT j FROM docs")), &decoded))
			expression := "j"
			for range 1 + g.IntN(4) {
				path := quote("$.doc" + g.path(decoded["doc"]))
				if g.IntN(4) == 0 {
					expression = fmt.Sprintf("JSON_REMOVE(%s, %s)", expression, path)
				} else {
					function := []string{"JSON_SET", "JSON_REPLACE"}[g.IntN(2)]
					expression = fmt.Sprintf("%s(%s, %s, %s)", function, expression, path, g.value(1, typed))
				}
			}
			if s.checkUpdate(expression) {
				partial++
			}
		}
	}
	if partial < 200 {
		t.Errorf("only %d updates were logged as edits", partial)
	}
}

func TestEditsThatDoNotFitAreRefused(t *testing.T) {
	before, _ := newSession(t).store(`'{"a": [1]}'`)
	const null = "\x02\x04\x00"
	for diffs, want := range map[string]error{
		"\x00\x03$.b" + null:      errNoSuchPlace,
		"\x01\x03$.a" + null:      errNoSuchPlace,
		"\x02\x06$.a[1]":          errNoSuchPlace,
		"\x02\x05$.a.b":           errNoSuchPlace,
		"\x02\x01$":               errNoSuchPlace,
		"\x02\x06$.a[*]":          errBadPath,
		"\x03\x03$.a" + null:      errDamagedEdit,
		"\x00\x03$.a":             errDamagedEdit,
		"\x02\x03$.a\x02\xfe\xff": errDamagedEdit,
		"\x00\x03$.a\x02\x0c\x7f": errDamaged,
	} {
		if out, err := AppendPatched([]byte("kept"), before, []byte(diffs)); !errors.Is(err, want) || string(out) != "kept" {
			t.Errorf("%q: got %q and %v, want %v", diffs, out, err, want)
		}
	}
}
