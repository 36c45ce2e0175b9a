//go:build soak

package mysqlddl

import (
	"fmt"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// Whatever MariaDB accepts of the scripts for MySQL must be followed as MariaDB means it.
func TestMySQLScriptsAgainstMariaDB(t *testing.T) {
	total, accepted := 0, 0
	for _, s := range readScripts(t) {
		t.Run(s.name, func(t *testing.T) {
			f := newFollowerOn(t, testenv.MariaDB)
			f.tolerant = true
			for _, statement := range s.statements {
				if total++; f.try(statement) == nil {
					accepted++
				}
			}
		})
	}
	if accepted < total/2 {
		t.Errorf("only %d of %d statements were compared", accepted, total)
	}
}

func TestRandomHistoriesAgainstMariaDB(t *testing.T) {
	for seed := range uint64(*randomSeeds) {
		for name, statement := range map[string]func(*generator) string{
			"columns": (*generator).statement, "references": (*generator).referenceStatement, "conditions": (*generator).conditionalStatement,
		} {
			t.Run(fmt.Sprint(name, "-", seed), func(t *testing.T) { followRandom(newFollowerOn(t, testenv.MariaDB), seed, statement) })
		}
	}
}

func (g *generator) conditionalStatement() string {
	if g.table = g.catalog[change.Name{Schema: "tracked", Table: "t"}]; g.table == nil || g.IntN(20) == 0 {
		return "CREATE OR REPLACE TABLE t (a INT, b UUID, c INET6, KEY (a))"
	}
	return "ALTER TABLE t " + g.several(3, func() string {
		one, other := g.anyColumn(), g.anyColumn()
		declaration := g.pick("INT", "INET4 NOT NULL", "CHAR(2)") + g.sometimes(" UNIQUE") + g.place()
		return g.pick("ADD IF NOT EXISTS "+one+" "+declaration, "ADD "+one+" INT", "DROP IF EXISTS "+one,
			"MODIFY IF EXISTS "+one+" "+declaration, "CHANGE IF EXISTS "+one+" "+other+" "+declaration,
			"RENAME COLUMN IF EXISTS "+one+" TO "+other, "DROP KEY IF EXISTS "+one, "RENAME KEY IF EXISTS "+one+" TO "+other,
			"ADD "+g.pick("KEY", "UNIQUE", "PRIMARY KEY")+" IF NOT EXISTS "+g.sometimes(one)+" ("+g.column()+")")
	})
}
