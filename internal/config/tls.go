package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// Values of TLS.Verify.
const (
	VerifyHost = "host" // a trusted authority issued the certificate, for the URI's host
	VerifyCA   = "ca"   // the authority in CA issued it, for any host
	VerifyNone = "none"
)

// TLS says how a connection is encrypted. The zero TLS means plain text.
type TLS struct {
	Verify string
	// These are absolute paths of PEM files. Without CA, the system's authorities are trusted.
	CA, Cert, Key string
}

// Authorities reads CA. It returns nil if there is none.
func (t TLS) Authorities() (*x509.CertPool, error) {
	if t.CA == "" {
		return nil, nil
	}
	content, err := readPEM("ca", t.CA)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		return nil, errors.New("the ca file holds no certificate in PEM form")
	}
	return pool, nil
}

// Certificates reads Cert and Key. It returns nil if there are none.
func (t TLS) Certificates() ([]tls.Certificate, error) {
	if t.Cert == "" {
		return nil, nil
	}
	cert, err := readPEM("cert", t.Cert)
	if err != nil {
		return nil, err
	}
	key, err := readPEM("key", t.Key)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("cert and key must be a certificate and its unencrypted key, in PEM form: %w", err)
	}
	return []tls.Certificate{pair}, nil
}

// readPEM keeps the path out of its error, as someone may have pasted a key in its place.
func readPEM(key, path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if pathError, ok := errors.AsType[*os.PathError](err); ok {
		return nil, fmt.Errorf("the %s file cannot be read (%w); give the path of a PEM file", key, pathError.Err)
	}
	return content, err
}

// readTLS takes true, false or a map of settings.
func readTLS(v value) TLS {
	if !v.present() {
		return TLS{}
	}
	if v.node.kind != mapNode {
		if v.boolean(false) {
			return TLS{Verify: VerifyHost}
		}
		return TLS{}
	}
	s, _ := v.section("ca", "cert", "key", "verify")
	path := func(key string) string {
		file := s.optional(key)
		if text, ok := file.text(); ok {
			return file.absolutePath(text)
		}
		return ""
	}
	t := TLS{CA: path("ca"), Cert: path("cert"), Key: path("key")}
	t.Verify = s.optional("verify").choice([]string{VerifyHost, VerifyCA, VerifyNone})
	switch {
	case (t.Cert == "") != (t.Key == ""):
		v.fail("cert and key go together; give both or neither")
	case t.Verify == VerifyCA && t.CA == "":
		v.fail("verify: ca without a ca would accept anyone's public certificate; add ca, or use verify: host")
	case t.Verify == VerifyNone && t.CA != "":
		v.fail("verify: none would ignore ca; remove one of them")
	default:
		if _, err := t.Authorities(); err != nil {
			v.fail("%v", err)
		}
		if _, err := t.Certificates(); err != nil {
			v.fail("%v", err)
		}
	}
	return t
}
