package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// secondSource is a source that Tailrace may also write to.
var secondSource = shareServer(testenv.SourceOptions(), account{reader.user, reader.password, reader.grants + ", " + writer.grants})

// rule returns one for the lab's tables that fit a pattern.
func (l *lab) rule(pattern string, settings keys) keys {
	return merged(keys{"tables": []string{l.db + "." + pattern}}, settings)
}

func (f feed) withRules(rules ...keys) feed { return f.with("rules", rules) }

// elsewhere returns a lab of the same servers for a database that Tailrace is to create.
func (l *lab) elsewhere() *lab {
	other := &lab{l.t, l.source, l.target, unique("routed")}
	l.dropAfterTest(other.db)
	return other
}

// rowsOf returns the rows of a query such as "a, b FROM t", sorted, with commas between their values.
func (l *lab) rowsOf(s *server, query string) []string {
	l.t.Helper()
	columns, from, _ := strings.Cut(query, " FROM ")
	values := "IFNULL(" + strings.ReplaceAll(columns, ", ", ", '-'), IFNULL(") + ", '-')"
	return slices.Sorted(slices.Values(s.column(l.t, "SELECT CONCAT_WS(',', "+values+") FROM "+l.db+"."+from)))
}

// requireRows asks the target. Rows are separated by spaces, and NULL is a dash.
func (l *lab) requireRows(query, want string) {
	l.t.Helper()
	if got := strings.Join(l.rowsOf(l.target, query), " "); got != want {
		l.t.Fatalf("the target has %q for %s, want %q", got, query, want)
	}
}

func (l *lab) requireTargetTables(want ...string) {
	l.t.Helper()
	if got := l.target.tables(l.t, l.db); !slices.Equal(got, want) {
		l.t.Fatalf("the target has the tables %v in %s, want %v", got, l.db, want)
	}
}

const family = `CREATE TABLE parent (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(9), CHECK (name <> ''));
	CREATE TABLE child (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
	INSERT INTO parent VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO child VALUES (1, 1), (2, 2), (3, 3);`

// growFamily names tables in every way that DDL can.
func (l *lab) growFamily() {
	l.t.Helper()
	l.onSource(fmt.Sprintf(`DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 20 WHERE id = 2;
		CREATE TABLE %[1]s.toy (id INT PRIMARY KEY, owner INT COMMENT 'REFERENCES child', CONSTRAINT owns FOREIGN KEY (owner) REFERENCES child (id) ON DELETE CASCADE);
		INSERT INTO toy VALUES (1, 2), (2, 3); DELETE FROM parent WHERE id = 3;
		CREATE TABLE spare LIKE parent; CREATE INDEX named ON spare (name); INSERT INTO spare VALUES (7, 'x');
		CREATE TABLE picked AS SELECT id FROM parent; TRUNCATE picked; CREATE TABLE gone (n INT); DROP TABLE gone;
		ALTER TABLE child DROP FOREIGN KEY child_ibfk_1; ALTER TABLE child ADD FOREIGN KEY (up) REFERENCES parent (id) ON DELETE SET NULL;
		ALTER TABLE parent DROP CHECK parent_chk_1, ADD size INT AS (LENGTH(parent.name)) VIRTUAL INVISIBLE;
		RENAME TABLE spare TO swap, picked TO spare, swap TO picked; ALTER TABLE toy RENAME TO game;
		INSERT INTO picked VALUES (8, 'y'); DELETE FROM parent WHERE id = 20; INSERT INTO parent VALUES (50, 'z'); DELETE FROM parent;
		INSERT INTO parent VALUES (4, 'd')`, l.db))
}

func (l *lab) requireGrownFamily(prefix string) {
	l.t.Helper()
	l.requireTargetTables(prefix+"child", prefix+"game", prefix+"parent", prefix+"picked", prefix+"spare")
	l.requireRows("id, up FROM "+prefix+"child", "2,-")
	l.requireRows("id, owner FROM "+prefix+"game", "1,2")
	l.requireRows("id, name FROM "+prefix+"picked", "7,x 8,y")
	l.requireRows("id FROM "+prefix+"spare", "")
}

func TestRoutesRenameTablesInRowsDDLAndForeignKeys(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	to := l.elsewhere()
	l.onSource(family)
	f := l.mysqlFeed().withRules(l.rule("*", keys{"to": to.db + ".my_{table}"}))
	p := l.tailrace(nil, f)
	p.command("check").require(0)
	p.start()
	p.wait()
	to.requireRows("id, up FROM my_child", "1,1 2,2 3,3")
	l.growFamily()
	p.wait()
	to.requireGrownFamily("my_")
	if made := l.target.column(t, "SHOW DATABASES LIKE '"+l.db+"'"); made != nil {
		t.Errorf("the target has the source's database too")
	}
	p.command("verify").require(0, "5 tables")

	to.onTarget("UPDATE my_picked SET name = 'wrong' WHERE id = 7")
	requireMentions(t, p.command("verify", "--repair").require(0).stdout, l.db+".picked: row id=7 differs in name (repaired)")
	p.kill()
	p.loseDataDir()
	p.command("check").require(0)
	p.start()
	l.onSource("INSERT INTO spare VALUES (1)")
	p.wait()
	to.requireRows("id FROM my_spare", "1")

	p.command("cutover", briefQuiet, "--no-objects").require(0)
	to.onTarget("INSERT INTO my_parent (name) VALUES ('new')")
	to.requireRows("id FROM my_parent", "4 51")
}

