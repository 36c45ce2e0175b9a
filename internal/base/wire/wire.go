// Package wire reads and writes the fields of our own binary formats.
package wire

import (
	"encoding/binary"
	"errors"
)

var errShort = errors.New("the data ends inside a field")

// AppendBytes adds a field that carries its length.
func AppendBytes[T ~string | ~[]byte](dst []byte, field T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// Reader takes fields off the front of Rest. After the first short one all are zero, and Err is set.
type Reader struct {
	Rest []byte
	Err  error
}

// Uvarint reads a number of varying width.
func (r *Reader) Uvarint() uint64 {
	value, width := binary.Uvarint(r.Rest)
	if width <= 0 {
		r.Rest, r.Err = nil, errShort
		return 0
	}
	r.Rest = r.Rest[width:]
	return value
}

// Take reads n bytes, without copying them.
func (r *Reader) Take(n uint64) []byte {
	if n > uint64(len(r.Rest)) {
		r.Rest, r.Err = nil, errShort
		return nil
	}
	field := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return field
}

// Bytes reads what AppendBytes wrote, without copying it.
func (r *Reader) Bytes() []byte { return r.Take(r.Uvarint()) }
