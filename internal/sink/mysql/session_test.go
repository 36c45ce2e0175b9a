package mysql

import (
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const columnCollations = "SELECT COLLATION_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = 'DB' AND TABLE_NAME = 'a' ORDER BY ORDINAL_POSITION"

func TestANamedZoneNeedsNoTablesWhereOneOffsetServes(t *testing.T) {
	f := newFixture(t)
	f.create("a", "(v DATETIME)")
	f.exec("INSERT INTO DB.a VALUES ('2020-01-01')")
	inZone := func(zone, statement string) error {
		schema := f.logged(change.AlterTable, statement, "a")
		schema.DDL.Session.TimeZone, schema.DDL.Session.Micros = zone, time.Date(2021, 7, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
		return f.apply(schema)
	}
	f.must(inZone("Europe/Oslo", "ALTER TABLE a ADD summer DATETIME DEFAULT NOW()"))
	f.must(inZone("Europe/Oslo", "ALTER TABLE a ADD winter TIMESTAMP DEFAULT '2020-01-01 01:00:00', ALGORITHM = COPY"))
	f.want("SELECT summer, UNIX_TIMESTAMP(winter) FROM DB.a", "2021-07-01 02:00:00 1577836800")

	f.wantError(inZone("Europe/Oslo", "ALTER TABLE a ADD x DATETIME DEFAULT NOW(), ADD y TIMESTAMP DEFAULT '2020-01-01'"), "Europe/Oslo", "time zone tables")
	f.wantError(inZone("Europe/Oslo", "ALTER TABLE a MODIFY v TIMESTAMP NULL"), "time zone tables")
	f.must(inZone("Asia/Tokyo", "ALTER TABLE a MODIFY v TIMESTAMP NULL"))
	f.want("SELECT UNIX_TIMESTAMP(v) FROM DB.a", "1577804400")
}

func TestPrimaryKeyRulesStopOnlyTablesWithoutOne(t *testing.T) {
	f := newFixture(t)
	keyed, keyless := f.describe("keyed", "(id INT PRIMARY KEY)"), f.describe("keyless", "(v INT)")
	for _, variable := range []string{"sql_generate_invisible_primary_key", "sql_require_primary_key"} {
		reset := "SET GLOBAL " + variable + " = 0"
		t.Cleanup(func() { _, _ = server.DB.Exec(reset) }) // needed only after a failure
		f.exec("SET GLOBAL " + variable + " = 1; DROP TABLE IF EXISTS DB.keyed, DB.keyless")
		f.must(f.sink.Prepare(f.ctx, keyed, sink.FirstCopy))
		f.must(f.apply(f.logged(change.AlterTable, "ALTER TABLE keyed ADD v INT", "keyed")))
		f.wantError(f.sink.Prepare(f.ctx, keyless, sink.FirstCopy), variable, "SESSION_VARIABLES_ADMIN")
		f.exec("GRANT SESSION_VARIABLES_ADMIN ON *.* TO DB")
		f.must(f.sink.Prepare(f.ctx, keyless, sink.FirstCopy))
		if got := f.showCreate("keyless"); got != string(keyless.Create) {
			t.Errorf("got %s\nwant %s", got, keyless.Create)
		}
		f.exec(reset + "; REVOKE SESSION_VARIABLES_ADMIN ON *.* FROM DB")
	}
}

func TestUTF8MB4ImpliesTheSourcesCollation(t *testing.T) {
	f := newFixture(t)
	schema := f.logged(change.CreateTable, "CREATE TABLE DB.a (x TEXT CHARACTER SET utf8mb4, y TEXT) CHARSET utf8mb4", "a")
	schema.DDL.Session.UTF8MB4Collation = 45
	f.must(f.apply(schema))
	f.want(columnCollations, "utf8mb4_general_ci", "utf8mb4_general_ci")
}

func TestCollationsAreMappedEverywhere(t *testing.T) {
	f := newFixture(t)
	table := f.describe("a", "(x TEXT COMMENT 'COLLATE utf8mb4_0900_ai_ci')")
	f.exec("DROP DATABASE DB")
	f.feed.Sink.Collations = map[string]string{"utf8mb4_0900_ai_ci": "utf8mb4_unicode_ci", "latin1_swedish_ci": "latin1_bin"}
	f.restart()
	f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
	f.must(f.apply(f.logged(change.AlterTable, "ALTER TABLE a ADD y TEXT CHARSET utf8mb4, ADD z TEXT CHARSET latin1", "a")))
	f.want(databaseCollation, "utf8mb4_unicode_ci")
	f.want(columnCollations, "utf8mb4_unicode_ci", "utf8mb4_unicode_ci", "latin1_bin")
	f.want("SELECT COLUMN_COMMENT FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = 'DB' AND COLUMN_NAME = 'x'", "COLLATE utf8mb4_0900_ai_ci")
}

func TestAStatementThatGivesAnotherDefinitionIsCaught(t *testing.T) {
	f := newFixture(t)
	after := f.describe("a", "(v INT, t DECIMAL(6,2))")
	f.create("a", "(v INT)")
	schema := f.logged(change.AlterTable, "ALTER TABLE a ADD t DECIMAL(6,1)", "a")
	schema.DDL.Effects[0].Table, schema.DDL.Session.MariaDB, schema.DDL.Session.ServerVersion = after, true, 101106
	for range 2 {
		f.wantError(f.apply(schema), "`t` differs in its digits", "alter it")
	}
	f.exec("ALTER TABLE DB.a MODIFY t DECIMAL(6,2)")
	f.must(f.apply(schema))
}
