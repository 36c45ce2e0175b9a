package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// checkZones warns of values that follow the writer's time zone, which the binlog does not hold and no
// statement can set.
func (f *feed) checkZones() {
	for _, table := range f.shaped() {
		if columns := zonedColumns(table); len(columns) > 0 {
			f.add(Warning, fmt.Sprintf("%s stores %s as computed from a TIMESTAMP; the target computes that in UTC, so it differs wherever the writer had another time zone",
				table.Name, strings.Join(columns, " and ")),
				"unless all writers use UTC, make it VIRTUAL or an ordinary column at the source; `tailrace verify` finds the rows that differ")
		}
	}
}

// zonedColumns returns the stored generated columns that read a TIMESTAMP, also through another generated one.
func zonedColumns(table *change.Table) (stored []string) {
	var zoned []string
	for _, column := range table.Columns {
		if column.Type == change.Instant {
			zoned = append(zoned, sqltext.Quote(column.Name))
		}
	}
	for _, column := range table.Columns {
		if !column.Generated {
			continue
		}
		// The server prints each column on a line of its own.
		name := sqltext.Quote(column.Name)
		_, rest, _ := strings.Cut(string(table.Create), "\n  "+name+" ")
		declaration, _, _ := strings.Cut(rest, "\n")
		if slices.ContainsFunc(zoned, func(other string) bool { return strings.Contains(declaration, other) }) {
			if zoned = append(zoned, name); !column.Virtual {
				stored = append(stored, name)
			}
		}
	}
	return stored
}
