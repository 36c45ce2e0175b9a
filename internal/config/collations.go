package config

import (
	"regexp"
	"strings"
)

var collationName = regexp.MustCompile(`^[a-z0-9]{1,32}_[a-z0-9_]{1,63}$`)

// readCollations returns nil if there are none.
func readCollations(v value) map[string]string {
	if !v.is(mapNode, "needs indented pairs below it, such as utf8mb4_0900_ai_ci: utf8mb4_uca1400_nopad_ai_ci") {
		return nil
	}
	mapping := map[string]string{}
	for _, e := range v.node.entries {
		pair := value{node: e.value, key: v.key, line: e.line, report: v.report}
		text, ok := pair.text()
		if !ok {
			continue
		}
		from, to := canonicalCollation(e.key), canonicalCollation(text)
		fromCharset, _, _ := strings.Cut(from, "_")
		_, mappedTwice := mapping[from]
		switch {
		case !collationName.MatchString(from):
			pair.fail("%s is not the full name of a collation, such as utf8mb4_0900_ai_ci", v.report.quote(e.line, e.key))
		case !collationName.MatchString(to):
			pair.fail("%s is not the full name of a collation, such as utf8mb4_unicode_520_ci", pair.shown())
		case !strings.HasPrefix(to, fromCharset+"_"):
			pair.fail("%s has another character set, and would change stored values; use a collation of %s", pair.shown(), fromCharset)
		case mappedTwice:
			pair.fail("%s is mapped twice; keep one", from)
		case from != to:
			mapping[from] = to
		}
	}
	for _, e := range v.node.entries {
		if to := mapping[canonicalCollation(e.key)]; mapping[to] != "" {
			v.report.add(e.line, "%s: %s is mapped to a collation that is itself mapped; name the final one", v.key, canonicalCollation(e.key))
		}
	}
	return mapping
}

// canonicalCollation returns the name that servers show.
func canonicalCollation(name string) string {
	name = strings.ToLower(name)
	if rest, ok := strings.CutPrefix(name, "utf8_"); ok {
		return "utf8mb3_" + rest
	}
	return name
}
