package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// obey runs those statements of a report that are for the source, and concern only the lab's database and user.
func (l *postgresLab) obey(report string) {
	l.t.Helper()
	for _, fix := range printedFix.FindAllStringSubmatch(report, -1) {
		if strings.Contains(strings.ToLower(fix[1]), "run on the source") && !strings.Contains(fix[2], "ALTER SYSTEM") {
			l.onSource(fix[2])
		}
	}
}

// leftBehind counts the database's slots and publications.
func (l *postgresLab) leftBehind() string {
	return l.sourceValue("SELECT (SELECT count(*) FROM pg_replication_slots WHERE database = current_database()) + (SELECT count(*) FROM pg_publication)")
}

func TestCheckOnPostgresPrintsFixesThatMend(t *testing.T) {
	onBothVersions(t, func(t *testing.T, server *testenv.Postgres) {
		l := newPostgresLabOn(t, server, sharedTarget(t))
		l.onSource(strings.ReplaceAll(`CREATE ROLE $user LOGIN; CREATE TABLE orders (id int PRIMARY KEY, total float8, twice int GENERATED ALWAYS AS (2 * id) STORED);
			CREATE TABLE keyless (n int); CREATE TABLE guarded (k text PRIMARY KEY); CREATE UNLOGGED TABLE fleeting (id int PRIMARY KEY);
			CREATE TABLE parted (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF parted DEFAULT;
			ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; CREATE VIEW recent AS SELECT 1; CREATE MATERIALIZED VIEW totals AS SELECT 1;
			CREATE FUNCTION same() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
			CREATE TRIGGER stamp BEFORE INSERT ON parted FOR EACH ROW EXECUTE FUNCTION same();
			INSERT INTO orders VALUES (1, 1); INSERT INTO keyless VALUES (1); INSERT INTO guarded VALUES ('a');
			INSERT INTO parted SELECT generate_series(1, 1234); ANALYZE`, "$user", l.db))
		top := l.top(keys{"uri": strings.Replace(l.uri(), "postgres@", l.db+"@", 1)})
		mysql := l.mysqlFeed().with("tables", []string{l.db + ".*", "!" + l.db + ".part", l.db + ".ordres"})
		p := l.tailrace(top, mysql, l.feedTo("stdout:").withSink("format", "canal-json"))

		report := p.command("check").stdoutOf(1)
		requireMentions(t, report, "PostgreSQL 1", "may not read the WAL", "may not create the publication", "keyless has no replica identity", "fleeting is unlogged",
			"may not read "+l.db+".orders", `Did you mean "`+l.db+`.orders"?`, "is carried as part of "+l.db+".parted", "all 5 tables", " 1234 ",
			"Views that are not carried: "+l.db+".recent", l.db+".totals", "Triggers that are not carried: "+l.db+".stamp\n", l.db+".same")
		var all string
		for try := 0; strings.Contains(report, "PROBLEM"); try++ {
			if all += report; try == 6 {
				t.Fatalf("the fixes have not mended:\n%s", report)
			}
			l.obey(report)
			report = p.command("check").stdout
		}
		requireMentions(t, all+report, "row-level security", "only its owner", "no form in canal-json", "keyless has no key", "such as NaN", "guarded.k as varchar(768)")
		if left := l.leftBehind(); left != "0" {
			t.Errorf("check has made %s slots and publications", left)
		}
		p.catchUp()
		l.onSource("UPDATE parted SET n = 1 WHERE id = 1; DELETE FROM keyless; DELETE FROM orders")
		p.catchUp()
		p.command("verify").require(0)
		report = p.command("check").stdoutOf(0)
		carried := l.target.value(t, "SELECT COUNT(*) FROM information_schema.columns WHERE column_name = 'twice' AND table_schema = ?", l.db) == "1"
		if requireMentions(t, report, "the slot "+l.db); carried == strings.Contains(report, "lacks the generated column") {
			t.Errorf("whether the generated column is carried is %t", carried)
		}
	})
}

func TestCheckOnPostgresFindsTablesThatAPublicationHarms(t *testing.T) {
	t.Parallel()
	l := newPostgresLab(t)
	l.onSource("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE scratch (n int); CREATE PUBLICATION mine FOR TABLES IN SCHEMA " + l.db)
	p := l.tailrace(l.top(keys{"publication": "mine"}), l.mysqlFeed().with("tables", []string{l.db + ".t"}))
	requireMentions(t, p.command("check").stdoutOf(0), "no changefeed needs", "scratch has no replica identity")
}

