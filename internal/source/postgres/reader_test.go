package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source/sourcetest"
)

func TestUnchangedValuesAreMarkedOrFilled(t *testing.T) {
	onBothVersions(t, func(f *fixture) {
		for _, table := range []string{"t", "whole"} {
			f.run(fmt.Sprintf(`CREATE TABLE %[1]s (id int PRIMARY KEY, n int, body text); ALTER TABLE %[1]s ALTER body SET STORAGE EXTERNAL;
				INSERT INTO %[1]s VALUES (1, 0, repeat('x', 500000))`, table))
		}
		f.run(`ALTER TABLE whole REPLICA IDENTITY FULL; CREATE TABLE long_key (id text, n int); ALTER TABLE long_key ALTER id SET STORAGE EXTERNAL;
			ALTER TABLE long_key ADD PRIMARY KEY (id); INSERT INTO long_key VALUES (repeat('k', 2600), 0)`)
		f.track("t", "whole", "long_key")
		f.run("UPDATE t SET n = 1", "UPDATE t SET id = 2", "UPDATE t SET body = NULL", "UPDATE whole SET n = NULL", "UPDATE long_key SET n = 1")
		f.want("update t 1 -> 1,1,UNCHANGED", "update t 1 -> 2,1,UNCHANGED", "update t 2 -> 2,1,NULL", "update whole 1 -> 1,NULL,(500000 bytes)",
			"update long_key (2600 bytes) -> (2600 bytes),1")
	})
}

func TestDDLGoesAheadOfTheTransactionThatShowsIt(t *testing.T) {
	// The larger is not held back, and so is read twice.
	for _, filler := range []int{10, 2 * maxHeldBytes} {
		f := newFixture(t, oldest)
		f.run("CREATE TABLE a (id int PRIMARY KEY, s text); CREATE TABLE b (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY)")
		f.track("a", "b", "c")
		f.run("ALTER TABLE b ADD n int DEFAULT 5", "ALTER TABLE c RENAME TO d",
			fmt.Sprintf("INSERT INTO a VALUES (1, repeat('x', %d)); INSERT INTO b VALUES (1); INSERT INTO d VALUES (1)", filler))
		records := f.want("alter table", "rename tables", "insert a 1,...")
		if rows := records[2]; !strings.HasSuffix(rows.Text, "; insert b 1,5; insert d 1") || rows.Txn.Sequence != 0 {
			t.Errorf("the transaction is %s: %s", rows.Txn.ID(), rows.Text)
		}
		sourcetest.Resumes(t, f.driver, records)
	}
}

func TestTransactionIsCutAtItsOwnDDL(t *testing.T) {
	onBothVersions(t, func(f *fixture) {
		f.run("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY)")
		f.track("t", "u")
		f.run(`INSERT INTO t VALUES (1); INSERT INTO u VALUES (1); ALTER TABLE t ADD n int; INSERT INTO t VALUES (2, 2); INSERT INTO u VALUES (2);
			GRANT SELECT ON t TO PUBLIC; INSERT INTO t VALUES (3, 3); TRUNCATE u; INSERT INTO u VALUES (3)`)
		start, catalog := f.from, f.catalog
		records := f.want("insert t 1; insert u 1", "alter table", "insert t 2,2; insert u 2; insert t 3,3", "truncate table", "insert u 3")
		sourcetest.Resumes(f.T, f.driver, records)

		// A reader that tracks less cuts it alike.
		fewer := sourcetest.Read(f.T, f.driver, start, map[change.Name]*change.Table{f.name("u"): catalog[f.name("u")]})
		sourcetest.Want(f.T, sourcetest.Texts(fewer), "insert u 1", "insert u 2", "truncate table", "insert u 3")
		if !fewer[1].Txn.Same(&records[2].Txn) || !fewer[3].Txn.Same(&records[4].Txn) {
			f.Errorf("its parts are %s and %s", fewer[1].Txn.ID(), fewer[3].Txn.ID())
		}
	})
}

