package engine

import (
	"testing"
	"time"
)

func TestHistoryKeepsOneHourInOrder(t *testing.T) {
	m := NewMonitor(nil)
	const end = 3 * 3_600_000
	for at := int64(2000); at <= end; at += 2000 {
		m.record(Sample{Time: at})
	}
	if all, last := m.History(0), m.History(end-2000); len(all) != 1800 || len(last) != 1 || last[0].Time != end {
		t.Errorf("%d samples, which end with %v", len(all), last)
	}
	m.record(Sample{Time: end - 60_000})
	if all := m.History(0); len(all) != 1 {
		t.Errorf("%d samples after the clock was set back", len(all))
	}
}

func TestRatesLastThroughAChangefeedsRestart(t *testing.T) {
	before := Summary{Changefeeds: []ChangefeedSummary{{Name: "steady", RowsDelivered: 100}, {Name: "restarted", RowsDelivered: 900}, {Name: "removed", RowsCopied: 7}}}
	after := Summary{Changefeeds: []ChangefeedSummary{{Name: "steady", RowsDelivered: 120, LagSeconds: 3}, {Name: "restarted", RowsDelivered: 4, RowsCopied: 8, LagSeconds: 1}}}
	want := Sample{Time: 5, LagSeconds: 3, RowsDeliveredPerSecond: 12, RowsCopiedPerSecond: 4}
	if got := sampleOf(before, after, time.UnixMilli(5), 2*time.Second); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
