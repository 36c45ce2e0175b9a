package main

import (
	"context"
	"time"
)

// job is one row of the table.
type job struct {
	name string
	// workload is nil for a job that loads its own data.
	workload *workload
	prepare  prepare
}

// prepare runs when the source holds the workload's rows, but not yet its backlog.
type prepare func(ctx context.Context, s *stage, name string) (measure, error)

// measure runs the contenders, and fails unless their results pass the job's check against the source.
type measure func(ctx context.Context) (result, error)

// allJobs holds every size and goal. docs/performance.md repeats the sizes.
func allJobs(n scale) []job {
	fourTables := sysbenchWriteOnly(4, n.of(60_000), n.of(25_000))
	fourToCopy := sysbenchRows(4, n.of(125_000))
	// Without a server to wait for, contenders need a longer backlog to be timed well.
	longBacklog := sysbenchWriteOnly(4, n.of(60_000), n.of(75_000))
	tpcb := pgbench{branches: n.of(4), transactions: n.of(60_000)}
	return []job{
		{"apply-sysbench-4", fourTables, apply{speedup: 5}.prepare},
		{"apply-transaction", fourTables, apply{speedup: 2, consistency: "transaction"}.prepare},
		{"apply-distant", fourTables, apply{speedup: 2, roundTrip: 2 * time.Millisecond}.prepare},
		{"apply-sysbench-1", sysbenchWriteOnly(1, n.of(240_000), n.of(25_000)), apply{speedup: 5}.prepare},
		{"apply-inserts", insertsOnly(n.of(30_000)), apply{speedup: 2}.prepare},
		{"apply-hot-rows", hotRows(n.of(40_000)), apply{speedup: 2}.prepare},
		{"apply-unique-key", uniqueKey(n.of(50_000), n.of(20_000)), apply{speedup: 2}.prepare},
		{"apply-wide-json", wideJSON(n.of(10_000), n.of(12_000)), apply{speedup: 2}.prepare},
		{"apply-many-tables", manyTables(n.of(1000), n.of(20_000)), apply{speedup: 2}.prepare},

		{"copy-4-tables", fourToCopy, firstCopy{speedup: 1.7}.prepare},
		{"kafka-copy-schemas", fourToCopy, intoKafka{firstCopy: true, schemas: true}.prepare},
		{"kafka-copy-plain", fourToCopy, intoKafka{firstCopy: true}.prepare},
		{"copy-1-table", sysbenchRows(1, n.of(500_000)), firstCopy{speedup: 1.7}.prepare},

		{"json-file", longBacklog, intoFile{speedup: 3}.prepare},
		{"kafka-backlog-schemas", longBacklog, intoKafka{schemas: true}.prepare},
		{"kafka-backlog-plain", longBacklog, intoKafka{}.prepare},

		{"pgbench-apply", nil, tpcb.job(tpcb.apply)},
		{"pgbench-kafka", nil, tpcb.job(tpcb.intoKafka)},

		{"lag-at-rest", nil, lag{perSecond: 20, duration: n.ofTime(5 * time.Second), percentile: 50, limitMillis: 10}.prepare},
		{"lag-under-load", nil, lag{perSecond: 1000, duration: n.ofTime(10 * time.Second), percentile: 99, limitMillis: 100}.prepare},
		{"idle", sysbenchRows(4, 1000), idle{duration: n.ofTime(10 * time.Second), limitPercent: 1}.prepare},

		{"growth-backlog", nil, growth{bulkChanges, n.of(100_000), applyBacklog}.prepare},
		{"growth-rows", nil, growth{func(rows int) *workload { return sysbenchRows(1, rows) }, n.of(100_000), copyTables}.prepare},
		{"growth-tables", nil, growth{func(tables int) *workload { return sysbenchRows(tables, 100) }, n.of(100), copyTables}.prepare},
	}
}

func debeziumGoals(ours, peer usage) []goal {
	return []goal{
		faster(ours, peer, 3),
		{"CPU", ours.microsPerRow(ours.cpu) / peer.microsPerRow(peer.cpu), 0.1, "×", atMost},
		{"memory", float64(ours.peak) / float64(peer.peak), 0.2, "×", atMost},
	}
}

// growthGoals judges a run against one with a growthFactor-th of the work.
func growthGoals(small, large usage) []goal {
	return []goal{
		{"time", large.elapsed.Seconds() / small.elapsed.Seconds(), growthFactor + 1, "×", atMost},
		{"memory", mebibytes(max(small.peak, large.peak)), mebibytes(memoryBound), " MiB", atMost},
	}
}

// scale is the factor on every size.
type scale float64

func (s scale) of(size int) int { return max(1, int(float64(size)*float64(s))) }

func (s scale) ofTime(d time.Duration) time.Duration {
	return max(time.Second, time.Duration(float64(d)*float64(s)))
}
