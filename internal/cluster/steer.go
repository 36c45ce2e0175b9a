package cluster

import (
	"cmp"
	"context"
	"maps"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

// term is one claim of a unit.
type term struct {
	unit  string
	since int64 // the revision of the claim
}

// assignment is what the engine runs.
type assignment struct {
	latest *loaded         // gives the node's own settings
	shared *loaded         // gives the sources and changefeeds
	terms  map[string]term // by changefeed
}

func (a assignment) equal(other assignment) bool {
	return a.latest == other.latest && a.shared == other.shared && maps.Equal(a.terms, other.terms)
}

func (a assignment) config() *config.Config {
	merged := *a.latest.config
	merged.Sources, merged.Changefeeds = a.shared.config.Sources, a.shared.config.Changefeeds
	return &merged
}

func (a assignment) has(unit string) bool {
	for _, t := range a.terms {
		if t.unit == unit {
			return true
		}
	}
	return false
}

// dueLocked returns what the engine is to run next.
func (n *Node) dueLocked() assignment {
	due := assignment{latest: n.latest, shared: n.inForceLocked(), terms: map[string]term{}}
	if due.shared == nil {
		due.shared = n.kept
		return due
	}
	n.kept = due.shared
	// Another node may have had a unit between two terms, so it stops before it starts again.
	ending := map[string]bool{}
	for _, t := range n.running.terms {
		ending[t.unit] = n.ledger.owners[t.unit].since != t.since
	}
	for name, feed := range due.shared.outline.Changefeeds {
		owner, current := n.ledger.owners[feed.Unit], n.running.terms[name]
		ours := owner.lease != 0 && owner.lease == n.lease && n.ledger.plan.nodeFor(feed.Unit) == n.name
		if ours && !ending[feed.Unit] && n.fenced[feed.Unit] != owner.since && cmp.Or(current.unit, feed.Unit) == feed.Unit {
			due.terms[name] = term{feed.Unit, owner.since}
		}
	}
	return due
}

// steer has the engine run what this node owns. It needs no connection to etcd.
func (n *Node) steer(ctx context.Context) {
	var due assignment
	var pauses map[string]engine.Pause
	isNews := func() bool {
		due, pauses = n.dueLocked(), n.ledger.pauses
		n.granted = due.terms
		return !due.equal(n.running)
	}
	for n.await(ctx, isNews) == nil {
		assigned := engine.Assignment{}
		for name := range due.terms {
			assigned[name] = pauses[name]
		}
		changes, err := n.engine.Assign(ctx, due.config(), assigned)
		if ctx.Err() != nil {
			return
		}
		n.update(func() {
			if n.refusal = err; err == nil {
				n.running = due
			}
		})
		if err != nil {
			n.options.Log.Error("cannot run this node's share; trying again", zap.Error(err))
			_ = backoff.Sleep(ctx, time.Second) // the next round notices a cancellation
		} else if len(changes) > 0 {
			n.options.Log.Info("this node's share has changed", zap.Strings("changes", changes))
		}
	}
}

// Reload offers the cluster another configuration, and says how that differs from the one in force. The node's own
// settings, and secrets if nothing else has changed, apply at once.
func (n *Node) Reload(ctx context.Context, cfg *config.Config) (changes []string, err error) {
	if err := n.engine.Try(cfg); err != nil {
		return nil, err
	}
	next := newLoaded(cfg)
	n.update(func() {
		n.latest, n.refusal = next, nil
		changes = next.outline.differences(n.ledger.plan.Config)
	})
	if waitErr := n.await(ctx, func() bool { err = n.refusal; return n.running.latest == next || err != nil }); waitErr != nil {
		return nil, waitErr
	}
	return changes, err
}
