package mysqlconn

import (
	"context"
	"database/sql"
)

// Record is a row as text, by the names of its columns. NULL is empty.
type Record map[string]string

// Records returns the rows of a statement whose columns differ between servers, such as SHOW REPLICA STATUS.
func Records(ctx context.Context, db *sql.DB, query string, args ...any) (records []Record, err error) {
	err = each(ctx, db, query, args, func(columns, values []string) {
		record := make(Record, len(columns))
		for i, column := range columns {
			record[column] = values[i]
		}
		records = append(records, record)
	})
	return records, err
}

// Strings returns the rows of a statement as text. NULL is empty.
func Strings(ctx context.Context, db *sql.DB, query string, args ...any) (rows [][]string, err error) {
	err = each(ctx, db, query, args, func(_, values []string) { rows = append(rows, values) })
	return rows, err
}

func each(ctx context.Context, db *sql.DB, query string, args []any, take func(columns, values []string)) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	scanned, into := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range scanned {
		into[i] = &scanned[i]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		values := make([]string, len(columns))
		for i := range scanned {
			values[i] = scanned[i].String
		}
		take(columns, values)
	}
	return rows.Err()
}
