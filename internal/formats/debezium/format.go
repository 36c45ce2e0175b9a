// Package debezium writes changes as the JSON messages of Debezium's MySQL and PostgreSQL connectors.
//
// A [Format] is shared by a sink's writers, and compiles each table definition into a plan: the text that
// all its messages have in common, and a function for each column. An encoder belongs to one goroutine,
// and appends messages to the caller's buffer without allocating. docs/debezium.md describes the output.
package debezium

import (
	"cmp"
	"context"

	"github.com/tailrace-cdc/tailrace/internal/base/sizedcache"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
)

// maxCachedBytes bounds the plans that a Format keeps. A plan with schemas takes a few KiB.
const maxCachedBytes = 4 << 20

// Options choose among the forms of a message.
type Options struct {
	config.Messages
	// Schemas and KeySchemas wrap values and keys in an object of schema and payload, as Kafka Connect does.
	Schemas, KeySchemas bool
	// Copies is set if the changefeed starts with its tables' rows.
	Copies bool
	// Carries reports whether a table is the changefeed's.
	Carries func(change.Name) bool
}

// OptionsOf returns the options that a changefeed's settings ask for.
func OptionsOf(changefeed *config.Changefeed) Options {
	settings := &changefeed.Sink
	options := Options{
		Messages: settings.Messages, Schemas: settings.Schemas, KeySchemas: settings.Schemas,
		Copies:  changefeed.Start == config.StartSnapshot,
		Carries: func(name change.Name) bool { return changefeed.Tables.Match(name.Schema, name.Table) },
	}
	options.Name = cmp.Or(options.Name, changefeed.Name)
	if settings.Messages.KeySchemas != nil {
		options.KeySchemas = *settings.Messages.KeySchemas
	}
	return options
}

// Format is safe for concurrent use.
type Format struct {
	options                                 Options
	headers                                 []message.Header // of every message about a row or a statement
	schemaChanges, heartbeats, transactions sideTopic

	plans *sizedcache.Cache[change.Name, *plan] // of each table's latest definition
}

// NewFormat returns a format with the given options.
func NewFormat(options Options) *Format {
	f := &Format{
		options: options, plans: sizedcache.New[change.Name, *plan](maxCachedBytes),
		schemaChanges: options.sideTopic(options.Name, schemaChangeKeySchema, schemaChangeSchema),
		heartbeats:    options.sideTopic(options.HeartbeatTopic(), heartbeatKeySchema, heartbeatSchema),
		transactions:  options.sideTopic(options.TransactionTopic(), transactionKeySchema, transactionSchema),
	}
	if options.ContextHeaders {
		f.headers = contextHeaders(options.Name, options.connector())
	}
	return f
}

// NewEncoder returns an encoder that is also a message.Announcer.
func (f *Format) NewEncoder() message.Encoder { return &encoder{format: f} }

// Check reports whether every column of the table has a mapping.
func (f *Format) Check(_ context.Context, table *change.Table) error {
	_, err := f.planOf(table)
	return err
}

// Forget frees what was compiled for the tables.
func (f *Format) Forget(names ...change.Name) { f.plans.Delete(names...) }

func (f *Format) planOf(table *change.Table) (*plan, error) {
	if cached := f.plans.Get(table.SourceName()); cached != nil && cached.table == table {
		return cached, nil
	}
	compiled, err := compile(table, &f.options)
	if err != nil {
		return nil, err
	}
	f.plans.Put(table.SourceName(), compiled, compiled.size())
	return compiled, nil
}
