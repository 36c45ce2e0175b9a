package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestPostgresTablesOfEveryKindOfKeyAreCopiedUnderWrites(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	script, writes := "CREATE EXTENSION citext SCHEMA public;", ""
	for i, key := range [][2]string{
		{"numeric", "n / 7.0::numeric(3,1)"}, {"timestamptz", "'2020-01-01'::timestamptz + n * interval '1.000001 s'"}, {"uuid", "md5(n::text)::uuid"},
		{`text COLLATE "en-x-icu"`, "CASE n % 3 WHEN 0 THEN 'É' WHEN 1 THEN 'e' ELSE ' ' END || n"}, {"char(9)", "n || ' '"}, {"bytea", "decode(md5(n::text), 'hex')"},
		{"float8", "n / 3.0 - 100"}, {"int[]", "ARRAY[n % 5, n]"}, {"citext", "'Ab' || n"}, {"interval", "n * interval '1 day 1 s'"}, {"inet", "'10.0.0.0'::inet + n"},
	} {
		script += fmt.Sprintf("CREATE TABLE t%d (k %s PRIMARY KEY, n int, v int); INSERT INTO t%[1]d SELECT %[3]s, n, 0 FROM generate_series(1, 1500) n;", i, key[0], key[1])
		writes += fmt.Sprintf("UPDATE t%d SET v = v + 1 WHERE n %% 100 = $r; UPDATE t%[1]d SET k = (SELECT %[2]s FROM (SELECT 3000 + $i AS n) x), n = 3000 + $i WHERE n = $i;", i, key[1])
	}
	l.onSource(script)
	p := l.tailrace(l.top(keys{"copy-rows-per-second": 8000}), l.withUnstorable(l.mysqlFeed(), "stop"))
	round := 0
	stop := repeat(t, 20*time.Millisecond, func() error {
		round++
		_, err := l.DB.Exec(strings.NewReplacer("$r", fmt.Sprint(round%100), "$i", fmt.Sprint(round)).Replace(writes))
		return err
	})
	p.start()
	until(t, "a copy has begun", func() bool { return l.targetRows("t0") > 0 })
	p.kill()
	p.start()
	p.wait()
	stop()
	p.command("verify").require(0)
	for i := range 11 {
		query := fmt.Sprintf("SELECT CONCAT(COUNT(*), ' ', SUM(n * (v + 1))) FROM %s.t%d", l.db, i)
		requireSame(t, query, l.target.value(t, query), l.sourceValue(query))
	}
}

func TestPostgresUnderRoutesAndRules(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	to := newLab(t)
	l.onSource(`CREATE TABLE users (id int PRIMARY KEY, email text, ssn text, region text, large text);
		ALTER TABLE users REPLICA IDENTITY FULL, ALTER large SET STORAGE EXTERNAL;
		INSERT INTO users VALUES (1, 'a', 's', 'eu', repeat('x', 3000)), (2, 'b', 's', 'us', repeat('y', 3000));
		CREATE TABLE shard_1 (id int PRIMARY KEY, n int, large text); ALTER TABLE shard_1 ALTER large SET STORAGE EXTERNAL;
		CREATE TABLE shard_2 (LIKE shard_1 INCLUDING ALL); INSERT INTO shard_1 VALUES (1, 0, repeat('x', 3000)); INSERT INTO shard_2 VALUES (2, 0, 'y');
		CREATE TABLE kept (id int PRIMARY KEY, doc jsonb); INSERT INTO kept VALUES (1, '1'), (2, '2')`)
	f := l.mysqlFeed().shapedBy(
		l.rule("users", keys{"to": to.db + ".people", "exclude": []string{"ssn"}, "mask": keys{"email": "hash"}, "where": "region = 'eu'"}),
		l.rule("shard_*", keys{"to": to.db + ".whole", "merge": true}),
		l.rule("kept", keys{"to": to.db + ".kept", "ignore": []string{"delete", "truncate"}}))
	p := l.tailrace(nil, f)
	requireMentions(t, p.command("check").stdoutOf(0), hashOf("a"))
	p.start()
	p.wait()
	l.onSource(`UPDATE users SET region = CASE region WHEN 'eu' THEN 'us' ELSE 'eu' END; ALTER TABLE users ADD age int DEFAULT 5, DROP ssn;
		UPDATE shard_1 SET id = 11; ALTER TABLE shard_1 ADD c int DEFAULT 7; UPDATE shard_1 SET n = 1; ALTER TABLE shard_2 ADD c int DEFAULT 7;
		TRUNCATE shard_2; INSERT INTO shard_2 VALUES (3); CREATE TABLE shard_3 (LIKE shard_2 INCLUDING ALL); INSERT INTO shard_3 VALUES (4);
		DELETE FROM kept WHERE id = 2; UPDATE kept SET doc = '1.0'; TRUNCATE kept; INSERT INTO kept VALUES (3, '3')`)
	p.approve(f, l.lab, "shard_3")
	p.wait()
	to.requireRows("id, email, age, LENGTH(large) FROM people", "2,"+hashOf("b")+",5,3000")
	to.requireRows("id, n, c, LENGTH(large) FROM whole", "11,1,7,3000 3,-,7,- 4,-,7,-")
	to.requireRows("id, doc FROM kept", "1,1.0 2,2 3,3")
	p.requireVerified(f)

	l.onSource("ALTER TABLE users RENAME email TO mail; UPDATE users SET mail = 'plain'")
	requireMentions(t, p.awaitState(f, "users", "stopped").Error, "`mail`")
	to.requireRows("email FROM people", hashOf("b"))
}

