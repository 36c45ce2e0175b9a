package e2e

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const briefQuiet = "--quiet-period=200ms"

// awkwardObjects need their order, their sql_mode, their time zone and another delimiter.
const awkwardObjects = `
CREATE FUNCTION twice(n INT) RETURNS INT DETERMINISTIC RETURN 2 * n;
CREATE VIEW z_inner AS SELECT twice(id) n, 'é😀' s FROM t;
CREATE VIEW a_outer AS SELECT n FROM z_inner;
SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES', time_zone = '+03:00';
DELIMITER $$
CREATE PROCEDURE "odd; name"() BEGIN SELECT 'http://x\'; SELECT "id" FROM t; END$$
DELIMITER ;
CREATE TRIGGER a_second BEFORE INSERT ON t FOR EACH ROW SET NEW.n = NEW.n * 10;
CREATE TRIGGER z_first BEFORE INSERT ON t FOR EACH ROW PRECEDES a_second SET NEW.n = NEW.n + 1;
CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01 03:00:00' DO DELETE FROM t WHERE n < 0;
`

func (l *lab) objects(s *server) string {
	l.t.Helper()
	return strings.Join(s.column(l.t, fmt.Sprintf(`
		SELECT HEX(CONCAT_WS('|', routine_name, routine_definition, sql_mode, collation_connection)) FROM information_schema.routines WHERE routine_schema = '%[1]s'
		UNION ALL SELECT HEX(CONCAT_WS('|', table_name, view_definition)) FROM information_schema.views WHERE table_schema = '%[1]s'
		UNION ALL SELECT HEX(CONCAT_WS('|', trigger_name, action_order, action_statement, sql_mode)) FROM information_schema.triggers WHERE trigger_schema = '%[1]s'
		UNION ALL SELECT HEX(CONCAT_WS('|', event_name, starts, time_zone, event_definition)) FROM information_schema.events WHERE event_schema = '%[1]s'
		ORDER BY 1`, l.db)), "\n")
}

func TestCutover(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource(`CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT); CREATE TABLE idle (id INT PRIMARY KEY);
		INSERT INTO t VALUES (1, 0);` + awkwardObjects)
	p, f := l.withDocumentedGrants()
	p.command("cutover", "--no-objects").require(1, "is `tailrace run` running")
	p.start()
	p.wait()
	requireGoesOn := func() {
		t.Helper()
		l.onSource("UPDATE t SET n = n + 1")
		p.wait()
		if files, _ := filepath.Glob(filepath.Join(p.dir, "*.sql*")); len(files) > 0 {
			t.Fatalf("a cutover that did not happen left %v", files)
		}
		const n = "SELECT n FROM "
		if l.source.value(t, n+l.db+".t") != l.target.value(t, n+l.db+".t") {
			t.Fatal("the changefeed has stopped")
		}
	}

	p.command("cutover").require(1, "hides its triggers, routines, events, views", "SHOW_ROUTINE", "Nothing was changed")
	uri, err := url.Parse(p.sourceURI)
	must(t, err)
	l.onSource(fmt.Sprintf("GRANT SHOW VIEW, TRIGGER, EVENT ON %s.* TO %[2]s; GRANT SHOW_ROUTINE ON *.* TO %[2]s", l.db, uri.User.Username()))

	application := l.connect(l.source)
	stop := repeat(t, time.Millisecond, func() error { return execute(application, "UPDATE t SET n = n + 1") })
	p.command("cutover", "--quiet-period=500ms").require(1, "still being written to ("+l.db+".t)")
	stop()
	must(t, execute(application, "BEGIN; INSERT INTO idle VALUES (1)"))
	p.command("cutover", briefQuiet).require(1, "an open or prepared transaction")
	must(t, execute(application, "COMMIT"))
	p.command("cutover", "--quiet-period=1h", "--timeout=300ms").require(1, "repeat the command")
	requireGoesOn()

	l.onSource("BEGIN; INSERT INTO t VALUES (500, 0); ROLLBACK")
	done := p.command("cutover", briefQuiet).require(0).stdout
	requireMentions(t, done, "1 AUTO_INCREMENT counter raised", "7 objects", "the target keeps no binlog")
	l.requireEqual()
	for range 2 {
		must(t, l.target.Script(t.Context(), "", p.read(f.name+"-objects.sql")))
	}
	if want, got := l.objects(l.source), l.objects(l.target); want != got || strings.Count(got, "\n") != 6 {
		t.Errorf("the target's objects are\n%s\nand the source's\n%s", got, want)
	}
	l.onTarget("INSERT INTO t (n) VALUES (1)")
	if row := l.target.value(t, "SELECT CONCAT(id, ' ', n) FROM "+l.db+".t WHERE id > 1"); row != "501 20" {
		t.Errorf("the target's first own row is %s", row)
	}

	l.onSource(p.read(f.name+"-retire.sql") + "INSERT INTO idle VALUES (2)")
	p.kill()
	p.loseDataDir()
	p.catchUp()
	p.start()
	p.wait()
	if status := p.command("status").require(0).stdout; !strings.Contains(status, "was cut over") || strings.Contains(status, "error") {
		t.Errorf("the status is %s", status)
	}
	p.command("resume", f.name).require(1, "cut over")
	p.command("resync", f.name).require(1, "cut over")
	p.command("verify", "--repair").require(1)
	position := printedPosition(t, done, "source")
	requireMentions(t, p.command("cutover").require(0).stdout, "already cut over", position+"\n", "kept")
	requireMentions(t, p.read(f.name+"-objects.sql"), "z_first")
	if l.targetRows("idle") != 1 || l.targetRows("t") != 2 {
		t.Error("the changefeed wrote after its cutover")
	}
}

