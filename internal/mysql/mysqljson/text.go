package mysqljson

import (
	"bytes"
	"math"
	"strconv"
)

// appendText prints an inspected value as the server does.
func appendText(dst []byte, n node) ([]byte, error) {
	switch n.kind {
	case smallObject, largeObject:
		return appendMembersText(append(dst, '{'), n, '}')
	case smallArray, largeArray:
		return appendMembersText(append(dst, '['), n, ']')
	case literalType:
		return append(dst, literals[n.data[0]]...), nil
	case int16Type, int32Type, int64Type:
		return strconv.AppendInt(dst, n.signed(), 10), nil
	case uint16Type, uint32Type, uint64Type:
		return strconv.AppendUint(dst, n.unsigned(), 10), nil
	case doubleType:
		number := math.Float64frombits(n.unsigned())
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, errDamaged
		}
		return AppendDouble(dst, number), nil
	case stringType:
		return appendQuoted(dst, n.payload()), nil
	default:
		return appendOpaqueText(dst, n.data[0], n.payload())
	}
}

func appendMembersText(dst []byte, container node, closer byte) ([]byte, error) {
	for i := range container.count() {
		key, value, err := container.member(i)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if container.isObject() {
			dst = append(appendQuoted(dst, key), ": "...)
		}
		if dst, err = appendText(dst, value); err != nil {
			return nil, err
		}
	}
	return append(dst, closer), nil
}

var shortEscapes = [...]byte{'\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r', '"': '"', '\\': '\\'}

func appendQuoted(dst, text []byte) []byte {
	return append(AppendEscaped(append(dst, '"'), text), '"')
}

// AppendEscaped appends part of a string as the server prints it.
func AppendEscaped(dst, text []byte) []byte {
	const hexDigits = "0123456789abcdef"
	start := 0
	for i, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		dst = append(dst, text[start:i]...)
		start = i + 1
		if letter := shortEscapes[b]; letter != 0 {
			dst = append(dst, '\\', letter)
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[b>>4], hexDigits[b&15])
		}
	}
	return append(dst, text[start:]...)
}

// AppendDouble prints the shortest digits that give number back. They take an exponent if the number is tiny,
// or if it is large and whole.
func AppendDouble(dst []byte, number float64) []byte {
	size, whole := math.Abs(number), number == math.Trunc(number)
	if size != 0 && size < 1e-15 || size >= 1e15 && whole {
		start := len(dst)
		dst = strconv.AppendFloat(dst, number, 'e', -1, 64)
		if plus := bytes.IndexByte(dst[start:], '+'); plus >= 0 {
			dst = append(dst[:start+plus], dst[start+plus+1:]...)
		}
		return dst
	}
	dst = strconv.AppendFloat(dst, number, 'f', -1, 64)
	if whole {
		dst = append(dst, ".0"...)
	}
	return dst
}
