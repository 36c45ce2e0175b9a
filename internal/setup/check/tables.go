package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/base/spelling"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/formats"
	"github.com/tailrace-cdc/tailrace/internal/setup/draft"
)

func (f *feed) takes(name change.Name) bool { return f.config.Tables.Match(name.Schema, name.Table) }

// find returns nil if the tables, which are in the order of their names, lack the name.
func find(tables []*Table, name change.Name) *Table {
	if at, found := slices.BinarySearchFunc(tables, name, func(t *Table, name change.Name) int { return t.Name.Compare(name) }); found {
		return tables[at]
	}
	return nil
}

// choose picks the changefeed's part of what the source holds.
func (f *feed) choose(held *inventory) {
	f.Tables = []*Table{}
	for _, t := range held.tables {
		if f.takes(t.Name) {
			f.Tables = append(f.Tables, t)
		}
	}
	f.databases = slices.DeleteFunc(slices.Clone(held.databases), func(name string) bool { return !f.config.Tables.MayMatchSchema(name) })
	for _, o := range held.objects {
		if slices.Contains(f.databases, o.Name.Schema) && (o.On == "" || f.takes(change.Name{Schema: o.Name.Schema, Table: o.On})) {
			f.NotCarried = append(f.NotCarried, o)
		}
	}
}

// definitions returns those that were read.
func (f *feed) definitions() (definitions []*change.Table) {
	for _, t := range f.Tables {
		if t.Definition != nil {
			definitions = append(definitions, t.Definition)
		}
	}
	return definitions
}

func (f *feed) checkPatterns(held *inventory) {
	idle := false
	for _, p := range f.config.Tables.Parts() {
		fits := func(name change.Name) bool { return p.Match(name.Schema, name.Table) }
		spelt := find(held.tables, change.Name{Schema: p.Schema, Table: p.Table}) // spares a search for each of thousands of names
		if spelt != nil || slices.ContainsFunc(held.tables, func(t *Table) bool { return fits(t.Name) }) {
			continue
		}
		cause, remedy := fmt.Sprintf("the pattern %q matches no table that the source's user can see", p.Text), "correct or remove it, unless it is for tables to come"
		var meant string
		if !f.brief || len(held.tables) <= briefTables {
			meant = nearest(p, held)
		}
		if meant != "" {
			remedy = fmt.Sprintf("did you mean %q? Case matters", meant)
		}
		if slices.ContainsFunc(held.objects, func(o Object) bool { return o.Kind == kindView && fits(o.Name) }) && !p.Excludes {
			cause, remedy = fmt.Sprintf("the pattern %q matches only views, which are not carried", p.Text), "name their tables instead"
		}
		if p.Excludes && meant == "" {
			f.add(Note, fmt.Sprintf("the pattern %q excludes nothing at present", p.Text), "")
		} else {
			f.add(Warning, cause, remedy)
			idle = true
		}
	}
	if len(f.Tables) == 0 && !idle {
		f.add(Warning, "every table that is included is excluded too", "narrow the patterns that start with !")
	}
}

// nearest returns the pattern that p is most likely a slip for, if any.
func nearest(p config.Pattern, held *inventory) string {
	var choices []string
	switch {
	case p.Schema != "" && p.Table != "":
		for _, t := range held.tables {
			choices = append(choices, draft.Pattern(t.Name))
		}
	case p.Schema != "" && !slices.Contains(held.databases, p.Schema):
		for _, database := range held.databases {
			choices = append(choices, draft.Pattern(change.Name{Schema: database}))
		}
	}
	meant, ok := spelling.Nearest(draft.Pattern(change.Name{Schema: p.Schema, Table: p.Table}), choices)
	if ok && p.Excludes {
		return "!" + meant
	}
	return meant
}

