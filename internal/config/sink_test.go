package config

import (
	"strings"
	"testing"
	"time"
)

func TestKafkaProducerKeys(t *testing.T) {
	loggedIn := edited("kafka://a", "kafka://u:p@a")
	sink := mustLoad(t, loggedIn+`      sasl: PLAIN
      tls: true
      compression: zstd
      replication-factor: 3
      delivery: exactly-once
      transaction-timeout: 90s`).Changefeeds["events"].Sink
	equal(t, sink.URI, URI{Scheme: "kafka", User: "u", Password: NewSecret("p"), Hosts: []string{"a:9092", "b:9093"}, TLS: TLS{Verify: VerifyHost}, SASL: "plain"})
	equal(t, []any{sink.Compression, sink.ReplicationFactor, sink.Delivery, sink.TransactionTimeout}, []any{"zstd", 3, "exactly-once", 90 * time.Second})

	sink = mustLoad(t, loggedIn+"      delivery: exactly-once\n      compression: none").Changefeeds["events"].Sink
	equal(t, []any{sink.URI.SASL, sink.Compression, sink.TransactionTimeout}, []any{"scram-sha-512", "", 15 * time.Minute})
}

func TestKafkaProducerMistakes(t *testing.T) {
	const exactlyOnce = sample + "      delivery: exactly-once\n"
	for text, want := range map[string]string{
		sample + "      sasl: plain":                    "needs a user and a password",
		sample + "      compression: zip":               "gzip",
		sample + "      replication-factor: 40000":      "32767",
		sample + "      transaction-timeout: 1m":        "only to delivery: exactly-once",
		exactlyOnce + "      transaction-timeout: 900":  "like 90s or 15m",
		exactlyOnce + "      transaction-timeout: 999h": "to 576h",
		edited("kafka://a", "kafka://u@a"):              "takes a password",
		edited("kafka://a", "kafka://:p@a"):             "the user is empty; write it like kafka://",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
