package config

import (
	"net"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/base/allocation"
)

func FuzzURI(f *testing.F) {
	fuzzURI(f, "mysql://u@h", "uri: '${URI}'", func(t *testing.T, config *Config) {
		requireUsable(t, config.Changefeeds["c"].Sink.URI)
	}, "mysql://u:p%40@h:1", "MySQL://me@corp:a@b/c#d@[::1]/", "mysql://u:%@h?tls=1", "mysql://@", "kafka://a, [::1]:1,",
		"kafka://u:p@h", "file:///a%20b/../c", "file://x", "file:%0", "stdout:", "stdout://x", ":", "")
}

func FuzzSourceURI(f *testing.F) {
	fuzzURI(f, "${URI}", "uri: 'kafka://h'", func(t *testing.T, config *Config) {
		uri := config.Sources["s"].URI
		if requireUsable(t, uri); len(uri.Hosts) != 1 || uri.User == "" || (uri.Scheme == SchemePostgres) != (uri.Database != "") {
			t.Errorf("%s is no source", uri)
		}
	}, "mysql://u:p%40@h:1", "postgres://u:p@[::1]/d%2Fb", "PostgreSQL://u@h:5432/a/b@c", "postgres://u@h/?sslmode=x", "postgres://u@a,b/d", "postgres://@/%", "postgres", "")
}

func FuzzRegistryURI(f *testing.F) {
	fuzzURI(f, "mysql://u@h", "uri: 'kafka://h', format: avro, registry: '${URI}'", func(t *testing.T, config *Config) {
		uri := config.Changefeeds["c"].Sink.Registry.URI
		if requireUsable(t, uri); len(uri.Hosts) == 0 || (uri.Scheme == "https") != (uri.TLS != TLS{}) {
			t.Errorf("%s is no registry, or has the wrong TLS: %+v", uri, uri.TLS)
		}
	}, "http://h", "HTTPS://u:p%40@a:1,[::1]/api/", "https://a,https://b", "http://u:%@h?x=1", "http://", "://", "")
}

// fuzzURI checks each file that is accepted. The URI comes from a variable, so that any bytes get past YAML.
func fuzzURI(f *testing.F, sourceURI, sinkKeys string, check func(*testing.T, *Config), seeds ...string) {
	for _, uri := range seeds {
		f.Add(uri)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		defer allocation.Watch(t, len(uri))()
		t.Setenv("URI", strings.ReplaceAll(uri, "\x00", ""))
		config, err := load(t, "sources: {s: {uri: '"+sourceURI+"'}}\nchangefeeds: {c: {source: s, tables: [d.t], sink: {"+sinkKeys+"}}}")
		if err == nil {
			check(t, config)
		} else if strings.Contains(err.Error(), "invalid YAML") {
			t.Fatalf("the URI was not reached: %v", err)
		}
	})
}

func requireUsable(t *testing.T, uri URI) {
	t.Helper()
	if len(uri.Hosts) == 0 && uri.Path == "" && uri.Scheme != SchemeStdout {
		t.Errorf("%s leads nowhere", uri)
	}
	for _, host := range uri.Hosts {
		if _, _, err := net.SplitHostPort(host); err != nil {
			t.Errorf("%s cannot be dialled: %v", uri, err)
		}
	}
	if uri.Password.Reveal() != "" && !strings.Contains(uri.String(), ":"+mask+"@") {
		t.Errorf("%s has no mask for its password", uri)
	}
}
