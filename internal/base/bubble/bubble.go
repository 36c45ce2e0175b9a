// Package bubble runs tests on a virtual clock. Use it instead of synctest.Test, which can crash the race detector.
package bubble

import (
	"runtime"
	"testing"
	"testing/synctest"
)

// Test is [synctest.Test], for a test that is not parallel.
//
// Go fires a bubble's overdue timers on the threads that look at them, but under one context of the race detector,
// which two threads at once corrupt (https://go.dev/issue/78156). So under the detector a bubble has one processor.
// Races are still found, since the detector goes by ordering and not by overlap.
func Test(t *testing.T, test func(*testing.T)) {
	t.Helper()
	if raceDetector {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	synctest.Test(t, test) //nolint:forbidigo // the one place that may
}

// TestWithPebble is Test for code that uses Pebble, whose pooled channels must not pass from one bubble to the next.
func TestWithPebble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	runtime.GC()
	runtime.GC() // a pool's contents outlast one collection
	Test(t, test)
}