// keylessCosts says what follows from the lack of a key, if anything does.
func (f *feed) keylessCosts(keyless []*change.Table, ofCopy string) string {
	var costs []string
	switch f.config.Sink.URI.Scheme {
	case config.SchemeMySQL:
		costs = append(costs, "each update or delete may scan the target's table")
	case config.SchemeKafka:
		if slices.ContainsFunc(keyless, func(t *change.Table) bool {
			chosen, _ := f.config.Sink.Messages.KeyOf(t)
			return len(chosen) == 0
		}) {
			costs = append(costs, "messages have no key")
			if m := f.config.Sink.Messages; m.Flatten && (m.FlattenDeletes == config.DeletesTombstone || m.FlattenDeletes == config.DeletesToTombstone) {
				costs = append(costs, "its deletes are lost unless flatten-deletes is rewrite")
			}
		}
	}
	if f.config.Start == config.StartSnapshot {
		costs = append(costs, ofCopy+", and starts over if cut short")
	}
	return strings.Join(costs, "; ")
}

func cascades(table *change.Table) bool {
	return slices.ContainsFunc(table.ForeignKeys, func(key change.ForeignKey) bool { return key.Cascades() })
}

func (f *feed) checkCascades(ctx context.Context, held *inventory) {
	children := slices.DeleteFunc(f.definitions(), func(t *change.Table) bool { return !cascades(t) })
	switch {
	case len(children) == 0:
	case f.config.Sink.URI.Scheme == config.SchemeMySQL:
		f.checkParents(ctx, children)
	case f.config.Sink.URI.Scheme == config.SchemeKafka && f.brief: // the sink warns as it starts
	case !held.logsCascades:
		f.add(Warning, fmt.Sprintf("foreign keys cascade into %s, and the rows that they change are not in the binlog, so they send no message", list(namesOf(children))),
			"have the application change those rows itself before their parents, or use MySQL 9.6 or later, which logs them")
	}
}

// checkParents finds the parents' own parents too, so that one edit mends it all.
func (f *feed) checkParents(ctx context.Context, children []*change.Table) {
	var stopped, outside []change.Name
	for i := 0; i < len(children); i++ {
		child := children[i]
		for _, key := range child.ForeignKeys {
			if !key.Cascades() || f.takes(key.Parent) {
				continue
			}
			if f.takes(child.Name) {
				stopped = append(stopped, child.Name)
			}
			if !slices.Contains(outside, key.Parent) {
				outside = append(outside, key.Parent)
				if parent := f.source.describe(ctx, key.Parent); parent != nil {
					children = append(children, parent)
				}
			}
		}
	}
	if len(outside) == 0 {
		return
	}
	var patterns []string
	for _, p := range f.config.Tables.Parts() {
		if !p.Excludes || !slices.ContainsFunc(outside, func(n change.Name) bool { return p.Match(n.Schema, n.Table) }) {
			patterns = append(patterns, p.Text)
		}
	}
	remedy := "set in the changefeed"
	if len(patterns) < len(f.config.Tables.Patterns()) {
		remedy = "set in the changefeed, unless the exclusion that this drops is to keep other tables out"
	}
	rest, _ := config.NewTableFilter(patterns) // they were valid, and all that include are left
	for _, name := range outside {
		if !rest.Match(name.Schema, name.Table) {
			patterns = append(patterns, draft.Pattern(name))
		}
	}
	f.add(Problem, fmt.Sprintf("foreign keys cascade into %s from %s, which the changefeed lacks; the binlog does not hold those changes, so the target must run them",
		list(slices.Compact(stopped)), list(outside)), remedy, "tables: "+draft.List(patterns))
}

// checkFormat finds the tables that a sink's messages cannot hold.
func (f *feed) checkFormat(ctx context.Context) {
	format := formats.New(f.config)
	for _, t := range f.delivered() {
		if err := format.Check(ctx, t); err != nil {
			f.refuse(t.SourceName(), err)
		}
	}
}

func (f *feed) refuse(name change.Name, err error) {
	f.add(Problem, err.Error(), "to go on without the table, add to the changefeed's tables", draft.Text("!"+draft.Pattern(name)))
}

func namesOf(tables []*change.Table) []change.Name {
	names := make([]change.Name, len(tables))
	for i, t := range tables {
		names[i] = t.Name
	}
	return names
}
