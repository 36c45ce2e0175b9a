package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
)

const sample = `# Café
sources:
  shop:
    uri: mysql://cdc:hunter2@db
changefeeds:
  reporting:
    source: shop
    tables: ["shop.*"]
    sink:
      uri: mysql://writer@127.0.0.1:3307
  events:
    source: shop
    tables: ["shop.*"]
    sink:
      uri: kafka://a,b:9093
`

func load(t testing.TB, text string) (*Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tailrace.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func mustLoad(t *testing.T, text string) *Config {
	t.Helper()
	config, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func edited(old, replacement string) string { return strings.Replace(sample, old, replacement, 1) }

func TestDefaults(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	tables := filter(t, "shop.*")
	equal(t, mustLoad(t, sample), &Config{
		DataDir: filepath.Join(dir, "tailrace-data"), Listen: "127.0.0.1:8300", MemoryQuota: 256 << 20, MaxPulls: 50, Workers: 16,
		Sources: map[string]*Source{
			"shop": {Name: "shop", URI: URI{Scheme: "mysql", User: "cdc", Password: NewSecret("hunter2"), Hosts: []string{"db:3306"}}},
		},
		Changefeeds: map[string]*Changefeed{
			"reporting": {Name: "reporting", Source: "shop", Tables: tables, Start: "snapshot", Consistency: "table", Sink: Sink{
				URI: URI{Scheme: "mysql", User: "writer", Hosts: []string{"127.0.0.1:3307"}}, ExistingRows: "refuse",
			}},
			"events": {Name: "events", Source: "shop", Tables: tables, Start: "snapshot", Consistency: "table", Sink: Sink{
				URI:      URI{Scheme: "kafka", Hosts: []string{"a:9092", "b:9093"}},
				Messages: Messages{Name: "events", ContextHeaders: true, SchemaChanges: true},
				Format:   "debezium", Schemas: true, Topic: "events.{schema}.{table}", Delivery: "at-least-once",
			}},
		},
	})
}

func TestEveryKeyIsRead(t *testing.T) {
	t.Setenv("WORKERS", "4")
	c := mustLoad(t, edited(":3307\n", `:3307
      existing-rows: merge
    start: now
    consistency: transaction
    split-txn: yes
`)+`      format: debezium
      schemas: false
      topic: all.{table}
      partitions: 3
      delivery: at-least-once
data-dir: /var/$${x}
listen: "localhost:9000"
memory-quota: 1.5GiB
disk-quota: 10G
max-pulls: "7"
workers: ${WORKERS}
`)
	reporting, events := c.Changefeeds["reporting"], c.Changefeeds["events"].Sink
	equal(t, []any{c.DataDir, c.Listen, c.MemoryQuota, c.DiskQuota, c.MaxPulls, c.Workers}, []any{"/var/${x}", "localhost:9000", int64(3 << 29), int64(10 << 30), 7, 4})
	equal(t, []any{reporting.Start, reporting.Consistency, reporting.SplitTxn, reporting.Sink.ExistingRows}, []any{"now", "transaction", true, "merge"})
	equal(t, []any{events.Schemas, events.Topic, events.Partitions}, []any{false, "all.{table}", 3})
}

func TestWaysOfSavingReadTheSame(t *testing.T) {
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, bom).NewEncoder().String(sample)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	want := mustLoad(t, sample)
	for name, text := range map[string]string{
		"byte order mark":     "\ufeff" + sample,
		"CRLF":                strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16LE":            utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":            utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16 without mark": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"Latin-1 comment":     edited("é", "\xe9"),
		"document markers":    "%YAML 1.2\n---\n" + sample + "...\n",
		"one pattern":         edited(`["shop.*"]`, "shop.*"),
		"block list":          edited(`["shop.*"]`, "\n    - shop.*"),
		"anchors": `
x-common: &common {source: &name shop, tables: ["shop.*"], sink: {uri: "stdout:"}}
x-other: &other {source: wrong}
sources: {shop: {uri: "mysql://cdc:hunter2@db"}}
changefeeds:
  reporting:
    sink: {uri: "mysql://writer@127.0.0.1:3307"}
    <<: [*common, *other]
  events:
    <<: *common
    source: *name
    sink: {uri: "kafka://a,b:9093"}
`,
	} {
		t.Run(name, func(t *testing.T) { equal(t, mustLoad(t, text), want) })
	}
}

func TestSizes(t *testing.T) {
	for _, size := range []string{"512MB", "512Mi", "512MiB", "512 mb", "512M", "0.5GiB", "524288k", "536870912"} {
		equal(t, mustLoad(t, sample+"memory-quota: "+size).MemoryQuota, 512<<20)
	}
}

func TestStartPositions(t *testing.T) {
	const uuid = "3E11FA47-71CA-11E1-9E33-C80AA9429562"
	for written, want := range map[string]string{
		"mysql-bin.000042:157":             "mysql-bin.000042:157",
		uuid + ":1-5:7:batch:1":            uuid + ":1-5:7:batch:1",
		uuid + `:1-5,\n` + uuid + ":9":     uuid + ":1-5," + uuid + ":9",
		uuid + ":1,\n      " + uuid + ":9": uuid + ":1," + uuid + ":9",
	} {
		equal(t, mustLoad(t, sample+"    start: "+written).Changefeeds["events"].Start, want)
	}
}

func TestProblems(t *testing.T) {
	t.Setenv("SHOP_PASSWORD", "hunter2")
	const kafka = "kafka://a,b:9093"
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"# nothing\n", 1, "the file is empty"},
		{sample + "memory_quota: 1G", 16, `unknown key "memory_quota" in the file; did you mean "memory-quota"?`},
		{edited("tables", "tabels"), 8, `did you mean "tables"?`},
		{sample + "    source: shop", 16, "already set on line 12"},
		{sample + "---\nworkers: 1", 17, "second YAML document"},
		{sample + "memory-quota: 256", 16, "at least 16MiB"},
		{sample + "memory-quota: 1,5G", 16, "not a size"},
		{sample + "memory-quota: 99999999999T", 16, "not a size"},
		{sample + "disk-quota: 10", 16, "at least 1MiB"},
		{sample + "workers: 0", 16, "from 1 to 1024"},
		{sample + "workers:", 16, "has no value"},
		{sample + "workers: [1]", 16, "takes one value"},
		{sample + "listen: 8300", 16, "like 127.0.0.1:8300"},
		{sample + "data-dir: ~/data", 16, "${HOME}"},
		{sample + "data-dir: caf\xe9", 16, "save the file as UTF-8"},
		{sample + "data-dir: ${A:-b}", 16, "malformed"},
		{sample + "cluster: {node: a}", 16, "etcd"},
		{sample + "    start: latest", 16, "snapshot, now"},
		{sample + "    consistency: transactions", 16, `did you mean "transaction"?`},
		{sample + "    split-txn: maybe", 16, "true or false"},
		{sample + "      topic: a.{db}", 16, "{schema}"},
		{sample + "      existing-rows: merge", 16, "does not apply to a kafka sink"},
		{edited(kafka, "stdout:") + "      topic: a", 16, "does not apply to a stdout sink"},
		{edited(":3307", ":3307\n      format: debezium"), 11, "does not apply to a mysql sink"},
		{edited("hunter2", "${SHOP_PASWORD}"), 4, "SHOP_PASWORD is not set; export it, or did you mean ${SHOP_PASSWORD}?"},
		{edited("mysql://cdc", "postgres://cdc"), 4, "a database is needed"},
		{edited("@db", "@db\n    slot: mine"), 5, "only to a PostgreSQL source"},
		{edited("mysql://cdc", "kafka://cdc"), 4, "mysql, postgres"},
		{edited("@db", "@db?tls=true"), 4, "TLS has the key tls"},
		{edited("@db", "@db\n    tls: {ca: absent.pem}"), 5, "the ca file cannot be read"},
		{edited("@db", "@db\n    tls: {ca: config.go}"), 5, "holds no certificate"},
		{edited("@db", "@db\n    tls: {cert: c.pem}"), 5, "cert and key go together"},
		{edited("@db", "@db\n    tls: {verify: ca}"), 5, "add ca"},
		{edited("@db", "@db\n    tls: {verify: none, ca: c.pem}"), 5, "would ignore ca"},
		{edited("@db", "@db\n    tls: preferred"), 5, "use true or false"},
		{edited("@db", "@db\n    tls:"), 5, "has no value"},
		{edited(kafka, "mysql://u@h\n      collations: {utf8mb4_bin: latin1_bin}"), 16, "another character set"},
		{edited(kafka, "mysql://u@h\n      collations: {utf8mb4_bin: \"utf8mb4_x; y\"}"), 16, "not the full name"},
		{edited(kafka, "mysql://u@h\n      collations: {utf8_a: utf8_b, utf8mb3_b: utf8_c}"), 16, "itself mapped"},
		{edited("@db", "@db?user=a@b"), 4, "parameters after ?"},
		{edited("@db", "@db/shop"), 4, "name databases in tables"},
		{edited("@db", "@db:99999"), 4, "port"},
		{edited("@db", "@a,b"), 4, "one host"},
		{edited(kafka, "file://out/x"), 15, "absolute path"},
		{edited("source: shop", "source: shpo"), 7, `no source is named "shpo"; did you mean "shop"?`},
		{edited("    source: shop\n", ""), 6, "reporting has no source"},
		{edited("reporting", "a b"), 6, "1 to 64 letters"},
		{edited("reporting", strings.Repeat("a", 65)), 6, "1 to 64 letters"},
		{edited(`"shop.*"`, ""), 8, "no pattern includes"},
		{edited(`"shop.*"`, "shop"), 8, `"db.*"`},
		{edited(`"shop.*"`, "mysql.user"), 8, "never carried"},
		{edited(`["shop.*"]`, "*.*"), 8, "put quotes around"},
		{edited(`["shop.*"]`, "[shop.*, !shop.tmp]"), 8, "put quotes around"},
		{edited(`["shop.*"]`, "\n      - shop.*\n      - !shop.tmp"), 10, "put quotes around"},
		{edited("    source", "\tsource"), 7, "not tabs"},
		{edited("source: shop", "source:\u00a0shop"), 7, "non-breaking"},
		{"```yaml\n" + sample + "```", 1, "Markdown fence"},
	} {
		_, err := load(t, c.text)
		at := fmt.Sprintf("tailrace.yaml:%d: ", c.line)
		if err == nil || !strings.Contains(err.Error(), at) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("want one problem, with %q and %q; got %v", at, c.want, err)
		}
	}
}

