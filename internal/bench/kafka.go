package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// intoKafka delivers a backlog or a first copy to Kafka, against Debezium. Both send
// Debezium's envelope as JSON, uncompressed, to like topics, with acks from all replicas.
type intoKafka struct {
	firstCopy bool
	schemas   bool
}

func (k intoKafka) prepare(ctx context.Context, s *stage, name string) (measure, error) {
	b, err := s.needBroker(ctx)
	if err != nil {
		return nil, err
	}
	// Messages hold the prefix of their topic, so the two must be of one length.
	ourPrefix, peerPrefix := name, strings.ToUpper(name)
	ourTopics, err := s.createTableTopics(ctx, ourPrefix)
	if err != nil {
		return nil, err
	}
	peerTopics, err := s.createTableTopics(ctx, peerPrefix)
	if err != nil {
		return nil, err
	}
	t, d, err := k.newContenders(ctx, s, ourPrefix, peerPrefix)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) (result, error) {
		want := s.backlog.changes
		if k.firstCopy {
			rows, err := s.countRows(ctx)
			if err != nil {
				return result{}, err
			}
			want = tally{reads: rows}
		}
		ours, err := s.timed(ctx, withServerCPU(b.pid, t.catchUp))
		if err != nil {
			return result{}, err
		}
		ours.rows = want.total()
		if err := k.checkTopics(ctx, s, ourTopics, want); err != nil {
			return result{}, err
		}
		peer, err := s.timed(ctx, func(ctx context.Context) (usage, error) { return d.deliver(ctx, peerTopics, want) })
		if err == nil {
			err = k.checkTopics(ctx, s, peerTopics, want)
		}
		if err != nil {
			return result{}, fmt.Errorf("the peer: %w", err)
		}
		return result{ours: ours, peer: contender{"Debezium", peer}, goals: debeziumGoals(ours, peer)}, nil
	}, nil
}

func (k intoKafka) newContenders(ctx context.Context, s *stage, ourPrefix, peerPrefix string) (*tailrace, *debezium, error) {
	d, err := s.newDebezium(ctx, peerPrefix, k.schemas)
	if err != nil {
		return nil, nil, err
	}
	// Debezium runs without these too.
	options := fmt.Sprintf("schemas: %t, messages: {context-headers: false, schema-changes: false}", k.schemas)
	f := feed{sink: "kafka://" + s.broker.Addr, sinkOptions: options}
	if k.firstCopy {
		t, err := s.newTailrace(ourPrefix, f)
		return t, d, err
	}
	t, err := s.newFollower(ctx, ourPrefix, f)
	if err != nil {
		return nil, nil, err
	}
	return t, d, d.storePosition(ctx)
}

func (s *stage) createTableTopics(ctx context.Context, prefix string) ([]string, error) {
	tables, err := s.tables(ctx)
	if err != nil {
		return nil, err
	}
	var topics []string
	for _, table := range tables {
		topics = append(topics, prefix+"."+database+"."+table)
	}
	return topics, s.broker.createTopics(ctx, topics...)
}

// records counts a tombstone after each delete.
func (t tally) records() int { return t.total() + t.deletes }

func (k intoKafka) checkTopics(ctx context.Context, s *stage, topics []string, want tally) error {
	ctx, cancel := s.limit(ctx)
	defer cancel()
	count, err := s.broker.countRecords(ctx, topics...)
	if err != nil {
		return err
	}
	if count != want.records() {
		return fmt.Errorf("the topics hold %d records, want %d", count, want.records())
	}
	return s.checkFold(ctx, want, func(f *fold) error {
		return s.broker.eachRecord(ctx, topics, count, func(record *kgo.Record) error {
			if record.Value == nil {
				return nil
			}
			return f.addMessage(record.Value, k.schemas)
		})
	})
}
