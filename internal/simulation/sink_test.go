package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

var (
	errKilled  = errors.New("the process was killed")
	errRefused = errors.New("the target refuses the change")
)

type obstacle func(context.Context, change.Name) error

// connection is one process's sink. It checks the order of calls that [sink.Sink] promises.
// Its fields are guarded by the target's lock.
type connection struct {
	*target
	killed  bool
	writing map[change.Name]*writer
	failed  map[change.Name]bool // the next call must be Recover
}

// request does work under the target's lock. The answer may be lost after it is done.
func (c *connection) request(ctx context.Context, names []change.Name, work func() error) error {
	err := c.call(ctx)
	c.locked(func() {
		switch {
		case c.killed:
			err = errKilled
		case err != nil:
		case c.owner != c:
			err = sink.ErrSuperseded
		case c.rewound:
			err = sink.ErrRewound
		default:
			err = work()
		}
	})
	if err == nil {
		err = c.call(ctx)
	}
	c.locked(func() {
		for _, name := range names {
			c.failed[name] = c.failed[name] || err != nil
		}
	})
	return err
}

// mayWrite checks that nothing else is under way for a table. ddl is the ID of the statement to apply, if any.
func (c *connection) mayWrite(name change.Name, w *writer, ddl string) {
	if other := c.writing[name]; other != nil && other != w {
		c.failf("two writers of %s overlap", name)
	}
	if c.failed[name] {
		c.failf("%s is written after a failure without Recover", name)
	}
	if intent := c.intents[name]; intent != "" && intent != ddl {
		c.failf("%s is written while the DDL at %s is unfinished", name, intent)
	}
}

func (*connection) RunsCascades() bool { return true }
func (*connection) Close() error       { return nil }

// Streams holds for about half of the tables, so that groups mix both kinds of cost.
func (*connection) Streams(table *change.Table) bool { return table.Name.Table[0]%2 == 0 }

func (c *connection) SortsAlike(*change.Table) bool { return !c.sortsOtherwise }

func (c *connection) Probe(ctx context.Context, names []change.Name) error {
	var obstruct obstacle
	c.locked(func() { obstruct = c.tableLock })
	for _, name := range names {
		if obstruct != nil {
			if err := obstruct(ctx, name); err != nil {
				return err
			}
		}
	}
	return c.request(ctx, names, func() error { return nil })
}

func (c *connection) Load(ctx context.Context) (stored sink.Stored, err error) {
	if err := c.call(ctx); err != nil {
		return stored, err
	}
	c.locked(func() {
		if c.killed {
			err = errKilled
			return
		}
		if len(c.writing) > 0 {
			c.failf("Load is called while writers are open")
		}
		c.owner, c.rewound = c, false
		clear(c.failed)
		stored = sink.Stored{Mark: c.mark, Checkpoints: slices.Collect(maps.Values(c.checkpoints))}
	})
	return stored, err
}

func (c *connection) Recover(ctx context.Context, names []change.Name) (found []sink.Checkpoint, err error) {
	err = c.request(ctx, names, func() error {
		for _, name := range names {
			if checkpoint, ok := c.checkpoints[name]; ok {
				found = append(found, checkpoint)
			}
			delete(c.failed, name)
		}
		return nil
	})
	return found, err
}

func (c *connection) SaveMark(ctx context.Context, mark sink.Mark) error {
	return c.request(ctx, nil, func() error {
		c.mark = &mark
		return nil
	})
}

func (c *connection) Forget(ctx context.Context, names []change.Name) error {
	return c.request(ctx, names, func() error {
		for _, name := range names {
			c.mayWrite(name, nil, "")
			c.dropUnrecorded(name)
			delete(c.checkpoints, name)
		}
		return nil
	})
}

func (c *connection) Prepare(ctx context.Context, table *change.Table, purpose sink.Purpose) error {
	return c.request(ctx, []change.Name{table.Name}, func() error {
		c.mayWrite(table.Name, nil, "")
		switch old := c.tables[table.Name]; {
		case table.Name.IsDatabase():
		case old == nil && table.Create == nil:
			c.failf("%s is missing, and is prepared without its CREATE", table.Name)
		case old == nil:
			c.tables[table.Name] = emptyTable(table)
		case purpose == sink.OverwritingCopy && table.Create != nil && !old.fits(table):
			// It has missed DDL while it had no subscription. A real sink refuses it until the operator drops it.
			c.tables[table.Name] = emptyTable(table)
		case purpose == sink.RepeatedCopy && old.served:
			c.failf("%s is emptied under its readers", table.Name)
		case purpose == sink.RepeatedCopy:
			c.tables[table.Name] = old.clone()
			clear(c.tables[table.Name].rows)
		case purpose == sink.FirstCopy && len(old.rows) > 0:
			c.failf("the first copy of %s finds rows", table.Name)
		}
		return nil
	})
}

func (c *connection) Complete(ctx context.Context, table *change.Table) error {
	return c.request(ctx, []change.Name{table.Name}, func() error {
		c.mayWrite(table.Name, nil, "")
		return nil
	})
}

func namesOf(checkpoints []sink.Checkpoint) (names []change.Name) {
	for _, checkpoint := range checkpoints {
		names = append(names, checkpoint.Name)
	}
	return names
}

