// Package mysqlwire reads a MySQL server's replies in place, with no allocation for a row or a log event.
//
// The protocol's unit is a message, sent as packets of at most 16 MiB. A message that fits the connection's
// buffer is returned as a slice of it; a longer one is read as a stream.
package mysqlwire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/memquota/bufferaccount"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
)

const (
	maxPacket      = 1<<24 - 1
	packetHeader   = 4
	bufferSize     = 128 << 10
	previewSize    = 64
	connectTimeout = 10 * time.Second
)

// The first byte of a reply.
const (
	MarkOK    = 0x00
	markEnd   = 0xfe
	markError = 0xff
)

// ErrMalformed reports a reply that breaks the protocol.
var ErrMalformed = errors.New("malformed reply from the server")

// ServerError is the server's refusal of a command.
type ServerError struct {
	Number  uint16
	Message string
}

func (e *ServerError) Error() string { return fmt.Sprintf("%s (MySQL error %d)", e.Message, e.Number) }

// Number returns the number of the ServerError in err, or zero.
func Number(err error) uint16 {
	if refusal, ok := errors.AsType[*ServerError](err); ok {
		return refusal.Number
	}
	return 0
}

// Conn is a logged-in connection. Only Interrupt may be called concurrently.
type Conn struct {
	// Version is the server's version text.
	Version string
	// Silence is how long one read may wait for the server. Time between reads does not count.
	Silence time.Duration

	socket     net.Conn
	transport  net.Conn // under any TLS, whose Close would wait to say goodbye
	buffer     []byte
	start, end int  // of the unread bytes in buffer
	left       int  // unread bytes of a streamed message's present packet
	continued  bool // another packet follows that one
	pending    bool // a command's reply has not been read to its end
	answered   bool // some of the last command's reply has arrived
	long       Buffer
	values     [][]byte
}

// Dial connects and logs in. Messages longer than the connection's own buffer count against the quota.
func Dial(ctx context.Context, uri config.URI, account *bufferaccount.Account, silence time.Duration) (*Conn, error) {
	encryption, err := mysqlconn.TLS(uri)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", uri.Hosts[0])
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	session, err := client.ConnectWithDialer(ctx, "tcp", uri.Hosts[0], uri.User, uri.Password.Reveal(), "",
		func(context.Context, string, string) (net.Conn, error) { return socket, nil },
		func(c *client.Conn) error {
			// Either would change the layout of commands or replies.
			c.UnsetCapability(gomysql.CLIENT_QUERY_ATTRIBUTES)
			c.UnsetCapability(gomysql.CLIENT_DEPRECATE_EOF)
			c.SetAttributes(map[string]string{"program_name": "tailrace"})
			c.SetTLSConfig(encryption) // with one, it refuses a server that offers no TLS
			return nil
		})
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("log in: %w", explainLogin(err, uri.TLS))
	}
	return &Conn{
		Version:   session.GetServerVersion(),
		Silence:   silence,
		socket:    session.Conn.Conn,
		transport: socket,
		buffer:    make([]byte, bufferSize),
		long:      NewBuffer(account),
	}, nil
}

// explainLogin gives the error the form that mysqlconn knows remedies for.
func explainLogin(err error, settings config.TLS) error {
	if refusal, ok := errors.AsType[*gomysql.MyError](err); ok {
		err = &mysql.MySQLError{Number: refusal.Code, Message: refusal.Message}
	} else if strings.Contains(err.Error(), "does not support TLS") {
		err = mysql.ErrNoTLS
	}
	return mysqlconn.ExplainLogin(err, settings)
}

// Interrupt makes every present and later wait for the server fail.
func (c *Conn) Interrupt() { _ = c.transport.Close() }

// Close ends the connection, and with it the session's locks and transaction.
func (c *Conn) Close() {
	if !c.pending {
		const quit = 0x01
		c.Silence = time.Second
		_ = c.Send([]byte{quit}) // spares the server's log a warning
	}
	c.Interrupt()
	c.long.Trim()
}

