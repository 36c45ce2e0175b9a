package sink

import (
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

const (
	// stallAfter is how long all workers may be busy, and none finish, before they are taken to be blocked.
	stallAfter = 250 * time.Millisecond
	// retryTurn is how long a retry may keep others waiting. Less would let more blocked ones hold memory at once.
	retryTurn = time.Second
)

// relieveStall frees the workers of tasks that seem to be blocked, as by locks in the sink.
func (s *state) relieveStall() {
	if len(s.ready) == 0 || s.running[brisk] < s.Workers {
		return
	}
	if waited := time.Since(s.progressed); waited < stallAfter {
		if s.stallTimer == nil {
			s.stallTimer = time.AfterFunc(stallAfter, func() { s.wake(nil) })
		}
		s.stallTimer.Reset(stallAfter - waited)
		return
	}
	for running := range s.tasks {
		if running.weight == brisk {
			s.countAsSlow(running)
		}
	}
}

// relieveRetries keeps a retry that is blocked from holding up the other groups' retries.
func (s *state) relieveRetries() {
	for running := range s.tasks {
		if running.weight == retrying && time.Since(running.began) >= retryTurn {
			s.countAsSlow(running)
		}
	}
}

func (s *state) countAsSlow(running *task) {
	if s.running[slow] < maxSlowTasks {
		s.running[running.weight]--
		s.running[slow]++
		running.weight, running.stalled = slow, true
		s.stalled++
	}
}

// probeTask waits, with no grant, for the locks on a group's tables, if there is reason to expect some.
// Otherwise many locked tables would use up the quota, and the free ones wait in line behind them.
func (s *state) probeTask(g *group) *task {
	prober, able := As[Prober](s.Sink)
	if probed := g.probed; probed || !able || s.stalled == 0 && !g.failing() {
		g.probed = false
		return nil
	}
	var names []change.Name
	for _, t := range g.tables {
		if _, pending := t.subscription.Pending(); pending && t.flowing() && !t.name.IsDatabase() {
			names = append(names, t.name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	next := &task{tables: g.tables, weight: slow, run: func() (func(), error) {
		err := prober.Probe(s.ctx, names)
		return func() { g.probed = err == nil }, err
	}}
	if g.failing() {
		next.weight = retrying
	}
	return next
}
