package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// postgresType is a paragraph of testdata/postgres-types.txt.
type postgresType struct {
	table, declared, mysql, schema string
	values                         []postgresValue
}

type postgresValue struct{ literal, mysql, message string }

const userTypes = `
	CREATE EXTENSION citext SCHEMA public; CREATE EXTENSION hstore SCHEMA public; CREATE EXTENSION ltree SCHEMA public;
	CREATE TYPE mood AS ENUM ('happy', 'so, so'); CREATE TYPE pair AS (n int, s text);
	CREATE DOMAIN amount AS numeric(6,2); CREATE DOMAIN price AS amount CHECK (VALUE > 0); CREATE DOMAIN code AS varchar(5);`

// readPostgresTypes leaves out the values that keep does not want.
func readPostgresTypes(t *testing.T, keep func(postgresValue) bool) (types []postgresType) {
	text, err := os.ReadFile("testdata/postgres-types.txt")
	must(t, err)
	for _, paragraph := range strings.Split(strings.TrimSpace(string(text)), "\n\n")[1:] {
		lines := strings.Split(paragraph, "\n")
		head := strings.Split(lines[0], " | ")
		found := postgresType{table: "t_" + head[0], declared: head[1], mysql: head[2], schema: head[3]}
		for _, line := range lines[1:] {
			if fields := strings.Split(line, " | "); keep(postgresValue{fields[0], fields[1], fields[2]}) {
				found.values = append(found.values, postgresValue{fields[0], fields[1], fields[2]})
			}
		}
		found.values = append(found.values, postgresValue{"NULL", "NULL", "null"})
		types = append(types, found)
	}
	return types
}

// The rows of a type's table have these numbers, plus that of their value.
const copiedRows, insertedRows, updatedRows = 0, 100, 200

// typeScripts give each value to a row that is copied, one that is inserted and one that is updated.
func typeScripts(types []postgresType) (copied, streamed string) {
	copied, streamed = userTypes+"BEGIN;", "BEGIN;"
	for _, c := range types {
		copied += fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, v %s);\n", c.table, c.declared)
		for i, v := range c.values {
			copied += fmt.Sprintf("INSERT INTO %s VALUES (%d, %s), (%d, NULL);\n", c.table, copiedRows+i, v.literal, updatedRows+i)
			streamed += fmt.Sprintf("INSERT INTO %s VALUES (%d, %s); UPDATE %[1]s SET v = %[3]s WHERE id = %d;\n", c.table, insertedRows+i, v.literal, updatedRows+i)
		}
	}
	return copied + "COMMIT;", streamed + "COMMIT;"
}

// keylessScript makes a table with a column of every type, in whose rows each value occurs twice.
func keylessScript(types []postgresType) string {
	var columns []string
	for _, c := range types {
		columns = append(columns, fmt.Sprintf("(SELECT v FROM %s WHERE id = n / 2) %[1]s", c.table))
	}
	return "CREATE TABLE keyless AS SELECT n / 2 AS n, " + strings.Join(columns, ", ") + " FROM generate_series(0, 15) n; ALTER TABLE keyless REPLICA IDENTITY FULL;"
}

// onBothVersions runs a test against the oldest and the newest PostgreSQL.
func onBothVersions(t *testing.T, test func(*testing.T, *testenv.Postgres)) {
	t.Parallel()
	for version, server := range map[string]func(*testing.T) *testenv.Postgres{testenv.OldestPostgres: sharedPostgres, testenv.NewestPostgres: sharedNewestPostgres} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, server(t))
		})
	}
}

func (l *postgresLab) withUnstorable(f feed, policy string) feed {
	return f.with("rules", []keys{{"tables": []string{l.db + ".*"}, "unstorable": policy}})
}

