package postgres

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/tailrace-cdc/tailrace/internal/memquota/bufferaccount"
)

const (
	linkBuffer     = 256 << 10
	maxMessageSize = 1 << 30 // the server cannot build a larger one
	reportInterval = 500 * time.Millisecond
	// serverPatience is how long the server keeps the slot for a reader that has fallen silent.
	serverPatience = 30 * time.Second
	// linkSilence allows for a server that is busy with a huge transaction.
	linkSilence = 2 * time.Minute
	farewell    = time.Second
)

var (
	errMalformed   = errors.New("the server sent a malformed message")
	errStreamEnded = errors.New("the server ended the stream, as it does when it shuts down")
	postgresEpoch  = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
)

// link is a connection that streams the WAL. It is taken from pgconn, which cannot write while it reads, nor tell
// whether more has arrived. Its own goroutine reports to the server, however long a message takes to handle.
type link struct {
	ctx     context.Context
	conn    net.Conn
	in      *bufio.Reader
	account *bufferaccount.Account
	large   int64 // the size of the last message, if it has a buffer of its own

	confirmable func() lsn
	mayConfirm  func(context.Context) bool
	confirmed   lsn // the reporter's
	sent        atomic.Uint64
	starved     atomic.Bool
	nudge, quit chan struct{}
	reporter    sync.WaitGroup
	unwatch     func() bool
}

// openLink takes over the connection, and sends a command that starts streaming.
func openLink(ctx context.Context, conn *pgconn.PgConn, command string, account *bufferaccount.Account) (*link, error) {
	if err := conn.SyncConn(ctx); err != nil {
		return nil, err
	}
	taken, err := conn.Hijack()
	if err != nil {
		return nil, err
	}
	l := &link{ctx: ctx, conn: taken.Conn, account: account, nudge: make(chan struct{}, 1), quit: make(chan struct{})}
	l.in = bufio.NewReaderSize(l, linkBuffer)
	l.unwatch = context.AfterFunc(ctx, func() { _ = l.conn.SetReadDeadline(time.Now()) })
	if err = l.send(serverPatience, &pgproto3.Query{String: command}); err == nil {
		_, err = l.receive('W')
	}
	if err != nil {
		l.unwatch()
		return nil, errors.Join(err, l.conn.Close())
	}
	return l, nil
}

// startReports has the slot, which stands at confirmed, follow what confirmable returns, while mayConfirm agrees.
func (l *link) startReports(confirmed lsn, confirmable func() lsn, mayConfirm func(context.Context) bool) {
	l.confirmed, l.confirmable, l.mayConfirm = confirmed, confirmable, mayConfirm
	l.reporter.Go(func() {
		ticker := time.NewTicker(reportInterval)
		defer ticker.Stop()
		for ping := false; l.report(l.ctx, serverPatience, ping) == nil; {
			select {
			case <-ticker.C:
				ping = l.starved.Load()
			case <-l.nudge:
				ping = false
			case <-l.quit:
				return
			}
		}
	})
}

// report ends with a status that confirms nothing. A server that shuts down waits until the last one confirms all
// that it sent, unless that names no flushed position at all.
func (l *link) report(ctx context.Context, patience time.Duration, ping bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience/3) // the status is still due if the question goes unanswered
	defer cancel()
	var statuses []pgproto3.FrontendMessage
	if next := l.confirmable(); next > l.confirmed && l.mayConfirm(ctx) {
		l.confirmed, statuses = next, append(statuses, l.status(next, false))
	}
	return l.send(patience, append(statuses, l.status(0, ping))...)
}

func (l *link) status(flushed lsn, ping bool) pgproto3.FrontendMessage {
	data := []byte{'r'}
	for _, field := range [...]uint64{l.sent.Load(), uint64(flushed), uint64(flushed), uint64(time.Since(postgresEpoch).Microseconds())} {
		data = binary.BigEndian.AppendUint64(data, field)
	}
	if data = append(data, 0); ping {
		data[len(data)-1] = 1
	}
	return &pgproto3.CopyData{Data: data}
}

func (l *link) send(patience time.Duration, messages ...pgproto3.FrontendMessage) (err error) {
	var out []byte
	for _, message := range messages {
		if out, err = message.Encode(out); err != nil {
			return err
		}
	}
	if err = l.conn.SetWriteDeadline(time.Now().Add(patience)); err == nil {
		_, err = l.conn.Write(out)
	}
	return err
}

