package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

// View is the cluster as a node last saw it.
type View struct {
	// Self is the node's name, and Config its own settings with the sources and changefeeds that it ran last.
	Self   string
	Config *config.Config

	changed  <-chan struct{} // closed once there is a later view
	ledger   *ledger
	lease    int64
	problem  error
	joined   bool
	wants    outline
	running  assignment
	setbacks map[string]error
}

// Peer is a live node.
type Peer struct {
	Name    string
	Address Address
	IsSelf  bool
	lease   int64
}

// View returns the present view. While etcd is out of reach, that is an old one.
func (n *Node) View() (v View) {
	changed := n.observe(func() {
		v = View{
			Self: n.name, Config: n.running.config(), ledger: n.ledger, lease: n.lease,
			problem: cmp.Or(n.problem, n.refusal), joined: n.joined, wants: n.latest.outline, running: n.running, setbacks: n.setbacks,
		}
	})
	v.changed = changed
	return v
}

// Await returns the first view for which holds is true. If the context ends first, it returns the last with an error.
func (n *Node) Await(ctx context.Context, holds func(View) bool) (View, error) {
	for {
		v := n.View()
		if holds(v) {
			return v, nil
		}
		select {
		case <-v.changed:
		case <-ctx.Done():
			return v, context.Cause(ctx)
		}
	}
}

// Problem says why the node takes no part now, or is nil.
func (v View) Problem() error { return v.problem }

// Peers returns the live nodes, in the order of their names.
func (v View) Peers() []Peer {
	peers := make([]Peer, 0, len(v.ledger.members))
	for _, name := range sortedKeys(v.ledger.members) {
		peers = append(peers, v.peer(name))
	}
	return peers
}

func (v View) peer(name string) Peer {
	m := v.ledger.members[name]
	return Peer{name, m.Address, m.lease == v.lease, m.lease}
}

// Has reports whether a peer is still a member, and has not restarted.
func (v View) Has(peer Peer) bool { return v.ledger.members[peer.Name].lease == peer.lease }

// Changefeeds returns the names of those in force, or of the node's own while it knows of none, in order.
func (v View) Changefeeds() []string {
	if v.InForce() == "" {
		return sortedKeys(v.wants.Changefeeds)
	}
	return sortedKeys(v.ledger.plan.Config.Changefeeds)
}

// Owner returns the node that has a changefeed, if one does.
func (v View) Owner(changefeed string) (Peer, bool) {
	owner := v.ledger.ownerOf(changefeed)
	peer := v.peer(owner.node)
	return peer, owner.lease != 0 && owner.lease == peer.lease
}

// Idle says why no node runs a changefeed.
func (v View) Idle(changefeed string) error {
	switch m, moving := v.ledger.plan.moveOf(changefeed); {
	case v.problem != nil:
		return fmt.Errorf("no node is known to run it: %w", v.problem)
	case (v.InForce() != "" || v.ledger.members[v.Self].Outvoted) && len(v.ledger.plan.Nodes) == 0:
		return errors.New("no live node has the configuration in force; start one that has, or run `tailrace reload` to put theirs in force")
	case moving && !slices.Contains(m.Changefeeds, changefeed):
		return fmt.Errorf("it shares a replication slot with the changefeeds %s, and waits while tables move between those", strings.Join(m.Changefeeds, ", "))
	case moving:
		return fmt.Errorf("tables are moving between the changefeeds %s", strings.Join(m.Changefeeds, ", "))
	}
	return errors.New("it is on its way to a node")
}

// Setbacks returns, by changefeed, why this node has failed to move tables for it.
func (v View) Setbacks() map[string]error {
	setbacks := map[string]error{}
	for name := range v.ledger.plan.Config.Changefeeds {
		if m, moving := v.ledger.plan.moveOf(name); moving && v.setbacks[m.Family] != nil {
			setbacks[name] = fmt.Errorf("move tables between the changefeeds %s: %w", strings.Join(m.Changefeeds, ", "), v.setbacks[m.Family])
		}
	}
	return setbacks
}

// Paused reports whether a changefeed is paused as a whole.
func (v View) Paused(changefeed string) bool { return v.ledger.pauses[changefeed].All }

// InForce returns the digest of the configuration in force, or nothing if that is unknown.
func (v View) InForce() string { return v.ledger.plan.Config.Digest }

// Agrees reports whether the configuration that the node loaded last is in force.
func (v View) Agrees() bool { return v.InForce() == v.wants.Digest }

// Runs reports whether the node's engine has a changefeed, and the node still owns it.
func (v View) Runs(changefeed string) bool {
	t, runs := v.running.terms[changefeed]
	return runs && v.ledger.owners[t.unit].since == t.since
}

// Follows reports whether the node's engine runs the configuration with that digest.
func (v View) Follows(digest string) bool { return v.running.shared.outline.Digest == digest }

// Ready reports whether the node has joined. An outage of etcd or of a sink leaves it so, since it still answers.
func (v View) Ready() bool { return v.joined && v.InForce() != "" }

// Status returns the nodes and what they own.
func (v View) Status() *engine.ClusterStatus {
	status := &engine.ClusterStatus{Node: v.Self, Leader: v.ledger.leader(), Nodes: []engine.NodeStatus{}}
	if v.problem != nil {
		status.Error = v.problem.Error()
	}
	owned := map[string][]string{}
	for _, name := range v.Changefeeds() {
		if owner, ok := v.Owner(name); ok {
			owned[owner.Name] = append(owned[owner.Name], name)
		}
	}
	for _, peer := range v.Peers() {
		m := v.ledger.members[peer.Name]
		node := engine.NodeStatus{Name: peer.Name, URL: m.Address.URL, Version: m.Release, Changefeeds: append([]string{}, owned[peer.Name]...)}
		if v.InForce() != "" {
			node.Differences = m.Wants.differences(v.ledger.plan.Config)
		}
		status.Nodes = append(status.Nodes, node)
	}
	return status
}

// Inspect returns, without joining it, how a configuration differs from the one in force in its cluster, and the live nodes.
func Inspect(ctx context.Context, cfg *config.Config) (differences, nodes []string, err error) {
	s, err := dial(ctx, cfg.Cluster)
	if err != nil {
		return nil, nil, err
	}
	defer s.Close()
	l, err := s.read(ctx)
	if err != nil {
		return nil, nil, s.explain(err)
	}
	if len(l.members) > 0 && l.plan.Config.Digest != "" {
		differences = outlineOf(cfg).differences(l.plan.Config)
	}
	return differences, sortedKeys(l.members), nil
}
