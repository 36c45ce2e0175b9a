package e2e

import "testing"

func TestWhatOnlyTheTargetHasIsLeftAlone(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(`CREATE TABLE t (id INT PRIMARY KEY, code VARCHAR(9) UNIQUE, n INT) CHARSET utf8mb4;
		INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0), (4, 'd', 0);` + fillSQL("t", 3000, "n + 100, NULL, 0"))
	l.prepareTarget(`CREATE TABLE t (id INT PRIMARY KEY, mine VARCHAR(9), code VARCHAR(9) UNIQUE, n INT, serial INT AUTO_INCREMENT UNIQUE, KEY (n));
		INSERT INTO t (id, mine, code) VALUES (1, 'one', 'old'), (50, 'stale', 'b')`)
	f := l.mysqlFeed().withSink("existing-rows", "merge")
	p := l.tailrace(nil, f)
	p.command("check").require(0)
	p.start()
	p.wait()
	const few = "id, code, mine FROM t WHERE id < 100"
	l.requireRows(few, "1,a,one 2,b,- 3,c,- 4,d,-")

	l.onTarget("UPDATE t SET mine = CONCAT('m', id)")
	l.onSource(`BEGIN; UPDATE t SET code = 'x' WHERE id = 1; UPDATE t SET code = 'a' WHERE id = 2; UPDATE t SET code = 'b' WHERE id = 1; COMMIT;
		UPDATE t SET id = 9 WHERE id = 3; UPDATE t SET n = 1; ALTER TABLE t ADD later INT; INSERT INTO t (id) VALUES (5)`)
	p.wait()
	const want = "1,b,m1 2,a,m2 4,d,m4 5,-,- 9,c,m3"
	l.requireRows(few, want)
	requireMentions(t, p.command("verify").require(0).stdout, "column `mine` is only in the target", "the index (n) is only in the target")

	p.reload(nil, f.withSink("existing-rows", "empty"))
	damage := "UPDATE t SET n = 7, code = NULL WHERE id IN (4, 2000); INSERT INTO t (id, code) VALUES (60, 'd'), (9000, 'extra')"
	for _, mend := range [][]string{{"verify", "--repair"}, {"resync", f.name}} {
		l.onTarget(damage)
		p.command(mend[0], mend[1]).require(0)
		p.wait()
		l.requireRows(few, want)
		l.requireRows("id FROM t WHERE mine IS NULL OR n = 7", "5")
		p.command("verify").require(0)
	}
}
