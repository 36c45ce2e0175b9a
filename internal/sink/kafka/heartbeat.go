package kafka

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
)

// startHeartbeats sends a sign of life at each interval, outside transactions. stop returns once the last is over.
func (s *kafkaSink) startHeartbeats(interval time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	beating.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for failing := false; ctx.Err() == nil; {
			err := s.withLane(ctx, func(l *lane) error { return s.addHeartbeat(ctx, l) })
			if err != nil && ctx.Err() == nil {
				s.routes.expire(nil)
				if !failing {
					s.log.Warn("cannot send a heartbeat; trying again", zap.Error(err))
				}
			}
			failing = err != nil
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		beating.Wait()
	}
}
