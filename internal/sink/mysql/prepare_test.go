package mysql

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const databaseCollation = "SELECT DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = 'DB'"

func TestDeferredIndexesEndInTheSourcesDefinition(t *testing.T) {
	f := newFixture(t)
	for name, test := range map[string]struct{ body, during string }{
		"plain":    {"(id INT PRIMARY KEY, a INT, d DATE DEFAULT '0000-00-00', KEY z (a DESC) COMMENT 'x,\n?', KEY y (d, a) INVISIBLE, UNIQUE u (d))", "PRIMARY u"},
		"keyless":  {"(a INT, KEY (a))", ""},
		"foreign":  {"(id INT PRIMARY KEY, a INT, b INT, KEY z (b), KEY f (a), KEY y (b, a), FOREIGN KEY (a) REFERENCES DB.foreign (id), CHECK (b > 0))", "f PRIMARY z"},
		"counter":  {"(id INT PRIMARY KEY, n INT AUTO_INCREMENT, KEY (n), KEY z (id, n), KEY y (id)) AUTO_INCREMENT = 90000", "n PRIMARY z"},
		"small":    {"(id INT AUTO_INCREMENT PRIMARY KEY, a INT, KEY (a)) AUTO_INCREMENT = 90", "a PRIMARY"},
		"fulltext": {"(id INT PRIMARY KEY, s TEXT, KEY z (s(3)), FULLTEXT f (s))", "f PRIMARY z"},
		"parts":    {"(id INT PRIMARY KEY, a INT, KEY (a)) PARTITION BY HASH (id) PARTITIONS 2", "PRIMARY"},
	} {
		table := f.describe(name, test.body)
		f.exec("DROP DATABASE DB")
		for range 2 {
			f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
		}
		f.want(databaseCollation, "utf8mb4_0900_ai_ci")
		f.want("SELECT DISTINCT INDEX_NAME FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = 'DB' ORDER BY 1", strings.Fields(test.during)...)
		f.restart()
		for range 2 {
			f.must(f.sink.Complete(f.ctx, table))
		}
		if got := f.showCreate(name); got != string(table.Create) {
			t.Errorf("got %s\nwant %s", got, table.Create)
		}
	}
}

func TestAForeignKeyGetsTheIndexThatItRefersTo(t *testing.T) {
	f := newFixture(t)
	parent := f.create("parent", "(id INT PRIMARY KEY, code INT, KEY (code))")
	f.exec("SET @unused = 0 /*!80400 , restrict_fk_on_non_standard_key = 0 */; CREATE TABLE DB.child (code INT, FOREIGN KEY (code) REFERENCES DB.parent (code))")
	child := new(change.Table)
	child.Name, child.Create = f.name("child"), []byte(f.showCreate("child"))
	child.ForeignKeys = []change.ForeignKey{{Columns: []string{"code"}, Parent: parent.Name}}
	for _, order := range [][]*change.Table{{parent, child}, {child, parent}} {
		f.exec("DROP DATABASE DB")
		for _, table := range order {
			f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
		}
		if got := f.showCreate("parent"); got != string(parent.Create) {
			t.Errorf("got %s\nwant %s", got, parent.Create)
		}
	}
}

func TestABusyDatabaseHoldsNoTableUp(t *testing.T) {
	f := newFixture(t)
	table := f.describe("t", "(id INT PRIMARY KEY)")
	f.create("theirs", "(v INT)")
	open, err := server.DB.BeginTx(f.ctx, nil)
	f.must(err)
	_, err = open.ExecContext(f.ctx, "INSERT INTO "+f.db+".theirs VALUES (1)")
	f.must(err)
	database := &change.Table{Name: f.name(""), Collation: "latin2_bin"}
	began := time.Now()
	f.wantError(f.sink.Prepare(f.ctx, database, sink.FirstCopy), "no transaction in that database stays open")
	f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
	if took := time.Since(began); took > 20*time.Second {
		t.Errorf("the table waited %s", took)
	}
	f.must(open.Rollback())
	f.must(f.sink.Prepare(f.ctx, database, sink.FirstCopy))
	f.want(databaseCollation, "latin2_bin")
}