// Read fills the link's buffer.
func (l *link) Read(buffer []byte) (int, error) {
	if err := errors.Join(l.conn.SetReadDeadline(time.Now().Add(linkSilence)), l.ctx.Err()); err != nil {
		return 0, err
	}
	l.starved.Store(true)
	defer l.starved.Store(false)
	return l.conn.Read(buffer)
}

// more reports whether another message has begun to arrive.
func (l *link) more() bool { return l.in.Buffered() > 0 }

// next returns a message of pgoutput, valid until the next call, and its place in the WAL. For a keepalive it returns
// none, and how far the server has read.
func (l *link) next() (message []byte, at lsn, err error) {
	const dataHeader, keepaliveSize = 25, 18
	data, err := l.receive('d')
	switch {
	case err != nil:
		return nil, 0, err
	case len(data) > dataHeader && data[0] == 'w':
		return data[dataHeader:], lsn(binary.BigEndian.Uint64(data[1:])), nil
	case len(data) != keepaliveSize || data[0] != 'k':
		return nil, 0, errMalformed
	}
	at = lsn(binary.BigEndian.Uint64(data[1:]))
	if l.sent.Store(uint64(at)); data[keepaliveSize-1] != 0 {
		select {
		case l.nudge <- struct{}{}:
		default:
		}
	}
	return nil, at, nil
}

// receive returns the body of the next message of a kind.
func (l *link) receive(wanted byte) ([]byte, error) {
	for {
		kind, body, err := l.frame()
		switch {
		case err != nil:
			return nil, err
		case kind == wanted:
			return body, nil
		case kind == 'E':
			var response pgproto3.ErrorResponse
			if err := response.Decode(body); err != nil {
				return nil, err
			}
			return nil, pgconn.ErrorResponseToPgError(&response)
		case kind == 'c' || kind == 'C':
			return nil, errStreamEnded
		case kind != 'N' && kind != 'S':
			return nil, fmt.Errorf("%w, of kind %q", errMalformed, kind)
		}
	}
}

func (l *link) frame() (kind byte, body []byte, err error) {
	const headerSize = 5
	l.releaseLarge()
	header, err := l.in.Peek(headerSize)
	if err != nil {
		return 0, nil, err
	}
	kind = header[0]
	size := int(binary.BigEndian.Uint32(header[1:])) - 4
	if size < 0 || size > maxMessageSize {
		return 0, nil, fmt.Errorf("%w: it claims %d bytes, and PostgreSQL sends at most 1 GiB; check what lies between Tailrace and the server", errMalformed, size)
	}
	_, _ = l.in.Discard(headerSize) // what was peeked is there
	if size <= linkBuffer {
		if body, err = l.in.Peek(size); err == nil {
			_, _ = l.in.Discard(size)
		}
		return kind, body, err
	}
	body, err = l.readLarge(size)
	return kind, body, err
}

// readLarge gives a body its memory as it arrives, since nothing has confirmed its size.
func (l *link) readLarge(size int) (body []byte, err error) {
	for len(body) < size && err == nil {
		have, next := len(body), bufferaccount.NextSize(len(body), size)
		l.account.Force(int64(next) - l.large)
		l.large = int64(next)
		body = append(make([]byte, 0, next), body...)[:next]
		_, err = io.ReadFull(l.in, body[have:])
	}
	return body, err
}

func (l *link) releaseLarge() {
	if l.large > 0 {
		l.account.Release(l.large)
		l.large = 0
	}
}

// close sends a last report, and gives the server a moment to take that in and let go of the slot.
func (l *link) close() {
	defer l.conn.Close()
	l.releaseLarge()
	l.unwatch()
	cutOff := time.AfterFunc(farewell, func() { _ = l.conn.Close() })
	defer cutOff.Stop()
	close(l.quit)
	l.reporter.Wait()
	if l.confirmable != nil && l.report(context.WithoutCancel(l.ctx), farewell, false) != nil {
		return
	}
	if l.send(farewell, &pgproto3.Terminate{}) == nil && l.conn.SetReadDeadline(time.Time{}) == nil {
		_, _ = io.Copy(io.Discard, l.conn) // however it ends
	}
}
