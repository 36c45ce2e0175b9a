// Package programpages bounds how much of the executable's own file is resident. That file is larger than the
// memory bound allows for, and much of it is used only once, at start. The pages stay in the system's cache.
package programpages

import (
	"context"
	"sync"
	"time"
)

const (
	allowance = 28 << 20
	interval  = time.Second
)

// Bound gives the pages back whenever they exceed the allowance, until stop is called. It does nothing but on Linux.
func Bound(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for release(); ; {
			select {
			case <-ticker.C:
				if resident() > allowance {
					release()
				}
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}
