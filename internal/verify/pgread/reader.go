// Package pgread reads a PostgreSQL source's tables beside its driver, for `check` and `verify`. Unlike the driver,
// it changes nothing there, and needs neither the slot nor the publication.
package pgread

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgconnect"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

// Reader is a source as a [verify.Side], whose hashes are a [verify.Hasher]'s. Its calls take turns on one connection.
type Reader struct {
	verify.Hasher
	source *config.Source

	mu   sync.Mutex
	conn *pgx.Conn // nil until needed
}

var _ verify.Side = (*Reader)(nil)

// New does not connect.
func New(source *config.Source) *Reader {
	r := &Reader{source: source}
	r.RowReader = r
	return r
}

func (r *Reader) with(ctx context.Context, use func(*pgx.Conn) error) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.conn == nil || r.conn.IsClosed() {
		if r.conn, err = pgconnect.Connect(ctx, r.source.URI); err != nil {
			return err
		}
	}
	return use(r.conn)
}

// Close ends the connection.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	Disconnect(r.conn)
}

// Disconnect closes a connection, if any, that has only read.
func Disconnect(conn *pgx.Conn) {
	if conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = conn.Close(ctx)
	}
}

// Server describes a MySQL server, in whose terms the definitions are.
func (r *Reader) Server(context.Context) (dialect.Server, error) { return dialect.Server{}, nil }

// These are parts of queries in which c is a row of pg_class, and n its row of pg_namespace.
const (
	// OwnSchema holds for a schema that is not the server's.
	OwnSchema = `n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'`
	// BaseTable holds for what a changefeed takes as a table.
	BaseTable = `c.relkind IN ('r', 'p') AND NOT c.relispartition AND ` + OwnSchema
	// Rows is the server's estimate, over all partitions.
	Rows = `(SELECT coalesce(sum(greatest(reltuples, 0)), 0)::int8 FROM pg_class WHERE relkind = 'r' AND oid IN ` + pgpublish.Tree + `)`
	// Classes is what those queries select from.
	Classes = `pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace`
)

// List returns the tables that match.
func (r *Reader) List(ctx context.Context, match func(change.Name) bool) (names []change.Name, err error) {
	err = r.with(ctx, func(conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, "SELECT n.nspname::text, c.relname::text FROM "+Classes+" WHERE "+BaseTable) // rows has the error too
		var name change.Name
		_, err := pgx.ForEachRow(rows, []any{&name.Schema, &name.Table}, func() error {
			if match(name) {
				names = append(names, name)
			}
			return nil
		})
		return err
	})
	return names, err
}

// Define returns a relation's definition as a publication's log carries it.
func Define(relation *pgtypes.Relation, publication *pgpublish.Publication) (*change.Table, error) {
	publication.Adjust(relation)
	return pgtypes.Define(relation)
}

// Describe returns a table's present definition, or source.ErrNoTable.
func (r *Reader) Describe(ctx context.Context, name change.Name) (table *change.Table, err error) {
	err = r.with(ctx, func(conn *pgx.Conn) error {
		publication, err := pgpublish.Find(ctx, conn, r.source.Replication.Publication, r.source.Replication.Slot)
		if err != nil {
			return err
		}
		relation, err := pgcatalog.Read(ctx, conn, name)
		if err == nil {
			table, err = Define(relation, publication)
		}
		return err
	})
	return table, err
}

// EstimateRows implements [verify.Side].
func (r *Reader) EstimateRows(ctx context.Context, name change.Name) (rows int64, err error) {
	err = r.with(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SELECT "+Rows+" FROM "+Classes+" WHERE n.nspname = $1::text AND c.relname = $2::text", name.Schema, name.Table).Scan(&rows)
	})
	return rows, err
}

// Chunkable implements [verify.Side].
func (r *Reader) Chunkable(table *change.Table) bool { return pgtypes.Chunkable(table) }

// Bound implements [verify.Side].
func (r *Reader) Bound(ctx context.Context, table *change.Table, rows verify.Selection) (key change.Image, err error) {
	err = r.with(ctx, func(conn *pgx.Conn) error {
		q, err := newQuery(ctx, conn, table, table.Key)
		if err != nil {
			return err
		}
		q.inRange(rows)
		q.text = fmt.Appendf(q.text, " OFFSET %d LIMIT 1", rows.Limit-1)
		return q.run(ctx, conn, func(found change.Image) bool {
			key = append(key, found...)
			return true
		})
	})
	return key, err
}

// Rows implements [verify.Side].
func (r *Reader) Rows(ctx context.Context, table *change.Table, rows verify.Selection, emit func(change.Image) bool) error {
	return r.with(ctx, func(conn *pgx.Conn) error {
		err := read(ctx, conn, table, rows, emit)
		if !isBadValue(err) || rows.Keys == nil {
			return err
		}
		// A target may have a key that is no value of the source's type, and which the source therefore lacks.
		more := true
		for i := 0; more && i < len(rows.Keys); i++ {
			err := read(ctx, conn, table, verify.Selection{Keys: rows.Keys[i : i+1]}, func(row change.Image) bool {
				more = emit(row)
				return more
			})
			if err != nil && !isBadValue(err) {
				return err
			}
		}
		return nil
	})
}

// badParameter is the server's refusal of a value in a query, as opposed to a failure while it ran.
type badParameter struct{ error }

func (e badParameter) Unwrap() error { return e.error }

func isBadValue(err error) bool {
	_, bad := errors.AsType[badParameter](err)
	return bad
}
