package postgres

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
)

// maxHeldBytes is how much of a segment is held back, in case a later row of it shows that DDL must go first.
const maxHeldBytes = 256 << 10

var errReadAgain = errors.New("the transaction must be read again")

// segment is a run of a transaction's changes in which each table has one shape. As a rule it is the whole
// transaction. A TRUNCATE has one to itself.
//
// Its parts are, for each table in the order of their first changes, the steps that bring the definition to that
// shape, and then all rows. So a transaction stays whole although it is the first to show that a table was altered.
type segment struct {
	number    uint64 // within the transaction
	serial    uint64 // within the connection
	state     segmentState
	relations []*relation
	held      []heldChange
	heldBytes []byte
}

type segmentState int

const (
	holding  segmentState = iota
	passing               // the handler's transaction is open
	skipping              // the reader is past its rows
	scouting              // its rows were taken back for DDL, so it only looks for more, and is read again
)

type heldChange struct {
	relation *relation
	at       lsn
	end      int // in heldBytes
}

// The steps of one table.
const (
	renameStep = iota + 1
	faultStep
	alterStep
	truncateStep
	steps = truncateStep
)

func (s *segment) start(number uint64) {
	*s = segment{number: number, serial: s.serial + 1, relations: s.relations[:0], held: s.held[:0], heldBytes: s.heldBytes[:0]}
}

// step returns the Sequence of a step of the segment's i-th table.
func (s *segment) step(i, step int) uint64 { return s.number<<32 | uint64(steps*i+step) }

// rows returns the Sequence of its rows.
func (s *segment) rows() uint64 {
	if s.number == 0 {
		return 0
	}
	return s.number<<32 | firstRows
}

// describe takes a relation. The server sends it again whenever it has lost track, which must not cut a segment.
func (r *reader) describe(m *pglogrepl.RelationMessage) error {
	rel, old := newRelation(m), r.relations[m.RelationID]
	r.described = append(r.described, rel.oid)
	if old != nil && old.equal(rel) {
		return nil
	}
	r.relations[rel.oid] = rel
	if old == nil {
		return nil
	}
	if rel.traces, rel.lean = old.traces, old.lean; old.segment != r.segment.serial {
		return nil
	}
	return r.cutSegment()
}

func (r *reader) relationOf(oid uint32) (*relation, error) {
	rel := r.relations[oid]
	if rel == nil || !r.inTxn {
		return nil, fmt.Errorf("%w: a change to table number %d, which it has not described", errMalformed, oid)
	}
	return rel, nil
}

func (r *reader) change(message []byte, at lsn) error {
	if len(message) < rowHeader {
		return errMalformed
	}
	rel, err := r.relationOf(binary.BigEndian.Uint32(message[1:]))
	if err != nil {
		return err
	}
	if r.notePartitions(rel); rel.truncatedIn == r.txn.Thread {
		rel.refilledIn = r.txn.Thread
	}
	s := &r.segment
	if rel.segment != s.serial {
		if err := r.join(rel); err != nil {
			return err
		}
	}
	if s.state == holding && len(s.heldBytes)+len(message) > maxHeldBytes {
		if err := r.openRows(); err != nil {
			return err
		}
	}
	switch s.state {
	case holding:
		s.heldBytes = append(s.heldBytes, message...)
		s.held = append(s.held, heldChange{rel, at, len(s.heldBytes)})
	case passing:
		return r.row(rel, message, at)
	}
	return nil
}

// notePartitions relies on a partition being described, beside its root, before its first change.
func (r *reader) notePartitions(root *relation) {
	surveyor := &r.driver.surveyor
	for _, oid := range r.described {
		partition := r.relations[oid]
		if oid == root.oid || partition == nil {
			continue
		}
		if root.partitions == nil {
			root.partitions, root.lean = map[uint32]bool{}, map[uint32]bool{}
		}
		if !root.partitions[oid] {
			root.partitions[oid] = true
			surveyor.surprise(&surveyor.suspects, root.oid)
		}
		r.attached[oid] = true
		if partition.identity != pgtypes.IdentityFull {
			root.lean[oid] = true
		} else if root.segment != r.segment.serial { // else earlier rows may be held
			delete(root.lean, oid)
		}
		delete(r.relations, oid)
	}
	r.described = r.described[:0]
}

