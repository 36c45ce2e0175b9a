package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/logtail"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	// maxCopyLag is how far a group may lag for its copies to start: what they read waits in memory for it.
	maxCopyLag = 2 * time.Second
	// copyTurn is how long a copy keeps its place while others wait for one.
	copyTurn = 10 * time.Second
	// maxRepulls is how often in a row cascades may spoil a chunk before the table is copied from a snapshot.
	maxRepulls = 20
)

// prepareTask readies the tables that need no copy, and completes those whose copy is done.
func (s *state) prepareTask(g *group) *task {
	var checkpoints []Checkpoint
	for _, t := range g.tables {
		if !t.refused() && (t.progress.Phase == Copied && !s.mayBeInsideEvent(t) || t.progress.Phase == Described && t.progress.Uncopied && !t.links.unvetted) {
			checkpoints = append(checkpoints, t.checkpoint())
		}
	}
	if len(checkpoints) == 0 {
		return nil
	}
	next := &task{tables: g.tables, settles: true, run: func() (func(), error) {
		for i := range checkpoints {
			c := &checkpoints[i]
			if c.Phase == Copied {
				if err := s.complete(c); err != nil {
					return nil, fmt.Errorf("complete %s: %w", c.Name, err)
				}
				s.Log.Info("copied", zap.Stringer("table", c.Name), zap.Int64("rows", c.Copy.Rows))
			} else if err := s.prepare(c, NoCopy); err != nil {
				return nil, fmt.Errorf("prepare %s: %w", c.Name, err)
			}
			c.Table, c.Phase, c.Copy = c.Table.WithoutCreate(), Replicating, Copy{Rows: c.Copy.Rows}
		}
		return s.storeAndAdopt(checkpoints)
	}}
	// Building a large table's indexes takes long.
	if slices.ContainsFunc(checkpoints, func(c Checkpoint) bool { return c.Copy.Rows > 100_000 }) {
		next.weight = slow
	}
	return next
}

// copyTask returns the next step of the group's copies, and starts the pulls that can start.
func (s *state) copyTask(g *group) *task {
	if !g.any(func(t *table) bool { return t.awaitsCopy() || t.progress.Phase == Copying }) {
		return nil
	}
	if snapshot := g.openSnapshot(); snapshot != nil {
		return s.loadSnapshotTask(g, snapshot)
	}
	at, aligned := g.aligned()
	if !aligned {
		return nil
	}
	near := !g.any(func(t *table) bool { return t.subscription.Lag() > maxCopyLag })
	var beginning []*table
	for _, t := range g.tables {
		if !t.awaitsCopy() && t.progress.Phase != Copying {
			continue
		}
		switch together, ready := s.snapshotSet(t); {
		case !ready || t.refused() || t.copyRetry.waiting() || t.awaitsCopy() && (s.outrunsAny(t) || s.mayBeInsideEvent(t)):
			t.stopCopy() // what it waits for may need its place
		case together != nil && t.flowing(): // DDL has taken its key or made a cycle, or cascades never pause
			s.restartCopy(t, "from one snapshot")
			return nil
		case together != nil:
			if near && s.takePlace(t) {
				return s.openSnapshotTask(g, together)
			}
		case t.awaitsCopy():
			beginning = append(beginning, t)
		case t.copying == nil && near && s.takePlace(t):
			s.startPulls(t)
		}
	}
	if len(beginning) > 0 {
		return s.beginCopyTask(g, beginning)
	}
	return s.chunkTask(g, at)
}

// aligned reports whether all tables stand at one boundary of the main stream.
func (g *group) aligned() (change.Boundary, bool) {
	at, _ := g.tables[0].subscription.Behind()
	return at, !g.any(func(t *table) bool {
		own, exact := t.subscription.Behind()
		return !exact || own.TS != at.TS || t.subscription.CatchingUp()
	})
}

func (s *state) takePlace(t *table) bool {
	if t.place == nil {
		t.place = s.Copies.Queue(t.wake)
	}
	return t.place.Held()
}

// beginCopyTask makes the tables ready and lets the stream's changes flow into them.
func (s *state) beginCopyTask(g *group, tables []*table) *task {
	checkpoints := make([]Checkpoint, len(tables))
	for i, t := range tables {
		checkpoints[i] = t.checkpoint()
	}
	return &task{tables: g.tables, settles: true, run: func() (func(), error) {
		if err := s.prepareForCopy(checkpoints); err != nil {
			return nil, err
		}
		for i := range checkpoints {
			checkpoints[i].Copy.Begun = true
		}
		return s.storeAndAdopt(checkpoints)
	}}
}

// prepareForCopy readies tables in the sink. A new table's definition is stored first: if this is cut short,
// the sink may have the table, and later DDL must not pass it by.
func (s *state) prepareForCopy(checkpoints []Checkpoint) error {
	first := slices.DeleteFunc(slices.Clone(checkpoints), func(c Checkpoint) bool { return c.Phase != Described })
	if len(first) > 0 {
		if err := s.store(s.ctx, first); err != nil {
			return err
		}
	}
	for i := range checkpoints {
		c, purpose := &checkpoints[i], RepeatedCopy
		if s.overwrites(c.Progress) {
			purpose = OverwritingCopy
		} else if c.Phase == Described {
			purpose = FirstCopy
		}
		if err := s.prepare(c, purpose); err != nil {
			return fmt.Errorf("prepare %s: %w", c.Name, err)
		}
		c.Table, c.Phase, c.Copy, c.Uncopied = c.Table.WithoutCreate(), Copying, Copy{}, false
	}
	return nil
}

