package dialect

import (
	"errors"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func TestVersionsWhoseRebuildsLoseRows(t *testing.T) {
	for version, want := range map[string]bool{
		"8.0.26": false, "8.0.27": true, "8.0.40": true, "8.0.41": false, "8.3.0": true, "8.4.3": true, "8.4.4": false,
		"9.1.0": true, "9.2.0": false, "10.11.6-MariaDB": false,
	} {
		if server, err := ParseVersion(version); err != nil || server.RebuildsLoseRows() != want {
			t.Errorf("%s: want %v, with the error %v", version, want, err)
		}
	}
}

func TestDemandedAlgorithm(t *testing.T) {
	translation := Translation{Source: mysql80, Target: mysql80, Algorithm: "INSTANT"}
	for text, want := range map[string]string{
		"ALTER TABLE d.`t`ADD a INT -- end":                 "ALTER TABLE d.`t` ALGORITHM=INSTANT, ADD a INT -- end",
		"ALTER TABLE t FORCE, LOCK=NONE, ALGORITHM INPLACE": "ALTER TABLE t  ALGORITHM=INSTANT, FORCE, LOCK=DEFAULT, ALGORITHM INSTANT",
		"ALTER TABLE t OPTIMIZE PARTITION a, b":             "",
		"CREATE FULLTEXT INDEX i ON t (a)":                  "",
	} {
		if got, err := translation.Translate([]byte(text)); string(got) != want || errors.Is(err, ErrTakesNoAlgorithm) != (want == "") {
			t.Errorf("%s\n got %s, %v\nwant %s", text, got, err, want)
		}
	}
}

func TestKeysThatAreCut(t *testing.T) {
	table := func(charset, index string) *change.Table {
		return &change.Table{
			Engine: "innodb", Columns: []change.Column{{Name: "k", Charset: charset}},
			Indexes: []change.Index{{Name: index, Parts: []change.IndexPart{{Column: "k", Prefix: 8}}}},
		}
	}
	if risky := table("latin1", "PRIMARY"); !mysql80.CutsKeys(risky) || !mysql9.CutsKeys(risky) || mariaDB.CutsKeys(risky) {
		t.Error("MySQL cuts a text's prefix, and MariaDB does not")
	}
	if mysql80.CutsKeys(table("", "PRIMARY")) || mysql80.CutsKeys(table("latin1", "other")) {
		t.Error("bytes have one spelling, and other indexes hold no versions")
	}
}
