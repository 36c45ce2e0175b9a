package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// newUser returns the same server as seen by a user without any grant.
func (s *server) newUser(t *testing.T) *server {
	t.Helper()
	a := account{user: unique("user"), password: s.account.password}
	s.run(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", a.user, a.password))
	return &server{s.MySQL, a}
}

// run executes statements as root, in which $user stands for Tailrace's account.
func (s *server) run(t *testing.T, statements string) {
	t.Helper()
	must(t, s.Script(t.Context(), "", strings.ReplaceAll(statements, "$user", s.account.user)))
}

var printedFix = regexp.MustCompile(`(?m)^  (.*):\n((?:    .*\n)+)`)

// obey runs the statements of a report where it says to, and returns its settings as YAML.
func (l *lab) obey(report string) (settings keys) {
	l.t.Helper()
	settings = keys{}
	for _, fix := range printedFix.FindAllStringSubmatch(report, -1) {
		switch remedy := strings.ToLower(fix[1]); {
		case strings.Contains(remedy, "run on the source"):
			l.source.run(l.t, fix[2])
		case strings.Contains(remedy, "run on the target"):
			l.target.run(l.t, fix[2])
		case strings.HasPrefix(remedy, "set "):
			var some keys
			must(l.t, yaml.Unmarshal([]byte(fix[2]), &some))
			settings = merged(settings, some)
		}
	}
	return settings
}

func requireOmits(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Fatalf("%q is in:\n%s", part, text)
		}
	}
}

// checkUnchanged is `check`, which must leave the servers' binlogs as they are.
func (l *lab) checkUnchanged(p *tailrace, status int) string {
	l.t.Helper()
	logs := func() (all string) {
		for _, s := range []*server{l.source, l.target} {
			listing, err := s.Command("mysql", "--execute=SHOW BINARY LOGS").Output()
			must(l.t, err)
			all += string(listing)
		}
		return all
	}
	before := logs()
	report := p.command("check").stdoutOf(status)
	if after := logs(); after != before {
		l.t.Fatalf("check took the binlogs from\n%s\nto\n%s", before, after)
	}
	return report
}

func (o outcome) stdoutOf(status int) string {
	o.t.Helper()
	o.t.Logf("%s:\n%s%s", o.verb, o.stdout, o.stderr)
	return o.require(status).stdout
}

const awkwardShop = `
	CREATE TABLE regions (id INT PRIMARY KEY);
	CREATE TABLE customers (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES regions (id) ON DELETE CASCADE);
	CREATE TABLE t_orders (id INT PRIMARY KEY, note LONGTEXT, FOREIGN KEY (id) REFERENCES customers (id) ON DELETE CASCADE);
	CREATE TABLE t_keyless (n INT); CREATE TABLE t_full (id INT PRIMARY KEY); CREATE TABLE t_unlike (id INT PRIMARY KEY, n INT);
	CREATE TABLE t_viewed (id INT PRIMARY KEY); CREATE TABLE t_watched (id INT PRIMARY KEY);
	INSERT INTO regions VALUES (1); INSERT INTO customers VALUES (1); INSERT INTO t_orders VALUES (1, 'x');
	INSERT INTO t_keyless VALUES (1), (1); INSERT INTO t_watched VALUES (1);
	CREATE VIEW recent AS SELECT 1; CREATE PROCEDURE tidy() DO 1; CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DISABLE DO DO 1;
	CREATE TRIGGER stamp BEFORE INSERT ON t_orders FOR EACH ROW SET NEW.note = 'y'`

const awkwardTarget = `
	CREATE TABLE t_full (id INT PRIMARY KEY); INSERT INTO t_full VALUES (7); CREATE TABLE t_unlike (id INT PRIMARY KEY);
	CREATE VIEW t_viewed AS SELECT 1; CREATE TABLE t_watched (id INT PRIMARY KEY);
	CREATE TRIGGER bend BEFORE INSERT ON t_watched FOR EACH ROW SET NEW.id = -NEW.id`

// Each of a MySQL and a MariaDB server is the other's target in turn.
func TestCheckOnMySQLAndMariaDB(t *testing.T) { testCheck(t, "8.4") }

