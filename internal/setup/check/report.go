package check

import (
	"context"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Severity says what follows from a finding.
type Severity int

const (
	// Note is worth knowing, and needs no action.
	Note Severity = iota
	// Warning is something that works, with a risk or a loss.
	Warning
	// Problem stops a source, a sink or some tables until it is mended. The others go on.
	Problem
	// Danger would damage a source. Nothing may start.
	Danger
)

func (s Severity) String() string { return [...]string{"note", "warning", "problem", "problem"}[s] }

// Finding is something that is wrong, and the way to mend it.
type Finding struct {
	Severity Severity
	Cause    string
	Remedy   string   // may be empty, if the cause includes it
	Fix      []string // the statements or settings that the remedy speaks of
}

// Table is a base table of a source.
type Table struct {
	Name        change.Name
	Rows, Bytes int64         // the server's estimates; only a thorough check reads them
	Definition  *change.Table // nil if it was not read
}

const kindView = "view"

// Object is a view, trigger, routine or event.
type Object struct {
	Kind string // in lower case
	Name change.Name
	On   string // a trigger's table
}

// Section is what was found about the process, one source or one changefeed.
type Section struct {
	Kind, Name string
	Detail     string // what the server is
	Findings   []Finding
	// Unfinished is set if the time ran out.
	Unfinished bool
	// LacksTLS is set if the server refused to encrypt the connection.
	LacksTLS bool

	// These are a changefeed's. Tables is nil if the source could not be asked.
	Tables     []*Table
	NotCarried []Object
	Previews   []Preview
	// StandIns suggests a collation for each that a MySQL sink lacks.
	StandIns map[string]string
}

// Title is the section's kind and name.
func (s *Section) Title() string { return strings.TrimSpace(s.Kind + " " + s.Name) }

func (s *Section) add(severity Severity, cause, remedy string, fix ...string) {
	s.Findings = append(s.Findings, Finding{severity, cause, remedy, fix})
}

// failed records a question that got no answer, and reports whether there was one.
func (s *Section) failed(ctx context.Context, what string, err error) bool {
	switch {
	case err == nil:
		return false
	case ctx.Err() != nil:
		s.Unfinished = true
	default:
		s.add(Problem, fmt.Sprintf("cannot %s: %v", what, err), "")
	}
	return true
}

// Report is the sections of the process, the sources and the changefeeds, in that order.
type Report []*Section

// Count returns the number of findings of a severity.
func (r Report) Count(severity Severity) (n int) {
	for _, s := range r {
		for _, f := range s.Findings {
			if f.Severity == severity {
				n++
			}
		}
	}
	return n
}

// list names the first few items in a sentence.
func list[T any](items []T) string {
	const most = 10
	var words []string
	for _, item := range items[:min(len(items), most)] {
		words = append(words, fmt.Sprint(item))
	}
	if len(items) > most {
		words = append(words, fmt.Sprintf("%d more", len(items)-most))
	}
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}

// agree chooses the words that go with the number of items.
func agree[T any](items []T, one, many string) string {
	if len(items) == 1 {
		return one
	}
	return many
}
