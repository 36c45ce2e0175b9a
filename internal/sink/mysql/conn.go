package mysql

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"unsafe"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
)

// The server's error numbers that change what the sink does.
const (
	erTooManyConnections     = 1040
	erDatabaseAccessDenied   = 1044
	erUnknownDatabase        = 1049
	erServerShutdown         = 1053
	erDuplicateEntry         = 1062
	erSyntax                 = 1064
	erNoSuchThread           = 1094
	erNotOwnerOfThread       = 1095
	erUnknownCharset         = 1115
	erRowTooLarge            = 1118
	erNoSuchTable            = 1146
	erUnknownVariable        = 1193
	erLockWaitTimeout        = 1205
	erDeadlock               = 1213
	erRowIsReferencedUnnamed = 1217
	erNeedsPrivilege         = 1227
	erSubqueryRows           = 1242
	erUnknownCollation       = 1273
	erUnknownEngine          = 1286
	erOptionPrevents         = 1290
	erUnknownTimeZone        = 1298
	erInterrupted            = 1317
	erRowIsReferenced        = 1451
	erUnsafeFunction         = 1674
	erParentLacksIndex       = 1822
	erDuplicateForeignKey    = 1826
	erConnectionKilled       = 1927
	erSessionKilled          = 3169
	erNeedsPrimaryKey        = 3750
	erDuplicateCheck         = 3822
	erMariaDBCheckFailed     = 4025
	erUnknownDataType        = 4161
	erParentLacksUniqueKey   = 6125
)

// identity finds a connection on the server. Its ID alone would not, as IDs are used again after a restart.
type identity struct {
	id   uint64
	slot string // the named lock that it holds
}

// conn is one connection, for one goroutine at a time.
type conn struct {
	identity
	sql       *sql.Conn
	maxPacket int
	prepared  preparedStatements
}

// run sends several statements at once and returns the number of rows that each affected.
func (c *conn) run(ctx context.Context, text []byte) (counts []int64, err error) {
	err = c.sql.Raw(func(raw any) error {
		executor, ok := raw.(driver.ExecerContext)
		if !ok {
			return errors.New("the driver cannot run statements directly")
		}
		// The driver copies the text into its own buffer, and keeps no reference to it.
		result, err := executor.ExecContext(ctx, unsafe.String(unsafe.SliceData(text), len(text)), nil)
		if err != nil {
			return err
		}
		all, ok := result.(gomysql.Result)
		if !ok {
			return errors.New("the driver does not count rows for each statement")
		}
		counts = all.AllRowsAffected()
		return nil
	})
	return counts, err
}

func (c *conn) exec(ctx context.Context, text string) error {
	_, err := c.sql.ExecContext(ctx, text)
	return err
}

// affected returns the number of rows that the text's last statement matched.
func (c *conn) affected(ctx context.Context, text string) (int64, error) {
	result, err := c.sql.ExecContext(ctx, text)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// execOne runs text that came from the source. Preparing it makes the server refuse a second statement.
func (c *conn) execOne(ctx context.Context, text string) error {
	_, err := c.affectedByOne(ctx, text)
	return err
}

// affectedByOne is execOne that counts the rows.
func (c *conn) affectedByOne(ctx context.Context, text string) (int64, error) {
	statement, err := c.sql.PrepareContext(ctx, text)
	if err != nil {
		return 0, err
	}
	defer statement.Close()
	result, err := statement.ExecContext(ctx)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// scan reads the query's first row, if it has one.
func (c *conn) scan(ctx context.Context, query string, into ...any) (found bool, err error) {
	err = c.sql.QueryRowContext(ctx, query).Scan(into...)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// each reads every row of the query into the given variables, and calls visit after each.
func (c *conn) each(ctx context.Context, query string, visit func() error, into ...any) error {
	rows, err := c.sql.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// column returns the values of a query that has one column.
func (c *conn) column(ctx context.Context, query string) ([]string, error) {
	var values []string
	var value string
	err := c.each(ctx, query, func() error { values = append(values, value); return nil }, &value)
	return values, err
}

// alive notices, without a round trip, that the server has closed an idle connection.
func (c *conn) alive(ctx context.Context) bool {
	return c.sql.Raw(func(raw any) error {
		if resetter, ok := raw.(driver.SessionResetter); ok {
			return resetter.ResetSession(ctx)
		}
		return nil
	}) == nil
}

// holder returns the ID of the connection that holds a named lock, or 0.
func (c *conn) holder(ctx context.Context, lock string) (id uint64, err error) {
	_, err = c.scan(ctx, "SELECT IFNULL(IS_USED_LOCK('"+lock+"'), 0)", &id)
	return id, err
}

// kill ends another connection. One of another user is left alone: it is fenced, and its locks are waited for.
func (c *conn) kill(ctx context.Context, id uint64) error {
	err := c.exec(ctx, fmt.Sprintf("KILL %d", id))
	if number := mysqlconn.Number(err); number == erNoSuchThread || number == erNotOwnerOfThread {
		return nil
	}
	return err
}

// killIfIdle spares a connection that is running a statement, which may be hours into an ALTER TABLE.
func (c *conn) killIfIdle(ctx context.Context, id uint64) error {
	var one int
	idle, err := c.scan(ctx, fmt.Sprintf("SELECT 1 FROM information_schema.PROCESSLIST WHERE ID = %d AND COMMAND = 'Sleep'", id), &one)
	if !idle {
		return err
	}
	return c.kill(ctx, id)
}

// bytesLiteral returns SQL for exact bytes, which means the same under every sql_mode and character set.
func bytesLiteral(value string) string { return "X'" + hex.EncodeToString([]byte(value)) + "'" }

// textLiteral is like bytesLiteral, for comparison with text.
func textLiteral(value string) string { return "_utf8mb4 " + bytesLiteral(value) }

// nameValues returns a name as the values of the columns schema_name and table_name.
func nameValues(name change.Name) string {
	return bytesLiteral(name.Schema) + "," + bytesLiteral(name.Table)
}

func nameCondition(name change.Name) string {
	return "schema_name = " + bytesLiteral(name.Schema) + " AND table_name = " + bytesLiteral(name.Table)
}

// digest returns 32 hexadecimal digits, which fit into the name of a lock or a table.
func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func lostLockRace(err error) bool {
	number := mysqlconn.Number(err)
	return number == erDeadlock || number == erLockWaitTimeout
}
