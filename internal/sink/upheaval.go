package sink

import (
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A log without DDL tells of an upheaval, such as a rewrite of a table's rows, only some time after it. Changes in
// between may not fit the sink's rows, and the table would never come to the news. So it is copied again at once.

// noteUpheaval remembers an event after which a table is copied again, or is gone from under its name.
func (s *state) noteUpheaval(event *change.Event) {
	if event.DDL == nil || !s.Feed.Keeps() {
		return
	}
	for _, effect := range event.DDL.Effects {
		if t := s.tables[effect.Name]; t != nil && (effect.Recopy || effect.From != effect.Name) {
			if t.upheaval = event; errors.Is(t.failure.err, ErrDrift) {
				s.skipToUpheaval(t.group.tables)
			}
		}
	}
}

// skipToUpheaval takes the tables of a write that found drift. A table that is being copied tolerates any.
func (s *state) skipToUpheaval(tables []*table) {
	for _, t := range tables {
		if t.upheaval != nil && t.complete() && !t.occupied() && !t.subscription.HasDelivered(t.upheaval) {
			s.restartCopy(t, "as its changes follow DDL that the log told of late")
			t.failure.hurry()
		}
	}
}
