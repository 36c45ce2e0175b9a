package api

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/goccy/go-yaml"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const token = "a-token-for-the-tests"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// idleEngine returns an engine that is never run, and so connects to nothing.
func idleEngine(t *testing.T, settings string) (Options, *config.Config) {
	t.Helper()
	dir := t.TempDir()
	path := filepath.Join(dir, "tailrace.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, `data-dir: %q
sources: {s: {uri: "mysql://cdc@127.0.0.1"}}
changefeeds: {c: {source: s, tables: "db.*", sink: {uri: "stdout:"}}}
%s`, filepath.Join(dir, "data"), settings), 0o600))
	cfg, err := config.Load(path)
	must(t, err)
	e, err := engine.Open(cfg, engine.Real(), zap.NewNop())
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return Options{Engine: e, Reloader: engine.NewReloader(e, path), Monitor: engine.NewMonitor(e), Log: zap.NewNop()}, cfg
}

// unbound returns a server that listens nowhere, whatever its settings say.
func unbound(t *testing.T, settings string) *server {
	t.Helper()
	options, _ := idleEngine(t, settings)
	s, err := newServer(t.Context(), options)
	must(t, err)
	return s
}

// onLoopback serves until the test ends.
func onLoopback(t *testing.T, settings string) *config.Config {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	options, cfg := idleEngine(t, "listen: "+listener.Addr().String()+"\n"+settings)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := Serve(t.Context(), listener, options); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(serving.Wait)
	return cfg
}

// record hands a request from this machine to the handler. Headers are pairs, with Host and Caller among them.
func (s *server) record(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.RemoteAddr, request.Host = "127.0.0.1:5000", "127.0.0.1:8300"
	for pair := range slices.Chunk(headers, 2) {
		switch pair[0] {
		case "Host":
			request.Host = pair[1]
		case "Caller":
			request.RemoteAddr = pair[1]
		default:
			request.Header.Set(pair[0], pair[1])
		}
	}
	response := httptest.NewRecorder()
	s.handler().ServeHTTP(response, request)
	return response
}

func TestSpecificationListsTheRoutesAndWhoMayUseThem(t *testing.T) {
	var document struct {
		Paths map[string]map[string]struct{ Security *[]any }
	}
	must(t, yaml.Unmarshal(spec, &document))
	var described, served []string
	for path, operations := range document.Paths {
		for method, operation := range operations {
			described = append(described, fmt.Sprintln(strings.ToUpper(method), path, operation.Security != nil && len(*operation.Security) == 0))
		}
	}
	for _, r := range unbound(t, "").routes() {
		served = append(served, fmt.Sprintln(r.method, r.path, r.access == public))
	}
	slices.Sort(described)
	if slices.Sort(served); !slices.Equal(described, served) {
		t.Errorf("openapi.yaml has\n%s\nand the routes are\n%s", described, served)
	}
}

func TestEveryRouteIsGuarded(t *testing.T) {
	open, locked := unbound(t, ""), unbound(t, "listen: 0.0.0.0:8300\napi: {token: "+token+"}")
	for _, r := range locked.routes() {
		expect := func(s *server, want int, headers ...string) {
			t.Helper()
			if got := s.record(r.method, strings.ReplaceAll(r.path, "{name}", "main.js"), "", headers...).Code; got != want {
				t.Errorf("%s %s with %q gives %d, want %d", r.method, r.path, headers, got, want)
			}
		}
		expect(open, http.StatusForbidden, "Caller", "192.0.2.1:5000", "X-Forwarded-For", "127.0.0.1")
		for _, s := range []*server{open, locked} {
			for _, foreign := range [][]string{
				{"Host", "other.example:8300", "Sec-Fetch-Site", "same-origin"}, {"Host", "localhost.other.example"},
				{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe"},
				{"Origin", "http://other.example"}, {"Origin", "http://127.0.0.1:9000"}, {"Origin", "null"},
			} {
				expect(s, http.StatusForbidden, append(foreign, "Authorization", "Bearer "+token)...)
			}
		}
		if r.access == private {
			for _, wrong := range []string{"", "Bearer ", "Bearer " + token + "x", "Bearer " + token[1:], "Basic " + token, token} {
				expect(locked, http.StatusUnauthorized, "Authorization", wrong)
			}
		}
	}
}

func TestGuardAdmitsItsOwn(t *testing.T) {
	s := unbound(t, "listen: cdc.example:8300\napi: {token: "+token+", hosts: proxy.example}")
	for _, headers := range [][]string{
		{"Caller", "192.0.2.1:5000", "Host", "192.0.2.2:8300"}, {"Caller", "[::1]:5000", "Host", "[::1]:8300"},
		{"Host", "localhost:9999"}, {"Host", "CDC.example.:8300"}, {"Host", "proxy.example"},
		{"Sec-Fetch-Site", "same-origin"}, {"Sec-Fetch-Site", "none"}, {"Origin", "http://127.0.0.1:8300"},
	} {
		if got := s.record(http.MethodGet, statusPath, "", append(headers, "Authorization", "bearer "+token)...); got.Code != http.StatusOK {
			t.Errorf("%q gives %d: %s", headers, got.Code, got.Body)
		}
	}
	for path, want := range map[string]int{"/": http.StatusOK, statusPath: http.StatusForbidden} {
		if got := s.record(http.MethodGet, path, "", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").Code; got != want {
			t.Errorf("a link from elsewhere to %s gives %d, want %d", path, got, want)
		}
	}
}

func TestWrongRequestsAreExplained(t *testing.T) {
	s := unbound(t, "")
	for _, c := range []struct {
		method, path, body string
		status             int
		mention            string
	}{
		{"POST", Pause.path(), `{"changefeed": "c", "tabel": "db.t"}`, 400, "tabel"},
		{"POST", Pause.path(), `{"changefeed": "c", "table": ""}`, 400, "table is empty"},
		{"POST", Pause.path(), `{"changefeed": "c"}, "table": "db.t"}`, 400, "more follows"},
		{"POST", Pause.path(), ``, 400, "JSON"},
		{"POST", Pause.path(), `{"changefeed": "cc"}`, 422, "no changefeed"},
		{"GET", Pause.path(), ``, 405, "only POST"},
		{"GET", "/api/v2/status", ``, 404, "openapi.yaml"},
		{"GET", tablesPath + "?limit=1001", ``, 400, "0 to 1000"},
		{"GET", tablesPath + "?offset=-1", ``, 400, "offset"},
		{"GET", tablesPath + "?q=t", ``, 400, "search"},
		{"GET", tablesPath + "?state=fine", ``, 422, "replicating"},
		{"GET", "/debug/pprof/heap", ``, 404, "api.pprof"},
		{"GET", "/readyz", ``, 503, "not running"},
	} {
		if got := s.record(c.method, c.path, c.body); got.Code != c.status || !strings.Contains(got.Body.String(), c.mention) {
			t.Errorf("%s %s %s gives %d: %s", c.method, c.path, c.body, got.Code, got.Body)
		}
	}
	if paused := s.engine.Paused(); len(paused) > 0 {
		t.Errorf("they have paused %v", paused)
	}
}

func TestLargeRequestsAreRefusedUnread(t *testing.T) {
	cfg := onLoopback(t, "")
	const start = "POST /api/v1/resume HTTP/1.1\r\nHost: localhost\r\n"
	atLimit := `{"changefeed": "c"}` + strings.Repeat(" ", maxRequestSize-19)
	// None but the first is ever finished, so an answer shows that the rest was not awaited.
	for request, want := range map[string]string{
		fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", start, maxRequestSize, atLimit): `200 OK {"changefeed":"c"}`,
		fmt.Sprintf("%sContent-Length: %d\r\n\r\n", start, maxRequestSize+1):          "at most 1 MiB",
		start + "Transfer-Encoding: chunked\r\n\r\n100001\r\n" + atLimit + " \r\n":    "at most 1 MiB",
		start + "Cookie: " + strings.Repeat("x", 2*maxHeaderSize):                     "431 Request Header Fields Too Large",
	} {
		conn, err := net.Dial("tcp", cfg.Listen)
		must(t, err)
		_, err = io.WriteString(conn, request)
		must(t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		body, _ := io.ReadAll(response.Body)
		if got := response.Status + " " + string(body); !strings.Contains(got, want) {
			t.Errorf("%.80q gives %s, want %s", request, got, want)
		}
		must(t, errors.Join(response.Body.Close(), conn.Close()))
	}
}

func TestClientExplainsAFileThatDoesNotFitTheProcess(t *testing.T) {
	dir := t.TempDir()
	files, err := testenv.NewCertificates(dir)
	must(t, err)
	secure := onLoopback(t, fmt.Sprintf("api: {token: %s, tls: {cert: %q, key: %q}}", token, files.ServerCert, files.ServerKey))
	plain := onLoopback(t, "")
	for want, c := range map[string]config.Config{
		"another api.token":   {Listen: secure.Listen, API: config.API{TLS: secure.API.TLS}},
		"it uses TLS":         {Listen: secure.Listen},
		"it does not use TLS": {Listen: plain.Listen, API: secure.API},
		"its certificate":     {Listen: secure.Listen, API: config.API{TLS: config.TLS{Cert: files.ClientCert, Key: files.ClientKey}}},
	} {
		// Wait retries every other failure without end.
		ctx, cancel := context.WithTimeout(t.Context(), readPatience)
		if err := NewClient(&c).Wait(ctx); !errors.As(err, new(UsageError)) || !strings.Contains(err.Error(), want) || ctx.Err() != nil {
			t.Errorf("got %v, want %s at once", err, want)
		}
		cancel()
	}

	for range 2 { // the second time, after a renewal
		_, err = NewClient(secure).Status(t.Context())
		must(t, err)
		_, err = testenv.NewCertificates(dir)
		must(t, err)
	}
}
