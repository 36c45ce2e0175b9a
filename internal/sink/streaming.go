package sink

import (
	"errors"
	"slices"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

var errUnordered = errors.New("the source's log has the checkpoint's transactions in another order; waiting until all are read")

// streamer delivers a group's next range of the stream, in one write.
//
// It stops, and commits, at the first of:
//   - the end of the range;
//   - an event;
//   - a boundary between transactions, once the grant is used up;
//   - the end of the grant inside a transaction, if transactions may be split.
//
// Otherwise a transaction goes on, batch by batch under new grants, in the same write.
type streamer struct {
	scan        *source.Scan
	delivery    *delivery
	checkpoints []Checkpoint
	flowing     []bool
	written     []bool
	rows        []int64 // by table
	skips       skipList
	ignored     ignoredDeletes
	spanCost    int64
	split       bool

	strays   strays
	stop     source.Piece // the event at which it stopped, if any
	finished bool         // it reached the end of the range
}

// streamTask returns nil if the group must wait for the changefeed's events.
func (s *state) streamTask(g *group) *task {
	scan := source.NewScan(g.subscriptions())
	if s.outrunsEvents(g, scan.Through()) {
		return nil
	}
	if limit, limited := s.limitOf(g); limited && limit.TS < scan.Through().TS {
		scan = scan.Until(limit)
	}
	if limit, limited := s.visitLimit(g); limited && limit.TS < scan.Through().TS {
		scan = scan.Until(limit)
	}
	w := &streamer{
		scan: scan, delivery: s.newDelivery(g), spanCost: s.spanCost(), split: s.SplitTransactions, skips: g.skipList(),
		checkpoints: make([]Checkpoint, len(g.tables)), flowing: make([]bool, len(g.tables)), ignored: g.ignoredDeletes(),
	}
	for i, t := range g.tables {
		w.checkpoints[i], w.flowing[i] = Checkpoint{Name: t.name, Table: t.definition, Progress: t.progress}, t.flowing()
	}
	w.strays = straysOf(w.checkpoints)
	vet := s.tolerate(g, w.delivery)
	return &task{tables: g.tables, settles: true, run: func() (func(), error) {
		defer w.delivery.close()
		if err := vet(); err != nil {
			return nil, err
		}
		stored, err := w.run()
		if err != nil {
			return nil, err
		}
		return func() {
			w.scan.Commit()
			s.adoptAll(stored)
			s.restartStrayed(w.strays)
			s.rowsDelivered.Add(w.delivery.delivered)
			for i, rows := range w.rows {
				if rows > 0 {
					g.tables[i].streamRate.add(rows, time.Now())
				}
				g.tables[i].forgetSkipped()
			}
			for _, i := range w.stop.At {
				s.arrive(g.tables[i], w.stop.Event, w.stop.Span)
			}
			if w.finished {
				s.caughtUp(g.tables)
			}
		}, nil
	}}
}

// limitOf returns a boundary that a group may not pass yet.
func (s *state) limitOf(g *group) (change.Boundary, bool) {
	if snapshot := g.openSnapshot(); snapshot != nil {
		return snapshot.at, true
	}
	// A later transaction may involve a table that has yet to be discovered and join the group.
	if s.WholeTransactions && g.tables[0].subscription.SameStream(s.events) {
		discovered, _ := s.events.Behind()
		return discovered, true
	}
	return change.Boundary{}, false
}

// outrunsEvents is for a group on another stream than the events, where no boundary of theirs can be its limit.
func (s *state) outrunsEvents(g *group, through change.Boundary) bool {
	if first := g.tables[0]; !s.WholeTransactions || !first.joined || first.subscription.SameStream(s.events) {
		return false
	}
	discovered, err := s.contains(s.events.Checkpoint().Position, through.Source)
	return err == nil && !discovered
}

func (w *streamer) run() ([]Checkpoint, error) {
	fresh := w.scan.Until(w.scan.Through())
	whole, err := w.read()
	if err == nil && !whole {
		// A fault lies inside a transaction of which rows were written. Deliver only what precedes that.
		w.delivery.close()
		w.delivery.delivered, w.scan = 0, fresh.Until(w.stop.Span.From)
		stop := w.stop
		if _, err = w.read(); w.finished {
			w.stop, w.finished = stop, false
		}
	}
	if err != nil {
		return nil, err
	}
	var stored []Checkpoint
	for i, written := range w.written {
		if !written {
			continue
		}
		at, exact := w.scan.Checkpoint(i)
		if !exact {
			return nil, errUnordered
		}
		w.checkpoints[i].moveTo(at)
		w.strays.spoil(&w.checkpoints[i])
		stored = append(stored, w.checkpoints[i])
	}
	return stored, w.delivery.commit(stored)
}

// read fills batches until it is time to commit. It reports false if it had to stop inside a transaction.
func (w *streamer) read() (bool, error) {
	w.written, w.stop = make([]bool, len(w.flowing)), source.Piece{}
	w.rows = make([]int64, len(w.flowing))
	wanted := func(i, rows int) bool {
		if w.flowing[i] {
			w.written[i], w.rows[i] = true, w.rows[i]+int64(rows)
		}
		return w.flowing[i]
	}
	skips := slices.Clone(w.skips)
	decode := func(rows []change.Row) ([]change.Row, error) {
		start := len(rows)
		rows, err := w.scan.AppendRows(rows, wanted)
		w.strays.observe(rows[start:])
		return rows[:start+len(skips.filter(w.ignored.filter(rows[start:])))], err
	}
	var last change.Timestamp // of the last piece
	for renewed := false; ; {
		renewed = renewed || last != 0 && w.delivery.left < w.spanCost
		if err := w.delivery.reserve(w.spanCost); err != nil {
			return false, err
		}
		piece, err := w.scan.Next()
		if piece.Event != nil && len(w.skips) > 0 {
			w.passSkipped(&piece)
		}
		switch {
		case err != nil:
			return false, err
		case piece.Span == nil:
			w.scan.Reach(w.scan.Through())
			w.finished = true
			return true, nil
		case piece.Event != nil || renewed && piece.Span.From.TS >= last && len(piece.Blocks) > 0:
			for _, block := range piece.Blocks {
				block.Release()
			}
			w.stop = piece
			w.scan.Reach(piece.Span.From)
			return piece.Span.From.TS >= last, nil
		}
		if err := w.delivery.add(piece.Blocks, decode); err != nil {
			return false, err
		}
		last = piece.Span.End.TS
		if (renewed || w.delivery.left < w.spanCost) && (w.split || !piece.Span.Open()) {
			w.scan.Pass(piece.Span)
			return true, nil
		}
	}
}

// passSkipped takes the tables past a fault that all of them are to skip.
func (w *streamer) passSkipped(piece *source.Piece) {
	others := slices.DeleteFunc(slices.Clone(piece.At), func(i int) bool { return w.skips.hasFault(w.checkpoints[i].Name, piece.Event) })
	if len(others) > 0 {
		piece.At = others
		return
	}
	w.scan.PassEvent(*piece, piece.At)
	for _, i := range piece.At {
		w.written[i] = true
	}
	piece.Event, piece.At = nil, nil
}
