package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/base/progress"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

// verifyPrinter writes a comparison's events, and sums them up.
type verifyPrinter struct {
	out, notes         io.Writer
	asJSON             bool
	changefeed, prefix string

	current  atomic.Pointer[progress.Task]
	outcomes map[string]int
	rows     int64
	failure  error // of writing
}

func (p *verifyPrinter) tasks(context.Context) []progress.Task {
	if task := p.current.Load(); task != nil {
		return []progress.Task{*task}
	}
	return nil
}

func (p *verifyPrinter) print(event verify.Event) {
	if at := event.Progress; at != nil {
		p.current.Store(&progress.Task{Name: p.prefix + at.Table, Unit: "rows", Done: at.Rows, Total: at.RowsEstimated})
		return
	}
	if result := event.Result; result != nil {
		if p.current.Store(nil); p.outcomes == nil {
			p.outcomes = map[string]int{}
		}
		p.outcomes[result.Outcome]++
		p.rows += result.Rows
	}
	var err error
	switch {
	case p.asJSON:
		err = json.NewEncoder(p.out).Encode(struct {
			Changefeed string `json:"changefeed"`
			verify.Event
		}{p.changefeed, event})
	case event.Difference != nil:
		_, err = fmt.Fprintf(p.out, "%s%s: %s\n", p.prefix, printable(event.Difference.Table), printable(describeDifference(event.Difference)))
	case event.Result != nil:
		_, err = fmt.Fprintf(p.out, "%s%s: %s\n", p.prefix, printable(event.Result.Table), describeResult(event.Result))
	}
	if p.failure == nil {
		p.failure = err
	}
}

func describeDifference(d *verify.Difference) string {
	var text string
	switch d.Kind {
	case verify.Missing:
		text = "row " + d.Key + " is missing from the target"
	case verify.Extra:
		text = "row " + d.Key + " is only in the target"
	case verify.Changed:
		text = "row " + d.Key + " differs in " + strings.Join(d.Columns, ", ")
	default:
		text = d.Detail
	}
	if d.Count > 1 {
		text += fmt.Sprintf(", %d times", d.Count)
	}
	if d.Repaired {
		text += " (repaired)"
	}
	return text
}

func describeResult(r *verify.Result) string {
	text := r.Outcome + ", " + counted(int(r.Rows), "row") + " compared"
	if r.RowsDiffering > 0 {
		text += fmt.Sprintf(", %d not equal", r.RowsDiffering)
	}
	if r.RowsRepaired > 0 {
		text += fmt.Sprintf(", %d repaired", r.RowsRepaired)
	}
	for _, note := range r.Notes {
		text += "\n  " + printable(note)
	}
	return text
}

// conclude fails unless every table was found equal.
func (p *verifyPrinter) conclude(repairing bool) error {
	differ, unsettled, repaired := p.outcomes[verify.Differs], p.outcomes[verify.Unsettled], p.outcomes[verify.Repaired]
	tables := p.outcomes[verify.Equal] + repaired + differ + unsettled
	if differ+unsettled == 0 {
		if p.failure == nil {
			fmt.Fprintf(p.notes, "source and target are equal: %s, %s\n", counted(tables, "table"), counted(int(p.rows), "row"))
		}
		return p.failure
	}
	var faults []string
	if differ > 0 {
		faults = append(faults, fmt.Sprintf("differences in %d of %s", differ, counted(tables, "table")))
	}
	if unsettled > 0 {
		faults = append(faults, counted(unsettled, "table")+" could not be settled")
	}
	if differ > 0 && !repairing {
		faults = append(faults, "`tailrace verify --repair` mends rows of tables that are running")
	}
	return errors.New(strings.Join(faults, "; "))
}
