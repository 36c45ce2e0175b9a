package e2e

import "testing"

func TestCheckWarnsOfDeletesThatNoTombstoneCanTell(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE bag (n INT)")
	report := func(deletes string) string {
		f := l.formatFeed("debezium").withSink("messages", keys{"flatten": true, "flatten-deletes": deletes})
		return l.tailrace(nil, f).command("check").stdoutOf(0)
	}
	requireMentions(t, report("tombstone"), "bag has no key", "deletes are lost")
	requireOmits(t, report("rewrite"), "deletes are lost")
}
