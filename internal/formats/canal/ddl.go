package canal

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// SchemaChange says a statement once in each output that it concerns, since consumers may run it.
func (e *encoder) SchemaChange(_ context.Context, out *message.Buffer, schema sink.SchemaChange) error {
	subjects := subjectsOf(schema)
	if len(subjects) == 0 {
		return nil
	}
	statement, action := mysqlddl.Outline(schema.DDL)
	told := map[string]bool{}
	for _, subject := range subjects {
		var topic string
		if !out.Lines {
			topic = message.TopicName(e.format.topic, subject.route)
		}
		if told[topic] || !out.Lines && subject.route.IsDatabase() {
			continue
		}
		told[topic] = true
		dst := appendOrigin(append(out.Text, `{"data":null`...), jsontext.Quote(subject.name.Schema), &schema.DDL.Txn)
		dst = append(dst, `,"isDdl":true,"mysqlType":null,"old":null,"pkNames":null,"sql":`...)
		dst = append(append(dst, jsontext.Quote(statement)...), `,"sqlType":null`...)
		value, _ := out.Keep(e.appendEnding(dst, jsontext.Quote(subject.name.Table), typeOf(schema.DDL.Kind, action)), nil)
		out.Add(message.Record{Table: &change.Table{Name: subject.route}, Value: value, Placement: message.ByHash})
	}
	return nil
}

// subject is a table or database that a message names, and the one to whose topic that goes.
type subject struct{ name, route change.Name }

// subjectsOf names a renamed table by its new name, as Canal does, in the topics of both.
func subjectsOf(schema sink.SchemaChange) (subjects []subject) {
	ddl := schema.DDL
	for _, effect := range ddl.Effects {
		if schema.Replay && !effect.Bystander && (effect.Exists || effect.Name.IsDatabase()) {
			subjects = append(subjects, subject{effect.Name, effect.Name})
			if effect.From != (change.Name{}) {
				subjects = append(subjects, subject{effect.Name, effect.From})
			}
		}
	}
	for _, rename := range schema.Renames {
		subjects = append(subjects, subject{rename.To, rename.To}, subject{rename.To, rename.From})
	}
	for _, dropped := range schema.Drops {
		name := dropped
		if i := slices.IndexFunc(ddl.Effects, func(e change.Effect) bool { return e.Exists && e.From == dropped }); i >= 0 {
			name = ddl.Effects[i].Name
		} else if ddl.Kind == change.DropDatabase {
			name = dropped.Database()
		}
		subjects = append(subjects, subject{name, dropped})
	}
	return subjects
}

func typeOf(kind change.DDLKind, action mysqlddl.Action) string {
	switch {
	case kind == change.CreateTable:
		return "CREATE"
	case kind == change.DropTables:
		return "ERASE"
	case kind == change.TruncateTable:
		return "TRUNCATE"
	case kind == change.RenameTables || action == mysqlddl.RenamesTable:
		return "RENAME"
	case action == mysqlddl.AddsIndex:
		return "CINDEX"
	case action == mysqlddl.DropsIndex:
		return "DINDEX"
	case kind == change.AlterTable:
		return "ALTER"
	}
	return "QUERY"
}
