package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// shards is the tables orders_1 and orders_2 of one source and orders_3 of another, merged into one table orders.
type shards struct {
	east, west, to *lab
	eastFeed       feed
	westFeed       feed
	*tailrace
}

func newShards(t *testing.T, definition string) *shards {
	t.Helper()
	east, west := newLab(t), newLabOn(t, secondSource(t), sharedTarget(t), unique("db"))
	s := &shards{east: east, west: west, to: east.elsewhere()}
	east.onSource("CREATE TABLE orders_1 " + definition + "; CREATE TABLE orders_2 LIKE orders_1")
	west.onSource("CREATE TABLE orders_3 " + definition)
	merge := keys{"to": s.to.db + ".orders", "merge": true}
	s.eastFeed = east.mysqlFeed().withRules(east.rule("orders_*", merge))
	s.westFeed = west.mysqlFeed().with("source", "west").withRules(west.rule("orders_*", merge))
	sources := keys{"main": keys{"uri": east.source.uri()}, "west": keys{"uri": west.source.uri()}}
	s.tailrace = east.tailrace(keys{"sources": sources}, s.eastFeed, s.westFeed)
	return s
}

func (s *shards) requireUnion(columns string) {
	s.t.Helper()
	want := slices.Concat(s.east.rowsOf(s.east.source, columns+" FROM orders_1"), s.east.rowsOf(s.east.source, columns+" FROM orders_2"),
		s.west.rowsOf(s.west.source, columns+" FROM orders_3"))
	slices.Sort(want)
	s.to.requireRows(columns+" FROM orders", strings.Join(want, " "))
}

func (s *shards) verify() {
	s.t.Helper()
	s.command("verify", s.eastFeed.name).require(0)
	s.command("verify", s.westFeed.name).require(0)
}

func (p *tailrace) awaitErrorWith(f feed, table, part string) string {
	p.t.Helper()
	return p.awaitReport(f, table, "has an error with "+part, func(r tableReport) bool { return strings.Contains(r.Error, part) }).Error
}

func TestOneShardNeverWipesAnother(t *testing.T) {
	t.Parallel()
	for name, definition := range map[string]string{"keyed": "(id INT PRIMARY KEY, n INT)", "keyless": "(id INT, n INT)"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShards(t, definition)
			s.east.onSource("INSERT INTO orders_1 VALUES (1, 0), (4, 0); INSERT INTO orders_2 VALUES (2, 0), (5, 0)")
			s.west.onSource("INSERT INTO orders_3 VALUES (3, 0), (6, 0)")
			s.command("check").require(0)
			s.start()
			s.wait()
			s.to.requireRows("id FROM orders", "1 2 3 4 5 6")

			s.east.onSource("TRUNCATE orders_1; INSERT INTO orders_1 VALUES (7, 0); UPDATE orders_2 SET n = 1; DELETE FROM orders_2 WHERE id = 5")
			s.wait()
			s.to.requireRows("id, n FROM orders", "2,1 3,0 6,0 7,0")

			s.to.onTarget("UPDATE orders SET n = 9")
			s.command("resync", s.westFeed.name).require(0)
			s.wait()
			s.to.requireRows("id, n FROM orders", "2,9 3,0 6,0 7,9")
			s.command("verify", s.eastFeed.name).require(1, "differences in 2 of 2 tables")
			s.command("verify", "--repair", s.eastFeed.name).require(0)
			s.requireUnion("id, n")
			s.verify()

			s.east.onSource("DROP TABLE orders_1; CREATE TABLE orders_4 LIKE orders_2; INSERT INTO orders_4 VALUES (8, 0)")
			s.west.onSource("DROP DATABASE " + s.west.db)
			s.wait()
			s.to.requireRows("id, _tailrace_shard FROM orders", fmt.Sprintf("2,%[1]s.orders_2 8,%[1]s.orders_4", s.eastFeed.name+"/"+s.east.db))
		})
	}
}

