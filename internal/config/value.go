package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// value is what a key holds. Its readers report a problem and return the
// default, so that reading goes on and finds the other problems too.
type value struct {
	node   *node // nil if the key is absent
	key    string
	line   int
	report *report
}

func (v value) present() bool { return v.node != nil }

func (v value) fail(format string, args ...any) {
	v.report.add(v.line, "%s: %s", v.key, fmt.Sprintf(format, args...))
}

// shown gives a scalar for a message as it is written, since a variable may hold a secret.
func (v value) shown() string { return v.report.quote(v.node.line, v.node.text) }

// is reports the complaint if v is present but of another kind.
func (v value) is(kind nodeKind, complaint string) bool {
	if v.present() && v.node.kind != kind && v.node.kind != brokenNode {
		v.fail("%s", complaint)
	}
	return v.present() && v.node.kind == kind
}

// expanded returns a scalar that is not empty.
func (v value) expanded() (expansion, bool) {
	if v.present() && v.node.kind == nullNode {
		v.fail("has no value; give one, or remove the key")
		return expansion{}, false
	}
	if !v.is(scalarNode, "takes one value, not a list or a map; put quotes around a value that holds [, { or a colon") {
		return expansion{}, false
	}
	if strings.ContainsRune(v.node.text, utf8.RuneError) {
		v.fail("holds bytes that are not UTF-8; save the file as UTF-8")
		return expansion{}, false
	}
	e, errs := expand(v.node.text)
	for _, err := range errs {
		v.fail("%v", err)
	}
	if e = e.trimSpace(); len(errs) == 0 && e.text == "" {
		v.fail("%s is empty; give a value, or remove the key", v.shown())
	}
	return e, len(errs) == 0 && e.text != ""
}

func (v value) text() (string, bool) {
	e, ok := v.expanded()
	return e.text, ok
}

// list returns the items of a list, or a lone value as the only item.
func (v value) list() []value {
	if !v.present() {
		return nil
	}
	if v.node.kind != listNode {
		return []value{v}
	}
	items := make([]value, len(v.node.items))
	for i, item := range v.node.items {
		items[i] = value{node: item, key: v.key, line: item.line, report: v.report}
	}
	return items
}

func (v value) boolean(fallback bool) bool {
	text, ok := v.text()
	if !ok {
		return fallback
	}
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	}
	v.fail("%s is not valid; use true or false", v.shown())
	return fallback
}

func (v value) integer(fallback, lowest, highest int) int {
	text, ok := v.text()
	if !ok {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < lowest || n > highest {
		v.fail("%s is not valid; use a whole number from %d to %d", v.shown(), lowest, highest)
		return fallback
	}
	return n
}

// choice returns one of choices, the first by default.
func (v value) choice(choices []string) string {
	text, ok := v.text()
	switch text = strings.ToLower(text); {
	case !ok:
	case slices.Contains(choices, text):
		return text
	default:
		v.fail("%s is not valid; %s", v.shown(), suggest(text, choices))
	}
	return choices[0]
}
