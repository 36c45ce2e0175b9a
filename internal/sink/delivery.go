package sink

import (
	"context"
	"math"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/base/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/shape"
)

const (
	// A row costs its block's bytes, twice as much again in the sink's buffers, and its decoded form.
	costPerByte = 3
	costPerRow  = 256
	// costPerSpanByte is the most that a span without an outsized row costs, for each byte of SpanSize.
	costPerSpanByte = 6
	maxGrant        = 48 << 20
)

var rowSlices = sync.Pool{New: func() any { return new([]change.Row) }}

// delivery is one write to a sink. It gathers blocks into batches under a grant of memory.
type delivery struct {
	ctx    context.Context
	sink   Sink
	group  Group
	writer Writer // nil until there is something to write

	rules    *shape.Rules
	shapings shapings    // nil if no table has rules
	arena    shape.Arena // holds the next batch's shaped images

	quota  *memquota.Quota
	ledger *memquota.Ledger
	grant  int64 // how much to take at a time
	left   int64 // taken, and not yet spent

	rows   *[]change.Row // of the next batch
	blocks []*change.Block
	spent  int64
	// largest is the size of its largest block that the sink streams.
	largest int64

	mu         sync.Mutex
	unanswered map[memquota.BatchID]func()
	delivered  int64
}

// newDelivery returns a delivery to a group, for a task that is about to start.
func (s *state) newDelivery(g *group) *delivery {
	type traits struct {
		safe bool
		links
	}
	special := map[change.Name]traits{}
	overwrite := false
	for _, t := range g.tables {
		overwrite = overwrite || s.overwrites(t.progress)
		if safe := t.progress.Phase != Replicating && t.progress.Phase != Copied || t.progress.Uncopied && s.Start == ""; safe || t.links.related {
			special[t.name] = traits{safe, t.links}
		}
	}
	children := map[change.Name][]*change.Table{}
	for _, t := range g.tables {
		for _, child := range t.links.children {
			if child.held() {
				children[t.name] = append(children[t.name], child.shape.Table(child.definition))
			}
		}
	}
	sharers := int64(min(max(s.running[brisk]+len(s.ready)+1, 3), s.Workers+1))
	if g.failing() {
		sharers = math.MaxInt64 // it may well be blocked again
	}
	grant := min(s.Quota.Limit()/sharers, maxGrant)
	if s.stalled > 0 { // what those hold may not come back soon
		grant = min(grant, s.Quota.Limit()-s.Quota.Used())
	}
	return &delivery{
		ctx: s.ctx, sink: s.Sink, quota: s.Quota, ledger: memquota.NewLedger(s.Quota),
		grant: max(grant, s.spanCost()), rules: s.Shapes, shapings: s.shapingsOf(g),
		group: Group{
			Overwrite:  overwrite,
			Whole:      s.WholeTransactions && !s.SplitTransactions && g.tables[0].joined,
			Safe:       func(name change.Name) bool { return special[name].safe },
			Referenced: func(name change.Name) []string { return special[name].referenced },
			Children:   func(name change.Name) []*change.Table { return children[name] },
			Related:    func(name change.Name) bool { return special[name].related },
			Any: func(test func(change.Name) bool) bool {
				return g.any(func(t *table) bool { return test(t.name) })
			},
		},
	}
}

func (m *Manager) spanCost() int64 { return costPerSpanByte * int64(m.SpanSize) }

// reserve makes sure that so much is left of the grant. If it is not, the batch so far goes to the sink.
func (d *delivery) reserve(cost int64) error {
	if d.left >= cost {
		return nil
	}
	if err := d.flush(); err != nil {
		return err
	}
	d.quota.Release(d.left)
	d.left = 0
	want := max(d.grant, cost)
	if err := d.quota.Acquire(d.ctx, want); err != nil {
		return err
	}
	d.left = want
	return nil
}

// costOf returns what the blocks add to the batch so far, and the size of the largest one that is then streamed.
func (d *delivery) costOf(blocks []*change.Block) (cost, largest int64) {
	streamer, able := As[Streamer](d.sink)
	largest = d.largest
	for _, block := range blocks {
		size := int64(len(block.Data))
		buffered := size
		if able && block.Table != nil && streamer.Streams(block.Table) {
			buffered, largest = max(size-largest, 0), max(size, largest)
		}
		cost += size + (costPerByte-1)*buffered + costPerRow*int64(block.Rows) + change.BlockOverhead
	}
	return cost, largest
}

