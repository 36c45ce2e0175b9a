package engine

import "github.com/tailrace-cdc/tailrace/internal/sink"

// TableStates begins with the state that most needs the operator.
var TableStates = []string{"stopped", "failing", "retrying", "paused", "copying", "indexing", "catching-up", "queued", "waiting", "replicating"}

// Status is the state of all changefeeds, as the API gives it.
type Status struct {
	Changefeeds []ChangefeedStatus `json:"changefeeds"`
	Cluster     *ClusterStatus     `json:"cluster,omitempty"`
}

// ChangefeedStatus is the state of one changefeed.
type ChangefeedStatus struct {
	Name    string        `json:"name"`
	Node    string        `json:"node,omitempty"` // in a cluster
	Carries Carries       `json:"carries"`
	CutOver bool          `json:"cut_over"` // it has ended for good, which Error tells of, and is no fault
	Paused  bool          `json:"paused"`   // as a whole
	Error   string        `json:"error,omitempty"`
	Tables  []TableStatus `json:"tables"`
}

// TableStatus is the state of one table.
type TableStatus struct {
	Name          string  `json:"name"`
	State         string  `json:"state"`
	Error         string  `json:"error,omitempty"`
	Remedy        string  `json:"remedy,omitempty"`
	LagSeconds    float64 `json:"lag_seconds"`
	RowsPerSecond float64 `json:"rows_per_second"`
	BacklogBytes  int64   `json:"backlog_bytes"`
	RowsCopied    int64   `json:"rows_copied"`
	// These are zero if unknown.
	RowsEstimated   int64   `json:"rows_estimated,omitempty"`
	CopySecondsLeft float64 `json:"copy_seconds_left,omitempty"`
}

// Status returns the present state, in the order of the names.
func (e *Engine) Status() Status {
	status := Status{Changefeeds: []ChangefeedStatus{}}
	l := e.layout.Load()
	for _, name := range sortedKeys(l.changefeeds) {
		own := l.changefeeds[name].manager.Status()
		feed := ChangefeedStatus{
			Name: name, Carries: CarriesOf(l.config, name), CutOver: cutOver(own), Paused: e.pauses.of(name).All,
			Error: message(own.Err), Tables: make([]TableStatus, len(own.Tables)),
		}
		for i, t := range own.Tables {
			feed.Tables[i] = tableStatus(t)
		}
		status.Changefeeds = append(status.Changefeeds, feed)
	}
	return status
}

func tableStatus(t sink.TableStatus) TableStatus {
	return TableStatus{
		Name: t.Name.String(), State: t.State, Error: message(t.Err), Remedy: t.Remedy,
		LagSeconds: t.Lag.Seconds(), RowsPerSecond: t.Rate, BacklogBytes: t.Backlog,
		RowsCopied: t.RowsCopied, RowsEstimated: t.RowsEstimated, CopySecondsLeft: t.CopyLeft.Seconds(),
	}
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
