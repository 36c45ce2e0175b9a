package jsontext

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var errNotString = errors.New("the text is not a JSON string")

// AppendUnquoted appends the content of the JSON string that text begins with, and returns the text after it.
func AppendUnquoted(dst, text []byte) (extended, rest []byte, err error) {
	text, ok := bytes.CutPrefix(text, []byte(`"`))
	for ok && len(text) > 0 {
		switch text[0] {
		case '"':
			return dst, text[1:], nil
		case '\\':
			var r rune
			r, text, ok = cutEscape(text)
			dst = utf8.AppendRune(dst, r)
		default:
			dst, text = append(dst, text[0]), text[1:]
		}
	}
	return nil, nil, errNotString
}

func cutEscape(text []byte) (r rune, rest []byte, ok bool) {
	if len(text) < 2 {
		return 0, nil, false
	}
	if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), text[2:], true
	}
	if r, rest, ok = cutCodeUnit(text); !ok || !utf16.IsSurrogate(r) {
		return r, rest, ok
	}
	low, rest, ok := cutCodeUnit(rest)
	r = utf16.DecodeRune(r, low)
	return r, rest, ok && r != utf8.RuneError
}

func cutCodeUnit(text []byte) (unit rune, rest []byte, ok bool) {
	const length = len(`\u0000`)
	if len(text) < length || text[0] != '\\' || text[1] != 'u' {
		return 0, nil, false
	}
	number, err := strconv.ParseUint(string(text[2:length]), 16, 16)
	return rune(number), text[length:], err == nil
}
