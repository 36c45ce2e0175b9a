package pgread

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

// query selects some columns of a table, as text.
type query struct {
	table      *change.Table
	columns    []int
	text       []byte
	parameters [][]byte
}

func newQuery(ctx context.Context, conn *pgx.Conn, table *change.Table, columns []int) (*query, error) {
	// The rows of a partition are its root's, but those of a table that inherits are its own.
	var partitioned bool
	if err := conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = $1::oid)", table.Origin.OID).Scan(&partitioned); err != nil {
		return nil, err
	}
	q, from := &query{table: table, columns: columns}, " FROM ONLY "
	if partitioned {
		from = " FROM "
	}
	q.text = []byte("SELECT " + q.names(columns) + from + pgcatalog.QuoteName(table.Name))
	return q, nil
}

func (q *query) names(columns []int) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = pgcatalog.Quote(q.table.Columns[column].Name)
	}
	return strings.Join(names, ", ")
}

// compare adds a comparison of the table's key with a given one.
func (q *query) compare(joint, operator string, key change.Image) {
	q.text = append(q.text, joint+"("+q.names(q.table.Key)+") "+operator+" "...)
	separator := "($"
	for _, i := range q.table.Key {
		var value []byte
		value, key = key.Next()
		q.parameters = append(q.parameters, pgtypes.AppendText([]byte{}, &q.table.Columns[i], value))
		q.text, separator = strconv.AppendInt(append(q.text, separator...), int64(len(q.parameters)), 10), ", $"
	}
	q.text = append(q.text, ')')
}

func (q *query) inRange(rows verify.Selection) {
	q.text = append(q.text, " WHERE true"...)
	if rows.After != nil {
		q.compare(" AND ", ">", rows.After)
	}
	if rows.Through != nil {
		q.compare(" AND ", "<=", rows.Through)
	}
	q.text = append(q.text, " ORDER BY "+q.names(q.table.Key)...)
}

func read(ctx context.Context, conn *pgx.Conn, table *change.Table, rows verify.Selection, emit func(change.Image) bool) error {
	all := make([]int, len(table.Columns))
	for i := range all {
		all[i] = i
	}
	q, err := newQuery(ctx, conn, table, all)
	switch {
	case err != nil:
		return err
	case rows.Keys != nil:
		q.text = append(q.text, " WHERE false"...)
		for _, key := range rows.Keys {
			q.compare(" OR ", "=", key)
		}
	case len(table.Key) > 0:
		if q.inRange(rows); rows.Limit > 0 {
			q.text = fmt.Appendf(q.text, " LIMIT %d", rows.Limit)
		}
	}
	return q.run(ctx, conn, emit)
}

// run closes the connection if it leaves rows unread.
func (q *query) run(ctx context.Context, conn *pgx.Conn, emit func(change.Image) bool) (err error) {
	codec := pgtypes.NewCodec(q.table)
	result := conn.PgConn().ExecParams(ctx, string(q.text), q.parameters, nil, nil, nil)
	var image change.Image
	for result.NextRow() {
		image = image[:0]
		for i, text := range result.Values() {
			if image, err = codec.Append(image, q.columns[i], text); err != nil {
				break
			}
		}
		if err != nil || !emit(image) {
			_ = conn.PgConn().Conn().Close()
			_, _ = result.Close() // fails for that
			Disconnect(conn)
			return err
		}
	}
	if _, err = result.Close(); err == nil {
		return nil
	}
	// A value is refused while it is bound, which the error's context tells in any language by the parameter's $.
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && strings.Contains(refusal.Where, "$") &&
		(strings.HasPrefix(refusal.Code, "22") || strings.HasPrefix(refusal.Code, "23")) {
		err = badParameter{err}
	}
	return fmt.Errorf("read %s: %w", q.table.Name, err)
}
