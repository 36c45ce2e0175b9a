package main

import (
	"context"
	"net"
	"sync"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/api"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

// serve runs the API, the dashboard and the metrics until the context ends.
func serve(ctx context.Context, listener net.Listener, cfg *config.Config, served api.Options) error {
	log := served.Log
	log.Info("serving the dashboard", zap.String("url", api.URL(cfg)))
	if address, ok := listener.Addr().(*net.TCPAddr); ok && !address.IP.IsLoopback() && cfg.API.TLS.Cert == "" {
		log.Warn("the API's token crosses the network in plain text; set api.tls")
	}
	ctx, stop := context.WithCancel(ctx)
	var monitoring sync.WaitGroup
	monitoring.Go(func() { served.Monitor.Run(ctx) })
	defer monitoring.Wait()
	defer stop()
	return api.Serve(ctx, listener, served)
}