func TestAlterations(t *testing.T) {
	const again, stop = "alter table, copy again", "fault t: ..."
	for _, c := range []struct {
		statements string // each by itself
		want       []string
	}{
		{"VACUUM FULL t| CLUSTER t USING t_pkey| ANALYZE t| COMMENT ON TABLE t IS 'x'", nil},
		{"ALTER TABLE t ADD c text DEFAULT 'x'", []string{"alter table"}},
		{"ALTER TABLE t ADD c timestamptz DEFAULT now()", []string{"alter table"}},
		{"ALTER TABLE t ADD c float8 DEFAULT random()", []string{again}},
		{"ALTER TABLE t ADD c int DEFAULT 5| VACUUM FULL t", []string{again}},
		{"ALTER TABLE t ADD c float8 DEFAULT 'NaN'", []string{again}},
		{"ALTER TABLE t ALTER s TYPE varchar(20)", []string{"alter table"}},
		{"ALTER TABLE t ALTER n TYPE bigint", []string{again}},
		{"ALTER TABLE t ALTER n TYPE int USING n * 2", []string{again}},
		{"ALTER TABLE t ALTER n TYPE text", []string{stop, "alter table"}},
		{"ALTER TABLE t ALTER n TYPE text| UPDATE t SET s = 'b'", []string{stop, "alter table"}},
		{"ALTER TABLE t DROP m| ALTER TABLE t ADD m mood", []string{again}},
		{"ALTER TABLE t DROP s, ADD c int", []string{"alter table"}},
		{"ALTER TYPE mood ADD VALUE 'meh' BEFORE 'glad'", nil},
		{"ALTER TYPE mood RENAME VALUE 'glad' TO 'merry'", []string{again}},
		{"ALTER TYPE mood RENAME VALUE 'glad' TO 'merry'; ALTER TYPE mood ADD VALUE 'glad'", []string{again}},
		{"ALTER TYPE mood ADD VALUE 'meh'| UPDATE t SET m = 'meh'", []string{"update t 1 -> 1,2,a,meh"}},
		{"ALTER TYPE mood ADD VALUE 'mhe'| UPDATE t SET m = 'mhe'| ALTER TYPE mood RENAME VALUE 'mhe' TO 'meh'", []string{"update t 1 -> 1,2,a,mhe", again}},
		{"CREATE INDEX ON t (n)", []string{"alter table"}},
		{"ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n)", []string{again}},
		{"ALTER TABLE t DROP CONSTRAINT t_pkey, ADD c serial PRIMARY KEY", []string{stop, "alter table"}},
		{"ALTER TABLE t RENAME n TO x| UPDATE t SET x = 3| ALTER TABLE t RENAME x TO y", []string{"alter table", "update t 1 -> 1,3,a,glad", "alter table"}},
		{
			"ALTER TABLE t ADD x bigint| UPDATE t SET x = n| ALTER TABLE t DROP n| ALTER TABLE t RENAME x TO n| UPDATE t SET n = 4",
			[]string{"alter table", "update t 1 -> 1,2,a,glad,2", "alter table", "update t 1 -> 1,a,glad,4"},
		},
		{"ALTER TABLE t ADD x int DEFAULT 1| UPDATE t SET n = 3| ALTER TABLE t DROP x", []string{again, "update t 1 -> 1,3,a,glad,1", "alter table"}},
		{"ALTER PUBLICATION @ DROP TABLE t| UPDATE t SET n = 3| ALTER PUBLICATION @ ADD TABLE t", []string{"fault t: it was taken out of the publication...", "alter table"}},
	} {
		t.Run(c.statements, func(t *testing.T) {
			onBothVersions(t, func(f *fixture) {
				f.run("CREATE TYPE mood AS ENUM ('sad', 'glad')", "CREATE TABLE t (id int PRIMARY KEY, n int, s varchar(9), m mood); INSERT INTO t VALUES (1, 2, 'a', 'glad')")
				f.track("t")
				f.run(strings.Split(strings.ReplaceAll(c.statements, "@", f.schema), "|")...)
				f.want(c.want...)
			})
		})
	}
}

