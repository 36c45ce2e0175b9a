package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/memquota/bufferaccount"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

var order = binary.LittleEndian

// script is a server's reply to a dump command. It streams the messages that are longer than long.
type script struct {
	bytes.Reader
	messages [][]byte
	long     int
}

func (s *script) Next() ([]byte, bool, error) {
	if len(s.messages) == 0 {
		return []byte{0xfe}, true, nil
	}
	message := s.messages[0]
	s.messages = s.messages[1:]
	s.Reset(message)
	return message, len(message) <= s.long, nil
}

func rawEvent(kind EventType, end uint32, body []byte, trailer int) []byte {
	raw := order.AppendUint32(append(make([]byte, 4), byte(kind)), 1)
	raw = order.AppendUint32(order.AppendUint32(raw, uint32(headerSize+len(body)+trailer)), end)
	return append(order.AppendUint16(raw, 0), body...)
}

func summed(kind EventType, end uint32, body []byte) []byte {
	raw := rawEvent(kind, end, body, checksumSize)
	return order.AppendUint32(append([]byte{0}, raw...), crc32.ChecksumIEEE(raw))
}

// opening is how a server begins to send a file from an offset.
func opening(offset uint64) [][]byte {
	description := append([]byte("\x04\x008.4.3-log"), make([]byte, 60)...)
	return [][]byte{
		append([]byte{0}, rawEvent(RotateEvent, 0, append(order.AppendUint64(nil, offset), "binlog.000001"...), 0)...),
		summed(FormatDescriptionEvent, 0, append(description, 1)),
	}
}

func compressed(t testing.TB, end uint32, events ...[]byte) []byte {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	inner := slices.Concat(events...)
	fields := append(order.AppendUint16([]byte{2, 1, compressionZstd, 3, 3, 0xfc}, uint16(len(inner))), 0)
	return summed(PayloadEvent, end, encoder.EncodeAll(inner, fields))
}

