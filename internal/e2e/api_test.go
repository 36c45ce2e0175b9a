package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const apiToken = "token-Pa55word-0123456789"

// apiClient is a user's own program.
type apiClient struct {
	t          *testing.T
	url, token string
	transport  *http.Transport
}

type apiAnswer struct {
	status          int
	mediaType, body string
}

func (p *tailrace) api() *apiClient {
	return &apiClient{t: p.t, url: "http://" + p.listen, transport: &http.Transport{DisableKeepAlives: true}}
}

// ask returns the zero answer if there is none.
func (c *apiClient) ask(method, path, body string) apiAnswer {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	must(c.t, err)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return apiAnswer{}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(c.t, err)
	checkOutput(c.t, string(text))
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return apiAnswer{response.StatusCode, mediaType, string(text)}
}

func (c *apiClient) get(path string) apiAnswer { return c.ask(http.MethodGet, path, "") }

// specified is a client that holds each exchange to the served OpenAPI file.
type specified struct {
	*apiClient
	spec     *openapi3.T
	answered map[*openapi3.Operation]bool // with success
}

func (c *apiClient) specified() specified {
	c.t.Helper()
	spec, err := openapi3.NewLoader().LoadFromData([]byte(c.get("/api/v1/openapi.yaml").body))
	must(c.t, err)
	must(c.t, spec.Validate(c.t.Context()))
	return specified{c, spec, map[*openapi3.Operation]bool{}}
}

// expect takes a request as "METHOD /path", and returns the answer's body.
func (s specified) expect(status int, request, body string, mentions ...string) string {
	s.t.Helper()
	method, target, _ := strings.Cut(request, " ")
	answer := s.ask(method, target, body)
	if answer.status != status {
		s.t.Fatalf("%s gives %d, want %d: %s", request, answer.status, status, answer.body)
	}
	path, _, _ := strings.Cut(target, "?")
	item := s.spec.Paths.Value(path)
	if item == nil {
		item = s.spec.Paths.Value(path[:strings.LastIndex(path, "/")] + "/{name}")
	}
	operation := item.GetOperation(method)
	response := operation.Responses.Status(status)
	if response == nil {
		response = operation.Responses.Default()
	}
	content, described := response.Value.Content[answer.mediaType]
	if !described {
		s.t.Fatalf("%s gives %s, which is not described", request, answer.mediaType)
	}
	if strings.HasSuffix(answer.mediaType, "json") {
		for line := range strings.Lines(answer.body) { // only application/x-ndjson has several
			s.conforms(request, content.Schema.Value, line)
		}
	}
	s.answered[operation] = s.answered[operation] || status == http.StatusOK
	if body != "" && status == http.StatusOK {
		s.conforms(request, operation.RequestBody.Value.Content["application/json"].Schema.Value, body)
	}
	requireMentions(s.t, answer.body, mentions...)
	return answer.body
}

func (s specified) conforms(request string, schema *openapi3.Schema, text string) {
	s.t.Helper()
	var value any
	must(s.t, json.Unmarshal([]byte(text), &value))
	if err := schema.VisitJSON(value); err != nil {
		s.t.Errorf("%s: %v", request, err)
	}
	if keys := undescribed(schema, value); len(keys) > 0 {
		s.t.Errorf("%s has the keys %q, which are not described", request, keys)
	}
}

