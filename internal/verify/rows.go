package verify

import (
	"bytes"
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

// batchBytes bounds the rows that are held of one side. Only a single row may exceed it.
const batchBytes = 4 << 20

var errBatchTooLarge = errors.New("the rows are too large to compare at once")

// mismatch is a row as each side has it, or nil where it has none.
type mismatch struct {
	key       string
	want, got change.Image
	copies    int
}

func (m mismatch) describe(table *change.Table) Difference {
	d := Difference{Table: table.Name.String(), Kind: Changed}
	row := m.want
	switch {
	case m.want == nil:
		d.Kind, row = Extra, m.got
	case m.got == nil:
		d.Kind = Missing
	default:
		d.Columns = differingColumns(table, m.want, m.got)
	}
	if d.Key = describeRow(table, row); m.copies > 1 {
		d.Count = m.copies
	}
	return d
}

// differingColumns compares stored values. JSON counts by its text, which is all that a copy keeps.
func differingColumns(table *change.Table, want, got change.Image) (names []string) {
	for i := range table.Columns {
		var a, b []byte
		a, want = want.Next()
		b, got = got.Next()
		column := &table.Columns[i]
		if column.Type == change.JSON && a != nil {
			if text, err := mysqljson.AppendText([]byte{}, a); err == nil {
				a = text
			}
		}
		if !column.Virtual && ((a == nil) != (b == nil) || !bytes.Equal(a, b)) {
			names = append(names, column.Name)
		}
	}
	return names
}

// rowSet is one side's rows for some keys, by the stored bytes of those.
type rowSet struct {
	table *change.Table
	rows  map[string]change.Image // nil for a key that has no row
	size  int
	key   change.Image
}

func readRows(ctx context.Context, from Reader, table *change.Table, keys []string) (*rowSet, error) {
	s := &rowSet{table: table, rows: make(map[string]change.Image, len(keys))}
	for _, key := range keys {
		s.rows[key] = nil
	}
	err := from.Rows(ctx, table, selectKeys(keys), func(row change.Image) bool {
		s.set(row, true)
		return s.fits() == nil
	})
	if err == nil {
		err = s.fits()
	}
	return s, err
}

func (s *rowSet) fits() error {
	if s.size > batchBytes && len(s.rows) > 1 {
		return errBatchTooLarge
	}
	return nil
}

// set records that a row exists, or is gone, if its key is one of the set's.
func (s *rowSet) set(row change.Image, exists bool) {
	s.key = row.Project(s.key[:0], s.table.Key)
	old, wanted := s.rows[string(s.key)]
	if !wanted || s.fits() != nil {
		return
	}
	if !exists {
		row = nil
	}
	s.rows[string(s.key)], s.size = bytes.Clone(row), s.size+len(row)-len(old)
}

// apply takes a change. One that the read had already seen does no harm, as each value ends as the last change
// that has it left it. A partial row under a new key keeps its gaps, since the read may have missed the old row.
func (s *rowSet) apply(row *change.Row) {
	after := row.After
	if row.Partial && !row.ChangesKey() {
		if s.key = after.Project(s.key[:0], s.table.Key); s.rows[string(s.key)] != nil {
			after = after.Over(s.rows[string(s.key)])
		}
	}
	if row.Before != nil {
		s.set(row.Before, false)
	}
	if after != nil {
		s.set(after, true)
	}
}

// whole reports whether the changes have left no gap in any row.
func (s *rowSet) whole() bool {
	for _, row := range s.rows {
		if !row.Whole() {
			return false
		}
	}
	return true
}

func (s *rowSet) same(other *rowSet, key string) bool {
	want, got := s.rows[key], other.rows[key]
	return (want == nil) == (got == nil) && differingColumns(s.table, want, got) == nil
}

// mismatches compares the source's set with the target's.
func (s *rowSet) mismatches(target *rowSet, keys []string) (found []mismatch) {
	for _, key := range keys {
		if !s.same(target, key) {
			found = append(found, mismatch{key, s.rows[key], target.rows[key], 1})
		}
	}
	return found
}
