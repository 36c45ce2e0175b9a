package debezium

import (
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
)

// relaxation serves the rows that follow a DROP NOT NULL, of which PostgreSQL's log tells nothing, until the
// definition has caught up. No consumer could read a null in a field that its schema requires.
type relaxation struct {
	required []bool // by column
	plan     func() (*plan, error)
}

// newRelaxation returns nil if only the key is required.
func newRelaxation(table *change.Table, options *Options) *relaxation {
	required := make([]bool, len(table.Columns))
	for i, column := range table.Columns {
		required[i] = column.Origin != nil && column.Origin.NotNull && !slices.Contains(table.Key, i)
	}
	if !slices.Contains(required, true) {
		return nil
	}
	return &relaxation{required, sync.OnceValues(func() (*plan, error) {
		relaxed := *table
		relaxed.Columns = slices.Clone(table.Columns)
		for i := range relaxed.Columns {
			if required[i] {
				origin := *table.Columns[i].Origin
				origin.NotNull, relaxed.Columns[i].Origin = false, &origin
			}
		}
		return compile(&relaxed, options)
	})}
}

func (r *relaxation) neededBy(row *change.Row) bool {
	return r.hasGap(row.After) || !row.KeyOnly && r.hasGap(row.Before)
}

func (r *relaxation) hasGap(image change.Image) bool {
	for i := 0; i < len(r.required) && len(image) > 0; i++ {
		var value []byte
		if value, image = image.Next(); value == nil && r.required[i] {
			return true
		}
	}
	return false
}

func (e *encoder) addRelaxed(out *message.Buffer, row *change.Row) (err error) {
	strict := e.plan
	if e.plan, err = strict.relaxation.plan(); err == nil {
		err = e.addRow(out, row)
	}
	e.plan = strict
	return err
}
