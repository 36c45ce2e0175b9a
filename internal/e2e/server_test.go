package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// account is the user that Tailrace logs in as.
type account struct{ user, password, grants string }

var (
	reader = account{"cdc", "source-Pa55word", "REPLICATION SLAVE, REPLICATION CLIENT, SELECT, LOCK TABLES"}
	writer = account{"writer", "target-Pa55word", "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, INDEX, REFERENCES, TRIGGER"}
)

// server is a MySQL server with Tailrace's account. Tests themselves use it as root.
type server struct {
	*testenv.MySQL
	account account
}

var (
	sharedSource = shareServer(testenv.SourceOptions(), reader)
	sharedTarget = shareServer(testenv.TargetOptions(), writer)
)

func shareServer(options testenv.MySQLOptions, a account) func(*testing.T) *server {
	return share(func() (*server, error) { return startServer(options, a) })
}

// ownServer starts a server that ends with the test.
func ownServer(t *testing.T, options testenv.MySQLOptions, a account) *server {
	t.Helper()
	s, err := startServer(options, a)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func startServer(options testenv.MySQLOptions, a account) (*server, error) {
	m, err := testenv.StartMySQL(context.Background(), options)
	if err != nil {
		return nil, err
	}
	_, err = m.DB.Exec(fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '%[2]s'; GRANT %[3]s ON *.* TO %[1]s", a.user, a.password, a.grants))
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return &server{m, a}, nil
}

// proxyTo starts a proxy that ends with the test.
func proxyTo(t *testing.T, addr string) *testenv.Proxy {
	t.Helper()
	proxy, err := testenv.StartProxy(addr)
	must(t, err)
	t.Cleanup(func() { must(t, proxy.Close()) })
	return proxy
}

// freeAddr returns a loopback address that nothing listens on.
func freeAddr(t *testing.T) string {
	t.Helper()
	port, err := testenv.FreePort()
	must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", port)
}

func (s *server) addr() string { return fmt.Sprintf("127.0.0.1:%d", s.Port) }

func (s *server) uri() string { return s.account.uri(s.addr()) }

func (a account) uri(addr string) string {
	return fmt.Sprintf("mysql://%s:%s@%s", a.user, a.password, addr)
}

// column returns the values of a query with one column.
func (s *server) column(t *testing.T, query string, args ...any) []string {
	t.Helper()
	rows, err := s.DB.Query(query, args...)
	must(t, err)
	defer rows.Close()
	var values []string
	for rows.Next() {
		var value string
		must(t, rows.Scan(&value))
		values = append(values, value)
	}
	must(t, rows.Err())
	return values
}

// value returns the one value of a query.
func (s *server) value(t *testing.T, query string, args ...any) string {
	t.Helper()
	var value string
	if err := s.DB.QueryRow(query, args...).Scan(&value); err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return value
}

func (s *server) tables(t *testing.T, db string) []string {
	t.Helper()
	return s.column(t, "SELECT table_name FROM information_schema.tables WHERE table_schema = ? AND table_type = 'BASE TABLE' ORDER BY 1", db)
}

const (
	errUnknownDatabase = 1049
	errUnknownColumn   = 1054
	errSyntax          = 1064
	errUnknownTable    = 1146
)

func isServerError(err error, numbers ...uint16) bool {
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(numbers, refusal.Number)
}
