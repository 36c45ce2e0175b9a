package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/memquota/bufferaccount"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// FirstOffset is where a file's first event begins.
const FirstOffset = 4

const (
	commandDump     = 0x12
	commandDumpGTID = 0x1e
	dumpStopAtEnd   = 1 << 0
	dumpHeartbeatV2 = 1 << 1 // has 64-bit offsets; servers before 8.0.26 ignore the flag
	knowsGTIDs      = 4      // the capability without which MariaDB rewrites its own events as older ones
)

var errChecksum = errors.New("a binlog event fails its checksum")

// Request says what part of the log to send.
type Request struct {
	// Exclude, unless nil, asks for every transaction that it lacks. Else the log is sent from File and Offset.
	Exclude *GTIDSet
	After   *GTIDPos // is Exclude for MariaDB
	File    string
	Offset  uint64
	// Heartbeat is the period of an idle server's heartbeats. With zero, the stream ends where the log does.
	Heartbeat time.Duration
}

// Messages is the reply to a dump command, as a mysqlwire.Conn gives it.
type Messages interface {
	io.Reader
	Next() (message []byte, whole bool, err error)
}

// Stream returns a log's events with their checksums verified and whatever is compressed inflated. After
// MariaDB's GTID it adds the BEGIN or XA START that MySQL would have logged.
type Stream struct {
	// File and Offset are the place after the last event.
	File   string
	Offset uint64
	// ServerVersion is that of the server when it wrote File, such as 80403.
	ServerVersion int

	messages    Messages
	checksummed bool
	summer      summer
	skipTo      uint64 // events of the first file that end at or before this offset are not returned
	event       Event
	long        mysqlwire.Buffer
	payload     payload

	mariaDB  bool
	opening  []byte // the body of the event to add next, unless empty
	inflated mysqlwire.Buffer
	inflater inflater
}

// Dump turns the connection into a stream.
func Dump(conn *mysqlwire.Conn, request Request, account *bufferaccount.Account) (*Stream, error) {
	// Naming any algorithm tells the server that we know checksums. NONE spares the first rotation one,
	// which comes before the format description that says whether there are any.
	setup := fmt.Sprintf("SET @source_binlog_checksum = 'NONE', @master_binlog_checksum = 'NONE', "+
		"@source_heartbeat_period = %[1]d, @master_heartbeat_period = %[1]d, "+
		"@mariadb_slave_capability = %d", request.Heartbeat.Nanoseconds(), knowsGTIDs)
	if request.After != nil {
		setup += ", @slave_connect_state = '" + request.After.String() + "'"
		request.File, request.Offset = "", FirstOffset
	}
	if err := conn.Exec(setup); err != nil {
		return nil, err
	}
	s := NewStream(conn, account)
	s.mariaDB = IsMariaDB(conn.Version)
	if request.Exclude == nil && request.Offset > math.MaxUint32 {
		s.skipTo, request.Offset = request.Offset, FirstOffset // the command has only 32 bits for it
	}
	if err := conn.Send(request.command(s.mariaDB)); err != nil {
		return nil, err
	}
	return s, nil
}

// NewStream reads the reply to a dump command that has been sent.
func NewStream(messages Messages, account *bufferaccount.Account) *Stream {
	return &Stream{
		messages: messages, payload: payload{account: account},
		long: mysqlwire.NewBuffer(account), inflated: mysqlwire.NewBuffer(account),
	}
}

func (r Request) command(mariaDB bool) []byte {
	order := binary.LittleEndian
	var flags uint16
	if !mariaDB { // which would take the flag for a request for each statement's text
		flags = dumpHeartbeatV2
	}
	if r.Heartbeat == 0 {
		flags |= dumpStopAtEnd
	}
	// The server drops an older reader with the same ID. Real replicas tend to have small ones.
	serverID := rand.Uint32() | 1<<31
	if r.Exclude == nil {
		command := order.AppendUint32([]byte{commandDump}, uint32(r.Offset))
		command = order.AppendUint32(order.AppendUint16(command, flags), serverID)
		return append(command, r.File...)
	}
	command := order.AppendUint32(order.AppendUint16([]byte{commandDumpGTID}, flags), serverID)
	command = order.AppendUint64(order.AppendUint32(command, 0), FirstOffset) // no file name
	set := r.Exclude.encode()
	return append(order.AppendUint32(command, uint32(len(set))), set...)
}

// Close releases the stream's memory. The connection is the caller's to close.
func (s *Stream) Close() {
	s.long.Trim()
	s.inflated.Trim()
	s.payload.close()
}

// Next returns the next event, which is valid until the next call, or io.EOF where a stream without
// heartbeats ends.
func (s *Stream) Next() (*Event, error) {
	if len(s.opening) > 0 {
		s.event.Type, s.event.Body, s.opening = QueryEvent, s.opening, s.opening[:0]
		return &s.event, nil
	}
	for {
		s.event.Body, s.opening = nil, s.opening[:0]
		s.long.Trim()
		s.inflated.Trim()
		if !s.payload.open() {
			if err := s.receive(); err != nil {
				return nil, err
			}
		}
		if s.payload.open() {
			if err := s.payload.next(&s.event, &s.long); err != nil {
				return nil, fmt.Errorf("compressed transaction at %s:%d: %w", s.File, s.event.Offset, err)
			}
		}
		if s.skipTo == 0 {
			return &s.event, nil
		}
		if s.Offset > s.skipTo {
			return nil, fmt.Errorf("no event of %s ends at offset %d", s.File, s.skipTo)
		}
		if s.Offset == s.skipTo && !s.payload.open() {
			s.skipTo = 0
		}
	}
}

