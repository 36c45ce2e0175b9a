// Package canal writes changes as the flat JSON messages of Alibaba's Canal, one row a message.
//
// A [Format] compiles each table definition into a plan: the text that its messages have in common, and a function
// for each column. An encoder then allocates nothing for a row. docs/formats.md describes the output.
package canal

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/base/sizedcache"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

// maxCachedBytes bounds the plans that a Format keeps.
const maxCachedBytes = 4 << 20

// Format is safe for concurrent use.
type Format struct {
	topic string
	plans *sizedcache.Cache[change.Name, *plan] // of each table's latest definition
}

// NewFormat returns the format for a sink with the given topic template.
func NewFormat(topic string) *Format {
	return &Format{topic: topic, plans: sizedcache.New[change.Name, *plan](maxCachedBytes)}
}

// Check reports whether every column of the table has a mapping.
func (f *Format) Check(_ context.Context, table *change.Table) error {
	_, err := f.planOf(table)
	return err
}

// Forget frees what was compiled for the tables.
func (f *Format) Forget(names ...change.Name) { f.plans.Delete(names...) }

// NewEncoder returns an encoder for one goroutine.
func (f *Format) NewEncoder() message.Encoder { return &encoder{format: f} }

// plan is what the messages of one table definition have in common.
type plan struct {
	table   *change.Table
	columns []columnPlan

	// These are JSON.
	database, name, mysqlTypes, keyNames string
	// sqlTypes is empty if it depends on the row.
	sqlTypes     string
	databaseHash int32
}

type columnPlan struct {
	mapping
	label string // "name":
}

func (f *Format) planOf(table *change.Table) (*plan, error) {
	if cached := f.plans.Get(table.SourceName()); cached != nil && cached.table == table {
		return cached, nil
	}
	p := &plan{
		table: table, columns: make([]columnPlan, len(table.Columns)), keyNames: "null",
		database: jsontext.Quote(table.Name.Schema), name: jsontext.Quote(table.Name.Table), databaseHash: javaHash([]byte(table.Name.Schema)),
	}
	var mysqlTypes, keyNames []string
	for i := range table.Columns {
		column := &table.Columns[i]
		m, err := mapColumn(column)
		if err != nil {
			return nil, fmt.Errorf("table %s, column %s: %w", table.Name, column.Name, err)
		}
		name := jsontext.Quote(column.Name)
		p.columns[i] = columnPlan{mapping: m, label: name + ":"}
		mysqlTypes = append(mysqlTypes, name+":"+jsontext.Quote(columnType(column)))
		if slices.Contains(table.Key, i) {
			keyNames = append(keyNames, name)
		}
	}
	p.mysqlTypes = "{" + strings.Join(mysqlTypes, ",") + "}"
	if keyNames != nil {
		p.keyNames = "[" + strings.Join(keyNames, ",") + "]"
	}
	if !slices.ContainsFunc(p.columns, func(c columnPlan) bool { return c.signedMax != "" }) {
		p.sqlTypes = string(p.appendSQLTypes(nil, nil))
	}
	const perPlan, perColumn = 256, 128
	f.plans.Put(table.SourceName(), p, perPlan+perColumn*len(p.columns)+len(p.mysqlTypes)+len(p.sqlTypes))
	return p, nil
}
