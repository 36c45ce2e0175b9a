package mysql

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// keeping makes the table one whose deletes are ignored.
func keeping(table *change.Table) *change.Table {
	table.Route = change.Route{From: table.Name, KeepsRows: true}
	return table
}

func TestTheLastOfKeptKeysThatTheCollationEquatesWins(t *testing.T) {
	f := newFixture(t)
	table := keeping(f.create("t", "(email VARCHAR(20) PRIMARY KEY, plan VARCHAR(9))"))
	f.must(f.write(inserted(table, "bob@x", "old"), inserted(table, "Bob@x", "new"), inserted(table, "Eve@x", "old"), inserted(table, "eve@x", "new")))
	f.want("SELECT * FROM DB.t ORDER BY 1", "Bob@x new", "eve@x new")
}

func TestARowUnderAReusedKeyInheritsNothing(t *testing.T) {
	for _, safe := range []bool{false, true} {
		t.Run(fmt.Sprint("safe ", safe), func(t *testing.T) {
			f := newFixture(t)
			f.group.Safe = func(change.Name) bool { return safe }
			table := f.create("t", "(id INT PRIMARY KEY, who VARCHAR(9))")
			f.exec("ALTER TABLE DB.t ADD approved INT NOT NULL DEFAULT 0; INSERT INTO DB.t VALUES (1, 'alice', 1), (2, 'bob', 1), (3, 'carol', 1)")
			f.must(f.write(deleted(table, 1, "alice"), inserted(table, 1, "mallory"), deleted(table, 2, "bob"), inserted(table, 2, "bob"),
				updated(table, image(3, "carol"), image(3, "Carol"))))
			f.want("SELECT * FROM DB.t", "1 mallory 0", "2 bob 0", "3 Carol 1")
		})
	}
}

func TestReusedKeysNoticeAColumnThatIsAddedLater(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY)")
	f.must(f.write(inserted(table, 1), deleted(table, 1), inserted(table, 1)))
	f.exec("ALTER TABLE DB.t ADD own INT; UPDATE DB.t SET own = 7")
	for f.query("SELECT own FROM DB.t")[0] != null {
		f.must(backoff.Sleep(f.ctx, columnsStayKnown/10))
		f.must(f.write(deleted(table, 1), inserted(table, 1)))
	}

	// A table that is newer than the last look does not wait for the next.
	newer := f.create("newer", "(id INT PRIMARY KEY)")
	f.exec("ALTER TABLE DB.newer ADD own INT; INSERT INTO DB.newer VALUES (1, 7)")
	f.must(f.write(deleted(newer, 1), inserted(newer, 1)))
	f.want("SELECT * FROM DB.newer", "1 NULL")
}

func TestReusedKeysCostPlainTablesNoLookOfTheirOwn(t *testing.T) {
	f := newFixture(t)
	var rows []change.Row
	for n := range 5 {
		table := f.create(fmt.Sprint("t", n), "(id INT PRIMARY KEY, v INT)")
		f.must(f.write(inserted(table, 1, 0)))
		rows = append(rows, deleted(table, 1, 0), inserted(table, 1, 1))
	}
	f.must(f.write(rows...))
	for name, p := range f.sink.(*target).plans {
		if p.columnsLook.Load() != nil {
			t.Errorf("the columns of %s were read apart from its database's", name)
		}
	}
}

func TestARowThatTwoBatchesLeaveAsItWasIsNoDrift(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY, v INT)")
	f.must(f.write(inserted(table, 1, 0)))
	thereAndBack := []change.Row{updated(table, image(1, 0), image(1, 1)), updated(table, image(1, 1), image(1, 0))}
	f.must(f.deliver(thereAndBack, thereAndBack))
	f.want("SELECT * FROM DB.t", "1 0")
}

func TestATableWithoutTransactionsTakesItsChangesAgain(t *testing.T) {
	for name, key := range map[string]string{"keyed": " PRIMARY KEY", "keyless": ""} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			table := f.create("t", "(id INT"+key+", u INT UNIQUE) ENGINE = MyISAM")
			f.must(f.write(inserted(table, 1, 1), inserted(table, 2, 2)))
			for range 2 { // the second time over what a crash has left
				f.must(f.deliver(
					[]change.Row{updated(table, image(1, 1), image(1, 5)), inserted(table, 3, 3)},
					[]change.Row{updated(table, image(1, 5), image(1, 6)), updated(table, image(2, 2), image(2, 5))}))
				f.want("SELECT * FROM DB.t ORDER BY id", "1 6", "2 5", "3 3")
			}
		})
	}
}

