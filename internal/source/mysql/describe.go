package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	listStatement = "SELECT SCHEMA_NAME, '' FROM information_schema.SCHEMATA WHERE SCHEMA_NAME NOT IN " + virtualSchemas +
		" UNION ALL SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES " +
		"WHERE TABLE_TYPE IN " + tableTypes + " AND TABLE_SCHEMA NOT IN " + virtualSchemas
	// MariaDB's own types are listed so that they are refused, and not passed over.
	tableTypes     = "('BASE TABLE', 'SYSTEM VERSIONED', 'SEQUENCE')"
	virtualSchemas = "('information_schema', 'performance_schema')"
)

func (d *driver) List(ctx context.Context, match func(change.Name) bool) (names []change.Name, err error) {
	err = d.control.with(ctx, func(conn *mysqlwire.Conn) error {
		return conn.Query(listStatement, func(values [][]byte) bool {
			if len(values) == 2 {
				if name := (change.Name{Schema: string(values[0]), Table: string(values[1])}); match(name) {
					names = append(names, name)
				}
			}
			return true
		})
	})
	if err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	return names, nil
}

func (d *driver) Describe(ctx context.Context, name change.Name) (table *change.Table, err error) {
	err = d.copies.with(ctx, func(conn *mysqlwire.Conn) error {
		if err := refuseFoldedName(conn.Row, name); err != nil {
			return err
		}
		if name.IsDatabase() {
			table, err = describeDatabase(conn, name)
			return err
		}
		if table, err = describeTable(conn, name); err != nil {
			return err
		}
		return d.logFilter.refuseUnlogged(conn, name.Schema)
	})
	if err != nil {
		return nil, fmt.Errorf("describe %s: %w", name, explainRead(err, name))
	}
	return table, nil
}

// refuseFoldedName keeps a name from being tracked in another spelling than the log's. Under lower_case_table_names=2
// the catalog keeps the capitals, and the log need not.
func refuseFoldedName(row func(query string, columns int) ([]string, error), name change.Name) error {
	if text := name.String(); text == strings.ToLower(text) {
		return nil
	}
	setting, err := row("SELECT @@lower_case_table_names", 1)
	if err == nil && setting[0] == "2" {
		return errors.New("under the source's lower_case_table_names=2, the binlog may spell a name with capitals otherwise; rename it in lower case, or exclude it")
	}
	return err
}

// explainRead adds cause and remedy to the failure of a statement that reads a table or its definition.
func explainRead(err error, name change.Name) error {
	switch mysqlwire.Number(err) {
	case errUnknownDatabase, errUnknownTable:
		return source.ErrNoTable
	case errLockWaitTimeout:
		return fmt.Errorf("%w: DDL or LOCK TABLES on the source holds the table: %w", source.ErrBusy, err)
	}
	if name.IsDatabase() {
		return withGrant(err, "SELECT ON "+sqltext.QuoteName(name)+".*")
	}
	return withGrant(err, "SELECT ON "+sqltext.QuoteName(name))
}

func describeDatabase(conn *mysqlwire.Conn, name change.Name) (*change.Table, error) {
	// This waits for DDL that is logged but not yet committed, which information_schema would not.
	if err := conn.Exec("SHOW CREATE DATABASE " + sqltext.QuoteName(name)); err != nil {
		return nil, err
	}
	rows, err := conn.Strings("SELECT DEFAULT_CHARACTER_SET_NAME, DEFAULT_COLLATION_NAME "+
		"FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+literal(name.Schema), 2)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, source.ErrNoTable
	}
	return &change.Table{Name: name, Charset: rows[0][0], Collation: rows[0][1]}, nil
}

func describeTable(conn *mysqlwire.Conn, name change.Name) (*change.Table, error) {
	row, err := conn.Row("SHOW CREATE TABLE "+sqltext.QuoteName(name), 2)
	const viewColumns = 4
	if len(row) == viewColumns || mysqlwire.Number(err) == errTableDenied && isView(conn, name) {
		return nil, source.ErrNoTable
	}
	if err != nil {
		return nil, err
	}
	create, err := mysqlddl.RestoreCreate(name, []byte(row[1]), serverVersion(conn), func(query string) (value []byte, err error) {
		err = conn.Query(query, func(values [][]byte) bool {
			value = bytes.Clone(values[0])
			return true
		})
		return value, err
	})
	if err != nil {
		return nil, err
	}
	table, err := mysqlddl.ParseCreate(name, create, serverVersion(conn))
	if err != nil {
		return nil, err
	}
	database, err := describeDatabase(conn, name.Database())
	if err != nil {
		return nil, err
	}
	table.Create, table.DatabaseCollation = create, database.Collation
	return table, nil
}

// isView tells a view, which cannot be shown without SHOW VIEW, from a table that we may not read.
func isView(conn *mysqlwire.Conn, name change.Name) bool {
	rows, err := conn.Strings("SELECT TABLE_TYPE FROM information_schema.TABLES WHERE TABLE_SCHEMA = "+
		literal(name.Schema)+" AND TABLE_NAME = "+literal(name.Table), 1)
	return err == nil && len(rows) > 0 && strings.HasSuffix(rows[0][0], "VIEW")
}

func literal(text string) string { return string(sqltext.AppendString(nil, []byte(text))) }
