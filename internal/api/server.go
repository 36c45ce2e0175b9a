// Package api is the HTTP interface of a running process, and the client that the commands use.
// openapi.yaml describes it, and a test holds the two together.
package api

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/cluster"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/engine"
)

const (
	maxHeaderSize = 64 << 10
	// readPatience is for a request's headers, and again for its body. Answers may take any time.
	readPatience = 10 * time.Second
	idlePatience = 2 * time.Minute
)

// Options are what the API serves.
type Options struct {
	Engine   *engine.Engine
	Reloader *engine.Reloader
	Monitor  *engine.Monitor
	Node     *cluster.Node // nil for a process that runs alone
	Version  string
	Log      *zap.Logger
}

type server struct {
	process context.Context // ends when the process does
	engine  *engine.Engine
	own     *own
	gateway *Gateway // nil for a process that runs alone
	version string
	// settings is asked on each request, so that a reload can change the token.
	settings    func() (listen string, api config.API)
	certificate certificate
	metrics     http.Handler
	// These hold a token for each answer that is being built from all tables: of this process, and of its cluster.
	// With one supply for both, two nodes could each wait for the other.
	listings, gatherings chan struct{}
}

func newServer(ctx context.Context, options Options) (*server, error) {
	buildInfo := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "tailrace_build_info", Help: "Always 1; the label gives the version.", ConstLabels: prometheus.Labels{"version": options.Version},
	})
	buildInfo.Set(1)
	registry := prometheus.NewRegistry()
	all := []prometheus.Collector{
		options.Engine, options.Monitor, buildInfo, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	}
	var gateway *Gateway
	if options.Node != nil {
		all, gateway = append(all, options.Node), NewGateway(options)
	}
	for _, c := range all {
		if err := registry.Register(c); err != nil {
			return nil, err
		}
	}
	return &server{
		process: ctx, engine: options.Engine, own: newOwn(options), gateway: gateway, version: options.Version,
		settings: options.Engine.APISettings, listings: make(chan struct{}, maxListings), gatherings: make(chan struct{}, maxGatherings),
		// A compressor would cost a megabyte, to save a few kilobytes.
		metrics: promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}),
	}, nil
}

func isOwnRequest(r *http.Request) bool { return r.Header.Get(nodeHeader) != "" }

func (s *server) scopeOf(r *http.Request) scope {
	if s.gateway == nil || isOwnRequest(r) {
		return s.own
	}
	return s.gateway
}

// Serve answers requests until the context ends.
func Serve(ctx context.Context, listener net.Listener, options Options) error {
	s, err := newServer(ctx, options)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	if _, settings := s.settings(); settings.TLS.Cert != "" {
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			_, settings := s.settings()
			return s.certificate.load(settings.TLS)
		}})
	}
	// Anyone who can connect can cause these entries, so they are not warnings.
	errorLog, _ := zap.NewStdLogAt(options.Log, zap.DebugLevel) // the level is valid
	server := &http.Server{
		Handler: s.handler(), ReadHeaderTimeout: readPatience, IdleTimeout: idlePatience, MaxHeaderBytes: maxHeaderSize,
		ErrorLog: errorLog, BaseContext: func(net.Listener) context.Context { return ctx },
	}
	closed := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(closed)
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close() // nothing is left to do about a client that will not go
		}
	})
	err = server.Serve(listener)
	if stop() {
		return err
	}
	<-closed
	return nil
}
