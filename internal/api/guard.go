package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

// guard stands before every route. A browser runs anyone's pages, so being on this machine is not enough.
func (s *server) guard(access access, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		listen, settings := s.settings()
		token := settings.Token.Reveal()
		switch host := hostOf(r); {
		case token == "" && !fromLoopback(r):
			refuse(w, http.StatusForbidden, "requests from other machines need a token; set api.token")
		case !s.answersTo(host, listen, settings):
			refuse(w, http.StatusForbidden, fmt.Sprintf("this process does not answer to the name %.255q; add it to api.hosts, or use an IP address", host))
		case crossSite(r):
			refuse(w, http.StatusForbidden, "requests from other sites' pages are refused")
		case token != "" && access == private && !carries(r, token):
			w.Header().Set("WWW-Authenticate", `Bearer realm="tailrace"`)
			refuse(w, http.StatusUnauthorized, "the token is missing or wrong; send api.token as `Authorization: Bearer TOKEN`")
		case access == private && isOwnRequest(r) && r.Header.Get(nodeHeader) != s.nodeName():
			refuse(w, http.StatusMisdirectedRequest, fmt.Sprintf("this process is not node %.64q; under that node's cluster, set advertise to an address that reaches it",
				r.Header.Get(nodeHeader)))
		case r.ContentLength > maxRequestSize:
			refuseSize(w)
		default:
			next(w, r)
		}
	}
}

func fromLoopback(r *http.Request) bool {
	caller, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && caller.Addr().IsLoopback()
}

// hostOf leaves out the port, which a tunnel changes.
func hostOf(r *http.Request) string { return canonical((&url.URL{Host: r.Host}).Hostname()) }

func canonical(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

// answersTo keeps out a page whose own name has been pointed at this machine, and so passes for the same origin.
func (s *server) answersTo(host, listen string, settings config.API) bool {
	_, notAddress := netip.ParseAddr(host)
	listenHost, _, _ := net.SplitHostPort(listen)
	return notAddress == nil || host == "" || host == "localhost" || host == canonical(listenHost) ||
		slices.Contains(settings.Hosts, host) || s.certificate.covers(host) || s.advertises(host)
}

func (s *server) advertises(host string) bool {
	if s.gateway == nil {
		return false
	}
	own, _, _ := net.SplitHostPort(advertised(s.engine.Config()))
	return host == canonical(own)
}

func (s *server) nodeName() string {
	if s.gateway == nil {
		return ""
	}
	return s.engine.Config().Cluster.Node
}

// crossSite is stricter than http.CrossOriginProtection, which lets every GET pass. Only a link to the
// dashboard may come from elsewhere.
func crossSite(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "": // a program, or a browser that speaks plain HTTP to another machine
		origin := r.Header.Get("Origin")
		parsed, err := url.Parse(origin)
		return origin != "" && (err != nil || !strings.EqualFold(parsed.Host, r.Host))
	}
	return r.Method != http.MethodGet || r.URL.Path != "/" || r.Header.Get("Sec-Fetch-Dest") != "document"
}

// carries compares hashes, so that its time tells nothing of the token, not even the length.
func carries(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
