package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// unconfigured returns a folder without a configuration file.
func (l *lab) unconfigured() *tailrace {
	p := l.tailrace(nil)
	must(l.t, os.Remove(p.configFile()))
	return p
}

// adopt gives a file from init a free port, and its passwords. The environment is every test's, so they go in the file.
func (p *tailrace) adopt(passwords ...string) {
	text := strings.NewReplacer(passwords...).Replace(p.read("tailrace.yaml"))
	must(p.t, os.WriteFile(p.configFile(), []byte(text+"listen: "+p.listen+"\n"), 0o600))
}

func TestInitWritesAFileThatWorks(t *testing.T) {
	t.Parallel()
	l := newLabOn(t, sharedSource(t).newUser(t), targetWith(testenv.MariaDB)(t), unique("shop"))
	l.source.run(t, "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO $user; GRANT SELECT, LOCK TABLES ON "+l.db+".* TO $user")
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(9)); INSERT INTO t VALUES (1, 'é')")
	p := l.unconfigured()
	flags := []string{"--from", l.source.uri(), "--to", l.target.uri()}
	requireMentions(t, p.command("init", flags...).stdoutOf(0), "carries 1 table", "export SOURCE_PASSWORD=", "export SINK_PASSWORD=", "tailrace run")
	written := p.read("tailrace.yaml")
	t.Log(written)
	checkOutput(t, written)
	requireMentions(t, written, `["`+l.db+`.*"]`, "  "+l.db+":\n", "utf8mb4_0900_ai_ci: utf8mb4_uca1400_nopad_ai_ci")

	p.command("init", "--from", l.source.uri(), "--to", "stdout:").require(2, "exists", "--force")
	if p.read("tailrace.yaml") != written {
		t.Fatal("a second init changed the file")
	}
	p.command("run").require(2, "SOURCE_PASSWORD is not set")
	p.adopt("${SOURCE_PASSWORD}", reader.password, "${SINK_PASSWORD}", writer.password)
	p.catchUp()
	l.requireEqual()
}

func TestInitWithoutServersAndWithMistakes(t *testing.T) {
	t.Parallel()
	p := newLab(t).unconfigured()
	down := reader.uri(freeAddr(t))
	p.command("init", "--from", down).require(2, "--to")
	p.command("init", down, "stdout:").require(2, "only flags")
	p.command("init", "--from", down, "--to", "kafak://127.0.0.1").require(2, `did you mean "kafka"`)
	p.command("init", "--from", down, "--to", down+"/other").require(2, "keep their databases' names")
	p.command("init", "--from", strings.Replace(down, "@", "%@", 1), "--to", "stdout:").require(2, "%25")
	p.command("init", "--from", down, "--to", "stdout:", "--tables", "orders").require(2, "needs a database and a table")
	if p.read("tailrace.yaml") != "" {
		t.Fatal("a refused init left a file")
	}
	report := p.command("init", "--from", down+"/shop", "--to", "file:changes.jsonl", "--tables", "orders,!tmp_*").stdoutOf(0)
	requireMentions(t, report, "cannot reach the source", "tailrace check")
	requireMentions(t, p.read("tailrace.yaml"), `["shop.orders", "!shop.tmp_*"]`)
	p.command("init", "--force", "--from", down, "--to", "stdout:").require(0)
	requireMentions(t, p.read("tailrace.yaml"), `["*.*"]`)
}