func TestPostgresIdentitiesAndSchemasChange(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	l.onSource(`CREATE TABLE by_index (id int PRIMARY KEY, code text NOT NULL, v int); CREATE UNIQUE INDEX code ON by_index (code);
		ALTER TABLE by_index REPLICA IDENTITY USING INDEX code; INSERT INTO by_index VALUES (1, 'a', 0), (2, 'b', 0);
		CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE, v int); ALTER TABLE deferred REPLICA IDENTITY FULL; INSERT INTO deferred VALUES (1, 1), (2, 2);
		CREATE TABLE scaled (k numeric(5,2) PRIMARY KEY); INSERT INTO scaled VALUES (1);
		CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY, up int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE);
		INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1, 1), (2, 2)`)
	f := l.mysqlFeed()
	p := l.tailrace(nil, f)
	p.start()
	p.wait()
	l.onSource(`UPDATE by_index SET id = id + 10; UPDATE by_index SET code = 'c' WHERE code = 'a'; UPDATE deferred SET id = 3 - id;
		BEGIN; UPDATE scaled SET k = 2; SAVEPOINT s; DELETE FROM scaled; ROLLBACK TO s; COMMIT; DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 5;
		ALTER TABLE by_index REPLICA IDENTITY DEFAULT; UPDATE by_index SET code = 'd' WHERE id = 11; VACUUM FULL; CLUSTER parent USING parent_pkey;
		ALTER TABLE child DROP CONSTRAINT child_pkey, REPLICA IDENTITY FULL; INSERT INTO child VALUES (2, 5);
		ALTER TABLE deferred ALTER v TYPE int USING v + 1; UPDATE deferred SET v = v + 1`)
	p.wait()
	l.requireSameRows()
	l.onSource("ALTER SCHEMA " + l.db + " RENAME TO aside; INSERT INTO aside.parent VALUES (6); ALTER SCHEMA aside RENAME TO " + l.db + "; INSERT INTO parent VALUES (7)")
	l.waitSkippingUntold(p, f)
	l.requireSameRows()
	l.onSource("DROP SCHEMA " + l.db + " CASCADE; CREATE SCHEMA " + l.db)
	p.wait()
	l.requireSameRows()
}

