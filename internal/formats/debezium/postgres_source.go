package debezium

import (
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// postgresSourceSchema begins with the fields that all connectors share.
var postgresSourceSchema = record("io.debezium.connector.postgresql.Source", slices.Concat(
	sourceSchema.Fields[:slices.IndexFunc(sourceSchema.Fields, func(s schema) bool { return s.Field == "table" })],
	[]schema{
		required("string", "schema"), required("string", "table"), optional("int64", "txId"), optional("int64", "lsn"),
		optional("int64", "xmin"), optional("string", "origin"), optional("int64", "origin_lsn"),
	})...).as("source")

func (o *Options) isPostgres() bool { return o.PostgresDatabase != "" }

func (o *Options) connector() string {
	if o.isPostgres() {
		return "postgresql"
	}
	return "mysql"
}

func (o *Options) sourceSchema() schema {
	if o.isPostgres() {
		return postgresSourceSchema
	}
	return sourceSchema
}

// buildPostgres leaves two places for the change's LSN. A copied row has none, and its whole block is the head.
func (b *sourceBlock) buildPostgres(names *sourceNames, txn *change.Txn, snapshot string) {
	const ending = `,"xmin":null,"origin":null,"origin_lsn":null}`
	b.head = append(appendCommonHead(b.head[:0], names, txn, snapshot), `,"sequence":`...)
	middle := appendTimes(b.middle[:0], txn)
	middle = append(append(append(append(middle, `,"schema":`...), names.schema...), `,"table":`...), names.table...)
	b.middle = append(appendNullIfZero(append(middle, `,"txId":`...), uint64(txn.Thread)), `,"lsn":`...)
	if b.tail = append(b.tail[:0], ending...); txn.Offset == 0 {
		b.head, b.tail = append(append(append(b.head, "null"...), b.middle...), "null"+ending...), b.tail[:0]
		return
	}
	b.head = appendSequenceHead(b.head, txn)
}

func (b *sourceBlock) appendPostgres(dst []byte, lsn uint64) []byte {
	if dst = append(dst, b.head...); len(b.tail) == 0 {
		return dst
	}
	dst = append(appendSequenceTail(dst, lsn), b.middle...)
	return append(strconv.AppendUint(dst, lsn, 10), b.tail...)
}

// A sequence is JSON in a string: the LSNs of the commit and of the change, which order all changes.
func appendSequenceHead(dst []byte, txn *change.Txn) []byte {
	return append(strconv.AppendUint(append(dst, `"[\"`...), txn.Offset, 10), `\",\"`...)
}

func appendSequenceTail(dst []byte, lsn uint64) []byte {
	return append(strconv.AppendUint(dst, lsn, 10), `\"]"`...)
}

// appendPostgresField reports false for a field that all connectors have alike.
func appendPostgresField(dst []byte, name string, names *sourceNames, row *change.Row) ([]byte, bool) {
	switch {
	case name == "schema":
		return append(dst, names.schema...), true
	case name == "txId":
		return appendNullIfZero(dst, uint64(row.Txn.Thread)), true
	case name == "lsn":
		return appendNullIfZero(dst, row.Offset), true
	case name == "sequence" && row.Txn.Offset != 0:
		return appendSequenceTail(appendSequenceHead(dst, row.Txn), row.Offset), true
	}
	return dst, false
}
