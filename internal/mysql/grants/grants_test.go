package grants

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func TestLinesOfShowGrants(t *testing.T) {
	for _, c := range []struct {
		lines     []string
		literal   bool
		privilege string
		on        change.Name
		mend      string // empty if the privilege is held
	}{
		{[]string{"GRANT ALL PRIVILEGES ON *.* TO `u`@`%` IDENTIFIED BY PASSWORD '*00'"}, false, "LOCK TABLES", change.Name{Schema: "a"}, ""},
		{[]string{"GRANT ALL PRIVILEGES ON *.* TO `u`@`%`"}, false, "SHOW_ROUTINE", change.Name{}, "GRANT SHOW_ROUTINE ON *.* TO u;"},
		{[]string{"GRANT SELECT ON `a``b`.`c.d` TO `u`@`%`"}, false, "SELECT", change.Name{Schema: "a`b", Table: "c.d"}, ""},
		{[]string{"GRANT SELECT (`x`, `y), SELECT`), INSERT ON `a`.`t` TO `u`@`%`"}, false, "SELECT", change.Name{Schema: "a", Table: "t"}, "GRANT SELECT ON `a`.`t` TO u;"},
		{[]string{"GRANT SELECT (`x`), INSERT ON `a`.`t` TO `u`@`%`"}, false, "INSERT", change.Name{Schema: "a", Table: "t"}, ""},
		{[]string{"GRANT EXECUTE ON PROCEDURE `a`.`t` TO `u`@`%`"}, false, "EXECUTE", change.Name{Schema: "a", Table: "t"}, "GRANT EXECUTE ON `a`.`t` TO u;"},
		{[]string{"GRANT SELECT ON `a\\_b`.* TO `u`@`%`"}, false, "SELECT", change.Name{Schema: "axb"}, "GRANT SELECT ON `axb`.* TO u;"},
		{[]string{"GRANT SELECT ON `a_b`.* TO `u`@`%`"}, false, "ALTER", change.Name{Schema: "a_b"}, "GRANT ALTER ON `a_b`.* TO u;"},
		{[]string{"GRANT SELECT ON `a%`.* TO `u`@`%`"}, false, "ALTER", change.Name{Schema: "a_b"}, "GRANT ALTER, SELECT ON `a\\_b`.* TO u;"},
		{[]string{"GRANT SELECT ON `a%`.* TO `u`@`%`", "GRANT ALTER ON `ab`.* TO `u`@`%`"}, false, "SELECT", change.Name{Schema: "ab"}, "GRANT SELECT ON `ab`.* TO u;"},
		{[]string{"GRANT SELECT ON `a%`.* TO PUBLIC", "GRANT ALTER ON `ab`.* TO `u`@`%`"}, false, "SELECT", change.Name{Schema: "ab"}, ""},
		{[]string{"GRANT SELECT ON `a%`.* TO `u`@`%`"}, true, "SELECT", change.Name{Schema: "a_b"}, "GRANT SELECT ON `a_b`.* TO u;"},
		{[]string{"GRANT SELECT ON *.* TO `u`@`%`", "REVOKE SELECT ON `a`.* FROM `u`@`%`"}, true, "SELECT", change.Name{Schema: "a"}, "GRANT SELECT ON `a`.* TO u;"},
	} {
		s := newSet()
		s.Account, s.literal = "u", c.literal
		for _, line := range c.lines {
			s.add(line)
		}
		mend := ""
		if !s.Has(c.privilege, c.on) {
			mend = s.Statement(c.on, c.privilege)
		}
		if mend != c.mend {
			t.Errorf("under %q, %s on %s needs %q, want %q", c.lines, c.privilege, c.on, mend, c.mend)
		}
	}
}
