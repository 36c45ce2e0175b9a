package mysqlddl

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

type script struct {
	name       string
	statements []string
}

// readScripts reads testdata, where "-- case NAME" begins a script and a line's last semicolon ends a statement.
func readScripts(t testing.TB) []script { return readScriptsIn(t, "testdata") }

func readScriptsIn(t testing.TB, folder string) (scripts []script) {
	paths, err := filepath.Glob(folder + "/*.sql")
	must(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		for _, section := range strings.Split(string(text), "\n-- case ")[1:] {
			name, body, _ := strings.Cut(section, "\n")
			scripts = append(scripts, script{name, strings.Split(strings.TrimSuffix(body, ";\n"), ";\n")})
		}
	}
	if len(scripts) == 0 {
		t.Fatal("no script in testdata")
	}
	return scripts
}

func TestScriptsAgainstServer(t *testing.T) {
	for _, s := range readScripts(t) {
		t.Run(s.name, func(t *testing.T) {
			f := newFollower(t)
			for _, statement := range s.statements {
				f.run(statement)
			}
		})
	}
}

func TestClientCharsetsAgainstServer(t *testing.T) {
	// The second bytes of these CJK characters are a backslash and a backquote.
	for charset, word := range map[string]string{
		"latin1": "\xE9\x80", "cp1251": "\xE4\xE0", "sjis": "\x83\x60\x95\x5C", "gbk": "\x81\x60\x95\x5C", "big5": "\xA4\x60\xB3\x5C",
		"euckr": "\xB0\xA1", "gb18030": "\x81\x30\x84\x36\x95\x5C", "binary": "é", "utf8mb3": "é",
	} {
		t.Run(charset, func(t *testing.T) {
			f := newFollower(t)
			f.run("SET NAMES " + charset)
			for _, statement := range []string{
				"CREATE TABLE `t@` (`c@` ENUM('@', 'b') COMMENT '@', KEY (`c@`))",
				"ALTER TABLE `t@` ADD `d@` SET('@') NOT NULL DEFAULT '@'",
				"CREATE TABLE `s@` SELECT * FROM `t@`",
				"RENAME TABLE `t@` TO `u@`",
				"DROP TABLE `u@`",
				"SET sql_generate_invisible_primary_key = ON",
				"CREATE TABLE `g@` (`c@` ENUM('@'))",
			} {
				f.run(strings.ReplaceAll(statement, "@", word))
			}
		})
	}
}

// The text and settings that are passed on must make the same table again.
func TestServerTextReplays(t *testing.T) {
	f := newFollower(t)
	f.run("SET NAMES latin1, sql_mode = 'NO_BACKSLASH_ESCAPES'")
	f.run("CREATE TABLE t (`\xE9` ENUM('\xFC\\') COMMENT ' START TRANSACTION') COLLATE latin1_bin SELECT 1 AS n")
	ddl, want := f.carried[len(f.carried)-1], f.describe(change.Name{Schema: "tracked", Table: "t"})
	if bytes.Count(ddl.Statement, []byte("START TRANSACTION")) != 1 || ddl.Session.SQLMode != 0 {
		t.Fatalf("got %s under sql_mode %d", ddl.Statement, ddl.Session.SQLMode)
	}
	charset, _, _ := CollationByID(ddl.Session.ClientCollation)
	f.run("DROP TABLE t")
	f.run("SET NAMES " + charset + ", sql_mode = ''")
	f.run(string(ddl.Statement))
	if diff := differences(t, f.describe(want.Name), want); diff != "" {
		t.Error(diff)
	}
}