func TestShardsFollowDDL(t *testing.T) {
	t.Parallel()
	s := newShards(t, "(id INT PRIMARY KEY, n INT)")
	s.east.onSource("INSERT INTO orders_1 VALUES (1, 0); INSERT INTO orders_2 VALUES (2, 0)")
	s.west.onSource("ALTER TABLE orders_3 ADD early VARCHAR(5) NOT NULL; INSERT INTO orders_3 VALUES (3, 0, 'e')")
	s.start()
	s.wait()

	// The shards that lack a column go on, and those that add it late need no copy.
	const add = " ADD a INT NOT NULL AFTER id, ADD COLUMN (b VARCHAR(5) DEFAULT 'x', c TEXT NOT NULL, d DATE NOT NULL);"
	s.east.onSource("SET sql_mode = ''; ALTER TABLE orders_1" + add + "UPDATE orders_1 SET a = 5")
	s.wait()
	s.east.onSource("SET sql_mode = ''; INSERT INTO orders_2 VALUES (4, 0); ALTER TABLE orders_2" + add + "UPDATE orders_2 SET b = 'y' WHERE id = 2")
	s.west.onSource("SET sql_mode = ''; INSERT INTO orders_3 VALUES (5, 0, 'e'); ALTER TABLE orders_3" + add)
	s.wait()
	s.requireUnion("id, a, b, c, d")
	if copies := strings.Count(s.log(), "copied"); copies != 3 {
		t.Errorf("three shards were copied %d times", copies)
	}

	s.east.onSource("ALTER TABLE orders_1 ADD e INT DEFAULT 1, ADD f DATETIME(6) DEFAULT NOW(6)")
	s.wait()
	s.east.onSource("ALTER TABLE orders_2 ADD e INT DEFAULT 1, ADD f DATETIME(6) DEFAULT NOW(6)")
	s.west.onSource("ALTER TABLE orders_3 ADD e INT DEFAULT 2; ALTER TABLE orders_3 ADD f DATETIME(6)")
	s.wait()
	s.requireUnion("id, e, f")

	// Other DDL stops its shard alone.
	s.east.onSource("SET sql_mode = ''; ALTER TABLE orders_1 MODIFY n BIGINT; UPDATE orders_1 SET n = 1 << 40; UPDATE orders_2 SET n = 7")
	requireMentions(t, s.awaitState(s.eastFeed, "orders_1", "stopped").Error, "is not run on "+s.to.db+".orders", "MODIFY n BIGINT")
	until(t, "the other shard goes on", func() bool { return len(s.to.rowsOf(s.to.target, "id FROM orders WHERE n = 7")) == 2 })
	s.command("approve", s.eastFeed.name).require(1, "its column `n` differs in its type")
	s.to.onTarget("SET sql_mode = ''; ALTER TABLE orders MODIFY n BIGINT")
	s.wait()
	s.requireUnion("id, n")

	// What an approved statement did to the values is copied.
	s.to.onTarget("SET sql_mode = ''; ALTER TABLE orders MODIFY a INT")
	s.west.onSource("SET sql_mode = ''; ALTER TABLE orders_3 RENAME COLUMN a TO n, RENAME COLUMN n TO a; UPDATE orders_3 SET a = 3 WHERE id = 3")
	s.approve(s.westFeed, s.west, "orders_3")
	s.wait()
	s.requireUnion("id, a, n")
	s.verify()
}

func TestRefusedShardCanBeMendedAtItsSource(t *testing.T) {
	t.Parallel()
	s := newShards(t, "(id INT PRIMARY KEY, n INT)")
	s.start()
	s.wait()
	s.east.onSource("CREATE TABLE orders_4 (id INT PRIMARY KEY, n VARCHAR(9)); INSERT INTO orders_4 VALUES (4, '4')")
	s.awaitErrorWith(s.eastFeed, "orders_4", "`n` differs in its type")
	s.east.onSource("ALTER TABLE orders_4 MODIFY n INT")
	s.wait()
	if rows := s.to.rowsOf(s.to.target, "n FROM orders WHERE id = 4"); len(rows) != 1 {
		t.Errorf("the merged table has %q of the shard", rows)
	}
}

