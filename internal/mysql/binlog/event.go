// Package binlog reads the binary log of MySQL 8.0 and later, and of MariaDB: its events, GTIDs and row images.
//
// What is parsed from an event points into it unless it is a string, and nothing is allocated for an ordinary
// transaction.
package binlog

import (
	"encoding/binary"
	"errors"
)

// EventType is the number by which the log tells events apart.
type EventType uint8

// The events that a supported server can send.
const (
	QueryEvent              EventType = 2
	StopEvent               EventType = 3
	RotateEvent             EventType = 4
	IntVarEvent             EventType = 5
	AppendBlockEvent        EventType = 9
	DeleteFileEvent         EventType = 11
	RandEvent               EventType = 13
	UserVarEvent            EventType = 14
	FormatDescriptionEvent  EventType = 15
	XIDEvent                EventType = 16
	BeginLoadEvent          EventType = 17
	ExecuteLoadEvent        EventType = 18
	TableMapEvent           EventType = 19
	WriteRowsV1Event        EventType = 23
	UpdateRowsV1Event       EventType = 24
	DeleteRowsV1Event       EventType = 25
	IncidentEvent           EventType = 26
	HeartbeatEvent          EventType = 27
	IgnorableEvent          EventType = 28
	RowsQueryEvent          EventType = 29
	WriteRowsEvent          EventType = 30
	UpdateRowsEvent         EventType = 31
	DeleteRowsEvent         EventType = 32
	GTIDEvent               EventType = 33
	AnonymousGTIDEvent      EventType = 34
	PreviousGTIDsEvent      EventType = 35
	TransactionContextEvent EventType = 36
	ViewChangeEvent         EventType = 37
	XAPrepareEvent          EventType = 38
	PartialUpdateRowsEvent  EventType = 39
	PayloadEvent            EventType = 40
	HeartbeatV2Event        EventType = 41
	TaggedGTIDEvent         EventType = 42
)

// MariaDB's own events. A Stream also inflates its compressed ones, and returns them under their plain types.
const (
	AnnotateRowsEvent    EventType = 160
	CheckpointEvent      EventType = 161
	MariaDBGTIDEvent     EventType = 162
	GTIDListEvent        EventType = 163
	StartEncryptionEvent EventType = 164
)

// BeginsTransaction reports whether the event is a GTID of any kind.
func (t EventType) BeginsTransaction() bool {
	return t == GTIDEvent || t == AnonymousGTIDEvent || t == TaggedGTIDEvent || t == MariaDBGTIDEvent
}

// HoldsRows reports whether [Rows.Parse] reads the event.
func (t EventType) HoldsRows() bool {
	return t >= WriteRowsEvent && t <= DeleteRowsEvent || t == PartialUpdateRowsEvent ||
		t >= WriteRowsV1Event && t <= DeleteRowsV1Event
}

const (
	headerSize    = 19
	checksumSize  = 4
	flagIgnorable = 0x80
	// maxEventSize leaves room above the largest max_allowed_packet for an update's two images.
	maxEventSize = 1<<31 - 1
)

// ErrMalformed reports an event that does not have the layout of its type.
var ErrMalformed = errors.New("malformed binlog event")

// Event is one event, without its checksum.
type Event struct {
	Body []byte
	// Offset is where the event begins in its file, or where the compressed transaction that holds it does.
	Offset   uint64
	Seconds  uint32 // the writer's clock
	ServerID uint32
	Flags    uint16
	Type     EventType
}

// Ignorable reports whether the server allows a reader that does not know the event to pass over it.
func (e *Event) Ignorable() bool { return e.Flags&flagIgnorable != 0 }

// setHeader returns the event's size, and the low 32 bits of the offset at which it ends.
func (e *Event) setHeader(header []byte) (size, end uint32) {
	_ = header[headerSize-1]
	e.Seconds = binary.LittleEndian.Uint32(header)
	e.Type = EventType(header[4])
	e.ServerID = binary.LittleEndian.Uint32(header[5:])
	e.Flags = binary.LittleEndian.Uint16(header[17:])
	return binary.LittleEndian.Uint32(header[9:]), binary.LittleEndian.Uint32(header[13:])
}
