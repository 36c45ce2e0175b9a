package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestReloadAddsRemovesAndReaddsATable(t *testing.T) {
	t.Parallel()
	b := newLab(t).openBank(5000)
	all := b.mysqlFeed()
	withoutArchive := all.with("tables", []string{b.db + ".*", "!" + b.db + ".archive"})
	p := b.tailrace(nil, withoutArchive)
	p.start()
	p.wait()
	stopAudit := b.audit(false)

	p.configure(nil, all)
	p.hangUp()
	p.wait()
	if rows := b.targetRows("archive"); rows != 5000 {
		t.Fatalf("a wait right after SIGHUP ended with %d of the added table's rows", rows)
	}

	stopTrading := b.trade()
	requireMentions(t, p.reload(nil, withoutArchive), "changed the tables of changefeed "+all.name)
	p.wait()
	b.onSource("DELETE FROM archive WHERE id > 2500; INSERT INTO archive VALUES (9000, 'unseen')")
	p.wait()
	if _, listed := p.reports(all)["archive"]; listed || b.target.value(t, "SELECT MAX(id) FROM "+b.db+".archive") == "9000" {
		t.Fatal("the removed table is still carried")
	}

	p.reload(nil, all)
	p.wait()
	stopTrading()
	p.wait()
	stopAudit()
	b.requireEqual()
}

func TestReloadAddsRestartsAndRemovesChangefeedsAndSources(t *testing.T) {
	t.Parallel()
	b := newLab(t).openBank(500)
	live, added := b.mysqlFeed(), b.only(b.feedTo("file:changes.jsonl"), "accounts").with("source", "second")
	sources := func(uri string) keys {
		return keys{"sources": keys{"main": keys{"uri": b.source.uri()}, "second": keys{"uri": uri}}}
	}
	p := b.tailrace(nil, live)
	p.start()
	p.wait()
	stopTrading, stopAudit := b.trade(), b.audit(false)
	requireReload := func(printed string, changes ...string) {
		t.Helper()
		if want := ":\n  " + strings.Join(changes, "\n  ") + "\n"; !strings.HasSuffix(printed, want) {
			t.Fatalf("reload printed\n%swant%s", printed, want)
		}
		b.awaitTransfers(10)
		p.wait()
	}

	requireReload(p.reload(nil, live), "nothing has changed")
	requireReload(p.reload(sources(b.source.uri()), live, added), "added source second", "added changefeed "+added.name)
	live = live.with("split-txn", true)
	requireReload(p.reload(sources(b.source.uri()), live, added), "restarted changefeed "+live.name)
	proxy := proxyTo(t, b.source.addr())
	requireReload(p.reload(sources(reader.uri(proxy.Addr)), live, added), "restarted source second", "restarted changefeed "+added.name)
	stopTrading()
	p.wait()
	b.requireFolds(parseLines(t, p.read("changes.jsonl")), "accounts")

	wal := filepath.Join(p.dataDir(), "wal", "second")
	_, err := os.Stat(wal)
	must(t, err)
	stopTrading = b.trade()
	requireReload(p.reload(nil, live), "removed source second", "removed changefeed "+added.name)
	if _, err := os.Stat(wal); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the removed source's wal is left: %v", err)
	}
	written := p.read("changes.jsonl")
	b.awaitTransfers(10)
	stopTrading()
	p.wait()
	stopAudit()
	if p.read("changes.jsonl") != written {
		t.Error("the removed changefeed still writes")
	}
	b.requireEqual()
	p.stop()
}

func TestBadReloadIsRejectedWhole(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE old (id INT PRIMARY KEY); CREATE TABLE added (id INT PRIMARY KEY); INSERT INTO added VALUES (1)")
	wider := l.mysqlFeed()
	running := l.only(wider, "old")
	p := l.tailrace(nil, running)
	p.start()
	p.wait()

	// Only the source's driver finds fault with this position.
	backwards := l.feedTo("file:changes.jsonl").with("start", l.source.value(t, "SELECT @@server_uuid")+":9-3")
	for i, bad := range []struct {
		top       keys
		feeds     []feed
		complaint string
	}{
		{nil, []feed{wider.with("tabels", "x")}, "tabels"},
		{keys{"memory-quota": "64MiB", "workers": 3}, []feed{wider}, "memory-quota and workers needs a restart"},
		{nil, []feed{wider, backwards}, backwards.name + ": wrong configuration: start"},
	} {
		p.configure(bad.top, bad.feeds...)
		p.hangUp()
		until(t, "the log has the rejection", func() bool { return strings.Contains(p.log(), bad.complaint) })
		p.command("reload").require(2, bad.complaint)
		l.onSource(fmt.Sprintf("INSERT INTO old VALUES (%d)", i))
		l.awaitTargetRows("old", i+1)
	}
	p.configure(nil, running)
	p.wait()
	if l.targetRows("added") != 0 {
		t.Error("part of a rejected file was applied")
	}
}

func TestWaitSurvivesAReload(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE slow (id INT PRIMARY KEY); CREATE TABLE added (id INT PRIMARY KEY);" +
		fillSQL("slow", 3000, "n") + fillSQL("added", 3000, "n"))
	f := l.mysqlFeed()
	p := l.tailrace(l.copyingAt(10), l.only(f, "slow"))
	// Unlike `wait`, this has no client that would ask again.
	p.start("--exit-when-caught-up")
	p.awaitReport(f, "slow", "is partly copied", func(r tableReport) bool { return r.RowsCopied > 0 })
	p.configure(nil, f.with("split-txn", true))
	p.hangUp()
	if status := p.exitStatus(p.running); status != 0 {
		t.Fatalf("run --exit-when-caught-up ended with status %d", status)
	}
	l.requireEqual()
}

func TestChangefeedFromAnOldPositionHoldsBackNoOther(t *testing.T) {
	t.Parallel()
	const history = 5000
	l := newLab(t)
	const create = "CREATE TABLE history (id INT PRIMARY KEY) CHARACTER SET utf8mb4;"
	l.onSource(create + "CREATE TABLE pulse (id INT PRIMARY KEY)")
	old := l.only(l.mysqlFeed(), "history").with("start", l.source.value(t, "SELECT @@gtid_executed"))
	l.fill("history", history, "n")
	live := l.only(l.mysqlFeed(), "pulse")
	p := l.tailrace(nil, live)
	p.start()
	p.wait()

	// An uncommitted row keeps the new changefeed in the past for as long as the test likes.
	l.onTarget(create)
	gate := l.connect(l.target)
	must(t, execute(gate, "BEGIN; INSERT INTO history VALUES (4000)"))
	p.reload(nil, live, old)
	until(t, "the new changefeed is behind", func() bool { return p.reports(old)["history"].Backlog > 0 })
	for n := 1; n <= 10; n++ {
		l.onSource(fmt.Sprintf("INSERT INTO pulse VALUES (%d); INSERT INTO history VALUES (%d)", n, history+n))
		l.awaitTargetRows("pulse", n)
	}
	must(t, execute(gate, "ROLLBACK"))
	p.wait()
	if report := p.awaitState(old, "history", "replicating"); report.RowsCopied != 0 {
		t.Errorf("%d rows were copied instead of read from the log", report.RowsCopied)
	}
	l.requireEqual()
}
