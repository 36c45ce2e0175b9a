package config

import (
	"regexp"
	"slices"
	"strings"
)

// Values in Rule.Ignore.
const (
	IgnoreDelete   = "delete"
	IgnoreTruncate = "truncate"
	IgnoreDrop     = "drop"
)

// minHashKeyLength keeps the key from being guessed from a value and its hash.
const minHashKeyLength = 16

// Rule shapes some of a changefeed's tables on their way to its sink. A table obeys every rule that matches it.
type Rule struct {
	Tables TableFilter

	// To is the name in the sink. It is zero if the table keeps its own.
	To Route
	// Merge lets other tables, of any changefeed, have the same name in the sink.
	Merge bool
	// Ignore lists kinds of change that are not delivered: IgnoreDelete, IgnoreTruncate, IgnoreDrop.
	Ignore []string
	// ApproveDDL makes DDL stop its table until someone approves it.
	ApproveDDL bool

	// Include, unless it is nil, lists the only columns that are delivered. A rule has that or Exclude.
	// The case of a column's name does not matter.
	Include, Exclude []string
	// Where is an SQL condition that a row must meet, or empty.
	Where string
	Masks []Mask // in the file's order

	// Unstorable says what becomes of a value of PostgreSQL's that MySQL cannot hold, or is empty.
	Unstorable string
}

// Route is a name in a sink. Both parts may hold {schema} and {table}, which stand for the source's.
type Route struct{ Schema, Table string }

func readRules(feed *Changefeed, rules, hashKey value) {
	for _, item := range rules.list() {
		if s, ok := item.section("tables", "to", "merge", "ignore", "ddl", "include", "exclude", "where", "mask", "unstorable"); ok {
			feed.Rules = append(feed.Rules, readRule(s))
		}
	}
	key, ok := hashKey.text()
	if ok && len(key) < minHashKeyLength {
		hashKey.fail("is too short; use at least %d characters, such as the output of `openssl rand -hex 32`", minHashKeyLength)
	}
	feed.HashKey = NewSecret(key)
	hashes := func(r Rule) bool {
		return slices.ContainsFunc(r.Masks, func(m Mask) bool { return m.Kind == MaskHash })
	}
	if !hashKey.present() && slices.ContainsFunc(feed.Rules, hashes) {
		rules.fail("a hash mask needs a key; add hash-key: ${HASH_KEY} to the changefeed")
	}
}

func readRule(s section) Rule {
	s.key = "this rule"
	rule := Rule{
		Tables:     readTables(s.required("tables", `tables: ["db.orders"]`)),
		To:         readRoute(s.optional("to")),
		Merge:      s.optional("merge").boolean(false),
		ApproveDDL: s.optional("ddl").choice([]string{"apply", "approve"}) == "approve",
		Include:    readColumns(s.optional("include")),
		Exclude:    readColumns(s.optional("exclude")),
		Masks:      readMasks(s.optional("mask")),
		Unstorable: readUnstorable(s.optional("unstorable")),
	}
	rule.Where, _ = s.optional("where").text()
	for _, item := range s.optional("ignore").list() {
		rule.Ignore = append(rule.Ignore, item.choice([]string{IgnoreDelete, IgnoreTruncate, IgnoreDrop}))
	}
	if rule.Include != nil && rule.Exclude != nil {
		s.optional("exclude").fail("cannot go with include, which withholds every other column; keep one of them")
	}
	for _, m := range rule.Masks {
		if hasColumn(rule.Exclude, m.Column) || rule.Include != nil && !hasColumn(rule.Include, m.Column) {
			masks := s.optional("mask")
			masks.fail("column %s is masked, but not delivered; include it, or remove its mask", s.report.quote(masks.line, m.Column))
		}
	}
	return rule
}

func hasColumn(columns []string, name string) bool {
	return slices.ContainsFunc(columns, func(c string) bool { return strings.EqualFold(c, name) })
}

func readColumns(v value) (columns []string) {
	items := v.list()
	if v.present() && len(items) == 0 {
		v.fail("is empty; name a column, or remove the key")
	}
	for _, item := range items {
		if name, ok := item.text(); ok {
			columns = append(columns, name)
		}
	}
	return columns
}

var (
	// A part of a route is a run of text in backquotes, placeholders and plain characters.
	routePart   = "((?:`(?:[^`]|``)+`|\\{schema\\}|\\{table\\}|[\\pL\\pN\\pM_$-])+)"
	validRoute  = regexp.MustCompile(`^` + routePart + `\.` + routePart + `$`)
	quotedRoute = regexp.MustCompile("`(?:[^`]|``)+`")
)

func readRoute(v value) Route {
	text, ok := v.text()
	if !ok {
		return Route{}
	}
	parts := validRoute.FindStringSubmatch(text)
	if parts == nil {
		v.fail("%s needs a database and a table; write it like \"report.orders\" or \"{schema}_copy.{table}\", and put an odd name in `backquotes`", v.shown())
		return Route{}
	}
	unquote := func(part string) string {
		return quotedRoute.ReplaceAllStringFunc(part, func(quoted string) string {
			return strings.ReplaceAll(quoted[1:len(quoted)-1], "``", "`")
		})
	}
	route := Route{Schema: unquote(parts[1]), Table: unquote(parts[2])}
	if isSystemSchema(route.Schema) {
		v.fail("database %s cannot take tables; choose another", route.Schema)
	}
	return route
}
