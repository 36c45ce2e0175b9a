package api

import (
	_ "embed"
	"fmt"
	"math"
	"net/http"
	"net/http/pprof"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/engine"
)

const (
	// maxListings bounds the memory of answers that hold every table, and listingPatience how long a
	// client that does not read keeps its turn.
	maxListings     = 2
	maxGatherings   = 8 // more, since each may wait for a silent node
	listingPatience = 30 * time.Second

	defaultPageSize, maxPageSize = 100, 1000
	maxTableNumber               = math.MaxInt32
)

//go:embed openapi.yaml
var spec []byte

func serveSpec(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(spec) // fails only if the client has gone
}

type health struct {
	Status string `json:"status"`
}

func (s *server) health(w http.ResponseWriter, _ *http.Request) { answer(w, health{"ok"}) }

func (s *server) readiness(w http.ResponseWriter, _ *http.Request) {
	switch {
	case s.gateway != nil && (s.process.Err() != nil || !s.own.node.View().Ready()):
		refuse(w, http.StatusServiceUnavailable, "the node is not in its cluster; `tailrace status` says why")
	case s.gateway == nil && (s.process.Err() != nil || !s.engine.Ready()):
		refuse(w, http.StatusServiceUnavailable, "a changefeed is not running; `tailrace status` says why")
	default:
		answer(w, health{"ok"})
	}
}

// inTurn runs work that lists all tables, once few others do.
func (s *server) inTurn(w http.ResponseWriter, r *http.Request, work func()) {
	turns := s.listings
	if s.gateway != nil && !isOwnRequest(r) {
		turns = s.gatherings
	}
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-r.Context().Done():
		refuse(w, http.StatusServiceUnavailable, "the process is shutting down")
		return
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(listingPatience)) // fails only if the client has gone
	work()
}

func (s *server) status(w http.ResponseWriter, r *http.Request) {
	s.inTurn(w, r, func() {
		status, err := s.scopeOf(r).Status(r.Context())
		report(w, status, err)
	})
}

func (s *server) pauses(w http.ResponseWriter, r *http.Request) {
	paused, err := s.scopeOf(r).Paused(r.Context())
	report(w, paused, err)
}

func (s *server) summary(w http.ResponseWriter, r *http.Request) {
	summary, err := s.scopeOf(r).Summary(r.Context())
	report(w, struct {
		Version string `json:"version"`
		engine.Summary
	}{s.version, summary}, err)
}

func (s *server) tables(w http.ResponseWriter, r *http.Request) {
	p := parametersOf(r, "changefeed", "state", "search", "offset", "limit")
	largest := int64(maxPageSize)
	if isOwnRequest(r) { // a node needs all that precede its caller's page
		largest = maxTableNumber
	}
	query := engine.TableQuery{
		Changefeed: p.Get("changefeed"), State: p.Get("state"), Search: p.Get("search"),
		Offset: int(p.number("offset", 0, maxTableNumber)), Limit: int(p.number("limit", defaultPageSize, largest)),
	}
	if p.problem != "" {
		refuse(w, http.StatusBadRequest, p.problem)
		return
	}
	s.inTurn(w, r, func() {
		page, err := s.scopeOf(r).Tables(r.Context(), query)
		report(w, page, err)
	})
}

func (s *server) history(w http.ResponseWriter, r *http.Request) {
	p := parametersOf(r, "after")
	after := p.number("after", 0, math.MaxInt64)
	if p.problem != "" {
		refuse(w, http.StatusBadRequest, p.problem)
		return
	}
	samples, err := s.scopeOf(r).History(r.Context(), after)
	report(w, samples, err)
}

func (s *server) profile(w http.ResponseWriter, r *http.Request) {
	if _, settings := s.settings(); !settings.Pprof {
		refuse(w, http.StatusNotFound, "profiles are off; set api.pprof to true, and reload")
		return
	}
	switch r.PathValue("name") {
	case "profile":
		pprof.Profile(w, r)
	case "trace":
		pprof.Trace(w, r)
	default:
		pprof.Index(w, r)
	}
}

// parameters is a request's query, and what is wrong with it.
type parameters struct {
	url.Values
	problem string
}

func parametersOf(r *http.Request, known ...string) *parameters {
	values, err := url.ParseQuery(r.URL.RawQuery)
	p := &parameters{Values: values}
	if err != nil {
		p.problem = "the query is malformed: " + err.Error()
	}
	for name := range values {
		if !slices.Contains(known, name) {
			p.problem = fmt.Sprintf("there is no parameter %.64q; use %s", name, strings.Join(known, ", "))
		}
	}
	return p
}

func (p *parameters) number(name string, fallback, highest int64) int64 {
	if !p.Has(name) {
		return fallback
	}
	n, err := strconv.ParseInt(p.Get(name), 10, 64)
	if err != nil || n < 0 || n > highest {
		p.problem = fmt.Sprintf("%s must be a whole number from 0 to %d", name, highest)
	}
	return n
}
