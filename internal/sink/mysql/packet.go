package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const (
	// packetSize stays below 256 KiB, up to which the driver uses its buffer again instead of allocating.
	packetSize = 248 << 10
	// maxPooledPacket allows for the slack that append leaves.
	maxPooledPacket = 2 * packetSize

	driftRemedy = "something else has changed the target; put the row right, or copy the table again"
)

type checkKind uint8

const (
	noCheck checkKind = iota
	fenceCheck
	rowCheck
)

// expectation is what one statement must report.
type expectation struct {
	kind checkKind
	plan *plan // nil unless the statement writes rows
	// rows is how many rows the statement names, and weight how much each must add to its count; zero means one.
	rows, weight int64
	// keyStart and keyEnd are where the packet's keys has that of the statement's first row.
	keyStart, keyEnd int
}

// packet is statements that are sent at once. It refers to no batch.
type packet struct {
	text     []byte
	expected []expectation // one for each statement
	keys     change.Image
	binding  binding // follows the text, if it has rows
}

var packets = sync.Pool{New: func() any { return new(packet) }}

func (p *packet) recycle() {
	if cap(p.text) <= maxPooledPacket {
		clear(p.expected)
		p.text, p.expected, p.keys = p.text[:0], p.expected[:0], p.keys[:0]
		p.binding = binding{images: p.binding.images[:0]}
		packets.Put(p)
	}
}

// driftError reports that a table's rows are not the ones that the source had.
type driftError struct {
	name   change.Name
	detail string
}

func (e *driftError) Error() string { return "drift: " + e.detail + "; " + driftRemedy }

func (e *driftError) Unwrap() error { return sink.ErrDrift }

// nameLastRow notes the key of the last statement's first row.
func (p *packet) nameLastRow(key change.Image) {
	last := &p.expected[len(p.expected)-1]
	last.keyStart, p.keys = len(p.keys), append(p.keys, key...)
	last.keyEnd = len(p.keys)
}

func (p *packet) size() int { return len(p.text) + len(p.binding.images) }

func (p *packet) send(ctx context.Context, c *conn) (counts []int64, err error) {
	if len(p.text) > 0 {
		counts, err = c.run(ctx, p.text)
	}
	if err != nil || p.binding.rows == 0 {
		return counts, err
	}
	count, err := p.binding.run(ctx, c)
	return append(counts, count), err
}

// run sends the packet and checks each statement's count.
func (p *packet) run(ctx context.Context, c *conn) error {
	counts, err := p.send(ctx, c)
	if err != nil {
		if p.relaxAfter(err) {
			return fmt.Errorf("%w; %w", p.explain(err), sink.ErrAdapted)
		}
		p.noteBlocked(err)
		return cmp.Or(p.explainClash(ctx, c, err), p.explain(err))
	}
	if len(counts) != len(p.expected) {
		return fmt.Errorf("the target answered %d statements of %d", len(counts), len(p.expected))
	}
	var drift error
	for i, expected := range p.expected {
		switch {
		case expected.kind == noCheck || counts[i] == expected.rows*max(expected.weight, 1):
		case expected.kind == fenceCheck:
			// This comes before drift, which a fenced writer sees where its successor has been.
			return errFenced
		case drift == nil:
			drift = p.drift(expected)
		}
	}
	return drift
}

func (p *packet) drift(expected expectation) error {
	row := expected.plan.describeRow(p.keys[expected.keyStart:expected.keyEnd])
	if expected.rows > 1 {
		row = fmt.Sprintf("at least one of %d rows, starting at %s,", expected.rows, row)
	}
	return &driftError{expected.plan.source, row + " is missing from the target, or differs there"}
}

// tables returns the source's names of those whose rows the packet writes.
func (p *packet) tables() []change.Name {
	var names []change.Name
	for _, expected := range p.expected {
		if expected.plan != nil {
			names = append(names, expected.plan.source)
		}
	}
	slices.SortFunc(names, change.Name.Compare)
	return slices.Compact(names)
}

// explain adds what the server's message leaves out. The server does not say which statement failed.
func (p *packet) explain(err error) error {
	names := p.tables()
	if len(names) == 0 {
		return fmt.Errorf("store checkpoints: %w", err)
	}
	tables := names[0].String()
	if len(names) > 1 {
		tables = fmt.Sprintf("one of %d tables from %s to %s", len(names), names[0], names[len(names)-1])
	}
	if mysqlconn.Number(err) == erDuplicateEntry {
		return fmt.Errorf("%w: %s has a row in the target that the source did not have (%w); %s", sink.ErrDrift, tables, err, driftRemedy)
	}
	if blockedByChild(err) {
		return fmt.Errorf("write to %s: %w; the source had no such child rows, "+
			"so if this lasts, delete them in the target, or drop that foreign key there", tables, err)
	}
	return fmt.Errorf("write to %s: %w", tables, err)
}
