package mysqljson

import (
	"bytes"
	"encoding/base64"
	"math"
	"math/bits"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// maxExpanded is the length of text from which doubles keep their short form, since one can grow to 1,077 digits.
const maxExpanded = 16 << 20

// AppendCompactText appends a [change.JSON] value as Debezium's binlog library prints it. That has no spaces, escapes
// in upper case, large and tiny doubles with all their digits, times without trailing zeros, and bytes in bare base64.
func AppendCompactText(dst, value []byte) ([]byte, error) {
	if len(value) == 0 {
		return dst, errNotJSON
	}
	c := compactor{expandBelow: len(dst) + maxExpanded}
	if value[0] != change.TypedJSON {
		return c.appendText(dst, value), nil
	}
	root, _, err := inspectDocument(value[1:])
	if err != nil {
		return dst, err
	}
	out, err := c.appendNode(dst, root)
	return orUnchanged(dst, out, err)
}

type compactor struct{ expandBelow int }

// appendText respells the server's text, in which any number with a point or an exponent is a double.
func (c compactor) appendText(dst, text []byte) []byte {
	for len(text) > 0 {
		length := 1
		switch b := text[0]; {
		case b == '"':
			dst, length = appendStringToken(dst, text)
		case beginsNumber(b):
			for length < len(text) && inNumber(text[length]) {
				length++
			}
			dst = c.appendNumberToken(dst, text[:length])
		case b > ' ':
			dst = append(dst, b)
		}
		text = text[length:]
	}
	return dst
}

func inNumber(b byte) bool { return isDigit(b) || b == '.' || b|0x20 == 'e' || b == '-' || b == '+' }

// appendStringToken copies the string with which text begins. text may lie in the spare capacity of dst.
func appendStringToken(dst, text []byte) (out []byte, length int) {
	const escapeLength = len(`\u001f`)
	for length = 1; length < len(text) && text[length] != '"'; length++ {
		if text[length] == '\\' {
			length++
		}
	}
	length = min(length+1, len(text))
	out = append(dst, text[:length]...)
	for rest := out[len(dst):]; ; {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 || len(rest) < at+escapeLength {
			return out, length
		}
		// The server escapes only control characters so, which leaves one place for a letter.
		if last := &rest[at+escapeLength-1]; rest[at+1] == 'u' && *last >= 'a' && *last <= 'f' {
			*last -= 'a' - 'A'
		}
		rest = rest[at+2:]
	}
}

// appendNumberToken keeps a number that is not the server's spelling of a double, as MariaDB's text may hold.
func (c compactor) appendNumberToken(dst, token []byte) []byte {
	var spelled [40]byte
	if len(token) <= len(spelled) && mayNeedAllDigits(token) {
		number, err := parseDouble(token)
		if err == nil && needsAllDigits(number) && bytes.Equal(AppendDouble(spelled[:0], number), token) {
			return c.appendDouble(dst, number)
		}
	}
	return append(dst, token...)
}

// mayNeedAllDigits spares integers and everyday fractions the parsing.
func mayNeedAllDigits(token []byte) bool {
	digits := bytes.TrimPrefix(token, []byte("-"))
	return bytes.IndexByte(digits, '.') > 7 || bytes.IndexByte(digits, 'e') >= 0 || bytes.HasPrefix(digits, []byte("0.000"))
}

// parseDouble leaves out leading zeros, so that the text of any double is short enough to be converted on the stack.
func parseDouble(token []byte) (float64, error) {
	var short [48]byte
	digits, isFraction := bytes.CutPrefix(bytes.TrimPrefix(token, []byte("-")), []byte("0."))
	if !isFraction || len(token) <= 32 {
		return strconv.ParseFloat(string(token), 64)
	}
	text := short[:0]
	if token[0] == '-' {
		text = append(text, '-')
	}
	text = append(append(text, bytes.TrimLeft(digits, "0")...), 'e')
	return strconv.ParseFloat(string(strconv.AppendInt(text, -int64(len(digits)), 10)), 64)
}

// needsAllDigits reports whether Java would print an exponent, which the library avoids.
func needsAllDigits(number float64) bool {
	size := math.Abs(number)
	return size >= 1e7 || size < 1e-3 && size != 0
}

func (c compactor) appendDouble(dst []byte, number float64) []byte {
	if !needsAllDigits(number) || len(dst) >= c.expandBelow {
		return AppendDouble(dst, number)
	}
	// Each binary place after the point takes one decimal place.
	fraction, exponent := math.Frexp(math.Abs(number))
	places := 53 - bits.TrailingZeros64(uint64(fraction*(1<<53))) - exponent
	return strconv.AppendFloat(dst, number, 'f', max(places, 0), 64)
}

func (c compactor) appendNode(dst []byte, n node) ([]byte, error) {
	switch {
	case n.isContainer() && n.isObject():
		return c.appendMembers(append(dst, '{'), n, '}')
	case n.isContainer():
		return c.appendMembers(append(dst, '['), n, ']')
	case n.kind == stringType:
		return appendCompactString(dst, n.payload()), nil
	case n.kind == opaqueType:
		return appendCompactOpaque(dst, n.data[0], n.payload())
	}
	out, err := appendText(dst, n)
	if err == nil && n.kind == doubleType {
		out = c.appendDouble(dst, math.Float64frombits(n.unsigned()))
	}
	return out, err
}

func (c compactor) appendMembers(dst []byte, container node, closer byte) ([]byte, error) {
	for i := range container.count() {
		key, value, err := container.member(i)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		if container.isObject() {
			dst = append(appendCompactString(dst, key), ':')
		}
		if dst, err = c.appendNode(dst, value); err != nil {
			return nil, err
		}
	}
	return append(dst, closer), nil
}

func appendCompactString(dst, text []byte) []byte {
	quoted := appendQuoted(dst, text)
	quoted, _ = appendStringToken(quoted[:len(dst)], quoted[len(dst):])
	return quoted
}

func appendCompactOpaque(dst []byte, sqlType byte, data []byte) ([]byte, error) {
	switch sqlType {
	case sqlDecimal, sqlDate:
		return appendOpaqueText(dst, sqlType, data)
	case sqlTime, sqlDateTime, sqlTimestamp:
		dst, err := appendTemporal(append(dst, '"'), sqlType, data)
		return append(bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte(".")), '"'), err
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"'), nil
}
