package mysqlddl

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var randomSeeds = flag.Int("seeds", 2, "how many random histories to compare with the server")

func TestRandomHistoriesAgainstServer(t *testing.T) {
	for seed := range uint64(*randomSeeds) {
		t.Run(fmt.Sprint("columns-", seed), func(t *testing.T) { followRandom(newFollower(t), seed, (*generator).statement) })
		t.Run(fmt.Sprint("references-", seed), func(t *testing.T) { followRandom(newFollower(t), seed, (*generator).referenceStatement) })
	}
}

func followRandom(f *follower, seed uint64, statement func(*generator) string) {
	const attempts = 400
	t := f.t
	f.tolerant = true
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), catalog: f.catalog, mariaDB: f.mariaDB}
	accepted := 0
	for range attempts {
		if f.try(statement(g)) == nil {
			accepted++
		}
	}
	t.Logf("%d of %d statements were valid, and %d unclear", accepted, attempts, f.refusals)
	if accepted < attempts/10 || f.refusals > accepted/5 {
		t.Error("too few were compared")
	}
}

// generator writes statements that are often valid. The server rejects the rest. Few names are in use, so
// that clauses collide.
type generator struct {
	*rand.Rand
	mariaDB bool
	catalog mapCatalog
	table   *change.Table // the one being altered; empty while one is created
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) sometimes(text string) string { return g.pick(text, "", "", "") }

func (g *generator) several(most int, item func() string) string {
	items := make([]string, 1+g.IntN(most))
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, ", ")
}

func (g *generator) tableName() string { return g.pick("t", "u", "v") }

func (g *generator) anyColumn() string {
	return g.pick("a", "b", "c", "d", "e", "f", "g", "h", "A", "a_2")
}

func (g *generator) column() string {
	if len(g.table.Columns) == 0 {
		return g.pick("a", "b", "c")
	}
	return g.table.Columns[g.IntN(len(g.table.Columns))].Name
}

func (g *generator) index() string {
	if len(g.table.Indexes) == 0 {
		return "absent"
	}
	return quoted(g.table.Indexes[g.IntN(len(g.table.Indexes))].Name)
}

func (g *generator) statement() string {
	name := g.tableName()
	if g.table = g.catalog[change.Name{Schema: "tracked", Table: name}]; g.table == nil {
		g.table = new(change.Table)
		if g.IntN(4) == 0 {
			return "CREATE TABLE " + name + " LIKE " + g.tableName()
		}
		return fmt.Sprintf("CREATE TABLE %s (a %s, b %s, c %s, %s) %s", name,
			g.declaration(), g.declaration(), g.declaration(), g.several(2, g.key), g.sometimes("CHARSET "+g.charset()))
	}
	switch g.IntN(40) {
	case 0:
		return "DROP TABLE " + name
	case 1:
		return fmt.Sprintf("RENAME TABLE %s TO spare, %s TO %[1]s, spare TO %[2]s", name, g.tableName())
	case 2:
		return "SET sql_mode = " + g.pick("''", "DEFAULT", "'ANSI'") + ", explicit_defaults_for_timestamp = " + g.pick("0", "1")
	}
	return "ALTER TABLE " + name + " " + g.several(4, g.clause)
}

func (g *generator) charset() string {
	return g.pick("latin1", "utf8", "utf8mb4", "utf8mb4 COLLATE utf8mb4_bin", "gbk", "binary", "ascii COLLATE ascii_bin")
}

func (g *generator) declaration() string {
	declared := g.pick("INT", "INT", "BIGINT UNSIGNED", "TINYINT(1)", "DECIMAL(7,2)", "REAL", "TIMESTAMP(3)", "BINARY(4)", "BLOB", "JSON")
	if g.IntN(2) == 0 {
		declared = g.pick("CHAR(3)", "VARCHAR(3)", "VARCHAR(8)", "VARCHAR(63)", "TINYTEXT", "TEXT", "TEXT(100)", "ENUM('x', 'y ')", "SET('p', 'q')") +
			g.sometimes(g.pick(" BINARY", " CHARSET "+g.charset(), " COLLATE latin1_bin"))
	}
	return declared + g.pick("", "", " NOT NULL", " NULL") + g.sometimes(g.pick(" UNIQUE", " INVISIBLE", " KEY", " AS (NULL) STORED"))
}

