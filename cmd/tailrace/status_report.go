package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/engine"
)

const shownTables = 25

// statusReport lays the status out for people.
func statusReport(status engine.Status, all bool) string {
	reports := make([]string, len(status.Changefeeds))
	for i, c := range status.Changefeeds {
		reports[i] = changefeedReport(c, all)
	}
	if status.Cluster != nil {
		reports = slices.Insert(reports, 0, clusterReport(status.Cluster))
	}
	return strings.Join(reports, "\n")
}

func changefeedReport(c engine.ChangefeedStatus, all bool) string {
	if c.CutOver {
		return c.Name + ": " + printable(c.Error) + "\n"
	}
	var text strings.Builder
	text.WriteString(headline(c))
	if c.Error != "" {
		fmt.Fprintf(&text, "  error: %s\n", printable(c.Error))
	}
	shown := c.Tables
	if !all && len(shown) > shownTables {
		shown = slices.SortedStableFunc(slices.Values(shown), compareUrgency)[:shownTables]
	}
	if len(shown) > 0 {
		text.WriteString(tableOf(shown))
	}
	if hidden := len(c.Tables) - len(shown); hidden > 0 {
		fmt.Fprintf(&text, "  and %d more; --all lists them\n", hidden)
	}
	return text.String() + errorsOf(shown)
}

func compareUrgency(a, b engine.TableStatus) int {
	return cmp.Or(
		cmp.Compare(slices.Index(engine.TableStates, a.State), slices.Index(engine.TableStates, b.State)),
		// Whole seconds, so that a watched list does not shuffle.
		cmp.Compare(int64(b.LagSeconds), int64(a.LagSeconds)),
		cmp.Compare(b.RowsPerSecond, a.RowsPerSecond))
}

func headline(c engine.ChangefeedStatus) string {
	name := c.Name
	if c.Node != "" {
		name += " on " + printable(c.Node)
	}
	if c.Paused {
		name += " (paused)"
	}
	if len(c.Tables) == 0 {
		return name + ": no tables\n"
	}
	var total engine.TableStatus
	counts := map[string]int{}
	for _, t := range c.Tables {
		counts[t.State]++
		total.LagSeconds = max(total.LagSeconds, t.LagSeconds)
		total.RowsPerSecond += t.RowsPerSecond
		total.BacklogBytes += t.BacklogBytes
	}
	return fmt.Sprintf("%s: %s; lag %s, %.0f rows/s, backlog %s\n",
		name, stateCounts(counts), shortDuration(total.LagSeconds), total.RowsPerSecond, shortSize(total.BacklogBytes))
}

func stateCounts(counts map[string]int) string {
	var states []string
	for _, state := range engine.TableStates {
		if counts[state] > 0 {
			states = append(states, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	return strings.Join(states, ", ")
}

func tableOf(tables []engine.TableStatus) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "  TABLE\tSTATE\tLAG\tROWS/S\tBACKLOG\tCOPY")
	for _, t := range tables {
		fmt.Fprintf(columns, "  %s\t%s\t%s\t%.0f\t%s\t%s\n",
			printable(t.Name), t.State, shortDuration(t.LagSeconds), t.RowsPerSecond, shortSize(t.BacklogBytes), copyProgress(t))
	}
	_ = columns.Flush() // a Builder takes all
	return text.String()
}

func copyProgress(t engine.TableStatus) string {
	switch {
	case t.RowsEstimated == 0 || t.State == "indexing" || t.State == "catching-up" || t.State == "replicating":
		if t.RowsCopied == 0 {
			return "-"
		}
		return counted(int(t.RowsCopied), "row")
	case t.CopySecondsLeft == 0:
		return fractionCopied(t)
	}
	return fmt.Sprintf("%s, %s left", fractionCopied(t), shortDuration(t.CopySecondsLeft))
}

// fractionCopied stops at 99%, since the server's estimate may be low.
func fractionCopied(t engine.TableStatus) string {
	return fmt.Sprintf("%d of about %d rows (%d%%)", t.RowsCopied, t.RowsEstimated, min(100*t.RowsCopied/t.RowsEstimated, 99))
}

// errorsOf gives each error once, since a sink that is down fails all its tables alike.
func errorsOf(tables []engine.TableStatus) string {
	type problem struct{ cause, remedy string }
	var problems []problem
	names := map[problem][]string{}
	for _, t := range tables {
		if p := (problem{t.Error, t.Remedy}); p != (problem{}) {
			if names[p] == nil {
				problems = append(problems, p)
			}
			names[p] = append(names[p], printable(t.Name))
		}
	}
	var text strings.Builder
	for _, p := range problems {
		fmt.Fprintf(&text, "\n  %s", names[p][0])
		if others := len(names[p]) - 1; others > 0 {
			fmt.Fprintf(&text, " and %d more", others)
		}
		text.WriteString("\n")
		if p.cause != "" {
			fmt.Fprintf(&text, "    error:  %s\n", printable(p.cause))
		}
		if p.remedy != "" {
			fmt.Fprintf(&text, "    remedy: %s\n", printable(p.remedy))
		}
	}
	return text.String()
}

func shortDuration(seconds float64) string {
	if seconds < 10 {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return time.Duration(seconds * float64(time.Second)).Round(time.Second).String()
}

func shortSize(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%dB", bytes)
	}
	size, units := float64(bytes)/1024, "KMGT"
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f%ciB", size, units[0])
}
