package mysqljson

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/internal/mysql/sqlescape"
)

// appendTextSQL leaves the text to the server's JSON parser if that is exact. Otherwise it takes apart just the
// containers that hold a number which the parser could change.
func appendTextSQL(dst, text []byte) ([]byte, error) {
	text = skipSpace(text)
	length, parsable, err := scanValue(text)
	switch {
	case err != nil:
		return nil, err
	case len(skipSpace(text[length:])) > 0:
		return nil, errNotJSON
	case parsable:
		return appendParsed(dst, text), nil
	case text[0] == '{' || text[0] == '[':
		return appendConstructor(dst, text[:length])
	}
	dst, _, err = appendArgument(append(dst, "CAST("...), text)
	return append(dst, " AS JSON)"...), err
}

func appendParsed(dst, text []byte) []byte {
	return append(sqlescape.AppendString(append(dst, "CAST("...), text), " AS JSON)"...)
}

// appendConstructor appends a call that builds a scanned container, which is not empty.
func appendConstructor(dst, text []byte) ([]byte, error) {
	isObject, closer := text[0] == '{', "]"
	if isObject {
		dst, closer = append(dst, "JSON_OBJECT("...), "}"
	} else {
		dst = append(dst, "JSON_ARRAY("...)
	}
	for {
		text = skipSpace(text[1:])
		var err error
		if isObject {
			if dst, text, err = appendKey(dst, text); err != nil {
				return nil, err
			}
		}
		dst, text, err = appendArgument(dst, text)
		switch {
		case err != nil:
			return nil, err
		case string(text) == closer:
			return append(dst, ')'), nil
		case len(text) == 0 || text[0] != ',':
			return nil, errNotJSON
		}
		dst = append(dst, ',')
	}
}

// appendKey consumes a key and its colon.
func appendKey(dst, text []byte) (out, rest []byte, err error) {
	length, err := scanString(text)
	if err != nil {
		return nil, nil, err
	}
	key, rest := text[:length], skipSpace(text[length:])
	if len(rest) == 0 || rest[0] != ':' {
		return nil, nil, errNotJSON
	}
	if bytes.IndexByte(key, '\\') >= 0 {
		dst = append(sqlescape.AppendString(append(dst, "JSON_UNQUOTE("...), key), ')')
	} else {
		dst = sqlescape.AppendString(dst, key[1:length-1])
	}
	return append(dst, ','), skipSpace(rest[1:]), nil
}

// appendArgument consumes one value, and appends it as an argument of JSON_ARRAY or JSON_OBJECT.
func appendArgument(dst, text []byte) (out, rest []byte, err error) {
	if len(text) > 0 && beginsNumber(text[0]) {
		kind, length, err := scanNumber(text)
		if err != nil {
			return nil, nil, err
		}
		return appendNumberSQL(dst, text[:length], kind), skipSpace(text[length:]), nil
	}
	length, parsable, err := scanValue(text)
	if err != nil {
		return nil, nil, err
	}
	switch value := text[:length]; {
	case !parsable:
		dst, err = appendConstructor(dst, value)
	case value[0] == '"' && bytes.IndexByte(value, '\\') < 0:
		dst = sqlescape.AppendString(dst, value[1:length-1])
	case literalLength(value) > 0:
		dst = append(dst, value...)
	default:
		dst = appendParsed(dst, value)
	}
	return dst, skipSpace(text[length:]), err
}

// scanValue finds the end of the value that text begins with, and reports whether the server's JSON parser keeps
// all its numbers. It checks tokens and depth, and leaves the rest of the grammar to whoever parses the value.
func scanValue(text []byte) (length int, parsable bool, err error) {
	parsable = true
	for depth := 0; length < len(text); {
		width := 1
		switch b := text[length]; {
		case b == '"':
			width, err = scanString(text[length:])
		case beginsNumber(b):
			var kind numberKind
			kind, width, err = scanNumber(text[length:])
			parsable = parsable && (kind == integerNumber || kind == shortDouble)
		case b == '{' || b == '[':
			if depth++; depth > maxDepth {
				err = errTooDeep
			}
		case depth > 0 && (b == '}' || b == ']'):
			depth--
		case depth > 0 && (b == ',' || b == ':' || isSpace(b)):
		default:
			if width = literalLength(text[length:]); width == 0 {
				err = errNotJSON
			}
		}
		if err != nil {
			return 0, false, err
		}
		if length += width; depth == 0 {
			return length, parsable, nil
		}
	}
	return 0, false, errNotJSON
}

// scanString returns the length, with its quotes, of the string that text begins with.
func scanString(text []byte) (int, error) {
	if len(text) == 0 || text[0] != '"' {
		return 0, errNotJSON
	}
	for end := 1; ; {
		quote := bytes.IndexByte(text[end:], '"')
		if quote < 0 {
			return 0, errNotJSON
		}
		end += quote + 1
		backslashes := 0
		for text[end-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return end, nil
		}
	}
}

func literalLength(text []byte) int {
	for _, literal := range literals {
		if len(text) >= len(literal) && string(text[:len(literal)]) == literal {
			return len(literal)
		}
	}
	return 0
}

func beginsNumber(b byte) bool { return b == '-' || isDigit(b) }
func isSpace(b byte) bool      { return b == ' ' || b == '\n' || b == '\t' || b == '\r' }

func skipSpace(text []byte) []byte {
	for len(text) > 0 && isSpace(text[0]) {
		text = text[1:]
	}
	return text
}
