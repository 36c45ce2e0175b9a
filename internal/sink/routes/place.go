package routes

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// A checkpoint is stored with the route under which it was written, so that a change of the rules is noticed.

func (r Routes) place(name change.Name) sink.Place {
	routing := r.Routing(name)
	place := sink.Place{Name: change.Name{Schema: routing.Schema, Table: routing.Table}, KeepsRows: routing.KeepsRows()}
	if routing.Merged {
		place.Shard = r.shard(name)
	}
	return place
}

// stamped returns the checkpoints as they are stored.
func (r Routes) stamped(checkpoints []sink.Checkpoint) []sink.Checkpoint {
	checkpoints = slices.Clone(checkpoints)
	for i := range checkpoints {
		c := &checkpoints[i]
		if place := r.place(c.Name); place != (sink.Place{Name: c.Name}) {
			c.Place = place
		}
	}
	return checkpoints
}

// unstamped leaves a Place only on the stored checkpoints whose tables must be copied again.
func (r Routes) unstamped(checkpoints []sink.Checkpoint) []sink.Checkpoint {
	checkpoints = slices.Clone(checkpoints)
	for i := range checkpoints {
		c := &checkpoints[i]
		if c.Place == (sink.Place{}) {
			c.Place.Name = c.Name
		}
		// A table can begin to keep rows as it stands.
		if now := r.place(c.Name); now.Name == c.Place.Name && now.Shard == c.Place.Shard && (now.KeepsRows || !c.Place.KeepsRows) {
			c.Place = sink.Place{}
		}
	}
	return checkpoints
}