// add takes over the blocks' references, and puts their rows into the next batch.
func (d *delivery) add(blocks []*change.Block, decode func([]change.Row) ([]change.Row, error)) error {
	cost, largest := d.costOf(blocks)
	var err error
	if cost > d.left {
		if err = d.flush(); err == nil {
			cost, largest = d.costOf(blocks)
			err = d.reserve(cost)
		}
	}
	d.blocks = append(d.blocks, blocks...)
	if err != nil {
		return err
	}
	d.left, d.spent, d.largest = d.left-cost, d.spent+cost, largest
	if d.rows == nil {
		d.rows = rowSlices.Get().(*[]change.Row)
	}
	from := len(*d.rows)
	if *d.rows, err = decode(*d.rows); err != nil || d.shapings == nil {
		return err
	}
	return d.shapeRows(from)
}

// addCopied sends one block of a copy as a batch of its own, so that the sink can write it beside others.
func (d *delivery) addCopied(block *change.Block) error {
	block.Retain()
	var decoder change.Decoder
	decode := func(rows []change.Row) ([]change.Row, error) { return decoder.AppendRows(rows, block) }
	if err := d.add([]*change.Block{block}, decode); err != nil {
		return err
	}
	return d.flush()
}

// replace removes a range's rows, but for those that the delivery goes on to write.
func (d *delivery) replace(keys change.KeyRange) error {
	batch := d.cut()
	keys.Table = d.shapings[keys.Table.Name].shape.Table(keys.Table)
	batch.Replaces = &keys
	return d.begin().Write(d.ctx, batch)
}

// flush sends the batch so far.
func (d *delivery) flush() error {
	batch := d.cut()
	if len(batch.Rows) == 0 {
		batch.Acknowledge()
		return nil
	}
	for i := range batch.Rows {
		batch.Size += int64(len(batch.Rows[i].Before) + len(batch.Rows[i].After))
	}
	d.delivered += int64(len(batch.Rows))
	if err := failpoint.Hit("sink/write"); err != nil {
		return err
	}
	return d.begin().Write(d.ctx, batch)
}

// cut books the batch so far in the ledger.
func (d *delivery) cut() *change.Batch {
	rows, blocks := d.rows, d.blocks
	batch := &change.Batch{ID: memquota.NextBatchID()}
	var commitTS uint64
	if rows != nil && len(*rows) > 0 {
		batch.Rows = *rows
		commitTS = uint64(batch.Rows[len(batch.Rows)-1].Txn.TS)
	}
	d.ledger.Book(commitTS, batch.ID, d.spent)
	d.rows, d.blocks, d.spent, d.largest, d.arena = nil, nil, 0, 0, shape.Arena{}

	id := batch.ID
	batch.Acknowledge = sync.OnceFunc(func() {
		for _, block := range blocks {
			block.Release()
		}
		if rows != nil {
			clear(*rows)
			*rows = (*rows)[:0]
			rowSlices.Put(rows)
		}
		d.mu.Lock()
		delete(d.unanswered, id)
		d.mu.Unlock()
		d.ledger.Acknowledge(commitTS, id)
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unanswered == nil {
		d.unanswered = map[memquota.BatchID]func(){}
	}
	d.unanswered[id] = batch.Acknowledge
	return batch
}

func (d *delivery) begin() Writer {
	if d.writer == nil {
		d.writer = d.sink.Begin(d.group)
	}
	return d.writer
}

// commit sends the last batch, gives back what is left of the grant, and stores the checkpoints.
func (d *delivery) commit(checkpoints []Checkpoint) error {
	d.quota.Release(d.left)
	d.left = 0
	if err := d.flush(); err != nil || d.writer == nil && len(checkpoints) == 0 {
		return err
	}
	if err := failpoint.Hit("sink/before-commit"); err != nil {
		return err
	}
	checkpoints, err := concealed(d.rules, checkpoints)
	if err != nil {
		return err
	}
	writer := d.begin()
	d.writer = nil
	if err := writer.Commit(d.ctx, checkpoints); err != nil {
		return err
	}
	return failpoint.Hit("sink/after-commit")
}

// close aborts the write if it is still open, and frees all its memory, whatever the sink has acknowledged.
func (d *delivery) close() {
	if d.writer != nil {
		d.writer.Abort()
		d.writer = nil
	}
	if d.blocks != nil {
		d.cut()
	}
	d.mu.Lock()
	unanswered := d.unanswered
	d.unanswered = nil
	d.mu.Unlock()
	for _, acknowledge := range unanswered {
		acknowledge()
	}
	d.ledger.Clear()
	d.quota.Release(d.left)
	d.left = 0
}
