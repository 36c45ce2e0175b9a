package sink

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

type streamingSink struct{ Sink }

func (streamingSink) Streams(table *change.Table) bool { return table.Name == a }

func TestStreamedBlocksAreBufferedOnlyOnce(t *testing.T) {
	const rows, fixed = 1, costPerRow + change.BlockOverhead
	block := func(name change.Name, size int) *change.Block {
		return &change.Block{Table: &change.Table{Name: name}, Data: make([]byte, size), Rows: rows}
	}
	for name, c := range map[string]struct {
		sink          Sink
		earlier       int64
		blocks        []*change.Block
		cost, largest int64
	}{
		"a sink that does not stream": {cascadingSink{}, 0, []*change.Block{block(a, 100), block(a, 100)}, 600 + 2*fixed, 0},
		"a table that is not":         {streamingSink{}, 0, []*change.Block{block(b, 100), block(b, 100)}, 600 + 2*fixed, 0},
		"the largest is buffered":     {streamingSink{}, 0, []*change.Block{block(a, 100), block(a, 300), block(a, 50)}, 450 + 600 + 3*fixed, 300},
		"an earlier one was larger":   {streamingSink{}, 500, []*change.Block{block(a, 100)}, 100 + fixed, 500},
	} {
		d := delivery{sink: c.sink, largest: c.earlier}
		if cost, largest := d.costOf(c.blocks); cost != c.cost || largest != c.largest {
			t.Errorf("%s: cost %d and largest %d, want %d and %d", name, cost, largest, c.cost, c.largest)
		}
	}
}
