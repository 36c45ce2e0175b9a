package engine

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/bubble"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

func TestSettleWaitsForASignalThatIsLate(t *testing.T) {
	bubble.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "tailrace.yaml")
		write := func(tables string) {
			text := "sources: {s: {uri: 'mysql://u@127.0.0.1'}}\nchangefeeds: {c: {source: s, tables: " + tables + ", sink: {uri: 'stdout:'}}}"
			must(t, os.WriteFile(path, []byte(text), 0o600))
		}
		write("db.a")
		cfg, err := config.Load(path)
		must(t, err)
		e := &Engine{log: zap.NewNop(), reloads: make(chan reloadRequest)}
		e.layout.Store(newLayout(cfg))
		r := NewReloader(e, path)
		requireSettlesAfter := func(want time.Duration) {
			t.Helper()
			began := time.Now()
			must(t, r.Settle(t.Context()))
			if took := time.Since(began); took != want {
				t.Errorf("it took %s, want %s", took, want)
			}
		}
		requireSettlesAfter(0)
		write("db.b")
		requireSettlesAfter(signalGrace) // no signal comes

		const late, slow = time.Second, time.Minute
		var running sync.WaitGroup
		defer running.Wait()
		running.Go(func() {
			time.Sleep(late)
			if _, err := r.Reload(context.Background()); err != nil {
				t.Error(err)
			}
		})
		running.Go(func() {
			request := <-e.reloads
			time.Sleep(slow)
			request.outcome <- reloadOutcome{}
		})
		requireSettlesAfter(late + slow)
		requireSettlesAfter(0)
	})
}
