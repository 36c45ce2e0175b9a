package main

import (
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/progress"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

func TestChangefeedsBarFollowsWhatItWaitsFor(t *testing.T) {
	type counts = map[string]int
	for _, c := range []struct {
		tables   counts
		worstLag float64
		want     progress.Task
	}{
		{counts{"copying": 1, "replicating": 2}, 90, progress.Task{Name: "c", Note: "1 copying, 2 replicating; lag 3.0s"}},
		{counts{"queued": 150, "replicating": 50}, 3, progress.Task{Name: "c", Unit: "tables", Done: 50, Total: 200, Note: "150 queued, 50 replicating"}},
		{counts{"replicating": 3}, 90, progress.Task{Name: "c lag", Unit: "s", Done: 87, Total: 90}},
		{counts{"replicating": 3}, 3, progress.Task{Name: "c", Note: "3 replicating; lag 3.0s"}},
	} {
		if got := changefeedTask(engine.ChangefeedSummary{Name: "c", Running: true, Tables: c.tables, LagSeconds: 3}, c.worstLag); got != c.want {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
}
