package engine

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

// signalGrace is how long a signal that has been sent may take to be noticed, on a loaded machine.
const signalGrace = 2 * time.Second

// Reloader makes an engine follow its configuration file, when asked to.
type Reloader struct {
	engine *Engine
	path   string
	turn   chan struct{} // holds a token during a reload

	mu    sync.Mutex
	tried *config.Config // what the last reload applied or rejected
	next  chan struct{}  // closed when another reload has ended
}

// Reloaded is the outcome of a reload.
type Reloaded struct {
	File    string   `json:"file"`
	Changes []string `json:"changes"`
}

// NewReloader returns a reloader for the file from which the engine's configuration came.
func NewReloader(e *Engine, path string) *Reloader {
	tried := e.Config()
	if e.env.Cluster != nil { // then that is only this node's share
		tried = e.opened
	}
	return &Reloader{engine: e, path: path, turn: make(chan struct{}, 1), tried: tried, next: make(chan struct{})}
}

// Reload reads the file and applies it. It logs the outcome, since a signal has no one to return it to.
func (r *Reloader) Reload(ctx context.Context) (Reloaded, error) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return Reloaded{}, context.Cause(ctx)
	}
	var changes []string
	cfg, err := r.load()
	if err == nil {
		reload := r.engine.Reload
		if cluster := r.engine.env.Cluster; cluster != nil {
			reload = cluster.Reload
		}
		changes, err = reload(ctx, cfg)
		r.noteTried(cfg)
	}
	if err == nil {
		r.engine.log.Info("reloaded", zap.Strings("changes", changes))
	} else if ctx.Err() == nil {
		r.engine.log.Error("the reload is rejected; the old configuration keeps running", zap.Error(err))
	}
	return Reloaded{r.path, append([]string{}, changes...)}, err
}

func (r *Reloader) load() (*config.Config, error) {
	if info, err := os.Stat(r.path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%w: %s is not a regular file, so it cannot be read again", ErrConfiguration, r.path)
	}
	cfg, err := config.Load(r.path)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfiguration, err)
	}
	return cfg, nil
}

func (r *Reloader) noteTried(cfg *config.Config) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.next)
	r.tried, r.next = cfg, make(chan struct{})
}

// Settle returns once a reload that was asked for before the call has ended. A request can overtake a
// signal that was sent before it, so a file with news is taken as a sign that one is on its way.
func (r *Reloader) Settle(ctx context.Context) error {
	if cfg, err := r.load(); err == nil {
		r.awaitTried(ctx, cfg)
	}
	select {
	case r.turn <- struct{}{}:
		<-r.turn
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// awaitTried gives a reload of the configuration a short time to happen.
func (r *Reloader) awaitTried(ctx context.Context, cfg *config.Config) {
	ctx, cancel := context.WithTimeout(ctx, signalGrace)
	defer cancel()
	for {
		r.mu.Lock()
		tried, next := r.tried, r.next
		r.mu.Unlock()
		if reflect.DeepEqual(cfg, tried) {
			return
		}
		select {
		case <-next:
		case <-ctx.Done():
			return
		}
	}
}
