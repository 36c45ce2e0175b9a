package debezium

import (
	"context"
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

var (
	schemaChangeKeySchema = record("io.debezium.connector.mysql.SchemaChangeKey", required("string", "databaseName"))
	schemaChangeSchema    = record("io.debezium.connector.mysql.SchemaChangeValue",
		sourceSchema, required("int64", "ts_ms"), optional("string", "databaseName"), optional("string", "schemaName"), optional("string", "ddl"),
		arrayOf(record("io.debezium.connector.schema.Change",
			required("string", "type"), required("string", "id"), tableSchema.orNull().as("table"))).as("tableChanges"))
)

// announcement is a message for the schema-change topic.
type announcement struct {
	subject  change.Name // its Table may list several
	txn      change.Txn
	snapshot string
	ddl      string
	changes  []string // in JSON
}

func (e *encoder) announce(out *message.Buffer, a announcement) {
	names := newSourceNames(&e.format.options, a.subject)
	record := e.format.schemaChanges.record(`{"databaseName":`+names.database+`}`,
		fmt.Sprintf(`{%s,"ts_ms":%d,"databaseName":%s,"schemaName":null,"ddl":%s,"tableChanges":[%s]}`,
			statementSource(names, a.txn, a.snapshot), e.now.UnixMilli(), names.database, jsontext.Quote(a.ddl), strings.Join(a.changes, ",")))
	record.Headers = e.format.headers
	out.Add(record)
}

// Joined announces what a copy has found. A changefeed that starts at a position continues a history instead.
func (e *encoder) Joined(_ context.Context, out *message.Buffer, table *change.Table) error {
	a := announcement{subject: table.Name, txn: change.Txn{Micros: e.now.UnixMicro()}, snapshot: copiedTable}
	switch {
	case !e.format.options.SchemaChanges || !e.format.options.Copies:
		return nil
	case table.Name.IsDatabase() && table.Collation != "":
		a.ddl = fmt.Sprintf("CREATE DATABASE %s CHARSET %s COLLATE %s", sqltext.Quote(table.Name.Schema), table.Charset, table.Collation)
	case table.Create != nil:
		a.ddl, a.changes = string(table.Create), []string{e.format.options.tableChange("CREATE", table.Name, table)}
	default:
		return nil
	}
	e.announce(out, a)
	return nil
}

func (e *encoder) SchemaChange(_ context.Context, out *message.Buffer, schema sink.SchemaChange) error {
	options, ddl := &e.format.options, schema.DDL
	if !options.NoTruncates && !options.Flatten {
		for _, table := range message.Truncated(schema) {
			if err := e.addTruncate(out, table, &ddl.Txn); err != nil {
				return err
			}
		}
	}
	if !options.SchemaChanges || ddl.Kind == change.TruncateTable {
		return nil
	}
	a := announcement{txn: ddl.Txn, snapshot: notCopied}
	if ddl.Kind == change.DropTables {
		// The statement may name tables of other changefeeds too.
		for _, name := range schema.Drops {
			a.subject, a.ddl, a.changes = name, "DROP TABLE "+sqltext.QuoteName(name), []string{options.tableChange("DROP", name, nil)}
			e.announce(out, a)
		}
		return nil
	}
	if a.describe(ddl, options); a.subject.Schema != "" {
		e.announce(out, a)
	}
	return nil
}

func (a *announcement) describe(ddl *change.DDL, options *Options) {
	a.ddl = statementText(ddl)
	var tables []string
	for _, effect := range ddl.Effects {
		switch {
		case effect.Name.IsDatabase():
			if !effect.Bystander {
				a.subject.Schema = effect.Name.Schema
			}
		case effect.Bystander || !effect.Exists || !options.carriesEffect(effect):
		default:
			kind := "ALTER"
			if ddl.Kind == change.CreateTable {
				kind = "CREATE"
			}
			a.subject.Schema, tables = effect.Name.Schema, append(tables, effect.Name.Table)
			a.changes = append(a.changes, options.tableChange(kind, effect.Name, effect.Table))
		}
	}
	a.subject.Table = strings.Join(tables, ",")
}

// carriesEffect takes names in the sink's terms. A definition knows its name at the source.
func (o *Options) carriesEffect(effect change.Effect) bool {
	return o.Carries(effect.Name) || o.Carries(effect.From) || effect.Table != nil && o.Carries(effect.Table.SourceName())
}

func statementText(ddl *change.DDL) string {
	return strings.ToValidUTF8(mysqlddl.StatementText(ddl.Statement, ddl.Session), "\uFFFD")
}