func (c *connection) Apply(ctx context.Context, schema sink.SchemaChange, checkpoints []sink.Checkpoint) error {
	names, id := namesOf(checkpoints), schema.DDL.Txn.ID()
	plan := fmt.Sprint(schema.Drops, schema.Renames, schema.Replay)
	err := c.request(ctx, names, func() error {
		switch {
		case c.refusesDDL && schema.Replay:
			return errRefused
		case !slices.ContainsFunc(names, func(name change.Name) bool { return c.intents[name] == id }):
			c.alter(schema)
			c.plans[id] = plan
		case c.plans[id] != plan:
			c.failf("the DDL at %s was planned as %s, and is now planned as %s", id, c.plans[id], plan)
		}
		if c.atomicDDL {
			for _, name := range names {
				c.mayWrite(name, nil, "")
			}
			c.store(checkpoints)
			return nil
		}
		for _, name := range names {
			c.mayWrite(name, nil, id)
			if schema.Replay || slices.Contains(schema.Drops, name) || slices.ContainsFunc(schema.Renames, func(r sink.Rename) bool {
				return r.From == name || r.To == name
			}) {
				c.intents[name] = id
			}
		}
		return nil
	})
	if err != nil || c.atomicDDL {
		return err
	}
	return c.request(ctx, names, func() error {
		maps.DeleteFunc(c.intents, func(_ change.Name, intent string) bool { return intent == id })
		c.store(checkpoints)
		return nil
	})
}

func (c *connection) Begin(group sink.Group) sink.Writer { return &writer{connection: c, group: group} }

// delivered is a row that reached a writer.
type delivered struct {
	rowChange
	txn     point
	columns int
	safe    bool
	// overwrites says that the table may hold rows that the source does not.
	overwrites bool
}

type writer struct {
	*connection
	group     sink.Group
	rows      []delivered
	replaced  []change.KeyRange
	replacing []delivered // the copied rows of a write that overwrites
	lastBatch memquota.BatchID
	last      change.Position
	acks      sync.WaitGroup
}

func (w *writer) Write(ctx context.Context, batch *change.Batch) error {
	if batch.ID <= w.lastBatch {
		w.failf("batch %d follows batch %d", batch.ID, w.lastBatch)
	}
	w.lastBatch = batch.ID
	var names []change.Name
	var copied []delivered
	if keys := batch.Replaces; keys != nil {
		names, w.replaced = append(names, keys.Table.Name), append(w.replaced, *keys)
	}
	for _, r := range batch.Rows {
		name := r.Table.Name
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		d := delivered{rowChange{name, r.Op, rowOf(r.Before), rowOf(r.After)}, point(r.Txn.Sequence), len(r.Table.Columns), w.group.Safe(name), false}
		d.overwrites = d.safe && w.group.Overwrite
		if r.After != nil && !slices.Equal(r.After, d.after.image(d.columns)) {
			w.failf("a row of %s is garbled", name)
		}
		if r.Op == change.Read {
			copied = append(copied, d)
			continue
		}
		at := change.Position{TS: change.Timestamp(r.Txn.Sequence), Row: r.Number}
		if at.Compare(w.last) <= 0 {
			w.failf("row %v follows row %v", at, w.last)
		}
		w.rows, w.last = append(w.rows, d), at
	}
	var obstruct obstacle
	w.locked(func() {
		obstruct = w.obstacle
		for _, name := range names {
			if !w.killed && !w.rewound {
				w.mayWrite(name, w, "")
			}
			w.writing[name] = w
		}
	})
	if obstruct != nil {
		if err := obstruct(ctx, names[0]); err != nil {
			return err
		}
	}
	if w.group.Overwrite {
		w.replacing, copied = append(w.replacing, copied...), nil
	}
	// Other copied rows take effect at once, as they need not be atomic with their checkpoint.
	err := w.request(ctx, names, func() error {
		w.applyAll(copied)
		return nil
	})
	if err == nil { // a sink that fails acknowledges nothing
		w.acks.Go(func() {
			_ = backoff.Sleep(ctx, w.delay()) // acknowledged either way
			batch.Acknowledge()
			time.AfterFunc(w.delay(), batch.Acknowledge) // a late repeat must free nothing
		})
	}
	return err
}

func (w *writer) applyAll(rows []delivered) {
	if len(rows) == 0 {
		return
	}
	d := newDraft(w.tables)
	for _, r := range rows {
		if w.paused[r.table] || w.paused[database] {
			w.failf("%s is written while it is paused", r.table)
		}
		w.apply(d, r)
	}
	w.tables = d.tables
}

func (w *writer) Commit(ctx context.Context, checkpoints []sink.Checkpoint) error {
	defer w.Abort()
	return w.request(ctx, namesOf(checkpoints), func() error {
		for _, checkpoint := range checkpoints {
			w.mayWrite(checkpoint.Name, w, "")
		}
		if w.refusesAll || slices.ContainsFunc(w.rows, func(r delivered) bool { return r.after.poisoned() }) {
			return errRefused
		}
		if w.group.Rehearsal {
			return nil
		}
		w.checkWhole(w.rows)
		for _, keys := range w.replaced {
			w.deleteRange(keys)
		}
		w.applyAll(w.replacing)
		w.applyAll(w.rows)
		w.store(checkpoints)
		return nil
	})
}

func (w *writer) Abort() {
	w.acks.Wait()
	w.locked(func() { maps.DeleteFunc(w.writing, func(_ change.Name, other *writer) bool { return other == w }) })
}
