package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var errNothingIncluded = errors.New(`no pattern includes a table; add one like "db.*"`)

// TableFilter chooses tables by name. The zero TableFilter matches none.
type TableFilter struct {
	patterns []pattern
}

// NewTableFilter compiles patterns of the form "schema.table", where * stands
// for any text, ? for one character, and text in backquotes for itself. A
// pattern that starts with ! excludes, wherever it is in the list. Case matters.
func NewTableFilter(patterns []string) (TableFilter, error) {
	var filter TableFilter
	for _, text := range patterns {
		p, err := parsePattern(text)
		if err != nil {
			return TableFilter{}, fmt.Errorf("pattern %q %w", text, err)
		}
		filter.patterns = append(filter.patterns, p)
	}
	if !filter.includesAnything() {
		return TableFilter{}, errNothingIncluded
	}
	return filter, nil
}

// Match reports whether a pattern includes the table and none excludes it. The
// server's own schemas and Tailrace's never match.
func (f TableFilter) Match(schema, table string) bool {
	included := false
	for _, p := range f.patterns {
		if p.schema.match(schema) && p.table.match(table) {
			if p.excludes {
				return false
			}
			included = true
		}
	}
	return included && !isSystemSchema(schema)
}

// Covers is Match for a table's name, and MayMatchSchema for a database's.
func (f TableFilter) Covers(name change.Name) bool {
	if name.IsDatabase() {
		return f.MayMatchSchema(name.Schema)
	}
	return f.Match(name.Schema, name.Table)
}

// MayMatchSchema returns false only if no table of the schema can match.
func (f TableFilter) MayMatchSchema(schema string) bool {
	included := false
	for _, p := range f.patterns {
		if p.schema.match(schema) {
			if p.excludes && p.table.matchesAll() {
				return false
			}
			included = included || !p.excludes
		}
	}
	return included && !isSystemSchema(schema)
}

// Patterns returns the patterns as they were given.
func (f TableFilter) Patterns() []string {
	texts := make([]string, len(f.patterns))
	for i, p := range f.patterns {
		texts[i] = p.text
	}
	return texts
}

// Beyond sorts the including patterns into those that ask for tables which the other filter lacks, and the rest.
// It goes by one typical name of each.
func (f TableFilter) Beyond(other TableFilter) (beyond, within []string) {
	for _, p := range f.patterns {
		switch schema, table := p.schema.example(), p.table.example(); {
		case p.excludes || !f.Match(schema, table):
		case other.Match(schema, table):
			within = append(within, p.text)
		default:
			beyond = append(beyond, p.text)
		}
	}
	return beyond, within
}

func (f TableFilter) includesAnything() bool {
	return slices.ContainsFunc(f.patterns, func(p pattern) bool { return !p.excludes })
}

func isSystemSchema(schema string) bool {
	switch schema {
	case "mysql", "sys", "information_schema", "performance_schema", "tailrace":
		return true
	}
	return false
}
