package mysql

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func TestStagesKeepTheirStoredNumbers(t *testing.T) {
	if got := [...]stage{unbegun, renaming, renamed, replaying, finished}; got != [...]stage{0, 1, 2, 3, 4} {
		t.Errorf("DDL that an earlier release left unfinished would be misjudged: the stages are now %d", got)
	}
}

func TestBequestOfFormat1IsRead(t *testing.T) {
	const stored = `{"intents":[{"id":"ab","stage":3,"evidence":"cd"}],"connections":[{"id":7,"slot":"s"}]}`
	var got bequest
	err := json.Unmarshal([]byte(stored), &got)
	if want := (bequest{Intents: []intent{{"ab", replaying, "cd"}}, Connections: []runningDDL{{7, "s"}}}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestDeferredIndexesOfFormat1AreBuilt(t *testing.T) {
	const stored = "[{\"name\":\"z\",\"clause\":\"KEY `z` (`a`)\"},{\"name\":\"y\",\"clause\":\"KEY `y` (`b`,`a`)\"}]"
	f := newFixture(t)
	table := f.describe("t", "(id INT PRIMARY KEY, a INT, b INT, KEY z (a), KEY y (b, a))")
	f.must(f.sink.Prepare(f.ctx, table, sink.FirstCopy))
	f.want("SELECT indexes FROM tailrace.deferred_indexes WHERE schema_name = 'DB'", stored)

	f.exec("UPDATE tailrace.deferred_indexes SET indexes = '" + stored + "' WHERE schema_name = 'DB'")
	f.restart()
	f.must(f.sink.Complete(f.ctx, table))
	if got := f.showCreate("t"); got != string(table.Create) {
		t.Errorf("got %s\nwant %s", got, table.Create)
	}
}
