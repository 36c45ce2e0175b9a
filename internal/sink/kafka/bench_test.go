//go:build unix

package kafka

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkWrite sends batches of sysbench's inserts to a topic of three partitions.
func BenchmarkWrite(b *testing.B) {
	table := &change.Table{Name: change.Name{Schema: "sb", Table: "sbtest1"}, Key: []int{0}, Columns: []change.Column{
		{Name: "id", Type: change.Int}, {Name: "k", Type: change.Int}, {Name: "c", Type: change.Char}, {Name: "pad", Type: change.Char},
	}}
	rows := make([]change.Row, 10_000)
	for i := range rows {
		after := image(i, strconv.Itoa(7*i)).AppendValue([]byte(strings.Repeat("7", 119))).AppendValue([]byte(strings.Repeat("7", 59)))
		rows[i] = change.Row{Table: table, Txn: txn, Op: change.Insert, After: after}
	}
	for _, c := range []struct {
		name   string
		adjust func(*config.Changefeed)
	}{
		{"plain", func(*config.Changefeed) {}},
		{"schemas", func(feed *config.Changefeed) { feed.Sink.Schemas = true }},
		{"exactly-once", func(feed *config.Changefeed) { *feed = *exactlyOnce(feed) }},
		{"zstd", func(feed *config.Changefeed) { feed.Sink.Compression = "zstd" }},
	} {
		b.Run(c.name, func(b *testing.B) {
			feed := newFeed(broker.Addr, 3)
			c.adjust(feed)
			s, _ := open(b, feed)
			must(b, write(b.Context(), s, rows...))
			b.ReportAllocs()
			start := cpuTime(b)
			for b.Loop() {
				must(b, write(b.Context(), s, rows...))
			}
			sent := float64(b.N * len(rows))
			b.ReportMetric(float64(cpuTime(b)-start)/sent, "cpu-ns/row")
			b.ReportMetric(sent/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
