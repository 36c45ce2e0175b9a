package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
)

const hashKey = "Hk7-never-leaves-the-process"

func (f feed) shapedBy(rules ...keys) feed { return f.withRules(rules...).with("hash-key", hashKey) }

// hashOf is what docs/rules.md says a text's hash is.
func hashOf(text string) string {
	sum := hmac.New(sha256.New, []byte(hashKey))
	sum.Write([]byte(text))
	return hex.EncodeToString(sum.Sum(nil))[:20]
}

func (l *lab) requireTargetColumns(table, want string) {
	l.t.Helper()
	got := l.target.column(l.t, "SELECT column_name FROM information_schema.columns WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position", l.db, table)
	if strings.Join(got, " ") != want {
		l.t.Fatalf("the target's %s has the columns %v, want %s", table, got, want)
	}
}

func (p *tailrace) requireVerified(f feed) {
	p.t.Helper()
	if o := p.command("verify", f.name); o.status != 0 {
		p.t.Fatalf("verify ended with status %d:\n%s%s", o.status, o.stdout, o.stderr)
	}
}

// copiesOf counts the finished copies of a table.
func (p *tailrace) copiesOf(f feed, table string) (copies int) {
	for line := range strings.Lines(p.log()) {
		if strings.Contains(line, "copied") && strings.Contains(line, `"rows"`) && strings.Contains(line, `"`+f.name+`"`) && strings.Contains(line, "."+table+`"`) {
			copies++
		}
	}
	return copies
}

func (p *tailrace) requireCopies(f feed, want map[string]int) {
	p.t.Helper()
	for table, copies := range want {
		if got := p.copiesOf(f, table); got != copies {
			p.t.Fatalf("%s was copied %d times, want %d", table, got, copies)
		}
	}
}

func opsOf(events []event, table string) (ops string) {
	for _, e := range events {
		if e.Source.Table == table {
			ops += e.Op
		}
	}
	return ops
}

func TestColumnListsFollowDDL(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(`CREATE TABLE some (id INT PRIMARY KEY, a INT, b INT, CHECK (a > 0)); INSERT INTO some VALUES (1, 1, 1);
		CREATE TABLE most (id INT PRIMARY KEY, a INT, ssn VARCHAR(9) NOT NULL, z INT, KEY (a), KEY both_of (a, ssn), UNIQUE (ssn), CHECK (ssn <> ''));
		INSERT INTO most VALUES (1, 1, 's1', 1); CREATE TABLE keyless (a INT, ssn INT); INSERT INTO keyless VALUES (1, 1), (1, 2)`)
	rules := []keys{l.rule("some", keys{"include": []string{"id", "A", "b"}}), l.rule("most", keys{"exclude": []string{"ssn"}}), l.rule("keyless", keys{"exclude": []string{"ssn"}})}
	f, toFile := l.mysqlFeed().withRules(rules...), l.feedTo("file:changes.jsonl").withRules(rules...)
	p := l.tailrace(nil, f, toFile)
	p.start()
	p.wait()
	l.onSource(`ALTER TABLE some ADD late INT DEFAULT 7 AFTER id; ALTER TABLE some MODIFY b BIGINT AFTER late, ADD KEY (late), ADD KEY (b), DROP CHECK some_chk_1;
		INSERT INTO some (id, a, b) VALUES (2, -2, 2); ALTER TABLE some DROP late;
		ALTER TABLE most ADD y INT DEFAULT 5 AFTER ssn, MODIFY ssn VARCHAR(20) NOT NULL; DROP INDEX both_of ON most; CREATE INDEX again ON most (ssn, z);
		INSERT INTO most VALUES (2, 2, 's2', 2, 2); UPDATE most SET ssn = 's3' WHERE id = 1; DELETE FROM keyless WHERE ssn = 2;
		CREATE TABLE plain (id INT PRIMARY KEY); INSERT INTO plain VALUES (1)`)
	p.wait()
	l.requireTargetColumns("some", "id b a")
	l.requireTargetColumns("most", "id a y z")
	l.requireRows("id, a, b FROM some", "1,1,1 2,-2,2")
	l.requireRows("id, a, y, z FROM most", "1,1,5,1 2,2,2,2")
	l.requireRows("a FROM keyless", "1")
	l.requireRows("id FROM plain", "1")
	requireOmits(t, p.read("changes.jsonl"), "ssn", "late")
	p.requireVerified(f)

	p.stop()
	l.onSource("DROP INDEX again ON most; ALTER TABLE most DROP CHECK most_chk_1, DROP ssn; INSERT INTO most VALUES (3, 3, 3, 3)")
	p.catchUp()
	p.catchUp()
	l.requireRows("id FROM most", "1 2 3")
	p.requireCopies(f, map[string]int{"some": 1, "most": 1, "keyless": 1})
}

