package sink

import (
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Place is where in a sink, and on which terms, a table's rows are kept.
type Place struct {
	Name      change.Name `json:"name"`
	Shard     string      `json:"shard,omitempty"`
	KeepsRows bool        `json:"keeps_rows,omitempty"`
}

// restartMoved has the tables copied again that were written under another route. Under a new name that is a first
// copy, as the rows there are not the changefeed's to overwrite. What the old name holds is left as it is.
func (s *state) restartMoved(checkpoints []Checkpoint) ([]Checkpoint, error) {
	var kept, restarted []Checkpoint
	var forget []change.Name
	for _, c := range checkpoints {
		if c.Place == (Place{}) {
			kept = append(kept, c)
			continue
		}
		name := c.Name
		if routing := s.routing(c.Name); routing.Table != "" {
			name = change.Name{Schema: routing.Schema, Table: routing.Table}
		}
		stays, carried := name == c.Place.Name, c.Phase != Removed && s.Feed.Matches(c.Name)
		switch {
		case !carried && stays:
			kept = append(kept, c)
			continue
		case !carried:
			forget = append(forget, c.Name)
			continue
		}
		if c.Overwrite = stays && c.inSink(); c.Phase != Absent {
			s.Log.Info("copying the table again, as its route has changed", zap.Stringer("table", c.Name), zap.Stringer("was", c.Place.Name), zap.Stringer("is", name))
			c.Phase = Unknown
		}
		c.Lineage = s.Shapes.Interrupt(c.Table, c.Lineage)
		c.Table, c.Place, c.Copy, c.Uncopied, c.Refusal, c.Within, c.Changes = nil, Place{}, Copy{}, false, "", change.Txn{}, 0
		kept, restarted = append(kept, c), append(restarted, c)
	}
	return kept, s.storeAndForget(restarted, forget)
}