func testCheck(t *testing.T, version string) {
	t.Parallel()
	const unlogged = "--binlog-ignore-db=unlogged"
	mySQL, mariaDB := sourceWith(version, unlogged)(t), sourceWith(testenv.MariaDB, unlogged)(t)
	for name, pair := range map[string][2]*server{"MySQL to MariaDB": {mySQL, mariaDB}, "MariaDB to MySQL": {mariaDB, mySQL}} {
		newLab := func(t *testing.T) *lab { return newLabOn(t, pair[0].newUser(t), pair[1].newUser(t), unique("my_shop")) }
		t.Run(name+"/printed fixes mend", func(t *testing.T) { testPrintedFixesMend(t, newLab(t)) })
		t.Run(name+"/roles and wildcards", func(t *testing.T) { testRolesAndWildcards(t, newLab(t), pair[0] == mariaDB) })
		t.Run(name+"/unlogged database", func(t *testing.T) { testUnloggedDatabase(t, newLabOn(t, pair[0], pair[1], unique("db"))) })
		t.Run(name+"/own source", func(t *testing.T) {
			testSinkIntoItsOwnSource(t, newLabOn(t, pair[0], pair[0].newUser(t), unique("db")))
		})
	}
}

func testPrintedFixesMend(t *testing.T, l *lab) {
	l.onSource(awkwardShop)
	l.prepareTarget(strings.Replace(awkwardTarget, "CREATE TABLE", "ALTER DATABASE COLLATE utf8mb4_bin; CREATE TABLE", 1))
	l.source.run(t, "SET GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL, GLOBAL binlog_expire_logs_seconds = 3600")
	l.target.run(t, "SET GLOBAL max_allowed_packet = 16777216, GLOBAL read_only = ON")
	f := l.mysqlFeed().with("tables", []string{l.db + ".t_*"})
	p := l.tailrace(nil, f)

	report := l.checkUnchanged(p, 1)
	requireMentions(t, report, "binlog_format is MIXED", "binlog_row_image is MINIMAL", "kept for only 1h;", "REPLICATION SLAVE and REPLICATION CLIENT",
		"lacks SELECT on "+l.db, "read-only", "lacks all grants on "+l.db+" and all grants on tailrace")
	l.obey(report)

	// With just the documented grants, all the rest shows at once.
	report = l.checkUnchanged(p, 1)
	requireOmits(t, report, "binlog_", "read-only", "user lacks", "stamp")
	requireMentions(t, report, "all 6 tables", "Views that are not carried: "+l.db+".recent", "triggers, routines and events are never carried",
		l.db+".t_keyless has no key", fmt.Sprintf("cascade into %[1]s.t_orders from %[1]s.customers and %[1]s.regions", l.db),
		l.db+".t_full already holds rows", "lacks the column `n`", l.db+".t_viewed is a view", "triggers on "+l.db+".t_watched", "max_allowed_packet of 16777216")
	settings := l.obey(report)
	f = f.with("tables", settings["tables"])
	if collations, ok := settings["collations"]; ok {
		f = f.withSink("collations", collations)
	}
	p.configure(nil, f)
	l.onTarget("DROP TABLE t_full, t_watched") // they would keep the default collation that they were made with

	report = l.checkUnchanged(p, 0)
	requireMentions(t, report, "no problems, no warnings", l.db+".stamp", l.db+".tidy", l.db+".nightly")
	requireOmits(t, report, "NOTE")
	p.catchUp()
	l.requireEqual()
	requireMentions(t, l.checkUnchanged(p, 0), "no problems, no warnings") // the rows in the target are now its own
}

