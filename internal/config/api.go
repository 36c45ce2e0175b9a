package config

import (
	"net"
	"net/netip"
	"strings"
)

// minTokenLength keeps a token from being guessed, since nothing limits the tries.
const minTokenLength = 16

// API says who may use the HTTP interface at Config.Listen.
type API struct {
	Token Secret   // empty only if Listen is on loopback
	Hosts []string // further names by which it may be addressed, in lower case
	TLS   TLS      // only Cert and Key are set; without them it serves plain HTTP
	Pprof bool
}

func readAPI(v, listen value, address string) (api API) {
	hasToken := false
	if s, ok := v.section("token", "hosts", "tls", "pprof"); ok {
		hasToken = s.optional("token").present()
		api = API{
			Token: readToken(s.optional("token")), Hosts: readAPIHosts(s.optional("hosts")),
			TLS: readServerTLS(s.optional("tls")), Pprof: s.optional("pprof").boolean(false),
		}
	}
	if !hasToken && beyondLoopback(address) {
		listen.fail("%s can be reached from other machines, so it needs a token; add api: {token: \"${TAILRACE_TOKEN}\"}, or listen on 127.0.0.1", listen.shown())
	}
	return api
}

// beyondLoopback is false for a malformed address, which has its own complaint.
func beyondLoopback(address string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || !validPort(port) || host != "" && !validHost(host) {
		return false
	}
	ip, err := netip.ParseAddr(host)
	return !strings.EqualFold(host, "localhost") && (err != nil || !ip.IsLoopback())
}

func readToken(v value) Secret {
	token, ok := v.text()
	switch {
	case !ok:
	case len(token) < minTokenLength:
		v.fail("is too short; use at least %d characters, such as the output of `openssl rand -hex 16`", minTokenLength)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		v.fail("cannot be sent in an HTTP header; use only ASCII letters, digits and punctuation")
	}
	return NewSecret(token)
}

func readAPIHosts(v value) (hosts []string) {
	for _, item := range v.list() {
		host, ok := item.text()
		if ok && !validHost(host) {
			item.fail("%s is not a host name; write it like cdc.example.com, with no scheme or port", item.shown())
		}
		hosts = append(hosts, strings.ToLower(strings.TrimSuffix(host, ".")))
	}
	return hosts
}

func readServerTLS(v value) TLS {
	s, ok := v.section("cert", "key")
	if !ok {
		return TLS{}
	}
	path := func(key string) string {
		file := s.required(key, key+": the path of a PEM file")
		if text, ok := file.text(); ok {
			return file.absolutePath(text)
		}
		return ""
	}
	t := TLS{Cert: path("cert"), Key: path("key")}
	if t.Cert != "" && t.Key != "" {
		if _, err := t.Certificates(); err != nil {
			v.fail("%v", err)
		}
	}
	return t
}
