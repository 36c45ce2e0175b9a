package mysql

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func TestMariaDB(t *testing.T) {
	options := testenv.TargetOptions()
	options.Version, options.Flags = testenv.MariaDB, append(options.Flags, "--secure-timestamp=YES")
	mariaDB, err := testenv.StartMySQL(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = mariaDB.Close() }) // its data is thrown away
	for name, test := range map[string]func(*fixture){
		"triggers": testTriggers, "definitions": testMySQLsTableInMariaDB, "clock": testClockThatCannotBeSet,
	} {
		t.Run(name, func(t *testing.T) { test(newFixtureOn(t, mariaDB)) })
	}
}

// fromMySQL returns a definition as MySQL shows it.
func (f *fixture) fromMySQL(name, body string) *change.Table {
	f.Helper()
	source := *f
	source.server = server
	return source.describe(name, body)
}

func testMySQLsTableInMariaDB(f *fixture) {
	table := f.fromMySQL("a", "(j JSON, d DOUBLE, hidden INT INVISIBLE, g POINT SRID 4326, KEY k (hidden) INVISIBLE)")
	f.wantError(f.sink.Prepare(f.ctx, table, sink.FirstCopy), "utf8mb4_0900_ai_ci", "map it")
	f.feed.Sink.Collations = map[string]string{"utf8mb4_0900_ai_ci": "utf8mb4_uca1400_nopad_ai_ci"}
	f.restart()
	f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
	f.must(f.sink.Complete(f.ctx, table))
	f.want("SELECT COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = 'DB' AND EXTRA = 'INVISIBLE'", "hidden")
	f.want("SELECT IGNORED FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = 'DB'", "YES")
	f.want("SELECT SRID FROM information_schema.GEOMETRY_COLUMNS WHERE G_TABLE_SCHEMA = 'DB'", "4326")

	const typedDecimal, negativeZero = "\x00\x0f\xf6\x04\x03\x02\x82\x32", "\x00\x00\x00\x00\x00\x00\x00\x80"
	f.must(f.write(copied(table, `{"é": 0.9999999999999999}`, null, 1, null)))
	f.must(f.write(inserted(table, typedDecimal, null, 2, null), inserted(table, "2.5", null, 2, null)))
	f.must(f.write(deleted(table, "2.5", null, 2, null)))
	f.want("SELECT j FROM DB.a ORDER BY hidden", `{"é": 0.9999999999999999}`, "2.50")
	f.wantError(f.write(inserted(table, null, negativeZero, 3, null)), "double column `d`", "negative zero")
	deep := inserted(table, strings.Repeat("[", 40)+strings.Repeat("]", 40), null, 4, null)
	f.wantError(f.write(deep), "nested deeper", "LONGTEXT")
	f.exec("ALTER TABLE DB.a MODIFY j LONGTEXT COLLATE utf8mb4_bin")
	f.must(f.write(deep))
	floats := f.fromMySQL("floats", "(v FLOAT)")
	f.must(f.sink.Prepare(f.ctx, floats, sink.FirstCopy))
	f.must(f.write(inserted(floats, negativeZero[4:]), inserted(floats, "\x00\x00\x00\x00")))
	f.must(f.write(deleted(floats, "\x00\x00\x00\x00")))
	f.want("SELECT ATAN2(v, -1) < 0 FROM DB.floats", "1")

	unenforced := f.fromMySQL("b", "(v INT, CHECK (v > 0) NOT ENFORCED)")
	f.wantError(f.sink.Prepare(f.ctx, unenforced, sink.FirstCopy), "ENFORCED", "the target lacks")
}

func testClockThatCannotBeSet(f *fixture) {
	f.exec("CREATE DATABASE DB; CREATE TABLE DB.a (v INT)")
	alter := func(clause string) error {
		schema := f.logged(change.AlterTable, "ALTER TABLE a "+clause, "a")
		schema.DDL.Session.Micros = 1e15
		return f.apply(schema)
	}
	f.must(alter("ADD while_empty DATETIME DEFAULT NOW()"))
	f.exec("INSERT INTO DB.a (v) VALUES (1)")
	f.must(alter("ADD n INT DEFAULT 7"))
	f.wantError(alter("ADD at DATETIME DEFAULT NOW()"), "writer's clock", "secure_timestamp")
}
