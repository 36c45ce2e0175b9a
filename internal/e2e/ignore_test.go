package e2e

import (
	"strings"
	"testing"
)

func TestIgnoredChangesLeaveTheRows(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(`CREATE TABLE t (id INT PRIMARY KEY, code VARCHAR(9) UNIQUE); CREATE TABLE bag (n INT); CREATE TABLE plain (id INT PRIMARY KEY);
		INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO bag VALUES (1), (2); INSERT INTO plain VALUES (1)`)
	rule := keys{"tables": []string{l.db + ".t", l.db + ".bag"}, "ignore": []string{"delete", "truncate", "drop"}}
	f := l.mysqlFeed().withRules(rule)
	toFile := l.feedTo("file:canal.jsonl").withSink("format", "canal-json").withRules(rule)
	p := l.tailrace(nil, f, toFile)
	p.start()
	p.wait()

	l.onSource(`DELETE FROM t WHERE id < 3; INSERT INTO t VALUES (2, 'again'); UPDATE t SET id = 4 WHERE id = 3; TRUNCATE t; INSERT INTO t VALUES (5, 'e');
		DELETE FROM bag WHERE n = 1; DROP TABLE bag, plain`)
	p.wait()
	p.kill()
	p.start()
	l.onSource("CREATE TABLE bag (n INT); INSERT INTO bag VALUES (3)")
	p.wait()
	l.requireTargetTables("bag", "t")
	l.requireRows("id, code FROM t", "1,a 2,again 4,c 5,e")
	l.requireRows("n FROM bag", "1 2 3")
	lines := p.read("canal.jsonl")
	if got := strings.Join(statementsIn(t, lines), ";"); got != "DROP TABLE `"+l.db+"`.`plain`;CREATE TABLE `"+l.db+"`.`bag` (n INT)" || strings.Contains(lines, `"DELETE"`) {
		t.Errorf("the file has a delete, or the statements %s", got)
	}

	// Neither a comparison nor a copy takes kept rows for wrong ones.
	p.command("verify").require(0)
	l.onTarget("DELETE FROM t WHERE id = 5; DELETE FROM bag WHERE n = 3")
	requireMentions(t, p.command("verify").require(1).stdout, "t: row id=5 is missing", "bag: row n=3 is missing")
	l.onTarget("INSERT INTO bag VALUES (3)")
	p.command("resync", f.name, l.db+".t").require(0)
	p.wait()
	l.requireRows("id FROM t", "1 2 4 5")

	l.onSource("INSERT INTO t VALUES (6, 'a')")
	requireMentions(t, p.awaitErrorWith(f, "t", "is kept although"), "with id = 1")
	l.onTarget("ALTER TABLE t DROP KEY code, ADD KEY (code)")
	p.wait()
	p.command("verify").require(0)
	l.requireRows("id FROM t WHERE code = 'a'", "1 6")

	// gh-ost's cut-over would hand the kept rows to a table that is then dropped.
	l.onSource("RENAME TABLE t TO old")
	p.awaitErrorWith(f, "t", "may remove rows")
	p.command("resync", f.name, l.db+".bag").require(0)
	p.awaitErrorWith(f, "bag", "has no key")
	l.requireRows("n FROM bag", "1 2 3")
}

func TestIgnoredDeletesAndCascades(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(family)
	f, ignore := l.mysqlFeed(), keys{"ignore": []string{"delete"}}
	p := l.tailrace(nil, f.withRules(l.rule("child", ignore)))
	requireMentions(t, p.command("check").require(1).stdout, "only one of the two ignores deletes")
	p.start()
	p.awaitErrorWith(f, "child", "only one of the two ignores deletes")

	p.reload(nil, f.withRules(l.rule("*", ignore)))
	p.wait()
	l.onSource("DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 9 WHERE id = 2")
	p.wait()
	l.requireRows("id, up FROM child", "1,1 2,9 3,3")
	l.requireRows("id FROM parent", "1 3 9")

	p.reload(nil, f)
	p.wait()
	l.requireRows("id, up FROM child", "2,9 3,3")
	l.requireRows("id FROM parent", "3 9")
}

func TestARenameThatCannotBeFollowedWaitsBeforeItDropsKeptRows(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ hiddenIn, first, rename string }{
		"into other rules": {"arch*", "DO 0", "RENAME TABLE t TO archive"},
		"with a column":    {"t", "DO 0", "ALTER TABLE t RENAME TO t2, RENAME COLUMN e TO f"},
		"after a column":   {"t", "ALTER TABLE t RENAME COLUMN e TO f", "RENAME TABLE t TO t2"},
		"out":              {"t", "DO 0", "RENAME TABLE t TO outside"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.onSource("CREATE TABLE t (id INT PRIMARY KEY, e INT); INSERT INTO t VALUES (1, 1), (2, 2)")
			f := l.mysqlFeed().with("tables", []string{l.db + ".*", "!" + l.db + ".outside"}).
				shapedBy(l.rule("*", keys{"ignore": []string{"delete"}}), l.rule(c.hiddenIn, keys{"exclude": []string{"e"}}))
			p := l.tailrace(nil, f)
			p.start()
			p.wait()
			l.onSource("DELETE FROM t WHERE id = 1; " + c.first + "; " + c.rename)
			p.awaitErrorWith(f, "t", "drops the table in the sink")
			p.kill()
			p.start()
			p.awaitErrorWith(f, "t", "drops the table in the sink")
			l.requireRows("id FROM t", "1 2")
			if name != "into other rules" {
				p.approve(f, l, "t")
				until(t, "the table is dropped", func() bool { return l.targetRows("t") == 0 })
				return
			}
			l.skip(p, f, "t", "stopped")
			p.wait()
			l.requireRows("id FROM t", "1 2")
			l.requireRows("id FROM archive", "2")
		})
	}
}

func TestAnUpdateOutOfTheFilterDeletesDespiteIgnore(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 1), (2, 1)")
	p := l.tailrace(nil, l.mysqlFeed().shapedBy(l.rule("t", keys{"ignore": []string{"delete"}, "where": "n = 1"})))
	p.start()
	p.wait()
	l.onSource("DELETE FROM t WHERE id = 1; UPDATE t SET n = 0")
	p.wait()
	l.requireRows("id FROM t", "1")
}

func TestShardThatIsGoneBeforeItsCopyIsReported(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE b_0 (id INT PRIMARY KEY); INSERT INTO b_0 VALUES (0)")
	p := l.tailrace(nil, l.mysqlFeed().withRules(l.rule("b_*", keys{"to": l.db + ".b", "merge": true, "ignore": []string{"drop"}})))
	p.catchUp()
	l.onSource("CREATE TABLE b_1 (id INT PRIMARY KEY); INSERT INTO b_1 VALUES (1); DROP TABLE b_0, b_1")
	p.catchUp()
	l.requireRows("id FROM b", "0")
	const warning = `rows that it would have kept`
	if count := strings.Count(p.log(), warning); count != 1 {
		t.Errorf("the log has %d warnings, want one for b_1", count)
	}
}