// undescribed finds what the schema allows only so that keys can be added later.
func undescribed(schema *openapi3.Schema, value any) (keys []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			keys = append(keys, undescribed(schema.Items.Value, item)...)
		}
	case map[string]any:
		for key, member := range value {
			property := schema.Properties[key]
			for _, base := range schema.AllOf {
				if property == nil {
					property = base.Value.Properties[key]
				}
			}
			if property != nil {
				keys = append(keys, undescribed(property.Value, member)...)
			} else if schema.AdditionalProperties.Schema == nil {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func TestAnswersFollowTheOpenAPIFile(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; CREATE TABLE slow LIKE a;" + fillSQL("slow", 5000, "n"))
	f := l.mysqlFeed()
	top := merged(l.copyingAt(100), keys{"disk-quota": "1GiB", "api": keys{"pprof": true}})
	p := l.tailrace(top, l.only(f, "a", "b"))
	p.start()
	p.wait()
	api := p.api().specified()
	api.expect(200, "GET /api/v1/wait", "", l.db+".a")

	p.configure(top, f)
	api.expect(200, "POST /api/v1/reload", "", "changed the tables")
	l.onTarget("ALTER TABLE b ADD CONSTRAINT small CHECK (id < 10)")
	l.onSource("INSERT INTO b VALUES (10)")
	p.awaitState(f, "b", "failing")
	p.awaitReport(f, "slow", "is being copied", func(r tableReport) bool { return r.SecondsLeft > 0 })
	subject := func(table string) string {
		return fmt.Sprintf(`{"changefeed": %q, "table": "%s.%s"}`, f.name, l.db, table)
	}

	api.expect(200, "POST /api/v1/pause", subject("a"))
	api.expect(200, "GET /api/v1/pauses", "", l.db+".a")
	api.expect(200, "GET /api/v1/status", "", "remedy", "rows_estimated")
	api.expect(200, "GET /api/v1/summary", "", `"failing":1`, `"paused":1`, `"copying":1`)
	api.expect(200, "GET /api/v1/tables?limit=1", "", `"total":3`, `"state":"failing"`)
	api.expect(200, "GET /api/v1/tables?limit=1&offset=1", "", `"paused":true`)
	api.expect(200, "GET /api/v1/tables?search=SLO&state=copying&changefeed="+f.name, "", `"total":1`, "copy_seconds_left")
	api.expect(200, "GET /api/v1/tables?offset=9", "", `"tables":[]`)
	until(t, "there is a history", func() bool { return strings.Contains(api.expect(200, "GET /api/v1/history?after=1", ""), "time") })
	for _, path := range []string{"/", "/assets/main.js", "/assets/style.css", "/healthz", "/readyz", "/metrics", "/api/v1/openapi.yaml", "/debug/pprof/", "/debug/pprof/heap"} {
		api.expect(200, "GET "+path, "")
	}
	api.expect(200, "POST /api/v1/resume", subject("a"))
	api.expect(409, "POST /api/v1/skip", subject("a"))
	api.expect(200, "POST /api/v1/skip", subject("b"), "insert")
	api.expect(409, "POST /api/v1/approve", subject("a"), "does not wait for approval")
	api.expect(200, "POST /api/v1/resync", subject("a"))
	api.expect(422, "POST /api/v1/resync", subject("absent"))
	api.expect(400, "POST /api/v1/pause", "{")

	p.reload(top, l.only(f, "a").withRules(l.rule("a", keys{"ddl": "approve"})), l.only(l.feedTo("file:changes.jsonl"), "a"))
	p.wait()
	l.onSource("ALTER TABLE a COMMENT 'new'")
	p.awaitState(f, "a", "stopped")
	api.expect(200, "POST /api/v1/approve", subject("a"), "COMMENT")
	l.onTarget("INSERT INTO a VALUES (7)")
	api.expect(200, "POST /api/v1/verify", fmt.Sprintf(`{"changefeed": %q, "repair": true}`, f.name), `"extra"`, `"done":true`)
	api.expect(200, "POST /api/v1/cutover", fmt.Sprintf(`{"changefeed": %q, "quiet_period_seconds": 0.1}`, f.name), "source_position", `"done":true`)
	until(t, "the changefeed has ended", func() bool { return strings.Contains(api.expect(200, "GET /api/v1/summary", ""), `"cut_over":true`) })
	api.expect(200, "GET /readyz", "")
	if _, alarming := p.metrics()[fmt.Sprintf("tailrace_changefeed_up{changefeed=%q}", f.name)]; alarming {
		t.Error("a changefeed that was cut over counts as down")
	}

	for path, item := range api.spec.Paths.Map() {
		for method, operation := range item.Operations() {
			if !api.answered[operation] {
				t.Errorf("no answer of %s %s was checked", method, path)
			}
		}
	}
}

func TestCommandsWorkThroughTokenAndTLS(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.onSource("CREATE TABLE t (id INT PRIMARY KEY)")
	files, err := testenv.NewCertificates(t.TempDir())
	must(t, err)
	f, settings := l.mysqlFeed(), keys{"token": apiToken, "tls": keys{"cert": files.ServerCert, "key": files.ServerKey}}
	p := l.tailrace(keys{"api": settings}, f)
	p.start()
	p.wait()
	for _, verb := range []string{"pause", "resume", "resync"} {
		p.command(verb, f.name).require(0)
	}
	requireMentions(t, p.command("status").require(0).stdout, l.db+".t")

	authority, err := config.TLS{CA: files.CA}.Authorities()
	must(t, err)
	client := p.api()
	client.url, client.transport.TLSClientConfig = "https://"+p.listen, &tls.Config{RootCAs: authority}
	api := client.specified()
	api.expect(200, "GET /readyz", "")
	api.expect(401, "GET /metrics", "")
	client.token = apiToken
	api.expect(200, "GET /metrics", "")
	api.expect(404, "GET /debug/pprof/heap", "", "api.pprof")

	p.configure(keys{"api": merged(settings, keys{"token": apiToken + "-new", "pprof": true})}, f)
	p.command("wait").require(2, "another api.token", "SIGHUP")
	p.hangUp()
	until(t, "the old token is refused", func() bool { return client.get("/metrics").status == http.StatusUnauthorized })
	p.wait()
	client.token += "-new"
	api.expect(200, "GET /debug/pprof/heap", "")
	if strings.Contains(p.log(), apiToken) {
		t.Error("the log has the token")
	}
}

func TestProcessIsHealthyButNotReadyWithoutItsSink(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	f := l.feedTo(account{user: "nobody", password: "wrong"}.uri(l.target.addr()))
	p := l.tailrace(nil, l.mysqlFeed())
	p.start()
	p.wait()
	api := p.api().specified()
	api.expect(200, "GET /readyz", "")
	p.reload(nil, f)
	p.awaitError(f, "")
	api.expect(200, "GET /healthz", "")
	api.expect(503, "GET /readyz", "")
	if metrics := api.expect(200, "GET /metrics", "", fmt.Sprintf("tailrace_changefeed_up{changefeed=%q} 0", f.name)); strings.Contains(metrics, "changefeed_lag_seconds") {
		t.Error("a lag is given, though it cannot be known")
	}
}
