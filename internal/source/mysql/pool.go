package mysql

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	idleLifetime = 30 * time.Second
	crowdedPause = 200 * time.Millisecond
)

var errClosed = errors.New("the source is closed")

// pool lends a bounded number of connections, and closes those that stay idle.
type pool struct {
	dial  func(context.Context) (*mysqlwire.Conn, error)
	slots chan struct{} // holds one token for each borrower
	open  atomic.Int32  // connections in use

	mu     sync.Mutex
	idle   []idleConn // the most recently used last, so that spare ones expire
	closed bool
}

type idleConn struct {
	conn   *mysqlwire.Conn
	expiry *time.Timer
}

func newPool(size int, dial func(context.Context) (*mysqlwire.Conn, error)) *pool {
	return &pool{dial: dial, slots: make(chan struct{}, size)}
}

// with runs use, which must leave the session as it found it. If a connection turns out to have died before it
// answered a command, use is run again from its start.
func (p *pool) with(ctx context.Context, use func(*mysqlwire.Conn) error) error {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for {
		conn, err := p.takeIdle()
		fresh := conn == nil
		if fresh && err == nil {
			conn, err = p.dial(ctx)
		}
		if errors.Is(err, source.ErrBusy) && p.open.Load() > 0 {
			// One of ours will soon be free, so the copy goes on more slowly.
			if err := backoff.Sleep(ctx, crowdedPause); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
		p.open.Add(1)
		err = during(ctx, conn, use)
		p.open.Add(-1)
		if conn.Ready() && ctx.Err() == nil {
			p.put(conn)
			return err
		}
		retry := conn.Stale() && !fresh && ctx.Err() == nil
		conn.Close()
		if !retry {
			return err
		}
	}
}

func (p *pool) takeIdle() (*mysqlwire.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errClosed
	}
	last := len(p.idle) - 1
	if last < 0 {
		return nil, nil
	}
	taken := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	taken.expiry.Stop()
	return taken.conn, nil
}

func (p *pool) put(conn *mysqlwire.Conn) {
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.idle = append(p.idle, idleConn{conn, time.AfterFunc(idleLifetime, func() { p.expire(conn) })})
	}
	p.mu.Unlock()
	if closed {
		conn.Close()
	}
}

func (p *pool) expire(conn *mysqlwire.Conn) {
	p.mu.Lock()
	place := slices.IndexFunc(p.idle, func(idle idleConn) bool { return idle.conn == conn })
	if place >= 0 {
		p.idle = slices.Delete(p.idle, place, place+1)
	}
	p.mu.Unlock()
	if place >= 0 {
		conn.Close()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mu.Unlock()
	for _, each := range idle {
		each.expiry.Stop()
		each.conn.Close()
	}
}
