package mysqlconn

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"

	"github.com/go-sql-driver/mysql"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/config/tlsclient"
)

const (
	errAccessDenied      = 1045
	errInsecureTransport = 3159
)

// TLS returns the settings for connections to uri, or nil for plain text. Each call reads the files anew.
// A caller must fail, not go on in plain text, if the server offers no TLS.
func TLS(uri config.URI) (*tls.Config, error) {
	if uri.TLS == (config.TLS{}) {
		return nil, nil
	}
	if len(uri.Hosts) == 0 {
		return nil, errNoHost
	}
	settings, err := tlsclient.Settings(uri.TLS)
	if err != nil {
		return nil, err
	}
	if settings.ServerName, _, err = net.SplitHostPort(uri.Hosts[0]); err != nil {
		return nil, err
	}
	return settings, nil
}

// ExplainLogin adds the remedy to the error of a login that failed, or may have failed, over TLS settings.
func ExplainLogin(err error, settings config.TLS) error {
	if err == nil {
		return nil
	}
	remedy := tlsclient.Remedy(err)
	switch {
	case remedy != "":
	case errors.Is(err, mysql.ErrNoTLS):
		remedy = "turn TLS on in the server, or remove tls from the configuration"
	case Number(err) == errInsecureTransport:
		remedy = "add tls beside the uri"
	case Number(err) == errAccessDenied && settings == config.TLS{}:
		remedy = "check the user and the password, and add tls beside the uri if the account requires it"
	case Number(err) == errAccessDenied && settings.Cert == "":
		remedy = "check the user and the password, and add cert and key under tls if the account requires them"
	default:
		return err
	}
	return fmt.Errorf("%w; %s", err, remedy)
}
