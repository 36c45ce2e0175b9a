package avro

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

var (
	errMismatch = errors.New("the value does not match its schema")
	errNull     = errors.New("the value is NULL, which its schema does not allow")
)

// node writes the values of one place in a schema.
type node struct {
	kind        kind
	name        string // of a record's field, as the JSON has it
	optional    bool
	valueBranch int64  // in the union of an optional node; null is the other
	children    []node // a record's fields, or an array's item
}

// transcode appends the binary form of the JSON value that text begins with, and returns the text after it.
// The JSON has no white space, and a record's members are in the schema's order.
func (n *node) transcode(dst, text []byte) (extended, rest []byte, err error) {
	if len(text) == 0 {
		return nil, nil, errMismatch
	}
	if rest, isNull := bytes.CutPrefix(text, []byte("null")); isNull {
		if !n.optional {
			return nil, nil, errNull
		}
		return binary.AppendVarint(dst, 1-n.valueBranch), rest, nil
	}
	if n.optional {
		dst = binary.AppendVarint(dst, n.valueBranch)
	}
	switch n.kind {
	case recordKind:
		return n.transcodeRecord(dst, text)
	case arrayKind:
		return n.children[0].transcodeItems(dst, text)
	case stringKind:
		return transcodeString(dst, text)
	case bytesKind:
		return transcodeBytes(dst, text)
	}
	end := 0
	for end < len(text) && text[end] != ',' && text[end] != '}' && text[end] != ']' {
		end++
	}
	dst, err = appendScalar(dst, n.kind, text[:end])
	return dst, text[end:], err
}

func (n *node) transcodeRecord(dst, text []byte) (extended, rest []byte, err error) {
	if text[0] != '{' {
		return nil, nil, errMismatch
	}
	text = text[1:]
	for i := range n.children {
		child, ok := &n.children[i], true
		if i > 0 {
			text, ok = bytes.CutPrefix(text, []byte(","))
		}
		if ok {
			text, ok = child.cutLabel(dst, text)
		}
		if !ok {
			return nil, nil, fmt.Errorf("field %s: %w", child.name, errMismatch)
		}
		if dst, text, err = child.transcode(dst, text); err != nil {
			return nil, nil, fmt.Errorf("field %s: %w", child.name, err)
		}
	}
	if len(text) == 0 || text[0] != '}' {
		return nil, nil, errMismatch
	}
	return dst, text[1:], nil
}

// cutLabel checks a member's name, as a value in the wrong field would go unnoticed. The room after scratch is used.
func (n *node) cutLabel(scratch, text []byte) (rest []byte, ok bool) {
	if end := 1 + len(n.name); len(text) > end+1 && string(text[1:end]) == n.name && text[end] == '"' && text[end+1] == ':' {
		return text[end+2:], true
	}
	name, rest, err := jsontext.AppendUnquoted(scratch[len(scratch):], text)
	rest, hasColon := bytes.CutPrefix(rest, []byte(":"))
	return rest, err == nil && hasColon && string(name) == n.name
}

// transcodeItems writes an array as one block.
func (n *node) transcodeItems(dst, text []byte) (extended, rest []byte, err error) {
	if rest, isEmpty := bytes.CutPrefix(text, []byte("[]")); isEmpty {
		return append(dst, 0), rest, nil
	}
	start, count := len(dst), 0
	for separator := byte('['); len(text) > 0 && text[0] == separator; separator = ',' {
		if dst, text, err = n.transcode(dst, text[1:]); err != nil {
			return nil, nil, err
		}
		count++
	}
	if len(text) == 0 || text[0] != ']' {
		return nil, nil, errMismatch
	}
	return append(insertCount(dst, start, count), 0), text[1:], nil
}

func insertCount(dst []byte, at, count int) []byte {
	var scratch [binary.MaxVarintLen64]byte
	return slices.Insert(dst, at, binary.AppendVarint(scratch[:0], int64(count))...)
}

func appendScalar(dst []byte, k kind, text []byte) ([]byte, error) {
	if (k == floatKind || k == doubleKind) && len(text) > 0 && text[0] == '"' { // NaN, or an infinity
		text = bytes.Trim(text, `"`)
	}
	switch k {
	case intKind, longKind:
		number, err := strconv.ParseInt(string(text), 10, 64)
		if errors.Is(err, strconv.ErrRange) {
			return nil, fmt.Errorf("%s is too large for Avro's long; set unsigned-bigint: precise under the sink's messages", text)
		}
		if err == nil && (k == longKind || number == int64(int32(number))) {
			return binary.AppendVarint(dst, number), nil
		}
	case floatKind:
		if number, err := strconv.ParseFloat(string(text), 32); err == nil {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(number))), nil
		}
	case doubleKind:
		if number, err := strconv.ParseFloat(string(text), 64); err == nil {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(number)), nil
		}
	case booleanKind:
		switch string(text) {
		case "false":
			return append(dst, 0), nil
		case "true":
			return append(dst, 1), nil
		}
	}
	return nil, errMismatch
}

// cutPlainString reads a JSON string that has no escapes.
func cutPlainString(text []byte) (content, rest []byte, ok bool) {
	end := bytes.IndexByte(text[1:], '"') + 1
	if text[0] != '"' || end == 0 || bytes.IndexByte(text[1:end], '\\') >= 0 {
		return nil, nil, false
	}
	return text[1:end], text[end+1:], true
}

func transcodeBytes(dst, text []byte) (extended, rest []byte, err error) {
	encoded, rest, ok := cutPlainString(text)
	if !ok {
		return nil, nil, errMismatch
	}
	length := base64.RawStdEncoding.DecodedLen(len(bytes.TrimRight(encoded, "=")))
	dst, err = base64.StdEncoding.AppendDecode(binary.AppendVarint(dst, int64(length)), encoded)
	return dst, rest, err
}

func transcodeString(dst, text []byte) (extended, rest []byte, err error) {
	if content, rest, ok := cutPlainString(text); ok {
		return append(binary.AppendVarint(dst, int64(len(content))), content...), rest, nil
	}
	start := len(dst)
	if dst, rest, err = jsontext.AppendUnquoted(dst, text); err != nil {
		return nil, nil, err
	}
	return insertCount(dst, start, len(dst)-start), rest, nil
}
