package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
)

const handOverInterval = 250 * time.Millisecond

var errStopped = errors.New("the source has stopped")

// catchUp is a temporary stream. It ends when its last subscription has rejoined the main stream.
type catchUp struct{ *stream }

// members are the subscriptions of a catch-up stream.
type members struct {
	mu  sync.Mutex
	all map[*Subscription]*membership
}

type membership struct {
	hold    *sorter.Hold   // of a subscription to events
	standby *sorter.Cursor // keeps the table's blocks on the main stream until it rejoins
}

func (s *stream) enrol(subscription *Subscription) {
	if ms := s.members; ms != nil {
		ms.mu.Lock()
		defer ms.mu.Unlock()
		ms.all[subscription] = new(membership)
	}
}

func (ms *members) follow(events *Subscription) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	hold := events.stream.sorter.Hold(events.feed.Matches)
	hold.Follow(events.cursor)
	ms.all[events].hold = hold
}

func (ms *members) remove(subscription *Subscription) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if member := ms.all[subscription]; member != nil {
		if member.hold != nil {
			member.hold.Close()
		}
		if member.standby != nil {
			member.standby.Close()
		}
		delete(ms.all, subscription)
	}
}

func (ms *members) empty() bool {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	return len(ms.all) == 0
}

// catchUp fills in the missing subscriptions from new catch-up streams. Each feed's request gets its own,
// so that a slow sink, which holds its stream back, holds back no other.
func (f *Feed) catchUp(ctx context.Context, requests []request, subscriptions []*Subscription) error {
	for {
		var missing []request
		for i, r := range requests {
			if subscriptions[i] == nil {
				missing = append(missing, r)
			}
		}
		if len(missing) == 0 {
			return nil
		}
		oldest := oldestRequest(missing)
		if oldest.Bundle != 0 && slices.ContainsFunc(missing, func(r request) bool { return r.Bundle == oldest.Bundle && !r.point.Contains(oldest.point) }) {
			return fmt.Errorf("tables that are delivered together stand at positions that cannot be ordered, such as %s at %s", oldest.Name, oldest.Position)
		}
		c, err := f.manager.newCatchUp(oldest)
		if err != nil {
			return err
		}
		c.mu.Lock()
		c.seedLocked(missing, f.manager.newPoints())
		c.mu.Unlock()
		if err := f.attach(ctx, c.stream, requests, subscriptions, true); err != nil {
			return err
		}
		if !f.launchCatchUp(c) {
			c.sorter.Close()
			return errStopped
		}
	}
}

func (m *Manager) newCatchUp(oldest request) (*catchUp, error) {
	m.mu.Lock()
	m.lastCatchUp++
	id := fmt.Sprintf("%s/catch-up-%d", m.options.Name, m.lastCatchUp)
	m.mu.Unlock()
	c := &catchUp{newStream(m, id, m.options.Log.With(zap.String("reader", "catch-up")))}
	c.members, c.began = &members{all: map[*Subscription]*membership{}}, oldest.point.Position()
	if err := c.start(oldest.point); err != nil {
		c.sorter.Close()
		return nil, err
	}
	c.log.Info("reading an older part of the log", zap.String("from", string(oldest.Position)))
	return c, nil
}

func (f *Feed) launchCatchUp(c *catchUp) bool {
	m := f.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.launch == nil {
		return false
	}
	f.catchUps.Add(1)
	m.launch(func(ctx context.Context) error {
		defer f.catchUps.Add(-1)
		defer c.sorter.Close()
		ctx, cancel := context.WithCancel(ctx)
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return c.run(ctx) })
		group.Go(func() error {
			defer cancel()
			return c.supervise(ctx)
		})
		return errors.Join(group.Wait(), c.sorter.Reset(change.Boundary{}))
	})
	return true
}

func (c *catchUp) supervise(ctx context.Context) error {
	ticker := time.NewTicker(handOverInterval)
	defer ticker.Stop()
	for !c.members.empty() {
		goal := c.manager.main.sorter.Resolved().Source
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		if err := c.sorter.Sweep(false); err != nil {
			return err
		}
		points := c.manager.newPoints()
		if at, err := points.parse(c.sorter.Resolved().Source); err == nil && points.contains(at, goal) {
			c.handOver(ctx)
		}
	}
	return nil
}

// handOver makes the main stream capture and keep the members' tables, so that they can rejoin it.
// A try that fails is repeated on the next tick.
func (c *catchUp) handOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 10*handOverInterval)
	defer cancel()
	main := c.manager.main
	var definitions map[change.Name]tracked
	read := func(low Point) (Point, error) {
		var high change.Boundary
		err := c.atBoundary(ctx, low, func(at change.Boundary) { high, definitions = at, maps.Clone(c.catalog.tables) })
		if err != nil {
			return nil, err
		}
		return c.manager.driver.Parse(high.Source)
	}
	err := main.learn(ctx, read, func(at change.Boundary, events *watcher) {
		c.members.mu.Lock()
		defer c.members.mu.Unlock()
		for subscription, member := range c.members.all {
			name := subscription.name
			if member.standby == nil {
				member.standby = main.sorter.Cursor(name, at, func() {})
			}
			if entry, ok := definitions[name]; ok && !events.outdates(name, entry.Table) {
				main.catalog.inherit(entry, at.Source)
			}
		}
	})
	if err != nil {
		c.log.Debug("no hand-over to the main reader yet", zap.Error(err))
	}
}