func TestPartitions(t *testing.T) {
	const again = "alter table, copy again"
	const loose = "CREATE TABLE loose (LIKE t INCLUDING ALL)"
	const attach = "ALTER TABLE t ATTACH PARTITION loose FOR VALUES FROM (20) TO (30)"
	const create = "CREATE TABLE t2 PARTITION OF t FOR VALUES FROM (20) TO (30)"
	for _, c := range []struct {
		statements string
		want       []string
	}{
		{"UPDATE t SET id = 11", []string{"delete t 1; insert t 11,2"}},
		{create + "| INSERT INTO t VALUES (21, 0)", []string{"insert t 21,0"}},
		{loose + "|" + attach, nil},
		{loose + "; INSERT INTO loose VALUES (21, 0);" + attach, []string{again}},
		{"ALTER TABLE t DETACH PARTITION t0", []string{again}},
		{"DROP TABLE t0", []string{again}},
		{"TRUNCATE t0", []string{again}},
		{"TRUNCATE t", []string{"truncate table"}},
		{"TRUNCATE t| INSERT INTO t VALUES (3, 0)", []string{"truncate table", "insert t 3,0"}},
		{"TRUNCATE t; INSERT INTO t VALUES (3, 0); TRUNCATE t0", []string{"truncate table", "insert t 3,0", again}},
		{create + "| ALTER TABLE t2 SET UNLOGGED| INSERT INTO t VALUES (21, 0)| ALTER TABLE t2 SET LOGGED", []string{again}},
		{create + "| INSERT INTO t VALUES (21, 0)| TRUNCATE t2", []string{"insert t 21,0", again}},
		{"ALTER TABLE t ADD c int DEFAULT 7| INSERT INTO t VALUES (12)", []string{"alter table", "insert t 12,NULL,7"}},
	} {
		t.Run(c.statements, func(t *testing.T) {
			onBothVersions(t, func(f *fixture) {
				f.run(`CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE TABLE t0 PARTITION OF t FOR VALUES FROM (0) TO (10);
					CREATE TABLE t1 (n int, id int NOT NULL); ALTER TABLE t ATTACH PARTITION t1 FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (1, 2)`)
				f.track("t")
				f.run(strings.Split(c.statements, "|")...)
				f.want(c.want...)
			})
		})
	}
}

func TestPartitionThatComesAndGoesBetweenSurveys(t *testing.T) {
	onBothVersions(t, func(f *fixture) {
		f.run("CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE t0 PARTITION OF t FOR VALUES FROM (0) TO (10)")
		f.track("t")
		f.run("CREATE TABLE brief PARTITION OF t DEFAULT", "INSERT INTO t VALUES (21)", "DROP TABLE brief")
		sourcetest.Read(f.T, f.driver, f.from, f.catalog)
		if f.driver.Surprises() == 0 {
			f.Error("the row of an unknown partition was no surprise")
		}
		f.want("insert t 21", "alter table, copy again")
	})
}

func FuzzDecode(f *testing.F) {
	relation := &pgtypes.Relation{Key: []string{"id"}, Attributes: []pgtypes.Attribute{
		{Name: "id", Origin: change.ColumnOrigin{Type: "int4", Modifier: -1}}, {Name: "at", Origin: change.ColumnOrigin{Type: "timestamptz", Modifier: -1}},
	}}
	table, err := pgtypes.Define(relation)
	if err != nil {
		f.Fatal(err)
	}
	rel := shapeOf(table)
	f.Add([]byte("UoidsK\x00\x02t\x00\x00\x00\x011nN\x00\x02t\x00\x00\x00\x012u"))
	f.Add([]byte("IoidsN\x00\x02t\xff\xff\xff\xff"))
	f.Add([]byte("Doids"))
	f.Fuzz(func(t *testing.T, message []byte) {
		defer allocation.Watch(t, len(message))()
		var m images
		if len(message) >= rowHeader && m.decode(rel, message) == nil && m.row.Op != change.Delete && m.row.Partial == m.row.After.Whole() {
			t.Errorf("%q gives %+v", message, m.row)
		}
	})
}

func shapeOf(table *change.Table) *relation {
	return &relation{table: table, codec: pgtypes.NewCodec(table), columns: make([]logColumn, len(table.Columns)), inKey: []bool{true, false}}
}