func TestCutoverRefusesATableThatCannotCatchUp(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	p, f := l.withDocumentedGrants()
	p.start()
	p.wait()
	p.command("pause", f.name).require(0)
	l.onSource("DELETE FROM t WHERE id = 1")
	p.command("cutover", "--no-objects", briefQuiet).require(1, "is paused")
	l.onTarget("DELETE FROM t WHERE id = 1")
	p.command("resume", f.name).require(0)
	p.command("cutover", "--no-objects", briefQuiet).require(1, "cannot catch up", "drift")
}

// Each kill comes a little later, until one comes too late.
func TestCutoverSurvivesKills(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)")
	p, f := l.withDocumentedGrants()
	for delay := 20 * time.Millisecond; ; delay += delay / 2 {
		p.start()
		p.wait()
		if strings.Contains(p.command("status").stdout, "cut over") {
			break
		}
		l.onSource("INSERT INTO t VALUES (), (); DELETE FROM t ORDER BY id DESC LIMIT 1")
		command, err := testenv.StartProcess(p.cmd("cutover", "--no-objects", "--quiet-period=10ms"))
		must(t, err)
		time.Sleep(delay)
		p.kill()
		command.Kill()
	}
	repeated := p.command("cutover", "--no-objects").require(0).stdout
	requireMentions(t, repeated, "already cut over")
	l.requireEqual()
	counter := "SHOW CREATE TABLE " + l.db + ".t"
	var name, want, got string
	must(t, l.source.DB.QueryRow(counter).Scan(&name, &want))
	must(t, l.target.DB.QueryRow(counter).Scan(&name, &got))
	if want != got {
		t.Errorf("the target has %s, and the source %s", got, want)
	}

	// Calling the cutover off loses no write that has come since.
	l.onSource("DELETE FROM t LIMIT 1")
	f.name = unique("again")
	p.reload(nil, f.with("start", printedPosition(t, repeated, "source")))
	p.wait()
	l.requireEqual()
}

func printedPosition(t *testing.T, output, side string) string {
	t.Helper()
	requireMentions(t, output, side+" position: ")
	_, rest, _ := strings.Cut(output, side+" position: ")
	position, _, _ := strings.Cut(rest, "\n")
	return position
}