func TestJSONIsRespeltOverARowThatTheChangeDoesNotShow(t *testing.T) {
	for name, body := range map[string]string{
		"number": "(id INT PRIMARY KEY, doc JSON)", "text": "(id CHAR(1) PRIMARY KEY, doc JSON)", "MyISAM": "(id INT PRIMARY KEY, doc JSON) ENGINE = MyISAM",
	} {
		for _, ownColumn := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", own column ", ownColumn), func(t *testing.T) {
				f := newFixture(t)
				table := f.create("t", body)
				f.exec(`INSERT INTO DB.t VALUES (1, '{"a": 1}'), (2, '{"a": 1}')`)
				if ownColumn {
					f.exec("ALTER TABLE DB.t ADD own INT; UPDATE DB.t SET own = 7")
				}
				second := updated(table, image(2, "[]"), image(2, `{"a": 1.0}`)) // over a later state, which a crash has left
				if name != "MyISAM" {
					second = inserted(keeping(table), 2, `{"a": 1.0}`)
				}
				f.must(f.write(inserted(table, 1, `{"a": 1.0}`)))
				f.must(f.write(second))
				f.want("SELECT CAST(doc AS CHAR) FROM DB.t", `{"a": 1.0}`, `{"a": 1.0}`)
				if ownColumn {
					f.want("SELECT own FROM DB.t", "7", "7")
				}
			})
		}
	}
}

// randomHistory returns changes to a table of a key, a value that may be unique, and a document.
func randomHistory(random *rand.Rand, keys []string, moves bool, count int) (rows []change.Row) {
	source := modelTable{
		values:  [3][]string{keys, append(numbers(20), null), {`{"a": 1}`, `{"a": 1.0}`, "[]", null}},
		uniques: []func([3]string) string{func(r [3]string) string { return collated(r[0]) }, func(r [3]string) string { return r[1] }},
	}
	imageOf := func(row [3]string) change.Image { return image(row[0], row[1], row[2]) }
	for len(rows) < count {
		var row [3]string
		for i, values := range source.values {
			row[i] = values[random.IntN(len(values))]
		}
		at := random.IntN(len(source.rows) + 3)
		if at >= len(source.rows) {
			if source.accepts(row, -1) {
				source.rows, rows = append(source.rows, row), append(rows, change.Row{Op: change.Insert, After: imageOf(row)})
			}
			continue
		}
		old := source.rows[at]
		if !moves || random.IntN(8) > 0 {
			row[0] = old[0]
		}
		if random.IntN(4) > 0 {
			row[1] = old[1]
		}
		if random.IntN(3) == 0 {
			source.rows, rows = slices.Delete(source.rows, at, at+1), append(rows, change.Row{Op: change.Delete, Before: imageOf(old)})
		} else if source.accepts(row, at) {
			source.rows[at], rows = row, append(rows, updated(nil, imageOf(old), imageOf(row)))
		}
	}
	return rows
}

func TestBatchingDoesNotChangeTheTarget(t *testing.T) {
	const rounds, changesARound = 12, 12
	kinds := []struct {
		name, body string
		keys       []string
	}{
		{"number", "(a INT PRIMARY KEY, b INT, c JSON)", numbers(5)},
		{"text", "(a VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, b INT, c JSON)", []string{"a", "A", "a ", "b", "B", "c", "C", "d"}},
		{"unique", "(a INT PRIMARY KEY, b INT UNIQUE, c JSON)", numbers(5)},
	}
	for seed, kind := range kinds {
		for _, mode := range []string{"exact", "safe", "ignore"} {
			if kind.name == "unique" && mode == "ignore" {
				continue // a kept row would stop the table
			}
			for variant := range 4 {
				own, moves := variant&1 != 0, variant&2 != 0
				t.Run(fmt.Sprint(kind.name, ", ", mode, ", own column ", own, ", moves ", moves), func(t *testing.T) {
					f := newFixture(t)
					f.group.Safe = func(change.Name) bool { return mode == "safe" }
					apart, together := f.create("apart", kind.body), f.create("together", kind.body)
					if mode == "ignore" {
						apart, together = keeping(apart), keeping(together)
					}
					if own {
						f.exec("ALTER TABLE DB.apart ADD own INT; ALTER TABLE DB.together ADD own INT")
					}
					history := randomHistory(rand.New(rand.NewPCG(uint64(seed), uint64(variant))), kind.keys, moves, rounds*changesARound)
					for round := range slices.Chunk(history, changesARound) {
						batches := [][]change.Row{nil} // one with all changes, then one for each
						for _, row := range round {
							if mode != "ignore" || row.Op != change.Delete {
								single := row
								row.Table, single.Table = together, apart
								batches[0] = append(batches[0], row)
								batches = append(batches, []change.Row{single})
							}
						}
						f.must(f.deliver(batches...))
						f.want("SELECT * FROM DB.together ORDER BY a", f.query("SELECT * FROM DB.apart ORDER BY a")...)
						if own {
							f.exec("UPDATE DB.apart SET own = CRC32(a) DIV 2; UPDATE DB.together SET own = CRC32(a) DIV 2")
						}
					}
				})
			}
		}
	}
}
