//go:build browser || soak

package e2e

import "testing"

func TestDashboardShowsTheWholeCluster(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE orders (id INT PRIMARY KEY)")
	f, cluster := l.mysqlFeed(), newFleet(t, sharedEtcd(t), l.tailrace, "east", "west")
	cluster.configure(nil, f)
	cluster.start()
	owner := cluster.owner(f)
	other, b := cluster.other(owner), newBrowser(t)
	b.open("http://" + other.listen)
	b.awaitText("#nodes", "east", "west", "leader", "1 changefeed", "Standing by")
	b.awaitText(".changefeed", "on "+owner.name, "1 replicating")
	b.tabTo("#tables tbody button")
	b.press("Enter")
	b.awaitText("#tables tbody", l.db+".orders", "paused")

	other.configure(nil, l.only(f, "orders"))
	other.hangUp()
	b.awaitText("#nodes", "Differs", "changes changefeed "+f.name)
	b.awaitText("#health", "Configurations differ")
}