func TestPostgresTypesIntoMySQL(t *testing.T) {
	onBothVersions(t, func(t *testing.T, server *testenv.Postgres) {
		l := newPostgresLabOn(t, server, sharedTarget(t))
		types := readPostgresTypes(t, func(postgresValue) bool { return true })
		copied, streamed := typeScripts(types)
		l.onSource(copied + keylessScript(types))
		p := l.tailrace(nil, l.withUnstorable(l.mysqlFeed(), "nearest"))
		p.start()
		p.wait()
		// A keyless row is found by all its values.
		l.onSource(streamed + "UPDATE keyless SET n = n + 10; DELETE FROM keyless WHERE ctid IN (SELECT min(ctid) FROM keyless GROUP BY n)")
		p.wait()
		for _, c := range types {
			l.requireStored(c)
		}
		if rows := l.target.value(t, "SELECT GROUP_CONCAT(n ORDER BY n) FROM "+l.db+".keyless"); rows != "10,11,12,13,14,15,16,17" {
			t.Errorf("the keyless table has the rows %s", rows)
		}
		if report := p.command("verify").require(0).stdout; strings.Count(report, ": equal") != len(types)+1 {
			t.Errorf("verify printed %s", report)
		}
	})
}

func (l *postgresLab) requireStored(c postgresType) {
	l.t.Helper()
	declared := l.target.value(l.t, fmt.Sprintf(
		"SELECT column_type FROM information_schema.columns WHERE table_schema = '%s' AND table_name = '%s' AND column_name = 'v'", l.db, c.table))
	if declared != c.mysql {
		l.t.Errorf("%s became %s, want %s", c.declared, declared, c.mysql)
	}
	shown := "v"
	switch {
	case c.mysql == "longblob":
		shown = "HEX(v)"
	case c.mysql == "float":
		shown = "v * 1e0"
	case strings.HasPrefix(c.mysql, "bit"):
		shown = "v + 0"
	}
	var want []string
	for _, v := range c.values {
		want = append(want, strings.TrimPrefix(v.mysql, "!"))
	}
	got := l.target.column(l.t, fmt.Sprintf("SELECT IFNULL(CAST(%s AS CHAR(1000)), 'NULL') FROM %s.%s ORDER BY id", shown, l.db, c.table))
	if !slices.Equal(got, slices.Repeat(want, 3)) {
		l.t.Errorf("%s is stored as %q, want three times %q", c.declared, got, want)
	}
}

func fitsMessages(v postgresValue) bool { return v.message != "!" }

// typedMessage is what tells of the column v in a message with a schema.
type typedMessage struct {
	Schema struct {
		Fields []struct{ Fields []json.RawMessage }
	}
	Payload struct {
		After *struct {
			ID int
			V  json.RawMessage
		}
		Source struct{ Table string }
	}
}

// field returns the column's schema, less what all have in common.
func (m *typedMessage) field() string {
	return strings.NewReplacer(`,"optional":true`, "", `,"field":"v"`, "", `,"version":1`, "", "io.debezium.", "").Replace(string(m.Schema.Fields[1].Fields[1]))
}

func TestPostgresTypesAsDebeziumMessages(t *testing.T) {
	onBothVersions(t, func(t *testing.T, server *testenv.Postgres) {
		l := newPostgresLabOn(t, server, nil)
		types := readPostgresTypes(t, fitsMessages)
		copied, streamed := typeScripts(types)
		l.onSource(copied)
		p := l.tailrace(nil, l.feedTo("stdout:").withSink("schemas", true))
		p.start()
		p.wait()
		l.onSource(streamed)
		p.wait()
		sent := map[string]typedMessage{}
		for line := range strings.Lines(p.stdout()) {
			var m typedMessage
			must(t, json.Unmarshal([]byte(line), &m))
			sent[fmt.Sprint(m.Payload.Source.Table, " ", m.Payload.After.ID)] = m
		}
		for _, c := range types {
			for i, v := range c.values {
				for _, id := range []int{copiedRows + i, insertedRows + i, updatedRows + i} {
					m, found := sent[fmt.Sprint(c.table, " ", id)]
					if !found {
						t.Fatalf("%s has sent no row %d", c.table, id)
					}
					if got := string(m.Payload.After.V); got != strings.TrimPrefix(v.message, "≠") || m.field() != strings.TrimPrefix(c.schema, "≠") {
						t.Errorf("%s %s in row %d is sent as %s of %s, want %s of %s", c.declared, v.literal, id, got, m.field(), v.message, c.schema)
					}
				}
			}
		}
	})
}

