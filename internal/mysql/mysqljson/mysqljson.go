// Package mysqljson turns MySQL's binary JSON into [change.JSON] values, and those into text and SQL.
//
// A binary document is a type byte and a value. Numbers are little-endian. A word has 2 bytes in a small
// container and 4 in a large one, and offsets count from the container's first byte.
//
//	array        count:word size:word value-entry... values
//	object       count:word size:word key-entry... value-entry... keys values
//	key-entry    offset:word length:2
//	value-entry  type:1 offset:word, or the value itself if it is a literal or an integer that fits
//	string       length:uvarint bytes
//	opaque       sql-type:1 length:uvarint bytes
//
// Every function may use the spare capacity of dst as scratch space, and on error returns dst as it was.
package mysqljson

import (
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// maxDepth is the server's limit on nested containers.
const maxDepth = 100

var (
	errDamaged = errors.New("damaged binary JSON")
	errNotJSON = errors.New("malformed JSON text")
	errTooDeep = errors.New("JSON is nested more than 100 deep")
)

// AppendValue appends the [change.JSON] value of a binary document from a row event, where empty means null.
// That is the text that the server prints, unless [AppendSQL] could not get the inner types back from it.
func AppendValue(dst, binary []byte) ([]byte, error) {
	root, typed, err := inspectDocument(binary)
	switch {
	case err != nil:
		return dst, err
	case typed:
		return append(append(dst, change.TypedJSON), binary...), nil
	}
	out, err := appendText(dst, root)
	return orUnchanged(dst, out, err)
}

// AppendText appends the text that the server prints for a [change.JSON] value.
func AppendText(dst, value []byte) ([]byte, error) {
	if len(value) == 0 {
		return dst, errNotJSON
	}
	if value[0] != change.TypedJSON {
		return append(dst, value...), nil
	}
	root, _, err := inspectDocument(value[1:])
	if err != nil {
		return dst, err
	}
	out, err := appendText(dst, root)
	return orUnchanged(dst, out, err)
}

// AppendSQL appends an expression of type JSON that rebuilds a [change.JSON] value: a typed one with its inner
// types, and text so that the server prints the same text again. It needs a utf8mb4 connection in UTC, with
// backslash escapes and ALLOW_INVALID_DATES.
func AppendSQL(dst, value []byte) ([]byte, error) {
	if len(value) == 0 || value[0] != change.TypedJSON {
		out, err := appendTextSQL(dst, value)
		return orUnchanged(dst, out, err)
	}
	root, _, err := inspectDocument(value[1:])
	if err != nil {
		return dst, err
	}
	out, err := appendTypedSQL(dst, root)
	return orUnchanged(dst, out, err)
}

func orUnchanged(dst, out []byte, err error) ([]byte, error) {
	if err != nil {
		return dst, err
	}
	return out, nil
}

// dropScratch removes dst[start:end], from which what follows it was built.
func dropScratch(dst []byte, start, end int) []byte { return append(dst[:start], dst[end:]...) }
