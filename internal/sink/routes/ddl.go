package routes

import (
	"context"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func (r *router) Apply(ctx context.Context, schema sink.SchemaChange, checkpoints []sink.Checkpoint) error {
	if err := r.admit(schema); err != nil {
		return err
	}
	if !r.keepsTables && schema.Replay && r.changesShard(schema.DDL) {
		// Whether a column is news depends on what the other shards have said.
		select {
		case r.announcing <- struct{}{}:
			defer func() { <-r.announcing }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	routed, err := r.route(schema)
	if err == nil {
		err = r.Sink.Apply(ctx, routed, r.routes.stamped(checkpoints))
	}
	if err == nil {
		r.note(checkpoints)
	}
	return err
}

// admit vets the definitions and the names that a change gives the sink.
func (r *router) admit(schema sink.SchemaChange) error {
	leaves := func(name change.Name) bool {
		return slices.ContainsFunc(schema.DDL.Effects, func(e change.Effect) bool { return e.Name == name && e.From != name })
	}
	for _, effect := range schema.DDL.Effects {
		carried := schema.Replay || slices.Contains(schema.Renames, sink.Rename{From: effect.From, To: effect.Name})
		if !carried || effect.Table == nil || effect.Bystander || effect.Name.IsDatabase() {
			continue
		}
		err := r.refuse(effect.Table)
		if err == nil && effect.From != effect.Name {
			err = r.moveIn(effect.Name, leaves)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *router) changesShard(ddl *change.DDL) bool {
	return slices.ContainsFunc(ddl.Effects, func(e change.Effect) bool { return !e.Bystander && r.routes.Routing(e.Name).Merged })
}

// route returns a change in the sink's terms.
func (r *router) route(schema sink.SchemaChange) (sink.SchemaChange, error) {
	if !r.concerns(schema) {
		return schema, nil
	}
	ddl := *schema.DDL
	ddl.Effects, ddl.Needs = nil, r.routes.Names(ddl.Needs)
	routed := schema
	routed.DDL, routed.Kept, routed.Drops, routed.Renames, routed.Before = &ddl, r.routes.Names(schema.Kept), nil, nil, map[change.Name]*change.Table{}
	for _, name := range schema.Drops {
		if r.routes.Routing(name).Merged {
			r.emptyShard(&routed, name)
		} else {
			routed.Drops = append(routed.Drops, r.routes.Name(name))
		}
	}
	for _, rename := range schema.Renames {
		if from, to := r.routes.Name(rename.From), r.routes.Name(rename.To); from != to {
			routed.Renames = append(routed.Renames, sink.Rename{From: from, To: to})
		}
	}
	for _, effect := range schema.DDL.Effects {
		seen, err := r.settle(&routed, effect)
		if err != nil {
			return routed, err
		}
		if !seen {
			continue
		}
		if old := schema.Before[effect.Name]; old != nil {
			routed.Before[r.routes.Name(effect.Name)] = r.marked(r.routes.Renamed(old))
		}
		ddl.Effects = append(ddl.Effects, r.effect(effect))
	}
	err := r.rewrite(&routed, schema)
	return routed, err
}

// concerns reports whether the rules have a bearing on any name in the change.
func (r *router) concerns(schema sink.SchemaChange) bool {
	return slices.ContainsFunc(schema.DDL.Effects, func(e change.Effect) bool {
		if e.Name.IsDatabase() {
			return r.routes.Name(e.Name) != e.Name || !r.routes.hasCounterpart(e.Name)
		}
		return r.routes.place(e.Name) != sink.Place{Name: e.Name} || e.Table != nil && r.routes.Renamed(e.Table) != e.Table
	})
}

// settle decides what an effect on a shard or a database comes to, and reports whether the sink is to see the effect.
func (r *router) settle(routed *sink.SchemaChange, effect change.Effect) (seen bool, err error) {
	switch {
	case !r.routes.hasCounterpart(effect.Name):
		routed.Replay = routed.Replay && effect.Bystander
		return false, nil
	case !r.routes.Routing(effect.Name).Merged:
		return true, nil
	case effect.Bystander || !effect.Exists || !routed.Replay:
		return false, nil
	case routed.DDL.Kind == change.TruncateTable:
		r.emptyShard(routed, effect.Name)
		routed.Replay = false
	case !r.keepsTables:
		routed.Replay, err = r.keepNews(routed.DDL, effect)
	}
	return routed.Replay, err
}

func (r *router) emptyShard(routed *sink.SchemaChange, name change.Name) {
	if r.keepsTables {
		routed.EmptiedShards = append(routed.EmptiedShards, r.routes.Renamed(&change.Table{Name: name}))
		return
	}
	r.log.Warn("the shard has lost its rows, and no message says so, since that would be taken for the whole merged table",
		zap.Stringer("table", name), zap.String("position", routed.DDL.Txn.ID()))
}

// keepNews cuts a shard's statement down to what consumers have not heard from another, and reports whether any is left.
func (r *router) keepNews(ddl *change.DDL, effect change.Effect) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	additions, others := mysqlddl.Additions(ddl), 0
	all := len(additions)
	for name, definition := range r.tenants[r.routes.Name(effect.Name)] {
		if name != effect.Name && definition != nil {
			others++
			additions = slices.DeleteFunc(additions, func(a mysqlddl.Addition) bool { return definition.ColumnIndex(a.Name) >= 0 })
		}
	}
	if 0 < len(additions) && len(additions) < all {
		fewer, err := mysqlddl.Adding(ddl, effect.Name, additions)
		if err != nil {
			return false, err
		}
		ddl.Statement, ddl.Session = fewer.Statement, fewer.Session
	}
	return len(additions) > 0 || ddl.Kind == change.CreateTable && others == 0, nil
}

func (r *router) effect(effect change.Effect) change.Effect {
	if effect.From != (change.Name{}) {
		effect.From = r.routes.Name(effect.From)
	}
	if effect.Name = r.routes.Name(effect.Name); effect.Table != nil {
		effect.Table = r.marked(r.routes.Renamed(effect.Table))
	}
	return effect
}

// rewrite gives a routed change a statement that is in the sink's terms too. A consumer of messages may run that, so it
// must spare the merged tables and those that are kept.
func (r *router) rewrite(routed *sink.SchemaChange, original sink.SchemaChange) error {
	ddl := routed.DDL
	var quoted []string
	switch shard := r.changesShard(original.DDL); {
	case r.keepsTables && !routed.Replay: // it is not run
	case routed.Replay && (r.keepsTables || !shard || ddl.Kind != change.DropDatabase), len(routed.Renames) > 0 && !shard:
		return r.routes.rename(ddl, original)
	case len(routed.Renames) > 0:
		for _, rename := range routed.Renames {
			quoted = append(quoted, sqltext.QuoteName(rename.From)+" TO "+sqltext.QuoteName(rename.To))
		}
		ddl.Statement, ddl.Session = []byte("RENAME TABLE "+strings.Join(quoted, ", ")), change.Session{Micros: ddl.Session.Micros}
	default: // without drops, nothing is said
		for _, name := range routed.Drops {
			quoted = append(quoted, sqltext.QuoteName(name))
		}
		routed.Replay, ddl.Kind = false, change.DropTables
		ddl.Statement, ddl.Session = []byte("DROP TABLE "+strings.Join(quoted, ", ")), change.Session{Micros: ddl.Session.Micros}
	}
	return nil
}

// rename changes the names in the text of ddl, whose effects are already in the sink's terms.
func (r Routes) rename(ddl *change.DDL, original sink.SchemaChange) error {
	if len(ddl.Statement) == 0 {
		return nil
	}
	source := *original.DDL
	source.Statement, source.Session = ddl.Statement, ddl.Session
	renamed, err := r.renaming(original.Before).Statement(&source)
	if err != nil {
		return err
	}
	ddl.Statement, ddl.Session = renamed.Statement, renamed.Session
	if at := slices.IndexFunc(ddl.Effects, func(e change.Effect) bool { return !e.Bystander }); at >= 0 {
		ddl.Session.Database = ddl.Effects[at].Name.Schema
	}
	return nil
}
