package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func TestAPatchSendsOnlyTheMemberOfJSONThatChanged(t *testing.T) {
	f := newFixture(t)
	table := f.create("t", "(id INT PRIMARY KEY, n INT, j JSON, size INT AS (JSON_LENGTH(j, '$.b')) STORED)")
	document := func(a, b, padding string) string {
		return fmt.Sprintf(`{"a": %s, "b": [0, {"o'k": %s}], "pad": "%s"}`, a, b, strings.Repeat(padding, 2*minEditSaving))
	}
	members := []string{"null", `"é\\'"`, "[1, {}]", "18446744073709551615", "1.0", "true"}
	var inserts, updates []change.Row
	var want []string
	for id := range 4 * minPatchRows {
		a, b, kept := "0", members[id%len(members)], "q"
		switch id % 4 {
		case 1:
			a, b = b, "0"
		case 2:
			a, kept = "1", "p" // two members differ, so the whole document is sent
		}
		before := image(id, 0, document("0", "0", "p"), 2)
		inserts, updates = append(inserts, change.Row{Table: table, Op: change.Insert, After: before}),
			append(updates, updated(table, before, image(id, id+1, document(a, b, "p"), 2)))
		want = append(want, fmt.Sprintf("%d %s", id+1, document(a, b, kept)))
	}
	f.must(f.write(inserts...))
	f.exec(fmt.Sprintf("UPDATE DB.t SET j = JSON_SET(j, '$.pad', REPEAT('q', %d))", 2*minEditSaving))
	f.must(f.write(updates...))
	f.want("SELECT CONCAT(n, ' ', j) FROM DB.t", want...)
}

func TestAnEditOfAMemberThatTheTargetLacksIsNotLost(t *testing.T) {
	for _, damage := range []string{"JSON_REMOVE(j, '$.a.b')", "JSON_REMOVE(j, '$.a')", "NULL"} {
		f := newFixture(t)
		table := f.create("t", "(id INT PRIMARY KEY, j JSON)")
		document := func(n int) string {
			return fmt.Sprintf(`{"a": {"b": %d}, "pad": "%s"}`, n, strings.Repeat("p", 2*minEditSaving))
		}
		var inserts, updates []change.Row
		for id := range minPatchRows {
			inserts, updates = append(inserts, inserted(table, id, document(1))), append(updates, updated(table, image(id, document(1)), image(id, document(2))))
		}
		f.must(f.write(inserts...))
		f.exec("UPDATE DB.t SET j = " + damage + " WHERE id = 3")
		f.wantError(f.write(updates...), "drift")
		f.recover(table.Name)
		f.must(f.write(updates...))
		f.want("SELECT DISTINCT CAST(j AS CHAR) FROM DB.t", document(2))
	}
}
