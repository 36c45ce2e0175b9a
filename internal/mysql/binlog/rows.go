package binlog

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

const (
	rowsEndStatement       = 1 << 0
	rowsNoForeignKeyChecks = 1 << 1
	rowsCascadesLogged     = 1 << 4 // from MySQL 9.6 on, unless innodb_native_foreign_keys is set
	optionPartialJSON      = 1 << 0
)

// ErrReducedImage reports rows that were logged without some of their columns.
var ErrReducedImage = errors.New("rows were logged without all their columns")

// Rows is an event that changes rows of one table.
type Rows struct {
	TableID uint64
	Op      change.Op

	flags   uint64
	partial bool // after-images may hold edits of JSON documents
	reduced bool
	columns uint64
	images  []byte // not yet decoded
}

// Parse reads an event that HoldsRows, up to its first row.
func (r *Rows) Parse(event *Event) error {
	cursor := mysqlwire.Cursor{Rest: event.Body}
	r.TableID = cursor.Uint(tableIDSize)
	r.flags = cursor.Uint(2)
	if event.Type >= WriteRowsEvent {
		cursor.Bytes(cursor.Uint(2) - 2) // extra data, whose size counts itself
	}
	switch event.Type {
	case WriteRowsEvent, WriteRowsV1Event:
		r.Op = change.Insert
	case DeleteRowsEvent, DeleteRowsV1Event:
		r.Op = change.Delete
	default:
		r.Op = change.Update
	}
	r.partial = event.Type == PartialUpdateRowsEvent
	r.columns = cursor.Packed()
	r.reduced = !takeFullBitmap(&cursor, r.columns)
	if r.Op == change.Update && !takeFullBitmap(&cursor, r.columns) {
		r.reduced = true
	}
	r.images = cursor.Rest
	if cursor.Short {
		return ErrMalformed
	}
	return nil
}

func takeFullBitmap(cursor *mysqlwire.Cursor, bits uint64) bool {
	full := true
	for _, b := range cursor.Bytes(bits / 8) {
		full = full && b == 0xff
	}
	if mask := uint64(1)<<(bits%8) - 1; mask != 0 && cursor.Uint(1)&mask != mask {
		return false
	}
	return full
}

// More reports whether a row remains to be decoded. A reduced row may have no bytes, and always does remain.
func (r *Rows) More() bool { return len(r.images) > 0 || r.reduced }

// EndsStatement reports whether the table maps before the event are no longer needed after it.
func (r *Rows) EndsStatement() bool { return r.flags&rowsEndStatement != 0 }

// NoHiddenCascades reports whether the rows changed no children behind the log's back: either the writer had
// foreign key checks off, or the children's changes are logged as rows of their own.
func (r *Rows) NoHiddenCascades() bool {
	return r.flags&(rowsNoForeignKeyChecks|rowsCascadesLogged) != 0
}

// Decoder turns one table's logged rows into images. It serves one goroutine.
type Decoder struct {
	columns   []columnDecoder
	hashes    int // MariaDB's hidden columns for long unique keys, which follow the others and are left out
	inflater  inflater
	documents [][]byte // the JSON values of the image being decoded, or of the one before, to which edits apply
}

// Next decodes one row, and appends the images that its operation has to before and after.
func (d *Decoder) Next(rows *Rows, before, after change.Image) (_, _ change.Image, err error) {
	if rows.reduced {
		return before, after, ErrReducedImage
	}
	if rows.columns != uint64(len(d.columns)+d.hashes) {
		return before, after, ErrMalformed
	}
	cursor := mysqlwire.Cursor{Rest: rows.images}
	if rows.Op != change.Insert {
		before, err = d.appendImage(before, &cursor, nil)
	}
	if rows.Op != change.Delete && err == nil {
		var edited []byte
		if rows.partial && cursor.Packed()&optionPartialJSON != 0 {
			edited = cursor.Bytes(bitmapSize(len(d.documents)))
		}
		after, err = d.appendImage(after, &cursor, edited)
	}
	clear(d.documents) // they would keep a long event in memory
	rows.images = cursor.Rest
	return before, after, err
}

// appendImage decodes one image. edited has a bit for each JSON column, set if its value is a list of edits.
func (d *Decoder) appendImage(image change.Image, cursor *mysqlwire.Cursor, edited []byte) (change.Image, error) {
	nulls := cursor.Bytes(bitmapSize(len(d.columns) + d.hashes))
	if cursor.Short {
		return image, ErrMalformed
	}
	for i := range d.columns {
		column := &d.columns[i]
		if bitIsSet(nulls, i) {
			image = image.AppendNull()
			continue
		}
		stored := cursor.Bytes(uint64(column.width))
		if column.form >= formString {
			stored = cursor.Bytes(mysqlwire.LittleEndian(stored))
		}
		if cursor.Short {
			return image, ErrMalformed
		}
		switch column.form {
		case formString, formFixed:
			image = image.AppendValue(stored)
		case formPadded:
			padding := max(column.size-len(stored), 0)
			image = append(binary.AppendUvarint(image, uint64(len(stored)+padding)+1), stored...)
			image = append(image, make([]byte, padding)...)
		case formJSON:
			var err error
			if image, err = d.appendDocument(image, column.document, stored, edited); err != nil {
				return image, fmt.Errorf("JSON in column %d: %w", i+1, err)
			}
		case formCompressed:
			var err error
			if image, err = d.appendCompressed(image, stored); err != nil {
				return image, fmt.Errorf("compressed column %d: %w", i+1, err)
			}
		default:
			start := len(image)
			image = column.appendText(append(image, 0), stored)
			image[start] = byte(len(image) - start) // valid keeps such text under 127 bytes
		}
	}
	for i := range d.hashes {
		if !bitIsSet(nulls, len(d.columns)+i) {
			cursor.Bytes(8)
		}
	}
	if cursor.Short {
		return image, ErrMalformed
	}
	return image, nil
}

func (d *Decoder) appendDocument(image change.Image, document int, stored, edited []byte) (change.Image, error) {
	var extended []byte
	var err error
	if len(edited) > 0 && bitIsSet(edited, document) {
		extended, err = mysqljson.AppendPatched(image, d.documents[document], stored)
	} else {
		d.documents[document] = stored
		extended, err = mysqljson.AppendValue(image, stored)
	}
	if err != nil {
		return image, err
	}
	return insertLength(extended, len(image)), nil
}
