package e2e

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// startLoneNode returns a cluster of one that has caught up.
func startLoneNode(t *testing.T, create func(keys, ...feed) *tailrace, top keys, feeds ...feed) *node {
	t.Helper()
	cluster := newFleet(t, sharedEtcd(t), create, "a")
	cluster.configure(top, feeds...)
	cluster.start()
	cluster.nodes[0].wait()
	return cluster.nodes[0]
}

func (n *node) reloadWith(top keys, feeds ...feed) {
	n.t.Helper()
	n.configure(top, feeds...)
	n.command("reload").require(0)
}

func (n *node) awaitComplaint(of feed, part string) {
	n.t.Helper()
	until(n.t, "the status says: "+part, func() bool { return strings.Contains(n.status(of).Error, part) })
}

func TestMoveLeavesAloneAChangefeedThatHasTheTableUnderAnotherRoute(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	one, two := l.elsewhere(), l.elsewhere()
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u LIKE t; CREATE TABLE v LIKE t; INSERT INTO t VALUES (1), (2)")
	a := l.only(l.mysqlFeed(), "t", "u").withRules(l.rule("*", keys{"to": one.db + ".{table}"}))
	archive := l.only(l.mysqlFeed(), "t").withRules(l.rule("*", keys{"to": two.db + ".{table}", "ignore": []string{"delete"}})).withSink("existing-rows", "empty")
	n := startLoneNode(t, l.tailrace, nil, a, archive)
	l.onSource("DELETE FROM t WHERE id = 1")
	n.wait()
	n.command("pause", archive.name).require(0)
	l.onSource("INSERT INTO t VALUES (3)")
	one.awaitTargetRows("t", 2)

	n.reloadWith(nil, l.only(a, "u"), l.only(archive, "t", "v"))
	n.command("resume", archive.name).require(0)
	n.wait()
	two.requireRows("id FROM t", "1 2 3")
}

func TestMoveLeavesAloneAChangefeedThatHasOtherRowsOfTheTable(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE u LIKE t; CREATE TABLE v LIKE t")
	low := l.only(l.mysqlFeed(), "t", "u").withRules(l.rule("t", keys{"where": "id < 10"}))
	high := l.only(l.mysqlFeed(), "t").withRules(l.rule("t", keys{"where": "id >= 10"}))
	n := startLoneNode(t, l.tailrace, nil, low, high)
	n.command("pause", high.name).require(0)
	l.onSource("INSERT INTO t VALUES (1), (11)")
	l.awaitTargetRows("t", 1)

	n.reloadWith(nil, l.only(low, "u").withRules(), l.only(high, "t", "v"))
	n.command("resume", high.name).require(0)
	n.wait()
	l.requireRows("id FROM t", "1 11")
}

func TestSplitPassesOnATableThatTheGiverHasNotSeen(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY)")
	whole := l.mysqlFeed().with("start", "now")
	n := startLoneNode(t, l.tailrace, nil, whole)
	n.stop()
	l.onSource("CREATE TABLE orders (id INT PRIMARY KEY); INSERT INTO orders VALUES (1), (2)")
	n.configure(nil, l.only(whole, "a"), l.only(l.mysqlFeed(), "o*").with("start", "now"))
	n.start()
	n.wait()
	l.requireRows("id FROM orders", "1 2")
}

func TestMoveFromAPurgedLogIsRefusedAndLeavesTheReceiverWhole(t *testing.T) {
	t.Parallel()
	l := newLabOn(t, ownServer(t, testenv.SourceOptions(), reader), sharedTarget(t), unique("db"))
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a")
	giver, receiver := l.only(l.mysqlFeed(), "a"), l.only(l.mysqlFeed(), "b")
	n := startLoneNode(t, l.tailrace, nil, giver, receiver)
	n.reloadWith(nil, receiver)
	l.onSource("INSERT INTO a VALUES (1); FLUSH BINARY LOGS; INSERT INTO b VALUES (1)")
	n.wait()
	until(t, "the receiver's mark is in the second file", func() bool {
		var mark string
		must(t, l.target.DB.QueryRow("SELECT mark FROM tailrace.changefeeds WHERE changefeed = ?", receiver.name).Scan(&mark))
		return strings.Contains(mark, "binlog.000002") && !strings.Contains(mark, "binlog.000001")
	})
	n.stop()
	until(t, "the first file is purged, which a reader puts off", func() bool {
		l.onSource("PURGE BINARY LOGS TO 'binlog.000002'")
		var purged string
		must(t, l.source.DB.QueryRow("SELECT @@gtid_purged").Scan(&purged))
		return purged != ""
	})
	n.configure(nil, giver, receiver)
	n.start()
	l.onSource("INSERT INTO b VALUES (2)")
	l.awaitTargetRows("b", 2)

	merged := l.only(receiver, "a", "b")
	n.reloadWith(nil, merged)
	n.awaitComplaint(receiver, "has purged")
	requireMentions(t, n.status(receiver).Error, "changefeed "+giver.name+" stands", "undo the edit")
	n.reloadWith(nil, giver, receiver)
	l.onSource("INSERT INTO b VALUES (3)")
	l.awaitTargetRows("b", 3)

	n.reloadWith(nil, receiver)
	n.reloadWith(nil, merged)
	n.wait()
	l.requireEqual()
}

func TestUndoingABlockedMoveFreesTheOtherChangefeedsOfASlot(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY); CREATE TABLE c (id INT PRIMARY KEY)")
	proxy, err := testenv.StartProxy(l.target.addr())
	must(t, err)
	healthy, down := l.only(l.mysqlFeed(), "a"), l.only(l.feedTo(writer.uri(proxy.Addr)), "b", "c")
	n := startLoneNode(t, l.tailrace, l.top(nil), healthy, down)
	must(t, proxy.Close())

	n.reloadWith(l.top(nil), healthy, l.only(down, "b"), l.only(l.feedTo(writer.uri(proxy.Addr)), "c"))
	n.awaitComplaint(healthy, "move tables between")
	n.reloadWith(l.top(nil), healthy, down)
	l.onSource("INSERT INTO a VALUES (1)")
	l.awaitTargetRows("a", 1)
}

func TestRenamedChangefeedStaysPausedAsAWhole(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY)")
	old, renamed := l.mysqlFeed(), l.mysqlFeed()
	n := startLoneNode(t, l.tailrace, nil, old)
	n.command("pause", old.name).require(0)
	l.onSource("CREATE TABLE fresh (id INT PRIMARY KEY); INSERT INTO fresh VALUES (1); INSERT INTO a VALUES (1)")

	n.reloadWith(nil, renamed)
	n.awaitOwnership(renamed)
	requireMentions(t, n.command("status").require(0).stdout, renamed.name+" on a (paused)")
	n.command("wait", "--timeout=500ms").require(1)
	if rows := l.targetRows("fresh") + l.targetRows("a"); rows != 0 {
		t.Fatalf("a paused changefeed has written %d rows", rows)
	}
	n.command("resume", renamed.name).require(0)
	n.wait()
	l.requireEqual()
}
