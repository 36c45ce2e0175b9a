package sink

import (
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// currentNeed returns what a start from the mark that was just worked out would ask of the source's log.
func (s *state) currentNeed() (need source.Need) {
	if !s.Feed.Keeps() {
		return need
	}
	positions := map[change.SourcePosition]bool{s.events.Checkpoint().Position: true}
	for _, t := range s.tables {
		if t.subscription != nil {
			positions[t.subscription.Checkpoint().Position] = true
		}
	}
	if need.Positions = slices.Collect(maps.Keys(positions)); !s.events.CatchingUp() {
		need.Events, _ = s.events.Behind()
	}
	return need
}

// tellJournaled says whether the wal has all that the tables have yet to deliver.
func (s *state) tellJournaled() {
	if !s.Feed.Keeps() {
		return
	}
	journaled := !s.events.CatchingUp()
	for _, t := range s.tables {
		journaled = journaled && (t.subscription == nil || t.attached() && !t.catchingUp())
	}
	s.Feed.SetJournaled(journaled)
}