// overwrites reports whether a table's copy goes over rows that the sink keeps meanwhile.
func (m *Manager) overwrites(progress Progress) bool {
	return progress.Overwrite && m.keepsTables()
}

func (m *Manager) keepsTables() bool {
	_, able := As[Overwriter](m.Sink)
	return able
}

// askSize asks once for the table's size, which only the status needs. So a failure just leaves it unknown.
func (s *state) askSize(t *table) {
	estimator, able := s.Feed.Driver().(source.Estimator)
	if !able || t.estimatedRows != 0 {
		return
	}
	t.estimatedRows = -1
	s.background(func() func() {
		var rows int64
		if _, release, err := s.Throttle.Connect(s.ctx, 1); err == nil {
			rows, _ = estimator.EstimateRows(s.ctx, t.name)
			release()
		}
		return func() { t.estimatedRows = cmp.Or(rows, -1) }
	})
}

func (s *state) startPulls(t *table) {
	job := logtail.Job{
		Table: t.definition, After: t.progress.Copy.After, Wake: t.wake, Overwrite: s.overwrites(t.progress), Throttle: s.Throttle,
		Ancestors: map[change.Name][]string{}, Distant: map[change.Name]bool{},
	}
	for ancestor, distant := range t.ancestors() {
		job.Ancestors[ancestor.name], job.Distant[ancestor.name] = ancestor.links.referenced, distant
	}
	ctx, cancel := context.WithCancel(s.ctx)
	running := &runningCopy{Copy: s.Copies.NewCopy(s.Feed, job), cancel: cancel, since: time.Now()}
	t.copying = running
	s.background(func() func() {
		err := running.Run(ctx)
		return func() {
			if err != nil && t.copying == running {
				s.copyFailed(t, fmt.Errorf("copy: %w", err))
			}
		}
	})
}

// copyFailed lets a table's copy try again later. Its changes, and its group, go on.
func (s *state) copyFailed(t *table, err error) {
	t.stopCopy()
	if s.ctx.Err() == nil {
		s.failures.Add(1)
		pause := t.copyRetry.fail(err, t.wake, s.passing(err) || errors.Is(err, source.ErrBusy))
		s.Log.Warn("cannot read the table; trying again", zap.Stringer("table", t.name), zap.Duration("in", pause), zap.Error(err))
	}
}

// pulled is a chunk in a task.
type pulled struct {
	table                *table
	chunk                *logtail.Chunk
	checkpoint           Checkpoint
	overwrites, cascaded bool
}

// chunkTask merges and delivers the chunks whose high marks the group has passed.
func (s *state) chunkTask(g *group, at change.Boundary) *task {
	var chunks []*pulled
	for _, t := range g.tables {
		if t.copying != nil {
			if chunk := t.copying.Take(at.TS); chunk != nil {
				chunks = append(chunks, &pulled{table: t, chunk: chunk, checkpoint: t.checkpoint(), overwrites: s.overwrites(t.progress)})
			}
		}
	}
	if len(chunks) == 0 {
		return nil
	}
	d := s.newDelivery(g)
	return &task{tables: g.tables, settles: true, run: func() (func(), error) {
		stored, err := deliverChunks(d, chunks, at.TS)
		d.close()
		for _, p := range chunks {
			err = errors.Join(err, p.chunk.Release())
		}
		if err != nil {
			// The group recovers once its changes flow again, but the same chunk is likely to be refused again.
			return func() {
				for _, p := range chunks {
					p.table.copyRetry.fail(fmt.Errorf("copy: %w", err), p.table.wake, s.passing(err))
				}
			}, err
		}
		return func() {
			for _, p := range chunks {
				p.table.copyRate.add(p.checkpoint.Copy.Rows-p.table.progress.Copy.Rows, time.Now())
			}
			s.adoptAll(stored)
			s.rowsCopied.Add(d.delivered)
			for _, p := range chunks {
				s.afterChunk(p)
			}
		}, nil
	}}
}

func deliverChunks(d *delivery, chunks []*pulled, at change.Timestamp) ([]Checkpoint, error) {
	var stored []Checkpoint
	for _, p := range chunks {
		blocks, err := p.chunk.Merge(at)
		if p.cascaded = errors.Is(err, logtail.ErrCascaded); p.cascaded {
			continue
		}
		if err != nil {
			return nil, err
		}
		if p.overwrites {
			keys := change.KeyRange{Table: p.checkpoint.Table, After: p.chunk.First}
			if !p.chunk.Final {
				keys.Through = p.chunk.Last
			}
			if err := d.replace(keys); err != nil {
				return nil, err
			}
		}
		for _, block := range blocks {
			if err := d.addCopied(block); err != nil {
				return nil, err
			}
			p.checkpoint.Copy.Rows += int64(block.Rows)
		}
		p.checkpoint.Copy.After = p.chunk.Last
		if p.chunk.Final {
			p.checkpoint.Phase, p.checkpoint.Copy.After, p.checkpoint.Overwrite = Copied, nil, false
		}
		stored = append(stored, p.checkpoint)
	}
	return stored, d.commit(stored)
}

func (s *state) afterChunk(p *pulled) {
	t := p.table
	if t.repulls++; !p.cascaded {
		t.copyRetry, t.repulls = retry{}, 0
	}
	if !p.chunk.Final {
		s.askSize(t)
	}
	if p.cascaded || p.chunk.Final || t.copying != nil && time.Since(t.copying.since) > copyTurn && s.Copies.Contended() {
		t.stopCopy()
	}
}