func testRolesAndWildcards(t *testing.T, l *lab, fromMariaDB bool) {
	l.onSource("ALTER DATABASE COLLATE utf8mb4_bin; CREATE TABLE keyless (n INT); INSERT INTO keyless VALUES (1)")
	grantByRole := func(s *server, grants string) {
		s.run(t, fmt.Sprintf("CREATE ROLE $user_inner, $user_outer; GRANT $user_inner TO $user_outer; GRANT $user_outer TO $user; %s", grants))
	}
	grantByRole(l.source, "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO $user_outer; GRANT SELECT ON `my\\_sh%`.* TO $user_inner")
	grantByRole(l.target, "GRANT ALL ON `tail%`.* TO $user_inner; GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP ON `my%`.* TO $user")
	p := l.tailrace(nil, l.mysqlFeed())
	requireMentions(t, l.checkUnchanged(p, 1), "REPLICATION SLAVE", "all grants on tailrace", "SET DEFAULT ROLE")

	for s, isMariaDB := range map[*server]bool{l.source: fromMariaDB, l.target: !fromMariaDB} {
		s.run(t, "SET DEFAULT ROLE $user_outer "+map[bool]string{true: "FOR", false: "TO"}[isMariaDB]+" $user")
	}
	report := l.checkUnchanged(p, 1)
	need := "needs LOCK TABLES, to copy " + l.db + ".keyless"
	if strings.HasPrefix(l.source.value(t, "SELECT @@version"), "8.0.") {
		need = "needs LOCK TABLES on the server, which otherwise hides the definition of " + l.db
	}
	requireMentions(t, report, need, "lacks ALTER, INDEX, REFERENCES, TRIGGER on "+l.db+"\n")
	requireOmits(t, report, "REPLICATION", "lacks SELECT", "SET DEFAULT ROLE")
	// The new grants hide those with wildcards, and must make up for them. The table stays keyless, to need its lock.
	l.obey(regexp.MustCompile(`ALTER TABLE.*`).ReplaceAllString(report, "DO 0;"))
	l.checkUnchanged(p, 0)
	p.catchUp()
	l.requireEqual()
}

func testUnloggedDatabase(t *testing.T, l *lab) {
	l.source.run(t, "CREATE DATABASE unlogged; CREATE TABLE unlogged.t (id INT PRIMARY KEY)")
	l.dropAfterTest("unlogged")
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	f := l.feedTo("stdout:").with("tables", []string{l.db + ".*", "unlogged.*"})
	p := l.tailrace(nil, f)
	requireMentions(t, l.checkUnchanged(p, 1), "leaves unlogged out of its binlog", "binlog-ignore-db")
	p.start()
	requireMentions(t, p.awaitError(f, "unlogged.t"), "out of its binlog")
	until(t, "the other table is copied", func() bool { return strings.Contains(p.stdout(), `"after":{"id":1}`) })
}

func testSinkIntoItsOwnSource(t *testing.T, l *lab) {
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	l.target.run(t, "GRANT "+writer.grants+" ON *.* TO $user")
	f := l.mysqlFeed().withSink("existing-rows", "empty")
	p := l.tailrace(nil, f)
	requireMentions(t, l.checkUnchanged(p, 1), "the source's own server")
	p.command("run").require(2, "the source's own server")

	// What could not be seen at the start is seen before the first write.
	l.target.run(t, "ALTER USER $user ACCOUNT LOCK")
	p.start()
	until(t, "it runs", func() bool { return strings.Contains(p.command("status").stdout, "locked") })
	l.target.run(t, "ALTER USER $user ACCOUNT UNLOCK")
	until(t, "it refuses", func() bool { return strings.Contains(p.command("status").stdout, "the source's own server") })
	l.requireTargetIDs("t", "1")
}

func TestCheckFindsLoopsThroughReplication(t *testing.T) { testLoopThroughReplication(t, "8.4") }

