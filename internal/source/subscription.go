package source

import (
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
)

// Subscription is one table's place in a stream. One goroutine at a time may use it.
type Subscription struct {
	name   change.Name
	feed   *Feed
	stream *stream
	cursor *sorter.Cursor
	place  place
}

// place is how far a table has come, both in the stream's terms and in the source's.
type place struct {
	after  change.Position // the last span passed
	behind change.Boundary // the last boundary passed

	position change.SourcePosition
	ahead    Point // position, until the stream has reached it

	// within is the transaction after position of which some changes are delivered, and seen how many
	// of those this reading has come across.
	within          change.Txn
	delivered, seen uint64
}

func (f *Feed) open(s *stream, r request) *Subscription {
	subscription := &Subscription{name: r.Name, feed: f, stream: s, cursor: s.sorter.Cursor(r.Name, change.Boundary{}, r.Wake)}
	subscription.place = place{position: r.Position, ahead: r.point, within: r.Within, delivered: r.Changes}
	s.enrol(subscription)
	return subscription
}

// openAt subscribes from a boundary of the main stream, under its lock.
func (f *Feed) openAt(name change.Name, at change.Boundary, wake func()) *Subscription {
	s := f.manager.main
	return &Subscription{
		name: name, feed: f, stream: s, cursor: s.sorter.Cursor(name, at, wake),
		place: place{after: change.EndOf(at.TS), behind: at, position: at.Source},
	}
}

// adopted makes the feed's hold follow its subscription to events.
func (s *Subscription) adopted() {
	switch {
	case s.name != Events:
	case s.CatchingUp():
		s.stream.members.follow(s)
	default:
		s.feed.hold.Follow(s.cursor)
	}
}

// Reset moves the subscription to a later checkpoint, which a write whose outcome was unknown has stored.
func (s *Subscription) Reset(position change.SourcePosition, within change.Txn, changes uint64) error {
	point, err := s.stream.manager.driver.Parse(position)
	if err != nil {
		return err
	}
	behind := s.place.behind
	s.place = place{after: change.EndOf(behind.TS), behind: behind, position: position, ahead: point, within: within, delivered: changes}
	return nil
}

// Close lets go of the table's backlog. A Scan that is under way fails.
func (s *Subscription) Close() {
	s.cursor.Close()
	if s.CatchingUp() {
		s.stream.members.remove(s)
	}
}

// CatchingUp reports whether a temporary stream serves the subscription. Its timestamps then mean nothing
// to the main stream.
func (s *Subscription) CatchingUp() bool { return s.stream.members != nil }

// HeldBack reports whether the subscription's stream reads no further until some of its backlog is delivered.
func (s *Subscription) HeldBack() bool { return s.stream.heldBack.Load() }

// SameStream reports whether both can be read in one Scan.
func (s *Subscription) SameStream(other *Subscription) bool { return s.stream == other.stream }

// Pending reports whether there may be something to deliver, and a timestamp that none of it precedes.
func (s *Subscription) Pending() (oldest change.Timestamp, pending bool) {
	oldest, pending, _ = s.cursor.Pending(s.place.after)
	return oldest, pending
}

// Passed reports whether all up to a boundary of the main stream is delivered.
func (s *Subscription) Passed(at change.Boundary) bool {
	oldest, pending := s.Pending()
	return !s.CatchingUp() && (!pending || oldest > at.TS)
}

// Checkpoint returns the fields of a Resume that say how far the table has come.
func (s *Subscription) Checkpoint() Resume { return s.place.resume(s.name) }

func (p *place) resume(name change.Name) Resume {
	resume := Resume{Name: name, Position: p.position}
	if p.delivered > 0 {
		resume.Within, resume.Changes = p.within, p.delivered
	}
	return resume
}

// HasDelivered reports whether the table's checkpoint holds an event.
func (s *Subscription) HasDelivered(event *change.Event) bool {
	if s.place.delivered > 0 && s.place.within.Same(&event.Txn) && event.DDL != nil {
		return true // DDL is the first change of its transaction
	}
	at, err := s.stream.manager.driver.Parse(s.place.position)
	return err == nil && at.Includes(&event.Txn)
}

// Behind returns the last boundary of its stream that the subscription has passed, and whether it stands
// exactly there, not inside the next transaction or at a checkpoint that the stream has yet to reach.
func (s *Subscription) Behind() (boundary change.Boundary, exact bool) {
	return s.place.behind, s.place.ahead == nil && s.place.delivered == 0
}

