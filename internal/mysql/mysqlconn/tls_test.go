package mysqlconn

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// logIn returns the connection's cipher, which is empty for plain text. The server must check the password in full.
func logIn(t *testing.T, to *testenv.MySQL, user, host string, settings config.TLS) (cipher string, err error) {
	t.Helper()
	_, err = to.DB.ExecContext(t.Context(), "FLUSH PRIVILEGES")
	must(t, err)
	db, err := Open(config.URI{User: user, Password: config.NewSecret(password), Hosts: []string{fmt.Sprintf("%s:%d", host, to.Port)}, TLS: settings}, nil)
	must(t, err)
	defer db.Close()
	var name string
	err = db.QueryRowContext(t.Context(), "SHOW SESSION STATUS LIKE 'Ssl_cipher'").Scan(&name, &cipher)
	return cipher, err
}

func TestTLS(t *testing.T) {
	own := server.Certificates
	other, err := testenv.NewCertificates(t.TempDir())
	must(t, err)
	_, err = server.DB.ExecContext(t.Context(), "CREATE USER IF NOT EXISTS certified IDENTIFIED BY '"+password+"' REQUIRE X509")
	must(t, err)
	const byAddress, byName = "127.0.0.1", "localhost"
	for name, test := range map[string]struct {
		user, host string
		settings   config.TLS
		refusal    string
	}{
		"plain text":            {"app", byAddress, config.TLS{}, ""},
		"verified":              {"app", byAddress, config.TLS{Verify: config.VerifyHost, CA: own.CA}, ""},
		"system's authorities":  {"app", byAddress, config.TLS{Verify: config.VerifyHost}, "set ca"},
		"other authority":       {"app", byAddress, config.TLS{Verify: config.VerifyHost, CA: other.CA}, "set ca"},
		"other host":            {"app", byName, config.TLS{Verify: config.VerifyHost, CA: own.CA}, "verify: ca"},
		"chain alone":           {"app", byName, config.TLS{Verify: config.VerifyCA, CA: own.CA}, ""},
		"other chain":           {"app", byName, config.TLS{Verify: config.VerifyCA, CA: other.CA}, "set ca"},
		"unverified":            {"app", byName, config.TLS{Verify: config.VerifyNone}, ""},
		"client certificate":    {"certified", byAddress, config.TLS{Verify: config.VerifyHost, CA: own.CA, Cert: own.ClientCert, Key: own.ClientKey}, ""},
		"no client certificate": {"certified", byAddress, config.TLS{Verify: config.VerifyHost, CA: own.CA}, "add cert and key"},
		"another's key":         {"certified", byAddress, config.TLS{Verify: config.VerifyNone, Cert: own.ClientCert, Key: other.ClientKey}, "its unencrypted key"},
		"TLS required":          {"certified", byAddress, config.TLS{}, "add tls"},
	} {
		cipher, err := logIn(t, server, test.user, test.host, test.settings)
		if test.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), test.refusal) || strings.Contains(err.Error(), password) {
				t.Errorf("%s: got %v, want an error with %q", name, err, test.refusal)
			}
		} else if err != nil || (cipher == "") != (test.settings == config.TLS{}) {
			t.Errorf("%s: got the cipher %q and %v", name, cipher, err)
		}
	}
}

func TestThereIsNoFallBackToPlainText(t *testing.T) {
	plain, err := testenv.StartMySQL(t.Context(), testenv.MySQLOptions{Flags: []string{"--tls-version="}})
	must(t, err)
	defer func() { must(t, plain.Close()) }()
	if _, err := logIn(t, plain, "app", "127.0.0.1", config.TLS{Verify: config.VerifyNone}); err == nil || !strings.Contains(err.Error(), "turn TLS on") {
		t.Errorf("got %v", err)
	}
}

func TestARenewedAuthorityNeedsNoRestart(t *testing.T) {
	other, err := testenv.NewCertificates(t.TempDir())
	must(t, err)
	uri := config.URI{User: "root", Hosts: []string{fmt.Sprintf("127.0.0.1:%d", server.Port)}, TLS: config.TLS{Verify: config.VerifyHost, CA: other.CA}}
	db, err := Open(uri, nil)
	must(t, err)
	defer db.Close()
	if db.PingContext(t.Context()) == nil {
		t.Fatal("another authority is accepted")
	}
	renewed, err := os.ReadFile(server.Certificates.CA)
	must(t, err)
	must(t, os.WriteFile(other.CA, renewed, 0o600))
	must(t, db.PingContext(t.Context()))
}
