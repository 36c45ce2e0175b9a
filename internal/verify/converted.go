package verify

import (
	"bytes"
	"context"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// rowConversion returns, for one read of a table, the function that gives what to compare in place of a row. Its
// result is valid until its next call. It must pass [change.Unchanged] on, and may be nil to change nothing.
type rowConversion func(table *change.Table) func(change.Image) change.Image

// converted returns options under which the source's rows, read or logged, are converted before they are compared
// or mended. Both sides then send whole rows, which are hashed in this process.
func (o Options) converted(conversion rowConversion) Options {
	o.Source = convertedSide{o.Source, Hasher{converter{o.Source, conversion}}, conversion}
	unchanged := func(*change.Table) func(change.Image) change.Image { return nil }
	o.Target = convertedSide{o.Target, Hasher{o.Target}, unchanged}
	if o.Pipeline != nil {
		o.Pipeline = convertedPipeline{o.Pipeline, conversion}
	}
	return o
}

type converter struct {
	inner      RowReader
	conversion rowConversion
}

func (c converter) Rows(ctx context.Context, table *change.Table, rows Selection, emit func(change.Image) bool) error {
	convert := c.conversion(table)
	if convert == nil {
		return c.inner.Rows(ctx, table, rows, emit)
	}
	return c.inner.Rows(ctx, table, rows, func(row change.Image) bool { return emit(convert(row)) })
}

type convertedSide struct {
	Side
	hasher     Hasher
	conversion rowConversion
}

func (s convertedSide) Rows(ctx context.Context, table *change.Table, rows Selection, emit func(change.Image) bool) error {
	return s.hasher.Rows(ctx, table, rows, emit)
}

func (s convertedSide) Hashes(ctx context.Context, table *change.Table, rows Selection, emit func(change.Image, uint64) bool) error {
	return s.hasher.Hashes(ctx, table, rows, emit)
}

func (s convertedSide) Checksum(ctx context.Context, table *change.Table, rows Selection) (Checksum, error) {
	return s.hasher.Checksum(ctx, table, rows)
}

func (s convertedSide) View(ctx context.Context, table *change.Table) (View, error) {
	view, err := s.Side.View(ctx, table)
	if err != nil {
		return nil, err
	}
	return convertView(view, s.conversion), nil
}

type convertedView struct {
	Hasher
	inner View
}

func convertView(view View, conversion rowConversion) View {
	return convertedView{Hasher{converter{view, conversion}}, view}
}

func (v convertedView) Close() error { return v.inner.Close() }

type convertedPipeline struct {
	Pipeline
	conversion rowConversion
}

func (p convertedPipeline) Follow(ctx context.Context, visit Visit, read func() error, held func(Hold) error) error {
	return p.Pipeline.Follow(ctx, visit, read, func(hold Hold) error { return held(convertedHold{hold, p.conversion(visit.Table)}) })
}

func (p convertedPipeline) Pin(ctx context.Context, visit Visit, held func(View, Hold) error) (View, error) {
	view, err := p.Pipeline.Pin(ctx, visit, func(view View, hold Hold) error { return held(convertView(view, p.conversion), hold) })
	if err != nil {
		return nil, err
	}
	return convertView(view, p.conversion), nil
}

type convertedHold struct {
	Hold
	convert func(change.Image) change.Image
}

func (h convertedHold) Changes(visit func(*change.Row)) (cascaded bool, err error) {
	if h.convert == nil {
		return h.Hold.Changes(visit)
	}
	return h.Hold.Changes(func(logged *change.Row) {
		row := *logged
		if row.Before != nil {
			row.Before = bytes.Clone(h.convert(row.Before))
		}
		if row.After != nil {
			row.After = h.convert(row.After)
		}
		visit(&row)
	})
}
