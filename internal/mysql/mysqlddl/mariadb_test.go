package mysqlddl

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func TestMariaDBScriptsAgainstServer(t *testing.T) {
	for _, s := range readScriptsIn(t, "testdata/mariadb") {
		t.Run(s.name, func(t *testing.T) {
			f := newFollowerOn(t, testenv.MariaDB)
			for _, statement := range s.statements {
				f.run(statement)
			}
		})
	}
}

func TestMariaDBCollationsAgainstServer(t *testing.T) {
	rows := queryRows(t, serverOf(t, testenv.MariaDB), "SELECT id, full_collation_name FROM information_schema.collation_character_set_applicability")
	for _, row := range rows {
		id, err := strconv.ParseUint(row[0], 10, 16)
		must(t, err)
		// MariaDB has a Croatian order of its own, and marks the one that it shares with MySQL.
		if _, got, _ := CollationByID(uint16(id)); got != strings.Replace(row[1], "_mysql561", "", 1) {
			t.Errorf("collation %d is %q, want %q", id, got, row[1])
		}
	}
}

func TestMariaDBTablesThatAreNotCarried(t *testing.T) {
	settings := Settings{Session: change.Session{Database: "d", MariaDB: true, ServerVersion: 101106}}
	for statement, want := range map[string]error{
		"CREATE SEQUENCE IF NOT EXISTS t START 5":                                errSequence,
		"CREATE TABLE t (a INT) SEQUENCE=1":                                      errSequence,
		"CREATE TABLE t (a INT) WITH SYSTEM VERSIONING":                          errVersioned,
		"CREATE TABLE t (a INT WITH SYSTEM VERSIONING)":                          errVersioned,
		"ALTER TABLE t ADD SYSTEM VERSIONING":                                    errVersioned,
		"CREATE TABLE t (y YEAR(2))":                                             errShortYear,
		"CREATE TABLE t (a INT, b DATE, c DATE, UNIQUE (a, p WITHOUT OVERLAPS))": errOverlaps,
	} {
		_, err := Interpret([]byte(statement), settings, make(mapCatalog))
		unsupported, _ := errors.AsType[*Unsupported](err)
		if !errors.Is(err, want) || !slices.Equal(unsupported.Names, []change.Name{{Schema: "d", Table: "t"}}) {
			t.Errorf("%s: got %v", statement, err)
		}
	}
}
