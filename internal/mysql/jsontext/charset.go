package jsontext

import (
	"fmt"
	"unicode/utf8"

	"vitess.io/vitess/go/mysql/collations"
	"vitess.io/vitess/go/mysql/collations/colldata"
)

// decodeFunc reads the first character of a text that is not empty.
type decodeFunc func(text []byte) (r rune, width int, ok bool)

// TextAppender returns the function that writes text of a MySQL character set as a JSON string.
func TextAppender(charset string) (AppendFunc, error) {
	switch charset {
	case "", "utf8", "utf8mb3", "utf8mb4":
		return AppendUTF8, nil
	}
	decode := decoderOf(charset)
	if decode == nil {
		return nil, fmt.Errorf("character set %s cannot be converted to UTF-8; convert the column to utf8mb4, or leave the table out", charset)
	}
	skipsASCII := extendsASCII(decode)
	return func(dst, text []byte) ([]byte, error) {
		dst = append(dst, '"')
		for at := 0; at < len(text); {
			if skipsASCII && isPlain(rune(text[at])) {
				end := at + plainPrefix(text[at:])
				dst, at = append(dst, text[at:end]...), end
				continue
			}
			r, width, ok := decode(text[at:])
			// The tables of single-byte sets hold 0 where a byte has no character.
			if !ok || width < 1 || !utf8.ValidRune(r) || r == 0 && text[at] != 0 {
				return nil, unconvertible(charset, text, at)
			}
			dst, at = AppendRune(dst, r), at+width
		}
		return append(dst, '"'), nil
	}, nil
}

func unconvertible(charset string, text []byte, at int) error {
	return fmt.Errorf("the %s text has no Unicode character at byte %d (0x%X)", charset, at, text[at:min(at+4, len(text))])
}

func extendsASCII(decode decodeFunc) bool {
	for b := range byte(utf8.RuneSelf) {
		if r, _, ok := decode([]byte{b}); isPlain(rune(b)) && (!ok || r != rune(b)) {
			return false
		}
	}
	return true
}

func decoderOf(charset string) decodeFunc {
	if decode := ownDecoders[charset]; decode != nil {
		return decode
	}
	collation := colldata.Lookup(collations.MySQL8().DefaultCollationForCharset(charset))
	if collation == nil {
		return nil
	}
	return collation.Charset().DecodeRune
}
