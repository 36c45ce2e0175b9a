package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// clusteredBank is a bank that three nodes carry into MySQL and exactly-once Kafka.
type clusteredBank struct {
	*bank
	*fleet
	toMySQL feed
	toKafka kafkaFeed
}

func newClusteredBank(t *testing.T, etcd *testenv.Etcd, archiveRows, copyRate int) *clusteredBank {
	b := newLab(t).openBank(archiveRows)
	c := &clusteredBank{b, newFleet(t, etcd, b.tailrace, "a", "b", "c"), b.mysqlFeed(), b.kafkaFeed("exactly-once", sharedKafka(t).Addr)}
	c.configure(b.copyingAt(copyRate), c.toMySQL, c.toKafka.feed)
	return c
}

// awaitProgress returns once both sinks have had a transfer that is made after the call.
func (c *clusteredBank) awaitProgress() {
	t := c.bank.t
	t.Helper()
	goal, sent := int(c.transfers.Load())+1, c.toKafka.sent("totals")+c.toKafka.sent("ledger")
	until(t, "the target has later transfers", func() bool { return c.targetRows("ledger") > goal })
	until(t, "Kafka has later records", func() bool { return c.toKafka.sent("totals")+c.toKafka.sent("ledger") > sent })
}

// freezeInTransaction leaves the MySQL changefeed's owner with a transaction open in the target, and rows locked.
func (c *clusteredBank) freezeInTransaction(owner *node) {
	t, blocker := c.bank.t, c.connect(c.target)
	isWriting := func() bool {
		return c.target.number(t, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER = ? AND INFO LIKE ?",
			writer.user, "%`"+c.db+"`.`accounts`%") > 0
	}
	// The statement that waits may time out just then.
	until(t, "the frozen owner holds locks", func() bool {
		if execute(blocker, "BEGIN; SELECT SUM(balance) FROM accounts FOR UPDATE") != nil { // a deadlock
			return false
		}
		until(t, "the owner waits for the accounts", isWriting)
		owner.freeze()
		must(t, execute(blocker, "ROLLBACK"))
		until(t, "its statement has ended", func() bool { return !isWriting() })
		const errLockNowait = 3572
		held := isServerError(blocker.QueryRowContext(t.Context(), "SELECT SUM(balance) FROM accounts FOR UPDATE NOWAIT").Scan(new(int)), errLockNowait)
		if !held {
			owner.thaw()
		}
		return held
	})
}

// clusterFault strikes the owners of both changefeeds at once, so that the third node takes all.
type clusterFault struct {
	name         string
	strike, heal func(*node)
}

func (c *clusteredBank) faults() []clusterFault {
	return []clusterFault{
		{"kill", (*node).kill, func(n *node) { n.start() }},
		{"freeze", (*node).freeze, (*node).thaw},
		{"partition", (*node).cutOff, (*node).reconnect},
	}
}

func (c *clusteredBank) suffer(fault clusterFault) {
	first, second := c.owner(c.toMySQL), c.owner(c.toKafka.feed)
	if fault.name == "freeze" {
		c.freezeInTransaction(first)
	} else {
		fault.strike(first)
	}
	fault.strike(second)
	c.other(first, second).awaitOwnership(c.toMySQL, c.toKafka.feed)
	c.awaitProgress()
	fault.heal(first)
	fault.heal(second)
	c.settle()
}

func (c *clusteredBank) requireNothingLostOrDoubled() {
	c.nodes[2].wait()
	c.requireEqual()
	c.requireDelivered(c.toKafka, false)
}

func TestClusterThroughKillsFreezesAndPartitions(t *testing.T) {
	t.Parallel()
	const archiveRows = 12_000
	c := newClusteredBank(t, sharedEtcd(t), archiveRows, 1500)
	c.start()
	var copied int
	until(t, "all but the archive is copied, and part of that", func() bool {
		reports := c.nodes[0].reports(c.toMySQL)
		copied = reports["archive"].RowsCopied
		return copied > 0 && reports["accounts"].State+reports["ledger"].State+reports["totals"].State == strings.Repeat("replicating", 3)
	})
	until(t, "Kafka has the keyless table", func() bool { return c.nodes[0].reports(c.toKafka.feed)["ledger"].State == "replicating" })
	stopTrading, stopAudit := c.trade(), c.audit(false)
	for _, fault := range c.faults() {
		c.suffer(fault)
	}
	for _, n := range c.nodes { // a rolling restart
		n.stop()
		n.start()
		c.settle()
	}
	c.awaitProgress()
	stopTrading()
	c.requireNothingLostOrDoubled()
	stopAudit()
	if copied >= archiveRows {
		t.Errorf("the copy had ended before the first fault")
	}
}

