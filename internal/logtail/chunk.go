package logtail

import (
	"errors"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/base/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// ErrCascaded reports that a chunk must be pulled again: a cascade may have changed its rows, or more rows
// changed than a chunk that overwrites has room for.
var ErrCascaded = errors.New("a cascade may have changed the rows while they were copied")

var errReleasedTwice = errors.New("a chunk was released twice")

// Chunk is a run of a table's rows, read between two marks.
type Chunk struct {
	First change.Image // the key after which it begins; nil for the table's start
	Last  change.Image // the key through which the table has been read
	Final bool         // no row follows

	job      *Job
	blocks   []*change.Block
	window   *source.Window
	high     change.Boundary
	quota    *memquota.Quota
	cost     int64
	spare    int64 // how much the merge of a chunk that overwrites may add
	released atomic.Bool
}

// assemble takes the parts up to the first that has a gap after it, and settles with the quota.
func (c *Chunk) assemble(parts []*part) {
	var cost int64
	gap := false
	for _, p := range parts {
		if gap {
			for _, block := range p.blocks {
				block.Release()
			}
			continue
		}
		c.blocks, cost = append(c.blocks, p.blocks...), cost+p.cost
		switch {
		case p.whole && p.keys.Through != nil:
			c.Last = p.keys.Through
		case p.last != nil:
			c.Last = p.last
		}
		gap, c.Final = !p.whole, p.whole && p.keys.Through == nil
	}
	c.quota.Force(cost)
	c.quota.Release(c.cost)
	c.cost = cost
}

// Merge returns the chunk's blocks without the rows that changed in its window, which ends at the timestamp
// through which the table's sink has all changes. One that overwrites has their last images instead.
// The blocks stay the chunk's.
func (c *Chunk) Merge(through change.Timestamp) ([]*change.Block, error) {
	if err := failpoint.Hit("logtail/between-phases"); err != nil {
		return nil, err
	}
	m := newMerger(c.job, c.blocks)
	m.spare = c.spare
	if err := c.window.Rows(through, m.observe); err != nil {
		return nil, err
	}
	merged, err := m.result()
	if err != nil {
		return nil, err
	}
	for _, block := range merged[len(c.blocks):] {
		c.quota.Force(block.Cost())
		c.cost += block.Cost()
	}
	c.blocks = merged
	return merged, nil
}

// Release frees the chunk's rows, its quota and its window.
func (c *Chunk) Release() error {
	if c.released.Swap(true) {
		return errReleasedTwice
	}
	for _, block := range c.blocks {
		block.Release()
	}
	if c.window != nil {
		c.window.Close()
	}
	c.quota.Release(c.cost)
	return nil
}
