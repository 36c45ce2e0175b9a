package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// With few names and one type, many a table returns to a shape that looks like an earlier one.
func TestShuffledPostgresColumnsKeepTheirValues(t *testing.T) {
	const tables = 12
	var first, last uint64
	if _, err := fmt.Sscanf(*seedRange, "%d-%d", &first, &last); err != nil || first > last {
		t.Fatalf("-seeds is %q, not a range such as 1-4", *seedRange)
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			l, dice := newPostgresLab(t), rand.New(rand.NewPCG(seed, 0))
			var creates, histories strings.Builder
			for i := range tables {
				table := fmt.Sprint("t", i)
				fmt.Fprintf(&creates, "CREATE TABLE %s (id int PRIMARY KEY, a int, b int); INSERT INTO %[1]s VALUES (1, 1, 2), (2, 3, 4);", table)
				fmt.Fprintf(&histories, pick(dice, "%s\n", "BEGIN; %s COMMIT;\n"), shuffleColumns(dice, table))
			}
			l.onSource(creates.String())
			f := l.mysqlFeed()
			p := l.tailrace(nil, f)
			p.catchUp()
			t.Log(histories.String())
			l.onSource(histories.String())
			p.start()
			l.waitSkippingUntold(p, f)
			l.requireSameRows()
		})
	}
}

func shuffleColumns(dice *rand.Rand, table string) string {
	var script strings.Builder
	columns := []string{"a", "b"}
	for step := range 3 + dice.IntN(7) {
		free := slices.DeleteFunc([]string{"a", "b", "c"}, func(name string) bool { return slices.Contains(columns, name) })
		at, value := dice.IntN(len(columns)), 10+step
		switch choice := dice.IntN(8); {
		case choice == 7 && len(columns) == 2:
			fmt.Fprintf(&script, "ALTER TABLE %s DROP %s; ALTER TABLE %[1]s RENAME %[3]s TO %[2]s; ALTER TABLE %[1]s ADD %[3]s int;", table, columns[0], columns[1])
		case choice < 2 && len(free) > 0:
			columns = append(columns, pick(dice, free...))
			fmt.Fprintf(&script, "ALTER TABLE %s ADD %s int DEFAULT %s;", table, columns[len(columns)-1], pick(dice, "NULL", fmt.Sprint(value)))
		case choice < 4 && len(free) > 0:
			name := pick(dice, free...)
			fmt.Fprintf(&script, "ALTER TABLE %s RENAME %s TO %s;", table, columns[at], name)
			columns[at] = name
		case choice < 5 && len(columns) > 1:
			fmt.Fprintf(&script, "ALTER TABLE %s DROP %s;", table, columns[at])
			columns = slices.Delete(columns, at, at+1)
		default:
			fmt.Fprintf(&script, "UPDATE %s SET %s = %d WHERE id = 1;", table, columns[at], value)
		}
	}
	return script.String()
}