func TestClusterRidesOutAnOutageOfEtcd(t *testing.T) {
	t.Parallel()
	etcd := ownEtcd(t, testenv.EtcdOptions{})
	b := newLab(t).openBank(100)
	f, cluster := b.mysqlFeed(), newFleet(t, etcd, b.tailrace, "a", "b")
	cluster.configure(nil, f)
	cluster.start()
	owner := cluster.owner(f)
	other := cluster.other(owner)
	other.wait()
	stopTrading := b.trade()

	etcd.Members[0].Kill()
	until(t, "the outage is reported", func() bool { return strings.Contains(owner.view().Cluster.Error, "etcd at") })
	b.awaitTransfers(10)
	other.wait() // what runs goes on
	other.command("pause", f.name).require(1, "etcd")
	other.command("cutover", "--quiet-period=100ms", "--no-objects").require(1, "is not cut over", "etcd at")
	owner.kill()
	owner.start()
	until(t, "the restarted node says why it is idle", func() bool { return strings.Contains(owner.status(f).Error, "etcd at") })
	owner.client.specified().expect(503, "GET /readyz", "")

	must(t, etcd.Members[0].Start(t.Context()))
	cluster.settle()
	stopTrading()
	owner.wait()
	b.requireEqual()
}

func TestClusterTakesBackAChangefeedFromAnIntruder(t *testing.T) {
	t.Parallel()
	b := newLab(t).openBank(100)
	f, cluster := b.mysqlFeed(), newFleet(t, sharedEtcd(t), b.tailrace, "a", "a")
	cluster.configure(nil, f)
	n, namesake := cluster.nodes[0], cluster.nodes[1]
	n.start()
	n.wait()
	stopTrading := b.trade()

	namesake.start()
	until(t, "the namesake says why it stays out", func() bool { return strings.Contains(namesake.view().Cluster.Error, "give each node its own name") })
	intruder := b.tailrace(nil, f)
	intruder.start()
	if status := intruder.exitStatus(intruder.running); status != 1 {
		t.Errorf("the intruder ended with status %d", status)
	}
	requireMentions(t, n.log(), "if that is no node of this cluster, stop it")
	n.stop()
	stopTrading()
	namesake.wait()
	b.requireEqual()
}

func TestNodesExitOnceTheClusterHasCaughtUp(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a;" + fillSQL("a", 1000, "n") + fillSQL("b", 1000, "n"))
	cluster := newFleet(t, sharedEtcd(t), l.tailrace, "a", "b")
	cluster.configure(nil, l.only(l.mysqlFeed(), "a"), l.only(l.mysqlFeed(), "b"))
	for _, n := range cluster.nodes {
		n.start("--exit-when-caught-up")
	}
	for _, n := range cluster.nodes {
		if status := n.exitStatus(n.running); status != 0 {
			t.Errorf("node %s ended with status %d", n.name, status)
		}
		l.requireEqual()
	}
}

func TestTablesMoveBetweenChangefeedsWithoutACopy(t *testing.T) {
	t.Parallel()
	b := newLab(t).openBank(500)
	cluster := newFleet(t, sharedEtcd(t), b.tailrace, "a", "b")
	whole, events := b.mysqlFeed(), b.kafkaFeed("exactly-once", sharedKafka(t).Addr)
	events.feed = events.withSink("topic", events.name+".{schema}.{table}")
	split := func(f feed, name string, tables ...string) []feed {
		rest, part := []string{b.db + ".*"}, b.only(f, tables...)
		for _, table := range tables {
			rest = append(rest, "!"+b.db+"."+table)
		}
		part.name = f.name + name
		return []feed{f.with("tables", rest), part}
	}
	cluster.configure(nil, whole, events.feed)
	cluster.start()
	n := cluster.nodes[0]
	n.wait()
	stopTrading, stopAudit := b.trade(), b.audit(false)
	reload := func(feeds ...feed) {
		t.Helper()
		cluster.configure(nil, feeds...)
		n.command("reload").require(0)
		b.awaitTransfers(30)
	}
	requireNoCopy := func() {
		t.Helper()
		n.wait()
		for _, c := range n.view().Changefeeds {
			if c.RowsCopied > 0 {
				t.Fatalf("changefeed %s has copied %d rows", c.Name, c.RowsCopied)
			}
		}
	}

	n.command("pause", whole.name, b.db+".ledger").require(0)
	b.awaitTransfers(30)
	reload(append(split(whole, "-part", "ledger", "totals"), split(events.feed, "-part", "ledger", "accounts")...)...)
	part := feed{name: whole.name + "-part"}
	n.awaitState(part, "ledger", "paused")
	n.command("resume", part.name).require(0)
	requireNoCopy()

	reload(append(split(whole, "-part", "accounts", "archive"), split(events.feed, "-part", "totals", "archive")...)...)
	requireNoCopy()
	reload(whole, events.feed)
	stopTrading()
	requireNoCopy()
	stopAudit()
	b.requireEqual()
	b.requireDelivered(events, false)
	requireMentions(t, fmt.Sprint(n.log(), cluster.nodes[1].log()), "moved tables")
}
