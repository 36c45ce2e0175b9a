package verify

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
)

// Fitted returns the options for a PostgreSQL source, whose rows are compared as a MySQL target is to store them.
// A value that it cannot store stays as it is, so its row differs.
func (o Options) Fitted(fitterOf func(*change.Table) *pgtypes.Fitter) Options {
	o.Target = fittingKeys{o.Target}
	return o.converted(func(table *change.Table) func(change.Image) change.Image {
		fitter := fitterOf(table)
		if fitter == nil {
			return nil
		}
		var scratch change.Image
		return func(row change.Image) change.Image {
			if fitter.Fits(row) {
				return row
			}
			scratch = fitter.FitLeniently(scratch[:0], row)
			return scratch
		}
	})
}

// fittingKeys is a target that is not asked for keys which it cannot even spell.
type fittingKeys struct{ Side }

func (t fittingKeys) Rows(ctx context.Context, table *change.Table, rows Selection, emit func(change.Image) bool) error {
	if fitter := pgtypes.NewFitter(table, pgtypes.Stop); fitter != nil && rows.Keys != nil {
		rows.Keys = slices.DeleteFunc(slices.Clone(rows.Keys), func(key change.Image) bool { return !fitter.KeyFits(key) })
	}
	return t.Side.Rows(ctx, table, rows, emit)
}

// rangesCarryOver reports whether each side can take any value of a key's column from the other for a bound.
func rangesCarryOver(column *change.Column) bool {
	if column.Origin == nil {
		return true
	}
	switch column.Type {
	case change.SmallInt, change.Int, change.BigInt, change.VarBinary:
		return true
	}
	return false
}

// withoutSecondaryIndexes leaves out what PostgreSQL's log does not follow, and a target may have by itself.
func withoutSecondaryIndexes(table *change.Table) *change.Table {
	lean := *table
	lean.Indexes = slices.DeleteFunc(slices.Clone(table.Indexes), func(index change.Index) bool { return !index.Unique })
	return &lean
}
