package e2e

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// ledger is accounts with a large value each, whose balances add up to the rows of a keyless journal.
type ledger struct {
	*postgresLab
	entries atomic.Int64
}

const largeText = "(SELECT string_agg(md5((id * i)::text), '') FROM generate_series(1, 120) i)"

func (l *postgresLab) openLedger(accounts int) *ledger {
	l.onSource(fmt.Sprintf(`CREATE TABLE accounts (id int PRIMARY KEY, balance int, terms text); CREATE TABLE journal (account int);
		ALTER TABLE journal REPLICA IDENTITY FULL; INSERT INTO accounts SELECT id, 0, %s FROM generate_series(1, %d) id`, largeText, accounts))
	return &ledger{postgresLab: l}
}

func (b *ledger) trade() (stop func()) {
	return repeat(b.t, 2*time.Millisecond, func() error {
		_, err := b.DB.Exec(`WITH paid AS (UPDATE accounts SET balance = balance + 1
			WHERE id = (SELECT 1 + $1 % max(id) FROM accounts) RETURNING id) INSERT INTO journal SELECT id FROM paid`, rand.Int32())
		b.entries.Add(1)
		return err
	})
}

func (b *ledger) awaitEntries(count int) {
	b.t.Helper()
	goal := b.entries.Load() + int64(count)
	until(b.t, "more is booked", func() bool { return b.entries.Load() >= goal })
}

func (b *ledger) crash(p *tailrace, times int) {
	b.t.Helper()
	for range times {
		b.awaitEntries(20 + rand.IntN(200))
		p.kill()
		p.start()
	}
}

// audit fails the test if the target shows part of a transaction.
func (b *ledger) audit() (stop func()) {
	return repeat(b.t, 20*time.Millisecond, func() error {
		var surplus int
		err := b.target.DB.QueryRow(fmt.Sprintf("SELECT (SELECT SUM(balance) FROM %s.accounts) - (SELECT COUNT(*) FROM %[1]s.journal)", b.db)).Scan(&surplus)
		if err == nil && surplus != 0 {
			err = fmt.Errorf("the target's balances are off by %d", surplus)
		}
		return err
	})
}

func TestKillsAndLostDataDirOnPostgres(t *testing.T) {
	for _, consistency := range []string{"table", "transaction"} {
		t.Run(consistency, func(t *testing.T) {
			t.Parallel()
			b := newPostgresLab(t).openLedger(2000)
			p := b.tailrace(smallQuota, b.mysqlFeed().with("consistency", consistency))
			stopTrading, stopAudit := b.trade(), func() {}
			p.start()
			b.crash(p, 3)
			if p.wait(); consistency == "transaction" {
				stopAudit = b.audit()
			}
			b.crash(p, 2)
			p.kill()
			p.loseDataDir()
			b.onSource("ALTER TABLE journal ADD note text DEFAULT 'none'")
			b.awaitEntries(50)
			p.start()
			b.crash(p, 2)
			stopTrading()
			p.wait()
			stopAudit()
			b.requireSameRows()
		})
	}
}

func TestKillAtEachFailpointOnPostgres(t *testing.T) {
	t.Parallel()
	b := newPostgresLab(t).openLedger(50)
	p := b.tailrace(smallQuota, b.mysqlFeed())
	p.catchUp()
	provocations := map[string]string{
		"logtail/between-phases": "CREATE TABLE added AS SELECT generate_series(1, 3000) id; ALTER TABLE added ADD PRIMARY KEY (id)",
		"sorter/mid-spill":       "ALTER TABLE added ADD body text; INSERT INTO added SELECT n, repeat(md5(n::text), 30) FROM generate_series(3001, 11000) n",
		// The table is locked first, or the ALTER would deadlock with a trade that waits for one of the updated rows.
		"mysql/after-ddl": `BEGIN; LOCK TABLE accounts; UPDATE accounts SET balance = 0;
			ALTER TABLE accounts ADD c int DEFAULT 1; UPDATE accounts SET c = id; COMMIT`,
	}
	for _, s := range steps {
		stopTrading := b.trade()
		p.startArmed(fmt.Sprintf(`%s=%d*off->1*return("kill")`, s.point, s.passes))
		b.onSource(provocations[s.point])
		until(t, s.point+" has fired", func() bool { return p.timesFired(s.point) > 0 })
		stopTrading()
		p.exitStatus(p.running)
		p.catchUp()
		b.requireSameRows()
	}
}

func TestExactlyOnceFromPostgresThroughKills(t *testing.T) {
	t.Parallel()
	b := newPostgresLabOn(t, sharedPostgres(t), nil).openLedger(50)
	f := b.kafkaFeed("exactly-once", sharedKafka(t).Addr)
	p := b.tailrace(nil, f.feed)
	stopTrading := b.trade()
	p.start()
	b.crash(p, 1)
	p.wait()
	b.crash(p, 3)
	stopTrading()
	p.wait()
	if got, want := fmt.Sprint(len(f.read("journal"))), b.sourceValue("SELECT count(*) FROM journal"); got != want {
		t.Errorf("the topic has %s entries, and the source %s", got, want)
	}
}

func ownPostgres(t *testing.T, settings ...string) *testenv.Postgres {
	t.Helper()
	server, err := testenv.StartPostgres(t.Context(), testenv.PostgresOptions{Settings: settings})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server
}

// A paused table keeps the slot behind, for which a server that shuts down must not wait.
func TestPostgresRestartsAndCrashes(t *testing.T) {
	t.Parallel()
	b := newPostgresLabOn(t, ownPostgres(t), sharedTarget(t)).openLedger(50)
	b.DB.SetMaxIdleConns(0)
	f := b.mysqlFeed()
	p := b.tailrace(nil, f)
	p.start()
	p.wait()
	p.command("pause", f.name, b.db+".journal").require(0)
	for _, end := range []func() error{b.postgres.Stop, b.postgres.Crash} {
		stopTrading := b.trade()
		b.awaitEntries(50)
		stopTrading()
		must(t, end())
		p.awaitError(f, "")
		must(t, b.postgres.Start(t.Context()))
		until(t, "the log is read again", func() bool { return p.status(f).Error == "" })
	}
	p.command("resume", f.name, b.db+".journal").require(0)
	p.wait()
	b.requireSameRows()
}

func TestLargeTransactionFromPostgresIsAtomic(t *testing.T) {
	t.Parallel()
	const kilobytes = 100_000
	l := newPostgresLabOn(t, ownPostgres(t), sharedTarget(t))
	l.onSource("CREATE TABLE t (id int PRIMARY KEY, body text)")
	p := l.tailrace(smallQuota, l.mysqlFeed())
	p.start()
	p.wait()
	stop := l.auditEnds(kilobytes)
	l.onSource(fmt.Sprintf("INSERT INTO t SELECT id, repeat(md5(id::text), 32) FROM generate_series(1, %d) id", kilobytes))
	p.wait()
	stop()
	p.requireBoundedMemory(smallQuotaMiB)
	l.requireSameRows()
}