// Ready reports whether the connection can take another command.
func (c *Conn) Ready() bool { return !c.pending }

// Stale reports whether the last command failed before any reply, as on a connection that died while idle.
func (c *Conn) Stale() bool { return c.pending && !c.answered }

// Buffered reports whether more of the reply has already arrived.
func (c *Conn) Buffered() bool { return c.start < c.end }

// Send writes a command.
func (c *Conn) Send(command []byte) error {
	c.pending, c.answered = true, false
	if len(command) >= maxPacket {
		return fmt.Errorf("a command of %d bytes is too long", len(command))
	}
	packet := binary.LittleEndian.AppendUint32(make([]byte, 0, packetHeader+len(command)), uint32(len(command)))
	if err := c.socket.SetWriteDeadline(time.Now().Add(c.Silence)); err != nil {
		return lost(err)
	}
	if _, err := c.socket.Write(append(packet, command...)); err != nil {
		return lost(err)
	}
	return nil
}

// Next returns the next message, which is never empty and is valid until the next call. If it is not whole,
// it is only a preview, and the caller must Read the message from its first byte to io.EOF.
func (c *Conn) Next() (message []byte, whole bool, err error) {
	if err := c.beginPacket(); err != nil {
		return nil, false, err
	}
	size := c.left
	if size == 0 {
		return nil, false, ErrMalformed
	}
	if size > len(c.buffer) {
		if err := c.fill(previewSize); err != nil {
			return nil, false, err
		}
		return c.buffer[c.start : c.start+previewSize], false, nil
	}
	if err := c.fill(size); err != nil {
		return nil, false, err
	}
	message = c.buffer[c.start : c.start+size : c.start+size]
	c.start += size
	c.left = 0
	if message[0] == markError {
		return nil, false, c.refusal(message)
	}
	c.answered = true
	return message, true, nil
}

// Read continues a message that Next did not return whole.
func (c *Conn) Read(p []byte) (int, error) {
	c.answered = true
	for c.left == 0 {
		if !c.continued {
			return 0, io.EOF
		}
		if err := c.beginPacket(); err != nil {
			return 0, err
		}
	}
	if err := c.fill(1); err != nil {
		return 0, err
	}
	n := copy(p, c.buffer[c.start:min(c.end, c.start+c.left)])
	c.start += n
	c.left -= n
	return n, nil
}

func (c *Conn) refusal(message []byte) error {
	const textStart = 9 // mark, number, '#' and SQLSTATE
	if len(message) < textStart {
		return ErrMalformed
	}
	refusal := &ServerError{Number: binary.LittleEndian.Uint16(message[1:]), Message: string(message[textStart:])}
	const shutdown, idleTooLong = 1053, 4031 // farewells, not answers
	if refusal.Number != shutdown && refusal.Number != idleTooLong {
		c.pending, c.answered = false, true
	}
	return refusal
}

func (c *Conn) beginPacket() error {
	if err := c.fill(packetHeader); err != nil {
		return err
	}
	c.left = int(binary.LittleEndian.Uint32(c.buffer[c.start:]) & maxPacket)
	c.continued = c.left == maxPacket
	c.start += packetHeader
	return nil
}

// fill waits until n bytes are buffered.
func (c *Conn) fill(n int) error {
	if c.end-c.start >= n {
		return nil
	}
	return c.receive(n)
}

func (c *Conn) receive(n int) error {
	c.end = copy(c.buffer, c.buffer[c.start:c.end])
	c.start = 0
	for c.end < n {
		if err := c.socket.SetReadDeadline(time.Now().Add(c.Silence)); err != nil {
			return lost(err)
		}
		got, err := c.socket.Read(c.buffer[c.end:])
		c.end += got
		if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
			return fmt.Errorf("the server has been silent for %v: %w", c.Silence, err)
		}
		if err != nil && c.end < n {
			return lost(err)
		}
	}
	return nil
}

func lost(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // io.EOF would pass for the end of a message
	}
	return fmt.Errorf("connection lost: %w", err)
}
