package cluster

import (
	"maps"
	"slices"
)

// maxRetired is how many replaced configurations a plan remembers.
const maxRetired = 16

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
	// Wants is the configuration that it loaded last, and Since the revision at which it did.
	Wants outline `json:"wants"`
	Since int64   `json:"since"`
	// Keeps is the digest of an earlier one, which it runs until the cluster changes over.
	Keeps string `json:"keeps,omitempty"`

	lease int64
}

func (m member) canRun(digest string) bool { return m.Wants.Digest == digest || m.Keeps == digest }

// plan is the configuration in force, and where its changefeeds are to run.
type plan struct {
	Config  outline           `json:"config"`
	Nodes   map[string]string `json:"nodes"`           // by unit
	Moves   map[string]move   `json:"moves,omitempty"` // by family
	Retired []retirement      `json:"retired,omitempty"`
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

// retirement says when a configuration was replaced.
type retirement struct {
	Digest   string `json:"digest"`
	Revision int64  `json:"revision"`
}

// next returns the plan for the nodes that live at a revision.
func (p plan) next(members map[string]member, revision int64) plan {
	if chosen := p.choose(members); chosen.Digest != p.Config.Digest {
		retired := slices.DeleteFunc(slices.Clone(p.Retired), func(r retirement) bool { return r.Digest == chosen.Digest })
		if p.Config.Digest != "" {
			retired = append(retired, retirement{p.Config.Digest, revision})
		}
		p.Moves = movesBetween(p.Config, chosen, p.Moves)
		p.Config, p.Retired = chosen, retired[max(len(retired)-maxRetired, 0):]
	}
	var able []string
	for name, m := range members {
		if m.canRun(p.Config.Digest) {
			able = append(able, name)
		}
	}
	p.Nodes = place(p.Config.units(), able, p.Nodes)
	return p
}

// choose keeps the configuration in force until more nodes want another than would be left out by that. So a
// node with a wrong file changes nothing, as long as one with the right file lives.
func (p plan) choose(members map[string]member) outline {
	chosen, widest := p.Config, 0
	for _, name := range sortedKeys(members) {
		candidate, lead := members[name].Wants, 0
		for _, m := range members {
			switch {
			case m.Wants.Digest == candidate.Digest && !p.outdates(m):
				lead++
			case m.Wants.Digest != candidate.Digest && m.canRun(p.Config.Digest):
				lead--
			}
		}
		if lead > widest && candidate.Digest != p.Config.Digest {
			chosen, widest = candidate, lead
		}
	}
	return chosen
}

// outdates reports whether a node has missed the replacement of its configuration. It must not bring that back,
// perhaps without a mask, just by outliving the others.
func (p plan) outdates(m member) bool {
	return slices.ContainsFunc(p.Retired, func(r retirement) bool { return r.Digest == m.Wants.Digest && m.Since < r.Revision })
}

func (p plan) equal(other plan) bool {
	return p.Config.Digest == other.Config.Digest && maps.Equal(p.Nodes, other.Nodes)
}
