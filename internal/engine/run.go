package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const shutdownPatience = 8 * time.Second

// job is a goroutine that can be stopped apart from the others.
type job struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
}

// failure returns the error of a job that has ended.
func (j *job) failure() error {
	select {
	case <-j.done:
		return j.err
	default:
		return nil
	}
}

// supervisor is the state of one Run.
type supervisor struct {
	*Engine
	base     context.Context // never ends, since jobs are stopped in order
	jobEnded chan struct{}
}

// Run works until the context ends. It fails if data-dir does, or if no changefeed is left to this process.
func (e *Engine) Run(ctx context.Context) error {
	s := &supervisor{Engine: e, base: context.WithoutCancel(ctx), jobEnded: make(chan struct{}, 1)}
	ctx, shutDown := context.WithCancel(ctx)
	finished := make(chan struct{})
	var interrupter sync.WaitGroup
	interrupter.Go(func() { e.interruptIfStuck(ctx, finished) })
	defer interrupter.Wait()
	defer close(finished)

	s.startNew(e.layout.Load())
	err := s.supervise(ctx)
	close(e.ended)
	shutDown()
	return errors.Join(err, e.layout.Load().stopAllBut(newLayout(nil)))
}

// supervise serves reloads until the process must end. A source's error is left for stopping to report.
func (s *supervisor) supervise(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case request := <-s.reloads:
			changes, err := s.reload(request.config)
			request.outcome <- reloadOutcome{changes, err}
		case <-s.jobEnded:
		}
		l := s.layout.Load()
		for _, source := range l.sources {
			if source.job.failure() != nil {
				return nil
			}
		}
		if err := l.allSuperseded(); err != nil && s.env.Cluster == nil {
			return err
		}
	}
}

func (l *layout) allSuperseded() error {
	var all error
	for _, name := range sortedKeys(l.changefeeds) {
		err := l.changefeeds[name].job.failure()
		if err == nil {
			return nil
		}
		all = errors.Join(all, fmt.Errorf("changefeed %s: %w", name, err))
	}
	return all
}

// startNew starts the parts that have not run yet.
func (s *supervisor) startNew(l *layout) {
	for _, source := range l.sources {
		if source.job == nil {
			source.job = s.start(source.manager.Run)
		}
	}
	for name, c := range l.changefeeds {
		if c.job != nil {
			continue
		}
		if p := s.pauses.of(name); !p.None() {
			c.log.Warn("paused until `tailrace resume`", zap.Bool("whole-changefeed", p.All), zap.Stringers("tables", p.Tables))
		}
		c.job = s.start(func(ctx context.Context) error {
			err := c.manager.Run(ctx)
			if errors.Is(err, sink.ErrCutOver) {
				c.rest(ctx, err)
				return nil
			}
			if err != nil && s.env.Cluster != nil {
				// It stays with its source, which must keep the log for the successor.
				s.env.Cluster.Superseded(name)
			} else if err != nil {
				c.leave()
				c.log.Error("the changefeed has stopped", zap.Error(err))
			}
			return err
		})
	}
}

func (s *supervisor) start(work func(context.Context) error) *job {
	ctx, cancel := context.WithCancel(s.base)
	j := &job{cancel: cancel, done: make(chan struct{})}
	go func() {
		j.err = work(ctx)
		close(j.done)
		select {
		case s.jobEnded <- struct{}{}:
		default:
		}
	}()
	return j
}

// stopAllBut stops the parts that the other layout does not share, and returns the sources' errors.
// Sources stop after their changefeeds, so that their last checkpoints know what was delivered.
func (l *layout) stopAllBut(other *layout) error {
	changefeeds, sources := notIn(l.changefeeds, other.changefeeds), notIn(l.sources, other.sources)
	for _, c := range changefeeds {
		c.endCalls()
		c.job.cancel()
	}
	for _, c := range changefeeds {
		<-c.job.done
	}
	for _, s := range sources {
		s.job.cancel()
	}
	var err error
	for _, s := range sources {
		if <-s.job.done; s.job.err != nil {
			err = errors.Join(err, fmt.Errorf("source %s: %w", s.name, s.job.err))
		}
	}
	return err
}

// interruptIfStuck ends Pebble's waits for disk space if they hold up the shutdown.
func (e *Engine) interruptIfStuck(ctx context.Context, finished <-chan struct{}) {
	<-ctx.Done()
	select {
	case <-time.After(shutdownPatience):
		e.space.Interrupt()
	case <-finished:
	}
}