func TestShardsMustGenerateColumnsAlike(t *testing.T) {
	t.Parallel()
	const refusal = "is generated by another expression"
	s := newShards(t, "(id INT PRIMARY KEY, n INT, g INT AS (n * 2) STORED)")
	s.east.onSource("INSERT INTO orders_1 (id, n) VALUES (1, 1); INSERT INTO orders_2 (id, n) VALUES (2, 2)")
	s.start()
	s.wait()
	s.east.onSource("CREATE TABLE orders_4 (id INT PRIMARY KEY, n INT, g INT AS (n * 3) STORED); INSERT INTO orders_4 (id, n) VALUES (4, 4)")
	s.awaitErrorWith(s.eastFeed, "orders_4", "`g` "+refusal)
	s.east.onSource("DROP TABLE orders_4; ALTER TABLE orders_1 ADD h VARCHAR(20) AS (CONCAT(n + 1, ') a'))")
	s.wait()

	s.east.onSource("SET NAMES latin1; ALTER TABLE orders_2 ADD h VARCHAR(20) GENERATED ALWAYS AS (concat( (`n`+1), /* ) */ \") a\"))")
	s.wait()
	s.west.onSource("ALTER TABLE orders_3 ADD h VARCHAR(20) AS (CONCAT(n + 1, ') A')); INSERT INTO orders_3 (id, n) VALUES (3, 3)")
	s.awaitErrorWith(s.westFeed, "orders_3", "`h` "+refusal)
	s.to.requireRows("id, g FROM orders", "1,2 2,4")
}

func TestCollidingShardsAreAnError(t *testing.T) {
	t.Parallel()
	s := newShards(t, "(id INT PRIMARY KEY, code VARCHAR(9) UNIQUE)")
	s.east.onSource("INSERT INTO orders_1 VALUES (1, 'a'), (2, 'b')")
	s.start()
	s.wait()
	first := s.eastFeed.name + "/" + s.east.db + ".orders_1"

	s.west.onSource("INSERT INTO orders_3 VALUES (1, 'streamed')")
	requireMentions(t, s.awaitErrorWith(s.westFeed, "orders_3", "shards collide"), "Duplicate entry '1'")
	s.command("skip", s.westFeed.name, s.west.db+".orders_3").require(0)
	s.west.onSource("DELETE FROM orders_3")
	s.awaitErrorWith(s.westFeed, "orders_3", "is missing from the target")
	s.to.requireRows("id, code FROM orders", "1,a 2,b")

	s.west.onSource("INSERT INTO orders_3 VALUES (3, 'b')")
	s.command("resync", s.westFeed.name).require(0)
	s.awaitErrorWith(s.westFeed, "orders_3", "with id = 2 belongs to "+first)

	s.east.onSource("CREATE TABLE other LIKE orders_1; INSERT INTO other VALUES (1, 'copied'); RENAME TABLE other TO orders_4")
	s.awaitErrorWith(s.eastFeed, "orders_4", "with id = 1 belongs to "+first)
	s.to.requireRows("id, code FROM orders", "1,a 2,b")

	s.west.onSource("UPDATE orders_3 SET code = 'c'")
	s.east.onSource("UPDATE orders_4 SET id = 4")
	s.wait()
	s.to.requireRows("id, code FROM orders", "1,a 2,b 3,c 4,copied")
}

