package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
)

// Wait returns once every changefeed has copied its tables and delivered all that was committed before the
// call. With giveUp it fails when only tables that wait for the operator are left. A reload makes it start over.
func (e *Engine) Wait(ctx context.Context, giveUp bool) error {
	_, err := e.WaitForOwn(ctx, giveUp)
	return err
}

// WaitForOwn is Wait, and names the changefeeds that it has waited for.
func (e *Engine) WaitForOwn(ctx context.Context, giveUp bool) ([]string, error) {
	for {
		l := e.layout.Load()
		err := l.wait(ctx, giveUp)
		if errors.Is(err, errChangefeedClosed) {
			select {
			case <-l.current.Done():
			case <-e.ended:
				return nil, errShuttingDown
			case <-ctx.Done():
			}
		}
		if l.current.Err() == nil || ctx.Err() != nil {
			return sortedKeys(l.changefeeds), err
		}
	}
}

func (l *layout) wait(ctx context.Context, giveUp bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.current, cancel)()
	var group errgroup.Group
	for name, c := range l.changefeeds {
		group.Go(func() error {
			if err := c.call(ctx, func(ctx context.Context) error { return c.wait(ctx, giveUp) }); err != nil {
				return fmt.Errorf("changefeed %s: %w", name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// wait has nothing to wait for once the changefeed is cut over.
func (c *changefeed) wait(ctx context.Context, giveUp bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ended, cancel)()
	if err := c.catchUp(ctx, giveUp); c.ended.Err() == nil {
		return err
	}
	return nil
}

func (c *changefeed) catchUp(ctx context.Context, giveUp bool) error {
	var retry backoff.Backoff
	for {
		// The source's errors are logged, and shown in the status, where they arise.
		if goal, err := c.source.manager.Reach(ctx); err == nil {
			return c.manager.Wait(ctx, goal, giveUp)
		}
		if err := backoff.Sleep(ctx, min(retry.Next(), time.Second)); err != nil {
			return err
		}
	}
}
