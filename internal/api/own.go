package api

import (
	"context"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/cluster"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

// scope is what a request is about: this process, or its whole cluster.
type scope interface {
	Status(context.Context) (engine.Status, error)
	Summary(context.Context) (engine.Summary, error)
	Tables(context.Context, engine.TableQuery) (engine.TablePage, error)
	Paused(context.Context) ([]engine.Subject, error)
	History(ctx context.Context, after int64) ([]engine.Sample, error)
	Reload(context.Context) (engine.Reloaded, error)
}

// own is the scope of this process.
type own struct {
	engine   *engine.Engine
	reloader *engine.Reloader
	monitor  *engine.Monitor
	node     *cluster.Node // nil if it runs alone
}

func newOwn(options Options) *own {
	return &own{options.Engine, options.Reloader, options.Monitor, options.Node}
}

func (o *own) Status(context.Context) (engine.Status, error) {
	status := o.engine.Status()
	if o.node == nil {
		return status, nil
	}
	view := o.node.View()
	setbacks := view.Setbacks()
	for _, name := range slices.Sorted(maps.Keys(setbacks)) {
		status.Changefeeds = append(status.Changefeeds, absentStatus(view, name, setbacks[name]))
	}
	for i := range status.Changefeeds {
		status.Changefeeds[i].Node = view.Self
	}
	return status, nil
}

func (o *own) Summary(context.Context) (engine.Summary, error) {
	summary := o.engine.Summary()
	if o.node == nil {
		return summary, nil
	}
	view := o.node.View()
	setbacks := view.Setbacks()
	for _, name := range slices.Sorted(maps.Keys(setbacks)) {
		summary.Changefeeds = append(summary.Changefeeds, absentSummary(view, name, setbacks[name]))
	}
	for i := range summary.Changefeeds {
		summary.Changefeeds[i].Node = view.Self
	}
	return summary, nil
}

func (o *own) Tables(_ context.Context, query engine.TableQuery) (engine.TablePage, error) {
	if o.node != nil && query.Changefeed != "" && o.engine.Config().Changefeeds[query.Changefeed] == nil {
		return engine.TablePage{Tables: []engine.TableRow{}}, nil // it may be another node's
	}
	return o.engine.Tables(query)
}

func (o *own) Paused(context.Context) ([]engine.Subject, error) { return o.engine.Paused(), nil }

func (o *own) History(_ context.Context, after int64) ([]engine.Sample, error) {
	return o.monitor.History(after), nil
}

func (o *own) Reload(ctx context.Context) (engine.Reloaded, error) { return o.reloader.Reload(ctx) }

// absentStatus stands in for a changefeed that no node tells of.
func absentStatus(view cluster.View, name string, why error) engine.ChangefeedStatus {
	s := absentSummary(view, name, why)
	return engine.ChangefeedStatus{Name: name, Node: s.Node, Carries: s.Carries, Paused: s.Paused, Error: s.Error, Tables: []engine.TableStatus{}}
}

func absentSummary(view cluster.View, name string, why error) engine.ChangefeedSummary {
	s := engine.ChangefeedSummary{
		Name: name, Carries: engine.Carries{Tables: []string{}}, Paused: view.Paused(name), Error: why.Error(), Tables: map[string]int{},
	}
	if owner, owned := view.Owner(name); owned {
		s.Node = owner.Name
	}
	if feed := view.Config.Changefeeds[name]; feed != nil {
		s.Source, s.Sink, s.Carries = feed.Source, feed.Sink.URI.Scheme, engine.CarriesOf(view.Config, name)
	}
	return s
}
