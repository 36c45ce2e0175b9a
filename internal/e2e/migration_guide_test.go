package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

var shellBlock = regexp.MustCompile("(?s)\n```sh\n(.*?)```")

// guide runs the commands of a page, section by section, in one shell.
type guide struct {
	t        *testing.T
	dir      string
	sections []string // those with commands that have yet to run
	shell    *testenv.Process
	input    io.Writer
}

// openGuide starts the shell. The setup stands in for the page's first block.
func openGuide(t *testing.T, page, setup string) *guide {
	text, err := os.ReadFile(page)
	must(t, err)
	g := &guide{t: t, dir: t.TempDir()}
	for section := range strings.SplitSeq(string(text), "\n## ") {
		if shellBlock.MatchString(section) {
			g.sections = append(g.sections, section)
		}
	}
	g.sections = g.sections[1:]
	output, err := os.Create(filepath.Join(g.dir, "shell.log"))
	must(t, err)
	defer output.Close()
	cmd := exec.Command("bash")
	cmd.Dir, cmd.Stdout, cmd.Stderr = g.dir, output, output
	input, err := cmd.StdinPipe()
	must(t, err)
	g.shell, err = testenv.StartProcess(cmd)
	must(t, err)
	t.Cleanup(func() {
		_ = input.Close() // the shell may have ended already
		select {
		case <-g.shell.Exited():
		case <-time.After(time.Second):
			g.shell.Kill()
		}
		logs := g.read("shell.log") + g.read("forward.log") + g.read("back.log")
		if checkOutput(t, logs); t.Failed() {
			t.Log(logs)
		}
	})
	g.input = input
	_, err = io.WriteString(input, "set -eu -o pipefail; trap 'kill $(jobs -p) 2> /dev/null' EXIT\n"+setup+"\n")
	must(t, err)
	return g
}

func (g *guide) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(g.dir, name)) // a failure may come before it is written
	return string(text)
}

// follow runs the next section, which must have the heading.
func (g *guide) follow(heading string) {
	g.t.Helper()
	if len(g.sections) == 0 || !strings.HasPrefix(g.sections[0], heading+"\n") {
		g.t.Fatalf("the page's next commands are not under %q", heading)
	}
	var commands strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(g.sections[0], -1) {
		commands.WriteString(block[1])
	}
	g.sections = g.sections[1:]
	_, err := fmt.Fprintf(g.input, "{\n%s} < /dev/null\necho 'done: %s'\n", &commands, heading)
	must(g.t, err)
	until(g.t, heading+" is done", func() bool {
		select {
		case <-g.shell.Exited():
			g.t.Fatalf("a command under %q failed", heading)
		default:
		}
		return strings.Contains(g.read("shell.log"), "done: "+heading+"\n")
	})
}

// clientFunction returns a shell function that runs the mysql client as root.
func clientFunction(name string, s *server) string {
	cmd := s.Command("mysql", "--comments", "--binary-mode")
	words := []string{"env", "-i"}
	for _, variable := range cmd.Env {
		if strings.HasPrefix(variable, "MYSQL_") || strings.HasPrefix(variable, "LD_") {
			words = append(words, variable)
		}
	}
	words = append(append(words, cmd.Path), cmd.Args[1:]...)
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return name + "() { " + strings.Join(words, " ") + "; }\n"
}

const guideShop = `
CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, total INT);
CREATE TABLE audit (placed INT);
CREATE TABLE sales (id INT PRIMARY KEY, orders INT); INSERT INTO sales VALUES (1, 0);
CREATE VIEW big AS SELECT * FROM orders WHERE total > 5;
CREATE PROCEDURE place() INSERT INTO orders (total) VALUES (7);
DELIMITER $$
CREATE TRIGGER counted AFTER INSERT ON orders FOR EACH ROW BEGIN INSERT INTO audit VALUES (NEW.id); UPDATE sales SET orders = orders + 1; END$$
DELIMITER ;
CREATE EVENT tidy ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DO DELETE FROM orders WHERE total = 0;
`

func TestMigrationGuide(t *testing.T) {
	t.Parallel()
	testMigrationGuide(t)
}

// testMigrationGuide starts the new server with the flags.
func testMigrationGuide(t *testing.T, flags ...string) {
	nobody := account{"nobody", "none", "USAGE"}
	old := ownServer(t, testenv.SourceOptions(), nobody)
	fresh := ownServer(t, testenv.MySQLOptions{Flags: append(flags, "--default-time-zone=+05:30")}, nobody)
	l := newLabOn(t, old, fresh, "shop")
	l.onSource(guideShop)
	program, err := binary()
	must(t, err)
	bin := t.TempDir()
	must(t, os.Symlink(program, filepath.Join(bin, "tailrace")))
	g := openGuide(t, "../../docs/migration.md", clientFunction("old", old)+clientFunction("new", fresh)+fmt.Sprintf(
		"export PATH='%s':$PATH CDC_PASSWORD=%s WRITER_PASSWORD=%s; OLD=%s NEW=%s LISTEN=%s",
		bin, reader.password, writer.password, old.addr(), fresh.addr(), freeAddr(t)))

	// The application's last order on each server is cancelled, so its number is known only to the counter.
	placed, cancelled := 0, 0
	runApplication := func(s *server) (stop func()) {
		conn := l.connect(s)
		stopOrders := repeat(t, 2*time.Millisecond, func() error { placed++; return execute(conn, "CALL place()") })
		return func() {
			stopOrders()
			must(t, execute(conn, "CALL place(); DELETE FROM orders ORDER BY id DESC LIMIT 1"))
			placed, cancelled = placed+1, cancelled+1
		}
	}
	stop := runApplication(old)
	g.follow("Create the users")
	g.follow("Copy and follow")
	l.onTarget("INSERT INTO audit VALUES (-1)")
	g.follow("Compare")
	requireMentions(t, g.read("shell.log"), "row placed=-1 is only in the target (repaired)")
	stop()
	g.follow("Cut over")
	l.requireEqual()

	stop = runApplication(fresh)
	until(t, "the new server has taken orders", func() bool {
		return l.targetRows("orders") > 3+len(old.column(t, "SELECT id FROM shop.orders"))
	})
	g.follow("Keep a way back")
	stop()
	g.follow("Go back")
	l.requireEqual()
	if log := g.read("back.log"); strings.Contains(log, "copied") || len(g.sections) > 0 {
		t.Errorf("the way back copied tables, or the page has %d more sections", len(g.sections))
	}

	runApplication(old)()
	want := fmt.Sprintf("%d %[1]d %[1]d %d", placed, placed-cancelled)
	got := old.value(t, `SELECT CONCAT_WS(' ', COUNT(*), COUNT(DISTINCT placed), (SELECT orders FROM shop.sales), (SELECT COUNT(*) FROM shop.big)) FROM shop.audit`)
	if events := old.value(t, "SELECT COUNT(*) FROM information_schema.events"); got != want || events != "1" {
		t.Errorf("audit rows, their distinct numbers, the count of sales and orders are %s, want %s; there are %s events", got, want, events)
	}
}
