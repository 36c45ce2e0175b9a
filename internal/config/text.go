package config

import (
	"bytes"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText reads UTF-8 or UTF-16, with or without a byte order mark, and any
// line ends. Invalid bytes become U+FFFD, which does no harm in a comment.
func decodeText(content []byte) string {
	encoding := unicode.UTF8
	// YAML begins with an ASCII character, half of which is zero in UTF-16.
	switch bytes.IndexByte(content, 0) {
	case 0:
		encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case 1:
		encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	// These decoders replace what they cannot read, and so do not fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), content)
	return lineEnds.Replace(string(text))
}
