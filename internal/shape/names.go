package shape

import (
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The names of columns, indexes and constraints have no case.

func same(a, b string) bool { return strings.EqualFold(a, b) }

func contains(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return same(other, name) })
}

// with returns the names and those of the others that are new. It does not change the slice.
func with(names []string, others ...string) []string {
	for _, name := range others {
		if !contains(names, name) {
			names = append(slices.Clip(names), name)
		}
	}
	return names
}

// filtered returns the items that pass, in a slice of their own, or nil.
func filtered[T any](items []T, passes func(T) bool) (kept []T) {
	for _, item := range items {
		if passes(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func quoted(columns []string) string { return "`" + strings.Join(columns, "`, `") + "`" }

func columnNames(table *change.Table) (names []string) {
	for i := range table.Columns {
		names = append(names, table.Columns[i].Name)
	}
	return names
}

func keyNames(table *change.Table) (names []string) {
	for _, index := range table.Indexes {
		names = append(names, index.Name)
	}
	for _, key := range table.ForeignKeys {
		names = append(names, key.Name)
	}
	return names
}
