package mysql

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// A repeated copy must start from an empty table, or it would keep rows that the source has deleted meanwhile.
// Under existing-rows: merge, rows that are not the changefeed's cannot be told from those. So the tables that
// may hold any are recorded, and only the user empties them.

func (d *definer) noteMerged(ctx context.Context, name change.Name) error {
	return d.exec(ctx, "INSERT IGNORE INTO tailrace.merged_tables (schema_name, table_name) VALUES ("+nameValues(name)+")")
}

func (d *definer) forgetMerged(ctx context.Context, name change.Name) error {
	return d.exec(ctx, "DELETE FROM tailrace.merged_tables WHERE "+nameCondition(name))
}

// followMerged records each table that a statement is about to give the rows of a recorded one. The old
// record stays, so that this can be repeated.
func (d *definer) followMerged(ctx context.Context, from, to change.Name) error {
	return d.exec(ctx, fmt.Sprintf("INSERT IGNORE INTO tailrace.merged_tables (schema_name, table_name) SELECT %s FROM tailrace.merged_tables m WHERE %s",
		nameValues(to), nameCondition(from)))
}

// refuseToEmptyMerged fails if the table may hold rows from before the first copy, or of another changefeed.
func (d *definer) refuseToEmptyMerged(ctx context.Context, name change.Name, merging bool) error {
	var shared bool
	// A checkpoint has the name in the target within its progress, if a route gave it that.
	place, err := json.Marshal(name)
	if err != nil {
		return err
	}
	_, err = d.scan(ctx, fmt.Sprintf(`SELECT EXISTS (SELECT 1 FROM %s) AND (EXISTS (SELECT 1 FROM tailrace.merged_tables WHERE %s)
		OR %t AND EXISTS (SELECT 1 FROM tailrace.checkpoints WHERE (%[2]s OR LOCATE(%[5]s, progress)) AND NOT %[4]s))`,
		sqltext.QuoteName(name), nameCondition(name), merging, d.target.store.ours, bytesLiteral(`"place":{"name":`+string(place))), &shared)
	if shared {
		return fmt.Errorf("%s must be copied again from empty, but was merged into, and may hold rows that are not this changefeed's; "+
			"save those and empty it in the target, or set the sink's existing-rows to empty", name)
	}
	return err
}
