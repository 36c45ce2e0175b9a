//go:build soak

package e2e

import (
	"os"
	"testing"
)

func TestCasesOnOtherServers(t *testing.T) {
	runCases(t, []setup{
		{"8.0", sourceWith("8.0"), targetWith("8.0")},
		{"8.0-into-8.4", sourceWith("8.0"), sharedTarget},
		{"without-gtids", sourceWith("8.4", "--gtid-mode=OFF", "--enforce-gtid-consistency=OFF"), sharedTarget},
		{"compressed-with-partial-json", sourceWith("8.4", "--binlog-transaction-compression=ON", "--binlog-row-value-options=PARTIAL_JSON"), sharedTarget},
		{"unusual-defaults", sourceWith("8.4", "--default-time-zone=-03:30", "--transaction-isolation=READ-COMMITTED", "--binlog-checksum=NONE"),
			targetWith("8.4", "--sql-mode=ANSI,TRADITIONAL,NO_BACKSLASH_ESCAPES", "--log-bin")},
	})
}

func TestCasesOnMySQL9(t *testing.T) {
	// 9.6 itself fails, with error 1452, to cascade an update through two levels of composite keys.
	runCases(t, []setup{{"9", sourceWith("9"), targetWith("9")}, {"9-into-8.4", sourceWith("9"), sharedTarget}}, "update-cascades-through-levels")
}

func TestVectorsOnMySQL9(t *testing.T) {
	runCase(newLabOn(t, sourceWith("9")(t), targetWith("9")(t), unique("db")), `CREATE TABLE keyed (id INT PRIMARY KEY, v VECTOR(3));
		INSERT INTO keyed VALUES (1, TO_VECTOR('[1.5, -3.4e38, 1.2e-38]')), (2, TO_VECTOR('[0]')), (3, NULL);
		CREATE TABLE keyless AS SELECT v FROM keyed;
-- stream
		UPDATE keyed SET v = TO_VECTOR('[0.1, -0.0]') WHERE id > 1; ALTER TABLE keyed MODIFY v VECTOR(16383);
		INSERT INTO keyed VALUES (4, TO_VECTOR(CONCAT('[', REPEAT('0.3,', 16382), '1]')));
		INSERT INTO keyless SELECT v FROM keyed WHERE id < 3; DELETE FROM keyless WHERE VECTOR_DIM(v) = 3 LIMIT 1;`)
}

// onlyOnMySQL lists the cases whose scripts MariaDB rejects.
var onlyOnMySQL = []string{
	"alters-by-each-algorithm", "collation-equal-keys", "compressed-transactions", "ddl-comments-and-quoting", "expression-indexes-and-checks",
	"generated-and-invisible-columns", "geometry-with-srid", "ghost-table-cut-over", "json-numbers-and-nulls",
	"json-partial-updates", "json-typed-values", "multi-table-drop", "quotes-backslashes-and-nul",
	"timestamps-under-writers-zones", "views-and-routines-do-not-stall", "xa-commit-and-rollback",
}

func TestCasesOnMariaDB(t *testing.T) {
	source, target := sourceWith("mariadb", "--log-bin-compress=ON")(t), targetWith("mariadb")(t)
	given := func(s *server) func(*testing.T) *server { return func(*testing.T) *server { return s } }
	runCases(t, []setup{{"common", given(source), given(target)}}, onlyOnMySQL...)
	own, err := os.ReadFile("testdata/mariadb.sql")
	must(t, err)
	runCase(newLabOn(t, source, target, "own"), string(own))
}

func TestDifferentialWithManySeeds(t *testing.T) { runSeeds(t, 5, 300) }

func TestManyKillsAndLostDataDir(t *testing.T) { testKillsAndLostDataDir(t, 300_000, 20) }

func TestHalfGigabyteTransactionIsAtomic(t *testing.T) { testLargeTransactionIsAtomic(t, 500_000) }

func TestFrameworkSchemaOf200Tables(t *testing.T) { testFrameworkSchema(t, 200) }
