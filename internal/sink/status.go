package sink

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Status is a changefeed's state and counters.
type Status struct {
	Err                                 error // of the whole changefeed
	Loaded                              bool  // the checkpoints are, so the tables are known
	Tables                              []TableStatus
	RowsDelivered, RowsCopied, Failures int64
}

// TableStatus is one table's state.
type TableStatus struct {
	Name change.Name
	// State is one of waiting, queued, copying, indexing, catching-up, replicating, paused, retrying (after
	// a passing fault), failing (after a lasting one) and stopped.
	State   string
	Err     error
	Remedy  string
	Lag     time.Duration // the age of the oldest change that may be undelivered
	Backlog int64         // bytes
	Rate    float64       // rows a second lately, from the stream and the copy

	RowsCopied, RowsEstimated int64         // the estimate is 0 if unknown
	CopyLeft                  time.Duration // 0 if unknown
}

// Status returns the state of the changefeed and its tables, in the order of their names.
func (m *Manager) Status() Status {
	var tables []TableStatus
	status := m.Survey(func(t TableStatus) { tables = append(tables, t) })
	slices.SortFunc(tables, func(a, b TableStatus) int { return a.Name.Compare(b.Name) })
	status.Tables = tables
	return status
}

// Survey is Status without the list: it passes the tables, in no order, to visit, which must be quick and
// must not call the manager. With nil it looks at no table.
func (m *Manager) Survey(visit func(TableStatus)) Status {
	status := Status{RowsDelivered: m.rowsDelivered.Load(), RowsCopied: m.rowsCopied.Load(), Failures: m.failures.Load()}
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.state
	if status.Err = m.err; s == nil {
		return status
	}
	if status.Loaded, status.Err = true, s.err(); visit == nil {
		return status
	}
	now, paused := time.Now(), s.pausedGroups()
	for _, t := range s.tables {
		if err := t.err(); err != nil || !t.name.IsDatabase() && t.progress.Phase != Absent {
			visit(t.status(err, paused(t.group), now))
		}
	}
	return status
}

// pausedGroups returns a test that goes through each group only once, since one may hold every table.
func (s *state) pausedGroups() func(*group) bool {
	known := map[*group]bool{}
	return func(g *group) bool {
		paused, seen := known[g]
		if !seen {
			if paused = g.any(s.paused); len(g.tables) > 1 {
				known[g] = paused
			}
		}
		return paused
	}
}

func (t *table) status(err error, paused bool, now time.Time) TableStatus {
	copyRate := t.copyRate.rate(now)
	status := TableStatus{
		Name: t.name, State: t.describe(err), Err: err, Remedy: t.remedy(err),
		Rate: t.streamRate.rate(now) + copyRate, RowsCopied: t.progress.Copy.Rows,
	}
	if paused {
		status.State, status.Remedy = "paused", "`tailrace resume` lets it, and the tables of its group, go on"
	}
	if t.subscription != nil {
		status.Lag = t.subscription.Age()
	}
	if t.attached() {
		status.Backlog = t.subscription.Backlog()
	}
	if t.snapshot != nil && len(t.snapshot.tables) == 1 {
		status.RowsCopied = t.snapshot.rows.Load()
		copyRate = float64(status.RowsCopied) / max(now.Sub(t.snapshot.opened), time.Second).Seconds()
		status.Rate = copyRate
	}
	if !t.complete() && t.estimatedRows > 0 {
		status.RowsEstimated = max(t.estimatedRows, status.RowsCopied)
		if copyRate > 0 {
			status.CopyLeft = time.Duration(float64(status.RowsEstimated-status.RowsCopied) / copyRate * float64(time.Second))
		}
	}
	return status
}

func (t *table) remedy(err error) string {
	switch {
	case t.heldAtDDL():
		return "`tailrace approve` lets the statement through; `tailrace skip` passes over it"
	case t.awaitsApproval():
		return "`tailrace approve` has the table copied"
	case t.misruled != nil:
		return "change the rules, and run `tailrace reload`"
	case err == nil || t.links.refusal != nil:
		return ""
	case t.stopped != nil && t.barrier == nil:
		return "`tailrace resync` copies the table"
	case t.stopped != nil:
		return "`tailrace resync` copies the table again; `tailrace skip` passes over the change"
	case t.failure.passing || t.failure.err == nil && t.copyRetry.passing:
		return "none should be needed; it is being retried"
	case errors.Is(t.failure.err, ErrDrift):
		return "`tailrace verify --repair` mends the target's rows; or use `tailrace skip` or `tailrace resync`"
	case t.failure.err != nil && t.held():
		return "mend the cause and it recovers by itself; or use `tailrace skip` or `tailrace resync`"
	}
	return "mend the cause and it recovers by itself"
}

func (s *state) err() error {
	switch {
	case s.listing != nil && s.listing.err != nil:
		return s.listing.err
	case s.markErr != nil:
		return fmt.Errorf("store the mark: %w", s.markErr)
	}
	return s.events.Err()
}

func (t *table) describe(err error) string {
	switch phase := t.progress.Phase; {
	case t.stopped != nil || t.refused():
		return "stopped"
	case t.failure.passing || t.failure.err == nil && t.copyRetry.passing:
		return "retrying"
	case err != nil:
		return "failing"
	case t.place != nil && !t.place.Held():
		return "queued"
	case phase == Copying || t.snapshot != nil:
		return "copying"
	case phase == Copied:
		return "indexing"
	case phase != Replicating:
		return "waiting"
	case !t.joined || t.detached || t.subscription.CatchingUp():
		return "catching-up"
	}
	return "replicating"
}