// Each value that a sink cannot hold has a table of its own.
func TestPostgresValuesThatASinkCannotHoldStopTheirTables(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	mysql, messages := l.mysqlFeed(), l.feedTo("stdout:")
	script, stopped := userTypes+"CREATE TABLE sound (id int PRIMARY KEY); INSERT INTO sound VALUES (1);", map[string][]feed{}
	for _, c := range readPostgresTypes(t, func(postgresValue) bool { return true }) {
		for i, v := range c.values {
			table := fmt.Sprint(c.table, i)
			if strings.HasPrefix(v.mysql, "!") {
				stopped[table] = append(stopped[table], mysql)
			}
			if !fitsMessages(v) {
				stopped[table] = append(stopped[table], messages)
			}
			if stopped[table] != nil {
				script += fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, v %s); INSERT INTO %[1]s VALUES (7, %[3]s);", table, c.declared, v.literal)
			}
		}
	}
	l.onSource(script)
	p := l.tailrace(nil, mysql, messages)
	p.start()
	for table, feeds := range stopped {
		for _, f := range feeds {
			cause := p.awaitError(f, l.db+"."+table)
			if requireMentions(t, cause, "column v", "7"); f.name == mysql.name {
				requireMentions(t, cause, "cannot hold", "unstorable: set-null")
			}
		}
		if l.targetRows(table) > 0 && feeds[0].name == mysql.name {
			t.Errorf("%s has a row", table)
		}
	}
	until(t, "the sound table is copied", func() bool { return l.targetRows("sound") == 1 })

	p.configure(l.top(nil), l.withUnstorable(mysql, "set-null"))
	p.command("reload").require(0)
	p.wait()
	for table, feeds := range stopped {
		if isNull := l.target.value(t, "SELECT v IS NULL FROM "+l.db+"."+table) == "1"; isNull != (feeds[0].name == mysql.name) {
			t.Errorf("under set-null, whether %s has NULL is %t", table, isNull)
		}
	}
	p.command("verify").require(0)
}

func TestPostgresValueThatIsMendedAtTheSourceLetsACopyGoOn(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	l.onSource(`CREATE TABLE t (k text PRIMARY KEY, v float8); ALTER TABLE t REPLICA IDENTITY FULL;
		INSERT INTO t VALUES ('a', 'NaN'), (repeat('b', 769), 1), (repeat('c', 768) || ' ', 2)`)
	f := l.mysqlFeed()
	p := l.tailrace(nil, f)
	p.start()
	requireMentions(t, p.awaitError(f, l.db+".t"), "cannot hold")
	l.onSource("UPDATE t SET v = 0 WHERE k = 'a'; UPDATE t SET k = 'b' WHERE v = 1; DELETE FROM t WHERE v = 2")
	p.wait()
	if rows := l.target.value(t, "SELECT GROUP_CONCAT(k, v ORDER BY k) FROM "+l.db+".t"); rows != "a0,b1" {
		t.Errorf("the target has %s", rows)
	}
}

// keysOfEachType are distinct at the source. Each list's last is deleted, and its first gets the value after it.
var keysOfEachType = map[string]string{
	"text":        `'a', 'A', 'a ', 'á', '', 'b' -> 'B'`,
	"char(3)":     `'a', 'A', '' -> 'b'`,
	"citext":      `'a', 'B', 'c', 'D' -> 'A'`,
	"mood":        `'happy' -> 'so, so'`,
	"bytea":       `'', '\x00', '\x0000', '\xff' -> '\x20'`,
	"numeric":     `1.50, -1, 0.000000000000000000000000000001, 7 -> 2.0`,
	"float8":      `0.1, 1e-300, -1 -> 0.30000000000000004`,
	"timestamptz": `'2024-01-01 00:00+00', '2024-01-01 00:00:00.000001+00', '0001-01-01 00:00+00' -> '2039-01-01 00:00+00'`,
	"interval":    `'1 day', '-1 mon', '1 s' -> '24 h'`,
	"uuid":        `'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '00000000-0000-0000-0000-000000000000' -> 'ffffffff-0000-0000-0000-000000000000'`,
	"bit(3)":      `'001', '100', '000' -> '111'`,
	"boolean":     `true -> false`,
	"money":       `'1.5', '-2', '3' -> '1000'`,
	"jsonb":       `'{"a": 1}', '"A"', '"a"' -> '[1.50]'`,
	"text[]":      `'{a}', '{A,NULL}', '{}' -> '{"a b"}'`,
	"pair":        `'(1,a)', '(1,A)', '(2,)' -> '(3,c)'`,
}

