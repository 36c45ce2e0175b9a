// Package tlsclient turns the configuration's tls key into settings for a connection, and explains their failures.
package tlsclient

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

// Settings reads the files anew. The caller sets ServerName.
func Settings(wanted config.TLS) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	var err error
	if settings.RootCAs, err = wanted.Authorities(); err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	if settings.Certificates, err = wanted.Certificates(); err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	switch wanted.Verify {
	case config.VerifyNone:
		settings.InsecureSkipVerify = true
	case config.VerifyCA:
		// The standard check cannot leave out the host name alone.
		settings.InsecureSkipVerify = true
		settings.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, settings.RootCAs)
		}
	}
	return settings, nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	if len(chain) == 0 {
		return errors.New("the server sent no certificate")
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err := chain[0].Verify(options)
	return err
}

// Remedy says how to mend a handshake that failed. It is empty for other errors.
func Remedy(err error) string {
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	_, wrongHost := errors.AsType[x509.HostnameError](err)
	switch {
	case unknownAuthority:
		return "set ca under tls to the authority that issued the server's certificate"
	case wrongHost:
		return "connect by a name that the certificate holds, or set verify: ca under tls"
	case strings.Contains(err.Error(), "remote error: tls:"):
		return "check that the server trusts the authority that issued cert, and speaks TLS 1.2 or later"
	}
	return ""
}
