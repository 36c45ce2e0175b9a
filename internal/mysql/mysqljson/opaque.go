package mysqljson

import (
	"encoding/base64"
	"encoding/binary"
	"strconv"
)

// The SQL types of opaque values, numbered as in the client protocol.
const (
	sqlTimestamp  = 7
	sqlDate       = 10
	sqlTime       = 11
	sqlDateTime   = 12
	sqlVarBinary  = 15
	sqlBit        = 16
	sqlDecimal    = 246
	sqlTinyBlob   = 249
	sqlMediumBlob = 250
	sqlLongBlob   = 251
	sqlBlob       = 252
	sqlBinary     = 254
)

const (
	// A decimal is stored in at most nine groups of nine digits, none of which spans the point.
	groupDigits, maxGroups = 9, 9
	base64LineBytes        = 57
	hourShift              = 36
)

var groupBytes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func appendOpaqueText(dst []byte, sqlType byte, data []byte) ([]byte, error) {
	switch sqlType {
	case sqlDecimal:
		return appendDecimal(dst, data)
	case sqlDate, sqlTime, sqlDateTime, sqlTimestamp:
		dst, err := appendTemporal(append(dst, '"'), sqlType, data)
		return append(dst, '"'), err
	}
	dst = append(strconv.AppendUint(append(dst, `"base64:type`...), uint64(sqlType), 10), ':')
	for ; len(data) > base64LineBytes; data = data[base64LineBytes:] {
		dst = append(base64.StdEncoding.AppendEncode(dst, data[:base64LineBytes]), `\n`...)
	}
	return append(base64.StdEncoding.AppendEncode(dst, data), '"'), nil
}

// unpackTemporal reads a signed number whose fields are, from the lowest bit: 24 of microseconds, 6 each of
// seconds and minutes, and then either a time's hours, or 5 each of hours and days and year × 13 + month.
func unpackTemporal(data []byte) (packed uint64, negative bool, err error) {
	if len(data) != 8 {
		return 0, false, errDamaged
	}
	if packed = binary.LittleEndian.Uint64(data); packed>>63 != 0 {
		return -packed, true, nil
	}
	return packed, false, nil
}

func appendTemporal(dst []byte, sqlType byte, data []byte) ([]byte, error) {
	packed, negative, err := unpackTemporal(data)
	if err != nil {
		return nil, err
	}
	if negative {
		dst = append(dst, '-')
	}
	hours := packed >> hourShift
	if sqlType != sqlTime {
		months := packed >> 46
		dst = append(appendPadded(dst, months/13, 4), '-')
		dst = append(appendPadded(dst, months%13, 2), '-')
		dst = appendPadded(dst, packed>>41&31, 2)
		if sqlType == sqlDate {
			return dst, nil
		}
		dst, hours = append(dst, ' '), hours&31
	}
	return appendClock(dst, hours, packed), nil
}

func appendClock(dst []byte, hours, packed uint64) []byte {
	dst = append(appendPadded(dst, hours, 2), ':')
	dst = append(appendPadded(dst, packed>>30&63, 2), ':')
	dst = append(appendPadded(dst, packed>>24&63, 2), '.')
	return appendPadded(dst, packed&(1<<24-1), 6)
}

func appendPadded(dst []byte, number uint64, width int) []byte {
	for rest := number / 10; width > 1; rest, width = rest/10, width-1 {
		if rest == 0 {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendUint(dst, number, 10)
}

func fitsDecimal(whole, scale int) bool {
	return (whole+groupDigits-1)/groupDigits+(scale+groupDigits-1)/groupDigits <= maxGroups
}

// appendDecimal reads a precision, a scale, and big-endian groups of digits, with the short groups outermost.
// The first bit is flipped, and in a negative number all bits are.
func appendDecimal(dst, data []byte) ([]byte, error) {
	if len(data) < 3 {
		return nil, errDamaged
	}
	whole, scale := int(data[0])-int(data[1]), int(data[1])
	if whole < 0 || !fitsDecimal(whole, scale) || len(data)-2 < digitBytes(whole)+digitBytes(scale) {
		return nil, errDamaged
	}
	var storage [4 * maxGroups]byte
	groups := storage[:copy(storage[:], data[2:])]
	groups[0] ^= 0x80
	if groups[0]&0x80 != 0 {
		dst = append(dst, '-')
		for i := range groups {
			groups[i] ^= 0xff
		}
	}
	start := len(dst)
	dst, groups = appendGroup(append(dst, '0'), groups, whole%groupDigits)
	for range whole / groupDigits {
		dst, groups = appendGroup(dst, groups, groupDigits)
	}
	first := start
	for first < len(dst)-1 && dst[first] == '0' {
		first++
	}
	dst = append(dst[:start], dst[first:]...)
	if scale > 0 {
		dst = append(dst, '.')
	}
	for ; scale > 0; scale -= groupDigits {
		dst, groups = appendGroup(dst, groups, min(scale, groupDigits))
	}
	return dst, nil
}

func digitBytes(digits int) int { return digits/groupDigits*4 + groupBytes[digits%groupDigits] }

func appendGroup(dst, groups []byte, digits int) (out, rest []byte) {
	if digits == 0 {
		return dst, groups
	}
	size := groupBytes[digits]
	return appendPadded(dst, bigEndian(groups[:size]), digits), groups[size:]
}

func bigEndian(data []byte) (number uint64) {
	for _, b := range data {
		number = number<<8 | uint64(b)
	}
	return number
}
