package config

// Pattern is one entry of a TableFilter, taken by itself.
type Pattern struct {
	Text     string
	Excludes bool
	// Schema and Table are the names that it spells out. Each is empty if it has a wildcard.
	Schema, Table string
	// Match reports whether it fits the table, be it to include or to exclude.
	Match func(schema, table string) bool
}

// Parts returns the filter's patterns.
func (f TableFilter) Parts() []Pattern {
	spelt := func(g glob) string {
		if name, literal := g.literal(); literal {
			return name
		}
		return ""
	}
	parts := make([]Pattern, len(f.patterns))
	for i, p := range f.patterns {
		parts[i] = Pattern{
			Text: p.text, Excludes: p.excludes, Schema: spelt(p.schema), Table: spelt(p.table),
			Match: func(schema, table string) bool {
				return p.schema.match(schema) && p.table.match(table) && !isSystemSchema(schema)
			},
		}
	}
	return parts
}
