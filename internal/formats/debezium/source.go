package debezium

import (
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

// layoutVersion is the Debezium release whose messages these follow. Consumers choose their parsing by it.
const layoutVersion = "3.6.1.Final"

// Values of source.snapshot.
const (
	notCopied   = `"false"`
	copiedRow   = `"incremental"`
	copiedTable = `"true"`
)

// sourceNames are the names in a source block, in JSON.
type sourceNames struct {
	connector, logical, database, table string
	schema                              string // empty unless the source is PostgreSQL
}

func newSourceNames(options *Options, name change.Name) sourceNames {
	names := sourceNames{connector: jsontext.Quote(options.connector()), logical: jsontext.Quote(options.Name), database: jsontext.Quote(name.Schema), table: "null"}
	if options.isPostgres() {
		names.database, names.schema = jsontext.Quote(options.PostgresDatabase), names.database
	}
	if !name.IsDatabase() {
		names.table = jsontext.Quote(name.Table)
	}
	return names
}

// sourceBlock is the text of a source block, apart from what changes within a transaction.
type sourceBlock struct {
	head, tail []byte
	middle     []byte // empty unless the source is PostgreSQL
}

func appendCommonHead(dst []byte, names *sourceNames, txn *change.Txn, snapshot string) []byte {
	dst = append(append(dst, `"source":{"version":"`+layoutVersion+`","connector":`...), names.connector...)
	dst = append(append(dst, `,"name":`...), names.logical...)
	dst = strconv.AppendInt(append(dst, `,"ts_ms":`...), txn.Micros/1000, 10)
	dst = append(append(dst, `,"snapshot":`...), snapshot...)
	return append(append(dst, `,"db":`...), names.database...)
}

func appendTimes(dst []byte, txn *change.Txn) []byte {
	dst = strconv.AppendInt(append(dst, `,"ts_us":`...), txn.Micros, 10)
	return strconv.AppendInt(append(dst, `,"ts_ns":`...), txn.Micros*1000, 10)
}

func (b *sourceBlock) build(names *sourceNames, txn *change.Txn, snapshot string) {
	if names.schema != "" {
		b.buildPostgres(names, txn, snapshot)
		return
	}
	head := appendTimes(append(appendCommonHead(b.head[:0], names, txn, snapshot), `,"sequence":null`...), txn)
	head = append(append(head, `,"table":`...), names.table...)
	head = strconv.AppendUint(append(head, `,"server_id":`...), uint64(txn.ServerID), 10)
	head = appendGTID(append(head, `,"gtid":`...), txn)
	b.head = append(jsontext.AppendName(append(head, `,"file":"`...), txn.File), `","pos":`...)
	b.tail = append(appendNullIfZero(append(b.tail[:0], `,"thread":`...), uint64(txn.Thread)), `,"query":null}`...)
}

func (b *sourceBlock) appendTo(dst []byte, offset uint64, index uint32) []byte {
	if len(b.middle) > 0 {
		return b.appendPostgres(dst, offset)
	}
	dst = strconv.AppendUint(append(dst, b.head...), offset, 10)
	dst = strconv.AppendUint(append(dst, `,"row":`...), uint64(index), 10)
	return append(dst, b.tail...)
}

// statementSource returns the source block of a statement. Debezium has MySQL's in milliseconds, and without a thread.
func statementSource(names sourceNames, txn change.Txn, snapshot string) []byte {
	var block sourceBlock
	if names.schema == "" {
		txn.Micros, txn.Thread = txn.Micros/1000*1000, 0
	}
	block.build(&names, &txn, snapshot)
	return block.appendTo(nil, txn.Offset, 0)
}

func appendGTID(dst []byte, txn *change.Txn) []byte {
	if txn.Domain == "" {
		return append(dst, "null"...)
	}
	return message.AppendGTID(dst, txn)
}
