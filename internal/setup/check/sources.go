package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

// takenBy returns the tables that at least one of the changefeeds takes.
func (held *inventory) takenBy(feeds []*config.Changefeed) []*Table {
	return slices.DeleteFunc(slices.Clone(held.tables), func(t *Table) bool {
		return !slices.ContainsFunc(feeds, func(c *config.Changefeed) bool { return c.Tables.Match(t.Name.Schema, t.Name.Table) })
	})
}

// skipsDefinitions reports whether the tables are too many for a brief check, and notes that.
func (o Options) skipsDefinitions(s *Section, tables []*Table) bool {
	if !o.Brief || len(tables) <= briefTables {
		return false
	}
	s.add(Note, fmt.Sprintf("with %d tables, each one's definition is checked only as it starts", len(tables)), "`tailrace check` looks at all")
	return true
}

// firstRows reads in the key's order only if the server can read that in ranges, and so need not sort the table.
func firstRows(ctx context.Context, reader verify.Reader, chunkable bool, table *change.Table, emit func(change.Image) bool) error {
	if !chunkable {
		unordered := *table
		unordered.Key, table = nil, &unordered
	}
	return reader.Rows(ctx, table, verify.Selection{Limit: SampledRows}, emit)
}
