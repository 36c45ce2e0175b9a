package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/source"
)

const oldestVersion = 150000

var errOtherServer = errors.New("this is not the server that the changefeed has read so far, or it was upgraded or restored from a dump; " +
	"correct the source's uri, or copy anew under another changefeed's name")

// checkServer refuses a new connection to a server that cannot be read, or that is not the first connection's.
func (d *driver) checkServer(ctx context.Context, conn *pgx.Conn) error {
	var (
		version int
		level   string
		standby bool
		system  int64
	)
	err := conn.QueryRow(ctx, `SELECT current_setting('server_version_num')::int, current_setting('wal_level'), pg_is_in_recovery(),
		(pg_control_system()).system_identifier`).Scan(&version, &level, &standby, &system)
	switch {
	case err != nil:
		return err
	case version < oldestVersion:
		return fmt.Errorf("the server is PostgreSQL %d, and Tailrace needs %d or later", version/10000, oldestVersion/10000)
	case standby:
		return errors.New("the server is a standby; name the primary in the source's uri")
	case level != "logical":
		return fmt.Errorf("wal_level is %s; run ALTER SYSTEM SET wal_level = logical, and restart the server", level)
	}
	if d.system.CompareAndSwap(0, uint64(system)); d.system.Load() != uint64(system) {
		return errOtherServer
	}
	return nil
}

// checkRoom leaves the last tenth of the server's connections, and at least two, to the application.
func (d *driver) checkRoom(ctx context.Context, conn *pgx.Conn) error {
	var connected, limit int
	err := conn.QueryRow(ctx, `SELECT sum(numbackends), current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
		FROM pg_stat_database`).Scan(&connected, &limit)
	if err != nil {
		return err
	}
	if connected > limit-max(limit/10, 2) {
		return fmt.Errorf("%w: %d of its %d connections are in use", source.ErrBusy, connected, limit)
	}
	return d.checkServer(ctx, conn)
}
