package mysqlddl

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var prefixing = Renaming{
	Name: func(name change.Name) change.Name {
		if name.Schema = "r_" + name.Schema; !name.IsDatabase() {
			name.Table = "r_" + name.Table
		}
		return name
	},
	Constraint: func(_ change.Name, name string) string { return "r_" + name },
}

func statementIn(kind change.DDLKind, text string) *change.DDL {
	return &change.DDL{Kind: kind, Statement: []byte(text), Session: change.Session{Database: "d"}, Effects: []change.Effect{{Name: change.Name{Schema: "d"}}}}
}

func TestRenamingChangesOnlyNames(t *testing.T) {
	const own = "`r_d`.`r_t`"
	for _, c := range []struct {
		kind       change.DDLKind
		text, want string
	}{
		{change.CreateTable, "CREATE TABLE IF NOT EXISTS t (t INT COMMENT 'TABLE t') /* TABLE t */", "CREATE TABLE IF NOT EXISTS " + own + " (t INT COMMENT 'TABLE t') /* TABLE t */"},
		{change.CreateTable, "create table e . t (LIKE `a``b`)", "create table `r_e`.`r_t` (LIKE `r_d`.`r_a``b`)"},
		{change.CreateTable, "CREATE TABLE e.t (a INT REFERENCES p (a), CONSTRAINT f FOREIGN KEY (a) REFERENCES d.t (a), CONSTRAINT u UNIQUE (a))",
			"CREATE TABLE `r_e`.`r_t` (a INT REFERENCES `r_e`.`r_p` (a), CONSTRAINT `r_f` FOREIGN KEY (a) REFERENCES " + own + " (a), CONSTRAINT u UNIQUE (a))"},
		{change.AlterTable, "/*!40000 ALTER TABLE t DISABLE KEYS */", "/*!40000 ALTER TABLE " + own + " DISABLE KEYS */"},
		{change.AlterTable, "ALTER TABLE t RENAME COLUMN t TO u, DROP FOREIGN KEY f, RENAME u", "ALTER TABLE " + own + " RENAME COLUMN t TO u, DROP FOREIGN KEY `r_f`, RENAME `r_d`.`r_u`"},
		{change.AlterTable, "ALTER TABLE t ADD CHECK (d.t.a > .5), ADD b INT DEFAULT NEXTVAL(d.s)", "ALTER TABLE " + own + " ADD CHECK (`a` > .5), ADD b INT DEFAULT NEXTVAL(d.s)"},
		{change.AlterTable, "ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u", "ALTER TABLE " + own + " EXCHANGE PARTITION p WITH TABLE `r_d`.`r_u`"},
		{change.AlterTable, "CREATE UNIQUE INDEX t ON t (t)", "CREATE UNIQUE INDEX t ON " + own + " (t)"},
		{change.AlterTable, "DROP INDEX `ON` ON t", "DROP INDEX `ON` ON " + own},
		{change.TruncateTable, "TRUNCATE t", "TRUNCATE " + own},
		{change.RenameTables, "RENAME TABLE t TO u, e.v TO t", "RENAME TABLE " + own + " TO `r_d`.`r_u`, `r_e`.`r_v` TO " + own},
		{change.CreateDatabase, "CREATE SCHEMA IF NOT EXISTS d CHARSET latin1", "CREATE SCHEMA IF NOT EXISTS `r_d` CHARSET latin1"},
		{change.AlterDatabase, "ALTER DATABASE CHARSET latin1", "ALTER DATABASE CHARSET latin1"},
	} {
		got, err := prefixing.Statement(statementIn(c.kind, c.text))
		if err != nil {
			t.Errorf("%s: %v", c.text, err)
		} else if string(got.Statement) != c.want {
			t.Errorf("got  %s\nwant %s", got.Statement, c.want)
		}
	}
}

