package source

import (
	"cmp"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
)

// Scan reads some subscriptions of one stream in the source's order. It works on copies of their places,
// so a scan that fails is simply dropped, and it may run beside the subscriptions' owner.
type Scan struct {
	subscriptions []*Subscription
	places        []place
	through       change.Boundary
	iterator      *sorter.Iterator
	points        *points
	decoder       change.Decoder
	entries       []sorter.Entry
}

// Piece is what a scan's tables have in one span.
type Piece struct {
	Span *change.Span
	// Event is set if the span holds one that is still to be delivered, and At then lists the subscriptions
	// that have come to it, by their index.
	Event *change.Event
	At    []int
	// Blocks hold the rows. Each has a reference for the caller to release.
	Blocks []*change.Block
}

// NewScan returns a scan of what has been read so far.
func NewScan(subscriptions []*Subscription) *Scan {
	s := subscriptions[0].stream
	scan := &Scan{subscriptions: subscriptions, through: s.sorter.Resolved(), points: s.manager.newPoints()}
	scan.places = make([]place, len(subscriptions))
	for i, subscription := range subscriptions {
		scan.places[i] = subscription.place
	}
	return scan
}

// Until returns a scan that ends at a resolved boundary, in place of this one, which has not begun.
func (s *Scan) Until(through change.Boundary) *Scan {
	return &Scan{subscriptions: s.subscriptions, places: slices.Clone(s.places), through: through, points: s.points}
}

// Through returns the boundary at which the scan ends.
func (s *Scan) Through() change.Boundary { return s.through }

// Next returns the next piece, with a nil Span at the end. A piece with an event ends the scan too.
func (s *Scan) Next() (Piece, error) {
	if s.iterator == nil {
		ranges := make([]sorter.Range, len(s.places))
		for i, subscription := range s.subscriptions {
			ranges[i] = sorter.Range{Cursor: subscription.cursor, After: s.places[i].after}
		}
		s.iterator = sorter.NewIterator(ranges, s.through.TS)
	}
	var err error
	if s.entries, err = s.iterator.Next(s.entries[:0]); err != nil || len(s.entries) == 0 {
		return Piece{}, err
	}
	first := s.entries[0].Block
	piece := Piece{Span: first.Span}
	if first.Event == nil {
		piece.Blocks = make([]*change.Block, len(s.entries))
		for i, entry := range s.entries {
			piece.Blocks[i] = entry.Block
		}
		return piece, nil
	}
	event := first.Event
	for _, entry := range s.entries {
		if trial := s.places[entry.Range]; trial.admit(&event.Txn, piece.Span.Open()) {
			piece.Event, piece.At = event, append(piece.At, entry.Range)
		} else {
			trial.pass(piece.Span, s.points)
			s.places[entry.Range] = trial
		}
		entry.Block.Release()
	}
	s.entries = s.entries[:0]
	return piece, nil
}

// AppendRows decodes the last piece, and adds in order the rows that are still to be delivered. For each
// subscription that has some it calls wanted, which may turn them down.
func (s *Scan) AppendRows(dst []change.Row, wanted func(subscription, rows int) bool) ([]change.Row, error) {
	first := len(dst)
	for _, entry := range s.entries {
		start := len(dst)
		var err error
		if dst, err = s.decoder.AppendRows(dst, entry.Block); err != nil {
			return dst, err
		}
		if place, open := &s.places[entry.Range], entry.Block.Span.Open(); !place.admitsAll(open) {
			kept := slices.DeleteFunc(dst[start:], func(row change.Row) bool { return !place.admit(row.Txn, open) })
			dst = dst[:start+len(kept)]
			if !open { // lets the next piece take the quick way
				place.pass(entry.Block.Span, s.points)
			}
		}
		if len(dst) > start && !wanted(entry.Range, len(dst)-start) {
			dst = dst[:start]
		}
	}
	if len(s.entries) > 1 {
		slices.SortFunc(dst[first:], func(a, b change.Row) int {
			return cmp.Or(cmp.Compare(a.Txn.TS, b.Txn.TS), cmp.Compare(a.Number, b.Number))
		})
	}
	return dst, nil
}

// Reach moves all tables to a boundary, up to which the scan has returned every piece.
func (s *Scan) Reach(at change.Boundary) {
	for i := range s.places {
		s.places[i].reach(at, s.points)
	}
}

// Pass moves all tables to the end of the last piece's span, which may be inside a transaction.
func (s *Scan) Pass(span *change.Span) {
	for i := range s.places {
		s.places[i].pass(span, s.points)
	}
}

// PassEvent moves some of the tables that have come to a piece's event past it, so that the scan can go on.
func (s *Scan) PassEvent(piece Piece, subscriptions []int) {
	for _, i := range subscriptions {
		s.places[i].admit(&piece.Event.Txn, piece.Span.Open())
		s.places[i].pass(piece.Span, s.points)
	}
}

// PassEvent returns a scan of one subscription that has moved past the event at which it stands.
func PassEvent(subscription *Subscription, event *change.Event, span *change.Span) *Scan {
	s := NewScan([]*Subscription{subscription})
	s.PassEvent(Piece{Span: span, Event: event}, []int{0})
	return s
}

// Checkpoint returns how far a table has come. It reports false if rows were delivered to it that no
// position can express yet, as when a new server's log has the same transactions in another order.
func (s *Scan) Checkpoint(subscription int) (Resume, bool) {
	place := &s.places[subscription]
	return place.resume(s.subscriptions[subscription].name), place.ahead == nil
}

// Commit moves the subscriptions to where the scan has brought them. Only their owner may call it.
func (s *Scan) Commit() {
	for i, subscription := range s.subscriptions {
		subscription.place = s.places[i]
		subscription.cursor.Advance(s.places[i].behind)
	}
}