func TestExistingRows(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY)")
	keyless := f.create("child", "(p INT, FOREIGN KEY (p) REFERENCES DB.t (id) ON DELETE CASCADE)")
	f.exec("INSERT INTO DB.t VALUES (1); INSERT INTO DB.child VALUES (1)")
	f.wantError(f.sink.Prepare(f.ctx, table, sink.FirstCopy), "already holds rows", "existing-rows")
	f.must(f.sink.Prepare(f.ctx, table, sink.NoCopy))

	f.feed.Sink.ExistingRows = config.ExistingRowsMerge
	f.restart()
	f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
	f.wantError(f.sink.Prepare(f.ctx, keyless, sink.FirstCopy), "no key to merge")
	f.want("SELECT * FROM DB.t", "1")

	f.feed.Sink.ExistingRows = config.ExistingRowsEmpty
	f.restart()
	f.must(f.sink.Prepare(f.ctx, table, sink.RepeatedCopy))
	f.want("SELECT * FROM DB.t")
	f.want("SELECT * FROM DB.child", "1")
	f.must(f.sink.Prepare(f.ctx, keyless, sink.FirstCopy))
	f.want("SELECT * FROM DB.child")
}

func TestARepeatedCopySparesRowsThatAreNotItsOwn(t *testing.T) {
	f := newFixture(t)
	f.feed.Sink.ExistingRows = config.ExistingRowsMerge
	f.restart()
	table := f.create("a", "(id INT PRIMARY KEY)")
	f.exec("INSERT INTO DB.a VALUES (1)")
	f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
	f.must(f.apply(sink.SchemaChange{DDL: f.logged(change.RenameTables, "", "b").DDL, Renames: []sink.Rename{{From: f.name("a"), To: f.name("b")}}}))
	table.Name = f.name("b")
	f.restart()
	f.wantError(f.sink.Prepare(f.ctx, table, sink.RepeatedCopy), "was merged into", "existing-rows to empty")
	f.wantError(f.sink.Prepare(f.ctx, table, sink.OverwritingCopy), "was merged into", "existing-rows to empty")
	f.want("SELECT * FROM DB.b", "1")

	// Once the user has emptied it, all that it holds is the changefeed's.
	f.exec("DELETE FROM DB.b")
	for range 2 {
		f.must(f.sink.Prepare(f.ctx, table, sink.RepeatedCopy))
		f.want("SELECT * FROM DB.b")
		f.must(f.write(inserted(table, 2)))
	}

	f.feed.Name += "-other"
	f.restart()
	f.wantError(f.sink.Prepare(f.ctx, table, sink.RepeatedCopy), "not this changefeed's")
}

func TestAnExistingTableMustHoldTheSourcesValues(t *testing.T) {
	f := newFixture(t)
	const body = "(id INT PRIMARY KEY, d DECIMAL(6,2), s VARCHAR(9))"
	table := f.describe("t", body)
	for _, test := range []struct{ from, to, says string }{
		{", s VARCHAR(9)", "", "lacks the column `s`"},
		{"6,2", "6,1", "`d` differs in its digits"},
		{"DECIMAL", "DOUBLE", "`d` differs in its type"},
		{"(9)", "(8)", "`s` differs in its length"},
		{"(9)", "(9) CHARSET latin1", "character set"},
		{"(9)", "(9) UNIQUE", "unique index `s`"},
		{" PRIMARY KEY", "", "lacks the unique index"},
		{"(9))", "(9)) ENGINE = MyISAM", "no transactions"},
		{"(9))", "(9), up INT, FOREIGN KEY (up) REFERENCES DB.t (id) ON DELETE CASCADE)", "actions that the source lacks"},
		{"(9)", "(20), extra INT, KEY (extra)", ""},
	} {
		f.exec("DROP TABLE IF EXISTS DB.t; CREATE TABLE DB.t " + strings.Replace(body, test.from, test.to, 1))
		if err := f.sink.Prepare(f.ctx, table, sink.FirstCopy); test.says == "" {
			f.must(err)
		} else {
			f.wantError(err, test.says, "alter it")
		}
	}
	f.exec("CREATE TRIGGER DB.bend BEFORE INSERT ON DB.t FOR EACH ROW SET NEW.d = 0")
	f.wantError(f.sink.Prepare(f.ctx, table, sink.NoCopy), "trigger `bend`", "drop it")
}

func TestAnExistingTableMustCascadeDeletesAlike(t *testing.T) {
	f := newFixture(t)
	f.create("parent", "(id INT PRIMARY KEY)")
	const body = "(id INT PRIMARY KEY, up INT, CONSTRAINT %s FOREIGN KEY (up) REFERENCES DB.parent (id) ON DELETE %s ON UPDATE SET NULL)"
	actions := []string{"CASCADE", "SET NULL"}
	for _, atSource := range actions {
		table := f.describe("t", fmt.Sprintf(body, "theirs", atSource))
		for _, inTarget := range actions {
			f.create("t", fmt.Sprintf(body, "ours", inTarget))
			if err := f.sink.Prepare(f.ctx, table, sink.FirstCopy); inTarget == atSource {
				f.must(err)
			} else {
				f.wantError(err, "lacks the actions of the foreign key `theirs`", "alter it")
			}
			f.exec("DROP TABLE DB.t")
		}
	}
}

