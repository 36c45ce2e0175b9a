package config

import (
	"fmt"
	"strings"
	"testing"
)

const sampleToken = "0123456789abcdef"

func TestOnlyLoopbackGoesWithoutAToken(t *testing.T) {
	for listen, needsToken := range map[string]bool{
		"127.0.0.1:8300": false, "127.3.2.1:8300": false, "[::1]:8300": false, "LocalHost:8300": false,
		":8300": true, "0.0.0.0:8300": true, "[::]:8300": true, "192.0.2.1:8300": true, "cdc.example:8300": true, "127.0.0.1.example:8300": true,
	} {
		text := sample + fmt.Sprintf("listen: %q\n", listen)
		if _, err := load(t, text); (err != nil) != needsToken || needsToken && !strings.Contains(err.Error(), "needs a token") {
			t.Errorf("%s: %v", listen, err)
		}
		equal(t, mustLoad(t, text+"api: {token: "+sampleToken+", hosts: CDC.example., pprof: true}").API,
			API{Token: NewSecret(sampleToken), Hosts: []string{"cdc.example"}, Pprof: true})
	}
}

func TestMistakesUnderAPI(t *testing.T) {
	for settings, want := range map[string]string{
		"{token: hunter2}":                      "at least 16 characters",
		"{token: hunter2 hunter2 hunter2}":      "HTTP header",
		"{hosts: ['cdc.example:8300']}":         "no scheme or port",
		"{tls: {cert: absent.pem}}":             "tls has no key",
		"{tls: {cert: absent.pem, key: a.pem}}": "the cert file cannot be read",
		"{tls: true}":                           "such as cert:",
	} {
		if _, err := load(t, sample+"api: "+settings); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", settings, err)
		}
	}
}
