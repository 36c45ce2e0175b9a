package engine

import (
	"context"
	"math"
	"sort"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	historySpan = time.Hour
	// A sample looks at every table, and at the disk for those with a backlog there. So the next waits
	// longer for each table, and until some times its cost has passed.
	intervalPerTable                     = time.Millisecond
	sampleThrift                         = 50
	minSampleInterval, maxSampleInterval = 2 * time.Second, 30 * time.Second

	retentionInterval = 10 * time.Minute
	retentionRetry    = time.Minute
	retentionPatience = 10 * time.Second
)

// Sample is the whole process at one moment. Its rates are averages since the sample before.
type Sample struct {
	Time                   int64   `json:"time"` // Unix milliseconds
	LagSeconds             float64 `json:"lag_seconds"`
	RowsDeliveredPerSecond float64 `json:"rows_delivered_per_second"`
	RowsCopiedPerSecond    float64 `json:"rows_copied_per_second"`
	ProcessBytes           int64   `json:"process_bytes"`
	BufferedBytes          int64   `json:"buffered_bytes"`
}

// Monitor keeps what an engine cannot tell at once: its last hour, and how long the sources keep their logs.
type Monitor struct {
	engine *Engine

	mu        sync.Mutex
	history   []Sample
	retention map[string]float64 // seconds, by source. It outlasts an outage, which is when it matters
}

// NewMonitor returns a monitor, which knows nothing until it runs.
func NewMonitor(e *Engine) *Monitor { return &Monitor{engine: e, retention: map[string]float64{}} }

// Run works until the context ends.
func (m *Monitor) Run(ctx context.Context) {
	var both sync.WaitGroup
	both.Go(func() { m.keepHistory(ctx) })
	both.Go(func() { m.followRetention(ctx) })
	both.Wait()
}

// History returns the samples after a time in Unix milliseconds, oldest first.
func (m *Monitor) History(after int64) []Sample {
	m.mu.Lock()
	defer m.mu.Unlock()
	return append([]Sample{}, m.afterLocked(after)...)
}

func (m *Monitor) afterLocked(after int64) []Sample {
	return m.history[sort.Search(len(m.history), func(i int) bool { return m.history[i].Time > after }):]
}

func (m *Monitor) keepHistory(ctx context.Context) {
	var before Summary
	for last, interval := time.Now(), time.Second; backoff.Sleep(ctx, interval) == nil; {
		now := time.Now()
		summary := m.engine.Summary()
		interval = sampleInterval(summary, time.Since(now))
		m.record(sampleOf(before, summary, now, now.Sub(last)))
		before, last = summary, now
	}
}

func sampleInterval(summary Summary, cost time.Duration) time.Duration {
	var forTables time.Duration
	for _, c := range summary.Changefeeds {
		forTables += time.Duration(c.TableCount()) * intervalPerTable
	}
	return min(max(minSampleInterval, forTables, sampleThrift*cost), maxSampleInterval)
}

func (m *Monitor) record(sample Sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := len(m.history); n > 0 && m.history[n-1].Time >= sample.Time { // the clock was set back
		m.history = nil
	}
	m.history = append(m.afterLocked(sample.Time-historySpan.Milliseconds()), sample)
}

func sampleOf(before, after Summary, now time.Time, elapsed time.Duration) Sample {
	earlier := make(map[string]ChangefeedSummary, len(before.Changefeeds))
	for _, c := range before.Changefeeds {
		earlier[c.Name] = c
	}
	rate := func(from, to int64) float64 {
		if to < from { // a reload has restarted the changefeed
			from = 0
		}
		return float64(to-from) / elapsed.Seconds()
	}
	sample := Sample{Time: now.UnixMilli(), ProcessBytes: after.Memory.Process, BufferedBytes: after.Memory.Buffered}
	for _, c := range after.Changefeeds {
		sample.LagSeconds = max(sample.LagSeconds, c.LagSeconds)
		sample.RowsDeliveredPerSecond += rate(earlier[c.Name].RowsDelivered, c.RowsDelivered)
		sample.RowsCopiedPerSecond += rate(earlier[c.Name].RowsCopied, c.RowsCopied)
	}
	return sample
}

// followRetention asks the sources now and then, and after each reload.
func (m *Monitor) followRetention(ctx context.Context) {
	for {
		l, pause := m.engine.layout.Load(), retentionInterval
		asked := map[*runningSource]bool{}
		for _, c := range l.changefeeds {
			if !asked[c.source] && !m.askRetention(ctx, c) {
				pause = retentionRetry
			}
			asked[c.source] = true
		}
		select {
		case <-ctx.Done():
			return
		case <-l.current.Done():
		case <-time.After(pause):
		}
	}
}

// askRetention goes through a changefeed, which keeps its source open meanwhile.
func (m *Monitor) askRetention(ctx context.Context, c *changefeed) (answered bool) {
	retainer, able := c.source.driver.(source.Retainer)
	if !able {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, retentionPatience)
	defer cancel()
	err := c.call(ctx, func(ctx context.Context) error {
		period, limited, err := retainer.Retention(ctx)
		if err != nil {
			return err
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.retention[c.source.name] = math.Inf(1); limited {
			m.retention[c.source.name] = period.Seconds()
		}
		return nil
	})
	if err != nil {
		c.source.log.Debug("the log's retention is unknown", zap.Error(err))
	}
	return err == nil
}
