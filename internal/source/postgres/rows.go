package postgres

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A change is its kind, the table's OID, and one or two tuples. A tuple is a tag, a count of 2 bytes, and for each
// column 'n' (NULL), 'u' (unchanged, and stored out of line) or 't', a length of 4 bytes and the text.
const (
	rowHeader = 5
	newTuple  = 'N'
	keyTuple  = 'K'
	oldTuple  = 'O'
)

var (
	errNoIdentity = errors.New("the log does not say which row was changed; give the table a primary key or REPLICA IDENTITY FULL, and run `tailrace resync`")
	errLateShape  = errors.New("the table was altered in this transaction while its definition was being read; run `tailrace resync`")
)

// images is the memory in which a change is decoded.
type images struct {
	old, current  [][]byte
	before, after change.Image
	row           change.Row
}

// row hands on a change. One that cannot be carried gives its table a fault, once a segment.
func (r *reader) row(rel *relation, message []byte, at lsn) error {
	if rel.bound && rel.table == nil || rel.faulted == r.segment.serial {
		return nil
	}
	if len(message) > linkBuffer {
		size := int64(len(message))
		r.driver.account.Force(size)
		defer r.driver.account.Release(size)
		defer func() { r.images = images{} }()
	}
	name, err := rel.name, errLateShape
	if rel.bound {
		err = r.images.decode(rel, message)
	} else if table := findTable(r.handler, rel.name, rel.oid); table != nil {
		name = table.Name
	}
	if err != nil {
		rel.faulted = r.segment.serial
		return r.handler.Fault([]change.Name{name}, err)
	}
	if rel.labels != nil && r.images.row.Op != change.Delete {
		rel.noteLabels(r.images.current)
	}
	r.images.row.Offset = uint64(at)
	return r.handler.Row(&r.images.row)
}

func (m *images) decode(rel *relation, message []byte) (err error) {
	m.row = change.Row{Table: rel.table, Op: change.Update}
	row, rest := &m.row, message[rowHeader:]
	var oldTag byte
	if len(rest) > 0 && (rest[0] == keyTuple || rest[0] == oldTuple) {
		oldTag = rest[0]
		if m.old, rest, err = splitTuple(m.old, rest[1:], len(rel.columns)); err != nil {
			return err
		}
	}
	if message[0] == 'D' {
		row.Op = change.Delete
	} else if len(rest) == 0 || rest[0] != newTuple {
		return errMalformed
	} else if m.current, _, err = splitTuple(m.current, rest[1:], len(rel.columns)); err != nil {
		return err
	}
	if message[0] == 'I' {
		row.Op = change.Insert
	} else if err := m.decodeBefore(rel, oldTag); err != nil || row.Op == change.Delete {
		return err
	}

	m.after = m.after[:0]
	for i, text := range m.current {
		// What is stored out of line is never NULL, so a NULL in the old tuple only means that it is not there.
		if change.IsUnchanged(text) && oldTag != 0 && m.old[i] != nil {
			text = m.old[i]
		}
		if !change.IsUnchanged(text) {
			if m.after, err = rel.codec.Append(m.after, i, text); err != nil {
				return err
			}
			continue
		}
		if row.Op == change.Insert || rel.inKey[i] || len(rel.table.Key) == 0 {
			return fmt.Errorf("the log lacks the value of the column %q; set REPLICA IDENTITY FULL, and run `tailrace resync`", rel.columns[i].Name)
		}
		m.after, row.Partial = m.after.Append(text), true
	}
	row.After = m.after
	return nil
}

// decodeBefore takes the key from the new tuple if there is no old one, which means that it has not changed.
func (m *images) decodeBefore(rel *relation, oldTag byte) (err error) {
	texts, keyless := m.old, len(rel.table.Key) == 0
	if oldTag == 0 {
		texts = m.current
	}
	if keyless && oldTag != oldTuple || oldTag == 0 && m.row.Op == change.Delete {
		return errNoIdentity
	}
	// The tag is the root's, and a partition may log less.
	m.row.KeyOnly = oldTag != oldTuple || len(rel.lean) > 0 && !keyless && rel.hasOnlyKey(texts)
	m.before = m.before[:0]
	for i, text := range texts {
		switch {
		case m.row.KeyOnly && !rel.inKey[i]:
			text = nil
		case change.IsUnchanged(text) || text == nil && rel.inKey[i]:
			return errNoIdentity
		}
		if m.before, err = rel.codec.Append(m.before, i, text); err != nil {
			return err
		}
	}
	m.row.Before = m.before
	return nil
}

func (rel *relation) hasOnlyKey(texts [][]byte) bool {
	for i, text := range texts {
		if text != nil && !rel.inKey[i] {
			return false
		}
	}
	return len(texts) > len(rel.table.Key)
}

// splitTuple returns a tuple's texts in dst's memory, and what follows it.
func splitTuple(dst [][]byte, data []byte, columns int) (texts [][]byte, rest []byte, err error) {
	if len(data) < 2 || int(binary.BigEndian.Uint16(data)) != columns {
		return dst, nil, errMalformed
	}
	texts, rest = dst[:0], data[2:]
	for range columns {
		switch {
		case len(rest) >= 1 && rest[0] == 'n':
			texts, rest = append(texts, nil), rest[1:]
		case len(rest) >= 1 && rest[0] == 'u':
			texts, rest = append(texts, change.Unchanged), rest[1:]
		case len(rest) >= 5 && rest[0] == 't' && uint64(binary.BigEndian.Uint32(rest[1:])) <= uint64(len(rest)-5):
			end := 5 + int(binary.BigEndian.Uint32(rest[1:]))
			texts, rest = append(texts, rest[5:end]), rest[end:]
		default:
			return texts, nil, errMalformed
		}
	}
	return texts, rest, nil
}
