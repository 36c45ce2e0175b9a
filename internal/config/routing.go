package config

import (
	"slices"
	"strings"
)

// Routing is what a changefeed's rules say of one table's place in the sink, and of the changes that reach it.
type Routing struct {
	// To is the rule's route, or zero. Schema and Table are the name that it gives, or else the table's own.
	To            Route
	Schema, Table string
	Merged        bool

	IgnoresDeletes, IgnoresTruncate, IgnoresDrop bool
	ApprovesDDL                                  bool
}

// KeepsRows reports whether the sink may rightly have rows that the source no longer has.
func (r Routing) KeepsRows() bool { return r.IgnoresDeletes || r.IgnoresTruncate || r.IgnoresDrop }

// Routing combines the rules that match a table. Of several routes, the first counts.
func (c *Changefeed) Routing(schema, table string) Routing {
	r := Routing{Schema: schema, Table: table}
	for i := range c.Rules {
		rule := &c.Rules[i]
		if !rule.Routes() || !rule.Tables.Match(schema, table) {
			continue
		}
		if r.To == (Route{}) && rule.To != (Route{}) {
			fill := strings.NewReplacer("{schema}", schema, "{table}", table)
			r.To, r.Schema, r.Table = rule.To, fill.Replace(rule.To.Schema), fill.Replace(rule.To.Table)
		}
		r.Merged = r.Merged || rule.Merge
		r.ApprovesDDL = r.ApprovesDDL || rule.ApproveDDL
		r.IgnoresDeletes = r.IgnoresDeletes || slices.Contains(rule.Ignore, IgnoreDelete)
		r.IgnoresTruncate = r.IgnoresTruncate || slices.Contains(rule.Ignore, IgnoreTruncate)
		r.IgnoresDrop = r.IgnoresDrop || slices.Contains(rule.Ignore, IgnoreDrop)
	}
	return r
}

// Routes reports whether the rule has a bearing on [Routing].
func (r Rule) Routes() bool { return r.To != (Route{}) || r.Merge || r.ApproveDDL || len(r.Ignore) > 0 }

// SchemaRoute returns the database that stands for one of the source's in the sink. There is none if the tables
// that it may have go to several others, or only to merged tables, whose database belongs to no one source.
func (c *Changefeed) SchemaRoute(schema string) (to string, ok bool) {
	var targets []string
	for _, p := range c.Tables.patterns {
		if p.excludes || !p.schema.match(schema) {
			continue
		}
		r := c.Routing(schema, p.table.example())
		if r.Schema == schema && !r.Merged {
			return schema, true
		}
		if !r.Merged && !strings.Contains(r.To.Schema, "{table}") && !slices.Contains(targets, r.Schema) {
			targets = append(targets, r.Schema)
		}
	}
	if len(targets) != 1 {
		return "", false
	}
	return targets[0], true
}

// Echo returns a pattern whose tables have names in the sink that the changefeed takes too, if there is one.
// It goes by the patterns alone, so it may miss single tables.
func (c *Changefeed) Echo() (pattern string, found bool) {
	for _, p := range c.Tables.patterns {
		schema, table := p.schema.example(), p.table.example()
		if r := c.Routing(schema, table); !p.excludes && c.Tables.Match(schema, table) && c.Tables.Match(r.Schema, r.Table) {
			return p.text, true
		}
	}
	return "", false
}

// example returns a name that g matches, and that no narrower glob is likely to.
func (g glob) example() string {
	name := slices.Clone(g)
	for i, c := range name {
		if c == anyText || c == anyCharacter {
			name[i] = '*'
		}
	}
	return string(name)
}
