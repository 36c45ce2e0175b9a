package config

import (
	"errors"
	"strings"
)

// Values of Sink.Format.
const (
	FormatDebezium = "debezium"
	FormatAvro     = "avro"
	FormatCanal    = "canal-json"
)

// Values of Registry.Subjects, which stand for Confluent's three strategies.
const (
	SubjectsTopic       = "topic"
	SubjectsRecord      = "record"
	SubjectsTopicRecord = "topic-record"
)

// Registry is a schema registry that speaks Confluent's API.
type Registry struct {
	// URI has the scheme http or https. Its Path is empty, or that of the API without a final slash.
	URI URI
	// Subjects says what a schema's subject is named after.
	Subjects string
}

const exampleRegistry = "https://user:${PASSWORD}@host:8081"

// readFormat reads the keys that choose a sink's format, and refuses those that the format would ignore.
func (s *Sink) readFormat(option func(key string) value) {
	format, schemas, registry := option("format"), option("schemas"), option("registry")
	s.Format = format.choice([]string{FormatDebezium, FormatAvro, FormatCanal})
	isKafka := s.URI.Scheme == SchemeKafka
	s.Messages = readMessages(option("messages"))
	if s.Format == FormatDebezium {
		s.Schemas = schemas.boolean(isKafka)
	} else if schemas.present() {
		schemas.fail("does not apply to format: %s; remove it", s.Format)
	}
	if s.Format == FormatAvro {
		if s.Messages.KeySchemas != nil {
			option("messages").fail("key-schemas does not apply to format: avro; remove it")
		}
		s.Schemas, s.Messages.AvroNames = true, true // Avro is made from JSON with schemas
	}
	if registry.present() {
		s.Registry = readRegistry(registry)
	}
	switch {
	case s.Format != FormatAvro:
		if registry.present() {
			registry.fail("applies only to format: avro; set that, or remove the key")
		}
	case !isKafka && s.URI.Scheme != "":
		format.fail("avro needs a kafka sink; use debezium or canal-json here")
	case !registry.present():
		format.fail("avro needs a schema registry; add registry: %s", exampleRegistry)
	}
}

// readRegistry takes a URI, or a map of settings.
func readRegistry(v value) Registry {
	if v.node.kind != mapNode {
		return Registry{URI: readRegistryURI(v), Subjects: SubjectsTopic}
	}
	s, _ := v.section("uri", "tls", "subjects")
	registry := Registry{
		URI:      readRegistryURI(s.required("uri", "uri: "+exampleRegistry)),
		Subjects: s.optional("subjects").choice([]string{SubjectsTopic, SubjectsRecord, SubjectsTopicRecord}),
	}
	if tls := s.optional("tls"); tls.present() {
		encrypted := registry.URI.TLS != TLS{}
		if registry.URI.TLS = readTLS(tls); registry.URI.Scheme != "" && encrypted != (registry.URI.TLS != TLS{}) {
			tls.fail("contradicts the uri's scheme, %s; use https with TLS, and http without", registry.URI.Scheme)
		}
	}
	return registry
}

func readRegistryURI(v value) URI {
	e, ok := v.expanded()
	if !ok {
		return URI{}
	}
	scheme, _, hasScheme := strings.Cut(e.text, "://")
	u, port := URI{Scheme: strings.ToLower(scheme)}, "80"
	switch {
	case hasScheme && u.Scheme == "https":
		u.TLS.Verify, port = VerifyHost, "443"
	case !hasScheme || u.Scheme != "http":
		v.fail("http:// or https:// is needed; write it like %s", exampleRegistry)
		return URI{}
	}
	if err := u.parseRegistry(e.from(len(scheme)+len(":")), port); err != nil {
		v.fail("%v", err)
	}
	return u
}

func (u *URI) parseRegistry(rest expansion, defaultPort string) (err error) {
	address := rest.text[len("//"):]
	if at := strings.LastIndexByte(rest.text, '@'); at >= 0 {
		if err := u.parseLogin(rest, at, exampleRegistry); err != nil {
			return err
		}
		address = rest.text[at+1:]
	}
	if strings.Contains(address, "://") {
		return errors.New("several registries share one scheme and login; write them like https://a:8081,b:8081")
	}
	if strings.Contains(address, "?") {
		return errParameters
	}
	hosts, path, _ := strings.Cut(address, "/")
	u.Path = strings.TrimRight("/"+path, "/")
	u.Hosts, err = parseHosts(hosts, defaultPort, "")
	return err
}
