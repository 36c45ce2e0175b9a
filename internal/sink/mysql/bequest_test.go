package mysql

import (
	"fmt"
	"testing"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// heir returns another changefeed on the same tables.
func (f *fixture) heir() sink.Sink {
	feed := f.feed
	feed.Name += "-heir"
	feed.Sink.URI.Hosts = []string{serverAddress()}
	s, err := New(&feed, 4, zap.NewNop())
	f.must(err)
	f.Cleanup(func() { f.must(s.Close()) })
	_, err = s.Load(f.ctx)
	f.must(err)
	return s
}

// bequeath fences the fixture's sink, and returns what that leaves.
func (f *fixture) bequeath() (sink.Stored, string) {
	for {
		stored, err := f.sink.Load(f.ctx)
		f.must(err)
		unfinished, err := f.sink.(sink.Bequeather).Unfinished(f.ctx)
		if err == nil {
			return stored, unfinished
		}
		f.wantError(err, "may still be running")
	}
}

func TestDDLCutShortTakesEffectOnceInAnotherChangefeed(t *testing.T) {
	for _, name := range []string{"swap like tables", "swap like columns"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, test := newFixture(t), fragileStatements()[name]
			f.exec("CREATE DATABASE DB; " + test.once)
			heir, relay, bequests := f.heir(), f.throughRelay(), 0
			for requests, successes := 1, 0; successes < 3; requests++ {
				f.exec(test.each + "; DELETE FROM tailrace.intents WHERE changefeed = 'DB'")
				schema := test.change(f)
				relay.cutAfter(requests)
				if f.apply(schema) == nil {
					successes++
				}
				relay.cutAfter(0)
				stored, unfinished := f.bequeath()
				if len(stored.Checkpoints) == 0 || stored.Checkpoints[0].Position != change.SourcePosition(fmt.Sprint(f.position)) {
					if schema.Unfinished = []string{unfinished}; unfinished != "" {
						bequests++
					}
					f.must(heir.Apply(f.ctx, schema, f.checkpoints(&change.Table{Name: f.name("a")})))
				}
				f.want(test.query, test.want)
			}
			if bequests == 0 {
				t.Error("no cut left a statement unfinished")
			}
		})
	}
}

func TestAnotherChangefeedWaitsForAnAlterThatIsStillRunning(t *testing.T) {
	f := newFixture(t)
	heir := f.heir()
	schema := f.abandonAlter((*testenv.Proxy).HalfClose) // the server never hears that its client is gone
	_, unfinished := f.bequeath()
	checkpoints := f.checkpoints(&change.Table{Name: f.name("a")})

	schema.Unfinished = []string{unfinished, ""}
	f.wantError(heir.Apply(f.ctx, schema, checkpoints), "some of its tables", "resync")
	schema.Unfinished = []string{unfinished}
	f.must(heir.Apply(f.ctx, schema, checkpoints))
	f.want("SELECT INDEX_NAME FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = 'DB'", "v")
}
