package check

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/routes"
)

func (f *feed) routes() routes.Routes { return routes.Of(f.config) }

// delivered returns the definitions that were read, as the sink gets them.
func (f *feed) delivered() (tables []*change.Table) {
	for _, t := range f.shaped() {
		if routed, err := f.routes().Table(t); err == nil { // else checkRouting says why
			tables = append(tables, routed)
		}
	}
	return tables
}

// sinkDatabases returns those that the changefeed writes to, as far as they are known.
func (f *feed) sinkDatabases() (databases []string) {
	sources := slices.Clone(f.databases)
	for _, p := range f.config.Tables.Parts() {
		if !p.Excludes && p.Schema != "" { // the source may be down, or hide it
			sources = append(sources, p.Schema)
		}
	}
	for _, source := range sources {
		if to, ok := f.config.SchemaRoute(source); ok {
			databases = append(databases, to)
		}
	}
	for _, t := range f.Tables {
		databases = append(databases, f.routes().Name(t.Name).Schema)
	}
	slices.Sort(databases)
	return slices.Compact(databases)
}

// checkRouting finds the tables that cannot go where the rules send them.
func (f *feed) checkRouting() {
	r := f.routes()
	if !r.Any() {
		return
	}
	report := func(err error) {
		if err != nil {
			f.add(Problem, err.Error(), "")
		}
	}
	first := map[change.Name]change.Name{}
	for _, t := range f.Tables {
		report(r.RefuseName(t.Name))
		if other, taken := first[r.Name(t.Name)]; taken {
			report(r.RefuseClash(other, t.Name))
		} else {
			first[r.Name(t.Name)] = t.Name
		}
	}
	for _, t := range f.definitions() {
		_, err := r.Table(t)
		report(err)
		report(r.RefuseShard(t))
		for _, key := range t.ForeignKeys {
			parent := find(f.Tables, key.Parent)
			if parent == nil || f.config.Sink.URI.Scheme != config.SchemeMySQL {
				continue
			}
			if err := sink.RefuseCascade(key, r.Routing(t.Name), r.Routing(key.Parent), parent.Definition); err != nil {
				f.add(Problem, t.Name.String()+": "+err.Error(), "")
			}
		}
	}
}
