package avro

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// scratchSize holds the JSON of an ordinary row. The room that a larger one takes is kept only through its batch.
const scratchSize = 32 << 10

type encoder struct {
	format  *Format
	json    message.Encoder
	scratch []byte
	pending message.Buffer // what json has written
}

// NewEncoder returns an encoder for a sink that takes records, not lines.
func (f *Format) NewEncoder() message.Encoder {
	return &encoder{format: f, json: f.json.NewEncoder(), scratch: make([]byte, scratchSize)}
}

func (e *encoder) Start(now time.Time, write *message.Write) {
	e.pending.Reset(e.scratch)
	e.json.Start(now, write)
}

func (e *encoder) Stop() {
	e.json.Stop()
	e.pending.Reset(nil)
}

func (e *encoder) Row(ctx context.Context, out *message.Buffer, row *change.Row) error {
	return e.convert(ctx, out, row, e.json.Row(ctx, &e.pending, row))
}

func (e *encoder) SchemaChange(ctx context.Context, out *message.Buffer, schema sink.SchemaChange) error {
	return e.convert(ctx, out, nil, e.json.SchemaChange(ctx, &e.pending, schema))
}

func (e *encoder) Joined(ctx context.Context, out *message.Buffer, table *change.Table) error {
	return e.announce(ctx, out, func(a message.Announcer) error { return a.Joined(ctx, &e.pending, table) })
}

func (e *encoder) EndWrite(ctx context.Context, out *message.Buffer) error {
	return e.announce(ctx, out, func(a message.Announcer) error { return a.EndWrite(ctx, &e.pending) })
}

func (e *encoder) Heartbeat(ctx context.Context, out *message.Buffer) error {
	return e.announce(ctx, out, func(a message.Announcer) error { return a.Heartbeat(ctx, &e.pending) })
}

func (e *encoder) announce(ctx context.Context, out *message.Buffer, say func(message.Announcer) error) error {
	announcer, ok := e.json.(message.Announcer)
	if !ok {
		return nil
	}
	return e.convert(ctx, out, nil, say(announcer))
}

// convert moves the pending records to out, unless writing them ended in an error. row may be nil.
func (e *encoder) convert(ctx context.Context, out *message.Buffer, row *change.Row, err error) error {
	defer e.pending.Reset(e.pending.Text)
	if err != nil {
		return err
	}
	for _, record := range e.pending.Records {
		values := slot{sideTopic: record.SideTopic}
		if record.Table != nil {
			values = slot{table: record.Table.Name}
		}
		keys := values
		keys.isKey = true
		if record.Key, err = e.transcode(ctx, out, keys, record.Key, row); err != nil {
			return err
		}
		if record.Value, err = e.transcode(ctx, out, values, record.Value, row); err != nil {
			return err
		}
		// Kafka Connect does not pass headers through the Avro converter.
		record.Headers = out.KeepHeaders(record.Headers, nil)
		for i, header := range record.Headers {
			if header.Value != nil {
				record.Headers[i].Value, _ = out.Keep(append(out.Text, header.Value...), nil)
			}
		}
		out.Add(record)
	}
	return nil
}

// transcode gives null for a null payload too, as of a flattened delete.
func (e *encoder) transcode(ctx context.Context, out *message.Buffer, s slot, text []byte, row *change.Row) ([]byte, error) {
	if text == nil || bytes.HasSuffix(text, []byte(payloadLabel+"null}")) {
		return nil, nil
	}
	c, err := e.format.codecOf(ctx, s, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s, err)
	}
	extended, rest, err := c.root.transcode(append(out.Text, c.header...), text[len(c.opening):])
	if err == nil && string(rest) != "}" {
		err = errMismatch
	}
	switch {
	case err == nil:
		return out.Keep(extended, nil)
	case row == nil:
		return nil, fmt.Errorf("%s: %w", s, err)
	}
	return nil, fmt.Errorf("%s, %s: %w", s, message.DescribeRow(row), err)
}

func (s slot) String() string {
	if s.sideTopic != "" {
		return "topic " + s.sideTopic
	}
	return "table " + s.table.String()
}