// drain returns the events after the opening, without their bodies.
func drain(t testing.TB, messages [][]byte, long int, skipTo uint64) (events []Event, s *Stream, err error) {
	quota := memquota.New(1 << 20)
	s = NewStream(&script{messages: messages, long: long}, bufferaccount.New(quota))
	s.skipTo = skipTo
	for {
		var event *Event
		if event, err = s.Next(); err != nil {
			break
		}
		if event.Type != RotateEvent && event.Type != FormatDescriptionEvent {
			events = append(events, Event{Type: event.Type, Offset: event.Offset})
		}
	}
	if s.Close(); quota.Used() != 0 {
		t.Errorf("%d bytes of quota are still in use", quota.Used())
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return events, s, err
}

func TestOffsetsPassFourGigabytes(t *testing.T) {
	const wrap, xidSize = 1 << 32, headerSize + 8 + checksumSize
	xid := func(end uint64) []byte { return summed(XIDEvent, uint32(end), make([]byte, 8)) }
	messages := append(opening(wrap-xidSize), xid(wrap), xid(wrap+xidSize),
		summed(HeartbeatEvent, 5000, []byte("binlog.000001")), xid(wrap+5000+xidSize),
		summed(HeartbeatV2Event, 0, append(order.AppendUint64([]byte{1, 1, 'b', 2, 9, 0xfe}, 3*wrap), 0)), xid(3*wrap+xidSize))
	offsets := func(events []Event) (offsets []uint64) {
		for _, event := range events {
			if event.Type == XIDEvent {
				offsets = append(offsets, event.Offset)
			}
		}
		return offsets
	}
	want := []uint64{wrap - xidSize, wrap, wrap + 5000, 3 * wrap}
	events, s, err := drain(t, messages, 1000, 0)
	if err != nil || !slices.Equal(offsets(events), want) || s.Offset != 3*wrap+xidSize || s.ServerVersion != 80403 {
		t.Errorf("got %v up to %d, version %d, %v", offsets(events), s.Offset, s.ServerVersion, err)
	}
	if events, _, err = drain(t, messages, 1000, wrap+xidSize); err != nil || !slices.Equal(offsets(events), want[2:]) {
		t.Errorf("starting past the wrap: got %v, %v", offsets(events), err)
	}
	if _, _, err = drain(t, messages, 1000, wrap+1); err == nil {
		t.Error("started inside an event")
	}
}

func TestDamageIsFoundBeforeACommit(t *testing.T) {
	payload := compressed(t, 900, rawEvent(RowsQueryEvent, 0, []byte("text"), 0), rawEvent(XIDEvent, 0, make([]byte, 8), 0))
	for _, message := range [][]byte{summed(XIDEvent, 900, make([]byte, 8)), payload} {
		for _, long := range []int{0, 1000} {
			commits := func(message []byte) (bool, error) {
				events, _, err := drain(t, append(opening(4), message), long, 0)
				return slices.ContainsFunc(events, func(e Event) bool { return e.Type == XIDEvent }), err
			}
			if committed, err := commits(message); !committed || err != nil {
				t.Fatalf("a sound event: committed %t, %v", committed, err)
			}
			for i := range message {
				damaged := slices.Clone(message)
				damaged[i] ^= 4
				if committed, err := commits(damaged); committed || err == nil {
					t.Errorf("damage to byte %d: committed %t, %v", i, committed, err)
				}
			}
		}
	}
}

func TestLongEventGetsItsMemoryAsItArrives(t *testing.T) {
	buffer := mysqlwire.NewBuffer(bufferaccount.New(memquota.New(0)))
	if err := fill(&buffer, bytes.NewReader(make([]byte, 1000)), maxEventSize); err == nil || cap(buffer.Bytes) > 4<<20 {
		t.Errorf("a false length took %d bytes, and gave %v", cap(buffer.Bytes), err)
	}
	event := bytes.Repeat([]byte("0123456"), 1<<20)
	if err := fill(&buffer, bytes.NewReader(event), len(event)); err != nil || !bytes.Equal(buffer.Bytes, event) {
		t.Errorf("a long event did not arrive whole: %v", err)
	}
}

func TestEventOverTheLimitIsRefusedUnread(t *testing.T) {
	const bodySize = 100_000
	claiming := func(size uint32) []byte {
		raw := rawEvent(RowsQueryEvent, 0, make([]byte, bodySize), 0)
		order.PutUint32(raw[9:], size)
		return raw
	}
	for name, message := range map[string]func(size uint32) []byte{
		"plain": func(size uint32) []byte { return append([]byte{0}, claiming(size)...) },
		"in a transaction's payload": func(size uint32) []byte {
			fields := slices.Concat([]byte{2, 3, 0xfc, compressionNone, 0, 1, 9, 0xfe}, order.AppendUint64(nil, 4<<30), []byte{0})
			return summed(PayloadEvent, 0, append(fields, claiming(size)...))
		},
	} {
		read := func(size uint32) (unread int, err error) {
			_, s, err := drain(t, append(opening(4), message(size)), 200, 0)
			return s.messages.(*script).Len(), err
		}
		if unread, err := read(2<<30 - 1); unread > checksumSize {
			t.Errorf("%s, at the limit: %v, with %d bytes unread", name, err, unread)
		}
		if unread, err := read(2 << 30); !errors.Is(err, ErrMalformed) || unread < bodySize/2 {
			t.Errorf("%s, over the limit: %v, with %d bytes unread", name, err, unread)
		}
	}
}

func FuzzEvents(f *testing.F) {
	f.Add(uint8(GTIDEvent), append(make([]byte, 17), bytes.Repeat([]byte{1}, 40)...))
	f.Add(uint8(TaggedGTIDEvent), []byte("\x02\x20\x00\x00\x00\x02"+string(make([]byte, 16))+"\x04\x04\x06\x02t"))
	f.Add(uint8(QueryEvent), []byte("\x01\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x07\x00\x0c\x01d\x00\x05\x01Zd\x00BEGIN"))
	f.Add(uint8(PreviousGTIDsEvent), order.AppendUint64(nil, 1))
	f.Add(uint8(HeartbeatV2Event), []byte{2, 1, 9, 0})
	payload := compressed(f, 0, rawEvent(XIDEvent, 0, nil, 0))
	f.Add(uint8(PayloadEvent), payload[1+headerSize:len(payload)-checksumSize])
	// It claims 1 GiB, uncompressed, in one event.
	huge := order.AppendUint32(make([]byte, 9), 1<<30)
	f.Add(uint8(PayloadEvent), slices.Concat([]byte{2, 3, 0xfc, compressionNone, 0, 1, 9, 0xfe}, order.AppendUint64(nil, 1<<30), []byte{0}, huge, make([]byte, 6)))
	f.Fuzz(func(t *testing.T, kind uint8, body []byte) {
		defer allocation.Watch(t, len(body), maxWindow)()
		_, _, _ = drain(t, append(opening(4), summed(EventType(kind), 1000, body)), 200, 0)
		event := &Event{Type: EventType(kind), Body: body}
		var query Query
		if query.Parse(event) == nil {
			_, _ = query.Status(kind > 127)
		}
		set, err := ParsePreviousGTIDs(body)
		if err != nil {
			set = new(GTIDSet)
		}
		var gtid GTID
		if gtid.Parse(event) == nil && gtid.Domain != "" && event.Type != MariaDBGTIDEvent { // MariaDB's go into no set
			set.Add(gtid.Domain, gtid.Sequence)
		}
		if again, err := ParseGTIDSet(set.String()); err != nil || again.String() != set.String() {
			t.Errorf("%s cannot be read back: %v", set, err)
		}
	})
}
