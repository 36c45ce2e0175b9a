package mysql

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The changes are as PostgreSQL logs them: as a rule with only the old key, and without some values that stay.
func TestPartialChangesEndLikeTheModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, dice := newFixture(t), rand.New(rand.NewPCG(seed, 0))
			table := f.create("t", "(id "+[]string{"INT", "VARCHAR(9)"}[seed%2]+" PRIMARY KEY, a TEXT, b TEXT)")
			model := map[int][2]string{}
			value := func() string { return []string{null, "", "x", "y", string(change.Unchanged)}[dice.IntN(5)] }
			next := func() change.Row {
				id, values := dice.IntN(40), [2]string{value(), value()}
				old, exists := model[id]
				if model[id] = values; !exists {
					return inserted(table, id, values[0], values[1])
				}
				row := change.Row{Table: table, Op: change.Delete, Before: image(id, old[0], old[1])}
				if row.KeyOnly = dice.IntN(20) > 0; row.KeyOnly {
					row.Before = image(id, null, null)
				}
				if delete(model, id); dice.IntN(8) == 0 {
					return row
				}
				if other := dice.IntN(400); other < 40 && !slices.Contains(slices.Collect(maps.Keys(model)), other) {
					id = other
				}
				row.Op, row.After = change.Update, image(id)
				for i := range values {
					if row.KeyOnly && old[i] != null && dice.IntN(2) == 0 {
						values[i], row.After, row.Partial = old[i], row.After.Append(change.Unchanged), true
					} else {
						row.After = append(row.After, image(values[i])...)
					}
				}
				model[id] = values
				return row
			}
			for range 40 {
				safe := dice.IntN(4) == 0
				f.group.Safe = func(change.Name) bool { return safe }
				var rows []change.Row
				for range 1 << dice.IntN(9) {
					rows = append(rows, next())
				}
				f.must(f.write(rows...))
				var want []string
				for _, id := range slices.Sorted(maps.Keys(model)) {
					want = append(want, fmt.Sprint(id, " ", model[id][0], " ", model[id][1]))
				}
				f.want("SELECT * FROM DB.t ORDER BY id + 0", want...)
			}
		})
	}
}

func TestPartialUpdateOfAMissingRowInventsNone(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY, body TEXT)")
	row := change.Row{Table: table, Op: change.Update, KeyOnly: true, Partial: true, Before: image(1, null), After: image(1).Append(change.Unchanged)}
	f.group.Safe = always
	f.must(f.write(row))
	f.want("SELECT * FROM DB.t")
	f.group.Safe = nil
	f.wantError(f.write(row), "id = 1")
}
