package testenv

import (
	"bytes"
	"context"
	"net"
)

// link is one forwarded connection. Its fields are guarded by the proxy's lock.
type link struct {
	client   *net.TCPConn
	orphaned bool
	hunted   *ambush
	matched  int // how many of hunted's texts the client has sent
}

// orphan ends the stream to the client and passes nothing more on. The server hears of none of it.
func (l *link) orphan() {
	l.orphaned = true
	_ = l.client.CloseWrite() // it fails only if the client is gone
}

// Loss says what an ambush swallows.
type Loss int

// The losses.
const (
	LoseAnswer  Loss = iota // the server gets the last request
	LoseRequest             // it does not
	LoseNetwork             // neither does it, and the proxy stalls
)

type ambush struct {
	loss   Loss
	texts  []string
	sprung chan struct{}
}

// Ambush half-closes the first connection whose client sends the texts in order, from now on, each within
// one packet. The channel is closed when that has happened.
func (p *Proxy) Ambush(loss Loss, texts ...string) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ambush = &ambush{loss, texts, make(chan struct{})}
	return p.ambush.sprung
}

// HalfClose ends what the current connections' clients read. The server's side stays open, with its locks
// and its transaction, until the server closes it.
func (p *Proxy) HalfClose() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.orphan()
	}
}

// Stall passes nothing on, over current and new connections, until Resume. Stalls must not overlap.
func (p *Proxy) Stall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flowing = make(chan struct{})
}

// Resume ends a stall.
func (p *Proxy) Resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.flowing)
}

func (p *Proxy) track(l *link) (forget func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.links[l] = struct{}{}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
	}
}

// admit waits out a stall, and reports whether the data is to be passed on.
func (p *Proxy) admit(ctx context.Context, l *link, fromClient bool, data []byte) bool {
	p.mu.Lock()
	if fromClient && p.record != nil {
		p.record.Write(data)
	}
	flowing := p.flowing
	p.mu.Unlock()
	select {
	case <-flowing:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.ambush
	if l.orphaned || !fromClient || a == nil {
		return !l.orphaned
	}
	if l.hunted != a {
		l.hunted, l.matched = a, 0
	}
	for found := false; l.matched < len(a.texts); l.matched++ {
		if _, data, found = bytes.Cut(data, []byte(a.texts[l.matched])); !found {
			return true
		}
	}
	l.orphan()
	if p.ambush = nil; a.loss == LoseNetwork {
		p.flowing = make(chan struct{})
	}
	close(a.sprung)
	return a.loss == LoseAnswer
}
