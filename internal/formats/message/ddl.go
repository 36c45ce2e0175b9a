package message

import (
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// Truncated returns the tables that a schema change empties, for each of which a message is due.
func Truncated(schema sink.SchemaChange) []*change.Table {
	if !schema.Replay || schema.DDL.Kind != change.TruncateTable {
		return nil
	}
	var tables []*change.Table
	for _, effect := range schema.DDL.Effects {
		if effect.Bystander || effect.Name.IsDatabase() {
			continue
		}
		table := effect.Table
		if table == nil {
			table = &change.Table{Name: effect.Name}
		}
		tables = append(tables, table)
	}
	return tables
}

// Vacated returns the names that lose their table through a schema change.
func Vacated(schema sink.SchemaChange) []change.Name {
	names := append([]change.Name(nil), schema.Drops...)
	for _, rename := range schema.Renames {
		names = append(names, rename.From)
	}
	for _, effect := range schema.DDL.Effects {
		if !effect.Exists {
			names = append(names, effect.Name)
		}
	}
	return names
}

// WarnOfUnsent logs what a schema change does to rows without a message to say so.
func WarnOfUnsent(log *zap.Logger, schema sink.SchemaChange) {
	position := zap.String("position", schema.DDL.Txn.ID())
	for _, name := range schema.Drops {
		if !name.IsDatabase() {
			log.Warn("the table was dropped or left the changefeed, and its rows get no delete messages", zap.Stringer("table", name), position)
		}
	}
	for _, effect := range schema.DDL.Effects {
		if effect.MovesRows {
			log.Warn("a statement added or removed rows without logging them, and no message tells consumers", zap.Stringer("table", effect.Name), position)
		}
	}
}

// WarnOfRepeatedCopy logs that a table starts over, which cannot take back the messages already sent.
func WarnOfRepeatedCopy(log *zap.Logger, name change.Name) {
	log.Warn("the table is copied again; its earlier messages stay, and rows that have gone meanwhile get no delete", zap.Stringer("table", name))
}
