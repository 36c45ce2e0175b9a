package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

const (
	// leaseSeconds is most of the time that a take-over needs. A lease that is lost by mistake costs only a hand-over.
	leaseSeconds  = 6
	renewInterval = time.Second
	redialPause   = 200 * time.Millisecond
	maxRedial     = 2 * time.Second
	leavePatience = time.Second
	// maxClaims is below the 128 operations that etcd allows a transaction by default.
	maxClaims = 100
)

// session is a node's part in the cluster over one connection. Any failure ends it, and the next takes up its lease.
type session struct {
	*Node
	store *store
	lease int64

	takenAt    map[term]time.Time // when each unit that this node still owns was taken from it
	difference string             // the last one logged
}

// attend begins sessions until ctx ends. The last goes on until connected does, so that the node can leave.
func (n *Node) attend(ctx, connected context.Context) {
	var retry backoff.Backoff
	for complaint := ""; ; {
		began := time.Now()
		err := n.runSession(connected)
		if ctx.Err() != nil {
			return
		}
		n.update(func() {
			if n.store != nil && time.Since(began) > maxRedial {
				retry.Reset()
				complaint = ""
			}
			n.store, n.problem = nil, err
		})
		if complaint != err.Error() {
			complaint = err.Error()
			n.options.Log.Warn("out of touch with the cluster; what runs here goes on, and it is tried again", zap.Error(err))
		}
		if backoff.Sleep(ctx, min(retry.Next(), maxRedial)) != nil {
			return
		}
	}
}

func (n *Node) runSession(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	var settings *config.Cluster
	s := &session{Node: n}
	n.observe(func() { settings, s.lease = n.latest.config.Cluster, n.lease })
	var err error
	if s.store, err = dial(ctx, settings); err != nil {
		_ = group.Wait() // it has no goroutine yet, and only ends the context
		return err
	}
	defer s.store.Close()
	group.Go(func() error {
		// Reading comes first, since only its failure has a cause.
		first, err := s.store.read(ctx)
		if err == nil {
			err = s.takeLease(ctx)
		}
		if err != nil {
			return err
		}
		n.update(func() { n.store, n.lease, n.ledger = s.store, s.lease, first })
		group.Go(func() error { return s.renew(ctx) })
		group.Go(func() error { return s.store.follow(ctx, first, func(l *ledger) { n.update(func() { n.ledger = l }) }) })
		group.Go(func() error { return s.lead(ctx) })
		group.Go(func() error { return s.moveTables(ctx) })
		return s.serve(ctx)
	})
	return s.store.explain(group.Wait())
}

// takeLease keeps the last lease if that is alive, as after an outage of etcd itself. Then nothing moves.
func (s *session) takeLease(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, etcdPatience)
	defer cancel()
	if s.lease != 0 {
		if _, err := s.store.KeepAliveOnce(ctx, clientv3.LeaseID(s.lease)); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
		s.options.Log.Warn("this node's lease has run out; it joins again")
	}
	granted, err := s.store.Grant(ctx, leaseSeconds)
	if err == nil {
		s.lease = int64(granted.ID)
	}
	return err
}

// renew sends single requests, which go to etcd's members in turn. A stream to one that has fallen silent would
// be noticed only when the lease is gone.
func (s *session) renew(ctx context.Context) error {
	for {
		if err := backoff.Sleep(ctx, renewInterval); err != nil {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, etcdPatience)
		_, err := s.store.KeepAliveOnce(limited, clientv3.LeaseID(s.lease))
		if cancel(); err != nil {
			return fmt.Errorf("renew the lease: %w", err)
		}
	}
}

