package mysql

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// modelTable is a table of three columns, as the source would hold it.
type modelTable struct {
	definition *change.Table
	rows       [][3]string
	// values lists what each column may hold.
	values [3][]string
	// uniques maps a row to its value in each unique index, as the server compares it. NULL equals nothing.
	uniques []func([3]string) string
	// The second column may refer to the first of parent, and follows its deletes and updates.
	parent  *modelTable
	setNull bool
}

type model struct {
	random *rand.Rand
	tables []*modelTable
}

func numbers(n int) []string {
	var values []string
	for i := range n {
		values = append(values, fmt.Sprint(i-2))
	}
	return values
}

func collated(text string) string {
	if text == null {
		return null
	}
	return strings.ToLower(strings.TrimRight(text, " "))
}

func newModel(f *fixture, seed uint64) *model {
	words := []string{"a", "A", "a ", "b", "B", "ab", "Ab", "c", "long key one", "long key two", "LONG KEY ONE", "'\\"}
	few, ids := numbers(3), numbers(12)
	column := func(i int) func([3]string) string { return func(r [3]string) string { return collated(r[i]) } }
	const text = "VARCHAR(20) COLLATE utf8mb4_general_ci"
	m := &model{random: rand.New(rand.NewPCG(seed, 0))}
	add := func(name, body string, values [3][]string, uniques ...func([3]string) string) *modelTable {
		table := &modelTable{definition: f.create(name, body), values: values, uniques: uniques}
		m.tables = append(m.tables, table)
		return table
	}
	add("plain", "(a INT PRIMARY KEY, b INT, c JSON)", [3][]string{ids, {"1", "2", null}, {"1", "[2]", null}}, column(0))
	add("seats", "(a INT PRIMARY KEY, b INT UNIQUE, c INT)", [3][]string{ids, append(numbers(8), null), few}, column(0), column(1))
	add("words", "(a "+text+" PRIMARY KEY, b "+text+" UNIQUE, c INT)", [3][]string{words, words, few}, column(0), column(1))
	add("pairs", "(a "+text+", b "+text+", c INT, PRIMARY KEY (b, a))", [3][]string{words[:7], words[:7], few},
		func(r [3]string) string { return collated(r[0]) + "/" + collated(r[1]) })
	add("cells", "(a INT, b BIGINT, c INT, PRIMARY KEY (a, b))", [3][]string{few, few, few}, func(r [3]string) string { return r[0] + "/" + r[1] })
	add("computed", "(a INT PRIMARY KEY, b INT, c INT, UNIQUE ((ABS(b))))", [3][]string{ids, numbers(7), few}, column(0),
		func(r [3]string) string { return strings.TrimPrefix(r[1], "-") })
	add("keyless", "(a INT, b "+text+", c INT)", [3][]string{{"1", null}, words[:4], {"1"}})
	parent := add("parent", "(a INT PRIMARY KEY, b INT UNIQUE, c INT)", [3][]string{ids, ids, few}, column(0), column(1))
	child := add("child", "(a INT PRIMARY KEY, b INT, c INT, FOREIGN KEY (b) REFERENCES DB.parent (a) ON DELETE CASCADE ON UPDATE CASCADE)",
		[3][]string{ids, ids, few}, column(0))
	leaf := add("leaf", "(a INT, b INT, c INT, FOREIGN KEY (b) REFERENCES DB.child (a) ON DELETE SET NULL ON UPDATE SET NULL)", [3][]string{few, ids, few})
	child.parent, leaf.parent, leaf.setNull = parent, child, true
	f.group.Referenced = func(name change.Name) []string {
		if name.Table == "parent" || name.Table == "child" {
			return []string{"a"}
		}
		return nil
	}
	f.group.Children = func(name change.Name) []*change.Table {
		return map[string][]*change.Table{"parent": {child.definition}, "child": {leaf.definition}}[name.Table]
	}
	f.group.Related = func(name change.Name) bool { return slices.Contains([]string{"parent", "child", "leaf"}, name.Table) }
	return m
}

// accepts reports whether the row may take the place of the one at the given index.
func (t *modelTable) accepts(row [3]string, at int) bool {
	for _, unique := range t.uniques {
		for i, other := range t.rows {
			if i != at && unique(row) != null && unique(row) == unique(other) {
				return false
			}
		}
	}
	return t.parent == nil || row[1] == null || slices.ContainsFunc(t.parent.rows, func(p [3]string) bool { return p[0] == row[1] })
}

// cascade does what is not logged when a key goes, or becomes another.
func (m *model) cascade(parent *modelTable, from, to string) {
	for _, child := range m.tables {
		for i := len(child.rows) - 1; i >= 0 && child.parent == parent; i-- {
			switch row := &child.rows[i]; {
			case row[1] != from:
			case child.setNull:
				row[1] = null
			case to != null:
				row[1] = to
			default:
				m.cascade(child, row[0], null)
				child.rows = slices.Delete(child.rows, i, i+1)
			}
		}
	}
}

func (m *model) next() change.Row {
	imageOf := func(row [3]string) change.Image { return image(row[0], row[1], row[2]) }
	for {
		t := m.tables[m.random.IntN(len(m.tables))]
		var row [3]string
		for i, values := range t.values {
			row[i] = values[m.random.IntN(len(values))]
		}
		at := m.random.IntN(len(t.rows) + 3)
		if at >= len(t.rows) {
			if t.accepts(row, -1) {
				t.rows = append(t.rows, row)
				return change.Row{Table: t.definition, Op: change.Insert, After: imageOf(row)}
			}
			continue
		}
		old := t.rows[at]
		if m.random.IntN(6) == 0 {
			t.rows = slices.Delete(t.rows, at, at+1)
			m.cascade(t, old[0], null)
			return change.Row{Table: t.definition, Op: change.Delete, Before: imageOf(old)}
		}
		for i := range row {
			if m.random.IntN(3) > 0 {
				row[i] = old[i]
			}
		}
		if t.accepts(row, at) {
			if t.rows[at] = row; row[0] != old[0] {
				m.cascade(t, old[0], row[0])
			}
			return updated(t.definition, imageOf(old), imageOf(row))
		}
	}
}

func (m *model) compare(f *fixture) {
	f.Helper()
	for _, t := range m.tables {
		var want []string
		for _, row := range t.rows {
			want = append(want, strings.Join(row[:], " "))
		}
		got := f.query("SELECT * FROM DB." + t.definition.Name.Table)
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			f.Fatalf("%s\n got %q\nwant %q", t.definition.Name, got, want)
		}
	}
}

func TestRandomHistoriesEndLikeTheModel(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := newFixture(t)
			m := newModel(f, seed)
			for range 60 {
				safe := m.random.IntN(4) == 0
				f.group.Safe = func(change.Name) bool { return safe }
				batches := make([][]change.Row, 1+m.random.IntN(3))
				for i := range batches {
					for range 1 << m.random.IntN(9) {
						batches[i] = append(batches[i], m.next())
					}
				}
				f.must(f.deliver(batches...))
				m.compare(f)
			}
		})
	}
}
