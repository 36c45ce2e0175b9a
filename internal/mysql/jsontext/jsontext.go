// Package jsontext appends MySQL's strings, floats and documents to JSON text, as Java's Jackson writes them.
package jsontext

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

// AppendFunc appends the JSON form of a stored value that is not NULL.
type AppendFunc = func(dst, value []byte) ([]byte, error)

// AppendJSON appends a JSON column's text as a JSON string.
func AppendJSON(dst, value []byte) ([]byte, error) {
	if len(value) == 0 || value[0] != change.TypedJSON {
		return AppendUTF8(dst, value)
	}
	// The end of dst serves as scratch space: the text goes there, its escaped form after it, and that moves down.
	start := len(dst)
	dst, err := mysqljson.AppendText(dst, value)
	if err != nil {
		return nil, err
	}
	textEnd := len(dst)
	if dst, err = AppendUTF8(dst, dst[start:textEnd]); err != nil {
		return nil, err
	}
	return append(dst[:start], dst[textEnd:]...), nil
}

// AppendFloat writes the shortest digits that give the number back, laid out as in Java: 1.0, 0.001, 1.0E7.
func AppendFloat(dst []byte, number float64, bitSize int) ([]byte, error) {
	size := math.Abs(number)
	if math.IsNaN(size) || math.IsInf(size, 0) {
		return nil, fmt.Errorf("JSON cannot hold the number %v", number)
	}
	var scratch [32]byte
	if size == 0 || size >= 1e-3 && size < 1e7 {
		return appendWithPoint(dst, strconv.AppendFloat(scratch[:0], number, 'f', -1, bitSize)), nil
	}
	text := strconv.AppendFloat(scratch[:0], number, 'E', -1, bitSize)
	if bytes.IndexByte(text, '.') < 0 { // Java has the two nearest digits, which shows in the tiniest numbers
		text = strconv.AppendFloat(scratch[:0], number, 'E', 1, bitSize)
	}
	at := bytes.IndexByte(text, 'E')
	dst = append(appendWithPoint(dst, text[:at]), 'E')
	if text[at+1] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(text[at+2:], "0")...), nil
}

// SpecialFloat returns Java's name for a number that is not finite, or else nothing.
func SpecialFloat(number float64) string {
	switch {
	case math.IsNaN(number):
		return "NaN"
	case math.IsInf(number, 1):
		return "Infinity"
	case math.IsInf(number, -1):
		return "-Infinity"
	}
	return ""
}

func appendWithPoint(dst, digits []byte) []byte {
	dst = append(dst, digits...)
	if bytes.IndexByte(digits, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}
