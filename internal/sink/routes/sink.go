package routes

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// router is a sink that takes the source's names. The names in calls about checkpoints stay as they are.
type router struct {
	sink.Sink
	routes Routes
	log    *zap.Logger
	// keepsTables is set if the sink can tell a shard's rows from the others'.
	keepsTables bool
	neighbour   neighbour     // nil if the sink cannot be the source
	announcing  chan struct{} // holds a token while a shard's DDL goes to a sink of messages

	mu      sync.Mutex
	current map[change.Name]renamedTable // by the source's name
	tenants tenants
}

// neighbour is a sink that may be the source's own server. It knows once it is loaded.
type neighbour interface{ ReachesSource() bool }

// renamedTable keeps the address of a definition in the sink's terms as steady as that of the source's.
type renamedTable struct{ from, to *change.Table }

// Wrap returns a sink that follows the routes, which is the same one if there are none.
func Wrap(inner sink.Sink, routes Routes, log *zap.Logger) sink.Sink {
	if !routes.Any() {
		return inner
	}
	_, keepsTables := sink.As[sink.Overwriter](inner)
	near, _ := sink.As[neighbour](inner)
	return &router{
		Sink: inner, routes: routes, log: log, keepsTables: keepsTables, neighbour: near, announcing: make(chan struct{}, 1),
		current: map[change.Name]renamedTable{}, tenants: tenants{},
	}
}

func (r *router) Unwrap() sink.Sink { return r.Sink }

func (r *router) Load(ctx context.Context) (sink.Stored, error) {
	stored, err := r.Sink.Load(ctx)
	stored.Checkpoints = r.routes.unstamped(stored.Checkpoints)
	r.mu.Lock()
	clear(r.current)
	clear(r.tenants)
	r.mu.Unlock()
	r.note(stored.Checkpoints)
	return stored, err
}

func (r *router) Recover(ctx context.Context, names []change.Name) ([]sink.Checkpoint, error) {
	checkpoints, err := r.Sink.Recover(ctx, names)
	checkpoints = r.routes.unstamped(checkpoints)
	r.note(checkpoints)
	return checkpoints, err
}

// note learns from stored checkpoints which tables the sink has.
func (r *router) note(checkpoints []sink.Checkpoint) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range checkpoints {
		switch c := &checkpoints[i]; {
		case c.Name.IsDatabase() || c.Place != (sink.Place{}):
		case c.Phase == sink.Absent || c.Phase == sink.Removed:
			r.forgetLocked(c.Name)
		case c.Phase == sink.Copying || c.Phase == sink.Copied || c.Phase == sink.Replicating || c.Overwrite:
			r.tenants.add(r.routes.Name(c.Name), c.Name, c.Table)
		}
	}
}

func (r *router) forgetLocked(name change.Name) {
	delete(r.current, name)
	r.tenants.remove(r.routes.Name(name), name)
}

func (r *router) Forget(ctx context.Context, names []change.Name) error {
	r.mu.Lock()
	for _, name := range names {
		r.forgetLocked(name)
	}
	r.mu.Unlock()
	return r.Sink.Forget(ctx, names)
}

// moveIn reserves a table's name in the sink, unless a table that does not leave has it.
func (r *router) moveIn(name change.Name, leaves func(change.Name) bool) error {
	if err := r.routes.RefuseName(name); err != nil {
		return err
	}
	to := r.routes.Name(name)
	r.mu.Lock()
	defer r.mu.Unlock()
	for other := range r.tenants[to] {
		if other == name || leaves(other) {
			continue
		}
		if err := r.routes.RefuseClash(other, name); err != nil {
			return err
		}
	}
	r.tenants.add(to, name, nil)
	return nil
}

func (r *router) Prepare(ctx context.Context, table *change.Table, purpose sink.Purpose) error {
	if !r.routes.hasCounterpart(table.Name) {
		return nil
	}
	routed, err := r.routes.Table(table)
	if err != nil {
		return err
	}
	if table.Name.IsDatabase() {
		return r.Sink.Prepare(ctx, routed, purpose)
	}
	if err := r.refuse(table); err != nil {
		return err
	}
	if err := r.moveIn(table.Name, func(change.Name) bool { return false }); err != nil {
		return err
	}
	if err := r.Sink.Prepare(ctx, r.marked(routed), purpose); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tenants.add(routed.Name, table.Name, table.WithoutCreate())
	return nil
}

// refuse fails for a definition that the sink is not to have.
func (r *router) refuse(table *change.Table) error {
	if r.neighbour != nil && r.neighbour.ReachesSource() {
		if err := r.routes.RefuseAtSource(table); err != nil {
			return err
		}
	}
	return r.routes.RefuseShard(table)
}

func (r *router) Complete(ctx context.Context, table *change.Table) error {
	return r.Sink.Complete(ctx, r.table(table))
}

// table returns a definition in the sink's terms, to write rows by.
func (r *router) table(table *change.Table) *change.Table {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.current[table.Name]
	if known.from != table {
		known = renamedTable{table, r.marked(r.routes.Renamed(table))}
		r.current[table.Name] = known
	}
	return known.to
}

func (r *router) Begin(group sink.Group) sink.Writer {
	if children := group.Children; children != nil {
		group.Children = func(name change.Name) (routed []*change.Table) {
			for _, child := range children(name) {
				routed = append(routed, r.table(child))
			}
			return routed
		}
	}
	return &writer{r.Sink.Begin(group), r}
}

type writer struct {
	sink.Writer
	router *router
}

// Write changes the batch in place, as it has taken that over.
func (w *writer) Write(ctx context.Context, batch *change.Batch) error {
	var last renamedTable
	for i := range batch.Rows {
		row := &batch.Rows[i]
		if row.Table != last.from {
			last = renamedTable{row.Table, w.router.table(row.Table)}
		}
		row.Table = last.to
	}
	if !w.router.keepsTables {
		markRows(batch)
	}
	if batch.Replaces != nil {
		keys := *batch.Replaces
		keys.Table = w.router.table(keys.Table)
		batch.Replaces = &keys
	}
	return w.Writer.Write(ctx, batch)
}

func (w *writer) Commit(ctx context.Context, checkpoints []sink.Checkpoint) error {
	err := w.Writer.Commit(ctx, w.router.routes.stamped(checkpoints))
	for i := range checkpoints {
		if err == nil && checkpoints[i].Phase == sink.Removed {
			w.router.note(checkpoints[i : i+1])
		}
	}
	return err
}

// tenants has, for each name in the sink, the source's tables that go there, and their definitions if known.
type tenants map[change.Name]map[change.Name]*change.Table

func (t tenants) add(to, from change.Name, definition *change.Table) {
	if t[to] == nil {
		t[to] = map[change.Name]*change.Table{}
	}
	if definition != nil || t[to][from] == nil {
		t[to][from] = definition
	}
}

func (t tenants) remove(to, from change.Name) {
	if delete(t[to], from); len(t[to]) == 0 {
		delete(t, to)
	}
}
