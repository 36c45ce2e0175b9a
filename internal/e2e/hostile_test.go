package e2e

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// hostile are texts that would do something if they were taken for SQL, a path, a format, a log line or a label.
var hostile = []string{
	"a`; DROP TABLE canary; -- x",
	"b'); DROP TABLE canary; #\\",
	"../../../escaped",
	"c\nforged line\r\nforged\t1",
	"d\x1b[2J\x1b]0;escaped\a",
	`e",forged="{table}%s%n${HOME}*/`,
}

func quoted(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (l *lab) feedToBroker(broker *testenv.Kafka) feed {
	return l.feedTo("kafka://"+broker.Addr).withSink("schemas", false).withSink("partitions", 1)
}

// hostileSource is a source with a table for each text. The text is also its key's name, and a row's value.
type hostileSource struct {
	texts []string
	// forEach runs a statement for each text, which stands in for NAME and VALUE.
	forEach      func(statement string)
	tailrace     func(top keys, feeds ...feed) *tailrace
	requireEqual func()
}

func TestHostileNamesAndValuesStayData(t *testing.T) {
	t.Parallel()
	t.Run("mysql", func(t *testing.T) {
		t.Parallel()
		l := newLab(t)
		source := l.connect(l.source)
		forEach := func(statement string) {
			for _, text := range hostile {
				must(t, execute(source, strings.NewReplacer("NAME", quoted(text), "VALUE", fmt.Sprintf("_utf8mb4 X'%x'", text)).Replace(statement)))
			}
		}
		l.onSource("CREATE TABLE canary (id INT PRIMARY KEY); INSERT INTO canary VALUES (1)")
		forEach("CREATE TABLE NAME (NAME VARCHAR(99) PRIMARY KEY, v TEXT, KEY NAME (v(99))); INSERT INTO NAME SELECT VALUE, VALUE")
		testHostileTextsStayData(l, hostileSource{hostile, forEach, l.tailrace, l.requireEqual})
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		l := newPostgresLab(t)
		texts := append([]string{`f"; DROP TABLE canary; --`, `g$$ $1 ' \`}, hostile...)
		forEach := func(statement string) {
			for _, text := range texts {
				_, err := l.DB.Exec(strings.NewReplacer("NAME", pgx.Identifier{text}.Sanitize(), "VALUE", fmt.Sprintf(`convert_from('\x%x', 'UTF8')`, text)).Replace(statement))
				must(t, err)
			}
		}
		l.onSource("CREATE TABLE canary (id int PRIMARY KEY); INSERT INTO canary VALUES (1)")
		forEach("CREATE TABLE NAME (NAME varchar(99) PRIMARY KEY, v text); CREATE INDEX ON NAME (v); INSERT INTO NAME SELECT VALUE, VALUE")
		testHostileTextsStayData(l.lab, hostileSource{texts, forEach, l.tailrace, func() {
			l.requireSameRows("canary")
			for _, text := range texts {
				if got, want := l.rowsOf(l.target.DB, quoted(text)), l.rowsOf(l.DB, pgx.Identifier{text}.Sanitize()); !slices.Equal(got, want) {
					t.Fatalf("%q has %q in the target and %q in the source", text, got, want)
				}
			}
		}})
	})
}

func testHostileTextsStayData(l *lab, source hostileSource) {
	t, broker := l.t, sharedKafka(l.t)
	toMySQL, toKafka := l.mysqlFeed(), l.feedToBroker(broker)
	p := source.tailrace(nil, toMySQL, toKafka, l.feedTo("file:changes.jsonl"))
	p.start("--log-level=debug")
	p.wait()
	source.forEach("ALTER TABLE NAME ADD n INT; UPDATE NAME SET n = 1")
	p.wait()
	source.requireEqual()

	// The target's refusals quote names and values.
	target := l.connect(l.target)
	for _, text := range source.texts {
		must(t, execute(target, "ALTER TABLE "+quoted(text)+" ADD UNIQUE once (v(99))"))
	}
	source.forEach("INSERT INTO NAME SELECT 'second', VALUE, 2")
	for _, text := range source.texts {
		requireMentions(t, p.awaitError(toMySQL, l.db+"."+text), "Duplicate entry")
	}
	shown := map[string]string{"status": p.command("status").require(0).stdout, "wait": p.command("wait", "--timeout=200ms").require(1).stderr}
	for series := range p.metrics() {
		if strings.Contains(series, "forged=") || strings.HasPrefix(series, "forged") {
			t.Errorf("the metrics have the series %q", series)
		}
	}
	for _, text := range source.texts {
		must(t, execute(target, "ALTER TABLE "+quoted(text)+" DROP INDEX once"))
	}
	p.wait()
	source.requireEqual()

	shown["the log"] = p.log()
	for what, text := range shown {
		if requireMentions(t, text, "forged"); strings.ContainsAny(text, "\x1b\a\r") || regexp.MustCompile(`(?m)^\s*forged`).MatchString(text) {
			t.Errorf("%s passes on control characters:\n%.3000q", what, text)
		}
	}
	must(t, filepath.WalkDir(filepath.Dir(p.dir), func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(path, "escaped") || strings.Contains(path, "forged") {
			t.Errorf("a table has named the file %q", path)
		}
		return err
	}))
	lines := parseLines(t, p.read("changes.jsonl"))
	for _, text := range source.texts {
		topic := toKafka.name + "." + l.db + "." + regexp.MustCompile(`[^\w.-]`).ReplaceAllString(text, "_")
		for sink, events := range map[string][]event{"the file": lines, "its topic": readTopic(t, broker.Addr, topic, 1)} {
			ops := ""
			for _, e := range events {
				if e.Source.Table == text && e.After["v"] == text && e.After[text] != nil {
					ops += e.Op
				}
			}
			if ops != "ruc" {
				t.Errorf("%s has the operations %q for %q", sink, ops, text)
			}
		}
	}
}