func TestPostgresInOtherEncodings(t *testing.T) {
	t.Parallel()
	for encoding, want := range map[string]string{"LATIN1": "é", "WIN1251": "й", "SQL_ASCII": ""} {
		t.Run(encoding, func(t *testing.T) {
			t.Parallel()
			l := newPostgresLab(t)
			must(t, l.postgres.Script(t.Context(), "", fmt.Sprintf("DROP DATABASE %s (FORCE); CREATE DATABASE %[1]s ENCODING '%s' LOCALE 'C' TEMPLATE template0", l.db, encoding)))
			l.onSource(strings.ReplaceAll(`CREATE SCHEMA @; CREATE TABLE @.t (id int PRIMARY KEY, s text); INSERT INTO @.t VALUES (1, E'\351');
				CREATE TABLE @.sound (id int PRIMARY KEY, s text); CREATE TABLE @.streamed (id int PRIMARY KEY, s text)`, "@", l.db))
			f := l.mysqlFeed()
			p := l.tailrace(nil, f)
			p.start()
			p.awaitState(f, "streamed", "replicating")
			p.awaitState(f, "sound", "replicating")
			l.onSource(strings.ReplaceAll(`INSERT INTO @.streamed VALUES (2, E'\351'); INSERT INTO @.sound VALUES (1, 'a')`, "@", l.db))
			l.awaitTargetRows("sound", 1)
			if want == "" {
				requireMentions(t, p.awaitError(f, l.db+".t"), "UTF")
				requireMentions(t, p.awaitError(f, l.db+".streamed"), "UTF")
				return
			}
			p.wait()
			l.requireRows("s FROM t", want)
			l.requireRows("s FROM streamed", want)
		})
	}
}

func TestClusterTakesOverAPostgresSlot(t *testing.T) {
	t.Parallel()
	b := newPostgresLab(t).openLedger(2000)
	f, cluster := b.mysqlFeed(), newFleet(t, sharedEtcd(t), b.tailrace, "a", "b")
	cluster.configure(b.top(nil), f)
	stopTrading := b.trade()
	cluster.start()
	for _, fault := range []clusterFault{{"freeze", (*node).freeze, (*node).thaw}, {"partition", (*node).cutOff, (*node).reconnect}, {"stop", (*node).stop, func(n *node) { n.start() }}} {
		owner := cluster.owner(f)
		successor := cluster.other(owner)
		fault.strike(owner)
		successor.awaitOwnership(f)
		successor.wait()
		fault.heal(owner)
		cluster.settle()
	}
	stopTrading()
	cluster.nodes[0].wait()
	b.requireSameRows()
}

func TestPostgresSecretsAppearNowhere(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	plant := func(script string) { l.onSource(strings.ReplaceAll(script, "$", secret)) }
	plant(`CREATE TABLE users (login text PRIMARY KEY, email text DEFAULT '$default', ssn text DEFAULT '$other', tags text[], large text, note text, f float8);
		ALTER TABLE users ALTER large SET STORAGE EXTERNAL; INSERT INTO users VALUES ('$1', '$e', '$s', '{$}', repeat('$', 400), 'in plain sight', 1)`)
	s := l.stakeOut(l.tailrace(nil), l.top(nil),
		l.rule("users", keys{"exclude": []string{"ssn"}, "mask": keys{"login": "hash", "email": "hash", "tags": nil, "large": keys{"keep-last": 2}}}))
	s.run("check").require(0)
	s.start("--log-level=debug")
	s.wait()
	plant(`INSERT INTO users (login) VALUES ('$2'); UPDATE users SET login = '$3', email = '$f' WHERE login = '$1'; DELETE FROM users WHERE login = '$2';
		ALTER TABLE users ALTER ssn SET DEFAULT '$again', ALTER email SET DEFAULT '$again', ADD age int DEFAULT 3; UPDATE users SET age = 4`)
	s.wait()
	l.requireRows("login, email, age, LENGTH(large) FROM users", fmt.Sprint(hashOf(secret+"3"), ",", hashOf(secret+"f"), ",4,", 400*len(secret)))
	s.run("verify", s.toMySQL.name).require(0)
	plant("UPDATE users SET f = 'NaN'")
	s.awaitState(s.toMySQL, "users", "failing")
	s.run("skip", s.toMySQL.name, l.db+".users").require(0)
	plant("ALTER TABLE users DROP ssn; ALTER TABLE users ADD ssn text DEFAULT '$added'; UPDATE users SET f = 2")
	s.wait()
	plant("ALTER TABLE users RENAME ssn TO tax_id; UPDATE users SET f = 3")
	s.awaitStopped("users", "`tax_id`")
	s.requireNoLeak()
}
