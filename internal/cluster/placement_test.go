package cluster

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func loadsOf(units []unit, nodes []string, placed map[string]string) []int {
	loads := make([]int, len(nodes))
	for _, u := range units {
		loads[slices.Index(nodes, placed[u.name])] += u.weight
	}
	return loads
}

func TestPlacementIsEvenAndSteady(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		units, heaviest := make([]unit, rapid.IntRange(1, 30).Draw(t, "units")), 0
		for i := range units {
			units[i] = unit{fmt.Sprint("u", i), fmt.Sprint(rapid.IntRange(0, 5).Draw(t, "source")), rapid.SampledFrom([]int{1, 1, 1, 1, 3}).Draw(t, "weight")}
			heaviest = max(heaviest, units[i].weight)
		}
		var placed map[string]string
		for range 4 {
			nodes := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}), 1, 5, rapid.ID).Draw(t, "nodes")
			placed = place(units, nodes, placed)
			if loads := loadsOf(units, nodes, placed); slices.Max(loads)-slices.Min(loads) > heaviest {
				t.Fatalf("the loads are %v", loads)
			}
			if again := place(units, nodes, placed); !maps.Equal(again, placed) {
				t.Fatalf("%v becomes %v for no reason", placed, again)
			}
		}
	})
}

func TestSourcesStayTogetherWhereThatBalances(t *testing.T) {
	var units []unit
	for i := range 12 {
		units = append(units, unit{fmt.Sprint("u", i), fmt.Sprint("s", i%6), 1})
	}
	var placed map[string]string
	for _, nodes := range [][]string{{"a"}, {"a", "b"}, {"a", "b", "c"}, {"b", "c"}, {"a", "b", "c", "d", "e", "f"}} {
		placed = place(units, nodes, placed)
		for i, u := range units[:6] {
			if other := units[i+6]; placed[u.name] != placed[other.name] {
				t.Errorf("on %v, source %s is split: %v", nodes, u.source, placed)
			}
		}
	}
}

func TestOnlyTheWorkOfANodeThatLeavesMoves(t *testing.T) {
	var units []unit
	for i := range 12 {
		units = append(units, unit{fmt.Sprint("u", i), fmt.Sprint("s", i), 1})
	}
	before := place(units, []string{"a", "b", "c"}, nil)
	for name, node := range place(units, []string{"a", "b"}, before) {
		if before[name] != "c" && before[name] != node {
			t.Errorf("%s has moved from %s to %s", name, before[name], node)
		}
	}
}
