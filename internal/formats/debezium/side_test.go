package debezium

import (
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

func TestTransactionsAreCountedAcrossBatches(t *testing.T) {
	e := newEncoder(false, config.Messages{Transactions: true, NoTombstones: true})
	write, same, next := e.write, *txn, change.Txn{Micros: 5000, Domain: "0-1", Sequence: 8}
	records := recordsOf(t, e, change.Row{Table: notes, Txn: txn, Op: change.Update, Before: image("1"), After: image("2")})
	e = &encoder{format: e.format}
	e.Start(e.now, write)
	records = append(records, recordsOf(t, e,
		change.Row{Table: orders, Txn: &same, Op: change.Insert, After: image("1", "eu", "NULL")},
		change.Row{Table: notes, Txn: &next, Op: change.Delete, Before: image("2")})...)
	var end message.Buffer
	must(t, e.EndWrite(t.Context(), &end))
	write.Group.Whole = false
	records = append(append(records, end.Records...), recordsOf(t, e, change.Row{Table: notes, Txn: txn, Op: change.Insert, After: image("3")})...)
	for i, r := range records {
		if _, block, ok := strings.Cut(string(r.Value), `"transaction":`); ok {
			block, _, _ = strings.Cut(block, `,"op"`)
			records[i] = message.Record{Value: []byte(block)}
		}
	}
	requireRecords(t, records,
		`feed.transaction{"id":"uuid:7"} {"status":"BEGIN","id":"uuid:7","event_count":null,"data_collections":null,"ts_ms":1000}`,
		` {"id":"uuid:7","total_order":1,"data_collection_order":1}`,
		` {"id":"uuid:7","total_order":2,"data_collection_order":2}`,
		` {"id":"uuid:7","total_order":3,"data_collection_order":1}`,
		`feed.transaction{"id":"uuid:7"} {"status":"END","id":"uuid:7","event_count":3,"data_collections":`+
			`[{"data_collection":"shop.notes","event_count":2},{"data_collection":"shop.or\"ders","event_count":1}],"ts_ms":1000}`,
		`feed.transaction{"id":"0-1-8"} {"status":"BEGIN","id":"0-1-8","event_count":null,"data_collections":null,"ts_ms":5}`,
		` {"id":"0-1-8","total_order":1,"data_collection_order":1}`,
		`feed.transaction{"id":"0-1-8"} {"status":"END","id":"0-1-8","event_count":1,"data_collections":[{"data_collection":"shop.notes","event_count":1}],"ts_ms":5}`,
		` null`)
}

func TestSchemaChangesAndHeartbeats(t *testing.T) {
	e := newEncoder(false, config.Messages{SchemaChanges: true})
	var out message.Buffer
	outsider := change.Effect{Name: change.Name{Schema: "other", Table: "t"}, Exists: true}
	must(t, e.SchemaChange(t.Context(), &out, sink.SchemaChange{DDL: &change.DDL{
		Kind: change.CreateTable, Txn: *txn, Statement: []byte("CREATE \xe9"), Session: change.Session{ClientCollation: 8},
		Effects: []change.Effect{outsider, {Name: notes.Name, Exists: true, Table: notes}},
	}}))
	must(t, e.SchemaChange(t.Context(), &out, sink.SchemaChange{DDL: &change.DDL{Kind: change.DropTables, Txn: *txn}, Drops: []change.Name{notes.Name}}))
	must(t, e.Heartbeat(t.Context(), &out))
	const opening = `feed{"databaseName":"shop"} {"source":{"version":"3.6.1.Final","connector":"mysql","name":"feed","ts_ms":1000,"snapshot":"false",` +
		`"db":"shop","sequence":null,"ts_us":1000000,"ts_ns":1000000000,"table":"notes","server_id":9,"gtid":"uuid:7","file":"binlog.000001",` +
		`"pos":100,"row":0,"thread":null,"query":null},"ts_ms":2003,"databaseName":"shop","schemaName":null,"ddl":`
	requireRecords(t, out.Records,
		opening+`"CREATE é","tableChanges":[{"type":"CREATE","id":"\"shop\".\"notes\"","table":{"defaultCharsetName":null,"primaryKeyColumnNames":["id"],`+
			`"columns":[{"name":"id","jdbcType":4,"nativeType":null,"typeName":"INT","typeExpression":"INT","charsetName":null,"length":null,"scale":null,`+
			`"position":1,"optional":false,"autoIncremented":false,"generated":false,"comment":null,"defaultValueExpression":null,"enumValues":null}],"comment":null}}]}`,
		opening+"\"DROP TABLE `shop`.`notes`\""+`,"tableChanges":[{"type":"DROP","id":"\"shop\".\"notes\"","table":null}]}`,
		`__debezium-heartbeat.feed{"serverName":"feed"} {"ts_ms":2003}`)
}
