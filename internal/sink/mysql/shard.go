package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/keyorder"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/routes"
)

// A merged table has an invisible column that names each row's shard, and no statement for one shard reaches another's
// rows. A row that names none is taken over by the first shard that writes its key.

const (
	shardColumn    = "`" + change.ShardColumn + "`"
	shardCollation = "utf8mb4_bin"
	// deletedAtOnce keeps the transactions that empty a shard short.
	deletedAtOnce = 20_000
)

var shardClauses = []string{
	fmt.Sprintf("ADD COLUMN %s VARCHAR(%d) CHARACTER SET utf8mb4 COLLATE %s NOT NULL DEFAULT '' /*!80023 INVISIBLE */ /*M! INVISIBLE */",
		shardColumn, routes.MaxShardLength, shardCollation),
	fmt.Sprintf("ADD KEY %s (%[1]s)", shardColumn),
}

func isShard(table *change.Table) bool { return table != nil && table.Route.Shard != "" }

func shardLiteral(table *change.Table) string {
	return string(sqltext.AppendString(nil, []byte(table.Route.Shard)))
}

// ownRows returns a table, and a WHERE clause that leaves out other shards' rows.
func ownRows(table *change.Table) string {
	return sqltext.QuoteName(table.Name) + " WHERE " + keyorder.Own(table)
}

// OccupyingRows returns a table, and perhaps a WHERE clause, for the rows that a first copy of it would find in its way.
func OccupyingRows(table, existing *change.Table) string {
	if !isShard(table) || existing.ColumnIndex(change.ShardColumn) < 0 {
		return sqltext.QuoteName(table.Name)
	}
	return ownRows(table) + " OR " + shardColumn + " = ''"
}

// inMergedTable runs work under a lock that all changefeeds share, so its holder is never killed.
func (d *definer) inMergedTable(ctx context.Context, name change.Name, work func() error) error {
	lock := "tailrace:" + digest("merged", name.Schema, name.Table)
	taken, err := d.tryLock(ctx, lock, databaseLockSeconds)
	if err != nil {
		return err
	}
	if !taken {
		return fmt.Errorf("another shard's DDL has kept %s busy for %d seconds; this is tried again", name, databaseLockSeconds)
	}
	if err := work(); err != nil {
		return err
	}
	return d.exec(ctx, "DO RELEASE_LOCK('"+lock+"')")
}

func (d *definer) prepareShard(ctx context.Context, shard *change.Table, purpose sink.Purpose) error {
	err := d.inMergedTable(ctx, shard.Name, func() error {
		create, err := d.showCreate(ctx, shard.Name)
		switch {
		case err != nil:
		case create == "":
			// No index is put off, since other shards may be complete long before this one.
			err = d.createTable(ctx, shard, sink.NoCopy)
		default:
			err = d.refuseTriggers(ctx, shard.Name)
		}
		if err != nil {
			return err
		}
		return d.makeRoomForShard(ctx, shard, purpose)
	})
	switch {
	case err != nil:
		return err
	case purpose == sink.RepeatedCopy:
		return d.deleteAll(ctx, ownRows(shard))
	case purpose == sink.OverwritingCopy:
		return d.refuseToDoubleKept(ctx, shard)
	case purpose == sink.FirstCopy && d.target.existingRows == config.ExistingRowsEmpty:
		return d.deleteAll(ctx, ownRows(shard)+" OR "+shardColumn+" = ''")
	}
	return nil
}

