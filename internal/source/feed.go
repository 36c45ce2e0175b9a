package source

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
)

// Feed is one changefeed's use of a source.
type Feed struct {
	manager *Manager
	match   atomic.Pointer[func(change.Name) bool]
	hold    *sorter.Hold // on the main stream
	first   []request    // what it asked for before reading started; guarded by the manager's lock

	catchUps atomic.Int32

	// These say how much of its log a [Keeper] keeps, and are guarded by the manager's lock.
	need         Point
	journaled    bool
	storedEvents *sorter.Cursor // under SoleCopy, keeps the events that follow the stored mark
}

// Join adds a changefeed, which wants the tables and databases that match.
func (m *Manager) Join(match func(change.Name) bool) *Feed {
	f := &Feed{manager: m}
	f.SetMatch(match)
	f.hold = m.main.sorter.Hold(f.Matches)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.feeds = append(m.feeds, f)
	return f
}

// Leave removes the changefeed, whose subscriptions must be closed.
func (f *Feed) Leave() {
	m := f.manager
	f.hold.Close()
	f.Prune()
	m.mu.Lock()
	defer m.mu.Unlock()
	if f.storedEvents != nil {
		f.storedEvents.Close()
	}
	m.feeds = slices.DeleteFunc(m.feeds, func(other *Feed) bool { return other == f })
}

// Suspend keeps all of the feed's changes until it subscribes to Events again. It precedes closing
// subscriptions that will be resumed.
func (f *Feed) Suspend() { f.hold.Follow(nil) }

// Matches reports whether the changefeed wants a table or database.
func (f *Feed) Matches(name change.Name) bool { return (*f.match.Load())(name) }

// SetMatch changes which tables and databases the changefeed wants.
func (f *Feed) SetMatch(match func(change.Name) bool) { f.match.Store(&match) }

// Prune says that some tables may no longer be wanted by any changefeed.
func (f *Feed) Prune() { f.manager.mayBeUnwanted.Store(true) }

// Driver returns the source's driver.
func (f *Feed) Driver() Driver { return f.manager.driver }

// Reach waits until the log has been read up to its present end, and returns a boundary past that.
func (f *Feed) Reach(ctx context.Context) (change.Boundary, error) { return f.manager.Reach(ctx) }

// Resolved returns how far the log has been read.
func (f *Feed) Resolved() change.Boundary { return f.manager.main.sorter.Resolved() }

// CatchUps returns how many temporary streams are reading for the feed.
func (f *Feed) CatchUps() int { return int(f.catchUps.Load()) }

// Subscribe opens a subscription for each table. Those that the main stream cannot serve share a new one.
func (f *Feed) Subscribe(ctx context.Context, resumes []Resume) ([]*Subscription, error) {
	m := f.manager
	points := m.newPoints()
	requests, err := points.requests(resumes)
	if err != nil {
		return nil, err
	}
	seeded := f.announce(requests)
	if err := m.awaitStart(ctx); err != nil {
		return nil, err
	}
	subscriptions := make([]*Subscription, len(requests))
	err = f.attach(ctx, m.main, requests, subscriptions, seeded)
	if err == nil {
		err = f.catchUp(ctx, requests, subscriptions)
	}
	if err != nil {
		closeAll(subscriptions)
		return nil, err
	}
	return subscriptions, nil
}

// announce lets the first requests decide where reading starts, and reports whether they came in time.
func (f *Feed) announce(requests []request) bool {
	m := f.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reading {
		return false
	}
	f.first = requests
	select {
	case m.arrived <- struct{}{}:
	default:
	}
	return true
}

// attach fills in the missing subscriptions that the stream can serve. seeded says that it got the
// requests' seeds before it began to read.
func (f *Feed) attach(ctx context.Context, s *stream, requests []request, subscriptions []*Subscription, seeded bool) error {
	points := f.manager.newPoints()
	var wanted []request
	var opened []*Subscription
	var places []int
	// Cursors come first, so that no floor rises after it was checked.
	s.mu.Lock()
	served := make([]bool, 0, len(requests))
	for i, r := range requests {
		if subscriptions[i] == nil {
			wanted, places, opened = append(wanted, r), append(places, i), append(opened, f.open(s, r))
			served = append(served, s.hasLocked(r, points) || seeded && points.contains(r.point, s.began))
		}
	}
	s.mu.Unlock()
	if !seeded && slices.ContainsFunc(wanted, func(r request) bool { return r.Table != nil }) {
		if err := s.atBoundary(ctx, nil, func(change.Boundary) { served = s.seedLocked(wanted, points) }); err != nil {
			closeAll(opened)
			return err
		}
	}
	incomplete := map[int]bool{}
	for i, r := range wanted {
		if !served[i] && r.Bundle != 0 {
			incomplete[r.Bundle] = true
		}
	}
	for i, subscription := range opened {
		if served[i] && !incomplete[wanted[i].Bundle] {
			subscriptions[places[i]] = subscription
			subscription.adopted()
		} else {
			subscription.Close()
		}
	}
	return nil
}

// Rejoin returns subscriptions on the main stream if that has all that they need by now, else nil. It does not wait.
func (f *Feed) Rejoin(resumes []Resume) []*Subscription {
	s, points := f.manager.main, f.manager.newPoints()
	requests, err := points.requests(resumes)
	if err != nil {
		return nil
	}
	subscriptions := make([]*Subscription, len(requests))
	served := true
	s.mu.Lock()
	for i, r := range requests {
		subscriptions[i] = f.open(s, r)
		served = served && s.hasLocked(r, points)
	}
	s.mu.Unlock()
	if !served {
		closeAll(subscriptions)
		return nil
	}
	for _, subscription := range subscriptions {
		subscription.adopted()
	}
	return subscriptions
}

// Branch subscribes to a name that an event brings, from where the subscription to Events stands.
// It reports false, and the subscription is closed, if the stream no longer has the name's changes.
func (f *Feed) Branch(events *Subscription, name change.Name, wake func()) (*Subscription, bool) {
	s, points, from := events.stream, f.manager.newPoints(), events.place
	branch := &Subscription{name: name, feed: f, stream: s, cursor: s.sorter.Cursor(name, from.behind, wake)}
	branch.place = place{after: from.after, behind: from.behind, position: from.position, ahead: from.ahead}
	s.enrol(branch)
	at, err := points.parse(from.position)
	if err != nil || !points.contains(at, s.sorter.Floor(name)) {
		branch.Close()
		return branch, false
	}
	return branch, true
}

func closeAll(subscriptions []*Subscription) {
	for _, subscription := range subscriptions {
		if subscription != nil {
			subscription.Close()
		}
	}
}
