package pgtypes

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var errMalformed = errors.New("the server printed it in an unknown form")

// converter appends the value that the server's text stands for.
type converter func(dst, text []byte) ([]byte, error)

// Codec reads the text that a server prints for a table's values, under pgcatalog's Settings.
// It is safe for concurrent use, and does not allocate.
type Codec struct {
	table      *change.Table
	converters []converter // nil where the text is the value
}

// NewCodec returns the codec of a definition from [Define].
func NewCodec(table *change.Table) *Codec {
	c := &Codec{table: table, converters: make([]converter, len(table.Columns))}
	for i := range table.Columns {
		c.converters[i] = conversionOf(&table.Columns[i])
	}
	return c
}

// Append adds one column's value to an image. A nil text is NULL.
func (c *Codec) Append(image change.Image, column int, text []byte) (change.Image, error) {
	convert := c.converters[column]
	switch {
	case text == nil:
		return image.AppendNull(), nil
	case !utf8.Valid(text):
		return image, fmt.Errorf("column %q of %s has text that is not UTF-8; convert it at the source, and run `tailrace resync`", c.table.Columns[column].Name, c.table.Name)
	case convert == nil:
		return image.AppendValue(text), nil
	}
	start := len(image)
	extended, err := convert(append(image, 0), text)
	if err != nil {
		return image, fmt.Errorf("column %q of %s: %w", c.table.Columns[column].Name, c.table.Name, err) // a rule may hide the value
	}
	return putLength(extended, start), nil
}

// putLength finishes the value at the end of an image, for whose length one byte was left at start.
func putLength(image change.Image, start int) change.Image {
	var prefix [binary.MaxVarintLen64]byte
	end := len(image)
	width := binary.PutUvarint(prefix[:], uint64(end-start))
	if width > 1 {
		image = append(image, prefix[1:width]...)
		copy(image[start+width:], image[start+1:end])
	}
	copy(image[start:], prefix[:width])
	return image
}

func converterOf(column *change.Column) converter {
	if convert := conversionOf(column); convert != nil {
		return convert
	}
	return func(dst, text []byte) ([]byte, error) { return append(dst, text...), nil }
}

func conversionOf(column *change.Column) converter {
	origin := column.Origin
	if origin.Array {
		return arrayConverter(origin)
	}
	switch origin.Type {
	case "bool":
		return convertBoolean
	case "float4":
		return convertFloat
	case "float8":
		return convertDouble
	case "money":
		return moneyConverter(column.Scale)
	case "date":
		return convertDate
	case "timestamp":
		return timestampConverter(column.Scale, "")
	case "timestamptz":
		return timestampConverter(column.Scale, utcSuffix)
	case "time":
		return func(dst, text []byte) ([]byte, error) { return appendClock(dst, text, column.Scale) }
	case "bytea":
		return convertBytes
	case "bit":
		if column.Type == change.Bit {
			return convertBits
		}
	case "bpchar":
		if mapType(origin).Type == change.Char {
			return func(dst, text []byte) ([]byte, error) { return append(dst, bytes.TrimRight(text, " ")...), nil }
		}
	}
	return nil
}

func convertBoolean(dst, text []byte) ([]byte, error) {
	switch string(text) {
	case "t":
		return append(dst, '1'), nil
	case "f":
		return append(dst, '0'), nil
	}
	return nil, errMalformed
}

func convertFloat(dst, text []byte) ([]byte, error) {
	number, err := strconv.ParseFloat(view(text), 32)
	if err != nil {
		return nil, errMalformed
	}
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(number))), nil
}

func convertDouble(dst, text []byte) ([]byte, error) {
	number, err := strconv.ParseFloat(view(text), 64)
	if err != nil {
		return nil, errMalformed
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(number)), nil
}

// moneyConverter reads any locale's text, which has all digits of the amount and no others.
func moneyConverter(scale int) converter {
	return func(dst, text []byte) ([]byte, error) {
		var storage [24]byte
		digits := storage[:0]
		for _, b := range text {
			if isDigit(b) {
				digits = append(digits, b)
			}
		}
		whole := len(digits) - scale
		if whole < 1 {
			return nil, errMalformed
		}
		if bytes.ContainsAny(text, "-(−") {
			dst = append(dst, '-')
		}
		if dst = append(dst, digits[:whole]...); scale > 0 {
			dst = append(append(dst, '.'), digits[whole:]...)
		}
		return dst, nil
	}
}

func convertBytes(dst, text []byte) ([]byte, error) {
	digits, ok := bytes.CutPrefix(text, []byte(`\x`))
	if !ok {
		return nil, errMalformed
	}
	return hex.AppendDecode(dst, digits)
}

func convertBits(dst, text []byte) ([]byte, error) {
	number, err := strconv.ParseUint(view(text), 2, 64)
	if err != nil {
		return nil, errMalformed
	}
	return strconv.AppendUint(dst, number, 10), nil
}

// AppendText appends text that the server reads as a value, which is not NULL. Only money needs a cast from numeric.
func AppendText(dst []byte, column *change.Column, value []byte) []byte {
	switch origin := column.Origin; {
	case origin.Array:
		return appendArrayText(dst, origin, value)
	case origin.Type == "bytea":
		return hex.AppendEncode(append(dst, `\x`...), value)
	case origin.Type == "timestamptz" && isOrdinaryDate(value):
		return append(append(dst, value...), utcSuffix...)
	case column.Type == change.Float || column.Type == change.Double:
		number, bits := decodeFloat(value)
		if math.IsInf(number, 0) {
			return append(dst, map[bool]string{true: "Infinity", false: "-Infinity"}[number > 0]...)
		}
		return strconv.AppendFloat(dst, number, 'g', -1, bits)
	case column.Type == change.Bit:
		number, _ := strconv.ParseUint(view(value), 10, 64)
		return fmt.Appendf(dst, "%0*b", column.Length, number)
	}
	return append(dst, value...)
}

// decodeFloat takes a value of neither size for NaN.
func decodeFloat(value []byte) (number float64, bits int) {
	switch len(value) {
	case 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 32
	case 8:
		return math.Float64frombits(binary.LittleEndian.Uint64(value)), 64
	}
	return math.NaN(), 64
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// view returns the bytes as a string for a callee that keeps no reference to it.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
