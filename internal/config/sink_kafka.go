package config

import (
	"math"
	"time"
)

// Values of Sink.Delivery.
const (
	DeliveryAtLeastOnce = "at-least-once" // a change may repeat after a failure
	DeliveryExactlyOnce = "exactly-once"  // rows and checkpoint share a Kafka transaction
)

// Values of URI.SASL.
const (
	SASLPlain       = "plain"
	SASLScramSHA256 = "scram-sha-256"
	SASLScramSHA512 = "scram-sha-512"
)

// defaultTransactionTimeout is the most that a broker allows by default.
const defaultTransactionTimeout = 15 * time.Minute

// readProducer reads the keys that say how a Kafka sink logs in and writes.
func (s *Sink) readProducer(option func(key string) value) {
	s.Partitions = option("partitions").integer(0, 0, math.MaxInt32)
	s.ReplicationFactor = option("replication-factor").integer(0, 0, math.MaxInt16)
	if codec := option("compression").choice([]string{"none", "gzip", "snappy", "lz4", "zstd"}); codec != "none" {
		s.Compression = codec
	}
	s.Delivery = option("delivery").choice([]string{DeliveryAtLeastOnce, DeliveryExactlyOnce})
	if timeout := option("transaction-timeout"); s.Delivery == DeliveryExactlyOnce {
		s.TransactionTimeout = readTransactionTimeout(timeout)
	} else if timeout.present() {
		timeout.fail("applies only to delivery: %s; remove it", DeliveryExactlyOnce)
	}
	sasl := option("sasl")
	mechanism := sasl.choice([]string{SASLScramSHA512, SASLScramSHA256, SASLPlain})
	switch {
	case s.URI.Scheme != SchemeKafka || len(s.URI.Hosts) == 0:
	case s.URI.User != "":
		s.URI.SASL = mechanism
	case sasl.present():
		sasl.fail("needs a user and a password; write the uri like %s", exampleKafka)
	}
}

func readTransactionTimeout(v value) time.Duration {
	const longest = 24 * 24 * time.Hour // Kafka counts milliseconds in 31 bits
	text, ok := v.text()
	if !ok {
		return defaultTransactionTimeout
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < time.Second || timeout > longest {
		v.fail("%s is not valid; use a time from 1s to %.0fh, like 90s or 15m", v.shown(), longest.Hours())
	}
	return timeout
}
