package source

import (
	"context"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
	"github.com/tailrace-cdc/tailrace/internal/wal"
)

// Keeper is a driver whose source logs only the tables that were described, and keeps that log for us until it is
// released. So there is no past before the first call of Now. Where a reading needs what is gone, it gets a Fault
// for every table, and goes on after the gap.
//
// Its Snapshot does not hold the tables still: pinned gets the very point that the view shows, at any later time.
type Keeper interface {
	// Want gives the test for the tables that are to stay logged. It comes before all other calls.
	Want(wanted func(change.Name) bool)
	// Tend looks after the source until the context ends.
	Tend(ctx context.Context)
	// Survey makes sure that the log has the DDL that was committed before the call.
	Survey(ctx context.Context) error
	// Surprises counts the changes that were read and that call for another Survey.
	Surprises() uint64
	// Follow is Read for the main stream. Only while it runs does the source learn what is released.
	Follow(ctx context.Context, from Point, handler Handler) error
	// Release says that no reading will start before the point. It does not block.
	Release(before Point)
	// Kept returns how many bytes of its log the source last kept for us, or -1 if that is unknown.
	Kept() int64
}

// Doubter is a [Handler] that wants to hear of tables which are not tracked, from a log that does not show all DDL.
type Doubter interface {
	// Doubt says that a definition which was read before this place may be out of date here.
	Doubt(name change.Name)
}

func (r *reader) Doubt(name change.Name) {
	r.stream.mu.Lock()
	defer r.stream.mu.Unlock()
	for _, w := range r.stream.watchers {
		w.touched[name] = true
	}
}

// Need is what a changefeed would ask of the log if it started again now.
type Need struct {
	// Positions has the one of each subscription.
	Positions []change.SourcePosition
	// Events is the boundary that the subscription to events has passed, if that is on the main stream.
	Events change.Boundary
}

// Keeps reports whether the source keeps its log by what Stored and SetJournaled say.
func (f *Feed) Keeps() bool { return f.manager.keeper != nil }

// Stored says that the sink's checkpoints now stand for a need. Until the first call, the feed holds the whole log.
func (f *Feed) Stored(need Need) {
	m := f.manager
	if m.keeper == nil {
		return
	}
	points := m.newPoints()
	var oldest Point
	for _, position := range need.Positions {
		point, err := points.parse(position)
		if err != nil {
			return // the older need stands
		}
		if oldest == nil || !point.Contains(oldest) {
			oldest = point
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if f.need = oldest; f.storedEvents != nil && need.Events.TS != 0 {
		f.storedEvents.Advance(need.Events)
	}
	m.releaseLocked()
}

// SetJournaled says whether all of the feed's subscriptions are on the main stream, whose wal then has their backlog.
func (f *Feed) SetJournaled(journaled bool) {
	m := f.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if f.journaled = journaled; journaled && m.options.SoleCopy && f.storedEvents == nil {
		f.storedEvents = m.main.sorter.Cursor(Events, change.Boundary{}, func() {})
	}
}

// releaseLocked lets the source drop what no changefeed can need again.
func (m *Manager) releaseLocked() {
	var limits []Point
	if m.options.SoleCopy {
		limits = append(limits, m.synced)
	}
	for _, feed := range m.feeds {
		if !m.options.SoleCopy || !feed.journaled {
			limits = append(limits, feed.need)
		}
	}
	if len(m.feeds) > 0 && !slices.Contains(limits, nil) {
		m.keeper.Release(slices.MinFunc(limits, comparePoints))
	}
}

// trustRestoredWAL counts the backlog of a feed as journaled if the wal has some of its tables. Its sink may be
// down, and so unable to say which it needs.
func (m *Manager) trustRestoredWAL() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.main.mu.Lock()
	defer m.main.mu.Unlock()
	for _, feed := range m.feeds {
		for name := range m.main.catalog.tables {
			feed.journaled = feed.journaled || !name.IsDatabase() && feed.Matches(name)
		}
	}
}

// owesPosition reports whether the wal must record where a quiet log ends, for that to be released.
func (s *stream) owesPosition() bool {
	return s.manager.options.SoleCopy && s.journal != nil && s.journal.position != s.resolved.Source
}

// syncProbe is a record of the wal that is yet to be seen synced, and the position that it ends at.
type syncProbe struct {
	record   wal.LSN
	position change.SourcePosition
}

// releaseSynced releases the log up to a probe, if the wal has synced that, and returns the probe to try next.
func (m *Manager) releaseSynced(probe syncProbe) syncProbe {
	s := m.main
	if s.journal.log.Synced() < probe.record {
		return probe
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if point, err := m.driver.Parse(probe.position); err == nil {
		m.synced = point
		m.releaseLocked()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return syncProbe{s.journal.whole, s.journal.position}
}

// exportSnapshot is Snapshot for tables that go on changing while it opens. Meanwhile each transaction gets a span
// of its own, so that there is a boundary before the first that the view does not show.
func (f *Feed) exportSnapshot(ctx context.Context, tables []*change.Table) (Snapshot, change.Boundary, error) {
	main := f.manager.main
	main.exports.Add(1)
	defer main.exports.Add(-1)
	names := make([]change.Name, len(tables))
	for i, table := range tables {
		names[i] = table.Name
	}
	window := new(Window)
	if err := main.atBoundary(ctx, nil, func(change.Boundary) { window.cursors, window.low = main.sorter.Pin(names) }); err != nil {
		return nil, change.Boundary{}, err
	}
	defer window.Close()
	var shown Point
	snapshot, err := f.manager.driver.Snapshot(ctx, tables, func(at Point) { shown = at })
	if err != nil {
		return nil, change.Boundary{}, err
	}
	at, err := f.Await(ctx, shown)
	for i := 0; err == nil && i < len(window.cursors); i++ {
		at, err = window.endOfShown(window.cursors[i], shown, at)
	}
	if err != nil {
		return nil, change.Boundary{}, errors.Join(err, snapshot.Close())
	}
	return snapshot, at, nil
}

// endOfShown returns the boundary before a table's first change that a point lacks, or else the limit.
func (w *Window) endOfShown(cursor *sorter.Cursor, shown Point, limit change.Boundary) (change.Boundary, error) {
	var decoder change.Decoder
	var rows []change.Row
	iterator := sorter.NewIterator([]sorter.Range{{Cursor: cursor, After: change.EndOf(w.low.TS)}}, limit.TS)
	for {
		entries, err := iterator.Next(nil)
		if err != nil || len(entries) == 0 {
			return limit, err
		}
		block := entries[0].Block
		var later bool
		if block.Event != nil {
			later = !shown.Includes(&block.Event.Txn)
		} else if rows, err = decoder.AppendRows(rows[:0], block); len(rows) > 0 {
			later = !shown.Includes(rows[0].Txn)
		}
		before := block.Span.From
		if block.Release(); err != nil || later {
			return before, err
		}
	}
}
