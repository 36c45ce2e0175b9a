package check

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/mysql/grants"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// MySQL's error numbers.
const (
	errDatabaseDenied   = 1044
	errUnknownDatabase  = 1049
	errUnknownCharset   = 1115
	errTableDenied      = 1142
	errUnknownTable     = 1146
	errLockWaitTimeout  = 1205
	errPrivilegeMissing = 1227
	errUnknownCollation = 1273
)

// mysqlServer is a connection to MySQL or MariaDB, as a source or as a target.
type mysqlServer struct {
	dialect.Server
	role      string // "source" or "target"
	db        *sql.DB
	variables map[string]string // global ones; empty for those that the server lacks
	grants    *grants.Set
}

// openMySQL returns nil if it cannot log in.
func openMySQL(ctx context.Context, s *Section, role string, uri config.URI, options Options) *mysqlServer {
	db, err := mysqlconn.Open(uri, map[string]string{
		"sql_mode": "'" + sqltext.SQLMode + "'", "autocommit": "1", "sql_quote_show_create": "1",
		"sql_select_limit": "18446744073709551615", "lock_wait_timeout": "1",
	})
	if s.failed(ctx, "connect", err) {
		return nil
	}
	m := &mysqlServer{role: role, db: db}
	if !m.logIn(ctx, s, uri, options) || s.failed(ctx, "read the "+role+"'s settings", m.identify(ctx)) {
		m.close()
		return nil
	}
	kind := "MySQL"
	if m.MariaDB {
		kind = "MariaDB"
	}
	s.Detail = fmt.Sprintf("%s %d.%d.%d at %s, as %s", kind, m.Version/10000, m.Version/100%100, m.Version%100, uri.Hosts[0], uri.User)
	return m
}

func (m *mysqlServer) logIn(ctx context.Context, s *Section, uri config.URI, options Options) bool {
	login, cancel := context.WithTimeout(ctx, options.loginPatience())
	defer cancel()
	err := m.db.PingContext(login)
	_, unreachable := errors.AsType[net.Error](err)
	s.LacksTLS = errors.Is(err, mysql.ErrNoTLS)
	switch {
	case err == nil:
		return true
	case ctx.Err() != nil:
		s.Unfinished = true
	case login.Err() != nil:
		s.add(Problem, fmt.Sprintf("the %s at %s did not answer within %s", m.role, uri.Hosts[0], options.loginPatience()), reachRemedy)
	case unreachable && !strings.Contains(err.Error(), "tls"):
		s.add(Problem, fmt.Sprintf("cannot reach the %s: %v", m.role, err), reachRemedy)
	default:
		s.add(Problem, fmt.Sprintf("cannot log in to the %s: %v", m.role, err), "")
	}
	return false
}

func (m *mysqlServer) identify(ctx context.Context) error {
	rows, err := mysqlconn.Records(ctx, m.db, `SHOW GLOBAL VARIABLES WHERE Variable_name LIKE '%log%' OR Variable_name LIKE '%gtid%'
		OR Variable_name LIKE '%read\_only' OR Variable_name LIKE '%primary\_key' OR Variable_name IN
		('version', 'basedir', 'datadir', 'aurora_version', 'max_allowed_packet', 'lower_case_table_names', 'innodb_native_foreign_keys')`)
	if err != nil {
		return err
	}
	m.variables = map[string]string{}
	for _, row := range rows {
		m.variables[row["Variable_name"]] = row["Value"]
	}
	if m.Server, err = dialect.ParseVersion(m.variables["version"]); err != nil {
		return err
	}
	if !m.MariaDB && m.Version < 80000 {
		return fmt.Errorf("the server is MySQL %s; use 8.0 or later", m.variables["version"])
	}
	m.grants, err = grants.Read(ctx, m.db)
	return err
}

func (m *mysqlServer) close() {
	if m != nil {
		_ = m.db.Close() // nothing was written
	}
}

func (m *mysqlServer) on(variable string) bool { return m.variables[variable] == "ON" }

func (m *mysqlServer) number(variable string) int64 { return number(m.variables[variable]) }

// number returns 0 for NULL.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// onRDS reports whether Amazon runs the server, and so allows no SET GLOBAL.
func (m *mysqlServer) onRDS() bool {
	return m.variables["aurora_version"] != "" || strings.Contains(m.variables["basedir"], "/rdsdbbin/") ||
		strings.Contains(m.variables["datadir"], "/rdsdbdata/")
}

func (m *mysqlServer) runThere() string { return "run on the " + m.role }

// needsSetting records a finding that a lasting change of a variable mends. The value is SQL.
func (m *mysqlServer) needsSetting(s *Section, severity Severity, cause, variable, value, afterwards string) {
	switch {
	case m.onRDS():
		s.add(severity, cause, "set in the "+m.role+"'s RDS parameter group"+afterwards, variable+" = "+strings.Trim(value, "'"))
	case m.MariaDB:
		s.add(severity, cause, m.runThere()+", and put the value in its option file"+afterwards, fmt.Sprintf("SET GLOBAL %s = %s;", variable, value))
	default:
		s.add(severity, cause, m.runThere()+afterwards, fmt.Sprintf("SET PERSIST %s = %s;", variable, value))
	}
}

// needsGrants records a finding that GRANT statements mend.
func (m *mysqlServer) needsGrants(s *Section, severity Severity, cause string, statements ...string) {
	if m.grants.IdleRoles && severity >= Problem {
		cause += " (its roles are not active at login; SET DEFAULT ROLE changes that)"
	}
	s.add(severity, "the "+m.role+"'s user "+cause, m.runThere(), statements...)
}

// inDatabases returns the rows of a query for each of the databases, whose name stands in it as %s.
func (m *mysqlServer) inDatabases(ctx context.Context, query string, databases []string) (all []mysqlconn.Record, err error) {
	// One at a time, since MariaDB otherwise opens every table of the server.
	for _, database := range databases {
		rows, err := mysqlconn.Records(ctx, m.db, fmt.Sprintf(query, sqltext.AppendString(nil, []byte(database))))
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}

// nameIn returns the name in a row whose columns are called db and name.
func nameIn(row mysqlconn.Record) change.Name {
	return change.Name{Schema: row["db"], Table: row["name"]}
}