func TestPostgresKeysStayApartInMySQL(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	copied, streamed := userTypes, ""
	var tables []string
	for declared, text := range keysOfEachType {
		table := unique("t")
		list, changed, _ := strings.Cut(text, " -> ")
		copied += fmt.Sprintf(`CREATE TABLE %s (k %s, part int DEFAULT 0, n serial, PRIMARY KEY (k, part));
			INSERT INTO %[1]s (k) VALUES (%[3]s); INSERT INTO %[1]s SELECT k, 1, n FROM %[1]s;`, table, declared, strings.ReplaceAll(list, ", ", "), ("))
		streamed += fmt.Sprintf("UPDATE %s SET k = %s WHERE n = 1 AND part = 0; DELETE FROM %[1]s WHERE part = 1 AND n = (SELECT max(n) FROM %[1]s);", table, changed)
		tables = append(tables, table)
	}
	l.onSource(copied)
	f := l.mysqlFeed()
	p := l.tailrace(nil, f)
	p.start()
	p.wait()
	l.onSource(streamed)
	requireEqual := func() {
		t.Helper()
		p.wait()
		for _, table := range tables {
			if want, got := l.sourceValue("SELECT count(*) FROM "+table), fmt.Sprint(l.targetRows(table)); got != want {
				t.Errorf("%s has %s rows, want %s", table, got, want)
			}
		}
		p.command("verify").require(0)
	}
	requireEqual()
	p.command("resync", f.name).require(0)
	requireEqual()
}

func TestPostgresTablesAtMySQLsLimits(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	columns := func(count int, declared, value string) (text string) {
		for i := range count {
			text += fmt.Sprintf(", c%d %s DEFAULT %s", i, declared, value)
		}
		return text
	}
	l.onSource(`CREATE TABLE short_strings (id int PRIMARY KEY` + columns(80, "varchar(60)", "repeat('😀', 60)") + `);
		CREATE TABLE long_strings (id int PRIMARY KEY` + columns(9, "varchar(4000)", "repeat('😀', 4000)") + `, padded char(256) DEFAULT 'a');
		CREATE TABLE "Odd ""name"" ` + "`" + `" (id int, a text DEFAULT 'x', b text DEFAULT E'y\\''', "c d" varchar(9) DEFAULT E'z\\''', PRIMARY KEY (id, a, b));
		CREATE INDEX "primary" ON long_strings (c0, c1); CREATE INDEX ON short_strings (lower(c0));
		INSERT INTO short_strings VALUES (1); INSERT INTO long_strings VALUES (1); INSERT INTO "Odd ""name"" ` + "`" + `" VALUES (1);
		CREATE TABLE counted (id int PRIMARY KEY); INSERT INTO counted VALUES (0), (-1);
		CREATE TABLE twins (id int PRIMARY KEY, "ID" int)`)
	f := l.mysqlFeed()
	p := l.tailrace(nil, f)
	requireMentions(t, p.command("check").stdoutOf(1), `differs from "id" only in case`)
	p.start()
	requireMentions(t, p.awaitError(f, l.db+".twins"), `differs from "id" only in case`)
	l.onSource("DROP TABLE twins")
	p.wait()
	l.onSource("ALTER TABLE counted ALTER id ADD GENERATED BY DEFAULT AS IDENTITY, ADD note text; INSERT INTO counted DEFAULT VALUES")
	p.wait()
	l.requireTargetIDs("counted", "-1", "0", "1")
	p.command("verify").require(0)
}