func (g *generator) key() string {
	parts := g.several(3, func() string { return g.column() + g.sometimes(g.pick("(3)", "(5)")) + g.sometimes(" DESC") })
	return g.pick("KEY ", "KEY ", "UNIQUE ", "UNIQUE ", "PRIMARY KEY ") + g.sometimes(g.anyColumn()) + " (" + parts + ")"
}

func (g *generator) place() string {
	return g.pick("", "", " FIRST", " AFTER "+g.column(), " AFTER "+g.anyColumn())
}

func (g *generator) clause() string {
	switch one, other := g.column(), g.column(); g.IntN(16) {
	case 0, 1, 2:
		return "ADD " + g.anyColumn() + " " + g.declaration() + g.place()
	case 3:
		return "DROP " + one
	case 4:
		return "DROP " + one + ", ADD " + one + " " + g.declaration() + g.place()
	case 5, 6:
		return "MODIFY " + one + " " + g.declaration() + g.place()
	case 7:
		return "CHANGE " + one + " " + g.anyColumn() + " " + g.declaration() + g.place()
	case 8:
		return fmt.Sprintf("RENAME COLUMN %s TO %s, RENAME COLUMN %[2]s TO %[1]s", one, other)
	case 9, 10:
		return "ADD " + g.key()
	case 11:
		return g.pick("DROP KEY ", "DROP CONSTRAINT ") + g.index()
	case 12:
		return "RENAME KEY " + g.index() + " TO " + g.anyColumn()
	case 13:
		return g.pick("CHARSET ", "CONVERT TO CHARSET ") + g.charset()
	case 14:
		return g.pick("ALTER "+one+" SET INVISIBLE", "ALTER "+one+" SET VISIBLE", "RENAME COLUMN "+one+" TO "+g.anyColumn())
	default:
		return g.pick("RENAME TO "+g.tableName(), "ENGINE MyISAM", "ENGINE InnoDB")
	}
}

// referenceStatement works on foreign keys. Every column begins an explicit index, since a definition
// cannot tell for certain which others are implicit.
func (g *generator) referenceStatement() string {
	name := g.tableName()
	if g.table = g.catalog[change.Name{Schema: "tracked", Table: name}]; g.table == nil {
		g.table = new(change.Table)
		return fmt.Sprintf("CREATE TABLE %s (a INT UNIQUE, b INT UNIQUE, c INT UNIQUE%s)", name, g.sometimes(", "+g.reference()))
	}
	switch g.IntN(16) {
	case 0:
		return "DROP TABLE " + name
	case 1:
		return fmt.Sprintf("RENAME TABLE %s TO spare, %s TO %[1]s, spare TO %[2]s", name, g.tableName())
	case 2:
		return "SET foreign_key_checks = " + g.pick("0", "1")
	}
	return "ALTER TABLE " + name + " " + g.several(3, g.referenceClause)
}

func (g *generator) reference() string {
	return fmt.Sprintf("CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (%s) %s",
		g.sometimes(g.pick("one", "two", "t_ibfk_7", "u_ibfk_02", "v_ibfk_x")), g.column(), g.tableName(), g.pick("a", "b", "c"),
		g.sometimes(g.pick("ON DELETE ", "ON UPDATE ")+g.pick("CASCADE", "SET NULL", "RESTRICT")))
}

func (g *generator) referenceClause() string {
	switch keys := g.table.ForeignKeys; g.IntN(6) {
	case 0, 1:
		if len(keys) > 0 {
			return g.pick("DROP FOREIGN KEY ", "DROP FOREIGN KEY ", "DROP FOREIGN KEY ", "DROP CONSTRAINT ") + keys[g.IntN(len(keys))].Name
		}
	case 2:
		if g.mariaDB { // where a swap may leave other tables' keys on the wrong column
			break
		}
		return fmt.Sprintf("RENAME COLUMN %s TO %s, CHANGE %[2]s %[1]s INT", g.column(), g.column())
	case 3:
		if g.mariaDB { // where it may lose keys, if it comes with other clauses
			break
		}
		return "RENAME TO " + g.tableName()
	}
	return "ADD " + g.reference()
}
