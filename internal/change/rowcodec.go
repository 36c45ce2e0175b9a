package change

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/base/wire"
)

// A block's Data is a run of entries. Numbers are uvarints unless a width is given, and strings and
// images carry their length.
//
//	origin       tagOrigin  domain  server  file                    holds until the next origin
//	transaction  tagTxn  ts:8  micros:8  sequence:8  offset:8  serverID:4  thread:4
//	row          op|flags  number  offset  index  [before]  [after]
const (
	opMask      = 0x0f
	flagNoFK    = 0x10
	flagKeyOnly = 0x40
	flagPartial = 0x80
	tagOrigin   = 0x20
	tagTxn      = 0x21
	txnSize     = 40
	maxRowFrame = 1 + 5*binary.MaxVarintLen64
)

func sameOrigin(a, b *Txn) bool {
	return b != nil && a.Domain == b.Domain && a.File == b.File && a.Server == b.Server
}

// txnBound returns the most bytes that appendTxn adds.
func txnBound(txn, previous *Txn) int {
	if sameOrigin(txn, previous) {
		return 1 + txnSize
	}
	return 2 + txnSize + 3*binary.MaxVarintLen32 + len(txn.Domain) + len(txn.Server) + len(txn.File)
}

func appendTxn(dst []byte, txn, previous *Txn) []byte {
	if !sameOrigin(txn, previous) {
		dst = wire.AppendBytes(append(dst, tagOrigin), txn.Domain)
		dst = wire.AppendBytes(wire.AppendBytes(dst, txn.Server), txn.File)
	}
	le := binary.LittleEndian
	dst = le.AppendUint64(append(dst, tagTxn), uint64(txn.TS))
	dst = le.AppendUint64(dst, uint64(txn.Micros))
	dst = le.AppendUint64(le.AppendUint64(dst, txn.Sequence), txn.Offset)
	return le.AppendUint32(le.AppendUint32(dst, txn.ServerID), txn.Thread)
}

func appendRow(dst []byte, row *Row) []byte {
	tag := byte(row.Op)
	if row.NoForeignKeyChecks {
		tag |= flagNoFK
	}
	if row.KeyOnly {
		tag |= flagKeyOnly
	}
	if row.Partial {
		tag |= flagPartial
	}
	dst = binary.AppendUvarint(append(dst, tag), row.Number)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, row.Offset), uint64(row.Index))
	if row.Op == Update || row.Op == Delete {
		dst = wire.AppendBytes(dst, row.Before)
	}
	if row.Op != Delete {
		dst = wire.AppendBytes(dst, row.After)
	}
	return dst
}

// NewCopyBlock returns a block for AppendRead, with room for size bytes or one image of that size.
// The caller accounts for its memory.
func NewCopyBlock(table *Table, readMicros int64, size int) *Block {
	txn := Txn{Micros: readMicros}
	b := NewBlock(nil, size+txnBound(&txn, nil)+maxRowFrame)
	b.Table, b.Data = table, appendTxn(b.Data, &txn, nil)
	return b
}

// AppendRead adds a row that a copy found to a block that is not yet shared, if it has room.
func (b *Block) AppendRead(image Image) bool {
	if len(b.Data)+len(image)+maxRowFrame > cap(b.Data) {
		return false
	}
	b.Data = appendRow(b.Data, &Row{Op: Read, After: image})
	b.Rows++
	return true
}

// FirstTS returns the commit timestamp of the block's first change.
func (b *Block) FirstTS() Timestamp {
	r := wire.Reader{Rest: b.Data}
	if b.Event == nil && len(r.Rest) > 0 && r.Take(1)[0] == tagOrigin {
		_, _, _ = r.Bytes(), r.Bytes(), r.Bytes()
		if entry := r.Take(1 + txnSize); r.Err == nil && entry[0] == tagTxn {
			return Timestamp(binary.LittleEndian.Uint64(entry[1:]))
		}
	}
	return b.Span.End.TS
}

// Decoder turns blocks into rows. Its zero value is ready.
type Decoder struct {
	origin Txn   // the last strings seen, so that equal ones are not allocated again
	txns   []Txn // the slab that rows point into
}

// AppendRows adds the block's rows to dst.
func (d *Decoder) AppendRows(dst []Row, b *Block) ([]Row, error) {
	var txn *Txn
	for r := (wire.Reader{Rest: b.Data}); len(r.Rest) > 0; {
		tag := r.Take(1)[0]
		switch op := Op(tag & opMask); {
		case tag == tagOrigin:
			reuse(&d.origin.Domain, r.Bytes())
			reuse(&d.origin.Server, r.Bytes())
			reuse(&d.origin.File, r.Bytes())
		case tag == tagTxn:
			if fields := r.Take(txnSize); r.Err == nil {
				txn = d.decodeTxn(fields, b.Rows)
			}
		case txn == nil || tag&tagOrigin != 0 || op < Insert || op > Read:
			return dst, errors.New("damaged block: unknown entry")
		default:
			dst = append(dst, Row{Table: b.Table, Txn: txn, Op: op, NoForeignKeyChecks: tag&flagNoFK != 0})
			row := &dst[len(dst)-1]
			row.KeyOnly, row.Partial = tag&flagKeyOnly != 0, tag&flagPartial != 0
			row.Number, row.Offset, row.Index = r.Uvarint(), r.Uvarint(), uint32(r.Uvarint())
			if op == Update || op == Delete {
				row.Before = r.Bytes()
			}
			if op != Delete {
				row.After = r.Bytes()
			}
		}
		if r.Err != nil {
			return dst, fmt.Errorf("damaged block: %w", r.Err)
		}
	}
	return dst, nil
}

func (d *Decoder) decodeTxn(fields []byte, rows int) *Txn {
	if len(d.txns) == cap(d.txns) {
		d.txns = make([]Txn, 0, min(max(rows, 1), 256))
	}
	d.txns = append(d.txns, d.origin)
	txn, le := &d.txns[len(d.txns)-1], binary.LittleEndian
	txn.TS, txn.Micros = Timestamp(le.Uint64(fields)), int64(le.Uint64(fields[8:]))
	txn.Sequence, txn.Offset = le.Uint64(fields[16:]), le.Uint64(fields[24:])
	txn.ServerID, txn.Thread = le.Uint32(fields[32:]), le.Uint32(fields[36:])
	return txn
}

func reuse(last *string, text []byte) {
	if *last != string(text) {
		*last = string(text)
	}
}

// AppendBinary adds the span's stored form.
func (s *Span) AppendBinary(dst []byte) ([]byte, error) {
	for _, b := range [...]Boundary{s.From, s.To} {
		dst = wire.AppendBytes(binary.AppendUvarint(dst, uint64(b.TS)), b.Source)
	}
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(s.End.TS)), s.End.Row), nil
}

// UnmarshalBinary reads what AppendBinary wrote.
func (s *Span) UnmarshalBinary(data []byte) error {
	r := wire.Reader{Rest: data}
	for _, b := range [...]*Boundary{&s.From, &s.To} {
		b.TS, b.Source = Timestamp(r.Uvarint()), SourcePosition(r.Bytes())
	}
	s.End = Position{Timestamp(r.Uvarint()), r.Uvarint()}
	return r.Err
}