// serve keeps this node's keys as they should be.
func (s *session) serve(ctx context.Context) error {
	tick := time.NewTicker(stopPatience / 4)
	defer tick.Stop()
	var address Address
	var addressed time.Time
	for {
		var l *ledger
		var latest *loaded
		var running assignment
		var fenced map[string]int64
		var self member
		changed := s.observe(func() {
			l, latest, running, fenced, self = s.ledger, s.latest, s.running, s.fenced, s.selfLocked()
		})
		if time.Since(addressed) > renewInterval {
			address, addressed = s.options.Address(latest.config), time.Now()
		}
		self.Address = address
		if isMember, err := s.announce(ctx, l, self); err != nil {
			return err
		} else if isMember {
			s.logDifference(l.plan, self)
			if err := errors.Join(s.release(ctx, l, running, fenced), s.claim(ctx, l, self)); err != nil {
				return err
			}
		}
		select {
		case <-changed:
		case <-tick.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// announce reports whether the ledger shows this node as a member.
func (s *session) announce(ctx context.Context, l *ledger, self member) (isMember bool, err error) {
	key := s.store.key(nodesKind, s.name)
	stored, present := l.members[s.name]
	if present && stored.lease != s.lease {
		s.noteNamesake(stored)
		return false, nil
	}
	condition := isFree(key)
	if present {
		condition = isHeld(key, s.lease)
		s.noteJoined(l)
	}
	if stored.Address != self.Address || stored.Load != self.Load || stored.Keeps != self.Keeps || stored.Outvoted != self.Outvoted {
		_, err = s.store.commit(ctx, condition, clientv3.OpPut(key, encode(self), clientv3.WithLease(clientv3.LeaseID(s.lease))))
	}
	return present, err
}

// namesakeError says that another lease holds this node's name. After a crash that is its own last one.
type namesakeError struct{ name, url string }

func (e namesakeError) Error() string {
	return fmt.Sprintf("the cluster already has a node %s, at %s; if that has just died, this one joins within %d seconds; if not, give each node its own name",
		e.name, e.url, leaseSeconds)
}

func (s *session) noteNamesake(other member) {
	problem, known := namesakeError{s.name, other.Address.URL}, false
	if s.observe(func() { known = errors.Is(s.problem, problem) }); !known {
		s.update(func() { s.problem = problem })
		s.options.Log.Warn("waiting to join the cluster", zap.Error(problem))
	}
}

func (s *session) noteJoined(l *ledger) {
	var known bool
	if s.observe(func() { known = s.problem == nil }); !known {
		s.update(func() { s.joined, s.problem = true, nil })
		s.options.Log.Info("joined the cluster", zap.String("node", s.name), zap.Strings("nodes", sortedKeys(l.members)))
	}
}

func (s *session) logDifference(p plan, self member) {
	if both := p.Config.Digest + self.Wants.Digest; both != s.difference && p.Config.Digest != "" {
		if s.difference = both; p.Config.Digest != self.Wants.Digest {
			s.options.Log.Warn("this node's configuration differs from the one in force, and applies once most nodes have it",
				zap.String("differences", strings.Join(self.Wants.differences(p.Config), ", ")))
		}
	}
}

// claim takes many units at once, so that the changefeeds of a source start together and share one reading of its log.
func (s *session) claim(ctx context.Context, l *ledger, self member) error {
	conditions := []clientv3.Cmp{s.store.hasPlanOf(l)}
	var claims []clientv3.Op
	for _, unit := range sortedKeys(l.plan.Nodes) {
		if _, owned := l.owners[unit]; !owned && l.plan.nodeFor(unit) == s.name && len(claims) < maxClaims {
			key := s.store.key(ownersKind, unit)
			conditions, claims = append(conditions, isFree(key)...), append(claims, clientv3.OpPut(key, s.name, clientv3.WithLease(clientv3.LeaseID(s.lease))))
		}
	}
	if len(claims) == 0 || !self.canRun(l.plan.Config.Digest) {
		return nil
	}
	_, err := s.store.commit(ctx, conditions, claims...)
	return err
}

// release frees the units that the plan has taken from this node, once they have stopped or have had time to. It also
// frees those that were fenced, to claim them anew: after a pause, which slows a fight with a process outside the cluster.
func (s *session) release(ctx context.Context, l *ledger, running assignment, fenced map[string]int64) error {
	taken := map[term]time.Time{}
	defer func() { s.takenAt = taken }()
	for unit, owner := range l.owners {
		stays := l.plan.nodeFor(unit) == s.name
		if owner.lease != s.lease || stays && fenced[unit] != owner.since {
			continue
		}
		ended := term{unit, owner.since}
		taken[ended] = cmp.Or(s.takenAt[ended], time.Now())
		if (stays || running.has(unit)) && time.Since(taken[ended]) < stopPatience {
			continue
		}
		key := s.store.key(ownersKind, unit)
		if _, err := s.store.commit(ctx, isTerm(key, owner.since), clientv3.OpDelete(key)); err != nil {
			return err
		}
	}
	return nil
}

// leave ends the lease, which frees this node's name, its units and its place in the election at one revision.
func (n *Node) leave(ctx context.Context) {
	var s *store
	var lease int64
	if n.observe(func() { s, lease = n.store, n.lease }); s == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, leavePatience)
	defer cancel()
	if _, err := s.Revoke(ctx, clientv3.LeaseID(lease)); err != nil {
		n.options.Log.Warn("cannot hand over; the others take over when the lease runs out", zap.Error(s.explain(err)))
		return
	}
	n.options.Log.Info("left the cluster")
}
