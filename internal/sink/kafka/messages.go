package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// encoding is the part of a lane that turns changes into records.
type encoding struct {
	encoder message.Encoder
	out     message.Buffer // its text is in the lane's textBuffer unless it outgrew that

	// The table of the last record, and its topic.
	table *change.Table
	topic *topic
}

// encode has produce write through the lane's encoder.
func (s *kafkaSink) encode(l *lane, write *message.Write, produce func() error) error {
	if l.encoder == nil {
		l.encoder = s.format.NewEncoder()
		l.out.Partitions = func(ctx context.Context, table *change.Table) (int, error) {
			topic, err := s.topicFor(ctx, l, &message.Record{Table: table})
			if err != nil {
				return 0, err
			}
			return len(topic.partitions), nil
		}
	}
	l.encoder.Start(time.Now(), write)
	defer func() {
		l.encoder.Stop()
		l.out.ClearRecords()
		l.table, l.topic = nil, nil
	}()
	return produce()
}

// addRows gathers the rows' records. Once it has returned, the rows are no longer needed.
func (s *kafkaSink) addRows(ctx context.Context, l *lane, write *message.Write, rows []change.Row) error {
	return s.encode(l, write, func() error {
		for i := range rows {
			row := &rows[i]
			if err := l.makeRoom(ctx); err != nil {
				return err
			}
			if err := l.encoder.Row(ctx, &l.out, row); err != nil {
				return err
			}
			if err := s.addEncoded(ctx, l, row); err != nil {
				return err
			}
		}
		return nil
	})
}

// addSchemaChange gathers a statement's records, of which there may be none.
func (s *kafkaSink) addSchemaChange(ctx context.Context, l *lane, schema sink.SchemaChange) error {
	return s.encode(l, nil, func() error {
		if err := l.encoder.SchemaChange(ctx, &l.out, schema); err != nil {
			return err
		}
		return s.addEncoded(ctx, l, nil)
	})
}

// addJoined gathers the records that announce a table or database, of which there may be none.
func (s *kafkaSink) addJoined(ctx context.Context, l *lane, table *change.Table) error {
	return s.announce(ctx, l, nil, func(a message.Announcer) error { return a.Joined(ctx, &l.out, table) })
}

// addEndOfWrite gathers what a write owes if its Unfinished is set.
func (s *kafkaSink) addEndOfWrite(ctx context.Context, l *lane, write *message.Write) error {
	return s.announce(ctx, l, write, func(a message.Announcer) error { return a.EndWrite(ctx, &l.out) })
}

// addHeartbeat gathers a sign of life.
func (s *kafkaSink) addHeartbeat(ctx context.Context, l *lane) error {
	return s.announce(ctx, l, nil, func(a message.Announcer) error { return a.Heartbeat(ctx, &l.out) })
}

func (s *kafkaSink) announce(ctx context.Context, l *lane, write *message.Write, say func(message.Announcer) error) error {
	return s.encode(l, write, func() error {
		announcer, ok := l.encoder.(message.Announcer)
		if !ok {
			return nil
		}
		if err := say(announcer); err != nil {
			return err
		}
		return s.addEncoded(ctx, l, nil)
	})
}

// addEncoded queues what the encoder has just written, for the row if there is one. All of it is checked first,
// so that half of a key change is never sent again and again.
func (s *kafkaSink) addEncoded(ctx context.Context, l *lane, row *change.Row) error {
	defer l.out.ClearRecords()
	for i := range l.out.Records {
		encoded := &l.out.Records[i]
		topic, err := s.topicFor(ctx, l, encoded)
		if err != nil {
			return err
		}
		wire := record{key: encoded.Key, value: encoded.Value, headers: encoded.Headers}
		if size := wire.batchSize(); size > topic.maxBatchBytes {
			return fmt.Errorf("%s: %w", describeRecord(encoded, row), topic.tooLarge(size))
		}
	}
	for i := range l.out.Records {
		encoded := &l.out.Records[i]
		topic, err := s.topicFor(ctx, l, encoded)
		if err != nil {
			return err
		}
		if err := l.place(ctx, topic, encoded); err != nil {
			return err
		}
	}
	return nil
}

func (l *lane) place(ctx context.Context, topic *topic, encoded *message.Record) error {
	wire := record{key: encoded.Key, value: encoded.Value, headers: encoded.Headers}
	switch encoded.Placement {
	case message.ByKey:
		return l.add(ctx, topic, topic.partitionOf(encoded.Key), wire)
	case message.ByHash:
		return l.add(ctx, topic, topic.partitions[encoded.Hash%uint32(len(topic.partitions))], wire)
	case message.Everywhere:
		for _, partition := range topic.partitions {
			if err := l.add(ctx, topic, partition, wire); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *kafkaSink) topicFor(ctx context.Context, l *lane, encoded *message.Record) (*topic, error) {
	if encoded.Table == nil {
		return s.routes.sideTopic(ctx, l.client, encoded.SideTopic)
	}
	if encoded.Table != l.table {
		topic, err := s.routes.topicOf(ctx, l.client, encoded.Table.Name)
		if err != nil {
			return nil, err
		}
		l.table, l.topic = encoded.Table, topic
	}
	return l.topic, nil
}

func describeRecord(encoded *message.Record, row *change.Row) string {
	switch {
	case row != nil:
		return fmt.Sprintf("table %s, %s", row.Table.Name, message.DescribeRow(row))
	case encoded.Table != nil:
		return fmt.Sprintf("a statement on table %s", encoded.Table.Name)
	}
	return "a message for topic " + encoded.SideTopic
}
