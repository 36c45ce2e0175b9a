package config

import (
	"slices"
	"strings"
)

// Values of Rule.Unstorable.
const (
	UnstorableStop    = "stop"
	UnstorableSetNull = "set-null"
	UnstorableNearest = "nearest"
)

// readUnstorable returns nothing for a rule that leaves the choice to others.
func readUnstorable(v value) string {
	if !v.present() {
		return ""
	}
	return v.choice([]string{UnstorableStop, UnstorableSetNull, UnstorableNearest})
}

// Unstorable returns what becomes of a table's values that MySQL cannot hold: the word of the first rule that has one,
// as with routes.
func (c *Changefeed) Unstorable(schema, table string) string {
	for _, rule := range c.Rules {
		if rule.Unstorable != "" && rule.Tables.Match(schema, table) {
			return rule.Unstorable
		}
	}
	return UnstorableStop
}

// fitToSource checks the keys of a changefeed that depend on the kind of its source, and fills in what follows from it.
func fitToSource(v value, feed *Changefeed, sources map[string]*Source) {
	if feed == nil || sources[feed.Source] == nil || sources[feed.Source].URI.Scheme == "" || feed.Sink.URI.Scheme == "" {
		return
	}
	uri, m := sources[feed.Source].URI, &feed.Sink.Messages
	isPostgres, intoMySQL := uri.Scheme == SchemePostgres, feed.Sink.URI.Scheme == SchemeMySQL
	if (!isPostgres || !intoMySQL) && slices.ContainsFunc(feed.Rules, func(r Rule) bool { return r.Unstorable != "" }) {
		within(v, "rules").fail("unstorable applies only from PostgreSQL into MySQL; remove it")
	}
	if isPostgres && feed.Start != StartSnapshot && feed.Start != StartNow {
		within(v, "start").fail("PostgreSQL keeps no WAL for a slot from before it was made; use snapshot or now")
	} else if postgresLSN.MatchString(feed.Start) {
		within(v, "start").fail("that is a position of PostgreSQL's; use snapshot, now, a GTID set, or a position like binlog.000042:157")
	}
	option := func(key string) value { return within(v, "sink", "messages", key) }
	foreignKeys, foreignFields := []string{"intervals"}, postgresSourceFields
	if isPostgres {
		foreignKeys, foreignFields = []string{"unsigned-bigint", "two-digit-years", "booleans"}, mysqlSourceFields
	}
	for _, key := range foreignKeys {
		if option(key).present() {
			option(key).fail("does not apply to a %s source; remove it", uri.Scheme)
		}
	}
	for _, field := range m.FlattenFields {
		if name := strings.TrimPrefix(field.Path, "source."); slices.Contains(foreignFields, name) {
			option("flatten-fields").fail("a %s source has no field %s; remove it", uri.Scheme, name)
		}
	}
	if !isPostgres || intoMySQL {
		return
	}
	if m.SchemaChanges && option("schema-changes").present() {
		option("schema-changes").fail("needs a MySQL source, since PostgreSQL's log holds no statements; remove it")
	}
	m.PostgresDatabase, m.SchemaChanges = uri.Database, false
}