func TestRowFilterTurnsCrossingsIntoInsertsAndDeletes(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(`CREATE TABLE t (id INT PRIMARY KEY, region VARCHAR(9), total DECIMAL(9,2));
		INSERT INTO t VALUES (1, 'EU', 10), (2, 'us', 10), (3, NULL, 10), (4, 'eu', 0)`)
	rule := l.rule("t", keys{"where": "region = 'eu' AND total > 0", "exclude": []string{"region"}})
	f, toKafka := l.mysqlFeed().withRules(rule), l.kafkaFeed("at-least-once", sharedKafka(t).Addr)
	p := l.tailrace(nil, f, toKafka.withRules(rule), l.feedTo("file:changes.jsonl").withRules(rule))
	p.start()
	p.wait()
	l.requireRows("id FROM t", "1")
	l.onSource(`UPDATE t SET region = 'eu' WHERE id = 2; UPDATE t SET total = 11 WHERE id = 1; UPDATE t SET region = NULL WHERE id = 1;
		UPDATE t SET total = 12 WHERE id = 3; DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (5, 'us', 1), (6, 'eu', 1); DELETE FROM t WHERE id = 6;
		UPDATE t SET id = 7, total = 4 WHERE id = 4`)
	p.wait()
	l.requireRows("id, total FROM t", "2,10.00 7,4.00")
	if ops := opsOf(parseLines(t, p.read("changes.jsonl")), "t"); ops != "rcudcdc" {
		t.Errorf("the file has the operations %q", ops)
	}
	if ops := slices.Sorted(slices.Values([]byte(opsOf(toKafka.read("t"), "t")))); string(ops) != "cccddru" {
		t.Errorf("Kafka has the operations %q", ops)
	}
	p.requireVerified(f)
}

func TestMasksAreTheSameInCopyAndStream(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(`CREATE TABLE users (id INT AUTO_INCREMENT PRIMARY KEY, email VARCHAR(60) NOT NULL UNIQUE, card CHAR(16) CHARSET latin1, name VARCHAR(9) NOT NULL,
			born DATE, seen TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, visits INT) CHARSET utf8mb4;
		CREATE TABLE orders (id INT PRIMARY KEY, buyer INT, email VARCHAR(30) CHARSET latin1, FOREIGN KEY (buyer) REFERENCES users (id) ON DELETE CASCADE);
		INSERT INTO users (id, email, card, name, born) VALUES (1, 'zoë@x', '41111111111111é1', 'Zoe', '2000-01-01'), (2, 'b@x', '123', 'Bo', NULL);
		INSERT INTO orders VALUES (1, 1, 'zoë@x'), (2, 2, NULL)`)
	rules := []keys{
		l.rule("users", keys{"mask": keys{
			"id": "hash", "card": keys{"keep-last": 4}, "name": keys{"constant": "someone"}, "born": nil, "seen": keys{"constant": "2001-02-03 04:05:06"},
		}}),
		l.rule("orders", keys{"mask": keys{"buyer": "hash"}}), l.rule("*", keys{"mask": keys{"email": "hash"}}),
	}
	f := l.mysqlFeed().shapedBy(rules...)
	p := l.tailrace(nil, f, l.feedTo("file:changes.jsonl").shapedBy(rules...))
	p.start()
	p.wait()
	l.onSource(`INSERT INTO users (id, email, card, name, born) VALUES (70000, 'c@x', NULL, 'Cy', '1999-09-09'); INSERT INTO orders VALUES (3, 70000, 'c@x'), (4, 1, 'zoë@x');
		UPDATE users SET visits = 1 WHERE id = 1`)
	p.wait()
	l.onSource("DELETE FROM users WHERE id = 2")
	p.wait()
	l.requireRows("card, name, born, UNIX_TIMESTAMP(seen) FROM users", "************11é1,someone,-,981173106 -,someone,-,981173106")
	l.requireRows("o.id, u.email FROM users u JOIN "+l.db+".orders o ON o.buyer = u.id AND o.email = u.email",
		"1,"+hashOf("zoë@x")+" 3,"+hashOf("c@x")+" 4,"+hashOf("zoë@x"))
	l.requireRows("id FROM orders", "1 3 4")
	l.requireRows("id FROM users WHERE id = 70000", "")
	requireMentions(t, p.read("changes.jsonl"), hashOf("b@x"), `"card":"***"`)
	p.requireVerified(f)
}

func TestMasksThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	cases := map[string]struct {
		definition string
		rule       keys
		complaint  string
	}{
		"not_null": {"v VARCHAR(40) NOT NULL", keys{"mask": keys{"v": nil}}, "it is NOT NULL"},
		"constant": {"v VARCHAR(40) UNIQUE", keys{"mask": keys{"v": keys{"constant": "x"}}}, "index v is unique"},
		"last":     {"v VARCHAR(40) UNIQUE", keys{"mask": keys{"v": keys{"keep-last": 2}}}, "index v is unique"},
		"short":    {"v CHAR(8) UNIQUE", keys{"mask": keys{"v": "hash"}}, "takes 20 characters"},
		"key_out":  {"v CHAR(8)", keys{"exclude": []string{"id"}}, "identifies the rows"},
		"typo":     {"v CHAR(8)", keys{"exclude": []string{"vv"}}, "`vv`"},
		"clock":    {"v CHAR(8)", keys{"where": "v > NOW()"}, "cannot be used"},
	}
	var rules []keys
	for table, c := range cases {
		l.onSource("CREATE TABLE " + table + " (id INT PRIMARY KEY, " + c.definition + "); INSERT INTO " + table + " VALUES (1, 'hush')")
		rules = append(rules, l.rule(table, c.rule))
	}
	l.onSource("CREATE TABLE fine (id INT PRIMARY KEY); INSERT INTO fine VALUES (1); CREATE TABLE customers (id INT PRIMARY KEY, phone CHAR(9))")
	f := l.mysqlFeed().shapedBy(append(rules, l.rule("Customers", keys{"exclude": []string{"phone"}}))...)
	p := l.tailrace(nil, f)
	report := p.command("check").stdoutOf(1)
	requireMentions(t, report, "Did you mean `v`?", `Did you mean "`+l.db+`.customers"?`)
	p.start()
	for table, c := range cases {
		requireMentions(t, report, c.complaint)
		requireMentions(t, p.awaitState(f, table, "stopped").Error, c.complaint)
	}
	requireMentions(t, p.awaitState(f, "customers", "stopped").Error, "may be meant for this one")
	p.awaitState(f, "fine", "replicating")
	l.requireTargetTables("fine")
	requireOmits(t, report+p.log(), "hush")

	l.onSource("ALTER TABLE short MODIFY v CHAR(20)")
	p.awaitState(f, "short", "replicating")
	l.requireRows("v FROM short", hashOf("hush"))
}

func TestCheckPreviewsShapedRows(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(40), ssn CHAR(9), domain VARCHAR(40) AS (SUBSTRING_INDEX(email, '@', -1)))")
	l.fill("t (id, email, ssn)", 50, "n, CONCAT('hush', n), 'hush'")
	p := l.tailrace(nil, l.mysqlFeed().shapedBy(l.rule("t", keys{"mask": keys{"email": "hash"}, "exclude": []string{"ssn"}, "where": "id > 40"})))
	report := p.command("check").stdoutOf(0)
	requireMentions(t, report, "Withheld: ssn, domain", "Masked: email", "Where: id > 40", "41  '"+hashOf("hush41"), hashOf("hush43"))
	requireOmits(t, report, "hush", hashOf("hush40"), hashOf("hush44"), hashKey)
}

