// Package cluster shares a configuration's changefeeds among the processes that use one etcd.
//
// Each node holds a lease. The one that wins etcd's election writes the plan: which configuration is in force, and
// which node is to run each unit of changefeeds. A node claims the units that the plan gives it once they are free,
// runs what it owns, and frees what the plan takes from it once that has stopped.
//
// Invariants:
//  1. The lease decides who should write, and the sink who can. So a node that cannot reach etcd goes on with
//     what it runs, until a successor fences it.
//  2. Loading a sink fences all earlier writers. A node then writes only if etcd, asked after that, still names it as
//     the owner. So every successor's fence comes later, and a former owner that wakes up can at worst make its
//     successor start again.
//  3. A node whose sink has been fenced stops the unit, and runs it again only under a new claim.
//  4. Only the elected node plans, and only a changefeed's owner stores its pauses. Transactions check both.
//  5. Changefeeds between which tables may move have no owner from the change of configuration until a node has
//     moved the checkpoints, and struck the move from the plan. Undoing the change strikes it too, but only until
//     that node notes in the plan that it is about to write.
//  6. A node starts only the configuration in force.
//  7. etcd holds no position and no secret.
//
// The keys under /tailrace/CLUSTER/, where † marks those that end with a lease:
//
//	plan                {"version":1,"value":{"config":…,"nodes":{UNIT:NODE},"moves":…,"heard":…}}
//	nodes/NODE †        {"version":1,"value":{"address":…,"release":…,"wants":…,"load":…,"keeps":…,"outvoted":…}}
//	owners/UNIT †       the node's name; a unit is changefeed/NAME, or source/NAME for all of a source's
//	election/LEASE †    the node's name
//	pauses/CHANGEFEED   {"version":1,"value":{"all":…,"tables":…}}
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

// stopPatience is how long changefeeds may take to stop before their next owners start anyway, and fence them.
const stopPatience = time.Second

var errNotJoined = errors.New("this node has not reached etcd yet")

// Options are a node's settings.
type Options struct {
	Config      *config.Config
	Environment engine.Environment
	Release     string
	// Address is asked now and then, since a certificate may be renewed.
	Address func(*config.Config) Address
	Log     *zap.Logger
}

// loaded is a configuration as this node has read it.
type loaded struct {
	config  *config.Config
	outline outline
	id      string
}

func newLoaded(cfg *config.Config) *loaded { return &loaded{cfg, outlineOf(cfg), rand.Text()} }

// Node is this process's part in a cluster.
type Node struct {
	options Options
	name    string
	engine  *engine.Engine

	mu      sync.Mutex
	changed chan struct{} // closed, and replaced, when anything below changes
	latest  *loaded
	// kept is the last configuration that was in force here, or else the first.
	kept *loaded
	// outvoted is the last load that was heard and is not in force. It outlasts etcd's data.
	outvoted *loaded
	ledger   *ledger // the last one seen, which outlasts an outage
	lease    int64
	store    *store // nil while etcd is out of reach
	joined   bool   // it has been a member
	problem  error  // why it takes no part now

	granted map[string]term // by changefeed: what the engine has been told to run, from before it is told
	running assignment
	refusal error // why the engine does not run what it should
	// These maps are replaced, and never changed.
	fenced   map[string]int64 // by unit: the term in which its sink got another writer
	setbacks map[string]error // by family: why its move has failed here
}

// Open opens an engine that runs nothing until the cluster gives it work. It connects to nothing.
func Open(options Options) (_ *Node, err error) {
	first := newLoaded(options.Config)
	n := &Node{
		options: options, name: options.Config.Cluster.Node, changed: make(chan struct{}),
		latest: first, kept: first, ledger: newLedger(), problem: errNotJoined, running: assignment{latest: first, shared: first},
	}
	options.Environment.Cluster = n
	if n.engine, err = engine.Open(options.Config, options.Environment, options.Log); err != nil {
		return nil, err
	}
	if err := n.engine.Try(options.Config); err != nil {
		return nil, errors.Join(err, n.engine.Close())
	}
	return n, nil
}

// Engine returns the node's engine, which the caller closes once Run has returned.
func (n *Node) Engine() *engine.Engine { return n.engine }

// Run runs the engine, and takes part in the cluster, until the context ends or the engine fails. It then hands over.
func (n *Node) Run(ctx context.Context) (err error) {
	var all sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	all.Go(func() {
		defer close(stopped)
		defer stop()
		err = n.engine.Run(ctx)
	})
	all.Go(func() { n.steer(ctx) })
	all.Go(func() { n.attend(ctx, connected) })

	<-ctx.Done()
	select {
	case <-stopped:
	case <-time.After(stopPatience):
	}
	n.leave(connected)
	disconnect()
	all.Wait()
	return err
}

// update changes the node's state, and wakes all who wait on that.
func (n *Node) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	close(n.changed)
	n.changed = make(chan struct{})
}

// observe runs look under the lock, and returns a channel that is closed at the next change.
func (n *Node) observe(look func()) <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	look()
	return n.changed
}

// await returns once done, which runs under the lock, says so.
func (n *Node) await(ctx context.Context, done func() bool) error {
	for finished := false; ; {
		changed := n.observe(func() { finished = done() })
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// selfLocked returns what this node has to say of itself, but for its address.
func (n *Node) selfLocked() member {
	if p := n.ledger.plan; p.Config.Digest == n.latest.outline.Digest {
		n.outvoted = nil
	} else if p.Config.Digest != "" && p.Heard[n.name] == n.latest.id {
		n.outvoted = n.latest
	}
	self := member{Release: n.options.Release, Wants: n.latest.outline, Load: n.latest.id, Outvoted: n.outvoted == n.latest}
	if n.inForceLocked() == n.kept {
		self.Keeps = n.kept.outline.Digest
	}
	return self
}

// inForceLocked returns the configuration in force, or nil if this node lacks it.
func (n *Node) inForceLocked() *loaded {
	switch n.ledger.plan.Config.Digest {
	case n.latest.outline.Digest:
		return n.latest
	case n.kept.outline.Digest:
		return n.kept
	}
	return nil
}
