package api

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/cluster"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

// nodeHeader makes a request one about the named node alone, which any other refuses.
const nodeHeader = "Tailrace-Node"

var errPeerLeft = errors.New("it has left the cluster")

// Address returns how the other nodes of its cluster reach a process.
func Address(cfg *config.Config) cluster.Address {
	reached := url.URL{Scheme: "http", Host: advertised(cfg)}
	var address cluster.Address
	if cfg.API.TLS.Cert != "" {
		reached.Scheme = "https"
		// Half-way through a renewal there is none, until the next call.
		if pairs, err := cfg.API.TLS.Certificates(); err == nil {
			address.Certificate = fingerprint(pairs[0].Certificate[0])
		}
	}
	address.URL = reached.String()
	return address
}

var machineName = sync.OnceValues(os.Hostname)

func advertised(cfg *config.Config) string {
	if cfg.Cluster.Advertise != "" {
		return cfg.Cluster.Advertise
	}
	host, port, _ := net.SplitHostPort(cfg.Listen) // it is valid
	if name, err := machineName(); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return net.JoinHostPort(name, port)
	}
	return cfg.Listen
}

func fingerprint(certificate []byte) string { return fmt.Sprintf("%x", sha256.Sum256(certificate)) }

// whileMember returns a context that also ends when the peer leaves, as a frozen one does once its lease has run out.
func (g *Gateway) whileMember(ctx context.Context, peer cluster.Peer) (_ context.Context, stop func()) {
	return g.until(ctx, errPeerLeft, func(view cluster.View) bool { return !view.Has(peer) })
}

func (g *Gateway) until(ctx context.Context, cause error, ends func(cluster.View) bool) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		_, _ = g.own.node.Await(ctx, ends) // it fails only if the context has ended anyway
		cancel(cause)
	})
	return ctx, func() {
		cancel(nil)
		watcher.Wait()
	}
}

// send passes a request to a peer. It trusts just the certificate that the peer has named in etcd.
func (g *Gateway) send(ctx context.Context, peer cluster.Peer, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, peer.Address.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(nodeHeader, peer.Name)
	if token := g.own.engine.Config().API.Token.Reveal(); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	transport := http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if fingerprint(state.PeerCertificates[0].Raw) != peer.Address.Certificate {
				return errors.New("its certificate is not the one that it has announced")
			}
			return nil
		},
	}}
	response, err := transport.RoundTrip(request)
	switch {
	case errors.Is(context.Cause(ctx), context.DeadlineExceeded) && err != nil:
		return nil, errors.New("no answer in time")
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return response, err
}

// peerRefusal is a peer's answer other than a success.
type peerRefusal struct {
	status int
	text   string
}

func (r *peerRefusal) Error() string { return r.text }

func refusalOf(response *http.Response) *peerRefusal {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalSize)) // a part serves too
	var refused refusal
	switch {
	case json.Unmarshal(body, &refused) != nil || refused.Error == "":
		refused.Error = "something else has answered, with " + response.Status
	case response.StatusCode == http.StatusUnauthorized:
		refused.Error = "it wants another api.token; give all nodes the same"
	}
	return &peerRefusal{response.StatusCode, refused.Error}
}

func peerError(peer cluster.Peer, err error) error {
	return fmt.Errorf("node %s at %s: %w", peer.Name, peer.Address.URL, err)
}

func askPeer[Answer any](ctx context.Context, g *Gateway, peer cluster.Peer, method, path string) (answer Answer, err error) {
	ctx, stop := g.whileMember(ctx, peer)
	defer stop()
	response, err := g.send(ctx, peer, method, path, nil)
	if err != nil {
		return answer, peerError(peer, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return answer, peerError(peer, refusalOf(response))
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		var none Answer
		return none, peerError(peer, err)
	}
	return answer, nil
}
