package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func TestDriftIsReportedAndNothingCommits(t *testing.T) {
	f := newFixture(t)
	keyed := f.create("keyed", "(id INT PRIMARY KEY, v INT, j JSON)")
	keyless := f.create("keyless", "(v VARCHAR(5))")
	f.must(f.write(inserted(keyed, 1, 1, 1), inserted(keyed, 2, 2, 2), inserted(keyless, "a")))
	for name, test := range map[string]struct {
		row  change.Row
		says string
	}{
		"delete":         {deleted(keyed, 77, 0, 0), "id = 77"},
		"update":         {updated(keyed, image(77, 0, 0), image(77, 1, 0)), "id = 77"},
		"update of JSON": {updated(keyed, image(77, 0, 0), image(77, 0, 1)), "id = 77"},
		"idle update":    {updated(keyed, image(77, 0, 0), image(77, 0, 0)), "id = 77"},
		"insert":         {inserted(keyed, 2, 0, 0), "Duplicate entry '2'"},
		"keyless delete": {deleted(keyless, "A"), "keyless"},
		"keyless update": {updated(keyless, image("A"), image("b")), "keyless"},
	} {
		t.Log(name)
		f.wantError(f.write(inserted(keyed, 9, 9, 9), test.row), "drift", test.says, "copy the table again")
		f.recover(keyed.Name, keyless.Name)
		f.want("SELECT id FROM DB.keyed", "1", "2")
	}
}

func TestTheRetryAfterDriftNamesTheKey(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY)")
	f.must(f.write(inserted(table, 1), inserted(table, 3)))
	rows := []change.Row{deleted(table, 1), deleted(table, 2), deleted(table, 3)}
	f.wantError(f.write(rows...), "drift", "one of 3 rows")
	f.recover(table.Name)
	f.wantError(f.write(rows...), "drift: the row of "+f.db+".t with id = 2")
}

func TestUpdatesThatChangeNothingInTheTargetAreNotDrift(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY, j JSON, at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP)")
	const at = "2001-02-03 04:05:06"
	f.must(f.write(inserted(table, 1, "[1]", at), inserted(table, 2, "[1]", at), inserted(table, 3, "[1]", at)))
	f.must(f.write(
		updated(table, image(1, "[1]", at), image(1, "[1]", at)),
		updated(table, image(2, "[ 1]", at), image(2, "[1]", at)),
		updated(table, image(3, "[1]", at), image(3, "[2]", at))))
	f.want("SELECT j, UNIX_TIMESTAMP(at) FROM DB.t", "[1] 981173106", "[1] 981173106", "[2] 981173106")
}

func TestSafeModeWritesRowsThatAreMissingOrStale(t *testing.T) {
	f := newFixture(t)
	f.group.Safe = always
	for name, unique := range map[string]string{"plain": "", "seats": " UNIQUE"} {
		table := f.create(name, "(id INT PRIMARY KEY, v INT"+unique+")")
		f.exec("INSERT INTO DB." + name + " VALUES (4, 0), (5, 50)")
		f.must(f.write(
			deleted(table, 1, 1),
			updated(table, image(2, 1), image(2, 2)),
			updated(table, image(3, 3), image(3, 3)),
			inserted(table, 4, 4),
			inserted(table, 5, 5), deleted(table, 5, 5)))
		f.want("SELECT * FROM DB."+name+" ORDER BY id", "2 2", "3 3", "4 4")
	}
}

