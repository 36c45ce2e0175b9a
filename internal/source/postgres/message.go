package postgres

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"
)

var errCutShort = errors.New("it is shorter than it claims")

// parseMessage reads a message of pgoutput that has no row. The library trusts the counts and lengths in it.
func parseMessage(message []byte) (parsed pglogrepl.Message, err error) {
	defer func() {
		if recover() != nil {
			parsed, err = nil, errCutShort
		}
	}()
	const oidSize = 4
	if pglogrepl.MessageType(message[0]) == pglogrepl.MessageTypeTruncate && uint64(binary.BigEndian.Uint32(message[1:]))*oidSize > uint64(len(message)) {
		return nil, errCutShort
	}
	return pglogrepl.Parse(slices.Clip(message)) // or it could slice on into the next message
}
