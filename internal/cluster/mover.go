package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/engine"
	"github.com/tailrace-cdc/tailrace/internal/sink/tablemove"
)

const maxMoveRetry = 5 * time.Second

var errMoveChanged = errors.New("the plan has changed meanwhile")

// moveTables carries out the moves that fall to this node, side by side, since one's sink may be down.
func (s *session) moveTables(ctx context.Context) error {
	var movers sync.WaitGroup
	defer movers.Wait()
	underWay := map[string]bool{} // by family; guarded by the node's lock
	for {
		var family string
		var shared *loaded
		if err := s.await(ctx, func() bool {
			if shared = s.inForceLocked(); shared == nil {
				return false
			}
			for family = range s.ledger.plan.Moves {
				if !underWay[family] && s.ledger.isDue(family, shared.outline.Digest, s.name, s.lease) {
					underWay[family] = true
					return true
				}
			}
			return false
		}); err != nil {
			return err
		}
		movers.Go(func() {
			s.persist(ctx, family, shared)
			s.update(func() { delete(underWay, family) })
			s.noteSetback(family, nil)
		})
	}
}

// persist returns once the move is no longer due, as this node sees it, or its secrets have changed.
func (s *session) persist(ctx context.Context, family string, shared *loaded) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	watcher.Go(func() {
		defer cancel()
		_ = s.await(ctx, func() bool { // it fails only when the context has ended
			return s.inForceLocked() != shared || !s.ledger.isDue(family, shared.outline.Digest, s.name, s.lease)
		})
	})
	for retry := new(backoff.Backoff); ; {
		pause := maxMoveRetry // in which a success ends the context
		if err := s.move(ctx, family, shared); err != nil && ctx.Err() == nil {
			pause = min(retry.Next(), maxMoveRetry)
			s.options.Log.Warn("cannot move tables between changefeeds; trying again", zap.Duration("in", pause), zap.Error(err))
			s.noteSetback(family, err)
		}
		if backoff.Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (s *session) noteSetback(family string, err error) {
	s.update(func() {
		setbacks := map[string]error{}
		maps.Copy(setbacks, s.setbacks)
		if setbacks[family] = err; err == nil {
			delete(setbacks, family)
		}
		s.setbacks = setbacks
	})
}

func (s *session) move(ctx context.Context, family string, shared *loaded) error {
	var cfg assignment
	s.observe(func() { cfg = assignment{latest: s.latest, shared: shared} })
	var m move
	// whileDue commits what follows from the keys as they are now, if the move is still the same and this node's.
	whileDue := func(ctx context.Context, operations func(*ledger) []clientv3.Op) error {
		for {
			l, err := s.store.read(ctx)
			if err != nil {
				return s.store.explain(err)
			}
			if !l.isDue(family, shared.outline.Digest, s.name, s.lease) || m.Family != "" && encode(m) != encode(l.plan.Moves[family]) {
				return errMoveChanged
			}
			m = l.plan.Moves[family]
			if done, err := s.store.commit(ctx, []clientv3.Cmp{s.store.hasPlanOf(l)}, operations(l)...); err != nil {
				return s.store.explain(err)
			} else if done {
				return nil
			}
		}
	}
	if err := whileDue(ctx, func(*ledger) []clientv3.Op { return nil }); err != nil {
		return err
	}
	var moved []tablemove.Transfer
	if err := s.engine.MoveTables(ctx, cfg.config(), engine.Move{
		Changefeeds: m.Changefeeds, Added: m.Added, Removed: m.Removed,
		Agree: func(ctx context.Context, transfers []tablemove.Transfer) error {
			moved = transfers
			err := whileDue(ctx, func(l *ledger) []clientv3.Op {
				operations := []clientv3.Op{s.putMoves(l, func(moves map[string]move) { moves[family] = m.agreed() })}
				for name, pause := range carriedPauses(l.pauses, m.Added, transfers) {
					operations = append(operations, s.store.putPause(name, pause))
				}
				return operations
			})
			m = m.agreed()
			return err
		},
	}); err != nil {
		return err
	}
	s.logTransfers(moved)
	return whileDue(ctx, func(l *ledger) []clientv3.Op {
		return []clientv3.Op{s.putMoves(l, func(moves map[string]move) { delete(moves, family) })}
	})
}

func (s *session) putMoves(l *ledger, edit func(map[string]move)) clientv3.Op {
	next := l.plan
	next.Moves = maps.Clone(next.Moves)
	edit(next.Moves)
	return clientv3.OpPut(s.store.prefix+planKey, encode(next))
}

// carriedPauses returns the pauses that must change for a table to stay paused in its new changefeed. An added one
// whose givers are all paused as a whole is so too, which holds the tables that are yet to be found as well.
func carriedPauses(pauses map[string]engine.Pause, added []string, transfers []tablemove.Transfer) map[string]engine.Pause {
	hasActiveGiver := map[string]bool{}
	for _, t := range transfers {
		hasActiveGiver[t.To] = hasActiveGiver[t.To] || !pauses[t.From].All
	}
	changed := map[string]engine.Pause{}
	for _, t := range transfers {
		to, seen := changed[t.To]
		if !seen {
			to = pauses[t.To]
			to.Tables = slices.Clone(to.Tables)
		}
		switch from := pauses[t.From]; {
		case !hasActiveGiver[t.To] && slices.Contains(added, t.To):
			to.All = true
		case t.Table != (change.Name{}) && (from.All || slices.Contains(from.Tables, t.Table)) && !slices.Contains(to.Tables, t.Table):
			to.Tables = append(to.Tables, t.Table)
		default:
			continue
		}
		changed[t.To] = to
	}
	return changed
}

func (s *session) logTransfers(transfers []tablemove.Transfer) {
	counts := map[[2]string]int{}
	for _, t := range transfers {
		if t.Table != (change.Name{}) {
			counts[[2]string{t.From, t.To}]++
		}
	}
	for pair, count := range counts {
		s.options.Log.Info("moved tables", zap.Int("tables", count), zap.String("from", pair[0]), zap.String("to", pair[1]))
	}
}
