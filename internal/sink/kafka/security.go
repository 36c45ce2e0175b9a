package kafka

import (
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/config/tlsclient"
)

// securityOptions has a client encrypt and log in as the URI says.
func securityOptions(uri config.URI) (options []kgo.Opt, err error) {
	if uri.TLS != (config.TLS{}) {
		settings, err := tlsclient.Settings(uri.TLS)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(settings)) // which names each broker in its own handshake
	}
	account := scram.Auth{User: uri.User, Pass: uri.Password.Reveal()}
	switch uri.SASL {
	case config.SASLPlain:
		options = append(options, kgo.SASL(plain.Auth{User: account.User, Pass: account.Pass}.AsMechanism()))
	case config.SASLScramSHA256:
		options = append(options, kgo.SASL(account.AsSha256Mechanism()))
	case config.SASLScramSHA512:
		options = append(options, kgo.SASL(account.AsSha512Mechanism()))
	}
	return options, nil
}

const advertisedRemedy = "check that it is running, and that the address in its advertised.listeners can be reached from here"

func isDialError(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	return ok && network.Op == "dial"
}

// loginRemedy says how to mend the failure of a first request.
func loginRemedy(err error, uri config.URI) string {
	if remedy := tlsclient.Remedy(err); remedy != "" {
		if uri.TLS.Cert == "" && errors.As(err, new(*net.OpError)) {
			return "add cert and key under tls if the broker asks for a certificate"
		}
		return remedy
	}
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fmt.Sprintf("check the user and the password, and that the account is one for sasl: %s", uri.SASL)
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Sprintf("the broker does not take %s; set sasl to one of its sasl.enabled.mechanisms", uri.SASL)
	case errors.Is(err, kerr.IllegalSaslState):
		return "this port takes no login; remove the user and the password, or use the broker's SASL port"
	case isDialError(err):
		return "check the address, and that the broker is running"
	case uri.TLS == config.TLS{}:
		return "add tls beside the uri if the broker requires it, and a user and a password if it requires a login"
	case uri.User == "" && errors.Is(err, io.EOF):
		return "add a user and a password to the uri if the broker requires a login, or remove tls if this port is plain text"
	}
	return "check that this is a port of a Kafka broker, and that it speaks TLS"
}
