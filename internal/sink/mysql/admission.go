package mysql

import (
	"context"
	"errors"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/topology"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// ApartFrom makes a sink from New write nothing until it has seen that its writes cannot reach the given source.
func ApartFrom(source config.URI, s sink.Sink) sink.Sink {
	if t, ok := s.(*target); ok && source.Scheme == config.SchemeMySQL {
		t.source = &source
	}
	return s
}

// ReachesSource reports whether the last Load found that writes to the target reach the source.
func (t *target) ReachesSource() bool { return t.reachesSource.Load() }

var errReachesSource = errors.New("the sink is the source's own server, or one that it replicates from")

// refuseOwnSource lets a changefeed write to its source only if routes keep it from reading that again.
func (t *target) refuseOwnSource(ctx context.Context) error {
	if t.source == nil {
		return nil
	}
	reach, stored, err := t.findReach(ctx)
	if err != nil || reach == nil {
		return err
	}
	if err := t.routes.RefuseEcho(reach); err != nil {
		return err
	}
	if t.reachesSource.Store(true); stored {
		return nil
	}
	return t.pool.with(ctx, func(c *conn) error {
		if err := createSchema(ctx, c); err != nil {
			return fmt.Errorf("create the schema tailrace, which holds the checkpoints: %w", err)
		}
		return c.exec(ctx, "INSERT IGNORE INTO tailrace.own_sources VALUES ("+t.store.changefeed+")")
	})
}

// findReach returns how writes reach the source, or nil. It asks the source only until the changefeed has a place in
// the target, so that later starts need no source.
func (t *target) findReach(ctx context.Context) (reach error, stored bool, err error) {
	listed := func(table string) (found bool, err error) {
		err = t.pool.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM tailrace."+table+" WHERE "+t.store.ours).Scan(&found)
		if mysqlconn.Number(err) != 0 && (table == "changefeeds" || schemaIsGone(err)) {
			err = nil
		}
		return found, err
	}
	admitted, err := listed("changefeeds")
	if err != nil {
		return nil, false, err
	}
	if admitted {
		if stored, err = listed("own_sources"); stored {
			reach = errReachesSource
		}
		return reach, stored, err
	}
	source, err := mysqlconn.Open(*t.source, nil)
	if err != nil {
		return nil, false, err
	}
	defer source.Close()
	switch err := topology.Apart(ctx, source, t.pool.db); {
	case errors.Is(err, topology.ErrSameServer), errors.Is(err, topology.ErrReplica):
		return err, false, nil
	case errors.Is(err, topology.ErrPerhapsReplica):
		return nil, false, nil
	default:
		return nil, false, err
	}
}

// isSources reports whether a database of the target is, or reaches, one that the changefeed reads.
func (t *target) isSources(database string) bool {
	return t.ReachesSource() && t.routes.Reads(change.Name{Schema: database})
}

// Mismatch returns why a table that exists in a target of the given @@version cannot take the rows of the
// source's, or nothing if it can. For a merged table that is yet to be made, existing is another shard.
func Mismatch(settings config.Sink, version string, source, existing *change.Table) (string, error) {
	server, err := dialect.ParseVersion(version)
	if err != nil {
		return "", err
	}
	t := &target{collations: settings.Collations}
	t.server.Store(&serverFacts{Server: server})
	if isShard(existing) {
		existing = t.expected(existing)
	}
	if source = t.expected(source); isShard(source) {
		existing = withColumnsOf(source, existing)
	}
	return mismatch(source, existing), nil
}
