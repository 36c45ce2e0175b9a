package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/mysql/keyorder"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/source"
	"github.com/tailrace-cdc/tailrace/internal/verify"
)

// The driver also reads a target for comparison, which needs only SELECT there.
var (
	_ verify.Side = (*driver)(nil)
	_ verify.View = (*snapshot)(nil)
)

func (d *driver) Server(ctx context.Context) (server dialect.Server, err error) {
	err = d.control.with(ctx, func(conn *mysqlwire.Conn) error {
		server = dialect.Server{MariaDB: isMariaDB(conn), Version: serverVersion(conn)}
		return nil
	})
	return server, err
}

func (d *driver) Bound(ctx context.Context, table *change.Table, rows verify.Selection) (change.Image, error) {
	order, err := keyorder.Of(table)
	if err != nil {
		return nil, err
	}
	return d.split(ctx, order, source.KeyRange{After: rows.After, Through: rows.Through, Limit: rows.Limit})
}

func (d *driver) Checksum(ctx context.Context, table *change.Table, rows verify.Selection) (sum verify.Checksum, err error) {
	order, err := keyorder.Of(table)
	if err != nil {
		return sum, err
	}
	statement, err := order.Unordered("COUNT(*), SUM("+rowHash(table)+")", rows.After, rows.Through)
	if err != nil {
		return sum, err
	}
	err = d.copies.with(ctx, func(conn *mysqlwire.Conn) error {
		row, err := conn.Row(statement, 2)
		if err == nil {
			sum.Sum = row[1]
			sum.Rows, err = strconv.Atoi(row[0])
		}
		return err
	})
	return sum, explainRead(err, table.Name)
}

func (d *driver) Hashes(ctx context.Context, table *change.Table, rows verify.Selection, emit func(change.Image, uint64) bool) error {
	return d.readFor(ctx, table, d.selectHashes(table, rows, emit))
}

func (d *driver) Rows(ctx context.Context, table *change.Table, rows verify.Selection, emit func(change.Image) bool) error {
	if d.doubt.remains() {
		probe, err := selecting(probeList(table), table, rows)
		if err == nil {
			err = d.awaitUnlocked(ctx, probe)
		}
		if err != nil {
			return err
		}
	}
	return d.readFor(ctx, table, d.selectRows(table, rows, emit))
}

func (d *driver) readFor(ctx context.Context, table *change.Table, read func(*mysqlwire.Conn) error) error {
	return explainRead(d.copies.with(ctx, read), table.Name)
}

// View opens a snapshot at no particular position, which takes no lock.
func (d *driver) View(ctx context.Context, table *change.Table) (verify.View, error) {
	s, err := d.openSnapshot(ctx, []*change.Table{table}, nil)
	if err != nil {
		return nil, explainRead(err, table.Name)
	}
	return s, nil
}

func (s *snapshot) Hashes(ctx context.Context, table *change.Table, rows verify.Selection, emit func(change.Image, uint64) bool) error {
	return s.read(ctx, table, s.driver.selectHashes(table, rows, emit))
}

func (s *snapshot) Rows(ctx context.Context, table *change.Table, rows verify.Selection, emit func(change.Image) bool) error {
	return s.read(ctx, table, s.driver.selectRows(table, rows, emit))
}

func (s *snapshot) Matching(ctx context.Context, table *change.Table, hashes []uint64, emit func(uint64, change.Image) bool) error {
	listed := make([]string, len(hashes))
	for i, hash := range hashes {
		listed[i] = strconv.FormatUint(hash, 10)
	}
	return s.read(ctx, table, func(conn *mysqlwire.Conn) error {
		hash := rowHash(table)
		columns := withHash(hash, project(table.Columns, isMariaDB(conn)))
		// The server notices that a view has given way only when it has rows to send, so it gets some more.
		statement := fmt.Sprintf("SELECT %s FROM %s WHERE %s AND (RAND() < 0.01 OR %s IN (%s))",
			columns.list, sqltext.QuoteName(table.Name), keyorder.Own(table), hash, strings.Join(listed, ","))
		return s.driver.readHashed(conn, statement, columns, emit)
	})
}

func (d *driver) selectHashes(table *change.Table, rows verify.Selection, emit func(change.Image, uint64) bool) func(*mysqlwire.Conn) error {
	return func(conn *mysqlwire.Conn) error {
		columns := withHash(rowHash(table), project(keyColumns(table), isMariaDB(conn)))
		statement, err := selecting(columns.list, table, rows)
		if err != nil {
			return err
		}
		return d.readHashed(conn, statement, columns, func(hash uint64, key change.Image) bool { return emit(key, hash) })
	}
}

