package mysqljson

import (
	"encoding/binary"
	"errors"
	"math"
)

// builder writes a container at the end of a buffer. It always takes the large form, as the size is not known
// beforehand, and puts each key next to its value; readers go by the offsets.
type builder struct {
	layout     node // only its kind is set
	start      int
	keyEntry   int // where the next entries go
	valueEntry int
}

func beginContainer(dst []byte, isObject bool, count int) ([]byte, builder) {
	b := builder{layout: node{kind: largeArray}, start: len(dst)}
	if isObject {
		b.layout.kind = largeObject
	}
	b.keyEntry = b.start + 8
	b.valueEntry = b.keyEntry + count*b.layout.keyEntrySize()
	dst = append(dst, make([]byte, b.valueEntry+count*b.layout.valueEntrySize()-b.start)...)
	putWord(dst[b.start:], count)
	return dst, b
}

func putWord(dst []byte, number int) {
	binary.LittleEndian.PutUint32(dst, uint32(number)) // finish refuses what would overflow
}

func (b *builder) copyMembers(dst []byte, container node, from, to int) ([]byte, error) {
	for i := from; i < to; i++ {
		key, value, err := container.member(i)
		if err != nil {
			return nil, err
		}
		dst = b.add(dst, key, value)
	}
	return dst, nil
}

func (b *builder) add(dst, key []byte, value node) []byte {
	dst = b.addKey(dst, key)
	return b.endValue(append(dst, value.data...), value.kind, len(dst))
}

// addKey does nothing for an array.
func (b *builder) addKey(dst, key []byte) []byte {
	if !b.layout.isObject() {
		return dst
	}
	putWord(dst[b.keyEntry:], len(dst)-b.start)
	binary.LittleEndian.PutUint16(dst[b.keyEntry+4:], uint16(len(key))) // no key is longer
	b.keyEntry += b.layout.keyEntrySize()
	return append(dst, key...)
}

// endValue makes dst[start:] the next value.
func (b *builder) endValue(dst []byte, kind byte, start int) []byte {
	entry := dst[b.valueEntry:][:b.layout.valueEntrySize()]
	b.valueEntry += len(entry)
	entry[0] = kind
	if b.layout.inlines(kind) {
		copy(entry[1:], dst[start:])
		return dst[:start]
	}
	putWord(entry[1:], start-b.start)
	return dst
}

func (b *builder) finish(dst []byte) error {
	size := len(dst) - b.start
	if int64(size) > math.MaxUint32 {
		return errors.New("the document outgrows 4 GiB")
	}
	putWord(dst[b.start+4:], size)
	return nil
}
