package debezium

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

const deletedField = "__deleted"

func (o *Options) rewritesDeletes() bool {
	return o.FlattenDeletes == config.DeletesRewrite || o.FlattenDeletes == config.DeletesRewriteWithTombstone
}

// compileFlattened gives values the form that Debezium's ExtractNewRecordState leaves.
func (p *plan) compileFlattened(row schema, options *Options) error {
	if around := row.orNull().frame(options.Schemas); options.Schemas {
		p.deletedRow = around.opening + "null" + around.closing
	}
	var added []schema
	if options.rewritesDeletes() {
		added = append(added, optional("string", deletedField))
	}
	for _, field := range options.FlattenFields {
		from := envelopeSchema("", nil, schema{}).Fields
		name, inSource := strings.CutPrefix(field.Path, "source.")
		if inSource {
			from = options.sourceSchema().Fields
		}
		added = append(added, from[slices.IndexFunc(from, func(s schema) bool { return s.Field == name })].orNull().as(field.Name))
	}
	for _, field := range added {
		if slices.ContainsFunc(row.Fields, func(s schema) bool { return s.Field == field.Field }) {
			return fmt.Errorf("table %s has a column %s, which flattening would add again; change flatten-fields or flatten-deletes", p.table.Name, field.Field)
		}
	}
	row.Fields, row.Optional = slices.Concat(row.Fields, added), len(added) == 0
	p.valueFrame = row.frame(options.Schemas)
	return nil
}

func (e *encoder) addFlattened(out *message.Buffer, record *message.Record, row *change.Row, event *event) (err error) {
	options := &e.format.options
	switch {
	case event.op != 'd' || options.rewritesDeletes():
		if record.Value, err = out.Keep(e.appendFlattened(out.Text, row, event)); err != nil {
			return err
		}
		out.Add(*record)
		if event.op == 'd' && options.FlattenDeletes == config.DeletesRewriteWithTombstone && !options.NoTombstones {
			addTombstone(out, record)
		}
	case options.FlattenDeletes == config.DeletesDrop:
	case options.FlattenDeletes != config.DeletesToTombstone && options.Schemas:
		record.Value, _ = out.Keep(append(out.Text, e.plan.deletedRow...), nil)
		out.Add(*record)
	default:
		addTombstone(out, record)
	}
	return nil
}

func (e *encoder) appendFlattened(dst []byte, row *change.Row, event *event) ([]byte, error) {
	dst, err := e.appendImage(append(dst, e.plan.valueFrame.opening...), event, event.image())
	if err != nil {
		return nil, err
	}
	dst = dst[:len(dst)-1] // the object goes on
	if e.format.options.rewritesDeletes() {
		dst = append(strconv.AppendBool(append(dst, `,"`+deletedField+`":"`...), event.op == 'd'), '"')
	}
	for _, field := range e.format.options.FlattenFields {
		dst = append(jsontext.AppendName(append(dst, `,"`...), field.Name), `":`...)
		dst = e.appendEnvelopeField(dst, field.Path, row, event)
	}
	return append(append(dst, '}'), e.plan.valueFrame.closing...), nil
}

func (e *encoder) appendEnvelopeField(dst []byte, path string, row *change.Row, event *event) []byte {
	switch path {
	case "op":
		return append(dst, '"', event.op, '"')
	case "ts_ms":
		return strconv.AppendInt(dst, e.now.UnixMilli(), 10)
	case "ts_us":
		return strconv.AppendInt(dst, e.now.UnixMicro(), 10)
	case "ts_ns":
		return strconv.AppendInt(dst, e.now.UnixNano(), 10)
	}
	return appendSourceField(dst, strings.TrimPrefix(path, "source."), &e.plan.source, row)
}

func appendSourceField(dst []byte, name string, names *sourceNames, row *change.Row) []byte {
	if names.schema != "" {
		if extended, own := appendPostgresField(dst, name, names, row); own {
			return extended
		}
	}
	switch name {
	case "version":
		return append(dst, `"`+layoutVersion+`"`...)
	case "connector":
		return append(dst, names.connector...)
	case "name":
		return append(dst, names.logical...)
	case "db":
		return append(dst, names.database...)
	case "table":
		return append(dst, names.table...)
	case "snapshot":
		return append(dst, snapshotOf(row)...)
	case "ts_ms":
		return strconv.AppendInt(dst, row.Txn.Micros/1000, 10)
	case "ts_us":
		return strconv.AppendInt(dst, row.Txn.Micros, 10)
	case "ts_ns":
		return strconv.AppendInt(dst, row.Txn.Micros*1000, 10)
	case "server_id":
		return strconv.AppendUint(dst, uint64(row.Txn.ServerID), 10)
	case "gtid":
		return appendGTID(dst, row.Txn)
	case "file":
		return append(jsontext.AppendName(append(dst, '"'), row.Txn.File), '"')
	case "pos":
		return strconv.AppendUint(dst, row.Offset, 10)
	case "row":
		return strconv.AppendUint(dst, uint64(row.Index), 10)
	case "thread":
		return appendNullIfZero(dst, uint64(row.Txn.Thread))
	}
	return append(dst, "null"...)
}