func TestAllProblemsAreReportedInOrder(t *testing.T) {
	_, err := load(t, edited("@db", "@")+"      partitions: many\nworkers: -1\nlisen: x\n")
	var lines []string
	for problem := range strings.SplitSeq(fmt.Sprint(err), "\n") {
		_, rest, _ := strings.Cut(problem, ".yaml:")
		line, _, _ := strings.Cut(rest, ":")
		lines = append(lines, line)
	}
	equal(t, lines, []string{"4", "16", "17", "18"})
}

func TestTwoChangefeedsCannotShareAFile(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.Symlink(".", "link"); err != nil {
		t.Fatal(err)
	}
	text := strings.NewReplacer("mysql://writer@127.0.0.1:3307", "file://"+dir+"/out", "kafka://a,b:9093", "file:link/out").Replace(sample)
	if _, err := load(t, text); !strings.Contains(fmt.Sprint(err), "reporting and events write the same file") {
		t.Errorf("got %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(sample)
	f.Add("a: &a {<<: *a, ? b : !!str c}\nsources: |\n  x\n")
	f.Fuzz(func(t *testing.T, text string) {
		// For each key of a map, the parser copies the list of those that follow.
		keys := uint64(strings.Count(text, ":"))
		defer allocation.Watch(t, len(text), 8*keys*min(keys, maxKeysInMap))()
		if config, err := load(t, text); (config == nil) == (err == nil) {
			t.Errorf("got %v and %v, want one of them", config, err)
		}
	})
}

func TestCopyThrottles(t *testing.T) {
	source := mustLoad(t, edited("@db\n", "@db\n    copy-rows-per-second: 5000\n    copy-connections: 2\n")).Sources["shop"]
	equal(t, [2]int{source.CopyRowsPerSecond, source.CopyConnections}, [2]int{5000, 2})
	_, err := load(t, edited("@db\n", "@db\n    copy-connections: -1\n"))
	equal(t, strings.HasSuffix(fmt.Sprint(err), `:5: copy-connections: "-1" is not valid; use a whole number from 0 to 1024`), true)
}