func (d *driver) selectRows(table *change.Table, rows verify.Selection, emit func(change.Image) bool) func(*mysqlwire.Conn) error {
	return func(conn *mysqlwire.Conn) error {
		columns := project(table.Columns, isMariaDB(conn))
		statement, err := selecting(columns.list, table, rows)
		if err != nil {
			return err
		}
		return d.readImages(conn, statement, columns, emit)
	}
}

func withHash(hash string, p projection) projection {
	if p.list != "" {
		hash += ", "
	}
	return projection{hash + p.list, append([]conversion{asPrinted}, p.conversions...)}
}

func (d *driver) readHashed(conn *mysqlwire.Conn, statement string, p projection, emit func(uint64, change.Image) bool) error {
	var malformed error
	err := d.readImages(conn, statement, p, func(image change.Image) bool {
		text, rest := image.Next()
		var hash uint64
		hash, malformed = strconv.ParseUint(string(text), 10, 64)
		return malformed == nil && emit(hash, rest)
	})
	return errors.Join(err, malformed)
}

func selecting(list string, table *change.Table, rows verify.Selection) (string, error) {
	statement := []byte("SELECT " + list + " FROM " + sqltext.QuoteName(table.Name) + " WHERE " + keyorder.Own(table))
	if len(table.Key) == 0 {
		return string(statement), nil
	}
	if rows.Keys == nil {
		order, err := keyorder.Of(table)
		if err != nil {
			return "", err
		}
		ordered, err := order.Select(list, rows.After, rows.Through)
		if rows.Limit > 0 {
			ordered += " LIMIT " + strconv.Itoa(rows.Limit)
		}
		return ordered, err
	}
	statement = append(statement, " AND (FALSE"...)
	for _, key := range rows.Keys {
		joint := " OR "
		for _, i := range table.Key {
			var value []byte
			var err error
			value, key = key.Next()
			statement = append(sqltext.AppendOperand(append(statement, joint...), &table.Columns[i]), '=')
			if statement, err = sqltext.AppendValue(statement, &table.Columns[i], value); err != nil {
				return "", err
			}
			joint = " AND "
		}
	}
	return string(statement) + ")", nil
}

// rowHash returns an expression for 64 bits of a hash of a row's stored values, which MySQL and MariaDB compute
// alike. Each value comes with its length, so neither NULL nor a separator can be taken for a value.
// SHA2 is the one strong hash that every server has.
func rowHash(table *change.Table) string {
	parts := []string{"_binary''"}
	for i := range table.Columns {
		column := &table.Columns[i]
		if column.Virtual {
			continue
		}
		value, _ := selectColumn(column, false)
		bytes := "CAST(" + value + " AS BINARY)"
		switch column.Type {
		case change.Float, change.Double:
			parts = append(parts, "IFNULL("+exactFloat(sqltext.Quote(column.Name))+", 'N')")
		case change.Geometry, change.Vector:
			value = bytes
			fallthrough
		case change.Text, change.Blob, change.JSON:
			// A result past max_allowed_packet is NULL. It then gets a hash that equals no other.
			parts = append(parts, fmt.Sprintf("IFNULL(SHA2(%s, 256), IF(%s IS NULL, 'N', RAND()))", value, sqltext.Quote(column.Name)))
		default:
			parts = append(parts, "IFNULL(LENGTH("+bytes+"), 'N')", bytes)
		}
	}
	return "CAST(CONV(LEFT(SHA2(CONCAT_WS(_binary',', " + strings.Join(parts, ", ") + "), 256), 16), 16, 10) AS UNSIGNED)"
}

// exactFloat spells a number as a power of two and a whole multiple of that. Its text would not do: inside an
// expression MySQL cuts that to 22 characters, and MariaDB spells it otherwise. The power is rounded far from any
// round number, where two servers' logarithms could disagree.
func exactFloat(name string) string {
	power := fmt.Sprintf("LEAST(FLOOR(LN(ABS(%s * 1e0)) / LN(2) + 0.37e0), 1023)", name)
	return fmt.Sprintf("IF(%[1]s * 1e0 = 0, IF(ATAN2(%[1]s, -1) < 0, '-0', '0'), "+
		"CONCAT(CAST(%[2]s AS SIGNED), ':', CAST(%[1]s * 1e0 / POW(2, %[2]s) * POW(2, 54) AS SIGNED)))", name, power)
}
