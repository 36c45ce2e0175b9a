package binlog

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"

	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// GTID is the event that begins a transaction. One value is reused, so that its domain's text is too.
type GTID struct {
	Domain   string // empty if the transaction is anonymous
	Sequence uint64
	Micros   int64 // when it committed on the server that first ran it

	uuid [uuidSize]byte // of the last domain that was not empty
	tag  []byte
	text string

	domainID, serverID uint32 // of MariaDB's, which text then names
}

// Parse reads an event that BeginsTransaction.
func (g *GTID) Parse(event *Event) error {
	if event.Type == MariaDBGTIDEvent {
		return g.parseMariaDB(event)
	}
	cursor := mysqlwire.Cursor{Rest: event.Body}
	var uuid [uuidSize]byte
	var tag []byte
	g.Micros = 0
	if event.Type == TaggedGTIDEvent {
		tag = g.parseTagged(&cursor, &uuid)
	} else {
		g.parsePlain(&cursor, &uuid)
	}
	if g.Micros == 0 { // it came through a server too old to log it
		g.Micros = int64(event.Seconds) * 1e6
	}
	switch {
	case cursor.Short:
		return ErrMalformed
	case event.Type == AnonymousGTIDEvent:
		g.Domain, g.Sequence = "", 0
		return nil
	case g.Sequence == 0 || g.Sequence >= math.MaxInt64:
		return ErrMalformed
	}
	if g.text == "" || uuid != g.uuid || !bytes.Equal(tag, g.tag) {
		if len(tag) > 0 && !tagPattern.Match(tag) {
			return ErrMalformed
		}
		g.uuid, g.tag = uuid, append(g.tag[:0], tag...)
		g.text = string(appendDomain(make([]byte, 0, 2*uuidTextSize), g.uuid[:], tag))
	}
	g.Domain = g.text
	return nil
}

// parseMariaDB gives Domain the form DOMAIN-SERVER, so that with Sequence it is all of the GTID.
func (g *GTID) parseMariaDB(event *Event) error {
	cursor := mysqlwire.Cursor{Rest: event.Body}
	g.Sequence, g.Micros = cursor.Uint(8), int64(event.Seconds)*1e6
	domainID := uint32(cursor.Uint(4))
	if cursor.Short {
		return ErrMalformed
	}
	if g.text == "" || domainID != g.domainID || event.ServerID != g.serverID {
		g.domainID, g.serverID = domainID, event.ServerID
		g.text = fmt.Sprintf("%d-%d", domainID, event.ServerID)
	}
	g.Domain = g.text
	return nil
}

func (g *GTID) parsePlain(cursor *mysqlwire.Cursor, uuid *[uuidSize]byte) {
	const logicalClockSize, timeSize, originalFollows = 17, 7, 1 << 55
	cursor.Bytes(1) // flags
	copy(uuid[:], cursor.Bytes(uuidSize))
	g.Sequence = cursor.Uint(8)
	if len(cursor.Rest) < logicalClockSize+timeSize {
		return
	}
	cursor.Bytes(logicalClockSize)
	micros := cursor.Uint(timeSize)
	if micros&originalFollows != 0 {
		micros = cursor.Uint(timeSize)
	}
	g.Micros = int64(micros)
}

// parseTagged reads numbered fields in rising order, up to the last that matters here.
func (g *GTID) parseTagged(cursor *mysqlwire.Cursor, uuid *[uuidSize]byte) (tag []byte) {
	const fieldUUID, fieldSequence, fieldTag, fieldImmediateTime, fieldOriginalTime = 1, 2, 3, 6, 7
	for range 3 { // format version, size, last field that a reader must know
		varUint(cursor)
	}
	g.Sequence = 0
	for len(cursor.Rest) > 0 {
		switch field := varUint(cursor); {
		case field == fieldUUID:
			for i := range uuid {
				uuid[i] = byte(varUint(cursor))
			}
		case field == fieldSequence:
			g.Sequence = varUint(cursor) >> 1 // the low bit is a sign
		case field == fieldTag:
			tag = cursor.Bytes(varUint(cursor))
		case field == fieldImmediateTime || field == fieldOriginalTime:
			g.Micros = int64(varUint(cursor))
		case field > fieldOriginalTime:
			return tag
		default:
			varUint(cursor)
		}
	}
	return tag
}

// varUint takes a number whose first byte has one trailing 1 bit for each further byte.
func varUint(cursor *mysqlwire.Cursor) uint64 {
	first := cursor.Uint(1)
	more := uint64(bits.TrailingZeros8(^uint8(first)))
	if more == 8 {
		return cursor.Uint(8)
	}
	return (cursor.Uint(more)<<8 | first) >> (more + 1)
}
