// Package mysqlconn opens connections to MySQL whose settings do not depend on the server's defaults.
package mysqlconn

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

const connectTimeout = 10 * time.Second

// keepAlive notices a vanished peer within a minute. A read time-out cannot do that, as DDL may run for days.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 10 * time.Second, Count: 4}

var errNoHost = errors.New("the MySQL URI has no host")

var variableName = regexp.MustCompile(`^\w+$`)

// Open returns a pool whose connections speak utf8mb4 in UTC, take several statements at once, and count
// matched rather than changed rows. Each also sets the given session variables, whose values are SQL text.
// Open itself does not connect.
func Open(uri config.URI, variables map[string]string) (*sql.DB, error) {
	if len(uri.Hosts) == 0 {
		return nil, errNoHost
	}
	setup, err := setupStatement(variables)
	if err != nil {
		return nil, err
	}
	settings := mysql.NewConfig()
	settings.User, settings.Passwd = uri.User, uri.Password.Reveal()
	settings.Net, settings.Addr = "tcp", uri.Hosts[0]
	settings.DialFunc = (&net.Dialer{KeepAliveConfig: keepAlive}).DialContext
	settings.MultiStatements = true
	settings.ClientFoundRows = true
	settings.MaxAllowedPacket = 0 // ask the server
	settings.Logger = &mysql.NopLogger{}
	// Each login reads the files again, so that a renewed certificate needs no restart.
	loadTLS := mysql.BeforeConnect(func(_ context.Context, login *mysql.Config) (err error) {
		login.TLS, err = TLS(uri)
		return err
	})
	if err := settings.Apply(loadTLS); err != nil {
		return nil, err
	}
	inner, err := mysql.NewConnector(settings)
	if err != nil {
		return nil, fmt.Errorf("configure the connection to %s: %w", settings.Addr, err)
	}
	return sql.OpenDB(&connector{Connector: inner, address: settings.Addr, tls: uri.TLS, setup: setup, timeout: connectTimeout}), nil
}

// Number returns MySQL's number for err, or 0 if err is not the server's.
func Number(err error) uint16 {
	if serverError, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return serverError.Number
	}
	return 0
}

// setupStatement puts the caller's variables last, so that they win.
func setupStatement(variables map[string]string) (string, error) {
	var statement strings.Builder
	// MariaDB, which lacks the variable, skips comments that name a MySQL 8 version.
	statement.WriteString("SET NAMES utf8mb4, time_zone = '+00:00' /*!80003 , information_schema_stats_expiry = 0 */")
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if !variableName.MatchString(name) {
			return "", fmt.Errorf("%q is not the name of a session variable", name)
		}
		fmt.Fprintf(&statement, ", @@SESSION.%s = %s", name, variables[name])
	}
	return statement.String(), nil
}

// connector limits the time of the whole login, not only of the dial: a frozen server still accepts connections.
type connector struct {
	driver.Connector
	address string
	tls     config.TLS
	setup   string
	timeout time.Duration
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	conn, err := c.logIn(limited)
	switch {
	case err == nil:
		return conn, nil
	case limited.Err() != nil && ctx.Err() == nil:
		// Not wrapped, lest the caller take it for the end of its own context.
		return nil, fmt.Errorf("connect to %s: no answer within %s", c.address, c.timeout)
	default:
		return nil, fmt.Errorf("connect to %s: %w", c.address, ExplainLogin(err, c.tls))
	}
}

func (c *connector) logIn(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	executor, ok := conn.(driver.ExecerContext)
	if !ok {
		return nil, errors.Join(errors.New("the driver cannot run statements directly"), conn.Close())
	}
	if _, err := executor.ExecContext(ctx, c.setup, nil); err != nil {
		return nil, errors.Join(fmt.Errorf("set session variables: %w", err), conn.Close())
	}
	return conn, nil
}
