package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgpublish"
)

const holdQuery = `
SELECT EXISTS (SELECT FROM pg_class c WHERE c.oid = $1::text::regclass AND c.oid = $2::oid
	AND NOT EXISTS (SELECT FROM pg_class l WHERE l.oid IN ` + pgpublish.Tree + ` AND l.relfilenode <> pg_relation_filenode(l.oid))
	AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > $3::int2 AND NOT attisdropped)
	AND NOT EXISTS (SELECT * FROM unnest($4::int2[], $5::text[], $6::oid[], $7::int4[])
		EXCEPT SELECT attnum, attname::text, atttypid, atttypmod FROM pg_attribute WHERE attrelid = c.oid))`

const estimateQuery = `
SELECT coalesce(sum(greatest(l.reltuples, 0)::int8), 0)::int8 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, pg_class l
WHERE n.nspname = $1::text AND c.relname = $2::text AND l.relkind = 'r' AND l.oid IN ` + pgpublish.Tree

func (*driver) Chunkable(table *change.Table) bool { return pgtypes.Chunkable(table) }

func (d *driver) Split(ctx context.Context, table *change.Table, after change.Image, rows int) (key change.Image, err error) {
	q, err := newSelection(table, table.Key, source.KeyRange{After: after})
	if err != nil {
		return nil, err
	}
	q.text += fmt.Sprintf(" OFFSET %d LIMIT 1", max(rows-1, 0))
	err = d.reading(ctx, table, func(conn *pgx.Conn) error {
		return q.run(ctx, conn.PgConn(), func(image change.Image) bool {
			key = slices.Clone(image)
			return true
		})
	})
	return key, err
}

func (d *driver) Pull(ctx context.Context, table *change.Table, keys source.KeyRange, emit func(change.Image) bool) error {
	q, err := newSelection(table, allColumns(table), keys)
	if err != nil {
		return err
	}
	q.text += " LIMIT " + strconv.Itoa(keys.Limit)
	return d.reading(ctx, table, func(conn *pgx.Conn) error { return q.run(ctx, conn.PgConn(), emit) })
}

// reading runs a read of a table that has the given definition, in a short transaction.
func (d *driver) reading(ctx context.Context, table *change.Table, read func(*pgx.Conn) error) error {
	known, err := storageOf(table)
	if err != nil {
		return err
	}
	return d.with(ctx, d.copies, func(conn *pgx.Conn) error {
		if err := d.awaitWriters(ctx, conn, table.Name, publishedTable{oidOf(table), known.Membership}); err != nil {
			return err
		}
		tx, err := conn.BeginTx(ctx, pgx.TxOptions{AccessMode: pgx.ReadOnly})
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback(ctx) }() // the pool drops a connection on which that fails
		if err := holdTable(ctx, conn, table); err != nil {
			return err
		}
		return read(conn)
	})
}

// holdTable locks a table, and makes sure that it has the definition. A view that is older than a rewrite would find
// it empty, and is known by the file that it sees in the catalog.
func holdTable(ctx context.Context, conn *pgx.Conn, table *change.Table) error {
	known, err := storageOf(table)
	if err != nil {
		return err
	}
	if err := lockTable(ctx, conn, table.Name, true); err != nil {
		return err
	}
	var numbers []int16
	var names []string
	var types []uint32
	var modifiers []int32
	for _, column := range table.Columns {
		numbers, names = append(numbers, column.Origin.Number), append(names, column.Name)
		types, modifiers = append(types, column.Origin.OID), append(modifiers, column.Origin.DeclaredModifier)
	}
	var same bool
	err = conn.QueryRow(ctx, holdQuery, pgcatalog.QuoteName(table.Name), oidOf(table), known.Highest, numbers, names, types, modifiers).Scan(&same)
	if err == nil && !same {
		err = fmt.Errorf("%w: %s was altered, and its copy goes on once the log has been read that far", source.ErrBusy, table.Name)
	}
	return err
}

func (d *driver) EstimateRows(ctx context.Context, name change.Name) (rows int64, err error) {
	err = d.with(ctx, d.control, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, estimateQuery, name.Schema, name.Table).Scan(&rows)
	})
	return rows, err
}

// selection is a query for some columns of a table.
type selection struct {
	text    string
	args    [][]byte
	table   *change.Table
	columns []int
}

func allColumns(table *change.Table) []int {
	columns := make([]int, len(table.Columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

func columnList(table *change.Table, columns []int) string {
	names := make([]string, len(columns))
	for n, i := range columns {
		names[n] = pgcatalog.Quote(table.Columns[i].Name)
	}
	return strings.Join(names, ", ")
}

// selectAll leaves out the rows of tables that inherit from this one, which are carried under their own names.
func selectAll(table *change.Table, columns []int) (*selection, error) {
	known, err := storageOf(table)
	if err != nil {
		return nil, err
	}
	from := " FROM ONLY "
	if known.partitioned() {
		from = " FROM "
	}
	return &selection{text: "SELECT " + columnList(table, columns) + from + pgcatalog.QuoteName(table.Name), table: table, columns: columns}, nil
}

// newSelection selects a range in the key's order.
func newSelection(table *change.Table, columns []int, keys source.KeyRange) (*selection, error) {
	q, err := selectAll(table, columns)
	if err != nil {
		return nil, err
	}
	q.text += " WHERE true"
	q.bound(">", keys.After)
	q.bound("<=", keys.Through)
	q.text += " ORDER BY " + columnList(table, table.Key)
	return q, nil
}

func (q *selection) bound(operator string, key change.Image) {
	if key == nil {
		return
	}
	places := make([]string, len(q.table.Key))
	for n, i := range q.table.Key {
		var value []byte
		value, key = key.Next()
		q.args = append(q.args, pgtypes.AppendText([]byte{}, &q.table.Columns[i], value))
		places[n] = "$" + strconv.Itoa(len(q.args))
	}
	q.text += fmt.Sprintf(" AND (%s) %s (%s)", columnList(q.table, q.table.Key), operator, strings.Join(places, ", "))
}

// run passes on the rows as they arrive. If emit wants no more, it closes the connection, as the rest may be large.
func (q *selection) run(ctx context.Context, conn *pgconn.PgConn, emit func(change.Image) bool) (err error) {
	codec := pgtypes.NewCodec(q.table)
	result := conn.ExecParams(ctx, q.text, q.args, nil, nil, nil)
	var image change.Image
	for result.NextRow() {
		image = image[:0]
		for n, text := range result.Values() {
			if image, err = codec.Append(image, q.columns[n], text); err != nil {
				break
			}
		}
		if err != nil || !emit(image) {
			_ = conn.Conn().Close()
			_, _ = result.Close() // fails, or finds that the rest had arrived
			_ = conn.Close(ctx)
			return err
		}
	}
	if _, err = result.Close(); err != nil {
		return fmt.Errorf("read %s: %w", q.table.Name, err)
	}
	return nil
}
