package binlog

import (
	"slices"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// form is how a value is stored in a row image.
type form uint8

const (
	formSigned form = iota
	formUnsigned
	formBits
	formYear
	formDecimal
	formDate
	formDateTime
	formInstant
	formTime
	formOldDateTime
	formOldInstant
	formOldTime
	formFixed // as it is in a change.Image
	// From here on, a length comes before the value.
	formString
	formPadded // without its trailing zero bytes
	formJSON
	formCompressed
	formUUID
	formInet
)

const (
	maxTimeScale     = 6
	maxDecimalDigits = 65
	groupDigits      = 9 // a DECIMAL stores this many digits in four bytes
)

type columnDecoder struct {
	form     form
	width    int // bytes of the value, or of its length
	size     int // a DECIMAL's digits before the point, or a BINARY's length
	scale    int
	document int // place among the table's JSON columns
}

// valid reports whether a table map's numbers are within what a server can declare.
func (c *columnDecoder) valid() bool {
	if c.form == formDecimal {
		return c.width > 0 && c.size+c.scale <= maxDecimalDigits
	}
	return c.width > 0 && c.width <= 8 && c.scale <= maxTimeScale
}

// appendText prints a number, a time or an identifier.
func (c *columnDecoder) appendText(dst, stored []byte) []byte {
	switch c.form {
	case formSigned:
		unused := 64 - 8*len(stored)
		return strconv.AppendInt(dst, int64(mysqlwire.LittleEndian(stored))<<unused>>unused, 10)
	case formUnsigned:
		return strconv.AppendUint(dst, mysqlwire.LittleEndian(stored), 10)
	case formBits:
		return strconv.AppendUint(dst, mysqlwire.BigEndian(stored), 10)
	case formYear:
		if stored[0] == 0 {
			return append(dst, '0')
		}
		return strconv.AppendUint(dst, 1900+uint64(stored[0]), 10)
	case formDecimal:
		return appendDecimal(dst, stored, c.size, c.scale)
	case formDate:
		packed := mysqlwire.LittleEndian(stored)
		return appendDate(dst, packed>>9, packed>>5&15, packed&31)
	case formDateTime:
		packed := mysqlwire.BigEndian(stored[:5]) &^ (1 << 39)
		months := packed >> 22
		dst = append(appendDate(dst, months/13, months%13, packed>>17&31), ' ')
		dst = appendClock(dst, packed>>12&31, packed>>6&63, packed&63)
		return appendFraction(dst, mysqlwire.BigEndian(stored[5:]), c.scale)
	case formInstant:
		fraction := mysqlwire.BigEndian(stored[4:])
		return appendFraction(appendInstant(dst, mysqlwire.BigEndian(stored[:4]), fraction), fraction, c.scale)
	case formTime:
		return appendTime(dst, stored, c.scale)
	case formUUID, formInet:
		return c.appendIdentifier(dst, stored)
	default:
		return c.appendOldTime(dst, stored)
	}
}

// appendInstant prints a TIMESTAMP up to its seconds. The fraction tells the zero date from a moment in the
// first second of 1970, which MariaDB can store.
func appendInstant(dst []byte, seconds, fraction uint64) []byte {
	if seconds == 0 && fraction == 0 {
		return append(dst, "0000-00-00 00:00:00"...)
	}
	year, month, day := time.Unix(int64(seconds), 0).UTC().Date()
	dst = append(appendDate(dst, uint64(year), uint64(month), uint64(day)), ' ')
	return appendClock(dst, seconds/3600%24, seconds/60%60, seconds%60)
}

// appendTime reads clock and fraction as one number, which is stored with half its range added.
func appendTime(dst, stored []byte, scale int) []byte {
	packed := int64(mysqlwire.BigEndian(stored)) - 1<<(8*len(stored)-1)
	if packed < 0 {
		dst, packed = append(dst, '-'), -packed
	}
	fractionBits := 8 * (len(stored) - 3)
	clock := uint64(packed) >> fractionBits
	dst = appendClock(dst, clock>>12&1023, clock>>6&63, clock&63)
	return appendFraction(dst, uint64(packed)&(1<<fractionBits-1), scale)
}

func appendDate(dst []byte, year, month, day uint64) []byte {
	return append(dst, digit(year/1000), digit(year/100), digit(year/10), digit(year),
		'-', digit(month/10), digit(month), '-', digit(day/10), digit(day))
}

func appendClock(dst []byte, hour, minute, second uint64) []byte {
	if hour >= 100 {
		dst = append(dst, digit(hour/100))
	}
	return append(dst, digit(hour/10), digit(hour), ':', digit(minute/10), digit(minute), ':', digit(second/10), digit(second))
}

// appendFraction takes a fraction that is stored with an even number of digits.
func appendFraction(dst []byte, fraction uint64, scale int) []byte {
	if scale == 0 {
		return dst
	}
	if scale%2 == 1 {
		fraction /= 10
	}
	return appendDigits(append(dst, '.'), fraction, scale)
}

func digit(n uint64) byte { return '0' + byte(n%10) }

func appendDigits(dst []byte, n uint64, count int) []byte {
	start := len(dst)
	dst = append(dst, "000000000"[:count]...)
	for i := len(dst) - 1; i >= start && n > 0; i-- {
		dst[i], n = digit(n), n/10
	}
	return dst
}

func decimalSize(digits int) int { return digits/groupDigits*4 + (digits%groupDigits+1)/2 }

// appendDecimal reads big-endian groups of digits, of which the outermost two may be short. The first bit is
// flipped, and a negative number has all bits flipped besides.
func appendDecimal(dst, stored []byte, whole, scale int) []byte {
	negative := stored[0]&0x80 == 0
	start, signBit, zero := len(dst), uint64(0x80), true
	appendGroup := func(digits int) {
		size := decimalSize(digits)
		group := mysqlwire.BigEndian(stored[:size]) ^ signBit<<(8*(size-1))
		if negative {
			group ^= 1<<(8*size) - 1
		}
		stored, signBit, zero = stored[size:], 0, zero && group == 0
		dst = appendDigits(dst, group, digits)
	}
	dst = append(dst, '0', '0') // room for a sign, and the digit before the point of a pure fraction
	for left := whole; left > 0; {
		digits := (left-1)%groupDigits + 1
		appendGroup(digits)
		left -= digits
	}
	first := start
	for first < len(dst)-1 && dst[first] == '0' {
		first++
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for left := scale; left > 0; left -= groupDigits {
		appendGroup(min(left, groupDigits))
	}
	if negative && !zero {
		first--
		dst[first] = '-'
	}
	return slices.Delete(dst, start, first)
}
