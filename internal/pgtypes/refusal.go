package pgtypes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// maxColumns is InnoDB's limit.
const maxColumns = 1017

// reservedDatabases belong to a MySQL server, or hold the checkpoints there.
var reservedDatabases = []string{"mysql", "sys", "information_schema", "performance_schema", "tailrace"}

// RefuseForMySQL returns why MySQL cannot have a table of PostgreSQL's, with the remedy, or nil if it can.
func RefuseForMySQL(table *change.Table) error {
	if table.Origin == nil {
		return nil
	}
	const renameOrRoute = "rename it at the source, route it to another name, or leave it out"
	if slices.Contains(reservedDatabases, strings.ToLower(table.Name.Schema)) {
		return fmt.Errorf("the database %s is reserved in the target, and cannot take the schema of that name; %s", table.Name.Schema, renameOrRoute)
	}
	for _, name := range []string{table.Name.Schema, table.Name.Table} {
		if fault := nameFault(name); fault != "" {
			return fmt.Errorf("MySQL cannot take the name %q, which %s; %s", name, fault, renameOrRoute)
		}
	}
	for i, column := range table.Columns {
		fault := nameFault(column.Name)
		if first := table.ColumnIndex(column.Name); first < i {
			fault = fmt.Sprintf("differs from %q only in case", table.Columns[first].Name)
		}
		if fault != "" {
			return fmt.Errorf("MySQL cannot take the column %q of %s, whose name %s; rename it at the source, or exclude it by a rule", column.Name, table.Name, fault)
		}
	}
	switch {
	case len(table.Columns) > maxColumns:
		return fmt.Errorf("%s has %d columns, and MySQL takes %d; leave some out by a rule", table.Name, len(table.Columns), maxColumns)
	case len(table.Key) > maxKeyParts:
		return fmt.Errorf("the key of %s has %d columns, and MySQL takes %d; set REPLICA IDENTITY USING INDEX to a shorter unique index, or leave the table out",
			table.Name, len(table.Key), maxKeyParts)
	}
	return nil
}

func nameFault(name string) string {
	switch {
	case strings.TrimRight(name, " \t\n\v\f\r") != name:
		return "ends with a space"
	case strings.ContainsFunc(name, func(r rune) bool { return r > 0xffff }):
		return "has a character beyond U+FFFF"
	}
	return ""
}
