package rowfilter

import (
	"errors"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

func FuzzFilter(f *testing.F) {
	table := &change.Table{Columns: []change.Column{
		{Name: "n", Type: change.Int}, {Name: "d", Type: change.Decimal, Length: 10, Scale: 2}, {Name: "day", Type: change.Date},
		{Name: "s", Type: change.VarChar, Length: 99, Charset: "utf8mb4", Collation: "utf8mb4_0900_ai_ci"}, {Name: "j", Type: change.JSON},
	}}
	for _, condition := range []string{
		"n IN (1, 2) AND d BETWEEN 0.5 AND 2", "s LIKE 'a%_' OR LEFT(s, 2000000000) = UPPER('b')", "YEAR(day) > 2000", "j->>'$.a' = 'x'",
		"ROUND(d, 2000000000) > TRUNCATE(d, -2000000000)", "CASE WHEN n % 0 IS NULL THEN 1 END", "1 UNION SELECT 1", "((((",
	} {
		f.Add(condition, "abc", `{"a": "x"}`)
	}
	if _, err := Compile("s = 'loads the parser and the collation'", table); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, condition, text, document string) {
		defer allocation.Watch(t, len(condition)+len(text)+len(document))()
		_, refusal := Columns(condition)
		filter, err := Compile(condition, table)
		if err != nil {
			return
		}
		if refusal != nil {
			t.Errorf("%q compiles, though no table should accept it: %v", condition, refusal)
		}
		var row change.Image
		for _, value := range []string{"1", "1.50", "2024-01-02", text, document} {
			row = row.AppendValue([]byte(value))
		}
		first, err := filter.Match(row)
		if second, _ := filter.Match(row); first != second || err != nil && (first || !errors.Is(err, errUndecided)) {
			t.Errorf("%q gives %t, %v, and then %t", condition, first, err, second)
		}
	})
}
