package mysqlddl

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// follower runs statements on the server, tracks them through its binlog, and after each one requires
// the databases whose names begin with "tracked" to be the same on both sides.
type follower struct {
	t       *testing.T
	db      *sql.DB
	writer  *sql.Conn
	binlog  *binlogTail
	version int
	mariaDB bool
	catalog mapCatalog
	checked map[string]bool // the CREATE texts that have been compared with information_schema
	carried []*change.DDL

	tolerant bool // of statements that are refused as unclear
	refusals int
}

func newFollower(t *testing.T) *follower { return newFollowerOn(t, *mysqlVersion) }

func newFollowerOn(t *testing.T, version string) *follower {
	db := serverOf(t, version)
	f := &follower{
		t: t, db: db, binlog: newBinlogTail(t, db), version: serverVersion(t, db), mariaDB: version == testenv.MariaDB,
		catalog: make(mapCatalog), checked: make(map[string]bool),
	}
	created := []string{"tracked"}
	t.Cleanup(func() {
		for name := range f.catalog {
			created = append(created, name.Schema)
		}
		for _, name := range created {
			_, err := db.ExecContext(context.Background(), "SET foreign_key_checks = 0; DROP DATABASE IF EXISTS "+quoted(name))
			must(t, err)
		}
	})
	f.writer = privateConn(t, db)
	f.run("CREATE DATABASE tracked")
	f.run("USE tracked")
	return f
}

// run takes a statement that the server must accept. One that begins with /* refused */ must be
// Unsupported, and one with /* unknown */ must create a table without a definition.
func (f *follower) run(statement string) {
	f.t.Helper()
	if err := f.try(statement); err != nil {
		f.t.Fatalf("%s\n%v", statement, err)
	}
}

// try returns the server's error.
func (f *follower) try(statement string) error {
	f.t.Helper()
	if _, err := f.writer.ExecContext(f.t.Context(), statement); err != nil {
		// MariaDB may refuse an ALTER of foreign keys in these words when it has already dropped one, which no log shows.
		if words := strings.Fields(statement); f.mariaDB && words[0] == "ALTER" && strings.Contains(err.Error(), "/"+words[2]+"' already exists") {
			f.describeAnew(change.Name{Schema: "tracked", Table: words[2]})
		}
		return err
	}
	before := maps.Clone(f.catalog)
	queries := f.binlog.queries(f.t, f.mariaDB)
	for _, query := range queries {
		query.settings.ServerVersion = f.version
		ddl, err := f.catalog.interpret(f.t, query.statement, query.settings)
		var unsupported *Unsupported
		switch refused := strings.HasPrefix(statement, "/* refused */"); {
		case (refused || f.tolerant && errors.Is(err, errUnclear)) && errors.As(err, &unsupported):
			f.refusals++
			for _, name := range unsupported.Names {
				f.describeAnew(name)
			}
		case refused && !f.tolerant || err != nil:
			f.t.Fatalf("%s\ngot the error %v", query.statement, err)
		case ddl != nil:
			// MariaDB logs a CREATE TABLE ... ENGINE ... SELECT just as it does a LIKE of a temporary table.
			hidden := f.mariaDB && strings.Contains(statement, "ENGINE") && strings.Contains(statement, "SELECT")
			f.apply(ddl, hidden || strings.HasPrefix(statement, "/* unknown */"))
		}
	}
	if len(queries) > 0 {
		f.compare(statement, before)
	}
	return nil
}

func (f *follower) apply(ddl *change.DDL, unknown bool) {
	f.t.Helper()
	f.carried = append(f.carried, ddl)
	f.catalog.apply(ddl)
	if effect := ddl.Effects[0]; unknown {
		if effect.Table != nil || !effect.Exists || !effect.Recopy {
			f.t.Fatalf("%s\nhas the effect %s", ddl.Statement, asJSON(f.t, effect))
		}
		f.catalog[effect.Name] = f.describe(effect.Name)
	}
}

