package mysqlconn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const password = "p@ss/w:rd?(é)"

var server *testenv.MySQL

func TestMain(m *testing.M) {
	options := testenv.TargetOptions()
	options.TLS, options.Flags = true, append(options.Flags, "--max-allowed-packet=1M")
	os.Exit(testenv.RunWithMySQL(options, &server, func() int {
		if _, err := server.DB.Exec("CREATE USER app IDENTIFIED WITH caching_sha2_password BY '" + password + "'; GRANT ALL ON shop.* TO app"); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return m.Run()
	}))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, password string, variables map[string]string) *sql.DB {
	t.Helper()
	host := fmt.Sprintf("127.0.0.1:%d", server.Port)
	db, err := Open(config.URI{User: "app", Password: config.NewSecret(password), Hosts: []string{host}}, variables)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func TestEveryConnectionIsPinned(t *testing.T) {
	db := open(t, password, map[string]string{"sql_mode": "'ANSI_QUOTES'", "foreign_key_checks": "0"})
	db.SetMaxIdleConns(0)
	for range 2 {
		var got string
		must(t, db.QueryRowContext(t.Context(), `SELECT CONCAT_WS(' ', @@character_set_client, @@character_set_connection,
			@@character_set_results, @@time_zone, @@information_schema_stats_expiry, @@sql_mode, @@foreign_key_checks)`).Scan(&got))
		if want := "utf8mb4 utf8mb4 utf8mb4 +00:00 0 ANSI_QUOTES 0"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMatchedRowsAreCountedAndDatesStayText(t *testing.T) {
	db := open(t, password, map[string]string{"sql_mode": "''"})
	result, err := db.ExecContext(t.Context(), `CREATE DATABASE IF NOT EXISTS shop; DROP TABLE IF EXISTS shop.t;
		CREATE TABLE shop.t (d DATE); INSERT INTO shop.t VALUES ('2020-00-00'); UPDATE shop.t SET d = d`)
	must(t, err)
	if count, err := result.RowsAffected(); count != 1 || err != nil {
		t.Errorf("got %d rows and %v, want 1", count, err)
	}
	var date string
	must(t, db.QueryRowContext(t.Context(), "SELECT d FROM shop.t").Scan(&date))
	if date != "2020-00-00" {
		t.Errorf("got the date %s", date)
	}
}

func TestPacketLimitIsTheServers(t *testing.T) {
	_, err := open(t, password, nil).ExecContext(t.Context(), "DO '"+strings.Repeat("x", 2<<20)+"'")
	if !errors.Is(err, mysql.ErrPktTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestErrorsHaveNumbersAndNoPassword(t *testing.T) {
	for want, db := range map[uint16]*sql.DB{
		1045: open(t, password+"wrong", nil),
		1193: open(t, password, map[string]string{"no_such_variable": "1"}),
	} {
		if err := db.PingContext(t.Context()); Number(err) != want || strings.Contains(err.Error(), password) {
			t.Errorf("got %v, want error %d", err, want)
		}
	}
	if Number(nil) != 0 || Number(context.Canceled) != 0 {
		t.Error("an error that is not the server's has a number")
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	if _, err := Open(config.URI{}, nil); err == nil {
		t.Error("a URI without a host is accepted")
	}
	if _, err := setupStatement(map[string]string{"a = 1, b": "2"}); err == nil {
		t.Error("a malformed variable name is accepted")
	}
}

func TestSilentServerTimesOut(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	settings := mysql.NewConfig()
	settings.Addr, settings.Logger = listener.Addr().String(), &mysql.NopLogger{}
	inner, err := mysql.NewConnector(settings)
	must(t, err)
	_, err = (&connector{Connector: inner, address: settings.Addr, timeout: 50 * time.Millisecond}).Connect(t.Context())
	if err == nil || !strings.Contains(err.Error(), "no answer within") {
		t.Errorf("got %v", err)
	}
}
