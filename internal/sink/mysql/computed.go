package mysql

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
)

// A source can hold rows whose generated columns or index expressions do not fit their type: a lax writer or
// INSERT IGNORE stored them, or a virtual column came after them. A strict target refuses to compute those, so
// the table is then written in the lax mode. It is not so from the start, since that mode would also bend a
// value to fit a column that someone has narrowed in the target.

// misfitErrors are what the strict mode makes of a value that is out of range, cut short or not convertible.
var misfitErrors = []uint16{1264, 1265, 1292, 1366, 1367, 1406, 1411, 1441, 1918, 3020, 3156, 3751, 3752, 3903, 3904, 3907}

// computes reports whether the target evaluates expressions for each row that it is given.
func computes(table *change.Table) bool {
	return hasGenerated(table) || slices.ContainsFunc(table.Indexes, func(index change.Index) bool {
		return slices.ContainsFunc(index.Parts, func(part change.IndexPart) bool { return part.Column == "" })
	})
}

func hasGenerated(table *change.Table) bool {
	return slices.ContainsFunc(table.Columns, func(c change.Column) bool { return c.Generated })
}

// relaxAfter has the next attempt use the lax mode, if the error can only be about a computed value.
// It reports whether that is new.
func (p *packet) relaxAfter(err error) (relaxed bool) {
	if !slices.Contains(misfitErrors, mysqlconn.Number(err)) {
		return false
	}
	message := err.Error()
	if slices.ContainsFunc(p.expected, func(e expectation) bool { return e.plan != nil && e.plan.hasWrittenColumnIn(message) }) {
		return false
	}
	for _, expected := range p.expected {
		if expected.plan != nil && computes(expected.plan.table) {
			relaxed = !expected.plan.lax.Swap(true) || relaxed
		}
	}
	return relaxed
}

// hasWrittenColumnIn knows MySQL's and MariaDB's ways to name a column in an error.
func (p *plan) hasWrittenColumnIn(message string) bool {
	return slices.ContainsFunc(p.writable, func(i int) bool {
		name := p.columns[i].Name
		return strings.Contains(message, "'"+name+"' at row") || strings.Contains(message, "`"+name+"` at row")
	})
}
