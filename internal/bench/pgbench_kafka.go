package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// intoKafka delivers the backlog as JSON without schemas, against Debezium's PostgreSQL connector.
func (p pgbench) intoKafka(ctx context.Context, s *stage, source *testenv.Postgres, name string) (result, error) {
	b, err := s.needBroker(ctx)
	if err != nil {
		return result{}, err
	}
	// Messages hold the prefix of their topic, so the two must be of one length.
	peerPrefix := strings.ToUpper(name)
	var ourTopics, peerTopics []string
	for _, table := range pgbenchTables {
		ourTopics, peerTopics = append(ourTopics, name+"."+database+"."+table), append(peerTopics, peerPrefix+"."+database+"."+table)
	}
	if err := b.createTopics(ctx, append(ourTopics, peerTopics...)...); err != nil {
		return result{}, err
	}
	t, err := s.newFollower(ctx, name, feed{source: source.URI(), sink: "kafka://" + b.Addr, sinkOptions: "schemas: false, messages: {context-headers: false}"})
	if err != nil {
		return result{}, err
	}
	d, err := s.newDebezium(ctx, peerPrefix, false)
	if err != nil {
		return result{}, err
	}
	d.postgres = source
	if err := d.storePosition(ctx); err != nil {
		return result{}, fmt.Errorf("the peer: %w", err)
	}
	if err := p.writeBacklog(ctx, source); err != nil {
		return result{}, err
	}

	ours, err := s.timed(ctx, withServerCPU(b.pid, t.catchUp))
	if err == nil {
		err = p.checkTopics(ctx, s, source, ourTopics)
	}
	if err != nil {
		return result{}, err
	}
	ours.rows = p.changes().total()
	peer, err := s.timed(ctx, func(ctx context.Context) (usage, error) { return d.deliver(ctx, peerTopics, p.changes()) })
	if err == nil {
		err = p.checkTopics(ctx, s, source, peerTopics)
	}
	if err != nil {
		return result{}, fmt.Errorf("the peer: %w", err)
	}
	return result{ours: ours, peer: contender{"Debezium", peer}, goals: debeziumGoals(ours, peer)}, nil
}

// checkTopics relies on pgbench's bookkeeping: in each table, the last balances add up to all the deltas.
func (p pgbench) checkTopics(ctx context.Context, s *stage, source *testenv.Postgres, topics []string) error {
	ctx, cancel := s.limit(ctx)
	defer cancel()
	var want int
	if err := source.DB.QueryRowContext(ctx, "SELECT SUM(delta) FROM pgbench_history").Scan(&want); err != nil {
		return err
	}
	for _, topic := range topics {
		count, err := s.broker.countRecords(ctx, topic)
		if err != nil {
			return err
		}
		if count != p.count() {
			return fmt.Errorf("%s holds %d records, want %d", topic, count, p.count())
		}
		sum, balances := 0, map[string]int{}
		err = s.broker.eachRecord(ctx, []string{topic}, count, func(record *kgo.Record) error {
			var envelope struct {
				After struct{ Abalance, Tbalance, Bbalance, Delta int }
			}
			err := json.Unmarshal(record.Value, &envelope)
			balance := envelope.After.Abalance + envelope.After.Tbalance + envelope.After.Bbalance
			sum += envelope.After.Delta + balance - balances[string(record.Key)]
			balances[string(record.Key)] = balance
			return err
		})
		if err != nil {
			return err
		}
		if sum != want {
			return fmt.Errorf("%s adds up to %d, want %d", topic, sum, want)
		}
	}
	return nil
}
