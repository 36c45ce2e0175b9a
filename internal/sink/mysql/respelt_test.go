package mysql

import (
	"fmt"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

func TestJSONThatIsOnlyRespeltIsWritten(t *testing.T) {
	const old, current = `{"a": 1}`, `{"a": 1.0}`
	changes := map[string]func(*change.Table, int) []change.Row{
		"folded": func(table *change.Table, id int) []change.Row {
			return []change.Row{
				{Table: table, Op: change.Update, Before: image(id, old, "x"), After: image(id, "2", "x")},
				{Table: table, Op: change.Update, Before: image(id, "2", "x"), After: image(id, current, "x")},
			}
		},
		"whole": func(table *change.Table, id int) []change.Row {
			return []change.Row{{Table: table, Op: change.Update, Before: image(id, old, "x"), After: image(id, current, "x")}}
		},
		"key only": func(table *change.Table, id int) []change.Row {
			return []change.Row{{Table: table, Op: change.Update, KeyOnly: true, Before: image(id, null, null), After: image(id, current, "x")}}
		},
		"partial": func(table *change.Table, id int) []change.Row {
			return []change.Row{{Table: table, Op: change.Update, KeyOnly: true, Partial: true, Before: image(id, null, null), After: image(id, current).Append(change.Unchanged)}}
		},
	}
	for name, changesOf := range changes {
		for _, kind := range []string{"plain", "own column", "keyless"} {
			for _, safe := range []bool{false, true} {
				if kind == "keyless" && (name == "key only" || name == "partial") {
					continue
				}
				t.Run(fmt.Sprint(name, ", ", kind, ", safe ", safe), func(t *testing.T) {
					f := newFixture(t)
					key := " PRIMARY KEY"
					if kind == "keyless" {
						key = ""
					}
					table := f.create("t", "(id INT"+key+", doc JSON, s TEXT)")
					var inserts, rows []change.Row
					for id := range minPatchRows {
						inserts, rows = append(inserts, inserted(table, id, old, "x")), append(rows, changesOf(table, id)...)
					}
					f.must(f.write(inserts...))
					if kind == "own column" {
						f.exec("ALTER TABLE DB.t ADD own INT; UPDATE DB.t SET own = 7")
					}
					f.group.Safe = func(change.Name) bool { return safe }
					f.must(f.write(rows...))
					f.want("SELECT CAST(doc AS CHAR), s, COUNT(*) FROM DB.t GROUP BY 1, 2", fmt.Sprint(current, " x ", minPatchRows))
					if kind == "own column" {
						f.want("SELECT DISTINCT own FROM DB.t", "7")
					}
				})
			}
		}
	}
}

func TestCopyOverJSONThatIsOnlyRespeltIsWritten(t *testing.T) {
	for _, merge := range []bool{false, true} {
		for _, ownColumn := range []bool{false, true} {
			t.Run(fmt.Sprint("merge ", merge, ", own column ", ownColumn), func(t *testing.T) {
				f := newFixture(t)
				if f.group.Overwrite = !merge; merge {
					f.feed.Sink.ExistingRows = config.ExistingRowsMerge
					f.restart()
				}
				table := f.create("t", "(id INT PRIMARY KEY, doc JSON)")
				f.exec(`INSERT INTO DB.t VALUES (1, '{"a": 1}'), (2, '[2.0]')`)
				if ownColumn {
					f.exec("ALTER TABLE DB.t ADD own INT; UPDATE DB.t SET own = 7")
				}
				f.must(f.write(copied(table, 1, `{"a": 1.0}`), copied(table, 2, "[2]"), copied(table, 3, "3")))
				f.want("SELECT CAST(doc AS CHAR) FROM DB.t ORDER BY id", `{"a": 1.0}`, "[2]", "3")
				if ownColumn {
					f.want("SELECT own FROM DB.t WHERE id < 3", "7", "7")
				}
			})
		}
	}
}
