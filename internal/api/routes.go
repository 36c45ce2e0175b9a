package api

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/api/dashboard"
)

const (
	prefix      = "/api/v1/"
	statusPath  = prefix + "status"
	summaryPath = prefix + "summary"
	tablesPath  = prefix + "tables"
	historyPath = prefix + "history"
	waitPath    = prefix + "wait"
	pausesPath  = prefix + "pauses"
	reloadPath  = prefix + "reload"
	skipPath    = prefix + "skip"
	approvePath = prefix + "approve"
	specPath    = prefix + "openapi.yaml"
)

// Command is an action on a changefeed or a table that has no answer but its success.
type Command string

// The commands.
const (
	Pause  Command = "pause"
	Resume Command = "resume"
	Resync Command = "resync"
)

func (c Command) path() string { return prefix + string(c) }

// access says whether a route needs the token, if there is one.
type access bool

const (
	private access = false
	public  access = true // it must tell nothing of the configuration or the data
)

type route struct {
	method, path string
	access       access
	handler      http.HandlerFunc
}

// routes lists all that is served. Each must be in openapi.yaml.
func (s *server) routes() []route {
	return []route{
		{http.MethodGet, "/", public, dashboard.ServePage},
		{http.MethodGet, "/assets/{name}", public, dashboard.ServeAsset},
		{http.MethodGet, "/healthz", public, s.health},
		{http.MethodGet, "/readyz", public, s.readiness},
		{http.MethodGet, specPath, public, serveSpec},
		{http.MethodGet, "/metrics", private, s.metrics.ServeHTTP},
		{http.MethodGet, "/debug/pprof/", private, s.profile},
		{http.MethodGet, "/debug/pprof/{name}", private, s.profile},

		{http.MethodGet, statusPath, private, s.status},
		{http.MethodGet, summaryPath, private, s.summary},
		{http.MethodGet, tablesPath, private, s.tables},
		{http.MethodGet, historyPath, private, s.history},
		{http.MethodGet, waitPath, private, s.wait},
		{http.MethodGet, pausesPath, private, s.pauses},

		{http.MethodPost, reloadPath, private, s.reload},
		{http.MethodPost, Pause.path(), private, command(s.engine.Pause)},
		{http.MethodPost, Resume.path(), private, command(s.engine.Resume)},
		{http.MethodPost, Resync.path(), private, command(s.engine.Resync)},
		{http.MethodPost, skipPath, private, onSubject(s.engine.Skip)},
		{http.MethodPost, approvePath, private, onSubject(s.engine.Approve)},
		{http.MethodPost, verifyPath, private, streamed(s.engine.Verify)},
		{http.MethodPost, cutoverPath, private, streamed(s.engine.Cutover)},
	}
}

func (s *server) handler() http.Handler {
	mux, methods := http.NewServeMux(), map[string]string{}
	for _, r := range s.routes() {
		pattern := r.method + " " + r.path
		if strings.HasSuffix(pattern, "/") {
			pattern += "{$}"
		}
		if s.gateway != nil && r.method == http.MethodPost && r.path != reloadPath {
			r.handler = s.atOwner(r.handler)
		}
		mux.Handle(pattern, s.guard(r.access, r.handler))
		methods[r.path] = r.method
	}
	mux.Handle("/", s.guard(public, func(w http.ResponseWriter, r *http.Request) {
		method, known := methods[r.URL.Path]
		if !known {
			refuse(w, http.StatusNotFound, "there is no such route; "+specPath+" lists them")
			return
		}
		w.Header().Set("Allow", method)
		refuse(w, http.StatusMethodNotAllowed, fmt.Sprintf("%s takes only %s", r.URL.Path, method))
	}))
	return mux
}
