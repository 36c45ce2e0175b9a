package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

// ErrCutOver reports that the changefeed has ended for good, since its target has taken the source's place.
var ErrCutOver = errors.New("the changefeed was cut over")

// CutOver says where a changefeed ended. It is stored with the mark, so it outlasts data-dir.
type CutOver struct {
	At             time.Time             `json:"at"`
	SourcePosition change.SourcePosition `json:"source_position"`
	// TargetPosition is a place in the target's own log after all that the changefeed wrote. It may be empty.
	TargetPosition change.SourcePosition `json:"target_position,omitempty"`
}

type cutOverError struct{ CutOver }

func (e *cutOverError) Unwrap() error { return ErrCutOver }

func (e *cutOverError) Error() string {
	return fmt.Sprintf("%v at %s, and stays stopped; `tailrace cutover` shows the positions again", ErrCutOver, e.At.Format(time.RFC3339))
}

// RefuseReuse keeps the seal of a changefeed that was cut over from passing for the end of one with other tables.
func (m *Mark) RefuseReuse(patterns []string) error {
	sealed, unknown := config.NewTableFilter(m.Listed)
	wanted, _ := config.NewTableFilter(patterns) // with no patterns it matches nothing
	beyond, _ := wanted.Beyond(sealed)
	if m.CutOver == nil || unknown != nil || len(beyond) == 0 {
		return nil
	}
	return fmt.Errorf("a changefeed of this name was cut over at %s with the tables %q, so it cannot carry %q; give those a changefeed of another name",
		m.CutOver.At.Format(time.RFC3339), m.Listed, beyond)
}

// Ended returns where the changefeed was cut over, or nil. It waits until that is known.
func (m *Manager) Ended(ctx context.Context) (ended *CutOver, err error) {
	err = m.await(ctx, func(s *state) (bool, error) {
		if stored, ok := errors.AsType[*cutOverError](m.err); ok {
			ended = &stored.CutOver
			return true, nil
		}
		return s != nil, m.notLoaded(s)
	})
	return ended, err
}

// Handover is the caller's part in a cutover.
type Handover struct {
	// Quiet is how long no table may have changed.
	Quiet time.Duration
	// CaughtUp is called when that time begins, and Prepare when it has passed.
	CaughtUp func()
	Prepare  func(ctx context.Context, tables []*change.Table) error
	// Position is called after the changefeed's last write.
	Position func(ctx context.Context) (change.SourcePosition, error)
}

// CutOver ends the changefeed for good, once it has delivered everything and its tables have stopped changing.
// That takes effect with one write of the mark. If that does not happen, the changefeed goes on.
func (m *Manager) CutOver(ctx context.Context, handover Handover) (CutOver, error) {
	var first *state
	stored := map[*table]*Progress{}
	var tables []*change.Table
	err := m.whenCaughtUp(ctx, func(s *state) error {
		first = s
		for _, t := range s.tables {
			if stored[t] = t.stored; t.progress.Phase == Replicating && !t.name.IsDatabase() {
				tables = append(tables, t.definition)
			}
		}
		return nil
	})
	if err != nil {
		return CutOver{}, err
	}
	if len(tables) == 0 {
		return CutOver{}, errors.New("the changefeed has no tables")
	}
	slices.SortFunc(tables, func(a, b *change.Table) int { return a.Name.Compare(b.Name) })
	unchanged := func(s *state) error {
		if s != first {
			return errors.New("the changefeed started again; repeat the command")
		}
		return s.refuseWritten(stored)
	}
	handover.CaughtUp()
	if err := backoff.Sleep(ctx, handover.Quiet); err != nil {
		return CutOver{}, err
	}
	if err := m.whenCaughtUp(ctx, unchanged); err != nil {
		return CutOver{}, err
	}
	if err := handover.Prepare(ctx, tables); err != nil {
		return CutOver{}, err
	}
	order := &sealOrder{position: handover.Position, done: make(chan error, 1)}
	err = m.whenCaughtUp(ctx, func(s *state) error {
		if err := unchanged(s); err != nil {
			return err
		}
		order.mark = s.currentMark()
		order.mark.Listed = s.Patterns // for RefuseReuse
		if s.fail(order); !errors.Is(context.Cause(s.ctx), order) {
			return errors.New("the changefeed is starting again or shutting down; repeat the command")
		}
		return nil
	})
	if err != nil {
		return CutOver{}, err
	}
	return m.awaitSeal(ctx, order)
}

