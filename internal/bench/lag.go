package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
)

const (
	lagTableRows    = 10_000
	firstInsertedID = lagTableRows + 1
	lagWriters      = 4
	lagPollInterval = time.Millisecond
	// Below this share of the wanted rate, the lag was not measured under the stated load.
	leastRateShare = 0.95
)

// lag times every transaction of a steady load, from when it is sent to the source
// until a reader of the target sees it. That overstates the lag from the commit
// by the transaction's own time, and by up to one poll.
type lag struct {
	perSecond   float64
	duration    time.Duration
	percentile  float64
	limitMillis float64
}

func (l lag) prepare(_ context.Context, shared *stage, name string) (measure, error) {
	return func(ctx context.Context) (result, error) {
		s, err := shared.newStage(ctx, sysbenchRows(1, lagTableRows))
		if err != nil {
			return result{}, err
		}
		count := int(l.perSecond * l.duration.Seconds())
		sent, seen := make([]time.Time, count), make([]time.Time, count)
		peak, err := s.whileReplicating(ctx, name, func(ctx context.Context, _ int) error {
			group, ctx := errgroup.WithContext(ctx)
			start := time.Now()
			for writer := range lagWriters {
				group.Go(func() error { return l.send(ctx, s, start, writer, sent) })
			}
			group.Go(func() error { return watchTarget(ctx, s, seen) })
			return group.Wait()
		})
		return result{ours: usage{peak: peak}, goals: l.judge(sent, seen)}, err
	}, nil
}

// send commits every lagWriters-th transaction from first on. Each updates a row,
// and inserts one whose ID tells it from the others.
func (l lag) send(ctx context.Context, s *stage, start time.Time, first int, sent []time.Time) error {
	conn, err := s.source.DB.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for i := first; i < len(sent); i += lagWriters {
		due := start.Add(time.Duration(float64(i) / l.perSecond * float64(time.Second)))
		if err := backoff.Sleep(ctx, time.Until(due)); err != nil {
			return err
		}
		sent[i] = time.Now()
		_, err := conn.ExecContext(ctx, fmt.Sprintf(
			"BEGIN; UPDATE %[1]s.sbtest1 SET k = k + 1 WHERE id = %[2]d; INSERT INTO %[1]s.sbtest1 VALUES (%[3]d, %[4]s); COMMIT",
			database, 1+rand.IntN(lagTableRows), firstInsertedID+i, sysbenchValues(i, lagTableRows)))
		if err != nil {
			return err
		}
	}
	return nil
}

func watchTarget(ctx context.Context, s *stage, seen []time.Time) error {
	for oldestUnseen := 0; oldestUnseen < len(seen); {
		visible, err := firstColumn(ctx, s.target.DB, fmt.Sprintf(
			"SELECT id - %d FROM %s.sbtest1 WHERE id >= %d", firstInsertedID, database, firstInsertedID+oldestUnseen))
		if err != nil {
			return err
		}
		now := time.Now()
		for _, number := range visible {
			i, err := strconv.Atoi(number)
			if err != nil || i >= len(seen) {
				return fmt.Errorf("the target shows transaction %s, which was never sent", number)
			}
			if seen[i].IsZero() {
				seen[i] = now
			}
		}
		for oldestUnseen < len(seen) && !seen[oldestUnseen].IsZero() {
			oldestUnseen++
		}
		if err := backoff.Sleep(ctx, lagPollInterval); err != nil {
			return err
		}
	}
	return nil
}

func (l lag) judge(sent, seen []time.Time) []goal {
	millis := make([]float64, len(sent))
	for i := range sent {
		millis[i] = seen[i].Sub(sent[i]).Seconds() * 1000
	}
	rate := float64(len(sent)-1) / slices.MaxFunc(sent, time.Time.Compare).Sub(sent[0]).Seconds()
	return []goal{
		{fmt.Sprintf("p%g", l.percentile), percentile(millis, l.percentile), l.limitMillis, " ms", atMost},
		{"load", rate, math.Round(l.perSecond * leastRateShare), " txn/s", atLeast},
	}
}

// percentile returns the least of values that percent of them do not exceed.
func percentile(values []float64, percent float64) float64 {
	rank := int(math.Ceil(percent * float64(len(values)) / 100))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}
