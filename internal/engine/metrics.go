package engine

import "github.com/prometheus/client_golang/prometheus"

type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func counter(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("tailrace_"+name, help, labels, nil), prometheus.CounterValue}
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("tailrace_"+name, help, labels, nil), prometheus.GaugeValue}
}

func (m metric) emit(out chan<- prometheus.Metric, value float64, labels ...string) {
	sample, err := prometheus.NewConstMetric(m.desc, m.kind, value, labels...)
	if err != nil {
		sample = prometheus.NewInvalidMetric(m.desc, err)
	}
	out <- sample
}

// Labels hold only names from the configuration and from fixed lists, so the series do not grow with the tables.
var (
	rowsRead       = counter("source_rows_read_total", "Row changes read from the source's log.", "source")
	reconnects     = counter("source_reconnects_total", "Times that reading the source's log failed.", "source")
	walBytes       = gauge("source_wal_bytes", "Size of the source's write-ahead log in data-dir.", "source")
	heldLog        = gauge("source_held_log_bytes", "WAL that a PostgreSQL source keeps for the slot.", "source")
	logRetention   = gauge("source_log_retention_seconds", "How long the source keeps its log; +Inf if it does not delete it by age.", "source")
	changefeedInfo = gauge("changefeed_info", "Always 1; the labels give the source and the kind of sink.", "changefeed", "source", "sink")
	changefeedUp   = gauge("changefeed_up", "1 if the changefeed has its checkpoints and reads the log, else 0.", "changefeed")
	rowsDelivered  = counter("changefeed_rows_delivered_total", "Row changes that the sink has committed.", "changefeed")
	rowsCopied     = counter("changefeed_rows_copied_total", "Copied rows that the sink has committed.", "changefeed")
	failures       = counter("changefeed_failures_total", "Failed deliveries and reads of tables.", "changefeed")
	lag            = gauge("changefeed_lag_seconds", "How far the slowest table is behind the source.", "changefeed")
	backlog        = gauge("changefeed_backlog_bytes", "Changes that are read and not yet delivered.", "changefeed")
	tables         = gauge("changefeed_tables", "Tables in each state.", "changefeed", "state")
	memoryBuffered = gauge("memory_buffered_bytes", "Buffered bytes in each share of memory-quota.", "share")
	memoryQuota    = gauge("memory_quota_bytes", "Size of each share of memory-quota.", "share")
	diskUsed       = gauge("disk_used_bytes", "Size of data-dir.")
	diskQuota      = gauge("disk_quota_bytes", "The disk-quota, if there is one.")
	diskAvailable  = gauge("disk_available_bytes", "Free space on the file system of data-dir.")
)

// Describe implements prometheus.Collector. It names no metric, since some come and go.
func (e *Engine) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (e *Engine) Collect(out chan<- prometheus.Metric) {
	l := e.layout.Load()
	for name, s := range l.sources {
		stats := s.manager.Stats()
		rowsRead.emit(out, float64(stats.RowsRead), name)
		reconnects.emit(out, float64(stats.Reconnects), name)
		walBytes.emit(out, float64(stats.WALBytes), name)
		if stats.KeptBytes >= 0 {
			heldLog.emit(out, float64(stats.KeptBytes), name)
		}
	}
	for _, c := range e.summarize(l) {
		c.collect(out)
	}
	for name, share := range e.memoryShares(l) {
		memoryBuffered.emit(out, float64(share.used), name)
		memoryQuota.emit(out, float64(share.limit), name)
	}
	disk := e.diskUse(l)
	diskUsed.emit(out, float64(disk.Used))
	if disk.Quota > 0 {
		diskQuota.emit(out, float64(disk.Quota))
	}
	if disk.Available != nil {
		diskAvailable.emit(out, float64(*disk.Available))
	}
}

func (c ChangefeedSummary) collect(out chan<- prometheus.Metric) {
	up := 0.0
	if c.Running {
		up = 1
	}
	changefeedInfo.emit(out, 1, c.Name, c.Source, c.Sink)
	if !c.CutOver {
		changefeedUp.emit(out, up, c.Name)
	}
	rowsDelivered.emit(out, float64(c.RowsDelivered), c.Name)
	rowsCopied.emit(out, float64(c.RowsCopied), c.Name)
	failures.emit(out, float64(c.Failures), c.Name)
	backlog.emit(out, float64(c.BacklogBytes), c.Name)
	if c.loaded {
		lag.emit(out, c.LagSeconds, c.Name)
	}
	for _, state := range TableStates {
		tables.emit(out, float64(c.Tables[state]), c.Name, state)
	}
}

// Describe implements prometheus.Collector.
func (m *Monitor) Describe(out chan<- *prometheus.Desc) { out <- logRetention.desc }

// Collect implements prometheus.Collector.
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	for name := range m.engine.layout.Load().sources {
		m.mu.Lock()
		seconds, known := m.retention[name]
		m.mu.Unlock()
		if known {
			logRetention.emit(out, seconds, name)
		}
	}
}
