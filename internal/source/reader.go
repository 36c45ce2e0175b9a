package source

import (
	"context"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
)

// maxSpanTxns bounds how many transactions go unresolved, however few of their rows are captured.
const maxSpanTxns = 4096

// reader is the Handler of one connection. It gathers rows into spans, and cuts a span:
//   - when no more of the log has arrived, so at rest each transaction is one;
//   - when it is full, so in a backlog thousands of transactions share one;
//   - around an event, which has a span to itself;
//   - inside a transaction that fills a span alone;
//   - where a seed, an exact errand or an exported snapshot needs a boundary.
type reader struct {
	ctx     context.Context
	stream  *stream
	builder change.Builder

	from      change.Boundary  // the stream's resolved boundary
	point     Point            // after the last whole transaction
	committed change.Timestamp // of the last whole transaction
	uncut     int              // whole transactions after from

	txn   change.Txn
	open  bool
	rows  uint64
	split bool          // part of txn has been cut
	event *change.Event // of txn, not yet cut

	busy   bool // the stream knows that the reader is not idle
	moved  bool
	broken error // a failure of data-dir
}

func newReader(ctx context.Context, s *stream, from Point) *reader {
	resolved := s.sorter.Resolved()
	return &reader{ctx: ctx, stream: s, from: resolved, point: from, committed: resolved.TS}
}

func (r *reader) Table(name change.Name) *change.Table { return r.stream.catalog.tables[name].Table }

func (r *reader) Tables(yield func(*change.Table) bool) {
	for _, entry := range r.stream.catalog.tables {
		if !yield(entry.Table) {
			return
		}
	}
}

func (r *reader) occupy() {
	if !r.busy {
		r.stream.mu.Lock()
		r.stream.idle, r.busy = false, true
		r.stream.mu.Unlock()
	}
}

