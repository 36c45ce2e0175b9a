package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestDifferentialUnderRules(t *testing.T) {
	t.Parallel()
	runSeedsUnderRules(t, 1, 2)
}

// runSeedsUnderRules plays TestDifferential's histories through a route and a filter that takes every row, or into
// tables that have a column of their own.
func runSeedsUnderRules(t *testing.T, first, last uint64) {
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			l, dice := newLab(t), rand.New(rand.NewPCG(seed, 0))
			if seed%2 == 0 {
				playHistory(l, dice, l.mysqlFeed(), l.requireEqualButForOwnColumns)
				return
			}
			rule := l.rule("*", keys{"to": "{schema}.routed_{table}"})
			if seed%4 == 1 {
				rule["where"] = "1 < 2"
			}
			playHistory(l, dice, l.mysqlFeed().withRules(rule), l.requireEqualButForRoute)
		})
	}
}

func (l *lab) requireEqualButForRoute() {
	var there, back []string
	for _, table := range l.target.tables(l.t, l.db) {
		original, routed := strings.CutPrefix(table, "routed_")
		if !routed {
			l.t.Fatalf("the target has %s", table)
		}
		there, back = append(there, table+" TO "+original), append(back, original+" TO "+table)
	}
	l.onTarget("RENAME TABLE " + strings.Join(there, ", "))
	l.requireEqual()
	l.onTarget("RENAME TABLE " + strings.Join(back, ", "))
}

// requireEqualButForOwnColumns also gives them to the tables that lack one.
func (l *lab) requireEqualButForOwnColumns() {
	const lax = "SET sql_mode = '', foreign_key_checks = 0;"
	drop, add := lax, lax
	for _, table := range l.target.column(l.t, "SELECT table_name FROM information_schema.columns WHERE column_name = 'own' AND table_schema = '"+l.db+"'") {
		drop += "ALTER TABLE " + table + " DROP own;"
	}
	l.onTarget(drop)
	l.requireEqual()
	for _, table := range l.target.tables(l.t, l.db) {
		add += "ALTER TABLE " + table + " ADD own INT;"
	}
	l.onTarget(add)
}
