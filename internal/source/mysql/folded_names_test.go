package mysql

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A server takes the setting 2 only on a file system that ignores case, so its answer is faked.
func TestCapitalsAreRefusedWhereTheLogMayFoldThem(t *testing.T) {
	for _, c := range []struct {
		setting string
		name    change.Name
		refused bool
	}{
		{"2", change.Name{Schema: "shop", Table: "User"}, true},
		{"2", change.Name{Schema: "Shop"}, true},
		{"2", change.Name{Schema: "shop", Table: "user"}, false},
		{"0", change.Name{Schema: "Shop", Table: "User"}, false},
	} {
		err := refuseFoldedName(func(string, int) ([]string, error) { return []string{c.setting}, nil }, c.name)
		if (err != nil) != c.refused {
			t.Errorf("%s under %s: got %v", c.name, c.setting, err)
		}
	}
}
