package logtail

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	firstRangeRows = 1024
	// slowRead is how long a read may take before chunks shrink: DDL on the source waits for it.
	slowRead = 500 * time.Millisecond
	// blockSize is the size of a chunk's blocks, each of which a sink may write beside the others.
	blockSize = 256 << 10
)

// Job says what to copy.
type Job struct {
	Table *change.Table
	After change.Image // the last key already delivered, or nil
	// Ancestors has the tables from which cascades can reach Table, each with the columns that they start from.
	Ancestors map[change.Name][]string
	// Distant has those of them whose cascades can reach it through another table.
	Distant map[change.Name]bool
	// Overwrite makes each chunk hold every row of its range, so that the sink can delete all others.
	Overwrite bool
	Throttle  *Throttle
	// Wake is called when a chunk is ready to merge.
	Wake func()
}

// Copy pulls one table's chunks, one ahead of their delivery.
type Copy struct {
	pool *Pool
	feed *source.Feed
	job  Job

	rangeRows int
	parts     int

	mu    sync.Mutex
	ready *Chunk
	taken chan struct{}
}

// NewCopy returns a copy, for a caller that holds a place.
func (p *Pool) NewCopy(feed *source.Feed, job Job) *Copy {
	return &Copy{pool: p, feed: feed, job: job, rangeRows: firstRangeRows, parts: 1, taken: make(chan struct{}, 1)}
}

// Run pulls until the last chunk is taken, the context ends or a pull fails.
func (c *Copy) Run(ctx context.Context) error {
	for after := c.job.After; ; {
		chunk, err := c.pull(ctx, after)
		if err != nil {
			return err
		}
		after = chunk.Last
		if err := c.offer(ctx, chunk); err != nil || chunk.Final {
			return err
		}
	}
}

func (c *Copy) offer(ctx context.Context, chunk *Chunk) error {
	c.mu.Lock()
	c.ready = chunk
	c.mu.Unlock()
	c.job.Wake()
	select {
	case <-c.taken:
		return nil
	case <-ctx.Done():
	}
	if left := c.Take(^change.Timestamp(0)); left != nil {
		if err := left.Release(); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// Take returns the next chunk if the table's sink, which has all changes through a timestamp, is past its
// high mark. The caller must release it.
func (c *Copy) Take(delivered change.Timestamp) *Chunk {
	c.mu.Lock()
	defer c.mu.Unlock()
	chunk := c.ready
	if chunk == nil || chunk.high.TS > delivered {
		return nil
	}
	c.ready = nil
	c.taken <- struct{}{}
	return chunk
}

func (c *Copy) pull(ctx context.Context, after change.Image) (_ *Chunk, err error) {
	driver := c.feed.Driver()
	rows, err := c.job.Throttle.Take(ctx, c.parts*c.rangeRows)
	if err != nil {
		return nil, err
	}
	chunk := &Chunk{job: &c.job, quota: c.pool.quota, First: after, Last: after, spare: int64(c.pool.partSize)}
	budget := int64(c.parts * c.pool.partSize)
	if err := chunk.quota.Acquire(ctx, budget); err != nil {
		return nil, err
	}
	chunk.cost = budget
	defer func() {
		if err != nil {
			_ = chunk.Release() // the first release cannot fail
		}
	}()
	connections, disconnect, err := c.job.Throttle.Connect(ctx, min(c.parts, rows))
	if err != nil {
		return nil, err
	}
	defer disconnect()
	parts, err := c.plan(ctx, after, connections, min(rows/connections, c.rangeRows))
	if err != nil {
		return nil, err
	}

	names := []change.Name{c.job.Table.Name}
	for name := range c.job.Ancestors {
		names = append(names, name)
	}
	if chunk.window, err = c.feed.OpenWindow(ctx, names); err != nil {
		return nil, err
	}
	began := time.Now()
	group, readCtx := errgroup.WithContext(ctx)
	for _, part := range parts {
		group.Go(func() error { return part.read(readCtx, driver, c.job.Table, c.pool.partSize) })
	}
	err = group.Wait()
	chunk.assemble(parts)
	if err != nil {
		return nil, err
	}
	c.job.Throttle.Settle(c.resize(chunk, time.Since(began)) - rows)

	end, err := driver.End(ctx)
	if err != nil {
		return nil, err
	}
	disconnect()
	if chunk.high, err = c.feed.Await(ctx, end); err != nil {
		return nil, err
	}
	return chunk, nil
}

// plan cuts what follows a key into ranges. Only the server knows the keys' order.
func (c *Copy) plan(ctx context.Context, after change.Image, count, rows int) ([]*part, error) {
	var parts []*part
	for len(parts) < count-1 {
		through, err := c.feed.Driver().Split(ctx, c.job.Table, after, rows)
		if err != nil {
			return nil, err
		}
		if through == nil {
			break
		}
		parts = append(parts, &part{keys: source.KeyRange{After: after, Through: through, Limit: 2 * rows}})
		after = through
	}
	return append(parts, &part{keys: source.KeyRange{After: after, Limit: rows}}), nil
}

// resize aims the next ranges at two thirds of their memory, so that few are cut short. It returns the
// chunk's number of rows.
func (c *Copy) resize(chunk *Chunk, took time.Duration) int {
	rows, size := 1, 1
	for _, block := range chunk.blocks {
		rows, size = rows+block.Rows, size+len(block.Data)
	}
	fitting := int(int64(c.pool.partSize) * 2 / 3 * int64(rows) / int64(size))
	if took > slowRead {
		fitting = min(fitting, c.rangeRows/2)
	}
	c.rangeRows, c.parts = max(min(fitting, 4*c.rangeRows), 1), c.pool.parts
	return rows - 1
}

// part is one range of a chunk.
type part struct {
	keys   source.KeyRange
	blocks []*change.Block
	cost   int64
	last   change.Image // the key of the last row read
	whole  bool         // the range has no other rows
}

// read takes the range's rows as far as they fit the budget, and the first whatever its size.
func (p *part) read(ctx context.Context, driver source.Driver, table *change.Table, budget int) error {
	var block *change.Block
	rows, full, now := 0, false, time.Now().UnixMicro()
	err := driver.Pull(ctx, table, p.keys, func(image change.Image) bool {
		if block == nil || !block.AppendRead(image) {
			size := max(min(blockSize, budget/4)*3/4, len(image))
			if full = rows > 0 && p.cost+int64(size) > int64(budget); full {
				return false
			}
			block = change.NewCopyBlock(table, now, size)
			block.AppendRead(image)
			p.blocks, p.cost = append(p.blocks, block), p.cost+block.Cost()
		}
		rows++
		p.last = image.Project(p.last[:0], table.Key)
		return true
	})
	p.whole = !full && rows < p.keys.Limit
	return err
}