func testLoopThroughReplication(t *testing.T, version string) {
	t.Parallel()
	primary, replica := sourceWith(version)(t), sourceWith(version)(t)
	l := newLabOn(t, replica, primary.newUser(t), unique("db"))
	l.onSource("ALTER DATABASE COLLATE utf8mb4_bin; CREATE TABLE t (id INT PRIMARY KEY)")
	l.target.run(t, "GRANT "+writer.grants+" ON *.* TO $user; CREATE DATABASE "+l.db+"; CREATE TABLE "+l.db+".t (id INT PRIMARY KEY)")
	forth := l.mysqlFeed()
	p := l.tailrace(nil, forth)
	l.checkUnchanged(p, 0)

	both := keys{"sources": keys{"main": keys{"uri": replica.uri()}, "other": keys{"uri": primary.uri()}}}
	p.configure(both, forth, l.feedTo(replica.uri()).with("source", "other"))
	p.command("run").require(2, l.db+".t from the sink back to the source")
	p.configure(nil, forth, l.mysqlFeed())
	requireMentions(t, l.checkUnchanged(p, 1), "writes "+l.db+".t in the same target")

	p.configure(nil, forth)
	const follow = "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root'; START REPLICA IO_THREAD"
	if version == testenv.MariaDB {
		replica.run(t, fmt.Sprintf("SET GLOBAL gtid_slave_pos = '0-%d-1'; CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %[1]d, MASTER_USER = 'root'; START SLAVE IO_THREAD", primary.Port))
		report := p.command("check").stdoutOf(0)
		requireMentions(t, report, "may be a replica")
		l.obey(report)
	} else {
		replica.run(t, fmt.Sprintf(follow, primary.Port))
	}
	until(t, "check sees the channel", func() bool { return strings.Contains(p.command("check").stdout, "the source is a replica of the sink") })
	p.command("run").require(2, "the source is a replica of the sink")
	replica.run(t, "STOP REPLICA")
	l.checkUnchanged(p, 0)
}

func TestCheckReportsAllThatIsOutOfReach(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE orders (id INT PRIMARY KEY); CREATE VIEW v AS SELECT 1; CREATE TABLE item (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES orders (id) ON DELETE CASCADE)")
	closed := freeAddr(t)
	blocker := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(blocker, nil, 0o600))
	sources := keys{"main": keys{"uri": l.source.uri()}, "noLog": keys{"uri": l.target.uri()}}
	p := l.tailrace(keys{"sources": sources},
		l.feedTo(writer.uri(closed)), l.feedTo("kafka://"+closed), l.feedTo("file://"+blocker+"/changes.jsonl"),
		l.feedTo(strings.Replace(l.target.uri(), "@", "-wrong@", 1)).with("start", "binlog.999999:4"), l.feedTo("stdout:").with("source", "noLog"),
		l.feedTo("stdout:").with("tables", []string{l.db + ".ordres", l.db + ".v", "!" + l.db + ".Orders", "!" + l.db + ".tmp_*"}))
	requireMentions(t, p.command("check").stdoutOf(1), "cannot reach the target", "firewall", "cannot connect to kafka://", blocker+" is not a folder", "Access denied",
		"keeps no binlog", "cannot be read from start", `Did you mean "`+l.db+`.orders"?`, `Did you mean "!`+l.db+`.orders"?`,
		"matches only views", "excludes nothing", "cascade into "+l.db+".item", "KiB")
}

func TestRunStartsPastProblemsAndSilentServers(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1); CREATE TABLE occupied (id INT PRIMARY KEY)")
	l.prepareTarget("CREATE TABLE occupied (id INT PRIMARY KEY); INSERT INTO occupied VALUES (1)")
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0") // accepts, and never answers
	must(t, err)
	defer silent.Close()
	p := l.tailrace(nil, l.mysqlFeed(), l.feedTo(writer.uri(silent.Addr().String())))
	p.start()
	until(t, "the sound table is copied", func() bool { return l.targetRows("t") == 1 })
	beforeStart, _, _ := strings.Cut(p.log(), "running  {")
	requireMentions(t, beforeStart, "did not answer", l.db+".occupied already holds rows", "TRUNCATE TABLE")
	p.stop()
}

func TestCheckReadsRetentionOfRDS(t *testing.T) {
	t.Parallel()
	l := newLabWithOwnSource(t)
	// The table and the procedure stand in for those that Amazon installs.
	l.source.run(t, `CREATE TABLE mysql.rds_configuration (name VARCHAR(100), value VARCHAR(100));
		INSERT INTO mysql.rds_configuration VALUES ('binlog retention hours', NULL);
		CREATE PROCEDURE mysql.rds_set_configuration(n TEXT, v INT) UPDATE mysql.rds_configuration SET value = v WHERE name = n`)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY)")
	p := l.tailrace(nil, l.feedTo("stdout:"))
	report := p.command("check").stdoutOf(0)
	requireMentions(t, report, "on Amazon RDS the binlog is kept for only minutes")
	l.obey(report)
	requireMentions(t, p.command("check").stdoutOf(0), "no warnings")
}
