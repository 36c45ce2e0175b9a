package bubble

import (
	"runtime"
	"sync"
	"testing"
	"time"
)

// Under the race detector, with plain synctest.Test and two processors, this crashes the process more often than not.
func TestManyGoroutinesTakeOverdueTicks(t *testing.T) {
	const ticks = 20_000
	processors := runtime.GOMAXPROCS(0)
	Test(t, func(t *testing.T) {
		began := time.Now()
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() {
				ticker := time.NewTicker(time.Second)
				defer ticker.Stop()
				for range ticks {
					time.Sleep(time.Second)
					<-ticker.C
				}
			})
		}
		readers.Wait()
		if passed := time.Since(began); passed != ticks*time.Second {
			t.Errorf("%s passed", passed)
		}
	})
	if now := runtime.GOMAXPROCS(0); now != processors {
		t.Errorf("%d of %d processors are left", now, processors)
	}
}
