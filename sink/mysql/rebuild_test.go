package mysql

import (
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/tailrace-cdc/tailrace/change"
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

func TestAnAlterThatCanLoseRowsIsNamed(t *testing.T) {
	f := newFixture(t)
	f.exec("CREATE DATABASE DB; CREATE TABLE DB.a (v INT)")
	target := f.sink.(*target)
	for version, want := range map[int]int{80403: 1, 80404: 0} {
		core, logs := observer.New(zap.WarnLevel)
		facts := *target.server.Load()
		target.log, facts.Version = zap.New(core), version
		target.server.Store(&facts)
		f.must(f.apply(f.logged(change.AlterTable, "ALTER TABLE a FORCE", "a")))
		if got := logs.FilterMessageSnippet("115608").Len(); got != want {
			t.Errorf("%d: got %d warnings, want %d", version, got, want)
		}
	}
}
