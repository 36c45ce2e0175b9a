package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// broker is Apache Kafka, with a client for topics of one partition.
type broker struct {
	*testenv.Kafka
	pid    int
	client *kgo.Client
}

// needBroker starts the broker, unless it runs. It lasts for one stage, so that
// neither its background work nor its data burdens other jobs.
func (l *lab) needBroker(ctx context.Context) (*broker, error) {
	if l.broker != nil {
		return l.broker, nil
	}
	java, err := testenv.Java(ctx)
	if err != nil {
		return nil, err
	}
	classpath, err := testenv.KafkaClasspath(ctx)
	if err != nil {
		return nil, err
	}
	l.note("Apache Kafka " + jarVersion(classpath, "kafka-server"))
	if err := l.noteVersion(ctx, java, "--version"); err != nil {
		return nil, err
	}
	b := new(broker)
	if b.Kafka, err = testenv.StartApacheKafka(ctx); err != nil {
		return nil, err
	}
	if b.pid, err = findChild("kafka.Kafka"); err == nil {
		b.client, err = kgo.NewClient(kgo.SeedBrokers(b.Addr))
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	l.broker = b
	return b, nil
}

func (l *lab) closeBroker() error {
	b := l.broker
	if b == nil {
		return nil
	}
	l.broker = nil
	b.client.Close()
	return b.Close()
}

func jarVersion(classpath, artifact string) string {
	for _, jar := range filepath.SplitList(classpath) {
		version, found := strings.CutPrefix(filepath.Base(jar), artifact+"-")
		if found && version[0] >= '0' && version[0] <= '9' {
			return strings.TrimSuffix(version, ".jar")
		}
	}
	return "of unknown version"
}

// createTopics returns once the topics can be written.
func (b *broker) createTopics(ctx context.Context, topics ...string) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: 1, ReplicationFactor: 1})
	}
	response, err := request.RequestWith(ctx, b.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return fmt.Errorf("create %s: %w", topic.Topic, err)
		}
	}
	for {
		if _, err := b.countRecords(ctx, topics...); !kerr.IsRetriable(err) {
			return err
		}
		if err := backoff.Sleep(ctx, offsetPollInterval); err != nil {
			return err
		}
	}
}

func (b *broker) countRecords(ctx context.Context, topics ...string) (int, error) {
	const latest = -1
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp = latest
	request := kmsg.NewPtrListOffsetsRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}})
	}
	response, err := request.RequestWith(ctx, b.client)
	if err != nil {
		return 0, err
	}
	total := 0
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return 0, fmt.Errorf("find the end of %s: %w", topic.Topic, err)
			}
			total += int(p.Offset)
		}
	}
	return total, nil
}

// eachRecord visits the first count records of the topics, each topic in order.
func (b *broker) eachRecord(ctx context.Context, topics []string, count int, visit func(*kgo.Record) error) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.ConsumeTopics(topics...))
	if err != nil {
		return err
	}
	defer consumer.Close()
	for count > 0 {
		fetches := consumer.PollRecords(ctx, count)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if err := visit(record); err != nil {
				return fmt.Errorf("%s at offset %d: %w", record.Topic, record.Offset, err)
			}
			count--
		}
	}
	return nil
}
