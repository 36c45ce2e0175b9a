package sink

import (
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/change"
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

// skipToUpheaval takes the tables of a write that found drift. It spares those whose DDL needs approval.
func (s *state) skipToUpheaval(tables []*table) {
	doomed := slices.DeleteFunc(slices.Clone(tables), func(t *table) bool {
		return t.upheaval == nil || !t.held() || t.ordered() || t.subscription.HasDelivered(t.upheaval) || t.routing.ApprovesDDL || t.routing.Merged
	})
	for _, t := range doomed {
		s.Log.Warn("the table's changes do not fit the sink's rows, after DDL that the log told of late", zap.Stringer("table", t.name))
	}
	s.resync(doomed)
}
