package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const subscriberPollInterval = 20 * time.Millisecond

// apply delivers the backlog to MySQL, against a subscription that delivers it to another PostgreSQL.
func (p pgbench) apply(ctx context.Context, s *stage, source *testenv.Postgres, name string) (_ result, err error) {
	t, err := s.newFollower(ctx, name, feed{source: source.URI(), start: "snapshot", sink: s.target.URI()})
	if err != nil {
		return result{}, err
	}
	subscriber, err := p.startServer(ctx, s)
	if err != nil {
		return result{}, err
	}
	defer func() { err = errors.Join(err, subscriber.Close()) }()
	if err := source.Script(ctx, "", "CREATE PUBLICATION peer FOR TABLE public.done, "+strings.Join(pgbenchTables, ", ")); err != nil {
		return result{}, err
	}
	err = subscriber.Script(ctx, "", fmt.Sprintf("CREATE SUBSCRIPTION peer CONNECTION '%s' PUBLICATION peer WITH (copy_data = false, enabled = false)", source.URI()))
	if err != nil {
		return result{}, err
	}
	if err := p.writeBacklog(ctx, source); err != nil {
		return result{}, err
	}

	ours, err := s.timed(ctx, withServerCPU(s.target.PID(), t.catchUp))
	if err == nil {
		err = comparePgbench(ctx, source.DB, s.target.DB)
	}
	if err != nil {
		return result{}, err
	}
	peer, err := s.timed(ctx, func(ctx context.Context) (usage, error) { return subscribe(ctx, subscriber) })
	if err == nil {
		err = comparePgbench(ctx, source.DB, subscriber.DB)
	}
	if err != nil {
		return result{}, fmt.Errorf("the peer: %w", err)
	}
	ours.rows, peer.rows = p.changes().total(), p.changes().total()
	return result{ours: ours, peer: contender{"logical replication", peer}, goals: []goal{faster(ours, peer, 1)}}, nil
}

// subscribe runs the subscription to the backlog's end. The server's CPU is that of its apply worker.
func subscribe(ctx context.Context, subscriber *testenv.Postgres) (u usage, err error) {
	start := time.Now()
	if _, err := subscriber.DB.ExecContext(ctx, "ALTER SUBSCRIPTION peer ENABLE"); err != nil {
		return usage{}, err
	}
	for done := false; !done; {
		if err := backoff.Sleep(ctx, subscriberPollInterval); err != nil {
			return usage{}, err
		}
		if err := subscriber.DB.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM public.done)").Scan(&done); err != nil {
			return usage{}, err
		}
	}
	u.elapsed = time.Since(start)
	var worker int
	if err := subscriber.DB.QueryRowContext(ctx, "SELECT pid FROM pg_stat_subscription").Scan(&worker); err != nil {
		return usage{}, err
	}
	u.serverCPU, err = cpuTime(worker)
	return u, err
}
