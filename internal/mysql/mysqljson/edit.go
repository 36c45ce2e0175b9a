package mysqljson

import (
	"bytes"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// FindEdit returns the smallest member of after that holds all its differences from before, and its path, in
// the memory of scratch. JSON_REPLACE with the two turns before into after. Both are [change.JSON] values from
// the stream. It reports false if that is the whole document, or if the server could not parse it exactly.
func FindEdit(scratch, before, after []byte) (path, member []byte, ok bool) {
	if len(before) == 0 || len(after) == 0 || before[0] == change.TypedJSON || after[0] == change.TypedJSON {
		return scratch, nil, false
	}
	path = append(scratch[:0], '$')
	for shared := sharedLength(before, after); after[0] == '{' || after[0] == '['; {
		longer, start := appendLegAt(path, after, shared)
		if start == 0 {
			break
		}
		oldEnd, newEnd := start+valueLength(before[start:]), start+valueLength(after[start:])
		if oldEnd == start || newEnd == start || !bytes.Equal(before[oldEnd:], after[newEnd:]) {
			break
		}
		path, before, after, shared = longer, before[start:oldEnd], after[start:newEnd], shared-start
	}
	return path, after, len(path) > len("$") && IsPlain(after)
}

func sharedLength(a, b []byte) int {
	const stride = 64
	n, most := 0, min(len(a), len(b))
	for n+stride <= most && bytes.Equal(a[n:n+stride], b[n:n+stride]) {
		n += stride
	}
	for n < most && a[n] == b[n] {
		n++
	}
	return n
}

// appendLegAt appends the path leg of the container's member that begins at or before offset and does not end
// before it, and returns where that begins, or 0 if there is none.
func appendLegAt(path, container []byte, offset int) (_ []byte, start int) {
	rest := container
	for index := 0; len(rest) > 0; index++ {
		rest = skipSpace(rest[1:])
		var key []byte
		if container[0] == '{' {
			length, err := scanString(rest)
			if err != nil || length == len(rest) {
				break
			}
			key, rest = rest[:length], skipSpace(rest[length+len(":"):])
		}
		start, length := len(container)-len(rest), valueLength(rest)
		switch {
		case start > offset:
			return path, 0
		case start+length < offset:
			rest = rest[length:]
		case key == nil:
			return append(strconv.AppendInt(append(path, '['), int64(index), 10), ']'), start
		case bytes.IndexByte(key, '\\') >= 0: // servers differ in how they read escapes in a path
			return path, 0
		default:
			return append(append(path, '.'), key...), start
		}
	}
	return path, 0
}

// valueLength finds the end of a member without judging it, or returns 0.
func valueLength(text []byte) int {
	for at, depth := 0, 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			length, err := scanString(text[at:])
			if err != nil {
				return 0
			}
			at += length - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth == 0 {
				return at
			}
			depth--
		case ',':
			if depth == 0 {
				return at
			}
		}
	}
	return 0
}
