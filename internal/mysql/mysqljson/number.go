package mysqljson

import (
	"bytes"
	"errors"
	"strconv"
	"unsafe"
)

// numberKind says how a number in JSON text gets to the server unchanged. The server's JSON parser cannot
// always be left to it: it reads 0.9999999999999999 as 1.0, and 2.50 as 2.5. Its SQL parser is exact.
type numberKind int

const (
	integerNumber numberKind = iota // either parser will do
	shortDouble                     // likewise
	longDouble                      // needs an SQL double
	decimalNumber                   // is not how any double prints, so it needs an SQL decimal
)

// A double holds every number of 15 digits and every power of ten up to the 22nd, so that the JSON parser's one
// multiplication or division rounds correctly.
const exactDigits, exactPowers = 15, 22

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

func skipDigits(text []byte, at int) int {
	for at < len(text) && isDigit(text[at]) {
		at++
	}
	return at
}

// scanNumber classifies the number that text begins with.
func scanNumber(text []byte) (kind numberKind, length int, err error) {
	start := 0
	if text[0] == '-' {
		start = 1
	}
	end := skipDigits(text, start)
	whole, scale := end-start, 0
	if end < len(text) && text[end] == '.' {
		scale = skipDigits(text, end+1) - (end + 1)
		if scale == 0 {
			return 0, 0, errNotJSON
		}
		end += 1 + scale
	}
	switch {
	case whole == 0:
		return 0, 0, errNotJSON
	case end < len(text) && (text[end] == 'e' || text[end] == 'E'):
		return scanExponent(text, end+1, whole, scale)
	case scale == 0 && isInteger(text[start:end], start > 0):
		return integerNumber, end, nil
	case scale > 0 && isPrintedDouble(text[:end]):
		if whole+scale <= exactDigits {
			return shortDouble, end, nil
		}
		return longDouble, end, nil
	case fitsDecimal(whole, scale):
		return decimalNumber, end, nil
	default:
		return 0, 0, errors.New("a number in JSON has more digits than MySQL can keep")
	}
}

func scanExponent(text []byte, start, whole, scale int) (kind numberKind, length int, err error) {
	end := start
	if end < len(text) && (text[end] == '-' || text[end] == '+') {
		end++
	}
	end = skipDigits(text, end)
	exponent, err := strconv.ParseInt(string(text[start:end]), 10, 16)
	if err != nil {
		return 0, 0, errNotJSON
	}
	if power := int(exponent) - scale; whole+scale <= exactDigits && max(power, -power) <= exactPowers {
		return shortDouble, end, nil
	}
	return longDouble, end, nil
}

func isInteger(digits []byte, negative bool) bool {
	limit := "18446744073709551615"
	if negative {
		limit = "9223372036854775808"
	}
	return len(digits) < len(limit) || len(digits) == len(limit) && string(digits) <= limit
}

func isPrintedDouble(text []byte) bool {
	var storage [40]byte
	if len(text) > len(storage) {
		return false
	}
	// A plain conversion would allocate beyond 32 bytes.
	number, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), 64)
	return err == nil && bytes.Equal(AppendDouble(storage[:0], number), text)
}

func appendNumberSQL(dst, number []byte, kind numberKind) []byte {
	const signedDigits = 9 // any longer, and the JSON parser may make it unsigned
	switch {
	case kind == integerNumber && len(number) > signedDigits:
		return appendParsed(dst, number)
	case (kind == shortDouble || kind == longDouble) && !bytes.ContainsAny(number, "eE"):
		return append(append(dst, number...), "e0"...)
	default:
		return append(dst, number...)
	}
}
