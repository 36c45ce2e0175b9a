package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/config"
	"github.com/tailrace-cdc/tailrace/internal/backoff"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

// assignment is what the engine runs.
type assignment struct {
	latest *loaded          // gives the node's own settings
	shared *loaded          // gives the sources and changefeeds
	terms  map[string]int64 // by changefeed: the revision at which this node claimed it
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
	for name := range a.terms {
		if a.shared.outline.Changefeeds[name].Unit == unit {
			return true
		}
	}
	return false
}

// dueLocked returns what the engine is to run next.
func (n *Node) dueLocked() assignment {
	due := assignment{latest: n.latest, shared: n.inForceLocked(), terms: map[string]int64{}}
	if due.shared == nil {
		due.shared = n.kept
		return due
	}
	n.kept = due.shared
	for name, feed := range due.shared.outline.Changefeeds {
		owner := n.ledger.owners[feed.Unit]
		// Another node may have had it between two terms, so it stops before it starts again.
		term, runs := n.running.terms[name]
		if owner.lease != 0 && owner.lease == n.lease && n.ledger.plan.Nodes[feed.Unit] == n.name && (!runs || term == owner.since) {
			due.terms[name] = owner.since
		}
	}
	return due
}

// steer has the engine run what this node owns. It needs no connection to etcd.
func (n *Node) steer(ctx context.Context) {
	var due assignment
	var pauses map[string]json.RawMessage
	isNews := func() bool {
		due, pauses = n.dueLocked(), n.ledger.pauses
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
	next := &loaded{cfg, outlineOf(cfg)}
	n.update(func() {
		n.latest, n.since = next, 0
		changes = next.outline.differences(n.ledger.plan.Config)
	})
	if waitErr := n.await(ctx, func() bool { err = n.refusal; return n.running.latest == next || err != nil }); waitErr != nil {
		return nil, waitErr
	}
	return changes, err
}

// Permit returns nil if etcd, asked now, names this node as the changefeed's owner. It waits out an outage.
func (n *Node) Permit(ctx context.Context, changefeed string) error {
	for {
		var s *store
		var key string
		var lease int64
		if err := n.await(ctx, func() bool {
			s, key, lease = n.ownerKeyLocked(changefeed)
			return s != nil
		}); err != nil {
			return err
		}
		if owned, err := s.commit(ctx, isHeld(key, lease)); owned {
			return nil
		} else if err == nil {
			return errNotOwner
		}
		if err := backoff.Sleep(ctx, redialPause); err != nil {
			return err
		}
	}
}

var errNotOwner = errors.New("the changefeed has gone to another node")

// ownerKeyLocked returns a nil store while etcd is out of reach.
func (n *Node) ownerKeyLocked(changefeed string) (s *store, key string, lease int64) {
	if n.store == nil {
		return nil, "", 0
	}
	return n.store, n.store.key(ownersKind, n.ledger.plan.Config.Changefeeds[changefeed].Unit), n.lease
}

// StorePause stores the pauses of a changefeed that this node owns, or with nil removes them.
func (n *Node) StorePause(changefeed string, pause json.RawMessage) error {
	n.mu.Lock()
	s, ownerKey, lease := n.ownerKeyLocked(changefeed)
	problem := n.problem
	n.mu.Unlock()
	if s == nil {
		return fmt.Errorf("a cluster keeps them in etcd: %w", problem)
	}
	operation := clientv3.OpDelete(s.key(pausesKind, changefeed))
	if pause != nil {
		operation = clientv3.OpPut(s.key(pausesKind, changefeed), encode(pause))
	}
	switch stored, err := s.commit(s.Ctx(), isHeld(ownerKey, lease), operation); {
	case err != nil:
		return fmt.Errorf("the outcome is unknown, so repeat the command: %w", s.explain(err))
	case !stored:
		return fmt.Errorf("%w; repeat the command", errNotOwner)
	}
	return nil
}
