// Package avro writes Debezium's messages as Confluent's Avro converter does: a zero byte, the ID of a schema in
// a registry, then the value in Avro's binary form.
//
// Like that converter, it knows nothing of MySQL. It takes each key and value from the JSON format, with its Kafka
// Connect schema, so both formats have the same types and switches. A schema is translated and registered when it
// is first met. Values are transcoded without being decoded, which allocates nothing. docs/formats.md describes the output.
package avro

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/base/sizedcache"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/formats/debezium"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
)

// These bound what a Format keeps. A codec takes a few KiB, and a table has two registrations.
const (
	maxCachedBytes   = 4 << 20
	maxRegistrations = 100_000
)

// A message of the JSON format is schemaLabel, a schema, payloadLabel, a value, and a closing brace.
const (
	schemaLabel  = `{"schema":`
	payloadLabel = `,"payload":`
)

// schemaOf returns a message's schema. None holds payloadLabel, since its strings escape quotes.
func schemaOf(text []byte) (schema []byte, ok bool) {
	rest, labelled := bytes.CutPrefix(text, []byte(schemaLabel))
	schema, _, hasPayload := bytes.Cut(rest, []byte(payloadLabel))
	return schema, labelled && hasPayload
}

// slot is the keys, or the values, of a table or else of a side topic. It has one schema at a time.
type slot struct {
	table     change.Name
	sideTopic string
	isKey     bool
}

// codec transcodes the messages that begin with its opening.
type codec struct {
	opening []byte
	header  []byte
	root    *node
}

// registration outlasts an evicted codec, so that thousands of tables do not keep asking the registry.
type registration struct {
	opening [sha256.Size]byte
	id      int
}

// Format is safe for concurrent use.
type Format struct {
	json     message.Format
	registry config.Registry
	topic    string // the template

	codecs        *sizedcache.Cache[slot, *codec]
	registrations *sizedcache.Cache[slot, registration]
}

// NewFormat returns the format of a changefeed's sink. It does no I/O.
func NewFormat(changefeed *config.Changefeed) *Format {
	return &Format{
		json: debezium.NewFormat(debezium.OptionsOf(changefeed)), registry: changefeed.Sink.Registry, topic: changefeed.Sink.Topic,
		codecs: sizedcache.New[slot, *codec](maxCachedBytes), registrations: sizedcache.New[slot, registration](maxRegistrations),
	}
}

// Check reports whether every column of the table has a mapping.
func (f *Format) Check(ctx context.Context, table *change.Table) error {
	return f.json.Check(ctx, table)
}

// Forget frees what was compiled for the tables.
func (f *Format) Forget(names ...change.Name) {
	f.json.Forget(names...)
	for _, name := range names {
		values, keys := slot{table: name}, slot{table: name, isKey: true}
		f.codecs.Delete(values, keys)
		f.registrations.Delete(values, keys)
	}
}

// codecOf returns the codec of a JSON message. It holds no lock while it asks the registry, so no table waits for another.
func (f *Format) codecOf(ctx context.Context, s slot, text []byte) (*codec, error) {
	if cached := f.codecs.Get(s); cached != nil && bytes.HasPrefix(text, cached.opening) {
		return cached, nil
	}

	schema, ok := schemaOf(text)
	if !ok {
		return nil, errors.New("the message has no schema")
	}
	t, err := translate(schema)
	if err != nil {
		return nil, err
	}
	opening := bytes.Clone(text[:len(schemaLabel)+len(schema)+len(payloadLabel)])
	registered := f.registrations.Get(s)
	if sum := sha256.Sum256(opening); registered.opening != sum {
		registered.opening = sum
		if registered.id, err = register(ctx, f.registry, f.subjectOf(s, t.recordName), t.schema, s.isKey); err != nil {
			return nil, err
		}
		f.registrations.Put(s, registered, 1)
	}
	const nodeSize = 96
	header := binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.id))
	compiled := &codec{opening: opening, header: header, root: t.root}
	f.codecs.Put(s, compiled, len(opening)+nodeSize*t.nodes)
	return compiled, nil
}

func (f *Format) subjectOf(s slot, recordName string) string {
	topic := s.sideTopic
	if topic == "" {
		topic = message.TopicName(f.topic, s.table)
	}
	switch {
	case f.registry.Subjects == config.SubjectsRecord:
		return recordName
	case f.registry.Subjects == config.SubjectsTopicRecord:
		return topic + "-" + recordName
	case s.isKey:
		return topic + "-key"
	}
	return topic + "-value"
}
