package debezium

import (
	"context"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

var (
	transactionKeySchema = record("io.debezium.connector.common.TransactionMetadataKey", required("string", "id"))
	transactionSchema    = record("io.debezium.connector.common.TransactionMetadataValue",
		required("string", "status"), required("string", "id"), optional("int64", "event_count"),
		arrayOf(record("event.collection", required("string", "data_collection"), required("int64", "event_count")).orNull()).orNull().as("data_collections"),
		required("int64", "ts_ms"))
)

// transaction counts the events of a write's open transaction. A nil one counts nothing.
type transaction struct {
	txn     change.Txn
	id      []byte // in JSON
	total   int64
	tables  []tableCount
	placeOf map[change.Name]int
	last    int // the place of the latest event's table
}

type tableCount struct {
	collection string
	events     int64
}

// enterTransaction returns the row's transaction, after marking the end of the one before and its own beginning.
// It returns nil for a table that is delivered by itself, whose count would pass for the whole transaction's.
func (e *encoder) enterTransaction(out *message.Buffer, row *change.Row) *transaction {
	if !e.format.options.Transactions || e.write == nil || !e.write.Group.Whole || row.Op == change.Read {
		return nil
	}
	open, _ := e.write.Unfinished.(*transaction)
	switch {
	case open == nil:
		open = &transaction{placeOf: map[change.Name]int{}}
		e.write.Unfinished = open
	case open.txn.Same(row.Txn):
		return open
	default:
		e.addBoundary(out, open, "END")
	}
	open.begin(row.Txn, e.format.options.isPostgres())
	e.addBoundary(out, open, "BEGIN")
	return open
}

func (e *encoder) EndWrite(_ context.Context, out *message.Buffer) error {
	if open, ok := e.write.Unfinished.(*transaction); ok {
		e.addBoundary(out, open, "END")
		e.write.Unfinished = nil
	}
	return nil
}

func (t *transaction) begin(txn *change.Txn, isPostgres bool) {
	t.txn, t.total, t.tables = *txn, 0, t.tables[:0]
	clear(t.placeOf)
	if isPostgres {
		t.id = append(strconv.AppendUint(append(t.id[:0], '"'), uint64(txn.Thread), 10), ':')
		t.id = append(strconv.AppendUint(t.id, txn.Offset, 10), '"')
		return
	}
	if txn.Domain != "" {
		t.id = appendGTID(t.id[:0], txn)
		return
	}
	t.id = append(jsontext.AppendName(append(t.id[:0], `"file=`...), txn.File), ",pos="...)
	t.id = append(strconv.AppendUint(t.id, txn.Offset, 10), '"')
}

func (t *transaction) count(p *plan) {
	if t == nil {
		return
	}
	var seen bool
	if t.last, seen = t.placeOf[p.table.Name]; !seen {
		t.last, t.placeOf[p.table.Name] = len(t.tables), len(t.tables)
		t.tables = append(t.tables, tableCount{collection: p.collection})
	}
	t.total++
	t.tables[t.last].events++
}

// appendBlock appends the envelope's transaction block for the event that was counted last.
func (t *transaction) appendBlock(dst []byte) []byte {
	if t == nil {
		return append(dst, "null"...)
	}
	dst = append(append(dst, `{"id":`...), t.id...)
	dst = strconv.AppendInt(append(dst, `,"total_order":`...), t.total, 10)
	return append(strconv.AppendInt(append(dst, `,"data_collection_order":`...), t.tables[t.last].events, 10), '}')
}

func (e *encoder) addBoundary(out *message.Buffer, t *transaction, status string) {
	topic := &e.format.transactions
	record := message.Record{SideTopic: topic.name}
	text := append(append(append(out.Text, topic.key.opening...), `{"id":`...), t.id...)
	record.Key, _ = out.Keep(append(append(text, '}'), topic.key.closing...), nil)

	text = append(append(append(out.Text, topic.value.opening...), `{"status":"`...), status...)
	text = append(append(append(text, `","id":`...), t.id...), `,"event_count":`...)
	if len(t.tables) == 0 {
		text = append(text, `null,"data_collections":null`...)
	} else {
		text = append(strconv.AppendInt(text, t.total, 10), `,"data_collections":[`...)
		for _, table := range t.tables {
			text = append(append(text, `{"data_collection":`...), table.collection...)
			text = append(strconv.AppendInt(append(text, `,"event_count":`...), table.events, 10), "},"...)
		}
		text[len(text)-1] = ']'
	}
	text = strconv.AppendInt(append(text, `,"ts_ms":`...), t.txn.Micros/1000, 10)
	record.Value, _ = out.Keep(append(append(text, '}'), topic.value.closing...), nil)
	out.Add(record)
}
