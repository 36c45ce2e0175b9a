package debezium

import (
	"context"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
)

// encoder is a message.Encoder and a message.Announcer.
type encoder struct {
	format *Format
	write  *message.Write
	now    time.Time
	ending []byte // the processing times

	// The rest is kept from the last row, which as a rule has much in common with the next.
	plan   *plan
	txn    *change.Txn
	isRead bool
	source sourceBlock
}

func (e *encoder) Start(now time.Time, write *message.Write) {
	e.Stop()
	e.now, e.write = now, write
	e.ending = strconv.AppendInt(append(e.ending[:0], `","ts_ms":`...), now.UnixMilli(), 10)
	e.ending = strconv.AppendInt(append(e.ending, `,"ts_us":`...), now.UnixMicro(), 10)
	e.ending = strconv.AppendInt(append(e.ending, `,"ts_ns":`...), now.UnixNano(), 10)
	e.ending = append(e.ending, '}')
}

func (e *encoder) Stop() { e.plan, e.txn, e.write = nil, nil, nil }

func (e *encoder) Row(_ context.Context, out *message.Buffer, row *change.Row) error {
	if err := e.use(row.Table); err != nil {
		return err
	}
	if r := e.plan.relaxation; r != nil && r.neededBy(row) {
		return e.addRelaxed(out, row)
	}
	return e.addRow(out, row)
}

func (e *encoder) addRow(out *message.Buffer, row *change.Row) error {
	var scratch [2]event
	events, err := e.plan.events(scratch[:0], row)
	if err != nil {
		return err
	}
	counted := e.enterTransaction(out, row)
	for i := range events {
		if err := e.addEvent(out, row, &events[i], counted); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) use(table *change.Table) (err error) {
	if e.plan == nil || e.plan.table != table {
		e.txn = nil
		e.plan, err = e.format.planOf(table)
	}
	return err
}

func (e *encoder) addEvent(out *message.Buffer, row *change.Row, event *event, counted *transaction) (err error) {
	record := message.Record{Table: row.Table, Headers: e.format.headers}
	if !out.Lines && len(e.plan.key) > 0 {
		if record.Key, err = out.Keep(e.plan.appendKey(out.Text, event.image())); err != nil {
			return err
		}
	}
	if !out.Lines && event.header != "" {
		other, err := out.Keep(e.plan.appendKeyInHeader(out.Text, event.other))
		if err != nil {
			return err
		}
		record.Headers = out.KeepHeaders([]message.Header{{Name: event.header, Value: other}}, e.format.headers)
	}
	counted.count(e.plan)
	if e.format.options.Flatten {
		return e.addFlattened(out, &record, row, event)
	}
	if record.Value, err = out.Keep(e.appendEnvelope(out.Text, row, event, counted)); err != nil {
		return err
	}
	out.Add(record)
	if event.op == 'd' && !e.format.options.NoTombstones {
		addTombstone(out, &record)
	}
	return nil
}

// addTombstone adds nothing for a row without a key, of which a tombstone could tell nothing.
func addTombstone(out *message.Buffer, record *message.Record) {
	if record.Key != nil {
		record.Value = nil
		out.Add(*record)
	}
}

func (e *encoder) appendEnvelope(dst []byte, row *change.Row, event *event, counted *transaction) (_ []byte, err error) {
	dst = append(append(dst, e.plan.valueFrame.opening...), `{"before":`...)
	if dst, err = e.appendImage(dst, event, event.before); err != nil {
		return nil, err
	}
	if dst, err = e.appendImage(append(dst, `,"after":`...), event, event.after); err != nil {
		return nil, err
	}
	if isRead := row.Op == change.Read; e.txn == nil || e.txn != row.Txn || e.isRead != isRead {
		e.txn, e.isRead = row.Txn, isRead
		e.source.build(&e.plan.source, row.Txn, snapshotOf(row))
	}
	dst = e.source.appendTo(append(dst, ','), row.Offset, row.Index)
	dst = counted.appendBlock(append(dst, `,"transaction":`...))
	dst = append(append(dst, `,"op":"`...), event.op)
	return append(append(dst, e.ending...), e.plan.valueFrame.closing...), nil
}

func (e *encoder) appendImage(dst []byte, event *event, image change.Image) ([]byte, error) {
	switch {
	case image == nil:
		return append(dst, "null"...), nil
	case event.op == 'r':
		return e.plan.appendRow(dst, e.plan.copied, image)
	case event.keyOnly:
		return e.plan.appendRow(dst, e.plan.keyOnly, image)
	}
	return e.plan.appendRow(dst, e.plan.streamed, image)
}

func snapshotOf(row *change.Row) string {
	if row.Op == change.Read {
		return copiedRow
	}
	return notCopied
}

// addTruncate writes to every partition, so that each consumer meets the message in order with its rows.
func (e *encoder) addTruncate(out *message.Buffer, table *change.Table, txn *change.Txn) error {
	if err := e.use(table); err != nil {
		return err
	}
	text := append(append(out.Text, e.plan.valueFrame.opening...), `{"before":null,"after":null,`...)
	text = append(append(text, statementSource(e.plan.source, *txn, notCopied)...), `,"transaction":null,"op":"t`...)
	value, _ := out.Keep(append(append(text, e.ending...), e.plan.valueFrame.closing...), nil)
	out.Add(message.Record{Table: table, Value: value, Headers: e.format.headers, Placement: message.Everywhere})
	return nil
}
