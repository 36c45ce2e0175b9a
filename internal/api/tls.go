package api

import (
	"bytes"
	"crypto/tls"
	"errors"
	"sync/atomic"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

var errOtherCertificate = errors.New("its certificate is not the one in api.tls.cert")

// certificate is the last one that could be read.
type certificate struct {
	last atomic.Pointer[tls.Certificate]
}

// load reads the files for each connection, so a renewal needs no signal. Half-way through one they do not
// match, and the old pair serves.
func (c *certificate) load(files config.TLS) (*tls.Certificate, error) {
	pairs, err := files.Certificates()
	if len(pairs) > 0 {
		c.last.Store(&pairs[0])
	}
	if last := c.last.Load(); last != nil {
		return last, nil
	}
	return nil, err
}

func (c *certificate) covers(host string) bool {
	last := c.last.Load()
	return last != nil && last.Leaf != nil && last.Leaf.VerifyHostname(host) == nil
}

// pinned trusts just the configured certificate. The commands dial `listen`, a name that it seldom has.
func pinned(files config.TLS) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		pairs, err := files.Certificates()
		if err == nil && !bytes.Equal(pairs[0].Certificate[0], state.PeerCertificates[0].Raw) {
			return errOtherCertificate
		}
		return err
	}}
}
