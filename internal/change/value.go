package change

import "encoding/binary"

// Type is a column's type. It fixes the bytes of a value, which are the same from a copy and from the
// stream, so that stored values can be compared with bytes.Equal (JSON apart: see [TypedJSON]).
type Type string

// Whole numbers are decimal text without padding or plus sign.
const (
	TinyInt   Type = "tinyint"
	SmallInt  Type = "smallint"
	MediumInt Type = "mediumint"
	Int       Type = "int"
	BigInt    Type = "bigint"
	Year      Type = "year" // 0, or 1901 to 2155
	Bit       Type = "bit"  // the bits as an unsigned number
	Enum      Type = "enum" // the member's place, from 1; 0 is the empty error value
	Set       Type = "set"  // the members' bits as an unsigned number
)

// Fractions.
const (
	Decimal Type = "decimal" // text such as -0.50, with exactly Scale digits after the point
	Float   Type = "float"   // 4 bytes, IEEE 754, little-endian
	Double  Type = "double"  // 8 bytes, likewise
)

// Times are text, with exactly Scale digits after the seconds. Dates may be zero, partly zero or impossible.
const (
	Date     Type = "date"      // 2006-01-02
	DateTime Type = "datetime"  // 2006-01-02 15:04:05
	Instant  Type = "timestamp" // likewise, in UTC
	Time     Type = "time"      // 15:04:05 or -838:59:59
)

// Strings are their stored bytes, in the column's own character set.
const (
	Char      Type = "char" // without trailing spaces
	VarChar   Type = "varchar"
	Text      Type = "text"
	Binary    Type = "binary" // padded with zero bytes to Length
	VarBinary Type = "varbinary"
	Blob      Type = "blob"
	Geometry  Type = "geometry" // a little-endian SRID of 4 bytes, then WKB
	Vector    Type = "vector"   // little-endian float32s
	JSON      Type = "json"     // UTF-8 text as MySQL prints it, unless it begins with TypedJSON
)

// MariaDB's own types are their text, as it prints them.
const (
	UUID  Type = "uuid"  // 123e4567-e89b-12d3-a456-426614174000
	Inet4 Type = "inet4" // 192.0.2.1
	Inet6 Type = "inet6" // 2001:db8::1
)

// TypedJSON begins a JSON value that its text would not rebuild, because it holds decimals, dates or other
// SQL types. MySQL's binary form of the document follows.
const TypedJSON = 0x00

// Image is the values of one row, one for each column of its table: a uvarint that is 0 for NULL and
// else the length plus one, then the bytes. See also [Unchanged].
type Image []byte

// AppendValue adds a value that is not NULL.
func (im Image) AppendValue(value []byte) Image {
	return append(binary.AppendUvarint(im, uint64(len(value))+1), value...)
}

// AppendNull adds a NULL.
func (im Image) AppendNull() Image { return append(im, 0) }

// Next returns the first value, nil only for NULL, and the rest. Past the end it returns NULLs.
func (im Image) Next() (value []byte, rest Image) {
	if len(im) == 0 {
		return nil, nil
	}
	length, width := uint64(im[0]), 1
	if length >= 0x80 {
		if length, width = binary.Uvarint(im); length == 0 && width == len(unchangedMark) {
			return Unchanged, im[width:]
		}
	}
	if length == 0 || length-1 > uint64(len(im)-width) {
		return nil, im[1:]
	}
	end := width + int(length-1)
	return im[width:end:end], im[end:]
}

// Values appends all values to dst, which callers reuse from row to row.
func (im Image) Values(dst [][]byte) [][]byte {
	for len(im) > 0 {
		var value []byte
		value, im = im.Next()
		dst = append(dst, value)
	}
	return dst
}

// Project appends to dst the values of the given columns, in the order given.
func (im Image) Project(dst Image, columns []int) Image {
	rest, at := im, 0
	for _, column := range columns {
		if column < at {
			rest, at = im, 0
		}
		var value []byte
		for ; at <= column; at++ {
			value, rest = rest.Next()
		}
		dst = dst.Append(value)
	}
	return dst
}