func TestChangedRulesCopyOnlyTheirTable(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(`CREATE TABLE a (id INT PRIMARY KEY, email VARCHAR(40) UNIQUE, ssn CHAR(9) NOT NULL, n INT, KEY (n, ssn), CHECK (email LIKE '%@%'));
		CREATE TABLE b LIKE a; CREATE TABLE c LIKE a; INSERT INTO a VALUES (1, 'a@x', 's1', 1), (2, 'b@x', 's2', 2); INSERT INTO b TABLE a; INSERT INTO c TABLE a`)
	steady := l.rule("b", keys{"mask": keys{"email": "hash"}})
	f := l.mysqlFeed().shapedBy(steady)
	p := l.tailrace(nil, f)
	p.start()
	p.wait()
	l.onTarget("ALTER TABLE a ADD own INT DEFAULT 9, ADD KEY own_key (own)")

	p.reload(nil, f.shapedBy(steady, l.rule("a", keys{"mask": keys{"email": "hash"}, "exclude": []string{"ssn"}, "where": "n > 1"})))
	p.wait()
	l.requireTargetColumns("a", "id email n own")
	l.requireRows("id, email, own FROM a FORCE INDEX (own_key)", "2,"+hashOf("b@x")+",9")
	p.requireVerified(f)
	p.requireCopies(f, map[string]int{"a": 2, "b": 1, "c": 1})

	p.stop()
	p.configure(nil, f.shapedBy(l.rule("b*", keys{"mask": keys{"EMAIL": "hash"}})))
	p.start()
	p.wait()
	l.requireTargetColumns("a", "id email ssn n own")
	l.requireRows("id, email, ssn FROM a", "1,a@x,s1 2,b@x,s2")
	p.requireVerified(f)
	p.requireCopies(f, map[string]int{"a": 3, "b": 1, "c": 1})

	p.reload(nil, f.with("hash-key", hashKey+"2"))
	p.wait()
	l.requireRows("id FROM b WHERE email = '"+hashOf("a@x")+"'", "")
	p.requireVerified(f)
	p.requireCopies(f, map[string]int{"a": 3, "b": 2, "c": 1})
}

func TestVerifyRepairsShapedTables(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(`CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(40), ssn CHAR(9), doc JSON); CREATE TABLE by_email (email VARCHAR(40) PRIMARY KEY, n INT);
		CREATE TABLE keyless (email VARCHAR(40), n INT)`)
	l.fill("t", 3500, `n, CONCAT('hush', n), 'hush', JSON_OBJECT('n', n / 2)`)
	l.fill("by_email", 50, "CONCAT('hush', n), n")
	l.fill("keyless", 50, "CONCAT('hush', n), n")
	f := l.mysqlFeed().shapedBy(l.rule("*", keys{"mask": keys{"email": "hash"}}), l.rule("t", keys{"exclude": []string{"ssn"}, "where": "id % 100 = 0 OR id > 3400"}))
	p := l.tailrace(nil, f)
	p.start()
	p.wait()
	p.requireVerified(f)
	l.onTarget(`UPDATE t SET email = 'wrong' WHERE id = 100; DELETE FROM t WHERE id = 3000; INSERT INTO t (id) VALUES (101);
		UPDATE by_email SET n = 0 WHERE n = 7; DELETE FROM keyless WHERE n = 8`)
	found := p.command("verify")
	requireMentions(t, found.stdoutOf(1), "id=100", "id=3000 is missing", "id=101 is only in the target", hashOf("hush7"), hashOf("hush8"))
	repair := p.command("verify", "--repair").require(0)
	requireOmits(t, found.stdout+found.stderr+repair.stdout+repair.stderr+p.log(), "hush")
	l.requireRows("id, email FROM t WHERE id IN (100, 101, 3000)", "100,"+hashOf("hush100")+" 3000,"+hashOf("hush3000"))
	l.requireRows("email FROM by_email WHERE n = 7", hashOf("hush7"))

	conn := l.connect(l.source)
	stop := repeat(t, 0, func() error {
		return execute(conn, "UPDATE t SET email = MD5(RAND()) WHERE id > 3450; UPDATE by_email SET email = MD5(RAND()) WHERE n = 9; DO SLEEP(0.02)")
	})
	p.requireVerified(f)
	stop()
	l.onSource("RENAME TABLE t TO renamed")
	p.command("resync", f.name, l.db+".by_email").require(0)
	p.wait()
	p.stop()
	p.requireVerified(f)
}
