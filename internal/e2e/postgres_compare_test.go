package e2e

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// rowsOf returns a table's column names, and then its rows in sorted order. It serves for types whose text is the same
// on both sides.
func (l *postgresLab) rowsOf(db *sql.DB, table string) []string {
	l.t.Helper()
	rows, err := db.Query("SELECT * FROM " + l.db + "." + table)
	must(l.t, err)
	defer rows.Close()
	names, err := rows.Columns()
	must(l.t, err)
	values, into := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range values {
		into[i] = &values[i]
	}
	lines := []string{strings.Join(names, " ")}
	for rows.Next() {
		must(l.t, rows.Scan(into...))
		var line strings.Builder
		for _, value := range values {
			switch {
			case !value.Valid:
				line.WriteString("NULL ")
			case len(value.String) > 40:
				fmt.Fprintf(&line, "%.12q#%.4x ", value.String, sha256.Sum256([]byte(value.String)))
			default:
				fmt.Fprintf(&line, "%q ", value.String)
			}
		}
		lines = append(lines, line.String())
	}
	must(l.t, rows.Err())
	slices.Sort(lines[1:])
	return lines
}

// requireSameRows compares the named tables, or else which tables there are and all of them.
func (l *postgresLab) requireSameRows(tables ...string) {
	l.t.Helper()
	if len(tables) == 0 {
		tables = strings.Fields(l.sourceValue(`SELECT coalesce(string_agg(relname, ' '), '') FROM pg_class
			WHERE relnamespace = $1::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition`, l.db))
		slices.Sort(tables)
		if got := slices.Sorted(slices.Values(l.target.tables(l.t, l.db))); !slices.Equal(got, tables) {
			l.t.Fatalf("the target has the tables %v, and the source %v", got, tables)
		}
	}
	for _, table := range tables {
		want, got := append(l.rowsOf(l.DB, table), "no more"), append(l.rowsOf(l.target.DB, table), "no more")
		for i := range want {
			if got[i] != want[i] {
				l.t.Fatalf("%s (%s) has %d rows in the target and %d in the source; the first difference is\n%s\n%s",
					table, want[0], len(got)-2, len(want)-2, got[i], want[i])
			}
		}
	}
}