func (f *follower) describeAnew(name change.Name) {
	delete(f.catalog, name)
	const exists = "SELECT 1 FROM information_schema.tables WHERE table_schema = ? AND table_name = ? AND table_type = 'BASE TABLE'"
	if len(queryRows(f.t, f.db, exists, name.Schema, name.Table)) > 0 {
		f.catalog[name] = f.describe(name)
	}
}

func (f *follower) showCreate(name change.Name) []byte {
	f.t.Helper()
	create := queryRows(f.t, f.db, "SHOW CREATE TABLE "+quoted(name.Schema)+"."+quoted(name.Table))[0][1]
	restored, err := RestoreCreate(name, []byte(create), f.version, func(query string) (value []byte, err error) {
		conn := privateConn(f.t, f.db)
		_, err = conn.ExecContext(f.t.Context(), "SET character_set_results = binary")
		err = errors.Join(err, conn.QueryRowContext(f.t.Context(), query).Scan(&value))
		if errors.Is(err, sql.ErrNoRows) {
			return nil, nil
		}
		return value, err
	})
	if err != nil && (f.mariaDB || f.version < 90000) && strings.Contains(err.Error(), "while no row holds it") {
		return []byte(create) // the tables here are empty, so the question mark is compared as it is shown
	}
	must(f.t, err)
	return restored
}

func (f *follower) describe(name change.Name) *change.Table {
	f.t.Helper()
	create := string(f.showCreate(name))
	table, err := ParseCreate(name, []byte(create), f.version)
	if err != nil {
		f.t.Fatalf("%s\n%v", create, err)
	}
	if !f.checked[create] {
		f.checked[create] = true
		checkAgainstInformationSchema(f.t, f.db, table, f.mariaDB)
	}
	return table
}

func (f *follower) compare(statement string, before mapCatalog) {
	f.t.Helper()
	const listing = `SELECT schema_name, '', default_character_set_name, default_collation_name
		FROM information_schema.schemata WHERE schema_name LIKE 'tracked%'
		UNION ALL SELECT table_schema, table_name, '', ''
		FROM information_schema.tables WHERE table_schema LIKE 'tracked%' AND table_type = 'BASE TABLE'`
	rows := queryRows(f.t, f.db, listing)
	for _, row := range rows {
		name := change.Name{Schema: row[0], Table: row[1]}
		want := &change.Table{Name: name, Charset: row[2], Collation: row[3]}
		if !name.IsDatabase() {
			want = f.describe(name)
		}
		if f.catalog[name] == nil {
			f.t.Fatalf("%s\nleaves %s untracked", statement, name)
		}
		got := *f.catalog[name]
		if got.Engine == "" && !name.IsDatabase() {
			got.Engine = "innodb"
		}
		// A default is kept as it was spelt, and the server spells it anew: see TestDefaults.
		got.Columns = slices.Clone(got.Columns)
		for i := range min(len(got.Columns), len(want.Columns)) {
			got.Columns[i].Default = want.Columns[i].Default
		}
		if !reflect.DeepEqual(&got, want) {
			f.t.Fatalf("%s\nleaves %s different:%s\n before  %s", statement, name, differences(f.t, &got, want), asJSON(f.t, before[name]))
		}
	}
	if len(f.catalog) != len(rows) {
		f.t.Fatalf("%s\nleaves %d names tracked, but the server has %v", statement, len(f.catalog), rows)
	}
}

func differences(t *testing.T, got, want *change.Table) string {
	var text strings.Builder
	for i := range reflect.TypeFor[change.Table]().NumField() {
		a, b := reflect.ValueOf(*got).Field(i), reflect.ValueOf(*want).Field(i)
		if a.Kind() == reflect.Slice && a.Len() == b.Len() && a.Len() > 0 {
			for j := range a.Len() {
				text.WriteString(difference(t, a.Index(j).Interface(), b.Index(j).Interface()))
			}
		} else {
			text.WriteString(difference(t, a.Interface(), b.Interface()))
		}
	}
	return text.String()
}

func difference(t *testing.T, got, want any) string {
	if reflect.DeepEqual(got, want) {
		return ""
	}
	return "\n tracked " + asJSON(t, got) + "\n server  " + asJSON(t, want)
}
