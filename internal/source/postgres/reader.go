package postgres

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/jackc/pglogrepl"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// reader passes one connection's messages to a handler.
type reader struct {
	ctx     context.Context
	driver  *driver
	handler source.Handler

	at       point         // all before it has been handed on
	reached  atomic.Uint64 // its LSN
	promised bool          // the last Commit said that more would follow

	relations map[uint32]*relation
	described []uint32        // the relations that were sent since the last change
	attached  map[uint32]bool // the tables that were written as partitions since their own last bulletins

	txn      change.Txn // with the Sequence 0
	inTxn    bool
	bulletin *bulletin
	segment  segment
	images   images
}

func newReader(ctx context.Context, d *driver, from point, handler source.Handler) *reader {
	r := &reader{ctx: ctx, driver: d, handler: handler, at: from, relations: map[uint32]*relation{}, attached: map[uint32]bool{}}
	r.reached.Store(uint64(from.lsn))
	return r
}

func (r *reader) run(link *link) error {
	for {
		if r.promised && !r.inTxn && !link.more() {
			if err := r.advance(r.at, false); err != nil {
				return err
			}
		}
		message, at, err := link.next()
		switch {
		case err != nil:
			return fmt.Errorf("read the WAL: %w", err)
		case message != nil:
			err = r.handle(message, at, link.more())
		case !r.inTxn:
			err = r.advance(point{system: r.at.system, lsn: at}, link.more())
		}
		if err != nil {
			return err
		}
	}
}

// advance ends the handler's transaction, if one is open. An earlier point counts as a heartbeat.
func (r *reader) advance(to point, more bool) error {
	if to.Contains(r.at) {
		r.at = to
		r.reached.Store(uint64(to.lsn))
	}
	r.promised = more
	return r.handler.Commit(r.at, more)
}

func (r *reader) handle(message []byte, at lsn, more bool) error {
	switch pglogrepl.MessageType(message[0]) {
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
		return r.change(message, at)
	case pglogrepl.MessageTypeOrigin, pglogrepl.MessageTypeType:
		return nil
	}
	parsed, err := parseMessage(message)
	if err != nil {
		return fmt.Errorf("%w at %s: %w", errMalformed, at, err)
	}
	switch m := parsed.(type) {
	case *pglogrepl.BeginMessage:
		return r.begin(m)
	case *pglogrepl.RelationMessage:
		return r.describe(m)
	case *pglogrepl.TruncateMessage:
		return r.truncate(m.RelationIDs)
	case *pglogrepl.LogicalDecodingMessage:
		if m.Transactional && m.Prefix == r.driver.messagePrefix() && len(m.Content) > 0 {
			r.bulletin, err = r.driver.decodeBulletin(m.Content, at)
		}
		return err
	case *pglogrepl.CommitMessage:
		return r.commit(m.TransactionEndLSN, more)
	}
	return fmt.Errorf("%w at %s, of kind %q", errMalformed, at, message[0])
}

func (r *reader) begin(m *pglogrepl.BeginMessage) error {
	r.txn = change.Txn{Server: r.at.system, Offset: uint64(m.FinalLSN), Micros: m.CommitTime.UnixMicro(), Thread: m.Xid}
	r.inTxn, r.bulletin = true, nil
	r.segment.start(0)
	if r.driver.commits.add(m.Xid, m.FinalLSN) {
		return r.driver.dropVisibleCommits(r.ctx)
	}
	return nil
}

func (r *reader) commit(end lsn, more bool) error {
	var err error
	if r.segment.number > 0 || len(r.segment.relations) > 0 {
		err = r.finishSegment()
	} else if r.bulletin != nil { // ours come alone
		err = r.applyBulletin(r.bulletin)
	}
	if err != nil {
		return err
	}
	r.inTxn = false
	return r.advance(point{system: r.at.system, lsn: end}, more)
}

func (r *reader) partOf(sequence uint64) change.Txn {
	txn := r.txn
	txn.Sequence = sequence
	return txn
}

// part gives work a transaction of its own, unless the reader is past that. work reports whether it added an event.
func (r *reader) part(sequence uint64, work func() (bool, error)) error {
	txn := r.partOf(sequence)
	if r.at.Includes(&txn) {
		return nil
	}
	if err := r.handler.Begin(&txn); err != nil {
		return err
	}
	switch added, err := work(); {
	case err != nil:
		return err
	case !added:
		return r.handler.Abort()
	}
	return r.advance(pointAfter(&txn), true)
}

// doubt says that a table which is not tracked may have changed.
func (r *reader) doubt(name change.Name) {
	if doubter, ok := r.handler.(source.Doubter); ok {
		doubter.Doubt(name)
	}
}
