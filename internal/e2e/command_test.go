package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestWrongUsageEndsWithStatus2(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	p := l.tailrace(nil, l.mysqlFeed())
	requireMentions(t, p.command("version").require(0).stdout, "tailrace")
	p.command("rnu").require(2, "unknown command")
	p.command("run", "--no-such-flag").require(2, "--no-such-flag")
	p.command("run", "--log-format=xml").require(2, "text or json")
	p.command("run", "-c", "missing.yaml").require(2, "missing.yaml")
	p.configure(keys{"memory-qouta": "1GiB"}, l.mysqlFeed())
	p.command("run").require(2, "tailrace.yaml:", `"memory-quota"`)
	p.configure(nil, l.mysqlFeed().with("start", "yesterday"))
	p.command("run").require(2, "yesterday")
}

func TestCommandsWithoutAProcessEndWithStatus1(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	p := l.tailrace(nil, l.mysqlFeed())
	p.command("status").require(1, p.listen, "tailrace run")
	p.command("wait", "--timeout=100ms").require(1, "not caught up after 100ms", "tailrace run")
}

func TestRunningProcessCanBeWatchedAndStopped(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)")
	f := l.mysqlFeed()
	p := l.tailrace(nil, f)
	p.start("--log-format=json", "--log-level=debug")
	p.wait()
	l.onSource("INSERT INTO t VALUES (4), (5)")
	p.wait()

	want := tableStatus{Name: l.db + ".t", State: "replicating", RowsCopied: 3}
	if got := p.status(f).table(want.Name); got != want {
		t.Errorf("status gives %+v, want %+v", got, want)
	}
	requireMentions(t, p.command("status").require(0).stdout, f.name, want.Name, want.State)
	for sample, want := range map[string]float64{
		`tailrace_changefeed_rows_copied_total{changefeed=%q}`:          3,
		`tailrace_changefeed_rows_delivered_total{changefeed=%q}`:       2,
		`tailrace_changefeed_tables{changefeed=%q,state="replicating"}`: 1,
	} {
		sample = fmt.Sprintf(sample, f.name)
		until(t, fmt.Sprint(sample, " is ", want), func() bool { return p.metrics()[sample] == want })
	}

	p.stop()
	var last struct{ Time, Level, Message string }
	for line := range strings.Lines(p.log()) {
		if err := json.Unmarshal([]byte(line), &last); err != nil || last.Level == "warn" || last.Level == "error" {
			t.Errorf("the log has the line %q (%v)", line, err)
		}
	}
	if last.Time == "" || last.Message != "stopped" {
		t.Errorf("the log ends with %+v", last)
	}
	if stdout := p.stdout(); stdout != "" {
		t.Errorf("stdout, which is for a sink, has %q", stdout)
	}
}

func TestSIGTERMUnderWritesLosesNothing(t *testing.T) {
	t.Parallel()
	b := newLab(t).openBank(10_000)
	f := b.mysqlFeed()
	p := b.tailrace(nil, f)
	stopTrading := b.trade()
	for range 3 {
		p.start()
		until(t, "the process answers", func() bool { return p.status(f).Name != "" })
		b.awaitTransfers(20)
		p.stop()
	}
	stopTrading()
	p.catchUp()
	b.requireEqual()
}

func TestSecondProcessOnOneDataDirIsRefused(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY)")
	f := l.mysqlFeed()
	first := l.tailrace(nil, f)
	first.start()
	first.wait()
	l.tailrace(keys{"data-dir": first.dataDir()}, f).command("run").require(1, first.dataDir(), "another")
	l.onSource("INSERT INTO t VALUES (1)")
	first.wait()
	l.requireEqual()
}

// Each wrong password contains the right one, which no output may show.
func TestRefusedLoginIsExplainedWithoutThePassword(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY)")
	wrong := func(s *server) string { return strings.Replace(s.uri(), "@", "-wrong@", 1) }
	for _, c := range []struct {
		source, target string
		refused        account
	}{
		{wrong(l.source), l.target.uri(), reader},
		{l.source.uri(), wrong(l.target), writer},
	} {
		f := l.feedTo(c.target)
		p := l.tailrace(keys{"sources": keys{"main": keys{"uri": c.source}}}, f)
		p.start("--log-level=debug")
		requireMentions(t, p.awaitError(f, l.db+".t"), "Access denied", c.refused.user)
		p.command("wait", "--timeout=100ms").require(1, "Access denied")
		p.stop()
	}
}
