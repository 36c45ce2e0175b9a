package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/setup/check"
)

const listedTables = 50

// inventoryText says what the servers are, and what each changefeed would and would not carry.
func inventoryText(cfg *config.Config, report check.Report, all bool) string {
	var text strings.Builder
	for _, s := range report {
		switch s.Kind {
		case "source":
			fmt.Fprintf(&text, "%s: %s\n\n", s.Title(), cmp.Or(s.Detail, cfg.Sources[s.Name].URI.String()))
		case "changefeed":
			c := cfg.Changefeeds[s.Name]
			fmt.Fprintf(&text, "%s: from %s to %s\n%s%s", s.Title(), c.Source, cmp.Or(s.Detail, c.Sink.URI.String()),
				matchedText(s.Tables, all), notCarriedText(s.NotCarried))
			for _, p := range s.Previews {
				text.WriteString(previewText(p))
			}
			text.WriteString("\n")
		}
	}
	return text.String()
}

func matchedText(tables []*check.Table, all bool) string {
	switch {
	case tables == nil:
		return "  Its tables could not be listed.\n"
	case len(tables) == 0:
		return "  No table matches.\n"
	}
	listed, total := tables, counted(len(tables), "table")
	if !all && len(tables) > listedTables {
		listed = slices.SortedStableFunc(slices.Values(tables), func(a, b *check.Table) int { return cmp.Compare(b.Bytes, a.Bytes) })[:listedTables]
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "  TABLE\tROWS (ABOUT)\tSIZE")
	for _, t := range listed {
		fmt.Fprintf(columns, "  %s\t%d\t%s\n", printable(t.Name.String()), t.Rows, shortSize(t.Bytes))
	}
	var rows, bytes int64
	for _, t := range tables {
		rows, bytes = rows+t.Rows, bytes+t.Bytes
	}
	if len(tables) > 1 {
		fmt.Fprintf(columns, "  all %s\t%d\t%s\n", total, rows, shortSize(bytes))
	}
	_ = columns.Flush() // into memory
	if len(listed) < len(tables) {
		fmt.Fprintf(&text, "  Those are the %d largest; --all lists every one.\n", listedTables)
	}
	return text.String()
}

func notCarriedText(objects []check.Object) string {
	var text strings.Builder
	for i, o := range objects {
		if i == 0 || objects[i-1].Kind != o.Kind {
			fmt.Fprintf(&text, "\n  %ss that are not carried: ", capitalised(o.Kind))
		} else {
			text.WriteString(", ")
		}
		text.WriteString(printable(o.Name.String()))
	}
	if len(objects) == 0 {
		return ""
	}
	return text.String() + "\n"
}

// findingsText puts the problems last, where a terminal leaves them in view.
func findingsText(report check.Report) string {
	var text strings.Builder
	for severity := check.Note; severity <= check.Danger; severity++ {
		for _, s := range report {
			for _, f := range s.Findings {
				if f.Severity == severity {
					label := strings.TrimSuffix(strings.ToUpper(severity.String())+": "+s.Title(), ": ")
					fmt.Fprintf(&text, "%s: %s\n%s\n", label, printable(f.Cause), remedyText(f))
				}
			}
		}
	}
	return text.String()
}

func remedyText(f check.Finding) string {
	if f.Remedy == "" {
		return ""
	}
	text := "  " + capitalised(f.Remedy)
	if len(f.Fix) == 0 {
		return text + ".\n"
	}
	text += ":\n"
	for _, line := range f.Fix {
		text += "    " + printable(line) + "\n"
	}
	return text
}

func capitalised(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

func verdict(report check.Report) string {
	return counted(problems(report), "problem") + ", " + counted(report.Count(check.Warning), "warning")
}

func counted(n int, noun string) string {
	switch n {
	case 0:
		return "no " + noun + "s"
	case 1:
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
