package mysql

import (
	"io"
	"net"
	"sync"
)

// relay stands between a sink and the server, and drops all connections at an exact request, which a proxy that
// cuts by the clock cannot do. The server still gets that request, and the sink no answer.
type relay struct {
	mu        sync.Mutex
	remaining int // requests until the cut; zero for none
	clients   []net.Conn
}

// throughRelay restarts the fixture's sink behind a relay.
func (f *fixture) throughRelay() *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	r := new(relay)
	var goroutines sync.WaitGroup
	f.Cleanup(func() {
		listener.Close()
		r.cutAfter(1)
		r.count()
		goroutines.Wait()
	})
	goroutines.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			goroutines.Go(func() { r.serve(client) })
		}
	})
	f.feed.Sink.URI.Hosts = []string{listener.Addr().String()}
	f.restart()
	return r
}

func (r *relay) cutAfter(requests int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.remaining = requests
}

func (r *relay) count() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.remaining--; r.remaining == 0 {
		for _, client := range r.clients {
			client.Close()
		}
		r.clients = nil
	}
}

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	upstream, err := net.Dial("tcp", serverAddress())
	if err != nil {
		return
	}
	r.mu.Lock()
	r.clients = append(r.clients, client)
	r.mu.Unlock()
	var answers sync.WaitGroup
	answers.Go(func() {
		_, _ = io.Copy(client, upstream)
		client.Close()
	})
	defer answers.Wait()
	defer upstream.Close()
	for {
		request := make([]byte, 4)
		if _, err := io.ReadFull(client, request); err != nil {
			return
		}
		request = append(request, make([]byte, int(request[0])|int(request[1])<<8|int(request[2])<<16)...)
		if _, err := io.ReadFull(client, request[4:]); err != nil {
			return
		}
		// Only the first packet of a command has the sequence number 0.
		if request[3] == 0 {
			r.count()
		}
		if _, err := upstream.Write(request); err != nil {
			return
		}
	}
}