func TestCheckOnPostgresFindsWrongSettings(t *testing.T) {
	t.Parallel()
	server, err := testenv.StartPostgres(t.Context(), testenv.PostgresOptions{Settings: []string{"wal_level=replica", "max_replication_slots=1", "max_wal_senders=2"}})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	l := newPostgresLabOn(t, server, nil)
	l.onSource("CREATE TABLE t (id int PRIMARY KEY); SELECT pg_create_physical_replication_slot('taken')")
	sources := keys{
		"main": keys{"uri": l.uri()}, "named": keys{"uri": l.uri(), "slot": "taken"}, "wrong": keys{"uri": l.uri() + "x"},
		"down": keys{"uri": "postgres://postgres@" + freeAddr(t) + "/postgres"},
	}
	var feeds []feed
	for name := range sources {
		feeds = append(feeds, l.feedTo("file:"+name).with("source", name))
	}
	requireMentions(t, l.tailrace(keys{"sources": sources}, feeds...).command("check").stdoutOf(1),
		"ALTER SYSTEM SET wal_level = logical;", "max_replication_slots is 1, and none is free", "max_wal_senders is 2, which leaves 1",
		"the slot taken exists, but", "check the database in the source's uri", "cannot reach the source")
}

func TestVerifyOnPostgresFindsAndRepairsWhileWritesGoOn(t *testing.T) {
	onBothVersions(t, func(t *testing.T, server *testenv.Postgres) {
		l := newPostgresLabOn(t, server, sharedTarget(t))
		l.onSource(`CREATE TABLE busy (id int PRIMARY KEY, n numeric, large text); ALTER TABLE busy ALTER large SET STORAGE EXTERNAL;
			INSERT INTO busy SELECT n, 0.5, CASE WHEN n < 9 THEN repeat('a', 3000) END FROM generate_series(1, 3000) n;
			CREATE TABLE named (k uuid PRIMARY KEY, doc jsonb, f float8);
			INSERT INTO named SELECT md5(n::text)::uuid, '{"a": 1.50}', 'NaN' FROM generate_series(1, 1200) n;
			CREATE TABLE keyless (n int, s text); ALTER TABLE keyless REPLICA IDENTITY FULL; INSERT INTO keyless VALUES (1, 'a'), (1, 'a'), (-1, 'b');
			CREATE TABLE parted (at date, n int, PRIMARY KEY (at)) PARTITION BY RANGE (at); CREATE TABLE part PARTITION OF parted DEFAULT;
			CREATE TABLE heir () INHERITS (keyless); ALTER TABLE heir REPLICA IDENTITY FULL; INSERT INTO heir VALUES (9, 'c');
			CREATE TABLE heap (n int) PARTITION BY RANGE (n); CREATE TABLE pile PARTITION OF heap DEFAULT;
			ALTER TABLE heap REPLICA IDENTITY FULL; ALTER TABLE pile REPLICA IDENTITY FULL; INSERT INTO heap VALUES (1), (2);
			INSERT INTO parted VALUES ('2024-01-02', 1)`)
		p := l.tailrace(nil, l.withUnstorable(l.mysqlFeed(), "set-null"))
		p.start()
		p.wait()
		stop := repeat(t, time.Millisecond, func() error {
			_, err := l.DB.Exec(`UPDATE busy SET n = n + 1 WHERE id IN (1, 2, 2000); UPDATE busy SET id = -id WHERE abs(id) = 3;
				UPDATE ONLY keyless SET n = n - 1 WHERE n < 0; UPDATE heap SET n = n + 1`)
			return err
		})
		requireMentions(t, p.command("verify").stdoutOf(0), "named: equal, 1200 rows", "keyless: equal, 3 rows", "heap: equal, 2 rows", "parted: equal, 1 row")

		l.onTarget(`UPDATE busy SET large = 'b' WHERE id = 1; DELETE FROM busy WHERE id = 2999; UPDATE named SET doc = '{"a": 1.5}' ORDER BY k LIMIT 1;
			INSERT INTO named (k) VALUES ('no uuid'); DELETE FROM keyless WHERE n = 1 LIMIT 1; UPDATE parted SET n = NULL`)
		differences := []string{
			"id=1 differs in large", "id=2999 is missing", "differs in doc", `k="no uuid" is only in the target`, `n=1, s="a" is missing`, `at="2024-01-02" differs in n`,
		}
		report := p.command("verify").stdoutOf(1)
		if requireMentions(t, report, differences...); strings.Count(report, ": row ") != len(differences) {
			t.Error("verify has found other differences too")
		}
		requireMentions(t, p.command("verify", "--repair").stdoutOf(0), "busy: repaired", "named: repaired", "keyless: repaired", "parted: repaired")
		stop()
		p.wait()
		p.stop()
		p.command("verify").require(0, "as they stand")
		if large := l.target.value(t, "SELECT SUM(large = REPEAT('a', 3000)) FROM "+l.db+".busy"); large != "8" {
			t.Errorf("%s rows have their large value, want 8", large)
		}
		l.onTarget("ALTER TABLE parted MODIFY n BIGINT")
		requireMentions(t, p.command("verify").stdoutOf(1), "is int in the source, but bigint in the target")
	})
}

func TestTailOnPostgresLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	l := newPostgresLabOn(t, sharedPostgres(t), nil)
	l.onSource(`CREATE TABLE public.orders (id int PRIMARY KEY, paid bool, f float8, tags text[], large text); CREATE TABLE keyless (n int);
		ALTER TABLE orders ALTER large SET STORAGE EXTERNAL; INSERT INTO orders VALUES (9, false, 1, '{}', repeat('a', 3000))`)
	p := l.tailrace(nil)
	process := p.startTail(p.appendTo("stdout"), l.uri(), "orders")
	l.onSource(`INSERT INTO orders VALUES (1, true, 'NaN', '{a}', NULL); UPDATE orders SET f = 2 WHERE id = 9; UPDATE keyless SET n = 1;
		DELETE FROM orders WHERE id = 1; TRUNCATE orders`)
	until(t, "all is printed", func() bool { return strings.Contains(p.stdout(), "TRUNCATE") })
	must(t, process.Stop())
	requireSame(t, "the output", regexp.MustCompile(`(?m)^\S+  `).ReplaceAllString(p.stdout(), ""), strings.Join([]string{
		`INSERT  public.orders  id=1 paid=true f=NaN tags='["a"]' large=NULL`,
		`UPDATE  public.orders  id=9 paid=false f=2 tags='[]'`,
		`DELETE  public.orders  id=1`,
		"DDL     public.orders  TRUNCATE TABLE `public`.`orders`\n",
	}, "\n"))
	until(t, "the slot and the publication are gone", func() bool { return l.leftBehind() == "0" })
}

func TestInitOnPostgresWritesAFileThatWorks(t *testing.T) {
	t.Parallel()
	l := newPostgresLabOn(t, sharedPostgres(t), targetWith(testenv.MariaDB)(t))
	l.onSource(`CREATE TABLE t (k text PRIMARY KEY, doc jsonb); INSERT INTO t VALUES ('a', '{"b": 1.50}'), ('A', NULL), ('a ', '1')`)
	p := l.tailrace(nil)
	from := strings.Replace(l.uri(), "@", ":"+reader.password+"@", 1)
	requireMentions(t, p.command("init", "--force", "--from", from, "--to", l.target.uri()).stdoutOf(0), "carries 1 table", "export SOURCE_PASSWORD=", "tailrace run")
	requireMentions(t, p.read("tailrace.yaml"), `["`+l.db+`.*"]`, "/"+l.db+"\n", "utf8mb4_0900_bin: utf8mb4_nopad_bin")
	p.adopt("${SOURCE_PASSWORD}", reader.password, "${SINK_PASSWORD}", writer.password, "  main:\n", "  main:\n    slot: "+l.db+"\n")
	p.catchUp()
	requireMentions(t, p.command("verify").stdoutOf(0), "equal, 3 rows")
}

func TestCutoverFromPostgres(t *testing.T) {
	onBothVersions(t, func(t *testing.T, server *testenv.Postgres) {
		l := newPostgresLabOn(t, server, sharedTarget(t))
		l.onSource(`CREATE TABLE users (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, email text NOT NULL UNIQUE, token uuid DEFAULT gen_random_uuid(),
				joined timestamptz(3) NOT NULL DEFAULT now(), role text DEFAULT 'guest', "line
DROP TABLE users;" int DEFAULT length('a') CHECK ("line
DROP TABLE users;" > 0));
			CREATE TABLE orders (id bigserial PRIMARY KEY, owner int REFERENCES users ON DELETE CASCADE);
			CREATE VIEW recent AS SELECT 1; INSERT INTO users (email) VALUES ('a'); INSERT INTO orders (owner) VALUES (1);
			SELECT setval('users_id_seq', 500), setval('orders_id_seq', 70, false)`)
		f := l.mysqlFeed()
		p := l.tailrace(nil, f)
		p.start()
		p.wait()
		open, err := l.DB.Begin()
		must(t, err)
		_, err = open.Exec("INSERT INTO orders (id, owner) VALUES (2, 1)")
		must(t, err)
		p.command("cutover", briefQuiet).require(1, "an open or prepared transaction is writing to "+l.db+".orders")
		must(t, open.Commit())

		requireMentions(t, p.command("cutover", briefQuiet).stdoutOf(0), "2 AUTO_INCREMENT counters raised", "3 objects to translate", "tailrace teardown")
		p.command("verify").require(0)
		script := p.read(f.name + "-objects.sql")
		requireMentions(t, script, "recent: view", "CHECK", "length('a'")
		must(t, l.target.Script(t.Context(), "", script))
		l.onTarget("INSERT INTO users (email) VALUES ('A'); INSERT INTO orders (owner) VALUES (501); DELETE FROM users WHERE id = 1")
		l.requireTargetIDs("orders", "70")
		row := l.target.value(t, "SELECT CONCAT_WS(' ', id, role, ABS(TIMESTAMPDIFF(MINUTE, joined, UTC_TIMESTAMP())) < 9, token) FROM "+l.db+".users")
		if !regexp.MustCompile(`^501 guest 1 [\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$`).MatchString(row) {
			t.Errorf("the target's first own row is %s", row)
		}
		for _, refused := range []string{"INSERT INTO users (email) VALUES ('A')", "INSERT INTO users (email) VALUES (NULL)", "INSERT INTO orders (owner) VALUES (7)"} {
			if l.target.Script(t.Context(), l.db, refused) == nil {
				t.Errorf("the target takes %s", refused)
			}
		}
	})
}
