package engine

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/cutover"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/sink/routes"
)

// DefaultQuiet is how long a cutover wants the tables unchanged.
const DefaultQuiet = 3 * time.Second

// CutoverRequest says what to cut over.
type CutoverRequest struct {
	Changefeed         string  `json:"changefeed"`
	QuietPeriodSeconds float64 `json:"quiet_period_seconds,omitempty"`
}

// CutoverEvent is one line of a cutover's report. It has one of its fields, and the last has the result.
type CutoverEvent struct {
	Step   *CutoverStep   `json:"step,omitempty"`
	Result *CutoverResult `json:"result,omitempty"`
}

// CutoverStep is what a cutover is doing, and for how many tables it is done.
type CutoverStep struct {
	Name  string `json:"name"`
	Done  int    `json:"done,omitempty"`
	Total int    `json:"total,omitempty"`
}

// CutoverResult says where a changefeed ended. The positions are as `start:` takes them.
type CutoverResult struct {
	At             time.Time `json:"at"`
	Repeated       bool      `json:"repeated"` // an earlier call ended it, and this one did nothing
	CountersRaised int       `json:"counters_raised"`
	SourcePosition string    `json:"source_position"`
	TargetPosition string    `json:"target_position,omitempty"` // absent if the target keeps no log
}

// Cutover ends a changefeed for good, once its tables have stopped changing and its target can take their place.
// Until its last step it changes nothing but the target's counters, and afterwards it only reports that step.
func (e *Engine) Cutover(ctx context.Context, request CutoverRequest, report func(CutoverEvent)) error {
	c, cfg, err := e.findIntoMySQL(request.Changefeed)
	if err != nil {
		return err
	}
	if request.QuietPeriodSeconds < 0 {
		return fmt.Errorf("%w: the quiet period is negative", ErrConfiguration)
	}
	quiet := cmp.Or(fromSeconds(request.QuietPeriodSeconds), DefaultQuiet)
	return c.callAlone(ctx, func(ctx context.Context) error {
		ended, err := c.manager.Ended(ctx)
		result := CutoverResult{Repeated: ended != nil}
		if err == nil && ended == nil {
			ended = new(sink.CutOver)
			*ended, result.CountersRaised, err = e.cutOver(ctx, c, cfg, quiet, func(step CutoverStep) { report(CutoverEvent{Step: &step}) })
		}
		if err != nil {
			return err
		}
		result.At, result.SourcePosition, result.TargetPosition = ended.At, string(cutover.AsStart(ended.SourcePosition)), string(ended.TargetPosition)
		report(CutoverEvent{Result: &result})
		return nil
	})
}

func (e *Engine) cutOver(ctx context.Context, c *changefeed, cfg *config.Config, quiet time.Duration, step func(CutoverStep)) (_ sink.CutOver, raised int, _ error) {
	feed := cfg.Changefeeds[c.name]
	from, err := cutover.OpenSource(cfg.Sources[feed.Source], c.source.driver)
	if err != nil {
		return sink.CutOver{}, 0, err
	}
	defer from.Close()
	to, err := cutover.Open(feed.Sink.URI)
	if err != nil {
		return sink.CutOver{}, 0, err
	}
	defer to.Close()
	position := func(ctx context.Context) (change.SourcePosition, error) {
		position, err := cutover.Position(ctx, to)
		if err != nil {
			return "", fmt.Errorf("read the target's position: %w", err)
		}
		return position, nil
	}
	if _, err := position(ctx); err != nil {
		return sink.CutOver{}, 0, err
	}
	if err := e.permitCutover(ctx, c.name); err != nil {
		return sink.CutOver{}, 0, err
	}
	step(CutoverStep{Name: "catching up"})
	ended, err := c.manager.CutOver(ctx, sink.Handover{
		Quiet: quiet, Position: position,
		CaughtUp: func() { step(CutoverStep{Name: fmt.Sprintf("watching for writes for %s", quiet)}) },
		Prepare: func(ctx context.Context, tables []*change.Table) (err error) {
			if err := from.RefuseOpenWriters(ctx, tables); err != nil {
				return err
			}
			raised, err = cutover.CarryCounters(ctx, from, to, tables, routes.Of(feed).Name, func(done, total int) {
				step(CutoverStep{"carrying AUTO_INCREMENT counters over", done, total})
			})
			if err != nil {
				return err
			}
			return e.permitCutover(ctx, c.name)
		},
	})
	return ended, raised, err
}

// permitCutover fails while a node could not learn the outcome, for which it must load the sink again.
func (e *Engine) permitCutover(ctx context.Context, changefeed string) error {
	if e.env.Cluster == nil {
		return nil
	}
	if err := e.env.Cluster.Permit(ctx, changefeed); err != nil {
		return fmt.Errorf("the changefeed is not cut over, and goes on: %w", err)
	}
	return nil
}

// rest is the job of a changefeed that was cut over. The process goes on, so that a restart is no failure.
func (c *changefeed) rest(ctx context.Context, why error) {
	c.leave()
	c.log.Info("the changefeed has ended", zap.String("cause", why.Error()))
	c.markEnded()
	<-ctx.Done()
}

// refuseEnded keeps `resume` from seeming to start a changefeed that was cut over.
func (c *changefeed) refuseEnded() error {
	if c.ended.Err() != nil {
		return fmt.Errorf("%w, and stays stopped; to replicate again, add a changefeed under another name", sink.ErrCutOver)
	}
	return nil
}
