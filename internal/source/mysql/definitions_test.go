package mysql

import (
	"slices"
	"testing"
)

func TestFullMetadataHasAnOutdatedTableDescribedAnew(t *testing.T) {
	for name, alteration := range map[string]string{
		"sign": "MODIFY id INT UNSIGNED", "charset": "MODIFY s VARCHAR(20) CHARSET utf16", "name": "RENAME COLUMN s TO z",
		"members": "MODIFY e ENUM('b', 'a')", "count": "ADD x BIGINT",
	} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(f *fixture) {
				f.setGlobal("binlog_row_metadata", "FULL")
				from := f.create(tableU + "CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(20) UNIQUE, e ENUM('a', 'b')); CREATE TABLE v LIKE t")
				f.run("SET sql_log_bin = 0; ALTER TABLE t " + alteration + "; ALTER TABLE v " + alteration + `; SET sql_log_bin = 1;
					BEGIN; INSERT INTO u VALUES (1); INSERT INTO t (id) VALUES (1); INSERT INTO v (id) VALUES (1);
					INSERT INTO u VALUES (2); COMMIT`)
				r := f.read(from).committed
				wantLines(f, r.lines, "alter table", "u +1", "u +2")
				for i, table := range []string{"t", "v"} {
					if effect := r.ddls[0].Effects[i]; effect.Name != f.name(table) || effect.Table != nil || !effect.Exists {
						f.Errorf("got %+v", effect)
					}
				}
				from = f.create("DELETE FROM t")
				f.run("INSERT INTO t (id) VALUES (2)")
				f.bothWays("t", from)
			})
		})
	}
}

func TestMangledMembersAndDefaultsAreRestored(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		f.run(`CREATE TABLE t (e ENUM('b?', 'a😀') NOT NULL DEFAULT 'a😀', s SET('x', '😁', 'y') CHARSET utf16,
			b ENUM(x'ff', '?') CHARSET binary, v VARCHAR(3) NOT NULL DEFAULT '😀?', w CHAR(1) DEFAULT '?')`)
		if _, err := f.driver.Describe(f.Context(), f.name("t")); f.version() < 90000 {
			wantError(f, err, `"b?"`, "store that value in a row")
			f.run("INSERT INTO t (e, s) VALUES (1, 7), (2, 0)")
		}
		from := f.create("DO 0")
		table := f.table("t")
		if got := slices.Concat(table.Columns[0].Members, table.Columns[1].Members, table.Columns[2].Members); !slices.Equal(got,
			[]string{"b?", "a😀", "x", "😁", "y", "\xff", "?"}) {
			f.Errorf("got the members %q", got)
		}

		// The server logs its own, mangled text for this.
		f.run("CREATE TABLE c SELECT e FROM t LIMIT 0")
		if effect := f.read(from).committed.ddls[0].Effects[0]; effect.Table != nil {
			f.Errorf("got %+v", effect.Table)
		}

		f.run("DROP TABLE t;" + string(table.Create) + "; INSERT INTO t (s, b) VALUES (2, 1)")
		wantLines(f, []string{f.value("SELECT CONCAT_WS(' ', e, CONVERT(s USING utf8mb4), HEX(b), v, TRIM(w)) FROM " + f.database + ".t")},
			"a😀 😁 FF 😀? ?")
	})
}

func (f *fixture) logsCascades() bool { return f.server != mariaDB && f.version() >= 90600 }

func TestCascadesAreLoggedOrLeftToTheTarget(t *testing.T) {
	onBothKinds(t, func(f *fixture) {
		from := f.create(tableU + `CREATE TABLE c (id INT PRIMARY KEY, u INT, up INT,
				FOREIGN KEY (u) REFERENCES u (id) ON DELETE CASCADE ON UPDATE CASCADE, FOREIGN KEY (up) REFERENCES c (id) ON DELETE SET NULL);
			INSERT INTO u VALUES (1), (2); INSERT INTO c VALUES (1, 1, NULL), (2, 2, 1)`)
		f.run("DELETE FROM u WHERE id = 1; UPDATE u SET id = 3")
		r := f.read(from).committed
		logged := f.logsCascades()
		if logged {
			wantLines(f, r.lines, "c -1,1,NULL", "c 2,2,1>2,2,NULL", "u -1", "c 2,2,NULL>2,3,NULL", "u 2>3")
		} else {
			wantLines(f, r.lines, "u -1", "u 2>3")
		}
		for i, row := range r.rows {
			if row.NoForeignKeyChecks != logged {
				f.Errorf("%s would cascade on the target: %t", r.lines[i], logged)
			}
		}
	})
}
