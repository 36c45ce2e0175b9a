package engine

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func TestFirstTablesAreThoseOfAFullSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := firstTables{wanted: rapid.IntRange(0, 12).Draw(t, "wanted")}
		var all []pickedTable
		for _, n := range rapid.SliceOfDistinct(rapid.IntRange(0, 200), rapid.ID).Draw(t, "tables") {
			table := pickedTable{"c", n % 3, sink.TableStatus{Name: change.Name{Schema: "db", Table: fmt.Sprint(n)}}}
			all = append(all, table)
			first.offer(table)
		}
		first.trim()
		slices.SortFunc(all, pickedTable.compare)
		if want := all[:min(first.wanted, len(all))]; !slices.Equal(first.kept, want) || first.offered != len(all) {
			t.Fatalf("kept %v of %d, want %v", first.kept, first.offered, want)
		}
	})
}
