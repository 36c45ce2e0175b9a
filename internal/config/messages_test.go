package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

func loadFeed(t *testing.T, keys string) (*Changefeed, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tailrace.yaml")
	text := "sources: {s: {uri: 'mysql://u@127.0.0.1'}}\nchangefeeds:\n  f: {source: s, tables: ['db.*'], " + keys + "}\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := Load(path)
	if err != nil {
		return nil, err
	}
	return loaded.Changefeeds["f"], nil
}

func TestStartTakesStoredOffsets(t *testing.T) {
	const gtids = "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-23"
	for start, want := range map[string]string{
		`"0-1-5, 2-1-7"`: "0-1-5,2-1-7",
		`'{"file":"b.000002","pos":4000000157,"row":1,"event":2}'`:                        "within=b.000002:4000000157",
		`{"file": "b.000002", "pos": 157, "gtids": "` + gtids + `"}`:                      gtids,
		`'{"offsets":[{"partition":{"server":"p"},"offset":{"gtids":"` + gtids + `"}}]}'`: gtids,
		`'{"file":"b.000002","pos":157,"snapshot":"INITIAL","snapshot_completed":true}'`:  "within=b.000002:157",
	} {
		if feed, err := loadFeed(t, "sink: {uri: 'stdout:'}, start: "+start); err != nil || feed.Start != want {
			t.Errorf("%s: got %+v, %v", start, feed, err)
		}
	}
}

func TestMessagesAndOffsetsThatAreRefused(t *testing.T) {
	kafka := func(messages string) string {
		return "sink: {uri: 'kafka://127.0.0.1:9092', messages: {" + messages + "}}"
	}
	for keys, want := range map[string]string{
		kafka("transactions: true"):                         "consistency: transaction",
		kafka("name: 'a b'"):                                "letters, digits",
		kafka("heartbeat: 5"):                               "such as 30s",
		kafka("key-columns: db.t"):                          "db.table:column",
		kafka("key-columns: 'db.(:a'"):                      "regular expression",
		kafka("flatten-deletes: drop"):                      "flatten: true",
		kafka("flatten: true, flatten-fields: [lsn]"):       "has no field lsn",
		"sink: {uri: 'stdout:', messages: {flatten: on}}":   "would lose deletes",
		"sink: {uri: 'stdout:', messages: {heartbeat: 1s}}": "does not apply",
		`sink: {uri: 'stdout:'}, start: '{"file":"b.000002","pos":157,"snapshot":true}'`: "during a snapshot",
		`sink: {uri: 'stdout:'}, start: '{"offsets":[]}'`:                                "0 offsets",
		`sink: {uri: 'stdout:'}, start: '{"lsn":5}'`:                                     "needs gtids",
	} {
		if _, err := loadFeed(t, keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}

func TestKeyColumnsKeepTheirOrder(t *testing.T) {
	feed, err := loadFeed(t, "sink: {uri: 'kafka://127.0.0.1:9092', messages: {key-columns: 'db.other:a; (.*).T:b,a'}}")
	if err != nil {
		t.Fatal(err)
	}
	table := &change.Table{Name: change.Name{Schema: "db", Table: "t"}, Columns: []change.Column{{Name: "a"}, {Name: "ab"}, {Name: "b"}}}
	if key, _ := feed.Sink.Messages.KeyOf(table); !slices.Equal(key, []int{2, 0}) {
		t.Errorf("got %v", key)
	}
}
