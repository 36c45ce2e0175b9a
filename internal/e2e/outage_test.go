package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

func TestFailingTableHoldsUpNoOtherAndRecovers(t *testing.T) {
	t.Parallel()
	l := newLabWithOwnSource(t)
	l.onSource("CREATE TABLE good (id INT PRIMARY KEY); CREATE TABLE bad (id INT PRIMARY KEY, body VARBINARY(1000))")
	f := l.mysqlFeed()
	p := l.tailrace(smallQuota, f)
	p.start()
	p.wait()

	l.onTarget("ALTER TABLE bad ADD CONSTRAINT no_rows CHECK (id < 0)")
	l.fill("bad", 25_000, "n, RANDOM_BYTES(1000)") // more than the quota
	l.fill("good", 1000, "n")
	until(t, "the healthy table has its rows", func() bool { return l.targetRows("good") == 1000 })
	requireMentions(t, p.awaitError(f, l.db+".bad"), "no_rows")
	p.command("wait", "--timeout=200ms").require(1, "not caught up after 200ms", l.db+".bad", "no_rows")

	l.onTarget("ALTER TABLE bad DROP CHECK no_rows")
	p.wait()
	if status := p.status(f).table(l.db + ".bad"); status.State != "replicating" || status.Error != "" {
		t.Errorf("after recovery the table is %+v", status)
	}
	p.requireBoundedMemory(smallQuotaMiB)
	l.requireEqual()
}

func TestServersRestart(t *testing.T) {
	t.Parallel()
	l := newLabOn(t, ownServer(t, testenv.SourceOptions(), reader), ownServer(t, testenv.TargetOptions(), writer), unique("db"))
	b := l.openBank(1000)
	toMySQL, toFile := l.mysqlFeed(), l.feedTo("file:changes.jsonl")
	p := l.tailrace(nil, toMySQL, toFile)
	stopTrading := b.trade()
	p.start()
	p.wait()

	// The changefeeds share one reader, and the one whose sink is down must not hold it.
	requireFileGets := func(id int) {
		note := fmt.Sprint("written in the outage ", id)
		l.onSource(fmt.Sprintf("INSERT INTO archive VALUES (%d, '%s')", id, note))
		until(t, "the file has the new row", func() bool { return strings.Contains(p.read("changes.jsonl"), note) })
	}
	must(t, l.target.Stop())
	p.awaitError(toMySQL, l.db+".accounts")
	requireFileGets(5001)
	p.kill()
	p.start()
	requireFileGets(5002)
	must(t, l.target.Start(t.Context()))
	p.wait()

	stopTrading()
	must(t, l.source.Stop())
	must(t, l.source.Start(t.Context()))
	stopTrading = b.trade()
	b.awaitTransfers(50)
	stopTrading()
	p.wait()
	l.requireEqual()
	l.requireFolds(parseLines(t, p.read("changes.jsonl")), "accounts")
}

func TestConnectionsAreCut(t *testing.T) {
	t.Parallel()
	b := newLab(t).openBank(10_000)
	n := b.network()
	p := b.tailrace(n.keys(), n.feed())
	stopTrading := b.trade()
	p.start()
	for range 3 {
		b.awaitTransfers(30)
		n.toSource.Cut()
		b.awaitTransfers(30)
		n.toTarget.Cut()
		p.wait()
	}
	stopTrading()
	p.wait()
	b.requireEqual()
}

func TestXAPreparedAcrossOurRestart(t *testing.T) {
	t.Parallel()
	l := newLabWithOwnSource(t)
	p := l.startReplicating("CREATE TABLE t (id INT PRIMARY KEY)")
	for id, xid := range []string{"kept", "undone", "late"} {
		l.onSource(fmt.Sprintf("XA START '%[1]s'; INSERT INTO t VALUES (%[2]d); XA END '%[1]s'; XA PREPARE '%[1]s'", xid, id))
	}
	l.onSource("INSERT INTO t VALUES (9)")
	p.wait()
	l.requireTargetIDs("t", "9")

	p.kill()
	l.onSource("XA COMMIT 'kept'; XA ROLLBACK 'undone'")
	p.catchUp()
	l.requireTargetIDs("t", "0", "9")

	p.loseDataDir()
	l.onSource("XA COMMIT 'late'")
	p.catchUp()
	l.requireTargetIDs("t", "0", "2", "9")
}
