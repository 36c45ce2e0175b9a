package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

var (
	sharedPostgres       = sharePostgres(testenv.OldestPostgres)
	sharedNewestPostgres = sharePostgres(testenv.NewestPostgres)
)

// oddPostgresSettings make the server print values in ways that a reader which relied on its defaults would misread.
var oddPostgresSettings = []string{
	"DateStyle=German", "TimeZone=Asia/Kathmandu", "IntervalStyle=sql_standard", "bytea_output=escape", "extra_float_digits=-3",
}

func sharePostgres(version string) func(*testing.T) *testenv.Postgres {
	return share(func() (*testenv.Postgres, error) {
		return testenv.StartPostgres(context.Background(), testenv.PostgresOptions{Version: version, Settings: oddPostgresSettings})
	})
}

// postgresLab is a lab whose source is a database of its own, with one schema. db names both, and the slot.
// The embedded lab has no source.
type postgresLab struct {
	*lab
	postgres *testenv.Postgres
	DB       *sql.DB // as postgres, with the schema first in its search path
}

func newPostgresLab(t *testing.T) *postgresLab {
	t.Helper()
	return newPostgresLabOn(t, sharedPostgres(t), sharedTarget(t))
}

// newPostgresLabOn takes a nil target for a test without a MySQL sink.
func newPostgresLabOn(t *testing.T, server *testenv.Postgres, target *server) *postgresLab {
	t.Helper()
	l := &postgresLab{lab: &lab{t: t, target: target, db: unique("pg")}, postgres: server}
	must(t, server.Script(t.Context(), "", fmt.Sprintf("CREATE DATABASE %[1]s; ALTER DATABASE %[1]s SET search_path = %[1]s, public", l.db)))
	var err error
	l.DB, err = server.Open(l.db)
	must(t, err)
	t.Cleanup(func() {
		must(t, l.DB.Close())
		if target != nil {
			_, err := target.DB.Exec("DROP DATABASE IF EXISTS " + l.db)
			must(t, err)
		}
	})
	l.onSource("CREATE SCHEMA " + l.db)
	return l
}

// onSource runs a script through psql, each statement by itself.
func (l *postgresLab) onSource(script string) {
	l.t.Helper()
	must(l.t, l.postgres.Script(l.t.Context(), l.db, script))
}

func (l *postgresLab) uri() string { return l.postgres.DatabaseURI(l.db) }

// top returns the top-level keys that name the source, with further keys of its own.
func (l *postgresLab) top(source keys) keys {
	return keys{"sources": keys{"main": merged(keys{"uri": l.uri(), "slot": l.db}, source)}}
}

// tailrace writes a configuration. It starts nothing. A later configure needs the keys of top.
func (l *postgresLab) tailrace(top keys, feeds ...feed) *tailrace {
	l.t.Helper()
	return newTailrace(l.t, l.uri(), merged(l.top(nil), top), feeds)
}

// sourceValue returns the one value of a query.
func (l *postgresLab) sourceValue(query string, args ...any) string {
	l.t.Helper()
	var value string
	if err := l.DB.QueryRow(query, args...).Scan(&value); err != nil {
		l.t.Fatalf("%s: %v", query, err)
	}
	return value
}
