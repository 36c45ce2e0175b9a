package sorter

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/base/wire"
	"github.com/tailrace-cdc/tailrace/internal/change"
)

const (
	sorterTag     = 's'
	persistedTag  = 'p'
	floorTag      = 'f'
	definitionTag = 'd'
	blockTag      = 'b'
	positionSize  = 16
)

var versionKey = []byte{'v'}

func (s *Sorter) prefix() []byte { return wire.AppendBytes([]byte{sorterTag}, s.id) }

func (s *Sorter) tagKey(tag byte) []byte { return append(s.prefix(), tag) }

func (s *Sorter) tableKey(tag byte, name change.Name) []byte {
	return wire.AppendBytes(wire.AppendBytes(s.tagKey(tag), name.Schema), name.Table)
}

func (s *Sorter) blockKey(name change.Name, at change.Position) []byte {
	key := binary.BigEndian.AppendUint64(s.tableKey(blockTag, name), uint64(at.TS))
	return binary.BigEndian.AppendUint64(key, at.Row)
}

// keyAfter returns the first key after the block at a position.
func (s *Sorter) keyAfter(name change.Name, at change.Position) []byte {
	return append(s.blockKey(name, at), 0)
}

func positionOf(blockKey []byte) change.Position {
	at := blockKey[max(len(blockKey)-positionSize, 0):]
	if len(at) < positionSize {
		return change.Position{}
	}
	return change.Position{TS: change.Timestamp(binary.BigEndian.Uint64(at)), Row: binary.BigEndian.Uint64(at[8:])}
}

// prefixEnd returns a key after all that begin with prefix, none of which goes on with that many 0xff.
func prefixEnd(prefix []byte) []byte {
	return slices.Concat(prefix, bytes.Repeat([]byte{0xff}, 33))
}
