package postgres

import (
	"strings"
	"testing"
)

func TestChangesThatLeaveTheCatalogLookingAlike(t *testing.T) {
	const (
		again    = "alter table, copy again"
		plain    = "CREATE TABLE t (id int PRIMARY KEY, prev int, cur int); INSERT INTO t VALUES (1, 10, 11)"
		rotation = "ALTER TABLE t DROP prev; ALTER TABLE t RENAME cur TO prev; ALTER TABLE t ADD cur int; UPDATE t SET cur = 12"
		nested   = "CREATE TYPE hue AS ENUM ('red'); CREATE TYPE paint AS (hue hue, n int); CREATE TYPE hues AS RANGE (subtype = hue); CREATE TABLE t (id int PRIMARY KEY, v "
		renaming = "ALTER TYPE hue RENAME VALUE 'red' TO 'crimson'"
	)
	for name, c := range map[string]struct {
		setup, statements string
		want              []string
	}{
		"rotated columns":           {plain, rotation, []string{"update t 1 -> 1,11,12", again}},
		"rotated and dropped":       {plain, rotation + "; ALTER TABLE t DROP cur", []string{"update t 1 -> 1,11,12", again}},
		"rotated, dropped, written": {plain, rotation + "| ALTER TABLE t DROP cur| UPDATE t SET prev = 5", []string{"update t 1 -> 1,11,12", again, "update t 1 -> 1,5"}},
		"attribute dropped":         {nested + "paint)", "ALTER TYPE paint DROP ATTRIBUTE n", []string{again}},
		"attribute added":           {nested + "paint[])", "ALTER TYPE paint ADD ATTRIBUTE m int", []string{again}},
		"attribute renamed":         {nested + "paint)", "ALTER TYPE paint RENAME ATTRIBUTE n TO m", nil},
		"label in a composite":      {nested + "paint)", renaming, []string{again}},
		"label in a range":          {nested + "hues)", renaming, []string{again}},
		"label in an array":         {nested + "hue[])", renaming, []string{again}},
		"a table's row type":        {"CREATE TABLE u (n int); CREATE TABLE t (id int PRIMARY KEY, v u)", "ALTER TABLE u ADD m int", []string{again}},
	} {
		t.Run(name, func(t *testing.T) {
			onBothVersions(t, func(f *fixture) {
				f.run(c.setup)
				f.track("t")
				f.run(strings.Split(c.statements, "|")...)
				f.want(c.want...)
			})
		})
	}
}

func TestWritesThatAPublicationOfAnotherMissed(t *testing.T) {
	const again = "alter table, copy again"
	for _, c := range []struct {
		holds, statements string
		want              []string
	}{
		{"TABLES IN SCHEMA @", "ALTER TABLE t SET UNLOGGED; INSERT INTO t VALUES (1); ALTER TABLE t SET LOGGED", []string{again}},
		{"TABLES IN SCHEMA @", "ALTER TABLE t SET SCHEMA @x; INSERT INTO @x.t VALUES (1); ALTER TABLE @x.t SET SCHEMA @", []string{again}},
		{"TABLES IN SCHEMA @", "ALTER TABLE t SET (fillfactor = 50); INSERT INTO t VALUES (1)", []string{"insert t 1"}},
		{"TABLE @.t", "ALTER PUBLICATION @ SET (publish = 'update'); INSERT INTO t VALUES (1); ALTER PUBLICATION @ SET (publish = 'insert, update, delete, truncate')", []string{again}},
		{"TABLE @.t", "CREATE TABLE u (id int PRIMARY KEY); ALTER PUBLICATION @ ADD TABLE u; CLUSTER t USING t_pkey; DROP TABLE u", nil},
	} {
		t.Run(c.statements, func(t *testing.T) {
			onBothVersions(t, func(f *fixture) {
				asSuperuser := func(text string) {
					_, err := f.server.DB.Exec(strings.ReplaceAll("SET LOCAL search_path = @;"+text, "@", f.schema))
					must(f.T, err)
				}
				f.run("CREATE TABLE t (id int PRIMARY KEY)")
				asSuperuser("CREATE SCHEMA @x; CREATE PUBLICATION @ FOR " + c.holds)
				f.track("t")
				asSuperuser(c.statements)
				f.want(c.want...)
			})
		})
	}
}

func TestTableThatWasBrieflyAPartition(t *testing.T) {
	onBothVersions(t, func(f *fixture) {
		f.run("CREATE TABLE root (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE t (id int PRIMARY KEY)")
		f.track("root", "t")
		f.run("ALTER TABLE root ATTACH PARTITION t DEFAULT; INSERT INTO root VALUES (1); ALTER TABLE root DETACH PARTITION t")
		f.want("insert root 1", "alter table, copy again", "alter table, copy again")
	})
}
