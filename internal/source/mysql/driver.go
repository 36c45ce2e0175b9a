// Package mysql is the source driver for MySQL 8.0 and later, and for MariaDB 10.11. It writes nothing to the server.
//
// Its user needs REPLICATION SLAVE and REPLICATION CLIENT on *.*, SELECT on the tables, and LOCK TABLES on the
// databases of those that are copied from a snapshot.
//
// A position has the form
//
//	gtids=SET;server=UUID;at=FILE:OFFSET
//
// where gtids is absent while GTIDs are off, and the other two if they are not known. MariaDB's is
//
//	domains=0-1-57,3-2-9;server=id-1;at=FILE:OFFSET
package mysql

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/memquota"
	"github.com/tailrace-cdc/tailrace/internal/memquota/bufferaccount"
	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	// Questions about positions have a pool of their own, so that a copy never delays them.
	controlConnections = 4
	copyConnections    = 12
	maxSnapshots       = 4 // of two connections each

	heartbeatPeriod = time.Second
	defaultSilence  = 30 * time.Second
	// copySilence allows for a range that holds many deleted rows, or lies on a slow disk.
	copySilence = 5 * time.Minute

	oldestVersion = 80000
	mariaDBSeries = 1011 // later ones choose default collations by a setting that is not followed here
)

// sessionSetup pins every setting that changes what a read returns. The long write time-out keeps the server
// waiting while a slow sink holds us up.
const sessionSetup = "SET NAMES utf8mb4, character_set_results = binary, time_zone = '+00:00', " +
	"sql_mode = '" + sqltext.SQLMode + "', autocommit = 1, " +
	"sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_buffer_result = 0, " +
	"sql_quote_show_create = 1, lock_wait_timeout = 5, net_write_timeout = 86400, wait_timeout = 86400, "

// What sessionSetup goes on with. A unique index that is a hash gives no order, so MariaDB may have to sort whole keys.
const (
	mySQLSetup = "transaction_isolation = 'REPEATABLE-READ', max_execution_time = 0, " +
		"optimizer_switch = 'use_invisible_indexes=on' /*!80030 , show_gipk_in_create_table_and_information_schema = 1 */"
	mariaDBSetup = "tx_isolation = 'REPEATABLE-READ', max_statement_time = 0, max_sort_length = 16384, " +
		"idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, old_mode = 'UTF8_IS_UTF8MB3'"
)

type driver struct {
	uri     config.URI
	account *bufferaccount.Account
	log     *zap.Logger

	silence   time.Duration // after which a connection counts as lost
	control   *pool
	copies    *pool
	snapshots chan struct{} // holds one token for each open snapshot
	doubt     doubt
	logFilter logFilter
}

// New returns a driver for the server at uri. It does not connect. Buffers for long events and rows, and
// prepared XA transactions, count against quota, of which they take at most half.
func New(uri config.URI, quota *memquota.Quota, log *zap.Logger) (source.Driver, error) {
	if uri.Scheme != config.SchemeMySQL || len(uri.Hosts) != 1 {
		return nil, fmt.Errorf("%s is not the address of one MySQL server", uri)
	}
	d := &driver{
		uri: uri, account: bufferaccount.New(quota), log: log,
		silence: defaultSilence, snapshots: make(chan struct{}, maxSnapshots),
	}
	d.control = newPool(controlConnections, d.dial)
	d.copies = newPool(copyConnections, d.dialForCopy)
	return d, nil
}

// Close ends the idle connections. Those in use end with their calls.
func (d *driver) Close() error {
	d.control.close()
	d.copies.close()
	return nil
}

func (d *driver) dial(ctx context.Context) (*mysqlwire.Conn, error) {
	conn, err := mysqlwire.Dial(ctx, d.uri, d.account, d.silence)
	if err != nil {
		const accessDenied = 1045
		if mysqlconn.Number(err) == accessDenied && d.uri.TLS.Cert != "" { // else it has a fuller remedy
			err = fmt.Errorf("%w; check the user and password in the source's uri", err)
		}
		return nil, fmt.Errorf("connect to %s: %w", d.uri.Hosts[0], err)
	}
	err = during(ctx, conn, func(conn *mysqlwire.Conn) error {
		if err := checkVersion(conn.Version); err != nil {
			return err
		}
		if isMariaDB(conn) {
			return conn.Exec(sessionSetup + mariaDBSetup)
		}
		return conn.Exec(sessionSetup + mySQLSetup)
	})
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("connect to %s: %w", d.uri.Hosts[0], err)
	}
	return conn, nil
}

// alone runs use on a connection of its own.
func (d *driver) alone(ctx context.Context, use func(*mysqlwire.Conn) error) error {
	conn, err := d.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return during(ctx, conn, use)
}

// during runs use, and interrupts the connection if the context ends meanwhile.
func during(ctx context.Context, conn *mysqlwire.Conn, use func(*mysqlwire.Conn) error) error {
	stop := context.AfterFunc(ctx, conn.Interrupt)
	err := use(conn)
	if !stop() {
		return context.Cause(ctx)
	}
	return err
}

func serverVersion(conn *mysqlwire.Conn) int { return binlog.ParseVersion(conn.Version) }

func isMariaDB(conn *mysqlwire.Conn) bool { return binlog.IsMariaDB(conn.Version) }
