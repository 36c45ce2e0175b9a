package binlog

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zlib"

	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// This file gives MariaDB's transactions the shapes of MySQL's, so that one reader serves both.

// The flags of MariaDB's GTID event.
const (
	gtidStandalone  = 1 << 0
	gtidHasCommitID = 1 << 1
	gtidPreparedXA  = 1 << 6
)

const (
	firstCompressedEvent EventType = 165
	// maxDeflateRatio bounds what a damaged length can make us allocate.
	maxDeflateRatio = 1032
	// emptyQuerySize is that of a query event's body without status, database and statement.
	emptyQuerySize = 14
)

// plainTypes has, from firstCompressedEvent on, what each compressed event stands for.
var plainTypes = [...]EventType{
	QueryEvent, WriteRowsV1Event, UpdateRowsV1Event, DeleteRowsV1Event, WriteRowsEvent, UpdateRowsEvent, DeleteRowsEvent,
}

func (t EventType) compressed() bool {
	return t >= firstCompressedEvent && int(t-firstCompressedEvent) < len(plainTypes)
}

// appendOpening appends the body of the BEGIN or XA START that a GTID event implies, if it implies one.
func appendOpening(dst, gtid []byte) ([]byte, error) {
	cursor := mysqlwire.Cursor{Rest: gtid}
	cursor.Bytes(8 + 4) // sequence number and domain
	flags := cursor.Uint(1)
	if flags&gtidHasCommitID != 0 {
		cursor.Bytes(8)
	}
	switch {
	case flags&gtidPreparedXA != 0:
		format, globalSize, branchSize := int32(cursor.Uint(4)), cursor.Uint(1), cursor.Uint(1)
		dst = append(dst, make([]byte, emptyQuerySize)...)
		dst = fmt.Appendf(dst, "XA START X'%x',X'%x',%d", cursor.Bytes(globalSize), cursor.Bytes(branchSize), format)
	case flags&gtidStandalone == 0:
		dst = append(append(dst, make([]byte, emptyQuerySize)...), "BEGIN"...)
	}
	if cursor.Short {
		return nil, ErrMalformed
	}
	return dst, nil
}

// inflateEvent turns a compressed event into a plain one, whose body lies in the buffer.
func inflateEvent(event *Event, buffer *mysqlwire.Buffer, inflater *inflater) (err error) {
	event.Type = plainTypes[event.Type-firstCompressedEvent]
	var packed []byte
	if event.Type == QueryEvent {
		var query Query
		err = query.Parse(event)
		packed = query.Statement
	} else {
		var rows Rows
		err = rows.Parse(event)
		packed = rows.images
	}
	if err != nil {
		return err
	}
	body, err := inflater.append(append(buffer.Bytes[:0], event.Body[:len(event.Body)-len(packed)]...), packed)
	if err != nil {
		return err
	}
	buffer.Set(body)
	event.Body = body
	return nil
}

// inflater reads what MariaDB compresses, in events and in columns. It keeps its decoders for reuse.
type inflater struct {
	source        bytes.Reader
	wrapped, bare io.ReadCloser
}

// append takes a header byte, the inflated size in as many bytes as that says, and the deflated data.
func (f *inflater) append(dst, packed []byte) ([]byte, error) {
	const methodMask, methodZlib, withoutWrapper, widthMask = 0xf0, 0x80, 0x08, 0x07
	cursor := mysqlwire.Cursor{Rest: packed}
	header := cursor.Uint(1)
	size := mysqlwire.BigEndian(cursor.Bytes(header & widthMask))
	if cursor.Short || header&methodMask != methodZlib || size > min(maxEventSize, maxDeflateRatio*uint64(len(packed))) {
		return dst, ErrMalformed
	}
	f.source.Reset(cursor.Rest)
	defer f.source.Reset(nil)
	reader, err := f.open(header&withoutWrapper != 0)
	start := len(dst)
	if err == nil {
		dst = slices.Grow(dst, int(size))[:start+int(size)]
		err = readFull(reader, dst[start:])
	}
	if err == nil {
		err = expectEnd(reader)
	}
	if err != nil {
		return dst[:start], fmt.Errorf("inflate: %w", cutShort(err))
	}
	return dst, nil
}

func (f *inflater) open(bare bool) (reader io.Reader, err error) {
	if bare {
		if decoder, ok := f.bare.(flate.Resetter); ok {
			return f.bare, decoder.Reset(&f.source, nil)
		}
		f.bare = flate.NewReader(&f.source)
		return f.bare, nil
	}
	if decoder, ok := f.wrapped.(zlib.Resetter); ok {
		return f.wrapped, decoder.Reset(&f.source, nil)
	}
	f.wrapped, err = zlib.NewReader(&f.source)
	return f.wrapped, err
}
