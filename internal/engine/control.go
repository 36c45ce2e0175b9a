package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// pausePatience bounds the wait for writes under way, since one may be a long ALTER.
const pausePatience = 30 * time.Second

// Pause stops deliveries until Resume, through restarts too. It returns once no write is under way.
func (e *Engine) Pause(ctx context.Context, subject Subject) error {
	c, err := e.changePause(subject, func(p Pause, tables []change.Name) (Pause, error) {
		if tables == nil {
			p.All = true
		} else if !slices.Contains(p.Tables, tables[0]) {
			p.Tables = slices.Concat(p.Tables, tables)
		}
		return p, nil
	})
	if err != nil {
		return err
	}
	c.log.Info("paused", subject.tableField())
	ctx, cancel := context.WithTimeout(ctx, pausePatience)
	defer cancel()
	err = c.call(ctx, c.manager.AwaitPaused)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the pause is stored, but a write is still under way after %s; pause again to wait for its end", pausePatience)
	}
	if err != nil {
		return fmt.Errorf("the pause is stored, but a write may still be under way: %w", err)
	}
	return nil
}

// Resume ends a table's pause, or all pauses of a changefeed.
func (e *Engine) Resume(_ context.Context, subject Subject) error {
	c, err := e.changePause(subject, func(p Pause, tables []change.Name) (Pause, error) {
		switch {
		case tables == nil:
			return Pause{}, nil
		case p.All:
			return p, fmt.Errorf("the whole changefeed is paused; run `tailrace resume %s`", subject.Changefeed)
		}
		return p.without(func(name change.Name) bool { return name == tables[0] }), nil
	})
	if err == nil {
		c.log.Info("resumed", subject.tableField())
	}
	return err
}

func (e *Engine) changePause(subject Subject, edit func(Pause, []change.Name) (Pause, error)) (*changefeed, error) {
	found, tables, err := e.find(subject)
	if err == nil {
		err = found.refuseEnded()
	}
	if err != nil {
		return nil, err
	}
	e.pauses.mu.Lock()
	defer e.pauses.mu.Unlock()
	// No layout is published under this lock, so this changefeed, or else its successor, gets the pause.
	c := e.layout.Load().changefeeds[subject.Changefeed]
	if c == nil {
		return nil, errChangefeedClosed
	}
	p, err := edit(e.pauses.changefeeds[c.name], tables)
	if err != nil {
		return nil, err
	}
	if err := e.pauses.set(c.name, p); err != nil {
		return nil, err
	}
	c.setPaused(p)
	return c, nil
}

// Paused returns all that is paused.
func (e *Engine) Paused() []Subject {
	paused := []Subject{}
	for _, name := range sortedKeys(e.layout.Load().changefeeds) {
		p := e.pauses.of(name)
		if p.All {
			paused = append(paused, Subject{Changefeed: name})
			continue
		}
		for _, table := range p.Tables {
			paused = append(paused, Subject{name, table.String()})
		}
	}
	return paused
}

// Resync has the subject copied again. It returns once the sink has stored the request.
func (e *Engine) Resync(ctx context.Context, subject Subject) error {
	c, tables, err := e.find(subject)
	if err != nil {
		return err
	}
	if err := c.call(ctx, func(ctx context.Context) error { return c.manager.Resync(ctx, tables) }); err != nil {
		return err
	}
	c.log.Info("asked for a resync", subject.tableField())
	return nil
}

// Skipped says what Skip passed over. It holds none of a row's values, but for what the cause quotes.
type Skipped struct {
	Table    string `json:"table"`
	Kind     string `json:"kind"`
	Position string `json:"position"`
	Cause    string `json:"cause"`
	File     string `json:"file"`           // of the dead letters
	Node     string `json:"node,omitempty"` // that has the file, in a cluster
}

// Skip passes over the one change that a table is stuck on, once that is safe in the dead-letter file.
func (e *Engine) Skip(ctx context.Context, subject Subject) (Skipped, error) {
	c, tables, err := e.find(subject)
	if err != nil {
		return Skipped{}, err
	}
	if tables == nil {
		return Skipped{}, fmt.Errorf("%w: skip needs a table", ErrName)
	}
	var skipped sink.Skipped
	err = c.call(ctx, func(ctx context.Context) (err error) {
		skipped, err = c.manager.Skip(ctx, tables[0], func(s sink.Skipped) error {
			return e.deadLetters.append(newDeadLetter(c.name, s, time.Now()))
		})
		return err
	})
	if err != nil {
		return Skipped{}, err
	}
	return Skipped{skipped.Table.String(), kindOf(skipped), skipped.Txn.ID(), skipped.Cause, e.deadLetters.path, membership(e.opened).node}, nil
}

// Approved is a statement, or a new table, that Approve has let through.
type Approved struct {
	Table  string `json:"table"`
	Reason string `json:"reason"` // why it waited
}

// Approve lets through what the subject waits for. It returns once the sink has taken that.
func (e *Engine) Approve(ctx context.Context, subject Subject) ([]Approved, error) {
	c, tables, err := e.find(subject)
	if err != nil {
		return nil, err
	}
	var all []Approved
	err = c.call(ctx, func(ctx context.Context) error {
		approved, err := c.manager.Approve(ctx, tables)
		for _, one := range approved {
			all = append(all, Approved{one.Table.String(), one.Reason})
		}
		return err
	})
	return all, err
}

func (s Subject) tableField() zap.Field {
	if s.Table == "" {
		return zap.Skip()
	}
	return zap.String("table", s.Table)
}
