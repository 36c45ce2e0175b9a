//go:build soak

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func TestVerifyOnOtherServers(t *testing.T) {
	mariaDBSource, mariaDBTarget := sourceWith(testenv.MariaDB)(t), targetWith(testenv.MariaDB)(t)
	for name, pair := range map[string][2]*server{
		"MySQL to MariaDB": {sharedSource(t), mariaDBTarget}, "MariaDB to MySQL": {mariaDBSource, sharedTarget(t)},
		"8.0 without GTIDs to 9": {sourceWith("8.0", "--gtid-mode=OFF")(t), targetWith("9")(t)},
	} {
		newLab := func(t *testing.T) *lab {
			l := newLabOn(t, pair[0], pair[1], unique("db"))
			l.onSource("ALTER DATABASE COLLATE utf8mb4_general_ci")
			return l
		}
		t.Run(name+"/damage", func(t *testing.T) { testSubtleDamage(newLab(t)) })
		t.Run(name+"/writes", func(t *testing.T) { testVerifyUnderWrites(newLab(t)) })
	}
}

// The cases hold every type's extremes, odd names, and definitions that came about by DDL.
func TestVerifyAndRepairTheCases(t *testing.T) {
	files, err := filepath.Glob("testdata/cases/*.sql")
	must(t, err)
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".sql")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(file)
			must(t, err)
			l := newLabOn(t, sharedSource(t), sharedTarget(t), strings.ReplaceAll(name, "-", "_"))
			l.dropAfterTest(l.db + "_2")
			l.dropAfterTest(l.db + "_out")
			p := l.tailrace(nil, l.mysqlFeed().with("tables", []string{l.db + ".*", l.db + "_2.*"}))
			p.start()
			l.onSource("CREATE TABLE canary (id INT PRIMARY KEY)")
			for part := range strings.SplitSeq(string(text), "\n-- stream\n") {
				l.onSource(part)
				p.wait()
			}
			o := p.command("verify")
			l.requireDifferences(o)
			o.require(0)
			if name == "json-typed-values" {
				return // a repair, like a copy, keeps only JSON's text
			}
			for _, table := range l.target.tables(t, l.db) {
				l.onTarget("SET foreign_key_checks = 0; DELETE FROM `" + strings.ReplaceAll(table, "`", "``") + "` LIMIT 50")
			}
			if o = p.command("verify", "--repair"); o.status != 0 {
				t.Fatal(o.stdout, o.stderr)
			}
			l.requireEqual()
		})
	}
}

func TestVerifyIntoLowerCaseNames(t *testing.T) {
	l := newLabOn(t, sharedSource(t), targetWith("8.4", "--lower-case-table-names=1")(t), unique("db"))
	p := l.startReplicating("CREATE TABLE Up (id INT PRIMARY KEY); CREATE TABLE Down (up INT, FOREIGN KEY (up) REFERENCES Up (id)); INSERT INTO Up VALUES (1)")
	l.requireDifferences(p.command("verify").require(0, "2 tables"))
}