func TestRoutesWithinOneServer(t *testing.T) {
	t.Parallel()
	s := secondSource(t)
	l := newLabOn(t, s, s, unique("db"))
	to := l.elsewhere()
	l.onSource(family)
	f := l.mysqlFeed()
	p := l.tailrace(nil, f.withRules(l.rule("*", keys{"to": l.db + ".{table}_copy"})))
	p.command("run").require(2, "the source's own server", "names that the changefeed's tables do not match")

	// The copy of a child must not refer to the application's own parent.
	l.onSource("CREATE TABLE plain (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES parent (id))")
	p.configure(nil, l.only(f, "plain").withRules(l.rule("plain", keys{"to": to.db + ".plain"})))
	requireMentions(t, p.command("check").require(1).stdout, "would refer to "+l.db+".parent itself")
	l.onSource("DROP TABLE plain")

	routed := f.withRules(l.rule("*", keys{"to": to.db + ".{table}"}))
	p.configure(nil, routed)
	p.command("check").require(0)
	p.start()
	p.wait()
	l.growFamily()
	p.wait()
	to.requireGrownFamily("")
	l.requireGrownFamily("")
	p.command("verify").require(0, "5 tables")

	// The target remembers that it is the source, so a reload cannot make a loop.
	p.reload(nil, f.withRules(l.rule("*", keys{"to": to.db + ".{table}", "tables": []string{l.db + ".*", "!" + l.db + ".late"}})))
	l.onSource("CREATE TABLE late (id INT PRIMARY KEY); INSERT INTO late VALUES (1)")
	requireMentions(t, p.awaitError(f, l.db+".late"), "which the changefeed reads")
	p.reload(nil, f)
	until(t, "it refuses", func() bool { return strings.Contains(p.status(f).Error, "the source's own server") })
	l.requireRows("id FROM late", "1")
}

func TestAChangedRouteCopiesItsTableAgain(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)")
	f := l.mysqlFeed()
	p := l.tailrace(nil, f)
	p.start()
	p.wait()

	l.onTarget("CREATE TABLE theirs (id INT PRIMARY KEY); INSERT INTO theirs VALUES (9); INSERT INTO b VALUES (7)")
	p.reload(nil, f.withRules(l.rule("a", keys{"to": l.db + ".theirs"})))
	requireMentions(t, p.awaitError(f, l.db+".a"), "already holds rows")
	p.reload(nil, f.withRules(l.rule("a", keys{"to": l.db + ".b"})))
	until(t, "the clash shows", func() bool { return strings.Contains(p.reports(f)["a"].Error, "would both be "+l.db+".b") })
	requireMentions(t, p.command("check").require(1).stdout, "would both be")

	p.reload(nil, f.withRules(l.rule("a", keys{"to": l.db + ".moved"})))
	l.onSource("INSERT INTO a VALUES (3)")
	p.wait()
	l.requireRows("id FROM moved", "1 3")
	l.requireRows("id FROM a", "1")
	l.requireRows("id FROM theirs", "9")
	l.requireRows("id FROM b", "2 7")

	l.onTarget("DROP TABLE a")
	p.reload(nil, f)
	p.wait()
	l.requireRows("id FROM a", "1 3")
}

func TestAChildStopsIfOnlyItsParentIsRoutedAnew(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(family)
	f := l.mysqlFeed()
	p := l.tailrace(nil, f)
	p.start()
	p.wait()
	p.reload(nil, f.withRules(l.rule("parent", keys{"to": l.db + ".elder"})))
	p.awaitErrorWith(f, "child", "to "+l.db+".elder")
	l.onTarget("ALTER TABLE child DROP FOREIGN KEY child_ibfk_1; ALTER TABLE child ADD FOREIGN KEY (up) REFERENCES elder (id) ON DELETE CASCADE ON UPDATE CASCADE")
	l.onSource("DELETE FROM parent WHERE id = 1")
	p.wait()
	l.requireRows("id FROM child", "2 3")
}

// statementsIn returns the DDL in a file of Canal's messages.
func statementsIn(t *testing.T, text string) (statements []string) {
	t.Helper()
	for _, message := range canalLines(t, text) {
		if message["isDdl"] == true {
			statements = append(statements, message["sql"].(string))
		}
	}
	return statements
}

func TestRoutesRenameMessages(t *testing.T) {
	t.Parallel()
	broker := sharedKafka(t)
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	rule := l.rule("*", keys{"to": "report.my_{table}"})
	toKafka := l.feedTo("kafka://"+broker.Addr).withSink("schemas", false).withSink("partitions", 1).withSink("delivery", "exactly-once").withRules(rule)
	p := l.tailrace(nil, toKafka, l.feedTo("file:canal.jsonl").withSink("format", "canal-json").withRules(rule))
	p.catchUp()
	l.onSource(`INSERT INTO t VALUES (2); CREATE TABLE u (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id));
		RENAME TABLE u TO v; INSERT INTO v VALUES (2); DROP TABLE v`)
	p.catchUp()

	for table, want := range map[string]string{"my_t": "r my_t 1,c my_t 2,", "my_v": "c my_v 2,"} {
		got := ""
		for _, e := range readTopic(t, broker.Addr, toKafka.name+".report."+table, 1) {
			got += fmt.Sprintf("%s %s %v,", e.Op, e.Source.Table, e.After["id"])
		}
		if got != want {
			t.Errorf("the topic of %s has %q, want %q", table, got, want)
		}
	}
	lines := p.read("canal.jsonl")
	want := []string{
		"CREATE TABLE `report`.`my_u` (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES `report`.`my_t` (id))",
		"RENAME TABLE `report`.`my_u` TO `report`.`my_v`", "DROP TABLE `report`.`my_v`",
	}
	if got := statementsIn(t, lines); !slices.Equal(got, want) || strings.Contains(lines, l.db) {
		t.Errorf("the file has the statements %q, want %q, and no word of %s:\n%s", got, want, l.db, lines)
	}
}
