package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/shape"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/routes"
)

var errChangefeedClosed = errors.New("the changefeed was stopped meanwhile, by a reload or a shutdown")

type changefeed struct {
	name    string
	log     *zap.Logger
	source  *runningSource
	sink    sink.Sink
	manager *sink.Manager // nil until assembled
	job     *job          // nil until started
	leave   func()        // leaves the source; later calls do nothing

	open     context.Context // ends when the changefeed takes no more calls
	endCalls context.CancelFunc
	calls    sync.RWMutex  // read-locked by each call under way
	alone    chan struct{} // holds a token during a comparison or a cutover

	ended     context.Context // ends once the changefeed is known to be cut over
	markEnded context.CancelFunc
}

func (e *Engine) openChangefeed(all *config.Config, cfg *config.Changefeed, from *runningSource) (_ *changefeed, err error) {
	if start := startPosition(cfg); start != "" {
		if _, err := from.driver.Parse(start); err != nil {
			return nil, fmt.Errorf("%w: start: %w", ErrConfiguration, err)
		}
	}
	c := &changefeed{name: cfg.Name, source: from, log: e.log.With(zap.String("changefeed", cfg.Name))}
	if c.sink, err = e.env.Sink(all, cfg, c.log); err != nil {
		return nil, err
	}
	c.sink = routes.Wrap(c.sink, routes.Of(cfg), c.log)
	c.open, c.endCalls = context.WithCancel(context.Background())
	c.ended, c.markEnded = context.WithCancel(context.Background())
	c.alone = make(chan struct{}, 1)
	return c, nil
}

// startPosition is empty unless the configuration names a position.
func startPosition(cfg *config.Changefeed) change.SourcePosition {
	if cfg.Start == config.StartSnapshot || cfg.Start == config.StartNow {
		return ""
	}
	return change.SourcePosition(cfg.Start)
}

func (e *Engine) assembleChangefeed(c *changefeed, all *config.Config) {
	cfg := all.Changefeeds[c.name]
	feed := c.source.manager.Join(cfg.Tables.Covers)
	c.leave = sync.OnceFunc(feed.Leave)
	var rules sink.Rules
	if r := routes.Of(cfg); r.Any() {
		rules = r
	}
	c.manager = sink.NewManager(sink.Options{
		Permit: e.permitFor(c.name),

		Feed: feed, Sink: c.sink, Patterns: cfg.Tables.Patterns(),
		NoCopy: cfg.Start != config.StartSnapshot, Start: startPosition(cfg),
		WholeTransactions: cfg.Consistency == config.ConsistencyTransaction, SplitTransactions: cfg.SplitTxn,
		Workers: all.Workers, Quota: memquota.New(sinkShare(all)), SpanSize: e.memory.spanSize,
		Copies: e.copies, Throttle: c.source.throttle, Log: c.log, Rules: rules, Shapes: shape.New(cfg),
	})
}

func (c *changefeed) setPaused(p Pause) {
	tables := map[change.Name]bool{}
	for _, name := range p.Tables {
		tables[name] = true
	}
	c.manager.SetPaused(p.All, tables)
}

// call runs work, and keeps the changefeed's sink and source open meanwhile. Closing cancels the work.
func (c *changefeed) call(ctx context.Context, work func(context.Context) error) error {
	c.calls.RLock()
	defer c.calls.RUnlock()
	if c.open.Err() != nil {
		return errChangefeedClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.open, cancel)()
	err := work(ctx)
	if err != nil && c.open.Err() != nil {
		return errChangefeedClosed
	}
	return err
}

// callAlone is call for a comparison or a cutover, which cannot share a changefeed.
func (c *changefeed) callAlone(ctx context.Context, work func(context.Context) error) error {
	// One that was just interrupted takes a moment to end.
	const grace = 3 * time.Second
	select {
	case c.alone <- struct{}{}:
		defer func() { <-c.alone }()
		return c.call(ctx, work)
	case <-time.After(grace):
		return fmt.Errorf("a verify or cutover of changefeed %s is under way; wait for its end", c.name)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// close frees what the changefeed holds. It must not be running.
func (c *changefeed) close() error {
	c.endCalls()
	c.calls.Lock()
	defer c.calls.Unlock()
	if c.manager != nil {
		c.manager.Release()
		c.leave()
	}
	return c.sink.Close()
}
