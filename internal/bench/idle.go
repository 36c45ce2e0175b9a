package main

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
)

// idle measures a changefeed into MySQL that has copied its tables and has nothing to do.
type idle struct {
	duration     time.Duration
	limitPercent float64
}

func (i idle) prepare(_ context.Context, s *stage, name string) (measure, error) {
	return func(ctx context.Context) (result, error) {
		var cpu time.Duration
		peak, err := s.whileReplicating(ctx, name, func(ctx context.Context, pid int) (err error) {
			cpu, err = cpuDuring(func() error { return backoff.Sleep(ctx, i.duration) }, pid)
			return err
		})
		share := goal{"CPU", 100 * cpu.Seconds() / i.duration.Seconds(), i.limitPercent, "% of a core", under}
		return result{ours: usage{peak: peak}, goals: []goal{share}}, err
	}, nil
}
