package mysql

import (
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tailrace-cdc/tailrace/internal/dialect"
)

func TestVersionsWhoseRebuildsLoseRows(t *testing.T) {
	for version, want := range map[string]bool{
		"8.0.26": false, "8.0.27": true, "8.0.40": true, "8.0.41": false, "8.3.0": true, "8.4.3": true, "8.4.4": false,
		"9.1.0": true, "9.2.0": false, "10.11.6-MariaDB": false,
	} {
		if server, err := dialect.ParseVersion(version); err != nil || rebuildsLoseRows(server) != want {
			t.Errorf("%s: want %v, with the error %v", version, want, err)
		}
	}
}

func TestATargetThatCanLoseRowsIsNamedOnce(t *testing.T) {
	f := newFixture(t)
	target := f.sink.(*target)
	core, logs := observer.New(zap.WarnLevel)
	target.log = zap.New(core)
	target.server.Store(nil)
	f.must(target.identify(f.ctx))
	f.must(target.identify(f.ctx))
	want := 0
	if rebuildsLoseRows(target.server.Load().Server) {
		want = 1
	}
	if got := logs.FilterMessageSnippet("115608").Len(); got != want {
		t.Errorf("got %d warnings, want %d", got, want)
	}
}
