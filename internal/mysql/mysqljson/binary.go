package mysqljson

import (
	"encoding/binary"
	"math"
)

// The type bytes of the binary form.
const (
	smallObject byte = iota
	largeObject
	smallArray
	largeArray
	literalType
	int16Type
	uint16Type
	int32Type
	uint32Type
	int64Type
	uint64Type
	doubleType
	stringType
	opaqueType byte = 15
)

var (
	literals     = [...]string{"null", "true", "false"}
	nullDocument = []byte{literalType, 0}
)

// node is one value. Its data is exactly the value's bytes, and long enough for its kind.
type node struct {
	kind byte
	data []byte
}

// readNode finds the end of the value that data begins with.
func readNode(kind byte, data []byte) (node, error) {
	var size uint64
	switch kind {
	case smallObject, largeObject, smallArray, largeArray:
		n := node{kind, data}
		if len(data) < 2*n.wordSize() {
			return node{}, errDamaged
		}
		size = uint64(n.word(n.wordSize()))
		if size < 2*uint64(n.wordSize())+uint64(n.word(0))*uint64(n.keyEntrySize()+n.valueEntrySize()) {
			return node{}, errDamaged
		}
	case literalType:
		if len(data) > 0 && int(data[0]) >= len(literals) {
			return node{}, errDamaged
		}
		size = 1
	case int16Type, uint16Type:
		size = 2
	case int32Type, uint32Type:
		size = 4
	case int64Type, uint64Type, doubleType:
		size = 8
	case stringType, opaqueType:
		if kind == opaqueType && len(data) > 0 {
			size = 1
		}
		length, width := binary.Uvarint(data[size:])
		if width <= 0 || length > math.MaxUint32 {
			return node{}, errDamaged
		}
		size += uint64(width) + length
	default:
		return node{}, errDamaged
	}
	if size > uint64(len(data)) {
		return node{}, errDamaged
	}
	return node{kind, data[:size]}, nil
}

func readDocument(document []byte) (node, error) {
	if len(document) == 0 {
		document = nullDocument
	}
	return readNode(document[0], document[1:])
}

func (n node) isContainer() bool { return n.kind <= largeArray }
func (n node) isObject() bool    { return n.kind <= largeObject }
func (n node) isArray() bool     { return n.kind == smallArray || n.kind == largeArray }
func (n node) isUnsigned() bool {
	return n.kind == uint16Type || n.kind == uint32Type || n.kind == uint64Type
}

func (n node) wordSize() int {
	if n.kind == largeObject || n.kind == largeArray {
		return 4
	}
	return 2
}

func (n node) word(at int) uint32 {
	if n.wordSize() == 4 {
		return binary.LittleEndian.Uint32(n.data[at:])
	}
	return uint32(binary.LittleEndian.Uint16(n.data[at:]))
}

func (n node) keyEntrySize() int {
	if n.isObject() {
		return n.wordSize() + 2
	}
	return 0
}

func (n node) valueEntrySize() int { return 1 + n.wordSize() }
func (n node) count() int          { return int(n.word(0)) }
func (n node) headerSize() int {
	return 2*n.wordSize() + n.count()*(n.keyEntrySize()+n.valueEntrySize())
}

// inlines reports whether the container keeps values of this kind in their entries.
func (n node) inlines(kind byte) bool {
	return kind >= literalType && (kind <= uint16Type || kind <= uint32Type && n.wordSize() == 4)
}

// member returns a container's i-th value, and an object's key for it.
func (n node) member(i int) (key []byte, value node, err error) {
	entries, size := 2*n.wordSize(), uint64(len(n.data))
	if n.isObject() {
		at := entries + i*n.keyEntrySize()
		start := uint64(n.word(at))
		end := start + uint64(binary.LittleEndian.Uint16(n.data[at+n.wordSize():]))
		if end > size {
			return nil, node{}, errDamaged
		}
		key = n.data[start:end]
	}
	at := entries + n.count()*n.keyEntrySize() + i*n.valueEntrySize()
	kind, start := n.data[at], uint64(at+1)
	if !n.inlines(kind) {
		if start = uint64(n.word(at + 1)); start > size {
			return nil, node{}, errDamaged
		}
	}
	value, err = readNode(kind, n.data[start:])
	return key, value, err
}

// payload returns the bytes of a string or an opaque value.
func (n node) payload() []byte {
	data := n.data
	if n.kind == opaqueType {
		data = data[1:]
	}
	_, width := binary.Uvarint(data)
	return data[width:]
}

func (n node) unsigned() uint64 {
	switch len(n.data) {
	case 2:
		return uint64(binary.LittleEndian.Uint16(n.data))
	case 4:
		return uint64(binary.LittleEndian.Uint32(n.data))
	default:
		return binary.LittleEndian.Uint64(n.data)
	}
}

func (n node) signed() int64 {
	unused := 64 - 8*len(n.data)
	return int64(n.unsigned()<<unused) >> unused // extends the sign
}

func inspectDocument(document []byte) (root node, typed bool, err error) {
	if root, err = readDocument(document); err != nil {
		return node{}, false, err
	}
	typed, err = root.inspect(0)
	return root, typed, err
}

// inspect checks a value's structure, and reports whether it holds a type that its text loses. After it, a walk
// of the value is bounded in depth and linear in time.
func (n node) inspect(depth int) (typed bool, err error) {
	if !n.isContainer() {
		return n.isTypedScalar(), nil
	}
	if depth == maxDepth {
		return false, errTooDeep
	}
	// Members that shared bytes could make a short document endless.
	room := len(n.data) - n.headerSize()
	for i := range n.count() {
		key, value, err := n.member(i)
		if err != nil {
			return false, err
		}
		room -= len(key)
		if !n.inlines(value.kind) {
			room -= len(value.data)
		}
		if room < 0 {
			return false, errDamaged
		}
		valueTyped, err := value.inspect(depth + 1)
		if err != nil {
			return false, err
		}
		typed = typed || valueTyped
	}
	return typed, nil
}

// isTypedScalar knows that the server parses an integer as unsigned exactly if it lies above 32 bits.
func (n node) isTypedScalar() bool {
	switch {
	case n.isUnsigned():
		return n.unsigned() <= math.MaxUint32
	case n.kind == int64Type:
		return n.signed() > math.MaxUint32
	default:
		return n.kind == opaqueType
	}
}
