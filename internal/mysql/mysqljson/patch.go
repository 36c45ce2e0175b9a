package mysqljson

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// The operations of a logged edit.
const (
	replaceOperation = iota
	insertOperation
	removeOperation
)

var (
	errDamagedEdit = errors.New("damaged partial JSON update")
	errNoSuchPlace = errors.New("the document before the update has no such place")
)

// edit is one entry of a logged list: an operation byte, a path and, unless it removes, a binary document.
// The last two each follow their length, which is encoded as in the client protocol.
type edit struct {
	operation byte
	path      []byte
	value     node
}

// AppendPatched applies a PARTIAL_UPDATE_ROWS event's list of edits, given without its length, to the binary
// document of the before-image, and appends the [change.JSON] value that results.
func AppendPatched(dst, beforeBinary, diffs []byte) ([]byte, error) {
	root, _, err := inspectDocument(beforeBinary)
	if err != nil {
		return dst, err
	}
	// Each edit writes the document anew behind the last version, which it then replaces.
	out, start, document := dst, len(dst), beforeBinary
	for len(diffs) > 0 {
		var e edit
		if e, diffs, err = nextEdit(diffs); err != nil {
			return dst, err
		}
		end := len(out)
		var kind byte
		if out, kind, err = e.apply(append(out, 0), root, e.path[1:], 0); err != nil {
			return dst, fmt.Errorf("partial JSON update of %.200q: %w", e.path, err)
		}
		out[end] = kind
		out = dropScratch(out, start, end)
		document = out[start:]
		root = node{kind, document[1:]}
	}
	end := len(out)
	if out, err = AppendValue(out, document); err != nil {
		return dst, err
	}
	return dropScratch(out, start, end), nil
}

func nextEdit(diffs []byte) (e edit, rest []byte, err error) {
	e.operation = diffs[0]
	e.path, rest, err = cutField(diffs[1:])
	if err != nil || e.operation > removeOperation || len(e.path) == 0 || e.path[0] != '$' {
		return edit{}, nil, errDamagedEdit
	}
	if e.operation == removeOperation {
		return e, rest, nil
	}
	document, rest, err := cutField(rest)
	if err != nil || len(document) == 0 {
		return edit{}, nil, errDamagedEdit
	}
	e.value, _, err = inspectDocument(document)
	return e, rest, err
}

func cutField(data []byte) (field, rest []byte, err error) {
	if len(data) == 0 {
		return nil, nil, errDamagedEdit
	}
	length, data := uint64(data[0]), data[1:]
	if length > 250 {
		width := [...]int{0, 2, 3, 8, 0}[length-251]
		if width == 0 || len(data) < width {
			return nil, nil, errDamagedEdit
		}
		var padded [8]byte
		copy(padded[:], data[:width])
		length, data = binary.LittleEndian.Uint64(padded[:]), data[width:]
	}
	if length > uint64(len(data)) {
		return nil, nil, errDamagedEdit
	}
	return data[:length], data[length:], nil
}

// apply appends the data of n as edited at path, which is relative to n, and returns its kind.
func (e *edit) apply(dst []byte, n node, path []byte, depth int) (out []byte, kind byte, err error) {
	for len(path) > 0 {
		var s step
		if s, path, err = nextStep(path); err != nil {
			return nil, 0, err
		}
		if s.isKey && n.isObject() || !s.isKey && n.isArray() {
			return e.applyToMember(dst, n, s, path, depth)
		}
		// What is not an array counts as its own only element.
		if s.isKey || s.index != 0 {
			return nil, 0, errNoSuchPlace
		}
	}
	if e.operation != replaceOperation {
		return nil, 0, errNoSuchPlace
	}
	return append(dst, e.value.data...), e.value.kind, nil
}

func (e *edit) applyToMember(dst []byte, container node, s step, path []byte, depth int) (out []byte, kind byte, err error) {
	if depth == maxDepth {
		return nil, 0, errTooDeep
	}
	at, exists, err := locate(container, s)
	if err != nil {
		return nil, 0, err
	}
	inserts, removes := len(path) == 0 && e.operation == insertOperation, len(path) == 0 && e.operation == removeOperation
	count := container.count()
	switch {
	case inserts && s.isKey && (exists || len(s.key) > math.MaxUint16), !inserts && !exists:
		return nil, 0, errNoSuchPlace
	case inserts:
		count++
	case removes:
		count--
	}
	dst, b := beginContainer(dst, container.isObject(), count)
	if dst, err = b.copyMembers(dst, container, 0, at); err != nil {
		return nil, 0, err
	}
	following := at + 1
	if inserts {
		dst, following = b.add(dst, s.key, e.value), at
	} else if !removes {
		key, value, err := container.member(at)
		if err != nil {
			return nil, 0, err
		}
		dst = b.addKey(dst, key)
		start := len(dst)
		if dst, kind, err = e.apply(dst, value, path, depth+1); err != nil {
			return nil, 0, err
		}
		dst = b.endValue(dst, kind, start)
	}
	if dst, err = b.copyMembers(dst, container, following, container.count()); err != nil {
		return nil, 0, err
	}
	return dst, b.layout.kind, b.finish(dst)
}

// locate returns where the step's member is, or else where it would be inserted.
func locate(container node, s step) (at int, exists bool, err error) {
	count := container.count()
	if !s.isKey {
		at = s.place(count)
		return min(max(at, 0), count), at >= 0 && at < count, nil
	}
	for at = range count {
		key, _, err := container.member(at)
		if err != nil {
			return 0, false, err
		}
		// Keys are sorted by length first.
		if order := cmp.Or(cmp.Compare(len(key), len(s.key)), bytes.Compare(key, s.key)); order >= 0 {
			return at, order == 0, nil
		}
	}
	return count, false, nil
}
