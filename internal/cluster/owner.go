package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

// permitPatience covers a turn to another of etcd's members.
const permitPatience = 2 * etcdPatience

var errNotOwner = errors.New("the changefeed has gone to another node")

// Permit returns nil if etcd, asked now, still has the claim under which the changefeed runs.
// It waits out only a short outage, so that a changefeed which cannot start says why.
func (n *Node) Permit(ctx context.Context, changefeed string) error {
	limited, cancel := context.WithTimeout(ctx, permitPatience)
	defer cancel()
	err := n.awaitPermit(limited, changefeed)
	if err == nil || ctx.Err() != nil || limited.Err() == nil {
		return err
	}
	n.observe(func() { err = cmp.Or(n.problem, err) })
	return fmt.Errorf("%w: %w", engine.ErrUnconfirmed, err)
}

func (n *Node) awaitPermit(ctx context.Context, changefeed string) error {
	for {
		var s *store
		var claim []clientv3.Cmp
		if err := n.await(ctx, func() bool { s, claim = n.claimLocked(changefeed); return s != nil }); err != nil {
			return err
		}
		if claim == nil {
			return errNotOwner
		}
		if owned, err := s.confirm(ctx, claim); owned {
			return nil
		} else if err == nil {
			return errNotOwner
		}
		if err := backoff.Sleep(ctx, redialPause); err != nil {
			return err
		}
	}
}

// claimLocked returns the condition under which a changefeed is this node's, if there is one. The store is nil while
// etcd is out of reach.
func (n *Node) claimLocked(changefeed string) (*store, []clientv3.Cmp) {
	t, granted := n.granted[changefeed]
	if n.store == nil || !granted {
		return n.store, nil
	}
	key := n.store.key(ownersKind, t.unit)
	return n.store, append(isTerm(key, t.since), isHeld(key, n.lease)...)
}

// Superseded has the changefeed's unit stopped.
func (n *Node) Superseded(changefeed string) {
	n.options.Log.Warn("another process has taken over the changefeed; if that is no node of this cluster, stop it",
		zap.String("changefeed", changefeed))
	n.update(func() {
		if t, granted := n.granted[changefeed]; granted {
			fenced := map[string]int64{t.unit: t.since}
			for unit, since := range n.fenced {
				if unit != t.unit && n.ledger.owners[unit].since == since {
					fenced[unit] = since
				}
			}
			n.fenced = fenced
		}
	})
}

// StorePause stores the pauses of a changefeed that this node owns.
func (n *Node) StorePause(changefeed string, pause engine.Pause) error {
	var s *store
	var claim []clientv3.Cmp
	var problem error
	n.observe(func() {
		s, claim = n.claimLocked(changefeed)
		problem = n.problem
	})
	if s == nil {
		return fmt.Errorf("a cluster keeps them in etcd: %w", problem)
	}
	if claim != nil {
		if stored, err := s.commit(s.Ctx(), claim, s.putPause(changefeed, pause)); err != nil {
			return fmt.Errorf("the outcome is unknown, so repeat the command: %w", s.explain(err))
		} else if stored {
			return nil
		}
	}
	return fmt.Errorf("%w; repeat the command", errNotOwner)
}

func (s *store) putPause(changefeed string, pause engine.Pause) clientv3.Op {
	if pause.None() {
		return clientv3.OpDelete(s.key(pausesKind, changefeed))
	}
	return clientv3.OpPut(s.key(pausesKind, changefeed), encode(pause))
}

// confirm reports whether the conditions hold now. A transaction without any operation would be answered by one
// member alone, whose data may be old.
func (s *store) confirm(ctx context.Context, conditions []clientv3.Cmp) (bool, error) {
	return s.commit(ctx, conditions, clientv3.OpGet(s.prefix+planKey, clientv3.WithCountOnly()))
}
