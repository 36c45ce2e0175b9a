package tablemove

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

func filterOf(patterns ...string) config.TableFilter {
	filter, _ := config.NewTableFilter(patterns) // with only exclusions it matches nothing
	return filter
}

func TestWhichPatternsShareAName(t *testing.T) {
	for text, want := range map[string]bool{
		"db.* | db.o* | db.a":                true,
		"db.* | db.o* | db.* !db.o*":         true,
		"db.* | db.o* | db.*":                false,
		"db.* !db.o* | db.or* | db.a":        false,
		"db.a* | db.*z | db.az":              true,
		"db.a* | db.b* | db.c":               false,
		"*.t | eu-?.* | eu-1.t":              true,
		"db.? | db.??* | db.c":               false,
		"`a.b`.`*` | `a.b`.x | db.c":         false,
		"`a.b`.`c``d` | *.c?d | db.c":        true,
		"sys*.* | *.* | db.a":                true,
		"*.* | *.* | db.* | *.* !db.*":       false,
		"*.* | *.* | db.* !db.x | *.* !db.*": true,
	} {
		var filters []config.TableFilter
		for patterns := range strings.SplitSeq(text, "|") {
			filters = append(filters, filterOf(strings.Fields(patterns)...))
		}
		if got := mayShare(filters[0], filters[1], filters[2:]...); got != want {
			t.Errorf("got %t for %s", got, text)
		}
	}
}

func TestNoSharedNameIsMissed(t *testing.T) {
	tables := []string{"a", "b", "c"}
	for i := 0; len(tables[i]) < 5; i++ {
		tables = append(tables, tables[i]+"a", tables[i]+"b", tables[i]+"c")
	}
	filters := rapid.Map(rapid.SliceOfN(rapid.StringMatching(`!?[d*]\.[ab*?]{1,4}`), 1, 3), func(patterns []string) config.TableFilter { return filterOf(patterns...) })
	rapid.Check(t, func(t *rapid.T) {
		a, b, other := filters.Draw(t, "a"), filters.Draw(t, "b"), filters.Draw(t, "other")
		if mayShare(a, b, other) {
			return
		}
		for _, table := range tables {
			for _, schema := range []string{"d", "e"} {
				if a.Match(schema, table) && b.Match(schema, table) && !other.Match(schema, table) {
					t.Fatalf("they share %s.%s", schema, table)
				}
			}
		}
	})
}