func (r *reader) Begin(txn *change.Txn) error {
	r.occupy()
	s := r.stream
	last := r.txn.TS
	r.txn, r.open, r.rows, r.split = *txn, true, 0, false
	r.txn.TS = max(r.committed, last).Next(txn.Micros)
	r.builder.Begin(&r.txn)
	if last == 0 {
		s.firstTS.CompareAndSwap(0, uint64(r.txn.TS))
	}

	reached := func(seed Point) bool { return !seed.Includes(txn) }
	if len(s.seeds) == 0 || !reached(s.seeds[0].at) {
		return nil
	}
	if err := r.cutEarlier(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sproutLocked(reached)
	return nil
}

func (r *reader) Row(row *change.Row) error {
	if r.event != nil {
		if err := r.cutPiece(); err != nil {
			return err
		}
	}
	r.rows++
	row.Number = r.rows
	r.builder.Add(row)
	limit := r.stream.manager.options.SpanSize
	if r.builder.Size() < limit || r.builder.LastSize() < limit/2 {
		return nil
	}
	return r.cutPiece()
}

func (r *reader) DDL(ddl *change.DDL) error {
	event := &change.Event{DDL: ddl}
	for i := range ddl.Effects {
		effect := &ddl.Effects[i]
		event.Names = append(event.Names, effect.Name)
		// Every stream keeps the same definitions, so that an event is planned alike whichever one read it.
		if effect.Table != nil && !r.stream.sorter.Wanted(effect.Name) && !r.stream.manager.main.sorter.Wanted(effect.Name) {
			effect.Table = nil
		}
	}
	ddl.Txn = r.txn
	return r.addEvent(event)
}

func (r *reader) Fault(names []change.Name, cause error) error {
	if len(names) == 0 {
		return nil
	}
	return r.addEvent(&change.Event{Names: append([]change.Name(nil), names...), Fault: cause.Error()})
}

func (r *reader) addEvent(event *change.Event) error {
	if err := r.cutPiece(); err != nil {
		return err
	}
	r.rows++
	event.Txn, r.event = r.txn, event
	s := r.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catalog.apply(event, r.from.Source)
	for _, w := range s.watchers {
		for _, name := range event.Names {
			w.touched[name] = true
		}
	}
	return nil
}

func (r *reader) Commit(point Point, more bool) error {
	r.occupy()
	urgent := r.open && (r.split || r.event != nil)
	if r.open {
		r.committed, r.open = r.txn.TS, false
		r.uncut++
	}
	r.point = point
	s := r.stream
	full := r.builder.Size() >= s.manager.options.SpanSize
	if more && !urgent && !full && r.uncut < maxSpanTxns && !s.boundaryDue(point) {
		return nil
	}
	if err := r.cutWhole(r.take(), true); err != nil {
		return err
	}
	if full {
		r.keepPace()
	}
	return r.makeRoom()
}

func (r *reader) Abort() error {
	if !r.open {
		return nil
	}
	r.builder.Abort()
	r.open, r.event = false, nil
	s := r.stream
	s.mu.Lock()
	s.catalog.rollback()
	s.outsized = ""
	s.mu.Unlock()
	if !r.split {
		return nil
	}
	r.split = false
	err := s.sorter.Rollback()
	s.mu.Lock()
	defer s.mu.Unlock()
	return r.check(errors.Join(err, s.journal.abort()))
}

// abandon ends the connection's work. Whole transactions that were not cut are simply read again.
func (r *reader) abandon() error {
	err := r.Abort()
	r.stream.mu.Lock()
	defer r.stream.mu.Unlock()
	r.stream.idle = true
	return errors.Join(r.broken, err)
}

func (r *reader) check(err error) error {
	if err != nil && r.ctx.Err() == nil {
		r.broken = err
	}
	return err
}

// take returns the blocks of all that is not yet cut.
func (r *reader) take() []*change.Block {
	quota := r.stream.manager.options.Quota
	if event := r.event; event != nil {
		r.event = nil
		return []*change.Block{change.NewEventBlock(quota, event)}
	}
	return r.builder.Cut(quota)
}

// cutEarlier resolves what precedes the open transaction.
func (r *reader) cutEarlier() error {
	if r.uncut == 0 {
		return nil
	}
	return r.cutWhole(r.builder.CutEarlier(r.stream.manager.options.Quota), false)
}

// cutPiece hands on the open transaction as far as it has come.
func (r *reader) cutPiece() error {
	if err := r.cutEarlier(); err != nil {
		return err
	}
	blocks := r.take()
	if len(blocks) == 0 {
		return nil
	}
	r.split = true
	s := r.stream
	span := &change.Span{From: r.from, End: change.Position{TS: r.txn.TS, Row: r.rows}}
	s.mu.Lock()
	s.outsized = r.txn.ID()
	err := s.publishLocked(span, blocks, false)
	s.mu.Unlock()
	if err != nil {
		return r.check(err)
	}
	return r.awaitMemory()
}

// awaitMemory spills as needed. On a full disk it waits for the sinks, or the freer, to make room.
func (r *reader) awaitMemory() error {
	for {
		err := r.stream.manager.options.Store.MakeRoom(r.ctx)
		if !errors.Is(err, sorter.ErrNoRoom) {
			return r.check(err)
		}
		r.stream.manager.starved.Store(true)
		if err := backoff.Sleep(r.ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

// cutWhole resolves the log up to the last whole transaction. atRest says that no other is open.
func (r *reader) cutWhole(blocks []*change.Block, atRest bool) error {
	s := r.stream
	to := change.Boundary{TS: r.committed, Source: r.point.Position()}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catalog.commit()
	s.outsized = ""
	if to != r.from || s.owesPosition() {
		span := &change.Span{From: r.from, To: to, End: change.EndOf(to.TS)}
		if err := s.publishLocked(span, blocks, r.split && atRest); err != nil {
			return r.check(err)
		}
		s.resolved = to
		s.sorter.Resolve(to)
	}
	if s.heard, s.late = time.Now(), 0; r.uncut > 0 {
		s.late = s.heard.Sub(r.committed.Time())
	}
	r.from, r.uncut, r.moved, s.err = to, 0, true, nil
	if atRest {
		s.plantLocked(r.point)
		s.runErrandsLocked(r.point)
		s.idle, r.busy = true, false
	}
	return nil
}

// publishLocked gives a span's blocks, and the caller's references to them, to the sorter and the wal.
func (s *stream) publishLocked(span *change.Span, blocks []*change.Block, endsPieces bool) error {
	for _, block := range blocks {
		block.Span = span
		s.sortBlock(block)
		s.manager.rowsRead.Add(int64(block.Rows))
	}
	unlogged := s.catalog.unlogged
	s.catalog.unlogged = nil
	return s.journal.append(span, unlogged, blocks, endsPieces)
}

func (s *stream) sortBlock(block *change.Block) {
	if block.Event == nil {
		s.sorter.Append(block.Table.Name, block)
		return
	}
	s.sorter.Append(sorter.Events, block)
	for _, name := range block.Event.Names {
		s.sorter.Append(name, block)
	}
}

// makeRoom holds the reader back while memory is short, and a catch-up reader while it is far ahead of
// its sinks: the source keeps that backlog, so we need not.
func (r *reader) makeRoom() error {
	options := &r.stream.manager.options
	if err := r.awaitMemory(); err != nil || r.stream.journal != nil {
		return err
	}
	defer r.stream.heldBack.Store(false)
	for {
		backlog, err := r.stream.sorter.Backlog()
		if err != nil || backlog < options.Quota.Limit()/4 {
			return r.check(err)
		}
		r.stream.heldBack.Store(true)
		if err := errors.Join(backoff.Sleep(r.ctx, 20*time.Millisecond), r.stream.sorter.Sweep(true)); err != nil {
			return r.check(err)
		}
	}
}
