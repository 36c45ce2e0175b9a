package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/logtail"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	snapshotBlockSize = 192 << 10
	throttledRows     = 256 // asked of the throttle at a time
)

// openSnapshot is a view of tables that cannot be copied in chunks. Their group delivers the stream exactly
// up to it, then its rows, and only then goes on.
type openSnapshot struct {
	view     source.Snapshot
	throttle *logtail.Throttle
	opened   time.Time
	rows     atomic.Int64 // of the table being delivered
	at       change.Boundary
	tables   []*table
	ctx      context.Context // the view is closed when this has ended and no task is reading it
	cancel   context.CancelFunc
	inUse    chan struct{} // holds a token while a task reads
}

// snapshotSet returns the tables that must share a snapshot with this one, or nil if it is copied in
// chunks, and whether the tables that cascade into them are complete.
func (s *state) snapshotSet(t *table) (together []*table, ready bool) {
	ready = !t.links.parentUnfound && !t.links.unvetted
	for ancestor := range t.ancestors() {
		if _, cycle := ancestor.ancestors()[t]; cycle {
			together = append(together, ancestor)
			ready = ready && ancestor.group == t.group && !ancestor.refused() && !ancestor.links.unvetted && (ancestor.awaitsCopy() || t.flowing())
		} else {
			ready = ready && ancestor.complete()
		}
	}
	overwriter, _ := As[Overwriter](s.Sink)
	unordered := s.overwrites(t.progress) && (t.shape.HashesKey() || !overwriter.SortsAlike(t.shape.Table(t.definition)))
	if together == nil && (unordered || !s.Feed.Driver().Chunkable(t.definition) || t.repulls >= maxRepulls || s.Sink.RunsCascades() && keyCascades(t.definition)) {
		together = []*table{t}
	}
	return together, ready
}

// keyCascades reports whether a cascade can move a row, unlogged, from the part that is yet to be copied
// into the part that has been.
func keyCascades(table *change.Table) bool {
	return slices.ContainsFunc(table.ForeignKeys, func(key change.ForeignKey) bool {
		return key.CascadesUpdate && slices.ContainsFunc(key.Columns, func(name string) bool {
			return slices.Contains(table.Key, table.ColumnIndex(name))
		})
	})
}

func (g *group) openSnapshot() *openSnapshot {
	for _, t := range g.tables {
		if t.snapshot != nil && t.snapshot.ctx.Err() == nil {
			return t.snapshot
		}
	}
	return nil
}

// snapshotAhead reports whether the group has yet to come to its snapshot.
func (g *group) snapshotAhead() bool {
	snapshot := g.openSnapshot()
	return snapshot != nil && g.any(func(t *table) bool {
		behind, _ := t.subscription.Behind()
		return behind.TS < snapshot.at.TS
	})
}

// openSnapshotTask holds the group still while the snapshot is opened, so that it cannot run past that.
func (s *state) openSnapshotTask(g *group, tables []*table) *task {
	definitions := make([]*change.Table, len(tables))
	for i, t := range tables {
		definitions[i] = t.definition
	}
	return &task{tables: g.tables, weight: slow, run: func() (func(), error) {
		ctx, cancel := context.WithCancel(s.ctx)
		_, disconnect, err := s.Throttle.Connect(ctx, 2)
		if err != nil {
			cancel()
			return nil, err
		}
		view, at, err := s.Feed.Snapshot(ctx, definitions)
		if err != nil {
			cancel()
			disconnect()
			return func() {
				for _, t := range tables {
					s.copyFailed(t, fmt.Errorf("open a snapshot: %w", err))
				}
			}, nil
		}
		snapshot := &openSnapshot{view: view, throttle: s.Throttle, opened: time.Now(), at: at, tables: tables, ctx: ctx, cancel: cancel, inUse: make(chan struct{}, 1)}
		s.goroutines.Go(func() {
			defer disconnect()
			<-ctx.Done()
			snapshot.inUse <- struct{}{}
			if err := view.Close(); err != nil {
				s.Log.Debug("closing a snapshot", zap.Error(err))
			}
		})
		return func() {
			for _, t := range tables {
				t.snapshot = snapshot
				s.askSize(t)
			}
		}, nil
	}}
}

func (s *state) loadSnapshotTask(g *group, snapshot *openSnapshot) *task {
	if g.snapshotAhead() {
		return nil
	}
	checkpoints := make([]Checkpoint, len(snapshot.tables))
	for i, t := range snapshot.tables {
		checkpoints[i] = t.checkpoint()
	}
	d := s.newDelivery(g)
	return &task{tables: g.tables, weight: slow, settles: true, run: func() (func(), error) {
		defer d.close()
		// Stored first as a copy that has not begun, so that one that is cut short starts over.
		if err := s.prepareForCopy(checkpoints); err != nil {
			return nil, err
		}
		if err := s.store(s.ctx, checkpoints); err != nil {
			return nil, err
		}
		for i := range checkpoints {
			before := d.delivered
			if s.overwrites(checkpoints[i].Progress) {
				if err := d.replace(change.KeyRange{Table: checkpoints[i].Table}); err != nil {
					return nil, err
				}
			}
			if err := snapshot.deliver(d, checkpoints[i].Table); err != nil {
				return nil, fmt.Errorf("copy %s: %w", checkpoints[i].Name, err)
			}
			checkpoints[i].Phase, checkpoints[i].Copy.Rows, checkpoints[i].Overwrite = Copied, d.delivered-before, false
		}
		if err := d.commit(checkpoints); err != nil {
			return nil, err
		}
		return func() {
			s.adoptAll(checkpoints)
			s.rowsCopied.Add(d.delivered)
			for _, t := range snapshot.tables {
				t.stopCopy()
				t.copyRetry, t.repulls = retry{}, 0
			}
		}, nil
	}}
}

func (o *openSnapshot) deliver(d *delivery, table *change.Table) error {
	select {
	case o.inUse <- struct{}{}:
		defer func() { <-o.inUse }()
	case <-o.ctx.Done():
		return errors.New("the snapshot was given up")
	}
	var block *change.Block
	send := func() error {
		if block == nil {
			return nil
		}
		full := block
		block = nil
		defer full.Release()
		return d.addCopied(full)
	}
	allowed := 0
	o.rows.Store(0)
	err := o.view.Scan(o.ctx, table, func(image change.Image) (err error) {
		if allowed == 0 {
			if allowed, err = o.throttle.Take(o.ctx, throttledRows); err != nil {
				return err
			}
		}
		allowed--
		o.rows.Add(1)
		if block != nil && block.AppendRead(image) {
			return nil
		}
		if err := send(); err != nil {
			return err
		}
		block = change.NewCopyBlock(table, time.Now().UnixMicro(), max(snapshotBlockSize, len(image)))
		block.AppendRead(image)
		return nil
	})
	if err != nil {
		if block != nil {
			block.Release()
		}
		return err
	}
	return send()
}
