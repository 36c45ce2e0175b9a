package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

var errShuttingDown = errors.New("the process is shutting down")

type reloadRequest struct {
	config  *config.Config
	outcome chan reloadOutcome // has room for the answer
}

type reloadOutcome struct {
	changes []string
	err     error
}

// Reload makes a running engine follow another configuration, wholly or not at all, and says what it changed.
// A reload that has begun goes on if the context ends.
func (e *Engine) Reload(ctx context.Context, cfg *config.Config) (changes []string, err error) {
	request := reloadRequest{cfg, make(chan reloadOutcome, 1)}
	select {
	case e.reloads <- request:
	case <-e.ended:
		return nil, errShuttingDown
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	select {
	case outcome := <-request.outcome:
		return outcome.changes, outcome.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Config returns the configuration that runs. In a cluster it has only this node's changefeeds.
func (e *Engine) Config() *config.Config { return e.layout.Load().config }

// APISettings returns those of the configuration that runs.
func (e *Engine) APISettings() (listen string, api config.API) {
	cfg := e.Config()
	return cfg.Listen, cfg.API
}

func (s *supervisor) reload(cfg *config.Config) ([]string, error) {
	old := s.layout.Load()
	if err := checkFixedKeys(old.config, cfg); err != nil {
		return nil, err
	}
	next, err := s.prepare(old, cfg)
	if err != nil {
		return nil, err
	}

	// There is no way back from here, so what fails is only reported.
	err = old.stopAllBut(next)
	// A restarted changefeed joins its source before its predecessor leaves, which keeps the backlog.
	s.assemble(next)
	err = errors.Join(err, old.closeAllBut(next), s.deleteUnusedFiles(next))
	if err != nil {
		s.log.Warn("what the reload stopped did not end cleanly", zap.Error(err))
	}
	for name, c := range next.changefeeds {
		if old.changefeeds[name] == c && tablesDiffer(old, next, name) {
			tables := cfg.Changefeeds[name].Tables
			c.manager.SetTables(tables.Covers, tables.Patterns())
		}
	}
	s.publish(next)
	s.startNew(next)
	return describeChanges(old, next), nil
}

func checkFixedKeys(running, wanted *config.Config) error {
	var changed []string
	for _, key := range []struct {
		name string
		same bool
	}{
		{"data-dir", running.DataDir == wanted.DataDir},
		{"listen", running.Listen == wanted.Listen},
		{"whether api.tls is on", (running.API.TLS.Cert == "") == (wanted.API.TLS.Cert == "")},
		{"memory-quota", running.MemoryQuota == wanted.MemoryQuota},
		{"disk-quota", running.DiskQuota == wanted.DiskQuota},
		{"workers", running.Workers == wanted.Workers},
		{"the cluster or the node's name", membership(running) == membership(wanted)},
	} {
		if !key.same {
			changed = append(changed, key.name)
		}
	}
	if len(changed) > 0 {
		return fmt.Errorf("%w: a change of %s needs a restart; restart, or undo it and reload", ErrConfiguration, strings.Join(changed, " and "))
	}
	return nil
}

func tablesDiffer(old, next *layout, changefeed string) bool {
	return !slices.Equal(old.config.Changefeeds[changefeed].Tables.Patterns(), next.config.Changefeeds[changefeed].Tables.Patterns())
}

func describeChanges(old, next *layout) []string {
	changes := describeParts("source", old.sources, next.sources, "changed the throttles of", func(name string) bool {
		before, after := old.config.Sources[name], next.config.Sources[name]
		return before.CopyRowsPerSecond != after.CopyRowsPerSecond || before.CopyConnections != after.CopyConnections
	})
	changes = append(changes, describeParts("changefeed", old.changefeeds, next.changefeeds, "changed the tables of", func(name string) bool {
		return tablesDiffer(old, next, name)
	})...)
	if old.config.MaxPulls != next.config.MaxPulls {
		changes = append(changes, fmt.Sprintf("set max-pulls to %d", next.config.MaxPulls))
	}
	if !reflect.DeepEqual(old.config.API, next.config.API) {
		changes = append(changes, "changed api")
	}
	return changes
}

func describeParts[Part any](noun string, old, next map[string]*Part, liveChange string, changedLive func(name string) bool) []string {
	var changes []string
	note := func(verb, name string) { changes = append(changes, verb+" "+noun+" "+name) }
	for _, name := range sortedKeys(old) {
		if next[name] == nil {
			note("removed", name)
		}
	}
	for _, name := range sortedKeys(next) {
		switch {
		case old[name] == nil:
			note("added", name)
		case old[name] != next[name]:
			note("restarted", name)
		case changedLive(name):
			note(liveChange, name)
		}
	}
	return changes
}
