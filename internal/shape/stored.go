package shape

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Redacted returns the source's definition as a checkpoint may hold it: without the defaults of hidden columns,
// which may be their values.
func (s *Shape) Redacted() *change.Table { return s.redacted }

func (s *Shape) redact() {
	if s.redacted = s.source; !s.hides() {
		return
	}
	table := *s.source
	table.Columns, table.Create = slices.Clone(table.Columns), s.table.Create
	for i, column := range table.Columns {
		if s.treatments[i].hidden() && (column.Default != nil || column.Origin != nil && column.Origin.Default != "") {
			table.Columns[i], table.Redacted = column.WithoutDefault(), true
		}
	}
	s.redacted = &table
}

// Seal returns a copy's last key as a checkpoint may hold it.
func (r *Rules) Seal(key []byte, l *Lineage) []byte {
	if key == nil || !l.value().Sealed {
		return key
	}
	if r.keys == nil {
		return nil
	}
	return r.keys.seal.Seal(nil, nil, key, nil)
}

// Unseal returns nil for what was sealed under another hash key, whose table is copied again.
func (r *Rules) Unseal(stored []byte, l *Lineage) []byte {
	if stored == nil || !l.value().Sealed {
		return stored
	}
	if r.keys == nil {
		return nil
	}
	key, _ := r.keys.seal.Open(nil, nil, stored, nil)
	return key
}
