package cluster

import (
	"maps"
	"slices"
)

// move is changefeeds of one family whose tables have changed, and that may not run until their checkpoints follow.
type move struct {
	Family      string   `json:"family"`
	Changefeeds []string `json:"changefeeds"`       // those that are configured
	Added       []string `json:"added,omitempty"`   // those of them that did not run before
	Removed     []string `json:"removed,omitempty"` // those that are not
	// Units holds those of them all. The first configured changefeed's node carries out the move.
	Units []string `json:"units"`
	// Origin has the Tables under which each of them last ran in the family, or nothing for one that did not. It is
	// nil once a checkpoint may have moved. Until then, a return to it calls the move off.
	Origin map[string]string `json:"origin,omitempty"`
}

// agreed returns the move as one that can no longer be called off.
func (m move) agreed() move {
	m.Origin = nil
	return m
}

// tablesIn returns a changefeed's Tables, or nothing if it is not of the family.
func (o outline) tablesIn(family, changefeed string) string {
	if feed := o.Changefeeds[changefeed]; feed.Family == family {
		return feed.Tables
	}
	return ""
}

func (m move) originIn(o outline) map[string]string {
	origin := map[string]string{}
	for _, name := range slices.Concat(m.Changefeeds, m.Removed) {
		origin[name] = o.tablesIn(m.Family, name)
	}
	return origin
}

// movesBetween returns the moves that a change of configuration needs, together with those that were still to be done.
// With no configuration before, the sinks may hold any.
func movesBetween(before, after outline, pending map[string]move) map[string]move {
	moves := map[string]move{}
	enlist := func(family, name, unit string) {
		m := moves[family]
		feed, configured := after.Changefeeds[name]
		if m.Family = family; !configured || feed.Family != family {
			m.Removed = with(m.Removed, name)
		} else {
			m.Changefeeds, m.Units = with(m.Changefeeds, name), with(m.Units, feed.Unit)
			if before.Digest != "" && before.Changefeeds[name].Family != family || slices.Contains(pending[family].Added, name) {
				m.Added = with(m.Added, name)
			}
		}
		m.Units = with(m.Units, unit)
		moves[family] = m
	}
	for _, sides := range [][2]outline{{before, after}, {after, before}} {
		for name, feed := range sides[0].Changefeeds {
			if other := sides[1].Changefeeds[name]; other.Family != feed.Family || other.Tables != feed.Tables {
				enlist(feed.Family, name, feed.Unit)
			}
		}
	}
	for family, m := range pending {
		for _, name := range slices.Concat(m.Changefeeds, m.Removed) {
			for _, unit := range m.Units {
				enlist(family, name, unit)
			}
		}
	}
	for family, m := range moves {
		earlier, begun := pending[family]
		if before.Digest != "" && (!begun || earlier.Origin != nil) {
			m.Origin = m.originIn(before)
			maps.Copy(m.Origin, earlier.Origin)
			moves[family] = m
		}
		all := len(m.Changefeeds) + len(m.Removed)
		if len(m.Changefeeds) == 0 || !begun && (all == 1 || all == len(m.Added)) || maps.Equal(m.Origin, m.originIn(after)) {
			delete(moves, family)
		}
	}
	return moves
}

// with adds a name to a sorted set.
func with(names []string, name string) []string {
	at, found := slices.BinarySearch(names, name)
	if found {
		return names
	}
	return slices.Insert(names, at, name)
}

// moveOf returns the move that holds up a changefeed, if one does.
func (p plan) moveOf(changefeed string) (move, bool) {
	for _, family := range sortedKeys(p.Moves) {
		if m := p.Moves[family]; slices.Contains(m.Units, p.Config.Changefeeds[changefeed].Unit) {
			return m, true
		}
	}
	return move{}, false
}

// isDue reports whether a node is to carry out the family's move now, under a configuration and a lease.
func (l *ledger) isDue(family, digest, node string, lease int64) bool {
	m, pending := l.plan.Moves[family]
	return pending && len(m.Changefeeds) > 0 && l.plan.Config.Digest == digest && l.members[node].lease == lease &&
		l.plan.Nodes[l.plan.Config.Changefeeds[m.Changefeeds[0]].Unit] == node &&
		!slices.ContainsFunc(m.Units, func(unit string) bool { return l.owners[unit].lease != 0 })
}