// Lag returns how far, in the source's time, the table is behind what its stream has read.
func (s *Subscription) Lag() time.Duration {
	oldest, pending, resolved := s.cursor.Pending(s.place.after)
	if !pending {
		return 0
	}
	return resolved.TS.Time().Sub(max(oldest, change.Timestamp(s.stream.firstTS.Load())).Time())
}

// heartbeatSlack is how long a source may be silent before that counts as lag.
const heartbeatSlack = 2 * time.Second

// Age returns how long ago the oldest change that may be undelivered was committed: one that is waiting,
// or else one that has yet to be read. It may read the disk.
func (s *Subscription) Age() time.Duration {
	if _, pending, resolved := s.cursor.Pending(s.place.after); pending {
		entries, err := sorter.NewIterator([]sorter.Range{{Cursor: s.cursor, After: s.place.after}}, resolved.TS).Next(nil)
		if err == nil && len(entries) > 0 {
			defer entries[0].Block.Release()
			return max(time.Since(entries[0].Block.FirstTS().Time()), 0)
		}
		// Without its backlog the table falls further behind, however well the stream does.
		if first := change.Timestamp(s.stream.firstTS.Load()); err != nil && first != 0 {
			return max(time.Since(max(s.place.behind.TS, first).Time()), 0) // where a stream begins has no time
		}
	}
	s.stream.mu.Lock()
	defer s.stream.mu.Unlock()
	silence := time.Since(s.stream.heard)
	if silence < heartbeatSlack {
		silence = 0
	}
	return max(s.stream.late, 0) + silence
}

// Backlog returns about how many bytes are kept for the table.
func (s *Subscription) Backlog() int64 { return s.cursor.Backlog(s.place.after) }

// Err returns why the subscription's stream is not reading.
func (s *Subscription) Err() error {
	s.stream.mu.Lock()
	defer s.stream.mu.Unlock()
	return s.stream.err
}

// Idler moves subscriptions that have nothing to deliver up to what has been read.
type Idler struct {
	points   *points
	resolved map[*stream]change.Boundary // as first seen, so that all end at the same boundary
}

// Idler returns an idler for one round of calls.
func (f *Feed) Idler() *Idler {
	return &Idler{points: f.manager.newPoints(), resolved: map[*stream]change.Boundary{}}
}

// Advance moves subscriptions of one stream, unless any of them has something pending.
func (i *Idler) Advance(subscriptions ...*Subscription) {
	s := subscriptions[0].stream
	resolved, seen := i.resolved[s]
	if !seen {
		resolved = s.sorter.Resolved()
		i.resolved[s] = resolved
	}
	for _, subscription := range subscriptions {
		if oldest, pending := subscription.Pending(); subscription.stream != s || pending && oldest <= resolved.TS {
			return
		}
	}
	for _, subscription := range subscriptions {
		subscription.place.reach(resolved, i.points)
		subscription.cursor.Advance(resolved)
	}
}

// admit reports whether a change is still to be delivered, and counts it. open says that its span is a
// piece of a transaction, which a checkpoint may therefore cut.
func (p *place) admit(txn *change.Txn, open bool) bool {
	if p.ahead != nil && p.ahead.Includes(txn) {
		return false
	}
	if p.delivered == 0 || !p.within.Same(txn) {
		if open {
			p.within, p.delivered, p.seen = *txn, 1, 1
		}
		return true
	}
	if p.seen++; p.seen <= p.delivered {
		return false
	}
	p.delivered = p.seen
	return true
}

// admitsAll reports whether admit would pass every change of a span and count none.
func (p *place) admitsAll(open bool) bool { return p.ahead == nil && p.delivered == 0 && !open }

// reach moves to a boundary, unless the place is past it.
func (p *place) reach(at change.Boundary, points *points) {
	if change.EndOf(at.TS).Compare(p.after) < 0 {
		return
	}
	p.after, p.behind = change.EndOf(at.TS), at
	if p.ahead != nil || p.delivered > 0 {
		point, err := points.parse(at.Source)
		if err != nil || p.ahead != nil && !point.Contains(p.ahead) {
			return
		}
		if p.ahead = nil; p.delivered > 0 && point.Includes(&p.within) {
			p.within, p.delivered, p.seen = change.Txn{}, 0, 0
		}
	}
	p.position = at.Source
}

// pass moves to the end of a span.
func (p *place) pass(span *change.Span, points *points) {
	if !span.Open() {
		p.reach(span.To, points)
		return
	}
	p.reach(span.From, points)
	if span.End.Compare(p.after) > 0 {
		p.after = span.End
	}
}