// makeRoomForShard gives a merged table the columns that it lacks, and lets the shard do without those that it has not.
// It changes nothing in a table that is going to be refused.
func (d *definer) makeRoomForShard(ctx context.Context, shard *change.Table, purpose sink.Purpose) error {
	existing, err := d.describe(ctx, shard.Name)
	if err != nil {
		return err
	}
	if reason := mismatch(d.target.expected(shard), withColumnsOf(d.target.expected(shard), existing)); reason != "" {
		return mismatchError(shard, reason)
	}
	if purpose == sink.FirstCopy {
		if err := d.refuseOccupied(ctx, shard, existing); err != nil {
			return err
		}
	}
	translated := shard
	if len(shard.Create) > 0 {
		if translated, err = d.target.withTranslatedCreate(shard); err != nil {
			return err
		}
	}
	var clauses []string
	for i := range shard.Columns {
		column := &shard.Columns[i]
		if text := mysqlddl.ShownColumn(translated.Create, column.Name); text != "" && existing.ColumnIndex(column.Name) < 0 {
			clauses = append(clauses, "ADD COLUMN "+text+defaultClause(column, strings.Contains(text, " DEFAULT ")))
		}
	}
	for i := range existing.Columns {
		column := &existing.Columns[i]
		text := mysqlddl.ShownColumn(existing.Create, column.Name)
		if clause := defaultClause(column, strings.Contains(text, " DEFAULT ")); clause != "" && shard.ColumnIndex(column.Name) < 0 {
			clauses = append(clauses, "MODIFY COLUMN "+text+clause)
		}
	}
	if existing.ColumnIndex(change.ShardColumn) < 0 {
		clauses = append(clauses, shardClauses...)
	}
	if len(clauses) > 0 {
		if err := d.setExplicitTimestampDefaults(ctx, true); err != nil {
			return err
		}
		if err := d.alter(ctx, shard, "ALTER TABLE "+sqltext.QuoteName(shard.Name)+" "+strings.Join(clauses, ", ")); err != nil {
			return fmt.Errorf("make room in %s for %s: %w", shard.Name, shard.SourceName(), withRemedy(err))
		}
	}
	return d.refuseMismatch(ctx, shard)
}

// withColumnsOf returns a merged table as it is once it has all of a shard's columns.
func withColumnsOf(shard, existing *change.Table) *change.Table {
	fuller := *existing
	for _, column := range shard.Columns {
		if existing.ColumnIndex(column.Name) < 0 {
			fuller.Columns = append(slices.Clip(fuller.Columns), column)
		}
	}
	return &fuller
}

func (d *definer) refuseOccupied(ctx context.Context, shard, existing *change.Table) error {
	policy := d.target.existingRows
	if policy == config.ExistingRowsEmpty || policy == config.ExistingRowsMerge && len(shard.Key) > 0 {
		return nil
	}
	occupied, err := d.anyRow(ctx, OccupyingRows(shard, existing))
	if occupied {
		return fmt.Errorf("%s already holds rows in the target that are no other shard's; delete them, or set the sink's existing-rows to empty, "+
			"or for a table with a key to merge", shard.Name)
	}
	return err
}

// deleteAll may be cut short and repeated. It cascades nowhere, as foreign_key_checks is off.
func (d *definer) deleteAll(ctx context.Context, rows string) error {
	for {
		deleted, err := d.affected(ctx, fmt.Sprintf("DELETE FROM %s LIMIT %d", rows, deletedAtOnce))
		if err != nil {
			return fmt.Errorf("delete a shard's rows: %w", err)
		}
		if deleted < deletedAtOnce {
			return nil
		}
	}
}

func (d *definer) emptyShard(ctx context.Context, shard *change.Table) error {
	create, err := d.showCreate(ctx, shard.Name)
	if mysqlddl.ShownColumn([]byte(create), change.ShardColumn) == "" {
		return err
	}
	return d.deleteAll(ctx, ownRows(shard))
}

// zeroValue returns, as text, what the server gives existing rows in a new NOT NULL column without a default.
func zeroValue(column *change.Column) (text string, known bool) {
	fraction := ""
	if column.Scale > 0 {
		fraction = "." + strings.Repeat("0", column.Scale)
	}
	switch column.Type {
	case change.Geometry, change.Vector, change.UUID, change.Inet4, change.Inet6:
		return "", false
	case change.Char, change.VarChar, change.Text, change.Binary, change.VarBinary, change.Blob, change.Set:
		return "", true
	case change.Enum:
		return strings.Join(column.Members[:min(1, len(column.Members))], ""), true
	case change.JSON:
		return "null", true
	case change.Date:
		return "0000-00-00", true
	case change.DateTime, change.Instant:
		return "0000-00-00 00:00:00" + fraction, true
	case change.Time:
		return "00:00:00" + fraction, true
	}
	return "0", true
}

// defaultClause returns what a column's declaration needs so that the shards that lack it can insert rows.
func defaultClause(column *change.Column, hasDefault bool) string {
	zero, known := zeroValue(column)
	switch {
	case hasDefault || !known || column.Nullable || column.Generated || column.AutoIncrement || column.Type == change.Enum:
		return ""
	case zero == "0":
		return " DEFAULT 0"
	case column.Type == change.Text || column.Type == change.Blob || column.Type == change.JSON:
		return " DEFAULT ('" + zero + "')"
	}
	return " DEFAULT '" + zero + "'"
}
