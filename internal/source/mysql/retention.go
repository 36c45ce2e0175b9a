package mysql

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/mysql/binlogretention"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// Retention implements source.Retainer.
func (d *driver) Retention(ctx context.Context) (period time.Duration, limited bool, err error) {
	var retention binlogretention.Retention
	err = d.control.with(ctx, func(conn *mysqlwire.Conn) (err error) {
		retention, err = binlogretention.Read(func(statement string) ([][]string, error) { return conn.Strings(statement, 1) })
		return err
	})
	return retention.Period, !retention.Unlimited, err
}
