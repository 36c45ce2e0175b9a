package draft

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

func TestPasswordsMoveIntoAVariable(t *testing.T) {
	for uri, want := range map[string][2]string{
		"mysql://u:p%40ss:@/w@h:1":      {"mysql://u:${P}@h:1", "p@ss:@/w"},
		"mysql://u$:${not one}@h":       {"mysql://u$:${P}@h", "${not one}"},
		"kafka://${file:/u}:p@a:1,b:2":  {"kafka://${file:/u}:${P}@a:1,b:2", "p"},
		"mysql://u:${MINE}@h":           {"mysql://u:${MINE}@h"},
		"mysql://u:${file:${DIR}/pw}@h": {"mysql://u:${file:${DIR}/pw}@h"},
		"mysql://${file:/u}@[::1]:1":    {"mysql://${file:/u}@[::1]:1"},
		"file:///a:b@c":                 {"file:///a:b@c"},
	} {
		var file File
		if got, err := file.WithoutPassword("P", uri); err != nil || [2]string{got, file.Secrets["P"]} != want {
			t.Errorf("%s gives %s with %q, %v", uri, got, file.Secrets, err)
		}
	}
}

func TestOddNamesStayText(t *testing.T) {
	for _, odd := range []string{"a.b", "*", "${HOME}", "a`b\"c'", "x\n- y: #z", `\u0041`, "é\u2028\x7f", "no"} {
		file := File{Preamble: []string{odd}, SourceName: "no", FeedName: "007", Tables: []string{Pattern(change.Name{Schema: odd, Table: odd})}}
		file.Source.Set("uri", Template("mysql://u@h"), odd)
		file.Sink.Set("uri", Template("stdout:"), "")
		cfg, err := config.Parse("file", file.Text())
		if err != nil {
			t.Fatalf("%v in\n%s", err, file.Text())
		}
		if tables := cfg.Changefeeds["007"].Tables; !tables.Match(odd, odd) || tables.Match("other", "other") {
			t.Errorf("%q became %q", odd, tables.Patterns())
		}
	}
}
