package mysql

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func TestATriggerAddedLaterStopsOnlyItsTable(t *testing.T) { testTriggers(newFixture(t)) }

func testTriggers(f *fixture) {
	f.exec("CREATE DATABASE DB; CREATE TABLE DB.t (id INT PRIMARY KEY); CREATE TABLE DB.other LIKE DB.t")
	columns := []change.Column{{Name: "id", Type: change.Int}}
	table, other := &change.Table{Name: f.name("t"), Columns: columns, Key: []int{0}}, &change.Table{Name: f.name("other"), Columns: columns, Key: []int{0}}
	f.must(f.write(inserted(table, 1)))
	f.exec("CREATE TRIGGER DB.bend BEFORE INSERT ON DB.t FOR EACH ROW SET NEW.id = -NEW.id")
	var err error
	for err == nil {
		f.must(backoff.Sleep(f.ctx, triggersStayKnown/4))
		err = f.write(updated(table, image(1), image(1)))
	}
	f.wantError(err, "trigger `bend`", "drop it")
	_, err = f.sink.Recover(f.ctx, []change.Name{table.Name})
	f.wantError(err, "trigger `bend`")
	f.restart()
	f.wantError(f.write(inserted(table, 2)), "trigger `bend`")
	f.must(f.write(inserted(other, 2)))

	f.exec("DROP TRIGGER DB.bend")
	f.recover(table.Name)
	f.must(f.write(inserted(table, 2)))
	f.want("SELECT * FROM DB.t", "1", "2")
}

func TestATriggerIsNoticedInATargetThatFoldsNames(t *testing.T) {
	options := testenv.TargetOptions()
	options.Version, options.Flags = *version, append(options.Flags, "--lower-case-table-names=1")
	folding, err := testenv.StartMySQL(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = folding.Close() }) // its data is thrown away
	f := newFixtureOn(t, folding)
	f.exec("CREATE DATABASE DB; CREATE TABLE DB.Orders (id INT PRIMARY KEY)")
	f.exec("CREATE TRIGGER DB.bend BEFORE INSERT ON DB.Orders FOR EACH ROW SET NEW.id = -NEW.id")
	table := &change.Table{Name: f.name("Orders"), Columns: []change.Column{{Name: "id", Type: change.Int}}, Key: []int{0}}
	table.Name.Schema = strings.ToUpper(f.db)
	f.wantError(f.write(inserted(table, 1)), "trigger `bend`")
}

func TestRowsThatAMappedCollationEquatesAreNotMerged(t *testing.T) {
	f := newFixture(t)
	f.feed.Sink.Collations = map[string]string{"utf8mb4_0900_ai_ci": "utf8mb4_general_ci"}
	f.restart()
	for i, body := range []string{"(id INT, s VARCHAR(9) PRIMARY KEY)", "(id INT PRIMARY KEY, s VARCHAR(9) UNIQUE)"} {
		table := f.describe(fmt.Sprint("t", i), body)
		f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
		for range 2 {
			f.must(f.write(copied(table, 1, "a"), copied(table, 2, "b")))
		}
		f.must(f.write(updated(table, image(2, "b"), image(2, "B"))))
		f.wantError(f.write(copied(table, 3, "a ")), "equal under the mapped collation")
		f.want("SELECT id, s FROM DB."+table.Name.Table+" ORDER BY id", "1 a", "2 B")
	}
}

func TestBlobsFillThePacketWhateverTheirBytes(t *testing.T) {
	const packet = 4 << 20
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY, b LONGBLOB)")
	for id, test := range []struct {
		unit string
		size int
	}{{"\x00\n\r\x1a", packet - 4096}, {"\\'", packet*3/4 - 4096}, {"\xe2'\xf0\\\\a\x00bcdefghi\xbf", packet * 3 / 4}} {
		times := test.size / len(test.unit)
		row := change.Row{Table: table, Op: change.Insert, After: image(id).AppendValue(bytes.Repeat([]byte(test.unit), times))}
		f.must(f.write(row))
		f.want(fmt.Sprintf("SELECT b = REPEAT(X'%x', %d) FROM DB.t WHERE id = %d", test.unit, times, id), "1")
	}
}
