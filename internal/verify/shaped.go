package verify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/shape"
)

// Lineages tells which rules a table has inherited, and which doubts about it were waived.
type Lineages func(context.Context, change.Name) (*shape.Lineage, error)

// Shaped returns options under which the source's tables are seen as the rules shape them. Both sides then send such
// a table's whole rows, which are hashed in this process, so that no server needs the hash key.
func (o Options) Shaped(rules *shape.Rules, lineageOf Lineages) Options {
	if !rules.Any() {
		return o
	}
	all := &shapes{rules: rules, lineageOf: lineageOf}
	o.Source = shapedSource{shapedSide{o.Source, all, true}}
	o.Target = shapedSide{o.Target, all, false}
	if o.Pipeline != nil {
		o.Pipeline = shapedPipeline{o.Pipeline, all}
	}
	return o
}

// shapes has each table's shape as of its last description.
type shapes struct {
	rules     *shape.Rules
	lineageOf Lineages
	byName    sync.Map
}

func (s *shapes) of(table *change.Table) *shape.Shape {
	if table == nil {
		return nil
	}
	found, _ := s.byName.Load(table.SourceName())
	own, _ := found.(*shape.Shape)
	return own
}

func (s *shapes) describe(ctx context.Context, table *change.Table) (*change.Table, error) {
	lineage, err := s.lineageOf(ctx, table.Name)
	if err != nil {
		return nil, err
	}
	lineage = s.rules.Described(table, lineage, shape.NoPast)
	own, err := s.rules.Compile(table, lineage)
	if doubt := s.rules.Doubt(table, lineage); err == nil && doubt != "" {
		err = errors.New(doubt)
	}
	if err != nil {
		return nil, fmt.Errorf("its rules: %w", err)
	}
	s.byName.Store(table.Name, own)
	return own.Table(table), nil
}

// unshaped returns the definition by which the source reads the rows of a shaped one.
func unshaped(own *shape.Shape, table *change.Table) *change.Table {
	if own == nil {
		return table
	}
	source := *own.Source()
	if len(table.Key) == 0 {
		source.Key = nil
	}
	return &source
}

// shapedRows reads a source's rows as the sink is to have them.
type shapedRows struct {
	inner RowReader
	shape *shape.Shape
}

// Rows counts towards a limit only the rows that pass the filter.
func (r shapedRows) Rows(ctx context.Context, table *change.Table, rows Selection, emit func(change.Image) bool) error {
	source, wanted := unshaped(r.shape, table), rows.Limit
	var scratch, last change.Image
	for going := true; going; rows.After = bytes.Clone(last) {
		var failure error
		read := 0
		err := r.inner.Rows(ctx, source, rows, func(row change.Image) bool {
			if read++; read == rows.Limit {
				last = row.Project(last[:0], source.Key)
			}
			var shaped change.Image
			if shaped, failure = r.shape.Image(scratch[:0], row); shaped != nil {
				scratch, wanted = shaped, wanted-1
				going = emit(shaped) && wanted != 0
			}
			return going && failure == nil
		})
		if err = errors.Join(err, failure); err != nil || rows.Limit == 0 || read < rows.Limit || len(source.Key) == 0 {
			return err
		}
	}
	return nil
}

// shapedSide leaves the tables without rules to its server.
type shapedSide struct {
	Side
	shapes   *shapes
	isSource bool
}

func (s shapedSide) hasher(inner RowReader, own *shape.Shape) Hasher {
	if s.isSource {
		return Hasher{shapedRows{inner, own}}
	}
	return Hasher{inner}
}

func (s shapedSide) Rows(ctx context.Context, table *change.Table, rows Selection, emit func(change.Image) bool) error {
	if own := s.shapes.of(table); own != nil {
		return s.hasher(s.Side, own).Rows(ctx, table, rows, emit)
	}
	return s.Side.Rows(ctx, table, rows, emit)
}

func (s shapedSide) Hashes(ctx context.Context, table *change.Table, rows Selection, emit func(change.Image, uint64) bool) error {
	if own := s.shapes.of(table); own != nil {
		return s.hasher(s.Side, own).Hashes(ctx, table, rows, emit)
	}
	return s.Side.Hashes(ctx, table, rows, emit)
}

func (s shapedSide) Checksum(ctx context.Context, table *change.Table, rows Selection) (Checksum, error) {
	if own := s.shapes.of(table); own != nil {
		return s.hasher(s.Side, own).Checksum(ctx, table, rows)
	}
	return s.Side.Checksum(ctx, table, rows)
}

// Chunkable is false under a hashed key, by which the source can neither order its rows nor find one.
func (s shapedSide) Chunkable(table *change.Table) bool {
	return !s.shapes.of(table).HashesKey() && s.Side.Chunkable(table)
}

func (s shapedSide) View(ctx context.Context, table *change.Table) (View, error) {
	own := s.shapes.of(table)
	if s.isSource {
		table = unshaped(own, table)
	}
	view, err := s.Side.View(ctx, table)
	if err != nil || own == nil {
		return view, err
	}
	return convertedView{s.hasher(view, own), view}, nil
}

type shapedSource struct{ shapedSide }

func (s shapedSource) Describe(ctx context.Context, name change.Name) (*change.Table, error) {
	table, err := s.Side.Describe(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.shapes.describe(ctx, table)
}

type shapedPipeline struct {
	Pipeline
	shapes *shapes
}

func (p shapedPipeline) Follow(ctx context.Context, visit Visit, read func() error, held func(Hold) error) error {
	own := p.shapes.of(visit.Table)
	if own == nil {
		return p.Pipeline.Follow(ctx, visit, read, held)
	}
	visit.Table = own.Source()
	return p.Pipeline.Follow(ctx, visit, read, func(hold Hold) error { return held(shapedHold{hold, own}) })
}

func (p shapedPipeline) Pin(ctx context.Context, visit Visit, held func(View, Hold) error) (View, error) {
	own := p.shapes.of(visit.Table)
	if own == nil {
		return p.Pipeline.Pin(ctx, visit, held)
	}
	visit.Table = own.Source()
	var shaped View
	_, err := p.Pipeline.Pin(ctx, visit, func(view View, hold Hold) error {
		shaped = convertedView{Hasher{shapedRows{view, own}}, view}
		return held(shaped, shapedHold{hold, own})
	})
	if err != nil {
		return nil, err
	}
	return shaped, nil
}

type shapedHold struct {
	Hold
	shape *shape.Shape
}

func (h shapedHold) Changes(visit func(*change.Row)) (cascaded bool, err error) {
	var arena shape.Arena
	var failure error
	cascaded, err = h.Hold.Changes(func(logged *change.Row) {
		row := *logged
		if delivered, err := h.shape.Row(&row, &arena); delivered {
			visit(&row)
		} else if failure == nil {
			failure = err
		}
	})
	return cascaded, errors.Join(err, failure)
}
