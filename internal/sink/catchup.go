package sink

import (
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	// maxCatchUps is how many temporary readers a changefeed may have before groups wait for one to end.
	// One request may open more, if its positions cannot be ordered.
	maxCatchUps = 4
	// hogPatience is how long one task may hold a catch-up stream still while other tables wait for that.
	hogPatience = 5 * time.Second
)

func (g *group) onOneStream() bool {
	return !g.any(func(t *table) bool { return t.detached || !t.subscription.SameStream(g.tables[0].subscription) })
}

// rejoin moves a group to the main stream, and reports false if that cannot serve it.
func (s *state) rejoin(g *group) bool {
	subscriptions := s.Feed.Rejoin(resumesOf(g.tables, 0))
	attachAll(g.tables, subscriptions)
	return subscriptions != nil
}

// subscribeWaiting subscribes all groups that lack a stream in one request, so that they share a reader.
func (s *state) subscribeWaiting() {
	if len(s.streamless) == 0 || s.subscribing || s.Feed.CatchUps() >= maxCatchUps {
		return
	}
	var tables []*table
	var resumes []source.Resume
	for g := range s.streamless {
		// What holds a group up wakes it when it ends.
		heldUp := g.any(func(t *table) bool { return t.occupied() || t.halted() || t.unsure || s.paused(t) })
		if !g.dissolved && !heldUp && !g.onOneStream() {
			tables = append(tables, g.tables...)
			resumes = append(resumes, resumesOf(g.tables, len(tables))...)
		}
	}
	clear(s.streamless)
	if len(tables) == 0 {
		return
	}
	s.subscribing = true
	s.start(&task{tables: tables, weight: slow, run: func() (func(), error) {
		subscriptions, err := s.Feed.Subscribe(s.ctx, resumes)
		return func() {
			s.subscribing = false
			attachAll(tables, subscriptions)
		}, err
	}})
}

func resumesOf(tables []*table, bundle int) []source.Resume {
	resumes := make([]source.Resume, len(tables))
	for i, t := range tables {
		resumes[i] = t.resume()
		resumes[i].Bundle = bundle
	}
	return resumes
}

func attachAll(tables []*table, subscriptions []*source.Subscription) {
	for i, subscription := range subscriptions {
		tables[i].stopCopy()
		tables[i].attach(subscription)
	}
}

// leaveCatchUp closes the group's subscriptions to a temporary stream, which runs no further ahead than
// its slowest table.
func (g *group) leaveCatchUp() {
	for _, t := range g.tables {
		if t.catchingUp() {
			t.detach()
		}
	}
}

// tendCatchUps runs once a second. It wakes the groups that no change will wake: those that may rejoin the
// main stream, and quiet ones whose copies go on when the stream comes to their checkpoints.
func (s *state) tendCatchUps() {
	eventsLagged := s.events.CatchingUp()
	if eventsLagged {
		resume := s.events.Checkpoint()
		resume.Wake = func() { s.wake(nil) }
		if rejoined := s.Feed.Rejoin([]source.Resume{resume}); rejoined != nil {
			s.events.Close()
			s.events = rejoined[0]
		}
	}
	var heldBack []*group
	for g := range s.stirred {
		if g.dissolved || !eventsLagged && !g.any((*table).unsteady) && !g.any((*table).occupied) {
			delete(s.stirred, g)
			continue
		}
		g.tables[0].wake()
		if g.any(func(t *table) bool { return t.catchingUp() && t.subscription.HeldBack() }) {
			heldBack = append(heldBack, g)
		}
	}
	s.evictHogs(heldBack)
}

func (t *table) unsteady() bool {
	if !t.attached() {
		return false
	}
	_, exact := t.subscription.Behind()
	return !exact || t.subscription.CatchingUp()
}

// evictHogs takes from their streams the groups whose backlogs hold those still, and are not being delivered.
// They subscribe again when they can go on.
func (s *state) evictHogs(heldBack []*group) {
	var starved []*source.Subscription // one for each stream
	isStarved := func(t *table) bool { return t.catchingUp() && slices.ContainsFunc(starved, t.subscription.SameStream) }
	for _, g := range heldBack {
		_, pending := g.pending()
		switch first := g.tables[0]; {
		case g.any(func(t *table) bool { return t.busy }):
		case g.any((*table).halted) || s.waitsAtEvent(g) || !g.onOneStream():
			g.leaveCatchUp()
		case !pending && !first.name.IsDatabase() && first.progress.Phase != Absent && !isStarved(first):
			starved = append(starved, first.subscription)
		}
	}
	for running := range s.tasks {
		if time.Since(running.began) < hogPatience {
			continue
		}
		for _, t := range running.tables {
			if isStarved(t) {
				t.detach()
			}
		}
	}
}
