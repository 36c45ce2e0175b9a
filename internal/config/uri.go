package config

import (
	"net/url"
	"strings"
)

// Values of URI.Scheme.
const (
	SchemeMySQL    = "mysql"
	SchemePostgres = "postgres"
	SchemeKafka    = "kafka"
	SchemeFile     = "file"
	SchemeStdout   = "stdout"
)

// URI is the address of a source or a sink.
type URI struct {
	Scheme   string
	User     string
	Password Secret
	Hosts    []string // each host:port; one for a database, one or more for Kafka
	Database string   // of PostgreSQL
	Path     string   // of a file; absolute
	TLS      TLS      // from the tls key beside the uri
	SASL     string   // how User logs in to Kafka; from the sasl key beside the uri
}

// String returns the URI with its password masked.
func (u URI) String() string {
	switch u.Scheme {
	case SchemeStdout:
		return "stdout:"
	case SchemeFile:
		return (&url.URL{Scheme: u.Scheme, Path: u.Path}).String()
	}
	var login string
	if u.Password != (Secret{}) {
		login = url.UserPassword(u.User, mask).String() + "@"
	} else if u.User != "" {
		login = url.User(u.User).String() + "@"
	}
	address := u.Scheme + "://" + login + strings.Join(u.Hosts, ",")
	if u.Database != "" {
		address += "/" + url.PathEscape(u.Database)
	}
	return address
}
