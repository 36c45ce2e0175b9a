package mysqlddl

import (
	"reflect"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func TestDefaults(t *testing.T) {
	name := change.Name{Schema: "d", Table: "t"}
	catalog := mapCatalog{}
	for _, statement := range []string{
		`CREATE TABLE d.t (a INT DEFAULT -5, b CHAR(9) DEFAULT 'it''' 's', c BIT(9) DEFAULT b'100000001', d DATETIME DEFAULT NOW() ON UPDATE NOW(),
			e BOOL DEFAULT TRUE, f INT DEFAULT (1), g INT DEFAULT NULL, h INT DEFAULT 1, i INT DEFAULT 1, j INT DEFAULT 1, k DATETIME ON UPDATE NOW()) CHARSET utf8mb4`,
		"ALTER TABLE d.t ALTER h SET DEFAULT 2, ALTER i DROP DEFAULT, MODIFY j BIGINT, RENAME COLUMN a TO z",
	} {
		ddl, err := Interpret([]byte(statement), Settings{}, catalog)
		must(t, err)
		catalog[name] = ddl.Effects[0].Table
	}
	var got []*change.Default
	for _, column := range catalog[name].Columns {
		got = append(got, column.Default)
	}
	want := []*change.Default{{Text: "-5"}, {Text: "it's"}, {Text: "0101", Hex: true}, {Now: true}, {Text: "1"}, nil, nil, {Text: "2"}, nil, nil, nil}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %s", asJSON(t, got))
	}
}
