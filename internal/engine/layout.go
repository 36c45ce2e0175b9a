package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

// layout is the sources and changefeeds of one configuration. Successive layouts share those that a reload leaves running.
type layout struct {
	config      *config.Config
	sources     map[string]*runningSource // only those that a changefeed uses
	changefeeds map[string]*changefeed

	current context.Context // ends once the next layout is published
	retire  context.CancelFunc
}

func newLayout(cfg *config.Config) *layout {
	l := &layout{config: cfg, sources: map[string]*runningSource{}, changefeeds: map[string]*changefeed{}}
	l.current, l.retire = context.WithCancel(context.Background())
	return l
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// notIn returns the parts that the other layout does not share, in the order of their names.
func notIn[Part comparable](parts, other map[string]Part) []Part {
	var own []Part
	for _, name := range sortedKeys(parts) {
		if parts[name] != other[name] {
			own = append(own, parts[name])
		}
	}
	return own
}

// prepare does all that can fail on the way to a configuration, and disturbs nothing that runs.
func (e *Engine) prepare(old *layout, cfg *config.Config) (*layout, error) {
	next := newLayout(cfg)
	for _, name := range sortedKeys(cfg.Changefeeds) {
		if err := e.prepareChangefeed(old, next, cfg.Changefeeds[name]); err != nil {
			return nil, errors.Join(fmt.Errorf("changefeed %s: %w", name, err), next.closeAllBut(old))
		}
	}
	return next, nil
}

func (e *Engine) prepareChangefeed(old, next *layout, cfg *config.Changefeed) error {
	from, err := e.prepareSource(old, next, cfg.Source)
	if err != nil {
		return err
	}
	c := old.changefeeds[cfg.Name]
	if c == nil || c.source != from || !equalButForTables(*old.config.Changefeeds[cfg.Name], *cfg) {
		if c, err = e.openChangefeed(next.config, cfg, from); err != nil {
			return err
		}
	}
	next.changefeeds[cfg.Name] = c
	return nil
}

func (e *Engine) prepareSource(old, next *layout, name string) (s *runningSource, err error) {
	if s = next.sources[name]; s != nil {
		return s, nil
	}
	cfg := next.config.Sources[name]
	if s = old.sources[name]; s == nil || !reflect.DeepEqual(old.config.Sources[name].URI, cfg.URI) || old.config.Sources[name].Replication != cfg.Replication {
		if s, err = e.openSource(name, cfg); err != nil {
			return nil, err
		}
	}
	next.sources[name] = s
	return s, nil
}

// equalButForTables makes no exception under rules, whose meaning depends on the tables.
func equalButForTables(a, b config.Changefeed) bool {
	if len(b.Rules) == 0 {
		a.Tables = b.Tables
	}
	return reflect.DeepEqual(a, b)
}

// assemble gives a prepared layout's new parts their managers, and all parts their limits. The sources
// that it replaces must have stopped.
func (e *Engine) assemble(l *layout) {
	e.copies.SetPlaces(l.config.MaxPulls)
	for name, s := range l.sources {
		if s.manager == nil {
			e.assembleSource(s, l.config.DiskQuota)
		}
		s.throttle.Set(l.config.Sources[name].CopyRowsPerSecond, l.config.Sources[name].CopyConnections)
	}
	for _, name := range sortedKeys(l.changefeeds) {
		c := l.changefeeds[name]
		if c.manager == nil {
			e.assembleChangefeed(c, l.config)
		}
		c.manager.Quota.SetLimit(sinkShare(l.config))
	}
}

// publish gives the changefeeds their pauses, and makes the layout the one that commands act on.
func (e *Engine) publish(l *layout) {
	e.pauses.mu.Lock()
	defer e.pauses.mu.Unlock()
	if err := e.pauses.keepOnly(l.config.Changefeeds); err != nil {
		e.log.Warn("cannot forget the pauses of what is no longer configured", zap.Error(err))
	}
	for name, c := range l.changefeeds {
		c.setPaused(e.pauses.changefeeds[name])
	}
	e.layout.Swap(l).retire()
}

// closeAllBut closes the parts that the other layout does not share. They must not be running.
func (l *layout) closeAllBut(other *layout) error {
	var err error
	for _, c := range notIn(l.changefeeds, other.changefeeds) {
		err = errors.Join(err, c.close())
	}
	for _, s := range notIn(l.sources, other.sources) {
		err = errors.Join(err, s.driver.Close())
	}
	return err
}