func TestSpecialColumns(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", `(id INT AUTO_INCREMENT PRIMARY KEY, twice INT AS (hidden * 2), hidden INT INVISIBLE,
		e ENUM('x'), d DATE, s VARCHAR(2))`)
	f.must(f.write(inserted(table, 0, 14, 7, 0, "0000-00-00", "a"), inserted(table, 1, 16, 8, 1, "2001-02-30", "b")))
	f.want("SELECT id, twice, hidden, e + 0, d FROM DB.t", "0 14 7 0 0000-00-00", "1 16 8 1 2001-02-30")
	// The lax mode that the empty ENUM value needs ends with its statement.
	f.wantError(f.write(inserted(table, 2, 4, 0, 0, null, "a"), inserted(table, 3, 6, 0, 1, null, "long")), "Data too long")
}

func TestOnlyLoggedDeletesWithChecksCascade(t *testing.T) {
	f := newFixture(t)
	tree := f.create("tree", "(id INT PRIMARY KEY, up INT, u INT UNIQUE, FOREIGN KEY (up) REFERENCES DB.tree (id) ON DELETE CASCADE)")
	f.group = sink.Group{Related: always, Referenced: func(change.Name) []string { return []string{"id"} }}
	f.exec("INSERT INTO DB.tree VALUES (1, NULL, 1), (2, 1, 2), (3, 2, 3), (4, NULL, 4), (5, 4, 5), (6, NULL, 6), (7, 6, 7)")
	unchecked := deleted(tree, 4, null, 4)
	unchecked.NoForeignKeyChecks = true
	// Deleting 1 before 2 would leave no 2 to delete.
	f.must(f.write(deleted(tree, 2, 1, 2), deleted(tree, 1, null, 1), unchecked, updated(tree, image(6, null, 6), image(6, null, 60))))
	f.want("SELECT id FROM DB.tree ORDER BY id", "5", "6", "7")
}

func TestLargeWrites(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY, b LONGBLOB)")
	var batches [][]change.Row
	total := 0
	for batch := range 5 {
		var rows []change.Row
		for i := range 2500 {
			body := strings.Repeat("'", i%300)
			if i == 1000 {
				body = strings.Repeat("\x00x", 500_000)
			}
			rows, total = append(rows, inserted(table, batch*2500+i, body)), total+len(body)
		}
		batches = append(batches, rows)
	}
	f.must(f.deliver(batches...))
	f.want("SELECT COUNT(*), SUM(LENGTH(b)) FROM DB.t", fmt.Sprint(12500, total))

	var deletes []change.Row
	for _, row := range batches[0] {
		deletes = append(deletes, change.Row{Table: table, Op: change.Delete, Before: row.After})
	}
	f.must(f.write(deletes...))
	f.want("SELECT COUNT(*), MIN(id) FROM DB.t", "10000 2500")
	f.wantError(f.write(inserted(table, -5, strings.Repeat("x", 5<<20))), "id = -5", "raise it", "max_allowed_packet")
}

func TestCopiedRowsMayBeThereAlready(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY, u INT UNIQUE, b MEDIUMBLOB)")
	var rows []change.Row
	for i := range 8000 {
		rows = append(rows, copied(table, i, -i, strings.Repeat("x", 400)))
	}
	rows = append(rows, copied(table, 8000, -8000, strings.Repeat("x", 1<<20)))
	f.must(f.deliver(rows[:5000]))
	f.must(f.deliver(rows[3000:6000], rows[6000:]))
	f.want("SELECT COUNT(*), SUM(id + u), SUM(LENGTH(b)) FROM DB.t", fmt.Sprint(8001, 0, 8000*400+1<<20))
	if got := f.recover(table.Name); len(got) != 1 || got[0].Position != "2" {
		t.Fatalf("got checkpoints %v, want one at 2", got)
	}
}

func TestMergeReplacesOlderRows(t *testing.T) {
	f := newFixture(t)
	f.feed.Sink.ExistingRows = config.ExistingRowsMerge
	f.restart()
	table := f.create("t", "(id INT PRIMARY KEY, u INT UNIQUE)")
	f.exec("INSERT INTO DB.t VALUES (1, 2), (2, 1), (3, 3)")
	f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
	f.must(f.write(copied(table, 1, 1), copied(table, 2, 2)))
	f.want("SELECT * FROM DB.t ORDER BY id", "1 1", "2 2", "3 3")
}