func TestAnExistingTableMustCascadeFromTheSameColumns(t *testing.T) {
	f := newFixture(t)
	f.create("parent", "(id INT PRIMARY KEY, code INT UNIQUE)")
	const body = "(id INT PRIMARY KEY, up INT, CONSTRAINT link FOREIGN KEY (up) REFERENCES DB.parent (%s) ON DELETE CASCADE)"
	table := f.describe("t", fmt.Sprintf(body, "id"))

	f.create("t", fmt.Sprintf(body, "code"))
	f.wantError(f.sink.Prepare(f.ctx, table, sink.FirstCopy), "cascades from (`code`) of", "the source from (`id`)", "alter it")

	f.exec("ALTER TABLE DB.t ADD FOREIGN KEY (up) REFERENCES DB.parent (id) ON DELETE CASCADE")
	f.wantError(f.sink.Prepare(f.ctx, table, sink.FirstCopy), "cascades from (`code`) and (`id`) of")

	f.exec("DROP TABLE DB.t")
	f.create("t", fmt.Sprintf(body, "ID"))
	f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))

	// This is the target while it has yet to rename the parent's column.
	f.exec("ALTER TABLE DB.parent RENAME COLUMN id TO former")
	f.must(f.sink.Prepare(f.ctx, table, sink.OverwritingCopy))
}

func TestAnExistingTableMustGenerateColumnsAlike(t *testing.T) {
	f := newFixture(t)
	const body = "(id INT PRIMARY KEY, j JSON, g VARCHAR(20) AS (CONCAT(id * 2, j->>'$.a', 'é''s')) STORED)"
	table := f.describe("t", body)
	f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
	f.must(f.sink.Prepare(f.ctx, table, sink.OverwritingCopy))
	f.exec("DROP TABLE DB.t; CREATE TABLE DB.t " + strings.Replace(body, "id * 2", "(`id`*2)", 1))
	f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
	f.exec("DROP TABLE DB.t; CREATE TABLE DB.t " + strings.Replace(body, "* 2", "* 3", 1))
	f.wantError(f.sink.Prepare(f.ctx, table, sink.FirstCopy), "`g` is generated by another expression", "alter it")
}

func TestMembersThatTheTargetShowsMangledStillMatch(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(e ENUM('a😀'))")
	table.Columns[0].Members = []string{"a😀"}
	f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
	table.Columns[0].Members = []string{"b😀"}
	f.wantError(f.sink.Prepare(f.ctx, table, sink.FirstCopy), "its members")
}

func TestWhatTheTargetLacksIsNamed(t *testing.T) {
	f := newFixture(t)
	table := f.describe("t", "(id INT PRIMARY KEY)")
	for _, test := range []struct{ from, to, says string }{
		{"InnoDB", "RocksDB", "enable that storage engine"},
		{"0900_ai_ci", "uca1400_ai_ci", "under the sink's collations, map it"},
	} {
		other := *table
		other.Create = bytes.Replace(table.Create, []byte(test.from), []byte(test.to), 1)
		f.wantError(f.sink.Prepare(f.ctx, &other, sink.FirstCopy), test.to, test.says)
	}
}

func TestIndexesWhoseRecordIsLostAreNamed(t *testing.T) {
	f := newFixture(t)
	f.feed.Sink.ExistingRows = config.ExistingRowsEmpty
	table := f.describe("t", "(id INT PRIMARY KEY, a INT, b INT, KEY z (a), KEY y (b, a))")
	warnings := func() []observer.LoggedEntry {
		f.restart()
		core, logs := observer.New(zap.WarnLevel)
		f.sink.(*target).log = zap.New(core)
		f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
		return logs.All()
	}
	wantNone := func() {
		t.Helper()
		if got := warnings(); len(got) > 0 {
			t.Fatalf("got %v", got)
		}
	}
	wantNone()
	wantNone() // they are on record

	f.exec("INSERT INTO DB.t VALUES (1, 1, 1); DELETE FROM tailrace.deferred_indexes WHERE schema_name = 'DB'")
	got := warnings()
	if len(got) != 1 {
		t.Fatalf("got %v", got)
	}
	f.exec(fmt.Sprint(got[0].ContextMap()["statement"]))
	if got := f.showCreate("t"); got != string(table.Create) {
		t.Errorf("got %s\nwant %s", got, table.Create)
	}
	f.exec("ALTER TABLE DB.t RENAME INDEX z TO mine")
	wantNone()
}
