package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// network is the way from Tailrace to a lab's servers.
type network struct {
	*lab
	toSource, toTarget *testenv.Proxy
}

func (l *lab) network() network {
	return network{l, proxyTo(l.t, l.source.addr()), proxyTo(l.t, l.target.addr())}
}

func (n network) keys() keys { return n.sourceKeys(keys{"uri": reader.uri(n.toSource.Addr)}) }
func (n network) feed() feed { return n.feedTo(writer.uri(n.toTarget.Addr)) }

func awaitAmbush(t *testing.T, sprung <-chan struct{}) {
	t.Helper()
	select {
	case <-sprung:
	case <-time.After(*patience):
		t.Fatal("the ambush was never sprung")
	}
}

// ledgerCommit is how a commit of rows looks on the wire. The table has no key, so a repeat would show.
var ledgerCommit = []string{"`ledger`", "UPDATE tailrace.checkpoints", "COMMIT"}

func TestCommitOrItsAnswerIsLost(t *testing.T) {
	t.Parallel()
	b := newLab(t).openBank(100)
	n := b.network()
	p := b.tailrace(nil, n.feed())
	p.start()
	p.wait()
	stopTrading, stopAudit := b.trade(), b.audit(false)
	for i, loss := range []testenv.Loss{testenv.LoseAnswer, testenv.LoseRequest} {
		awaitAmbush(t, n.toTarget.Ambush(loss, ledgerCommit...))
		until(t, "the process has noticed", func() bool { return strings.Count(p.log(), "with an unknown outcome") > i })
		p.wait()
	}
	stopTrading()
	p.wait()
	stopAudit()
	b.requireEqual()
}

func TestConnectionsStallAndAreHalfClosed(t *testing.T) {
	t.Parallel()
	b := newLab(t).openBank(10_000)
	n := b.network()
	p := b.tailrace(n.keys(), n.feed())
	stopTrading := b.trade()
	p.start()
	for _, proxy := range []*testenv.Proxy{n.toTarget, n.toSource, n.toTarget, n.toSource} {
		b.awaitTransfers(20)
		proxy.Stall()
		b.awaitTransfers(20)
		proxy.Resume()
		b.awaitTransfers(5)
		proxy.HalfClose()
		p.wait()
	}
	stopTrading()
	p.wait()
	b.requireEqual()
}

// The target keeps the lost connection's transaction, and its lock on the changefeed's row, for hours.
func TestTransactionOrphanedByAPartitionIsEnded(t *testing.T) {
	t.Parallel()
	b := newLab(t).openBank(100)
	n := b.network()
	p := b.tailrace(nil, n.feed())
	p.start()
	p.wait()
	stopTrading := b.trade()
	awaitAmbush(t, n.toTarget.Ambush(testenv.LoseNetwork, "UPDATE tailrace.changefeeds", "COMMIT"))
	stopTrading()
	time.Sleep(3 * time.Second) // the partition outlasts a first try to end that connection
	n.toTarget.Resume()
	b.onSource("ALTER TABLE ledger ADD note INT")
	p.wait()
	b.requireEqual()
}

// The source never hears that the connection which holds the lock is gone.
func TestLockOrphanedByAPartitionDoesNotStopTheApplication(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE keyless (n INT)")
	n := l.network()
	p := l.tailrace(n.keys(), l.mysqlFeed())
	sprung := n.toSource.Ambush(testenv.LoseAnswer, "LOCK TABLES `"+l.db)
	p.start()
	awaitAmbush(t, sprung)
	until(t, "the source holds the lock", func() bool {
		return l.source.DB.QueryRow("SHOW OPEN TABLES FROM "+l.db+" WHERE In_use > 0").Scan(new(any), new(any), new(any), new(any)) == nil
	})
	l.onSource("SET lock_wait_timeout = 30; INSERT INTO keyless VALUES (1)")
	p.wait()
	l.requireEqual()
}
