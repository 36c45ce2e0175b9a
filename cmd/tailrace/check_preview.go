package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/readable"
	"github.com/tailrace-cdc/tailrace/internal/setup/check"
)

const previewedCharacters = 40

// previewText shows a few rows as the sink is going to get them.
func previewText(p check.Preview) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n  %s, as the rules shape it\n", printable(p.Table.Name.String()))
	for _, part := range []struct {
		label, joint string
		items        []string
	}{{"Withheld", ", ", p.Withheld}, {"Masked", ", ", p.Masked}, {"Where", "; and ", p.Conditions}} {
		if len(part.items) > 0 {
			fmt.Fprintf(&text, "    %s: %s\n", part.label, printable(strings.Join(part.items, part.joint)))
		}
	}
	switch {
	case len(p.Rows) == 0 && len(p.Conditions) > 0:
		return text.String() + fmt.Sprintf("    None of its first %d rows passes the filter.\n", check.SampledRows)
	case len(p.Rows) == 0:
		return text.String() + "    It has no rows.\n"
	}
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	cells := make([]string, len(p.Table.Columns))
	for i := range cells {
		cells[i] = printable(p.Table.Columns[i].Name)
	}
	fmt.Fprintln(columns, "    "+strings.Join(cells, "\t"))
	for _, row := range p.Rows {
		for i, value := range row.Values(nil) {
			if cells[i] = readable.Text(&p.Table.Columns[i], value); p.Table.Columns[i].Virtual {
				cells[i] = "(computed)"
			} else if utf8.RuneCountInString(cells[i]) > previewedCharacters {
				cells[i] = fmt.Sprintf("%.*s…", previewedCharacters, cells[i])
			}
		}
		fmt.Fprintln(columns, "    "+strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // into memory
	return text.String()
}