func TestShardsConvergeThroughKillsAndCopies(t *testing.T) {
	t.Parallel()
	const rows = 3000
	s := newShards(t, "(id INT PRIMARY KEY, code INT UNIQUE, n INT)")
	var stops []func()
	for i, l := range []*lab{s.east, s.east, s.west} {
		table := fmt.Sprint("orders_", i+1)
		l.fill(table, rows, fmt.Sprintf("3 * n + %d, 3 * n + %[1]d, 0", i))
		conn, dice := l.connect(l.source), rand.New(rand.NewPCG(9, uint64(i)))
		stops = append(stops, repeat(t, 5*time.Millisecond, func() error {
			own := func() int { return 3*dice.IntN(rows) + i }
			a, b := own(), own()
			return execute(conn, fmt.Sprintf(pick(dice,
				"UPDATE %s SET n = n + 1 WHERE id BETWEEN %d AND %[2]d + 60 AND %d >= 0",
				"DELETE FROM %s WHERE id = %d OR code = %d",
				"REPLACE INTO %s VALUES (%d, %d, 1)",
				"DELETE FROM %s WHERE id = %d; UPDATE %[1]s SET id = %[2]d WHERE id = %d",
				"UPDATE %s SET code = NULL WHERE code = %d; UPDATE %[1]s SET code = %[2]d WHERE id = %d"), table, a, b))
		}))
	}
	s.start()
	s.wait()
	s.to.onTarget("ALTER TABLE orders ADD mine INT")
	for _, f := range []feed{s.eastFeed, s.westFeed} {
		s.command("resync", f.name).require(0)
		s.kill()
		s.start()
		s.wait()
	}
	s.verify()
	for _, stop := range stops {
		stop()
	}
	s.wait()
	s.requireUnion("id, code, n")
	if strings.Contains(s.log(), "collide") || strings.Contains(s.log(), "drift") {
		t.Error("shards with keys of their own were taken to collide, or to drift")
	}
}

func TestMergedMessagesNameTheirShard(t *testing.T) {
	t.Parallel()
	broker := sharedKafka(t)
	l := newLab(t)
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
	rule := l.rule("*", keys{"to": "report.both", "merge": true})
	toKafka := l.feedTo("kafka://"+broker.Addr).withSink("schemas", false).withSink("partitions", 1).withRules(rule)
	toFile := l.feedTo("file:canal.jsonl").withSink("format", "canal-json").withRules(rule)
	p := l.tailrace(nil, toKafka, toFile)
	p.start()
	p.wait()
	l.onSource("ALTER TABLE a ADD n INT")
	p.wait()
	l.onSource("ALTER TABLE b ADD n INT, ADD m INT; DELETE FROM a; INSERT INTO a VALUES (2, 2); TRUNCATE a; DROP TABLE a; ALTER TABLE b DROP m; UPDATE b SET n = 5")
	p.approve(toKafka, l, "b")
	p.approve(toFile, l, "b")
	p.wait()

	var got []string
	for _, e := range readTopic(t, broker.Addr, toKafka.name+".report.both", 1) {
		row := merged(merged(keys{}, e.Before), e.After)
		got = append(got, fmt.Sprint(e.Op, row["id"], strings.TrimPrefix(row["_tailrace_shard"].(string), toKafka.name+"/"+l.db)))
	}
	if slices.Sort(got); !slices.Equal(got, []string{"c2.a", "d1.a", "r1.a", "r1.b", "u1.b"}) {
		t.Errorf("the topic has %v", got)
	}
	lines := p.read("canal.jsonl")
	requireMentions(t, lines, `"pkNames":["id","_tailrace_shard"]`)
	want := []string{"ALTER TABLE `report`.`both` ADD n INT", "ALTER TABLE `report`.`both` ADD COLUMN m INT"}
	if got := statementsIn(t, lines); !slices.Equal(got, want) {
		t.Errorf("the file has the statements %q, want %q", got, want)
	}
}

func TestCheckFindsShardsThatDoNotFit(t *testing.T) {
	t.Parallel()
	s := newShards(t, "(id INT PRIMARY KEY, n INT)")
	s.west.onSource("ALTER TABLE orders_3 MODIFY n VARCHAR(9)")
	requireMentions(t, s.command("check").require(1).stdout, "cannot take the rows of", "its column `n` differs in its type")

	s.to.prepareTarget("CREATE TABLE orders (id INT PRIMARY KEY, n INT); INSERT INTO orders VALUES (1, 1)")
	s.configure(nil, s.eastFeed, s.east.mysqlFeed().withRules(s.east.rule("orders_1", keys{"to": s.to.db + ".orders"})))
	requireMentions(t, s.command("check").require(1).stdout, "already holds rows", "writes "+s.to.db+".orders in the same target")
}
