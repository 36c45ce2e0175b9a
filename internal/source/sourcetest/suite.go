// Package sourcetest is the conformance suite of [source.Driver], which every driver runs against a real server.
package sourcetest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const patience = 90 * time.Second

// Subject is a driver, and an empty schema that only one test uses.
type Subject struct {
	Driver source.Driver
	Schema string
	DB     *sql.DB
	// ForKeyless is what a table without a key needs before it can be read, with %s for its name, or empty.
	ForKeyless string
}

// Run runs the suite, each test on a subject of its own.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for name, test := range map[string]func(*trial){
		"positions are ordered and can be stored":    (*trial).positions,
		"transactions come whole and in order":       (*trial).transactions,
		"reading resumes after any transaction":      (*trial).resuming,
		"DDL comes between the rows that it divides": (*trial).definitions,
		"tables are listed and described":            (*trial).describing,
		"ranges cover a table once":                  (*trial).ranges,
		"a snapshot and the log after it add up":     (*trial).snapshot,
		"calls end with their context":               (*trial).cancelling,
	} {
		t.Run(name, func(t *testing.T) {
			test(&trial{T: t, Subject: open(t), catalog: map[change.Name]*change.Table{}})
		})
	}
}

type trial struct {
	*testing.T
	Subject
	catalog map[change.Name]*change.Table
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Want fails the test unless the lines are the wanted ones.
func Want(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got\n\t%.3000s\nwant\n\t%.3000s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

func (t *trial) qualify(statement string) string {
	return strings.ReplaceAll(statement, "@", t.Schema+".")
}

// run executes statements on one connection. In them, @ stands for the schema and its dot.
func (t *trial) run(statements ...string) {
	t.Helper()
	conn, err := t.DB.Conn(t.Context())
	must(t.T, err)
	defer conn.Close()
	for _, statement := range statements {
		_, err := conn.ExecContext(t.Context(), t.qualify(statement))
		must(t.T, err)
	}
}

func (t *trial) now() source.Point {
	t.Helper()
	now, err := t.Driver.Now(t.Context())
	must(t.T, err)
	return now
}

// create returns a new table's definition, which is then tracked.
func (t *trial) create(name, columns string) *change.Table {
	t.Helper()
	t.run("CREATE TABLE @" + name + " (" + columns + ")")
	if !strings.Contains(columns, "PRIMARY KEY") && t.ForKeyless != "" {
		t.run(fmt.Sprintf(t.ForKeyless, "@"+name))
	}
	t.now()
	table, err := t.Driver.Describe(t.Context(), change.Name{Schema: t.Schema, Table: name})
	must(t.T, err)
	t.catalog[table.Name] = table.WithoutCreate()
	return t.catalog[table.Name]
}

func (t *trial) read(from source.Point) []Record {
	t.Helper()
	return Read(t.T, t.Driver, from, t.catalog)
}

func (t *trial) positions() {
	t.create("t", "id INT PRIMARY KEY")
	before := t.now()
	t.run("INSERT INTO @t VALUES (1)")
	after := t.now()
	stored, err := t.Driver.Parse(after.Position())
	must(t.T, err)
	if !after.Contains(before) || before.Contains(after) || !stored.Contains(after) || !after.Contains(stored) {
		t.Errorf("%s, %s and %s are out of order", before.Position(), after.Position(), stored.Position())
	}
	txn := t.read(before)[0].Txn
	if before.Includes(&txn) || !stored.Includes(&txn) || time.Since(time.UnixMicro(txn.Micros)).Abs() > 2*patience {
		t.Errorf("%+v is not between %s and %s, or not of the present", txn, before.Position(), stored.Position())
	}
	must(t.T, t.Driver.AwaitVisible(t.Context(), stored))
	if _, err := t.Driver.Parse("neither here nor there"); err == nil {
		t.Error("any text passes for a position")
	}
}

// history returns where it began, and what a reader must find.
func (t *trial) history() (source.Point, []string) {
	t.create("t", "id INT PRIMARY KEY, s VARCHAR(9)")
	t.create("bag", "n INT, s VARCHAR(9)")
	delete(t.catalog, t.create("untracked", "id INT PRIMARY KEY").Name)
	from := t.now()
	t.run("INSERT INTO @t VALUES (1, 'a'), (2, NULL)", "INSERT INTO @untracked VALUES (1)",
		"BEGIN", "INSERT INTO @t VALUES (9, 'undone')", "ROLLBACK",
		"BEGIN", "UPDATE @t SET s = '' WHERE id = 2", "INSERT INTO @bag VALUES (1, NULL)", "SAVEPOINT s", "DELETE FROM @t", "ROLLBACK TO SAVEPOINT s",
		"UPDATE @t SET id = 3 WHERE id = 1", "COMMIT",
		"UPDATE @bag SET s = 'b'", "DELETE FROM @bag", "DELETE FROM @t WHERE id = 3")
	return from, []string{
		"insert t 1,a; insert t 2,NULL", "update t 2 -> 2,; insert bag 1,NULL; update t 1 -> 3,a", "update bag 1,NULL -> 1,b", "delete bag 1,b", "delete t 3",
	}
}

func (t *trial) transactions() {
	from, want := t.history()
	Want(t.T, Texts(t.read(from)), want...)
}

// Resumes checks that a reading from after each record finds just the later ones, under the same IDs.
func Resumes(t *testing.T, driver source.Driver, records []Record) {
	t.Helper()
	named := func(records []Record) (lines []string) {
		for _, record := range records {
			lines = append(lines, record.Txn.ID()+" "+record.Text)
		}
		return lines
	}
	for i, record := range records {
		Want(t, named(Read(t, driver, record.After, record.Catalog)), named(records[i+1:])...)
	}
}

func (t *trial) resuming() {
	from, want := t.history()
	records := t.read(from)
	Want(t.T, Texts(records), want...)
	Resumes(t.T, t.Driver, records)
}

func (t *trial) definitions() {
	t.create("t", "id INT PRIMARY KEY, a INT, b INT")
	from := t.now()
	t.run("INSERT INTO @t VALUES (1, 2, 3)", "ALTER TABLE @t ADD c INT DEFAULT 7", "INSERT INTO @t (id) VALUES (2)", "ALTER TABLE @t DROP a", "UPDATE @t SET b = 4 WHERE id = 1")
	records := t.read(from)
	Want(t.T, Texts(records), "insert t 1,2,3", "alter table", "insert t 2,NULL,NULL,7", "alter table", "update t 1 -> 1,4,7")
	Resumes(t.T, t.Driver, records)

	last := records[len(records)-1]
	t.run("TRUNCATE TABLE @t", "INSERT INTO @t VALUES (5, 5, 5)", "DROP TABLE @t")
	Want(t.T, Texts(Read(t.T, t.Driver, last.After, last.Catalog)), "truncate table", "insert t 5,5,5", "drop tables")
}

func (t *trial) describing() {
	keyed, keyless := t.create("pairs", "a INT, b VARCHAR(5), c BIGINT, PRIMARY KEY (c, a)"), t.create("bag", "n INT")
	t.run("CREATE VIEW @v AS SELECT 1 AS n")
	if !slices.Equal(keyed.Key, []int{2, 0}) || keyed.Columns[1].Type != change.VarChar || !t.Driver.Chunkable(keyed) || t.Driver.Chunkable(keyless) {
		t.Errorf("the definitions are %+v and %+v", keyed, keyless)
	}
	names, err := t.Driver.List(t.Context(), func(name change.Name) bool { return name.Schema == t.Schema })
	must(t.T, err)
	names = slices.DeleteFunc(names, change.Name.IsDatabase)
	if slices.SortFunc(names, change.Name.Compare); !slices.Equal(names, []change.Name{keyless.Name, keyed.Name}) {
		t.Errorf("the tables are %v", names)
	}
	for _, name := range []change.Name{{Schema: t.Schema, Table: "v"}, {Schema: t.Schema, Table: "missing"}} {
		if _, err := t.Driver.Describe(t.Context(), name); !errors.Is(err, source.ErrNoTable) {
			t.Errorf("describing %s gives %v", name, err)
		}
	}
}

func (t *trial) ranges() {
	table := t.create("t", "a INT, b VARCHAR(9), price DECIMAL(6,2), day DATE, PRIMARY KEY (b, a)")
	from := t.now()
	var values []string
	for n := range 50 {
		values = append(values, fmt.Sprintf("(%d, '%s', %d.5, '2020-01-%02d')", n-25, []string{"", "a", "B", "o''k", "é"}[n%5], n, n%28+1))
	}
	t.run("INSERT INTO @t VALUES " + strings.Join(values, ", "))
	logged := strings.Split(strings.ReplaceAll(t.read(from)[0].Text, "insert t ", ""), "; ")

	var pulled []string
	for after, last := change.Image(nil), false; !last; {
		through, err := t.Driver.Split(t.Context(), table, after, 7)
		must(t.T, err)
		before := len(pulled)
		must(t.T, t.Driver.Pull(t.Context(), table, source.KeyRange{After: after, Through: through, Limit: 100}, func(image change.Image) bool {
			pulled = append(pulled, Show(image))
			return true
		}))
		if after, last = through, through == nil; !last && len(pulled)-before != 7 {
			t.Fatalf("the range through %s has %d rows", Show(through), len(pulled)-before)
		}
	}
	for _, c := range []struct{ limit, wanted, rows int }{{3, 100, 3}, {100, 2, 2}} {
		var first []string
		must(t.T, t.Driver.Pull(t.Context(), table, source.KeyRange{Limit: c.limit}, func(image change.Image) bool {
			first = append(first, Show(image))
			return len(first) < c.wanted
		}))
		Want(t.T, first, pulled[:c.rows]...)
	}
	slices.Sort(logged)
	slices.Sort(pulled)
	Want(t.T, pulled, logged...)
}

func (t *trial) snapshot() {
	table := t.create("bag", "n INT")
	from := t.now()
	t.run("INSERT INTO @bag VALUES (0)")
	written, stop := 1, make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		for stopped := 0; stopped < 3; written++ {
			if _, err := t.DB.Exec(t.qualify(fmt.Sprintf("INSERT INTO @bag VALUES (%d)", written))); err != nil {
				t.Error(err)
				return
			}
			select {
			case <-stop:
				stopped++
			case <-time.After(time.Millisecond):
			}
		}
	})
	var shown source.Point
	view, err := t.Driver.Snapshot(t.Context(), []*change.Table{table}, func(at source.Point) { shown = at })
	close(stop)
	writer.Wait()
	must(t.T, err)
	var found []string
	err = view.Scan(t.Context(), table, func(image change.Image) error {
		found = append(found, "insert bag "+Show(image))
		return nil
	})
	must(t.T, errors.Join(err, view.Close()))
	for _, record := range t.read(from) {
		if !shown.Includes(&record.Txn) {
			found = append(found, record.Text)
		}
	}
	var want []string
	for n := range written {
		want = append(want, fmt.Sprint("insert bag ", n))
	}
	Want(t.T, found, want...)
}

func (t *trial) cancelling() {
	table := t.create("t", "id INT PRIMARY KEY")
	from := t.now()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	t.run("INSERT INTO @t VALUES (1)")
	endless := &recorder{driver: t.Driver, last: from, catalog: t.catalog}
	errRead := t.Driver.Read(ctx, from, endless)
	_, errNow := t.Driver.Now(ctx)
	for _, err := range []error{
		errRead, errNow, t.Driver.Pull(ctx, table, source.KeyRange{Limit: 1}, func(change.Image) bool { return true }),
	} {
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a call whose context has ended gives %v", err)
		}
	}
	Want(t.T, Texts(t.read(from)), "insert t 1")
}
