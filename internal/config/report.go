package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// report collects a file's problems.
type report struct {
	path     string
	lines    []string
	problems []problem
}

type problem struct {
	line int
	text string
}

func newReport(path, text string) *report {
	return &report{path: path, lines: strings.Split(text, "\n")}
}

// add records a problem. Text from the file must pass through quote first.
func (r *report) add(line int, format string, args ...any) {
	if len(r.problems) > maxProblems {
		return
	}
	// A node with an anchor is read once for each use.
	if p := (problem{line, fmt.Sprintf(format, args...)}); !slices.Contains(r.problems, p) {
		r.problems = append(r.problems, p)
	}
}

func (r *report) lineText(line int) string {
	if line < 1 || line > len(r.lines) {
		return ""
	}
	return r.lines[line-1]
}

var credentialSigns = regexp.MustCompile(`@|://`)

// quote returns text from the given line for a message, unless it might be a
// URI in the wrong place, or a piece of one that YAML cut at a comma.
func (r *report) quote(line int, text string) string {
	if credentialSigns.MatchString(text) || strings.Contains(r.lineText(line), "@") {
		return "(not shown)"
	}
	return fmt.Sprintf("%.80q", text)
}

func (r *report) err() error {
	slices.SortStableFunc(r.problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	errs := make([]error, len(r.problems))
	for i, p := range r.problems {
		errs[i] = fmt.Errorf("%s:%d: %s", r.path, p.line, p.text)
	}
	if len(errs) > maxProblems {
		errs[maxProblems] = fmt.Errorf("%s: there are more problems than these %d", r.path, maxProblems)
	}
	return errors.Join(errs...)
}
