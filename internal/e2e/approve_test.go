package e2e

import (
	"strings"
	"testing"
)

// approve runs `tailrace approve` once a table has stopped, and returns what that printed.
func (p *tailrace) approve(f feed, l *lab, table string) string {
	p.t.Helper()
	requireMentions(p.t, p.awaitState(f, table, "stopped").Remedy, "tailrace approve")
	return p.command("approve", f.name, l.db+"."+table).require(0).stdout
}

func TestDDLWaitsForApproval(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY, n INT); CREATE TABLE free (id INT PRIMARY KEY); INSERT INTO t VALUES (1, 1)")
	rule := l.rule("t*", keys{"ddl": "approve"})
	f, toFile := l.mysqlFeed().withRules(rule), l.feedTo("file:changes.jsonl").withRules(rule)
	p := l.tailrace(nil, f, toFile)
	p.start()
	p.wait()
	p.command("approve", f.name).require(1, "no table waits")

	l.onSource("INSERT INTO t VALUES (2, 2); ALTER TABLE t DROP n; INSERT INTO t VALUES (3); TRUNCATE t; INSERT INTO t VALUES (4); ALTER TABLE free ADD n INT; INSERT INTO free VALUES (1, 1)")
	requireMentions(t, p.awaitState(f, "t", "stopped").Error, "waits for approval", "DROP n")
	l.awaitTargetRows("free", 1)
	p.kill()
	p.start("--exit-when-caught-up")
	if status := p.exitStatus(p.running); status != 1 {
		t.Errorf("run ended with status %d while a table waited", status)
	}
	p.start()
	p.awaitState(toFile, "t", "stopped")
	l.requireRows("id, n FROM t", "1,1 2,2")
	if strings.Contains(p.read("changes.jsonl"), `"id":3`) {
		t.Error("the file has a row from after the statement")
	}

	// Each statement needs its own word.
	requireMentions(t, p.approve(f, l, "t"), "DROP n")
	p.awaitErrorWith(f, "t", "TRUNCATE")
	l.requireRows("id FROM t", "1 2 3")
	p.command("skip", f.name, l.db+".t").require(0)
	p.approve(toFile, l, "t")
	p.awaitErrorWith(toFile, "t", "TRUNCATE")
	p.approve(toFile, l, "t")
	p.wait()
	l.requireRows("id FROM t", "1 2 3 4")
	requireMentions(t, p.read("changes.jsonl"), `"op":"t"`, `"id":4`)

	l.onSource("DROP TABLE t, free; CREATE TABLE twin (id INT PRIMARY KEY); INSERT INTO twin VALUES (1)")
	p.awaitState(f, "t", "stopped")
	p.awaitState(f, "twin", "stopped")
	l.requireTargetTables("free", "t")
	p.kill()
	p.loseDataDir()
	p.configure(nil, f)
	p.start()
	p.awaitState(f, "twin", "stopped")
	if lag := p.awaitState(f, "t", "stopped").Lag; lag <= 0 || lag > 3600 {
		t.Errorf("the table lags by %v s", lag)
	}
	requireMentions(t, p.command("approve", f.name).require(0).stdout, "DROP TABLE", "CREATE TABLE")
	p.wait()
	l.requireEqual()
}

func TestAHeldStatementOnHiddenColumnsIsNamed(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.plant(usersTable)
	f := l.mysqlFeed().shapedBy(l.rule("users", keys{"ddl": "approve", "exclude": []string{"ssn"}}))
	p := l.tailrace(nil, f)
	p.start()
	p.wait()
	l.plant("TRUNCATE users; ALTER TABLE users CHANGE ssn tax VARCHAR(40) DEFAULT '$'")
	requireMentions(t, l.skip(p, f, "users", "stopped").Cause, "DDL waits for approval: TRUNCATE users")
	requireNoTrace(t, "the error", p.awaitErrorWith(f, "users", "ALTER TABLE "+l.db+".users CHANGE `ssn` `tax`"), secret)
}
