package cluster

import (
	"maps"
	"slices"
)

// maxAbsent is how many nodes that have left a plan remembers.
const maxAbsent = 256

// Address is how one node reaches another's API.
type Address struct {
	URL string `json:"url"`
	// Certificate is the SHA-256 of the one that it serves, if the URL is https.
	Certificate string `json:"certificate,omitempty"`
}

// member is what a live node says of itself.
type member struct {
	Address Address `json:"address"`
	Release string  `json:"release"`
	// Wants is the configuration that it loaded last. Load differs with each start and reload.
	Wants outline `json:"wants"`
	Load  string  `json:"load"`
	// Keeps is the digest of an earlier one, which it runs until the cluster changes over.
	Keeps string `json:"keeps,omitempty"`
	// Outvoted says that Load has been voted on and is not in force, in case the plan that says so is lost.
	Outvoted bool `json:"outvoted,omitempty"`

	lease int64
}

func (m member) canRun(digest string) bool { return m.Wants.Digest == digest || m.Keeps == digest }

// plan is the configuration in force, and where its changefeeds are to run.
type plan struct {
	Config outline           `json:"config"`
	Nodes  map[string]string `json:"nodes"`           // by unit
	Moves  map[string]move   `json:"moves,omitempty"` // by family
	// Heard has each node's last Load that has been voted on.
	Heard map[string]string `json:"heard"`
}

// nodeFor returns the node that is to run a unit now, or nothing.
func (p plan) nodeFor(unit string) string {
	for _, m := range p.Moves {
		if slices.Contains(m.Units, unit) {
			return ""
		}
	}
	return p.Nodes[unit]
}

// next returns the plan for the nodes that live.
func (p plan) next(members map[string]member) plan {
	if chosen := p.choose(members); chosen.Digest != p.Config.Digest {
		p.Config, p.Moves = chosen, movesBetween(p.Config, chosen, p.Moves)
	}
	heard := map[string]string{}
	if len(p.Heard) <= len(members)+maxAbsent {
		maps.Copy(heard, p.Heard)
	}
	var able []string
	for name, m := range members {
		if heard[name] = m.Load; m.canRun(p.Config.Digest) {
			able = append(able, name)
		}
	}
	p.Nodes, p.Heard = place(p.Config.units(), able, p.Nodes), heard
	return p
}

// choose replaces the configuration in force only when a node starts or reloads with another, and more nodes want that
// than would be left out by it. So a wrong file, perhaps without a mask, does not win by outliving the right ones.
func (p plan) choose(members map[string]member) outline {
	chosen, widest := p.Config, 0
	for _, name := range sortedKeys(members) {
		candidate, lead := members[name].Wants, 0
		if p.Heard[name] == members[name].Load || members[name].Outvoted || candidate.Digest == p.Config.Digest {
			continue
		}
		for _, m := range members {
			if m.Wants.Digest == candidate.Digest {
				lead++
			} else if m.canRun(p.Config.Digest) && (p.Config.Digest != "" || !m.Outvoted) {
				lead--
			}
		}
		if lead > widest {
			chosen, widest = candidate, lead
		}
	}
	return chosen
}

func (p plan) equal(other plan) bool {
	return p.Config.Digest == other.Config.Digest && maps.Equal(p.Nodes, other.Nodes) && maps.Equal(p.Heard, other.Heard)
}
