package testenv

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Each direction of a connection holds at most 64 MiB in flight, which at a
// delay of 100 ms is more than loopback carries.
const (
	proxyReadSize      = 16 << 10
	proxyReadsInFlight = 4096
)

// Proxy forwards TCP connections, and can delay, stall, half-close or drop them.
type Proxy struct {
	// Addr is the host:port to connect to in place of the target.
	Addr string

	target     atomic.Pointer[string]
	listener   net.Listener
	delay      atomic.Int64
	goroutines sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	current context.Context // ends when the connections accepted under it must drop
	drop    context.CancelFunc
	links   map[*link]struct{}
	flowing chan struct{} // closed unless the proxy is stalled
	ambush  *ambush
	record  *bytes.Buffer // nil unless what clients send is kept
}

// StartProxy listens on loopback and forwards to target, a host:port.
func StartProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", loopbackAddr(0))
	if err != nil {
		return nil, err
	}
	p := &Proxy{Addr: listener.Addr().String(), listener: listener, links: map[*link]struct{}{}, flowing: make(chan struct{})}
	close(p.flowing)
	p.target.Store(&target)
	p.current, p.drop = context.WithCancel(context.Background())
	p.goroutines.Go(p.accept)
	return p, nil
}

// SetDelay holds back what is sent from now on by d in each direction, so a
// round trip gains twice d. It does not limit throughput.
func (p *Proxy) SetDelay(d time.Duration) { p.delay.Store(int64(d)) }

// Record keeps what clients send from now on, and returns a function that gives all of that so far.
func (p *Proxy) Record() (sent func() []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record = new(bytes.Buffer)
	return func() []byte {
		p.mu.Lock()
		defer p.mu.Unlock()
		return bytes.Clone(p.record.Bytes())
	}
}

// Redirect drops all current connections, and forwards new ones to another target.
func (p *Proxy) Redirect(target string) {
	p.target.Store(&target)
	p.Cut()
}

// Cut drops all current connections, with what is in flight. New ones are accepted.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop()
	if !p.closed {
		p.current, p.drop = context.WithCancel(context.Background())
	}
}

// Close drops all connections and stops listening.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.closed = true
	p.drop()
	p.mu.Unlock()
	err := p.listener.Close()
	p.goroutines.Wait()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		ctx := p.current
		p.mu.Unlock()
		p.goroutines.Go(func() { p.serve(ctx, client) })
	}
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", *p.target.Load())
	if err != nil {
		return
	}
	defer server.Close()

	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	l := &link{client: client.(*net.TCPConn)}
	defer p.track(l)()
	var writers sync.WaitGroup
	for from, to := range map[net.Conn]net.Conn{client: server, server: client} {
		queue := make(chan segment, proxyReadsInFlight)
		p.goroutines.Go(func() { p.receive(ctx, from, queue) })
		writers.Go(func() {
			admit := func(data []byte) bool { return p.admit(ctx, l, from == client, data) }
			if err := deliver(ctx, queue, to.(*net.TCPConn), admit); err != nil {
				hangUp()
			}
		})
	}
	p.goroutines.Go(func() {
		writers.Wait()
		hangUp()
	})
	<-ctx.Done()
}

// segment is the outcome of one read, and when to pass it on.
type segment struct {
	data []byte
	err  error
	due  time.Time
}

func (p *Proxy) receive(ctx context.Context, from net.Conn, queue chan<- segment) {
	buffer := make([]byte, proxyReadSize)
	for {
		n, err := from.Read(buffer)
		select {
		case queue <- segment{bytes.Clone(buffer[:n]), err, time.Now().Add(time.Duration(p.delay.Load()))}:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

// deliver returns nil after passing on an orderly end of the stream, or after swallowing any end.
func deliver(ctx context.Context, queue <-chan segment, to *net.TCPConn, admit func([]byte) bool) error {
	for {
		var next segment
		select {
		case next = <-queue:
		case <-ctx.Done():
		}
		if wait := time.Until(next.due); wait > 0 {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
		admitted := admit(next.data)
		if err := ctx.Err(); err != nil {
			return err
		}
		if !admitted {
			if next.err != nil {
				return nil
			}
			continue
		}
		if _, err := to.Write(next.data); err != nil {
			return err
		}
		if errors.Is(next.err, io.EOF) {
			return to.CloseWrite()
		}
		if next.err != nil {
			return next.err
		}
	}
}
