package mysql

import (
	"context"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

const (
	// packetReserve is room for the protocol's header, a statement's end and changes of settings.
	packetReserve = 512
	// keysPerList keeps the optimizer within its memory for ranges, past which it scans the whole table.
	keysPerList = 1000
	// keysPerDisjunction is lower, as the server tests each row against the alternatives one by one.
	keysPerDisjunction = 64
)

// verb is what a statement does to its rows.
type verb uint8

const (
	insertRows verb = iota + 1
	upsertRows
	guardedRows // an upsert that fails if it hits a row with another key
	replaceRows
	deleteRows
	deleteRowsInOrder // of rising integer keys
	probeRows         // counts them, and changes nothing
	noteRows          // notes their keys for a sweep
	updateRow
)

// shape is what rows must have in common to share a statement.
type shape struct {
	plan     *plan
	verb     verb
	checked  bool // every row must be found
	cascades bool // foreign_key_checks is on
	alone    bool // the statement takes no second row
	lax      bool // set by the encoder
}

// encoder turns rows into statements, and statements into packets.
type encoder struct {
	// send takes over a packet that is full.
	send func(context.Context, *packet) error
	// fence, if set, makes each packet a transaction of its own, and adds what must precede a table's rows.
	fence     func(dst []byte, name change.Name) []byte
	maxPacket int

	packet        *packet
	begun         bool
	cascades, lax bool // the connection's settings at the end of the text so far
	open          shape
	expected      expectation // of the open statement
	values, old   [][]byte
	binding       binding // rows held back for a prepared statement
}

func (e *encoder) limit() int { return min(packetSize, e.maxPacket-packetReserve) }

// add appends a whole statement.
func (e *encoder) add(text string, expected expectation) {
	e.packet.text = append(e.packet.text, text...)
	e.end(expected)
}

func (e *encoder) end(expected expectation) {
	e.packet.text = append(e.packet.text, ';')
	e.packet.expected = append(e.packet.expected, expected)
}

// makeRoom ensures a packet that is new, or has room for about size more bytes.
func (e *encoder) makeRoom(ctx context.Context, size int) error {
	if e.packet != nil && len(e.packet.text)+size > e.limit() {
		if err := e.flush(ctx); err != nil {
			return err
		}
	}
	if e.packet == nil {
		e.packet = packets.Get().(*packet)
		if !e.begun {
			e.add("BEGIN", expectation{})
			e.begun = true
		}
	}
	return nil
}

// take returns the packet so far, or nil.
func (e *encoder) take() *packet {
	if e.packet == nil {
		return nil
	}
	e.closeStatement()
	if e.fence != nil {
		e.set(false, false)
		e.begun = false
	}
	p := e.packet
	e.packet = nil
	return p
}

func (e *encoder) flush(ctx context.Context) error {
	if p := e.take(); p != nil {
		return e.send(ctx, p)
	}
	return nil
}

// releaseRows drops the references to a batch's memory.
func (e *encoder) releaseRows() {
	clear(e.values[:cap(e.values)])
	clear(e.old[:cap(e.old)])
}

func (e *encoder) set(cascades, lax bool) {
	switch {
	case cascades && !e.cascades:
		e.add("SET foreign_key_checks=1", expectation{})
	case !cascades && e.cascades:
		e.add("SET foreign_key_checks=0", expectation{})
	}
	switch {
	case lax && !e.lax:
		e.add("SET sql_mode='"+sqltext.LaxSQLMode+"'", expectation{})
	case !lax && e.lax:
		e.add("SET sql_mode='"+sqltext.SQLMode+"'", expectation{})
	}
	e.cascades, e.lax = cascades, lax
}

// statement adds one that is whole already. One without a plan leaves the connection with its first settings.
func (e *encoder) statement(ctx context.Context, text []byte, expected expectation) error {
	if len(text) > e.maxPacket-packetReserve {
		if expected.plan == nil {
			return e.tooLarge("a checkpoint", len(text))
		}
		return e.tooLarge("a statement on "+expected.plan.table.Name.String(), len(text))
	}
	if err := e.makeRoom(ctx, len(text)); err != nil {
		return err
	}
	e.closeStatement()
	e.set(false, expected.plan != nil && expected.plan.lax.Load())
	e.packet.text = append(e.packet.text, text...)
	e.end(expected)
	return nil
}

func (e *encoder) tooLarge(what string, size int) error {
	return fmt.Errorf("%s takes %d bytes as SQL, and the target's max_allowed_packet is %d; raise it to %d or more",
		what, size, e.maxPacket, size+2*packetReserve+1024)
}

// row adds the image to the open statement if that has the shape, or else to a new one.
func (e *encoder) row(ctx context.Context, s shape, image change.Image) error {
	return e.change(ctx, s, nil, image)
}

// change is like row, and for updateRow also takes the image that the row has so far.
func (e *encoder) change(ctx context.Context, s shape, before, image change.Image) (err error) {
	p := s.plan
	if e.values, err = p.split(e.values, image); err != nil {
		return err
	}
	size := 0
	s.lax = p.lax.Load()
	if s.verb <= replaceRows || s.verb == updateRow || !p.keyed() {
		size = len(image)
		s.lax = s.lax || p.needsLaxMode(e.values)
	}
	if s.verb == updateRow {
		if e.old, err = p.split(e.old, before); err != nil {
			return err
		}
	}
	if err := e.makeRoom(ctx, size); err != nil {
		return err
	}
	if size > packetSize {
		// One allocation, where append would leave a trail of ever larger copies.
		e.packet.text = append(make([]byte, 0, len(e.packet.text)+size+size/16+packetReserve), e.packet.text...)
	}
	// A row that turns out not to fit is taken back, and starts the next packet.
	undo, undoPacket := *e, *e.packet
	if err := e.appendRow(s); err != nil {
		return err
	}
	if e.length() > e.limit() && len(undoPacket.text) > len("BEGIN;") {
		undoPacket.text = e.packet.text[:len(undoPacket.text)]
		*e, *e.packet = undo, undoPacket
		if err := e.makeRoom(ctx, e.maxPacket); err != nil {
			return err
		}
		if err := e.appendRow(s); err != nil {
			return err
		}
	}
	if e.length() > e.maxPacket-packetReserve {
		return e.tooLarge(p.describeRow(p.appendKeyImage(nil, e.values)), e.length())
	}
	if e.length() > e.limit() {
		return e.flush(ctx)
	}
	return nil
}

// length returns the packet's, once its open statement is closed.
func (e *encoder) length() int {
	if e.open.verb != 0 {
		return len(e.packet.text) + len(e.open.plan.tail(e.open.verb))
	}
	return len(e.packet.text)
}

// listsKeys reports whether the statement selects rows by a list of keys, and not by a condition for each.
func (s shape) listsKeys() bool {
	return s.plan.keyed() && (s.plan.integerKey || len(s.plan.table.Key) == 1)
}

func (s shape) hasRoomAfter(rows int64) bool {
	switch {
	case s.alone || s.verb == updateRow:
		return false
	case s.verb <= replaceRows:
		return true
	case s.listsKeys():
		return rows < keysPerList
	}
	return s.plan.keyed() && rows < keysPerDisjunction
}

func (e *encoder) appendRow(s shape) (err error) {
	first := s != e.open || !s.hasRoomAfter(e.expected.rows)
	if first {
		e.closeStatement()
		e.openStatement(s)
	}
	e.expected.rows++
	p, text := s.plan, e.packet.text
	switch {
	case s.verb == updateRow:
		if text, err = p.appendPairs(text, p.names, p.writable, e.values, ","); err == nil {
			text, err = p.appendMatch(append(text, " WHERE "...), e.old)
		}
	case s.verb <= replaceRows || s.listsKeys():
		columns, ending := p.writable, p.shardValue
		if s.verb > replaceRows {
			columns, ending = p.table.Key, ""
		}
		if !first {
			text = append(text, ',')
		}
		text, err = p.appendList(text, columns, e.values, ending)
	default:
		if !first {
			text = append(text, " OR "...)
		}
		text, err = p.appendMatch(text, e.values)
	}
	e.packet.text = text
	return err
}

func (e *encoder) openStatement(s shape) {
	p, out := s.plan, e.packet
	if e.fence != nil {
		out.text = e.fence(out.text, p.source)
		e.end(expectation{kind: fenceCheck, rows: 1})
	}
	e.set(s.cascades, s.lax)
	e.open, e.expected = s, expectation{plan: p}
	if s.checked {
		identifying := e.values
		if s.verb == updateRow {
			identifying = e.old
		}
		e.expected.kind, e.expected.keyStart = rowCheck, len(out.keys)
		out.keys = p.appendKeyImage(out.keys, identifying)
		e.expected.keyEnd = len(out.keys)
	}
	switch s.verb {
	case insertRows, guardedRows:
		out.text = append(out.text, p.insertHead...)
	case upsertRows:
		out.text = append(out.text, p.insertHead...)
		e.expected.weight = 2 // a row that is inserted, or left as it was, counts one
	case replaceRows:
		out.text = append(out.text, p.replaceHead...)
	case updateRow:
		out.text = append(out.text, p.updateHead...)
	case probeRows:
		out.text = s.appendKeyNames(append(out.text, p.probeHead...))
	case noteRows:
		out.text = s.appendKeyNames(append(out.text, p.noteHead()...))
	case deleteRows, deleteRowsInOrder:
		out.text = s.appendKeyNames(append(out.text, p.deleteHead...))
	}
}

func (s shape) appendKeyNames(dst []byte) []byte {
	if !s.listsKeys() {
		return dst
	}
	dst = append(dst, s.plan.ofShard...)
	separator := byte('(')
	for _, i := range s.plan.table.Key {
		dst = append(append(dst, separator), s.plan.operands[i]...)
		separator = ','
	}
	return append(dst, ")IN("...)
}

func (e *encoder) closeStatement() {
	s, out := e.open, e.packet
	switch s.verb {
	case 0:
		return
	case upsertRows, guardedRows:
		out.text = append(out.text, s.plan.tail(s.verb)...)
	case deleteRows, probeRows, noteRows:
		if s.listsKeys() {
			out.text = append(out.text, ')')
		}
	case deleteRowsInOrder:
		out.text = append(append(out.text, ")ORDER BY "...), s.plan.names[s.plan.table.Key[0]]...)
	}
	e.end(e.expected)
	e.open = shape{}
}
