package postgres

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// candidate is a column that a shape in the log may have. pgoutput sends names and no numbers, and the catalog has
// the numbers of a later time. But the columns keep the order of their numbers, and none comes back.
type candidate struct {
	number int16
	names  []string // that it had before, and has now; nil if it came and went
	old    bool     // the earlier definition has it
	lives  bool     // it is there still, and so is in every shape that has a later column
}

// candidates takes nil facts for a table that is gone, to which so many columns may have been added.
// known is the highest number that had been given out for the earlier definition.
func candidates(before *change.Table, known int16, now *facts, added int) []candidate {
	highest := int(known) + added
	if now != nil {
		highest = int(now.Highest)
	}
	var all []candidate
	for number := int16(1); int(number) <= highest; number++ {
		c, present := candidate{number: number}, now.column(number)
		if old := columnNumbered(before, number); old != nil {
			c.old, c.names = true, []string{old.Name}
		}
		if present != nil {
			// Whether the log has a generated column depends on the publication, and on DROP EXPRESSION.
			c.names, c.lives = append(c.names, present.Name), c.old || number > known && present.Generated == ""
		}
		if c.old || present != nil || number > known {
			all = append(all, c)
		}
	}
	return all
}

func columnNumbered(table *change.Table, number int16) *change.Column {
	if i := slices.IndexFunc(table.Columns, func(column change.Column) bool { return column.Origin.Number == number }); i >= 0 {
		return &table.Columns[i]
	}
	return nil
}

// pair returns the numbers of a shape's columns, or nil. It first takes no column to have had a name but its first
// and last. If that leaves several ways, it returns the one with the fewest changes, which is not certain.
func pair(names []string, candidates []candidate) (numbers []int16, certain bool) {
	if numbers, ways := match(names, candidates, true); ways > 0 {
		return numbers, ways == 1
	}
	if numbers, ways := match(names, candidates, false); ways == 1 {
		return numbers, true
	}
	return nil, false
}

// match counts the ways up to 2, and returns the first.
func match(names []string, candidates []candidate, byName bool) (numbers []int16, count int) {
	suits := func(i, j int) bool {
		return !byName || candidates[i].names == nil || slices.Contains(candidates[i].names, names[j])
	}
	// ways[i][j] is for the names from j on, among the candidates from i on.
	ways := make([][]uint8, len(candidates)+1)
	for i := range ways {
		ways[i] = make([]uint8, len(names)+1)
	}
	ways[len(candidates)][len(names)] = 1
	for i, c := range slices.Backward(candidates) {
		if !c.old || !c.lives {
			ways[i][len(names)] = ways[i+1][len(names)]
		}
		for j := range names {
			if !c.lives {
				ways[i][j] = ways[i+1][j]
			}
			if suits(i, j) {
				ways[i][j] = min(ways[i][j]+ways[i+1][j+1], 2)
			}
		}
	}
	if ways[0][0] == 0 {
		return nil, 0
	}
	for i := 0; len(numbers) < len(names); i++ {
		if j := len(numbers); suits(i, j) && ways[i+1][j+1] > 0 {
			numbers = append(numbers, candidates[i].number)
		}
	}
	return numbers, int(ways[0][0])
}
