package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
	"github.com/tailrace-cdc/tailrace/internal/verify/pgread"
)

// postgresSource connects for each question, as the time between them has no bound.
type postgresSource struct{ source *config.Source }

func (postgresSource) Close() error { return nil }

func (p postgresSource) with(ctx context.Context, use func(*pgx.Conn) error) error {
	conn, err := pgconnect.Connect(ctx, p.source.URI)
	if err != nil {
		return err
	}
	defer pgread.Disconnect(conn)
	return use(conn)
}

// RefuseOpenWriters goes by the lock that every write holds to its transaction's end.
func (p postgresSource) RefuseOpenWriters(ctx context.Context, tables []*change.Table) error {
	oids := make([]uint32, len(tables))
	for i, table := range tables {
		oids[i] = table.Origin.OID
	}
	var written string
	err := p.with(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT c.oid::regclass::text FROM pg_class c, pg_locks l
			WHERE c.oid = ANY ($1::oid[]) AND l.relation IN `+pgpublish.Tree+` AND l.mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
				AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
				AND l.virtualtransaction NOT IN (SELECT virtualtransaction FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE backend_type = 'autovacuum worker')
			LIMIT 1`, oids).Scan(&written)
	})
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil:
		return fmt.Errorf("make sure that no write is under way at the source: %w", err)
	}
	return fmt.Errorf("an open or prepared transaction is writing to %s; end it, then repeat the command", written)
}

// sequenceQuery finds an identity column's own sequence, or the one that a default calls.
const sequenceQuery = `
SELECT s.oid::regclass::text FROM pg_class s WHERE s.relkind = 'S' AND s.oid IN (
	SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = classid AND refobjid = $1::oid AND refobjsubid = $2::int AND deptype = 'i'
	UNION ALL SELECT refobjid FROM pg_depend JOIN pg_attrdef d ON classid = d.tableoid AND objid = d.oid
	WHERE refclassid = 'pg_class'::regclass AND adrelid = $1::oid AND adnum = $2::int)`

func (p postgresSource) Counters(ctx context.Context, tables []*change.Table) (counters []uint64, err error) {
	err = p.with(ctx, func(conn *pgx.Conn) error {
		for _, table := range tables {
			counter, err := readSequence(ctx, conn, table)
			if err != nil {
				return fmt.Errorf("read the sequence of %s: %w", table.Name, err)
			}
			counters = append(counters, counter)
		}
		return nil
	})
	return counters, err
}

func readSequence(ctx context.Context, conn *pgx.Conn, table *change.Table) (next uint64, err error) {
	column := table.Columns[slices.IndexFunc(table.Columns, isCounted)]
	var sequence string
	err = conn.QueryRow(ctx, sequenceQuery, table.Origin.OID, int32(column.Origin.Number)).Scan(&sequence)
	if errors.Is(err, pgx.ErrNoRows) { // it has been dropped
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	var last int64
	var used bool
	err = conn.QueryRow(ctx, "SELECT last_value, is_called FROM "+sequence).Scan(&last, &used)
	if pgconnect.Code(err) == pgconnect.NoPrivilege {
		err = fmt.Errorf("%w; run GRANT SELECT ON ALL SEQUENCES IN SCHEMA %s TO %s", err, pgcatalog.Quote(table.Name.Schema), pgcatalog.Quote(conn.Config().User))
	}
	if next = uint64(max(last, 0)); used {
		next++
	}
	return next, err
}