func TestRenamingKeepsTheWritersCharacterSetIfItCan(t *testing.T) {
	const latin1 = 8
	ddl := statementIn(change.AlterTable, "ALTER TABLE t COMMENT '\xe9'")
	ddl.Session.ClientCollation = latin1
	for table, want := range map[string]string{"ü": "ALTER TABLE `d`.`\xfc` COMMENT '\xe9' 8", "表": "ALTER TABLE `d`.`表` COMMENT 'é' 45"} {
		renaming := Renaming{Name: func(change.Name) change.Name { return change.Name{Schema: "d", Table: table} }}
		renamed, err := renaming.Statement(ddl)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%s %d", renamed.Statement, renamed.Session.ClientCollation); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAdditionsAndKeptColumns(t *testing.T) {
	for _, c := range []struct {
		text, additions string
		keeps           bool
	}{
		{"ALTER TABLE t ADD a INT DEFAULT -1 FIRST, ALGORITHM=INSTANT", "{a a INT DEFAULT -1 FIRST false}", false},
		{"ALTER TABLE t ADD COLUMN (a ENUM('x','y') DEFAULT NULL, b JSON DEFAULT ('[]'))", "{a a ENUM('x','y') DEFAULT NULL  false}{b b JSON DEFAULT ('[]')  true}", false},
		{"ALTER TABLE t ADD `after` INT /*!80023 INVISIBLE */ AFTER `first`", "{after `after` INT INVISIBLE AFTER `first` false}", false},
		{"ALTER TABLE t ADD a INT UNIQUE", "", false},
		{"ALTER TABLE t ADD a INT CHECK (a > 0)", "", false},
		{"ALTER TABLE t DROP a, ADD a INT", "", false},
		{"ALTER TABLE t CHANGE a b INT, CHANGE b a INT", "", false},
		{"ALTER TABLE t RENAME COLUMN a TO b", "", false},
		{"ALTER TABLE t ADD KEY (a), MODIFY a BIGINT, DROP b", "", true},
		{"ALTER TABLE t ADD KEY (a), ADD b INT", "", false},
		{"CREATE INDEX i ON t (a)", "", true},
		{"DROP INDEX i ON t", "", true},
		{"ALTER IGNORE TABLE t ADD KEY (a), CHANGE a b INT, CHANGE b a INT", "", false},
	} {
		ddl := statementIn(change.AlterTable, c.text)
		var got strings.Builder
		for _, addition := range Additions(ddl) {
			fmt.Fprint(&got, addition)
		}
		if got.String() != c.additions || KeepsColumns(ddl) != c.keeps {
			t.Errorf("%s adds %s and keeps its columns: %t", c.text, &got, KeepsColumns(ddl))
		}
	}
}

func TestOutlinePassesOverWait(t *testing.T) {
	for text, want := range map[string]Action{
		"ALTER TABLE t NOWAIT ADD KEY (a)": AddsIndex, "ALTER TABLE t WAIT 5 RENAME TO u": RenamesTable,
	} {
		ddl := statementIn(change.AlterTable, text)
		ddl.Session.MariaDB = true
		if _, got := Outline(ddl); got != want {
			t.Errorf("%s: got action %d, want %d", text, got, want)
		}
	}
}

func TestHolds(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"bigint", "int"}: true, {"bigint", "int unsigned"}: true, {"int", "int unsigned"}: false, {"bigint unsigned", "int"}: false,
		{"int", "int NOT NULL"}: true, {"int NOT NULL", "int"}: false, {"varchar(9)", "int"}: false, {"double", "float"}: false,
		{"text", "varchar(9)"}: true, {"tinytext", "varchar(255)"}: false, {"varchar(9) COLLATE utf8mb4_bin", "varchar(9)"}: false,
		{"decimal(9,2)", "decimal(5,2)"}: true, {"decimal(9,3)", "decimal(5,2)"}: false, {"binary(9)", "binary(5)"}: false,
		{"enum('a','b')", "enum('a')"}: true, {"enum('b','a')", "enum('a')"}: false,
	} {
		table, err := ParseCreate(change.Name{Schema: "d", Table: "t"},
			fmt.Appendf(nil, "CREATE TABLE t (a %s, b %s) DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci", pair[0], pair[1]), 80400)
		if err != nil {
			t.Fatal(err)
		}
		if got := Holds(&table.Columns[0], &table.Columns[1]); got != want {
			t.Errorf("%s holds %s: %t", pair[0], pair[1], got)
		}
	}
}
