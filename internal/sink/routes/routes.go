// Package routes gives a changefeed's tables the names that its rules ask for, on their way to any sink.
//
// Everything above it, and every checkpoint, goes by the source's names. [Wrap] turns definitions, rows and DDL into
// the sink's terms, and marks each definition with a [change.Route].
//
// Invariants:
//  1. A table's name in the sink depends only on its name at the source, so a rename there is a rename, or
//     nothing, in the sink.
//  2. Two of a changefeed's tables have one name in the sink only if both are merged.
//  3. No statement that empties, drops or moves a shard reaches a sink as one on the merged table.
//  4. A statement that involves no routed name passes as it is, and so do the rows of a table without a route.
package routes

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

const (
	// MaxShardLength is the most characters in a [change.Route]'s Shard. Every engine can index so many.
	MaxShardLength = 190
	maxNameLength  = 64
)

// Routes answers for one changefeed. It holds no state.
type Routes struct{ feed *config.Changefeed }

// Of returns a changefeed's routes.
func Of(feed *config.Changefeed) Routes { return Routes{feed} }

// Any reports whether some rule renames, merges, ignores or holds anything.
func (r Routes) Any() bool { return slices.ContainsFunc(r.feed.Rules, config.Rule.Routes) }

// Renames reports whether some rule gives tables other names.
func (r Routes) Renames() bool {
	return slices.ContainsFunc(r.feed.Rules, func(rule config.Rule) bool { return rule.To != config.Route{} })
}

// Routing returns what the rules say of a table.
func (r Routes) Routing(name change.Name) config.Routing {
	if name.IsDatabase() {
		return config.Routing{Schema: name.Schema}
	}
	return r.feed.Routing(name.Schema, name.Table)
}

// Name returns a table's name in the sink. A database that has no one counterpart there keeps its own.
func (r Routes) Name(name change.Name) change.Name {
	if name.IsDatabase() {
		if to, ok := r.feed.SchemaRoute(name.Schema); ok {
			name.Schema = to
		}
		return name
	}
	routing := r.Routing(name)
	return change.Name{Schema: routing.Schema, Table: routing.Table}
}

// Names maps each name as Name does.
func (r Routes) Names(names []change.Name) []change.Name {
	if !r.Renames() {
		return names
	}
	routed := make([]change.Name, len(names))
	for i, name := range names {
		routed[i] = r.Name(name)
	}
	return routed
}

// Reads reports whether the changefeed takes the table, or may take some of the database.
func (r Routes) Reads(name change.Name) bool { return r.feed.Tables.Covers(name) }

// hasCounterpart is false for a database that is not in the sink as such.
func (r Routes) hasCounterpart(name change.Name) bool {
	if !name.IsDatabase() || !r.Reads(name) {
		return true
	}
	_, ok := r.feed.SchemaRoute(name.Schema)
	return ok
}

// Table returns a definition in the sink's terms, which is the same one if the rules change nothing in it.
func (r Routes) Table(table *change.Table) (*change.Table, error) {
	if table == nil {
		return nil, nil
	}
	routed := r.Renamed(table)
	if routed == table || len(table.Create) == 0 {
		return routed, nil
	}
	var err error
	routed.Create, err = r.renaming(nil).Create(table.Name, table.Create)
	return routed, err
}

// Renamed is Table, but leaves the text alone.
func (r Routes) Renamed(table *change.Table) *change.Table {
	if table.Name.IsDatabase() {
		routed := *table
		routed.Name, routed.Route.From = r.Name(table.Name), table.Name
		return &routed
	}
	routing, routed := r.Routing(table.Name), *table
	routed.Name, routed.ForeignKeys = r.Name(table.Name), slices.Clone(table.ForeignKeys)
	routed.Route = change.Route{From: table.Name, KeepsRows: routing.KeepsRows()}
	differs := routed.Name != table.Name || routing.Merged || routing.KeepsRows()
	if routing.Merged {
		routed.Route.Shard = r.shard(table.Name)
	}
	for i := range routed.ForeignKeys {
		key := &routed.ForeignKeys[i]
		key.Name, key.Parent = r.constraint(table.Name, key.Name), r.Name(key.Parent)
		differs = differs || key.Parent != table.ForeignKeys[i].Parent
	}
	if !differs {
		return table
	}
	return &routed
}

// shard is such as "east/shop.orders". A changefeed's name is unique in its sink.
func (r Routes) shard(name change.Name) string {
	table := name.String()
	if strings.ContainsAny(name.Schema+name.Table, "./`") {
		table = sqltext.QuoteName(name)
	}
	return shortened(r.feed.Name+"/"+table, MaxShardLength)
}

// shortened keeps apart the texts that it cuts.
func shortened(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	hash := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%.*s_%x", limit-17, text, hash[:8])
}

var madeUpSuffix = regexp.MustCompile(`^_(?:ibfk|chk)_\d+$`)

