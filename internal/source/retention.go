package source

import (
	"context"
	"time"
)

// Retainer is a driver whose source may delete its log after some time, read or not.
type Retainer interface {
	// Retention returns that time, which means nothing unless limited.
	Retention(ctx context.Context) (period time.Duration, limited bool, err error)
}