// join adds a table to the segment.
func (r *reader) join(rel *relation) error {
	s := &r.segment
	if rel.segment == 0 && slices.ContainsFunc(s.relations, func(other *relation) bool { return other.name == rel.name }) {
		if err := r.cutSegment(); err != nil {
			return err
		}
	}
	rel.segment, s.relations = s.serial, append(s.relations, rel)
	if s.state != passing || r.bind(rel) {
		return nil
	}
	if last := r.partOf(s.step(len(s.relations)-1, alterStep)); r.at.Includes(&last) {
		return nil // too late, so its rows get a fault
	}
	s.state = scouting
	return r.handler.Abort()
}

func (r *reader) bind(rel *relation) bool {
	first := !rel.bound
	fits := rel.bind(r.handler)
	if first && fits && rel.table == nil {
		r.doubt(rel.name)
	}
	return fits
}

// openRows settles the definitions, and hands on the rows that were held.
func (r *reader) openRows() error {
	s := &r.segment
	txn := r.partOf(s.rows())
	if r.at.Includes(&txn) {
		s.state = skipping
		return nil
	}
	if slices.ContainsFunc(s.relations, func(rel *relation) bool { return !rel.bound }) {
		if err := r.settle(false); err != nil {
			return err
		}
	}
	if err := r.handler.Begin(&txn); err != nil {
		return err
	}
	if !r.bindAll() { // a bulletin or a checkpoint has brought another definition
		if err := errors.Join(r.handler.Abort(), r.settle(false)); err != nil {
			return err
		}
		if err := r.handler.Begin(&txn); err != nil {
			return err
		}
		r.bindAll()
	}
	s.state = passing
	start := 0
	for _, held := range s.held {
		if err := r.row(held.relation, s.heldBytes[start:held.end], held.at); err != nil {
			return err
		}
		start = held.end
	}
	return nil
}

func (r *reader) bindAll() bool {
	all := true
	for _, rel := range r.segment.relations {
		all = r.bind(rel) && all
	}
	return all
}

// settle goes through the steps of each table.
func (r *reader) settle(truncated bool) error {
	s := &r.segment
	for i, rel := range s.relations {
		err := r.part(s.step(i, renameStep), func() (bool, error) {
			table := findTable(r.handler, rel.name, rel.oid)
			if table == nil || table.Name == rel.name {
				return false, nil
			}
			r.driver.surveyor.surprise(&r.driver.surveyor.moved, rel.oid)
			return r.emit(renameTables([]rename{{table, rel.name}}))
		})
		if err == nil {
			err = r.alter(s.step(i, faultStep), rel.name, rel.oid, func(before *change.Table) (*change.DDL, error) { return r.reshape(before, rel) })
		}
		if err == nil && truncated {
			err = r.part(s.step(i, truncateStep), func() (bool, error) {
				if table := r.handler.Table(rel.name); oidOf(table) == rel.oid {
					return r.emit(truncateTable(table, r.txn.Thread))
				}
				return false, nil
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finishSegment leaves the transaction of its rows open.
func (r *reader) finishSegment() error {
	switch s := &r.segment; {
	case s.state == holding && len(s.relations) > 0:
		return r.openRows()
	case s.state == scouting:
		last := r.partOf(s.step(len(s.relations)-1, truncateStep))
		if err := r.settle(false); err != nil {
			return err
		}
		if err := r.advance(pointAfter(&last), false); err != nil {
			return err
		}
		return errReadAgain
	}
	return nil
}

func (r *reader) cutSegment() error {
	s := &r.segment
	if err := r.finishSegment(); err != nil {
		return err
	}
	if txn := r.partOf(s.rows()); s.state == passing {
		if err := r.advance(pointAfter(&txn), true); err != nil {
			return err
		}
	}
	s.start(s.number + 1)
	return nil
}

func (r *reader) truncate(oids []uint32) error {
	r.described = r.described[:0]
	if err := r.cutSegment(); err != nil {
		return err
	}
	s := &r.segment
	for _, oid := range oids {
		rel, err := r.relationOf(oid)
		if err != nil {
			return err
		}
		rel.truncatedIn, s.relations = r.txn.Thread, append(s.relations, rel)
	}
	if err := r.settle(true); err != nil {
		return err
	}
	s.start(s.number + 1)
	return nil
}
