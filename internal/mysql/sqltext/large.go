package sqltext

import (
	"bytes"
	"encoding/base64"
)

// largeValue is the size from which a literal is made short rather than readable, as it must fit one packet.
const largeValue = 64 << 10

// appendLargeString escapes only what the server needs escaped.
func appendLargeString(dst, text []byte) []byte {
	dst = append(dst, '\'')
	start := 0
	for i, b := range text {
		if b == '\'' || b == '\\' {
			dst, start = append(append(dst, text[start:i]...), '\\'), i
		}
	}
	return append(append(dst, text[start:]...), '\'')
}

// appendBlob never takes more than 4/3 of a large value's size.
func appendBlob(dst, value []byte) []byte {
	if len(value) < largeValue || bytes.Count(value, []byte{'\''})+bytes.Count(value, []byte{'\\'}) <= len(value)/3 {
		return appendBinary(dst, value)
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, "FROM_BASE64('"...), value), "')"...)
}
