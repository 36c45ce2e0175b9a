package config

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// sinkKeys gives the keys, besides uri, that apply to each kind of sink.
var sinkKeys = map[string][]string{
	SchemeMySQL:  {"existing-rows", "collations", "tls"},
	SchemeKafka:  {"format", "schemas", "messages", "registry", "topic", "partitions", "replication-factor", "compression", "delivery", "transaction-timeout", "tls", "sasl"},
	SchemeFile:   {"format", "schemas", "messages"},
	SchemeStdout: {"format", "schemas", "messages"},
}

func readSink(v value, changefeed string, files fileWriters) Sink {
	options := slices.Concat(sinkKeys[SchemeKafka], sinkKeys[SchemeMySQL])
	s, ok := v.section(append([]string{"uri"}, options...)...)
	if !ok {
		return Sink{}
	}
	uri := s.required("uri", "uri: and a mysql://, kafka://, file:// or stdout: address")
	sink := Sink{URI: uri.uri(SchemeMySQL, SchemeKafka, SchemeFile, SchemeStdout)}
	if sink.URI.Path != "" {
		files.claim(uri, sink.URI.Path, changefeed)
	}

	scheme := sink.URI.Scheme
	option := func(key string) value {
		// With the scheme unknown, each value is still worth checking.
		v := s.optional(key)
		if v.present() && scheme != "" && !slices.Contains(sinkKeys[scheme], key) {
			v.fail("does not apply to a %s sink; remove it", scheme)
			v.node = nil
		}
		return v
	}
	sink.readFormat(option)
	sink.Topic = readTopic(option("topic"), changefeed)
	sink.readProducer(option)
	existingRows := option("existing-rows").choice([]string{ExistingRowsRefuse, ExistingRowsMerge, ExistingRowsEmpty})
	sink.URI.TLS = readTLS(option("tls"))
	collations := readCollations(option("collations"))
	if scheme == SchemeMySQL {
		return Sink{URI: sink.URI, ExistingRows: existingRows, Collations: collations}
	}
	return sink
}

var (
	topicPlaceholders = strings.NewReplacer("{schema}", "s", "{table}", "t")
	kafkaTopic        = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
)

func readTopic(v value, changefeed string) string {
	topic, ok := v.text()
	if !ok {
		return changefeed + ".{schema}.{table}"
	}
	if !kafkaTopic.MatchString(topicPlaceholders.Replace(topic)) || topic == "." || topic == ".." {
		v.fail("%s is not valid; use up to 249 letters, digits, ., - and _, with {schema} and {table}", v.shown())
	}
	return topic
}

// fileWriters maps each output file to the changefeed that writes it.
type fileWriters map[string]string

func (w fileWriters) claim(uri value, path, changefeed string) {
	path = followLinks(path)
	if other, taken := w[path]; taken {
		uri.fail("changefeeds %s and %s write the same file; give each its own", other, changefeed)
		return
	}
	w[path] = changefeed
}

// followLinks resolves the symbolic links in as much of an absolute path as exists.
func followLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(followLinks(parent), filepath.Base(path))
	}
	return path
}
