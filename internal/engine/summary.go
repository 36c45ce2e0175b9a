package engine

import (
	"errors"
	"runtime/metrics"

	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// Summary is the state of the process, in a size that does not grow with the tables.
type Summary struct {
	Changefeeds []ChangefeedSummary `json:"changefeeds"`
	Memory      MemoryUse           `json:"memory"`
	Disk        DiskUse             `json:"disk"`
	Cluster     *ClusterStatus      `json:"cluster,omitempty"`
}

// ChangefeedSummary is the totals of one changefeed.
type ChangefeedSummary struct {
	Name    string  `json:"name"`
	Node    string  `json:"node,omitempty"` // in a cluster
	Source  string  `json:"source"`
	Sink    string  `json:"sink"` // the scheme of its URI
	Carries Carries `json:"carries"`
	// Running says that it has its checkpoints and reads the log, whatever single tables do.
	Running       bool           `json:"running"`
	CutOver       bool           `json:"cut_over"` // it has ended for good, which Error tells of, and is no fault
	Paused        bool           `json:"paused"`
	Error         string         `json:"error,omitempty"`
	Tables        map[string]int `json:"tables"` // by state
	LagSeconds    float64        `json:"lag_seconds"`
	RowsPerSecond float64        `json:"rows_per_second"`
	BacklogBytes  int64          `json:"backlog_bytes"`
	// These count from the changefeed's start in this process.
	RowsDelivered int64 `json:"rows_delivered"`
	RowsCopied    int64 `json:"rows_copied"`
	Failures      int64 `json:"failures"`

	loaded bool // without it the lag is unknown
}

// TableCount returns the number of tables in all states.
func (c ChangefeedSummary) TableCount() (total int) {
	for _, count := range c.Tables {
		total += count
	}
	return total
}

// MemoryUse is in bytes.
type MemoryUse struct {
	Process  int64 `json:"process_bytes"`
	Buffered int64 `json:"buffered_bytes"`
	Quota    int64 `json:"quota_bytes"`
}

// DiskUse is that of data-dir, in bytes.
type DiskUse struct {
	Used      int64  `json:"used_bytes"`
	Quota     int64  `json:"quota_bytes,omitempty"`
	Available *int64 `json:"available_bytes,omitempty"` // on its file system; nil if unknown
}

// Summary returns the present totals, in the order of the names.
func (e *Engine) Summary() Summary {
	l := e.layout.Load()
	summary := Summary{
		Changefeeds: e.summarize(l), Disk: e.diskUse(l),
		Memory: MemoryUse{Process: processMemory(), Quota: l.config.MemoryQuota},
	}
	for _, share := range e.memoryShares(l) {
		summary.Memory.Buffered += share.used
	}
	return summary
}

func (e *Engine) summarize(l *layout) []ChangefeedSummary {
	summaries := make([]ChangefeedSummary, 0, len(l.changefeeds))
	for _, name := range sortedKeys(l.changefeeds) {
		c, cfg := l.changefeeds[name], l.config.Changefeeds[name]
		s := ChangefeedSummary{
			Name: name, Source: cfg.Source, Sink: cfg.Sink.URI.Scheme, Carries: CarriesOf(l.config, name),
			Paused: e.pauses.of(name).All, Tables: map[string]int{},
		}
		status := c.manager.Survey(func(t sink.TableStatus) {
			s.Tables[t.State]++
			s.LagSeconds = max(s.LagSeconds, t.Lag.Seconds())
			s.RowsPerSecond += t.Rate
			s.BacklogBytes += t.Backlog
		})
		s.Running, s.CutOver, s.loaded, s.Error = running(status), cutOver(status), status.Loaded, message(status.Err)
		s.RowsDelivered, s.RowsCopied, s.Failures = status.RowsDelivered, status.RowsCopied, status.Failures
		summaries = append(summaries, s)
	}
	return summaries
}

func running(status sink.Status) bool { return status.Loaded && status.Err == nil }

func cutOver(status sink.Status) bool { return errors.Is(status.Err, sink.ErrCutOver) }

// Ready reports whether every changefeed is running, or was cut over.
func (e *Engine) Ready() bool {
	for _, c := range e.layout.Load().changefeeds {
		if status := c.manager.Survey(nil); !running(status) && !cutOver(status) {
			return false
		}
	}
	return true
}

type shareUse struct{ used, limit int64 }

func (e *Engine) memoryShares(l *layout) map[string]shareUse {
	shares := map[string]shareUse{}
	add := func(share string, quota *memquota.Quota) {
		shares[share] = shareUse{shares[share].used + quota.Used(), shares[share].limit + quota.Limit()}
	}
	add("stream", e.memory.stream)
	add("copies", e.memory.copies)
	for _, c := range l.changefeeds {
		add("sinks", c.manager.Quota)
	}
	return shares
}

// processMemory returns what Go's runtime holds, which is all but the program's own pages.
func processMemory() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}

func (e *Engine) diskUse(l *layout) DiskUse {
	use := DiskUse{Used: e.space.Used(), Quota: l.config.DiskQuota}
	if usage, err := e.env.FS.GetDiskUsage(e.dataDir); err == nil {
		use.Available = new(int64(usage.AvailBytes))
	}
	return use
}
