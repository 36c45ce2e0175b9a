package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/base/spelling"
)

// section is a map with fixed keys.
type section struct {
	value
	misspelt []string // known keys that an unknown one was taken for
}

// section reports the keys of v that are not known. Those that start with
// "x-" are free, as a place for anchors.
func (v value) section(known ...string) (section, bool) {
	if !v.is(mapNode, "needs indented keys below it, such as "+known[0]+":") {
		return section{}, false
	}
	s := section{value: v}
	for _, e := range v.node.entries {
		if slices.Contains(known, e.key) || strings.HasPrefix(e.key, "x-") {
			continue
		}
		v.report.add(e.line, "unknown key %s in %s; %s", v.report.quote(e.line, e.key), v.key, suggest(e.key, known))
		if meant, ok := spelling.Nearest(e.key, known); ok {
			s.misspelt = append(s.misspelt, meant)
		}
	}
	return s, true
}

// optional returns the value of key, which is absent if the key is.
func (s section) optional(key string) value {
	e, _ := s.node.find(key)
	return value{node: e.value, key: key, line: e.line, report: s.report}
}

func (s section) required(key, example string) value {
	v := s.optional(key)
	if !v.present() && !slices.Contains(s.misspelt, key) {
		s.report.add(s.line, "%s has no %s; add %s", s.key, key, example)
	}
	return v
}

// within returns the value at a path of keys, which is not present if any of them is missing.
func within(v value, path ...string) value {
	for _, key := range path {
		if !v.present() || v.node.kind != mapNode {
			return value{report: v.report}
		}
		v = section{value: v}.optional(key)
	}
	return v
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// named returns the entries of a map whose keys the user chooses.
func (v value) named(noun string) []value {
	if !v.is(mapNode, "needs the name of each "+noun+" as an indented key below it") {
		return nil
	}
	if len(v.node.entries) == 0 {
		v.fail("is empty; add a %s", noun)
	}
	var values []value
	for _, e := range v.node.entries {
		key := e.key
		if !validName.MatchString(key) {
			v.report.add(e.line, "%s name %s is not valid; use 1 to 64 letters, digits, - and _", noun, v.report.quote(e.line, key))
			key = "this " + noun
		}
		values = append(values, value{node: e.value, key: key, line: e.line, report: v.report})
	}
	return values
}
