// Package pgconnect connects to PostgreSQL as the configuration says, whatever the environment's PG variables do.
package pgconnect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/config/tlsclient"
	"github.com/tailrace-cdc/tailrace/internal/source/postgres/pgcatalog"
)

const (
	connectTimeout = 10 * time.Second
	idleLifetime   = 30 * time.Second
	closePatience  = time.Second
)

// The SQLSTATEs that callers tell apart.
const (
	Untranslatable   = "22P05"
	UnknownSchema    = "3F000"
	NoPrivilege      = "42501"
	UnknownObject    = "42704"
	DuplicateObject  = "42710"
	UnknownTable     = "42P01"
	TooManyClients   = "53300"
	LimitExceeded    = "53400"
	LockNotAvailable = "55P03"
)

// Code returns the SQLSTATE of the server's error, or "" for any other.
func Code(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

const blankSettings = "host=unset port=5432 sslmode=disable target_session_attrs=any"

func withEnvironmentRemedy(err error) error {
	return fmt.Errorf("%w; unset the environment's PG variables, which Tailrace does not use", err)
}

// connConfig returns the settings of a connection. It reads the files of TLS anew.
func connConfig(uri config.URI) (*pgx.ConnConfig, error) {
	if uri.Scheme != config.SchemePostgres || len(uri.Hosts) != 1 {
		return nil, fmt.Errorf("%s is not the address of one PostgreSQL server", uri)
	}
	host, portText, err := net.SplitHostPort(uri.Hosts[0])
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, err
	}
	settings, err := pgx.ParseConfig(blankSettings)
	if err != nil {
		return nil, withEnvironmentRemedy(err)
	}
	settings.Host, settings.Port, settings.Database = host, uint16(port), uri.Database
	settings.User, settings.Password = uri.User, uri.Password.Reveal()
	settings.ConnectTimeout, settings.Fallbacks = connectTimeout, nil
	// A statement may rightly be silent for long, so it is the probes that find a lost server.
	probes := net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 4}
	settings.DialFunc = (&net.Dialer{KeepAliveConfig: probes}).DialContext
	// With row_security off, a policy fails a read instead of hiding rows from it.
	settings.RuntimeParams = map[string]string{
		"application_name": applicationName, "row_security": "off", "synchronous_commit": "local",
		"default_transaction_isolation": "read committed", "default_transaction_read_only": "off", "jit": "off",
		"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "idle_session_timeout": "0", "lock_timeout": "5s",
	}
	maps.Copy(settings.RuntimeParams, pgcatalog.Settings)
	settings.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		return errors.Join(liftTransactionTimeout(ctx, conn), takeBytesAsTheyAre(ctx, conn))
	}
	if uri.TLS != (config.TLS{}) {
		if settings.TLSConfig, err = tlsclient.Settings(uri.TLS); err != nil {
			return nil, err
		}
		settings.TLSConfig.ServerName = host
	}
	return settings, nil
}

// liftTransactionTimeout lets a snapshot last as long as its copy. Before PostgreSQL 17 there is no such setting, and
// naming it at login would fail.
func liftTransactionTimeout(ctx context.Context, conn *pgconn.PgConn) error {
	const firstVersion = 17
	var major int
	if _, err := fmt.Sscanf(conn.ParameterStatus("server_version"), "%d", &major); err != nil || major < firstVersion {
		return nil
	}
	return conn.Exec(ctx, "SET transaction_timeout = 0").Close()
}

// takeBytesAsTheyAre keeps a database without an encoding from failing the whole log for one value that is not UTF-8.
// pgtypes refuses such a value for its table alone.
func takeBytesAsTheyAre(ctx context.Context, conn *pgconn.PgConn) error {
	if conn.ParameterStatus("server_encoding") != "SQL_ASCII" {
		return nil
	}
	return conn.Exec(ctx, "SET client_encoding = 'SQL_ASCII'").Close()
}

// Connect opens a connection for SQL.
func Connect(ctx context.Context, uri config.URI) (*pgx.Conn, error) {
	settings, err := connConfig(uri)
	if err != nil {
		return nil, err
	}
	conn, err := pgx.ConnectConfig(ctx, settings)
	return conn, Explain(uri, err)
}

// NewPool returns a pool of at most size connections, each of which has passed check. It does not connect.
// They are for short transactions: the server ends one that is left open, and with it its locks.
func NewPool(uri config.URI, size int32, check func(context.Context, *pgx.Conn) error) (*pgxpool.Pool, error) {
	settings, err := pgxpool.ParseConfig(blankSettings)
	if err != nil {
		return nil, withEnvironmentRemedy(err)
	}
	if settings.ConnConfig, err = connConfig(uri); err != nil {
		return nil, err
	}
	settings.MaxConns, settings.MaxConnIdleTime, settings.HealthCheckPeriod, settings.AfterConnect = size, idleLifetime, idleLifetime/2, check
	settings.BeforeConnect = func(_ context.Context, next *pgx.ConnConfig) error {
		fresh, err := connConfig(uri)
		if err == nil {
			*next = *fresh
			next.RuntimeParams["idle_in_transaction_session_timeout"] = "10s"
		}
		return err
	}
	return pgxpool.NewWithConfig(context.Background(), settings)
}

// CloseAndWait ends an idle connection, and gives the server a moment to drop its temporary slots.
func CloseAndWait(ctx context.Context, conn *pgconn.PgConn) {
	if taken, err := conn.Hijack(); err == nil {
		defer taken.Conn.Close()
		_ = taken.Conn.SetDeadline(time.Now().Add(closePatience))
		if taken.Frontend.Send(&pgproto3.Terminate{}); taken.Frontend.Flush() == nil {
			_, _ = io.Copy(io.Discard, taken.Conn) // however it ends
		}
		return
	}
	_ = conn.Close(ctx) // it is broken already
}

// ConnectForReplication opens a connection that takes replication commands, and SQL in the simple protocol.
// The server ends it after so much silence, which frees its slot.
func ConnectForReplication(ctx context.Context, uri config.URI, silence time.Duration) (*pgconn.PgConn, error) {
	settings, err := connConfig(uri)
	if err != nil {
		return nil, err
	}
	settings.RuntimeParams["replication"] = "database"
	settings.RuntimeParams["wal_sender_timeout"] = strconv.FormatInt(silence.Milliseconds(), 10)
	settings.RuntimeParams["lock_timeout"] = "0" // a new slot waits for the open transactions
	conn, err := pgconn.ConnectConfig(ctx, &settings.Config)
	if Code(err) == NoPrivilege {
		err = fmt.Errorf("%w; run ALTER ROLE %s REPLICATION", err, pgcatalog.Quote(uri.User))
	}
	return conn, Explain(uri, err)
}

// Explain adds the remedy to an error of connecting.
func Explain(uri config.URI, err error) error {
	if err == nil {
		return nil
	}
	const badAuthorization, badPassword, unknownDatabase = "28000", "28P01", "3D000"
	remedy := tlsclient.Remedy(err)
	switch Code(err) {
	case badPassword:
		remedy = "check the user and password in the source's uri"
	case badAuthorization:
		remedy = "check the user in the source's uri, its tls, and the server's pg_hba.conf"
	case unknownDatabase:
		remedy = "check the database in the source's uri"
	}
	if remedy != "" {
		err = fmt.Errorf("%w; %s", err, remedy)
	}
	return fmt.Errorf("connect to %s: %w", uri.Hosts[0], err)
}
