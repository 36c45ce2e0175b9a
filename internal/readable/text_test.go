package readable

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func TestTextIsOneLineWithoutControlCharacters(t *testing.T) {
	for _, c := range []struct {
		column       change.Column
		stored, want string
	}{
		{change.Column{Type: change.BigInt}, "9007199254740993", `9007199254740993`},
		{change.Column{Type: change.Decimal}, "-0.50", `-0.50`},
		{change.Column{Type: change.Set, Members: []string{"a", "b", "c"}}, "5", `'a,c'`},
		{change.Column{Type: change.Text, Charset: "utf8mb4"}, "it's\n\"\x1b\\", `'it\'s\n"\x1b\\'`},
		{change.Column{Type: change.Text, Charset: "utf8mb4"}, "a\xff", `0x61ff`},
		{change.Column{Type: change.Text, Charset: "latin1"}, "\xe9", `'é'`},
		{change.Column{Type: change.Blob}, "\n", `0x0a`},
	} {
		if got := Text(&c.column, []byte(c.stored)); got != c.want {
			t.Errorf("%s %q gives %s; want %s", c.column.Type, c.stored, got, c.want)
		}
	}
}
