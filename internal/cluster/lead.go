package cluster

import (
	"context"
	"errors"
	"maps"
	"path"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"
)

// lead stands for election once this node is a member, and when it has won keeps the plan current.
func (s *session) lead(ctx context.Context) error {
	if err := s.await(ctx, func() bool { return s.ledger.members[s.name].lease == s.lease }); err != nil {
		return err
	}
	candidacy, err := concurrency.NewSession(s.store.Client, concurrency.WithLease(clientv3.LeaseID(s.lease)), concurrency.WithContext(ctx))
	if err != nil {
		return err
	}
	defer candidacy.Orphan()
	election := concurrency.NewElection(candidacy, s.store.prefix+electionKind)
	if err := election.Campaign(ctx, s.name); err != nil {
		return err
	}
	s.options.Log.Info("this node leads the cluster")
	elected := clientv3.Compare(clientv3.CreateRevision(election.Key()), "=", election.Rev())
	for l := newLedger(); ; {
		last := l
		if err := s.await(ctx, func() bool { l = s.ledger; return l != last && l.revision >= election.Rev() }); err != nil {
			return err
		}
		if _, stands := l.candidates[path.Base(election.Key())]; !stands {
			return errors.New("this node's place in the election is gone")
		}
		if err := s.revise(ctx, l, elected); err != nil {
			return err
		}
	}
}

// revise stores the plan that follows from a ledger, unless the plan has changed since.
func (s *session) revise(ctx context.Context, l *ledger, elected clientv3.Cmp) error {
	conditions := []clientv3.Cmp{elected, s.store.hasPlanOf(l)}
	if next := l.plan.next(l.members); !next.equal(l.plan) {
		stored, err := s.store.commit(ctx, conditions, clientv3.OpPut(s.store.prefix+planKey, encode(next)))
		if stored && (next.Config.Digest != l.plan.Config.Digest || !maps.Equal(next.Nodes, l.plan.Nodes)) {
			s.options.Log.Info("placed the changefeeds", zap.Strings("nodes", sortedKeys(l.members)), zap.String("configuration", next.Config.Digest))
		}
		return err
	}
	for changefeed := range l.pauses {
		if _, configured := l.plan.Config.Changefeeds[changefeed]; !configured && len(l.plan.Moves) == 0 {
			_, err := s.store.commit(ctx, conditions, clientv3.OpDelete(s.store.key(pausesKind, changefeed)))
			return err // the deletion brings the next round
		}
	}
	return nil
}
