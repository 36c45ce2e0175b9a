package pgfit_test

import (
	"context"
	"encoding/binary"
	"math"
	"testing"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/pgfit"
	"github.com/tailrace-cdc/tailrace/internal/sink/routes"
)

// recorder is a sink that keeps the last rows that it was given.
type recorder struct {
	sink.Sink
	sink.Writer
	rows []change.Row
}

func (r *recorder) Begin(sink.Group) sink.Writer { return r }

func (r *recorder) Write(_ context.Context, batch *change.Batch) error {
	r.rows = batch.Rows
	return nil
}

func TestRoutedTableFollowsTheRuleForItsSourceName(t *testing.T) {
	cfg, err := config.Parse("test.yaml", []byte(`
sources: {main: {uri: "postgres://user@127.0.0.1/db"}}
changefeeds:
  feed:
    source: main
    tables: ["*.*"]
    sink: {uri: "mysql://user@127.0.0.1"}
    rules:
      - {tables: ["lenient.*"], unstorable: set-null}
      - {tables: ["lenient.leaving"], to: strict.leaving}
      - {tables: ["strict.coming"], to: lenient.coming}
`))
	if err != nil {
		t.Fatal(err)
	}
	feed, target := cfg.Changefeeds["feed"], new(recorder)
	layers := routes.Wrap(pgfit.Wrap(target, feed), routes.Of(feed), zap.NewNop())
	writeNaN := func(name change.Name) error {
		table := &change.Table{Name: name, Columns: []change.Column{{Name: "x", Type: change.Double, Origin: &change.ColumnOrigin{Type: "float8"}}}}
		image := change.Image{}.AppendValue(binary.LittleEndian.AppendUint64(nil, math.Float64bits(math.NaN())))
		batch := &change.Batch{Rows: []change.Row{{Table: table, Op: change.Insert, After: image}}, Acknowledge: func() {}}
		return layers.Begin(sink.Group{}).Write(t.Context(), batch)
	}
	if err := writeNaN(change.Name{Schema: "strict", Table: "coming"}); err == nil {
		t.Errorf("a table with no such rule was given %q", target.rows[0].After.Values(nil))
	}
	if err := writeNaN(change.Name{Schema: "lenient", Table: "leaving"}); err != nil {
		t.Errorf("a table under set-null was stopped: %v", err)
	} else if got := target.rows[0].After.Values(nil)[0]; got != nil {
		t.Errorf("a table under set-null was given %q", got)
	}
}