// whenCaughtUp calls then, under the lock, once all that was committed before the call is delivered and no write is
// under way. It fails for a table that needs the operator.
func (m *Manager) whenCaughtUp(ctx context.Context, then func(*state) error) error {
	goal, err := m.Feed.Reach(ctx)
	if err != nil {
		return fmt.Errorf("read the source's log to its end: %w", err)
	}
	var laggard *table
	return m.await(ctx, func(s *state) (bool, error) {
		if s == nil || s.listing != nil || s.regroupDue || !s.events.Passed(goal) {
			return false, m.notLoaded(s)
		}
		if laggard = s.firstShortOf(goal, laggard); laggard != nil {
			if err := laggard.err(); err != nil && laggard.describe(err) != "retrying" {
				return false, fmt.Errorf("%s cannot catch up: %w", laggard.name, err)
			}
			return false, s.standstill(goal)
		}
		if s.marking {
			return false, nil
		}
		return true, then(s)
	})
}

// refuseWritten fails if a table has had a change since its checkpoint was the given one, or has one coming.
func (s *state) refuseWritten(stored map[*table]*Progress) error {
	const maxNamed = 5
	var written []string
	for _, t := range s.tables {
		before, known := stored[t]
		_, pending := t.subscription.Pending()
		// The checkpoint of a free name is forgotten in time.
		forgotten := t.stored == nil && (before == nil || before.Phase == Absent)
		if pending || !known || t.stored != before && !forgotten {
			written = append(written, t.name.String())
		}
	}
	for t, before := range stored {
		if s.tables[t.name] != t && before != nil && before.Phase != Absent {
			written = append(written, t.name.String())
		}
	}
	if len(written) == 0 {
		return nil
	}
	slices.Sort(written)
	if written = slices.Compact(written); len(written) > maxNamed {
		written = append(written[:maxNamed], "and more")
	}
	return fmt.Errorf("the source is still being written to (%s); stop the application, its jobs and the server's events, then repeat the command",
		strings.Join(written, ", "))
}

// sealOrder is the cause with which a cutover ends the changefeed's state, so that nothing else is writing.
type sealOrder struct {
	mark     Mark
	position func(context.Context) (change.SourcePosition, error)
	done     chan error
}

func (*sealOrder) Error() string { return "the changefeed is being cut over" }

func (m *Manager) seal(ctx context.Context, order *sealOrder) error {
	position, err := order.position(ctx)
	if err != nil {
		return err
	}
	mark := order.mark
	mark.CutOver = &CutOver{At: time.Now().UTC().Truncate(time.Second), SourcePosition: mark.Position, TargetPosition: position}
	return m.Sink.SaveMark(ctx, mark)
}

// awaitSeal goes by what the sink has, since a write that failed may have gone through.
func (m *Manager) awaitSeal(ctx context.Context, order *sealOrder) (CutOver, error) {
	var failure error
	select {
	case failure = <-order.done:
	case <-ctx.Done():
		return CutOver{}, context.Cause(ctx)
	}
	ended, err := m.Ended(ctx)
	if ended != nil {
		return *ended, nil
	}
	if err != nil {
		return CutOver{}, fmt.Errorf("it is not known whether the changefeed has stopped; repeat the command: %w", errors.Join(failure, err))
	}
	return CutOver{}, errors.Join(errors.New("the changefeed could not be stopped, and goes on"), failure)
}