func (s *Stream) receive() error {
	message, whole, err := s.messages.Next()
	if err != nil {
		return err
	}
	if whole && mysqlwire.IsEnd(message) {
		return io.EOF
	}
	if len(message) < 1+headerSize || message[0] != mysqlwire.MarkOK {
		return ErrMalformed
	}
	raw := message[1:]
	size, end := s.event.setHeader(raw)
	if size > maxEventSize || size < headerSize || whole && int(size) != len(raw) {
		return ErrMalformed
	}
	if s.event.Type == PayloadEvent {
		s.advance(size, end)
		if whole {
			return s.payload.begin(bytes.NewReader(message), size, s.checksummed)
		}
		return s.payload.begin(s.messages, size, s.checksummed)
	}
	if !whole {
		if raw, err = s.receiveLong(size); err != nil {
			return err
		}
	}
	if err := s.setBody(raw); err != nil {
		return fmt.Errorf("after %s:%d: %w", s.File, s.Offset, err)
	}
	return s.track(size, end)
}

func (s *Stream) receiveLong(size uint32) ([]byte, error) {
	if err := fill(&s.long, s.messages, 1+int(size)); err != nil {
		return nil, err
	}
	return s.long.Bytes[1:], expectEnd(s.messages)
}

// fill reads an event of a size that no checksum has confirmed yet. So a large one gets its memory only once
// a share of it has arrived.
func fill(buffer *mysqlwire.Buffer, from io.Reader, size int) error {
	for have := 0; ; {
		next := bufferaccount.NextSize(have, size)
		buffer.Resize(next)
		if err := readFull(from, buffer.Bytes[have:]); err != nil || next == size {
			return err
		}
		have = next
	}
}

func (s *Stream) setBody(raw []byte) error {
	end := len(raw)
	if s.event.Type == FormatDescriptionEvent {
		// It ends with the file's algorithm, then room for a checksum even if there is none.
		if end -= checksumSize; end <= headerSize {
			return ErrMalformed
		}
		s.checksummed = raw[end-1] != 0
	} else if s.checksummed {
		if end -= checksumSize; end < headerSize {
			return ErrMalformed
		}
	}
	if s.checksummed && s.summer.sum(raw[:end]) != binary.LittleEndian.Uint32(raw[end:]) {
		return errChecksum
	}
	s.event.Body = raw[headerSize:end]
	return nil
}

// track moves File and Offset over the event, and unfolds it if it is MariaDB's.
func (s *Stream) track(size, end uint32) (err error) {
	body := mysqlwire.Cursor{Rest: s.event.Body}
	switch s.event.Type {
	case RotateEvent:
		if s.skipTo != 0 && s.File != "" {
			return fmt.Errorf("%s ends before offset %d", s.File, s.skipTo)
		}
		s.Offset = body.Uint(8)
		s.File = string(body.Rest)
	case FormatDescriptionEvent:
		body.Bytes(2)
		s.ServerVersion = ParseVersion(string(body.Bytes(50)))
		if end != 0 { // it is zero when the stream starts further on
			s.advance(size, end)
		}
	case HeartbeatEvent:
		if s.mariaDB && end == 0 { // the offset is too large for the header
			s.Offset = max(s.Offset, body.Uint(8))
		} else {
			s.advance(0, end)
		}
	case StartEncryptionEvent: // is sent from the top of the file, wherever the stream starts
	case MariaDBGTIDEvent:
		s.advance(size, end)
		s.opening, err = appendOpening(s.opening, s.event.Body)
	case HeartbeatV2Event:
		const fieldOffset = 2
		for len(body.Rest) > 0 {
			field := body.Packed()
			if field == 0 {
				break
			}
			if value := (mysqlwire.Cursor{Rest: body.Counted()}); field == fieldOffset {
				s.Offset = max(s.Offset, value.Packed())
			}
		}
	default:
		s.advance(size, end)
		if s.event.Type.compressed() {
			err = inflateEvent(&s.event, &s.inflated, &s.inflater)
		}
	}
	if body.Short {
		return ErrMalformed
	}
	return err
}

// advance takes the high bits of the offset from the previous one, as a header has only the low 32.
func (s *Stream) advance(size, end uint32) {
	s.Offset += uint64(end - uint32(s.Offset))
	s.event.Offset = s.Offset - uint64(size)
}

// IsMariaDB reports whether a server's version text is MariaDB's.
func IsMariaDB(version string) bool { return strings.Contains(version, "MariaDB") }

// ParseVersion turns a text such as 8.4.3-log into 80403, or into zero if it is no version.
func ParseVersion(text string) int {
	if IsMariaDB(text) {
		text = strings.TrimPrefix(text, "5.5.5-") // which its greeting has for the sake of old replicas
	}
	var major, minor, patch int
	if _, err := fmt.Sscanf(text, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return 0
	}
	return major*10000 + minor*100 + patch
}

func readFull(r io.Reader, p []byte) error {
	_, err := io.ReadFull(r, p)
	return cutShort(err)
}

// cutShort replaces io.EOF, which callers take for the end of the log.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return ErrMalformed
	}
	return err
}

func expectEnd(r io.Reader) error {
	var extra [1]byte
	switch n, err := r.Read(extra[:]); {
	case n > 0 || err == nil:
		return ErrMalformed
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}
