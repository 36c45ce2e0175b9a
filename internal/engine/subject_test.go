package engine

import (
	"errors"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func TestTableNamesMayHoldDots(t *testing.T) {
	known := []change.Name{{Schema: "a.b", Table: "c"}, {Schema: "a", Table: "b.c"}, {Schema: "x.y", Table: "z`"}, {Schema: "x.y", Table: "z`"}}
	for text, want := range map[string]change.Name{"`a.b`.`c`": known[0], "`a`.`b.c`": known[1], "x.y.z`": known[2], "`x.y`.`z```": known[2]} {
		if got, err := findTable(text, known); got != want || err != nil {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{"a.b.c": "write `a.b`.`c` or `a`.`b.c`", "x.y.z": "did you mean \"x.y.z`\"?", "shop.orders": "status --all"} {
		if _, err := findTable(text, known); !errors.Is(err, ErrName) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", text, err, want)
		}
	}
}
