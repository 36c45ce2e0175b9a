package routes

import (
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A sink of messages cannot know which keys other shards have. So a shard's name becomes the last column of its rows
// and of their keys, and no message of one shard can replace or delete another's row.

// RefuseShard fails for a shard that has a column of the name that a merged table needs for itself.
func (r Routes) RefuseShard(table *change.Table) error {
	if r.Routing(table.Name).Merged && table.ColumnIndex(change.ShardColumn) >= 0 {
		return fmt.Errorf("%s has a column %s, which a merged table needs for itself; exclude that column", table.Name, change.ShardColumn)
	}
	return nil
}

// marked gives a shard's definition, in the sink's terms, the column that its messages have.
func (r *router) marked(table *change.Table) *change.Table {
	if r.keepsTables || table.Route.Shard == "" {
		return table
	}
	marked := *table
	marked.Columns = append(slices.Clip(table.Columns), change.Column{
		Name: change.ShardColumn, Type: change.VarChar, Length: MaxShardLength, Charset: "utf8mb4", Collation: "utf8mb4_bin",
	})
	if len(table.Key) > 0 {
		marked.Key = append(slices.Clip(table.Key), len(table.Columns))
	}
	return &marked
}

// markRows gives the shards' rows that column. Their new images come out of what a sink may use for buffers.
func markRows(batch *change.Batch) {
	var images change.Image
	mark := func(image change.Image, shard string) change.Image {
		const lengthBytes, pieceBytes = 2, 32 << 10
		if image == nil {
			return nil
		}
		if size := len(image) + lengthBytes + len(shard); size > cap(images)-len(images) {
			images = make(change.Image, 0, max(size, min(pieceBytes, size*len(batch.Rows))))
		}
		start := len(images)
		images = append(images, image...).AppendValue([]byte(shard))
		return slices.Clip(images[start:])
	}
	for i := range batch.Rows {
		if row := &batch.Rows[i]; row.Table.Route.Shard != "" {
			row.Before, row.After = mark(row.Before, row.Table.Route.Shard), mark(row.After, row.Table.Route.Shard)
		}
	}
}
