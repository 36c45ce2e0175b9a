//go:build soak

package e2e

import (
	"maps"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// It logs the times that docs/cluster.md gives: from each fault until the target has a transfer made after it.
func TestClusterThroughManyFaults(t *testing.T) {
	etcd := ownEtcd(t, testenv.EtcdOptions{Members: 3})
	c := newClusteredBank(t, etcd, 30_000, 1000)
	c.start()
	for _, f := range []feed{c.toMySQL, c.toKafka.feed} {
		for _, table := range []string{"accounts", "ledger", "totals"} {
			c.nodes[0].awaitState(f, table, "replicating")
		}
	}
	stopTrading, stopAudit := c.trade(), c.audit(false)
	stalls := map[string][]time.Duration{}
	measure := func(name string, event func()) {
		longest, rows, since := time.Duration(0), -1, time.Now()
		stop := repeat(t, 10*time.Millisecond, func() error {
			var now int
			err := c.target.DB.QueryRow("SELECT COUNT(*) FROM " + c.db + ".ledger").Scan(&now)
			if longest = max(longest, time.Since(since)); now != rows {
				rows, since = now, time.Now()
			}
			return err
		})
		event()
		c.awaitProgress()
		stop()
		stalls[name] = append(stalls[name], longest.Round(10*time.Millisecond))
	}
	for round := range 3 {
		for _, fault := range c.faults() {
			measure(fault.name, func() { c.suffer(fault) })
		}
		first, second := c.owner(c.toMySQL), c.owner(c.toKafka.feed)
		measure("SIGTERM", func() {
			first.stop()
			second.stop()
			c.other(first, second).awaitOwnership(c.toMySQL, c.toKafka.feed)
		})
		measure("join", func() {
			first.start()
			second.start()
			c.settle()
		})
		member := etcd.Members[round]
		measure("a member of etcd freezes", func() {
			must(t, syscall.Kill(member.PID(), syscall.SIGSTOP))
			c.awaitTransfers(1500)
			c.settle()
		})
		member.Kill()
		must(t, member.Start(t.Context()))
		c.settle()
	}
	stopTrading()
	c.requireNothingLostOrDoubled()
	stopAudit()
	for _, name := range slices.Sorted(maps.Keys(stalls)) {
		t.Logf("%s: the target stood still for %v", name, stalls[name])
	}
}
