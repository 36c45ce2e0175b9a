package jsontext

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// plainPrefix returns how many leading bytes are ASCII that a JSON string holds as it is.
func plainPrefix(text []byte) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	rest := text
	for len(rest) >= 8 {
		// Each term sets a high bit if some byte is, in turn: not ASCII, a control, a quote, a backslash.
		word := binary.LittleEndian.Uint64(rest)
		if (word|(word-ones*' ')|((word^ones*'"')-ones)|((word^ones*'\\')-ones))&highBits != 0 {
			break
		}
		rest = rest[8:]
	}
	for len(rest) > 0 && isPlain(rune(rest[0])) {
		rest = rest[1:]
	}
	return len(text) - len(rest)
}

func isPlain(r rune) bool { return r >= ' ' && r < utf8.RuneSelf && r != '"' && r != '\\' }

// AppendUTF8 appends text as a JSON string.
func AppendUTF8(dst, text []byte) ([]byte, error) {
	dst = append(dst, '"')
	copied := 0
	for at := plainPrefix(text); at < len(text); {
		if text[at] < utf8.RuneSelf {
			dst = AppendRune(append(dst, text[copied:at]...), rune(text[at]))
			at++
			copied = at
		}
		for at < len(text) && text[at] >= utf8.RuneSelf {
			r, width := utf8.DecodeRune(text[at:])
			if width == 1 {
				return nil, unconvertible("UTF-8", text, at)
			}
			if width == utf8.UTFMax {
				dst, copied = AppendRune(append(dst, text[copied:at]...), r), at+width
			}
			at += width
		}
		at += plainPrefix(text[at:])
	}
	return append(append(dst, text[copied:]...), '"'), nil
}

// AppendRune appends one character of a JSON string.
func AppendRune(dst []byte, r rune) []byte {
	switch r {
	case '"', '\\':
		return append(dst, '\\', byte(r))
	case '\b':
		return append(dst, `\b`...)
	case '\t':
		return append(dst, `\t`...)
	case '\n':
		return append(dst, `\n`...)
	case '\f':
		return append(dst, `\f`...)
	case '\r':
		return append(dst, `\r`...)
	}
	switch {
	case r < ' ':
		return appendEscaped(dst, r)
	case r > 0xffff: // as Jackson does, which shows in the bytes of a key
		high, low := utf16.EncodeRune(r)
		return appendEscaped(appendEscaped(dst, high), low)
	}
	return utf8.AppendRune(dst, r)
}

func appendEscaped(dst []byte, unit rune) []byte {
	const hex = "0123456789ABCDEF"
	return append(dst, '\\', 'u', hex[unit>>12], hex[unit>>8&0xf], hex[unit>>4&0xf], hex[unit&0xf])
}

// AppendName appends part of a JSON string. Names and members, unlike values, are known to be UTF-8.
func AppendName(dst []byte, name string) []byte {
	for _, r := range name {
		if isPlain(r) {
			dst = append(dst, byte(r))
		} else {
			dst = AppendRune(dst, r)
		}
	}
	return dst
}

// Quote returns a name as a JSON string.
func Quote(name string) string { return `"` + string(AppendName(nil, name)) + `"` }
