package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/config/tlsclient"
)

// etcdPatience bounds each request. It leaves time to dial again, perhaps to another member, within the lease.
const etcdPatience = 2500 * time.Millisecond

// store is a connection to a cluster's keys.
type store struct {
	*clientv3.Client
	settings *config.Cluster
	prefix   string
	// lastFault is what gRPC said of the last request. etcd's client reports only that its time ran out.
	lastFault atomic.Pointer[string]
}

// dial reads the certificates anew, and logs in. The connection ends with the context, and must be closed.
func dial(ctx context.Context, settings *config.Cluster) (_ *store, err error) {
	s := &store{settings: settings, prefix: "/tailrace/" + settings.Name + "/"}
	options := clientv3.Config{
		Context: ctx, Endpoints: settings.Etcd, Username: settings.User, Password: settings.Password.Reveal(),
		DialTimeout: etcdPatience, Logger: zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithNoProxy(), grpc.WithChainUnaryInterceptor(s.noteFault)},
	}
	if settings.TLS.Verify != "" {
		if options.TLS, err = tlsclient.Settings(settings.TLS); err != nil {
			return nil, s.explain(err)
		}
	}
	if s.Client, err = clientv3.New(options); err != nil {
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *store) noteFault(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	s.lastFault.Store(new(status.Convert(err).Message()))
	return err
}

func (s *store) key(kind, name string) string { return s.prefix + kind + "/" + name }

// read returns the cluster's keys as they are now.
func (s *store) read(ctx context.Context) (*ledger, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdPatience)
	defer cancel()
	response, err := s.Get(ctx, s.prefix, clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	l := newLedger()
	l.revision = response.Header.Revision
	for _, kv := range response.Kvs {
		if err := l.put(string(kv.Key[len(s.prefix):]), kv); err != nil {
			return nil, err
		}
	}
	return l, nil
}

// follow passes on each later state of a ledger, until that fails.
func (s *store) follow(ctx context.Context, l *ledger, publish func(*ledger)) error {
	// A member that has lost its own cluster must not seem to have no news.
	for response := range s.Watch(clientv3.WithRequireLeader(ctx), s.prefix, clientv3.WithPrefix(), clientv3.WithRev(l.revision+1)) {
		if err := response.Err(); err != nil {
			return err
		}
		l = l.clone()
		for _, event := range response.Events {
			l.revision = event.Kv.ModRevision
			if key := string(event.Kv.Key[len(s.prefix):]); event.Type == clientv3.EventTypeDelete {
				l.remove(key)
			} else if err := l.put(key, event.Kv); err != nil {
				return err
			}
		}
		publish(l)
	}
	return errors.New("the watch has ended")
}

// commit carries out the operations if all conditions hold, and reports whether they did.
func (s *store) commit(ctx context.Context, conditions []clientv3.Cmp, operations ...clientv3.Op) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdPatience)
	defer cancel()
	response, err := s.Txn(ctx).If(conditions...).Then(operations...).Commit()
	return err == nil && response.Succeeded, err
}

func isFree(key string) []clientv3.Cmp { return isTerm(key, 0) }

func isHeld(key string, lease int64) []clientv3.Cmp {
	return []clientv3.Cmp{clientv3.Compare(clientv3.LeaseValue(key), "=", lease)}
}

func isTerm(key string, since int64) []clientv3.Cmp {
	return []clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(key), "=", since)}
}

func (s *store) hasPlanOf(l *ledger) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(s.prefix+planKey), "=", l.planRevision)
}

// explain gives an error its cause and its remedy.
func (s *store) explain(err error) error {
	var remedy string
	switch {
	case errors.Is(err, rpctypes.ErrAuthFailed):
		remedy = "correct user and password under cluster"
	case errors.Is(err, rpctypes.ErrUserEmpty):
		remedy = "set user and password under cluster"
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		remedy = "grant the user readwrite on the prefix " + s.prefix
	case errors.Is(err, rpctypes.ErrNoSpace):
		remedy = "compact and defragment it, and disarm its alarm"
	case errors.Is(err, context.DeadlineExceeded):
		var cause string
		cause, remedy = s.explainSilence()
		err = errors.New(cause)
	}
	if remedy != "" {
		err = fmt.Errorf("%w; %s", err, remedy)
	}
	return fmt.Errorf("etcd at %s: %w", strings.Join(s.settings.Etcd, ","), err)
}

func (s *store) explainSilence() (cause, remedy string) {
	cause = "no answer within " + etcdPatience.String()
	if fault := s.lastFault.Load(); fault != nil && strings.Contains(*fault, "connection error") {
		cause = strings.TrimPrefix(*fault, "latest balancer error: ")
	}
	switch {
	case strings.Contains(cause, "x509:"):
		return cause, "under cluster's tls, set ca to the authority that issued its certificate, and dial a name that this holds"
	case strings.Contains(cause, "remote error: tls:"):
		return cause, "under cluster's tls, set cert and key to a pair that it trusts"
	}
	return cause, "check that most of its members run, that they can be reached, and that cluster's tls fits them"
}
