package mysql

import (
	"database/sql/driver"
	"errors"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
)

// Passing reports lost races for locks, and lost connections.
func (t *target) Passing(err error) bool {
	switch mysqlconn.Number(err) {
	case erDeadlock, erLockWaitTimeout, erServerShutdown, erInterrupted, erConnectionKilled, erSessionKilled, erTooManyConnections:
		return true
	}
	return errors.Is(err, gomysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn)
}
