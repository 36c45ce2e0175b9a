package engine

import (
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
)

// shares divides memory-quota, so that none of its users can starve another. The rest is the sinks'.
type shares struct {
	stream   *memquota.Quota // blocks that are read and not yet delivered or spilled
	copies   *memquota.Quota // chunks
	spanSize int
}

func divide(cfg *config.Config) shares {
	return shares{
		stream: memquota.New(cfg.MemoryQuota * 40 / 100), copies: memquota.New(cfg.MemoryQuota * 20 / 100),
		// A sink's share must hold several tasks of at least one span each.
		spanSize: int(min(max(sinkShare(cfg)/64, 16<<10), 1<<20)),
	}
}

// sinkShare returns the share of each changefeed.
func sinkShare(cfg *config.Config) int64 {
	return cfg.MemoryQuota * 40 / 100 / int64(max(len(cfg.Changefeeds), 1))
}

// RuntimeLimit returns the limit for Go's garbage collector that keeps resident memory under one and a half
// times the quota plus 64 MiB. The rest of those 64 MiB is the program's own pages.
func RuntimeLimit(quota int64) int64 { return quota + quota*2/5 + 24<<20 }
