package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// maxSlotName leaves room, within PostgreSQL's 63 bytes, for the names of temporary slots.
const maxSlotName = 48

var slotName = regexp.MustCompile(`^[a-z0-9_]+$`)

// Replication is what a PostgreSQL source is read through. It is zero for other sources.
type Replication struct {
	Slot, Publication string
	// FollowsWAL lets the slot advance once changes are synced in data-dir, and not only once the sinks have them.
	FollowsWAL bool

	// These have no key.
	Temporary bool // a slot and a publication that end with the process stand in for those
	TakeOver  bool // the first connection ends whichever other one holds the slot
}

func readReplication(s section, source *Source) Replication {
	slot, publication, follows := s.optional("slot"), s.optional("publication"), s.optional("slot-follows")
	r := Replication{FollowsWAL: follows.choice([]string{"sinks", "wal"}) == "wal"}
	if source.URI.Scheme != SchemePostgres {
		for _, v := range []value{slot, publication, follows} {
			if v.present() && source.URI.Scheme != "" {
				v.fail("applies only to a PostgreSQL source; remove it")
			}
		}
		return Replication{}
	}
	r.Slot = "tailrace_" + strings.ReplaceAll(strings.ToLower(source.Name), "-", "_")
	r.Slot = r.Slot[:min(len(r.Slot), maxSlotName)]
	if name, ok := slot.text(); ok {
		if r.Slot = name; !slotName.MatchString(name) || len(name) > maxSlotName {
			slot.fail("%s is not valid; use up to %d lower-case letters, digits and _", slot.shown(), maxSlotName)
		}
	}
	r.Publication = r.Slot
	if name, ok := publication.text(); ok {
		if r.Publication = name; len(name) > 63 || strings.ContainsRune(name, 0) {
			publication.fail("%s is not the name of a publication, which has at most 63 bytes", publication.shown())
		}
	}
	return r
}

// refuseSharedSlot reports a source that would read through the slot of an earlier one.
func refuseSharedSlot(v value, sources map[string]*Source) {
	own := sources[v.key]
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		other := sources[name]
		if other != own && own.Replication.Slot != "" && other.Replication.Slot == own.Replication.Slot && slices.Equal(other.URI.Hosts, own.URI.Hosts) {
			v.fail("has the slot of source %s, on the same server; give one of them another with the key slot", name)
		}
	}
}