// constraint returns the name of a table's foreign key or check in the sink. One that the server made up follows the
// table's, as the next that it makes up will. Others must be unique in their database, so they get the source's as a
// prefix where the route folds that into the table's name.
func (r Routes) constraint(table change.Name, name string) string {
	routing := r.Routing(table)
	if suffix, own := strings.CutPrefix(name, table.Table); own && madeUpSuffix.MatchString(suffix) {
		return shortened(routing.Table+suffix, maxNameLength)
	}
	if strings.Contains(routing.To.Table, "{schema}") {
		return shortened(table.Schema+"_"+name, maxNameLength)
	}
	return name
}

// renaming takes the definitions before a statement, to tell which constraints are unique indexes.
func (r Routes) renaming(before map[change.Name]*change.Table) mysqlddl.Renaming {
	return mysqlddl.Renaming{Name: r.Name, Constraint: func(table change.Name, name string) string {
		if old := before[table]; old != nil && slices.ContainsFunc(old.Indexes, func(index change.Index) bool {
			return index.Unique && strings.EqualFold(index.Name, name)
		}) {
			return name
		}
		return r.constraint(table, name)
	}}
}

// RefuseName fails if a route gives a table a name that no database takes.
func (r Routes) RefuseName(name change.Name) error {
	to := r.Name(name)
	switch {
	case to == name:
	case utf8.RuneCountInString(to.Schema) > maxNameLength || utf8.RuneCountInString(to.Table) > maxNameLength:
		return fmt.Errorf("%s would be %s in the sink, which has a part of more than %d characters; shorten the rule's `to`", name, to, maxNameLength)
	case !everything.Match(to.Schema, to.Table):
		return fmt.Errorf("%s would be %s in the sink, and that database cannot take tables; change the rule's `to`", name, to)
	}
	return nil
}

// everything matches all tables outside the servers' own databases and Tailrace's.
var everything, _ = config.NewTableFilter([]string{"*.*"})

// RefuseClash fails unless two tables that have one name in the sink are both merged.
func (r Routes) RefuseClash(a, b change.Name) error {
	if r.Routing(a).Merged && r.Routing(b).Merged {
		return nil
	}
	return fmt.Errorf("%s and %s would both be %s in the sink; route them apart, or give both `merge: true`", a, b, r.Name(a))
}

// RefuseEcho fails if the changefeed cannot write to its own source at all.
func (r Routes) RefuseEcho(cause error) error {
	pattern, found := r.feed.Echo()
	switch {
	case !r.Renames():
		return fmt.Errorf("%w; give the sink the uri of another server, or route the tables to other names", cause)
	case found:
		return fmt.Errorf("%w; route all of %q to names that the changefeed's tables do not match", cause, pattern)
	}
	return nil
}

// RefuseAtSource fails if a table's counterpart cannot be kept in the source's own server.
func (r Routes) RefuseAtSource(table *change.Table) error {
	if to := r.Name(table.Name); r.Reads(to) {
		return fmt.Errorf("the sink's writes reach the source, where %s would be written to %s, which the changefeed reads; "+
			"route it to a name that the changefeed's tables do not match", table.Name, to)
	}
	for _, key := range table.ForeignKeys {
		if to := r.Name(key.Parent); to == key.Parent || r.Reads(to) {
			return fmt.Errorf("the sink's writes reach the source, where the copy of %s would refer to %s itself and hold up its deletes; "+
				"have a rule route %s too", table.Name, to, key.Parent)
		}
	}
	return nil
}

// handsOverKeptRows reports whether a statement renames the table to a name that keeps no rows. The manager sees to a
// rename that the sink cannot follow.
func (r Routes) handsOverKeptRows(ddl *change.DDL, name change.Name) bool {
	return slices.ContainsFunc(ddl.Effects, func(e change.Effect) bool {
		return e.From == name && e.Name != name && r.Reads(e.Name) && !r.Routing(e.Name).KeepsRows()
	})
}

// Hold returns why a statement must wait for approval, given what it does to one table, or nothing.
func (r Routes) Hold(ddl *change.DDL, effect change.Effect) string {
	routing := r.Routing(effect.Name)
	truncates, drops := ddl.Kind == change.TruncateTable, ddl.Kind == change.DropTables || ddl.Kind == change.DropDatabase
	switch {
	case truncates && routing.IgnoresTruncate, drops && routing.IgnoresDrop:
		return ""
	case routing.Merged && !truncates && !drops && ddl.Kind != change.CreateTable && mysqlddl.Additions(ddl) == nil:
		return fmt.Sprintf("DDL on a shard waits for approval, and is not run on %s, which others share; change that yourself first, if need be", r.Name(effect.Name))
	case routing.ApprovesDDL:
		return "DDL waits for approval"
	case routing.KeepsRows() && (effect.MovesRows || r.handsOverKeptRows(ddl, effect.Name)):
		return "DDL that may remove rows from a table that is to keep them waits for approval"
	}
	return ""
}
