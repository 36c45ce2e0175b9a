package e2e

import "testing"

func TestCheckPreviewsNothingThatAMisspeltRuleWasToHide(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE customers (id INT PRIMARY KEY, phone CHAR(9)); INSERT INTO customers VALUES (1, 'hush')")
	f := l.mysqlFeed().shapedBy(l.rule("customers", keys{"where": "id > 0"}), l.rule("custmers", keys{"exclude": []string{"phone"}}))
	report := l.tailrace(nil, f).command("check").stdoutOf(1)
	requireMentions(t, report, "matches none of the changefeed's tables")
	requireOmits(t, report, "hush")
}
