package sink

import "time"

// A group that starts on the first rows of a backlog takes the processor from the reader, and so gets only
// small batches. A Streamer's groups therefore let the reader get ahead first.
const (
	// A group waits for at most maxGather, and for at most a gatherShareOfLag-th of the stream's lag.
	maxGather        = 400 * time.Millisecond
	gatherShareOfLag = 10
	// It stops waiting once its backlog is a gatherShareOfQuota-th of the changefeed's quota, which fills a grant.
	gatherShareOfQuota = 8
	gatherPoll         = 10 * time.Millisecond
)

// gathering is the groups that wait for a fuller batch.
type gathering struct {
	since map[*group]time.Time
	timer *time.Timer
	due   time.Time // of the next look at them
}

// gathers reports whether the group is to wait before it takes its next range.
func (s *state) gathers(g *group) bool {
	if _, waiting := s.gathering.since[g]; waiting {
		return true
	}
	if _, folds := As[Streamer](s.Sink); !folds || g.gathered || s.hasGathered(g, 0) {
		g.gathered = false
		return false
	}
	if s.gathering.since == nil {
		s.gathering = gathering{since: map[*group]time.Time{}, timer: time.AfterFunc(gatherPoll, func() { s.wake(nil) })}
	}
	if len(s.gathering.since) == 0 {
		s.gathering.timer.Reset(gatherPoll)
	}
	s.gathering.since[g] = time.Now()
	return true
}

func (s *state) hasGathered(g *group, waited time.Duration) bool {
	if g.dissolved || g.any(func(t *table) bool { return t.busy || !t.attached() }) {
		return true
	}
	if waited >= min(g.tables[0].subscription.Filling()/gatherShareOfLag, maxGather) {
		return true
	}
	var backlog int64
	for _, t := range g.tables {
		backlog += t.subscription.Backlog()
	}
	return backlog >= s.Quota.Limit()/gatherShareOfQuota
}

// releaseGathered queues the groups that have waited enough.
func (s *state) releaseGathered() {
	if len(s.gathering.since) == 0 {
		return
	}
	if now := time.Now(); !now.Before(s.gathering.due) {
		s.gathering.due = now.Add(gatherPoll)
		for g, since := range s.gathering.since {
			if s.hasGathered(g, now.Sub(since)) {
				delete(s.gathering.since, g)
				g.gathered = true
				s.ready.add(g)
			}
		}
	}
	s.gathering.timer.Reset(time.Until(s.gathering.due))
}
