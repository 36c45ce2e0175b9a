package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// attempt is a batch that is not yet stored, and why.
type attempt struct {
	*batch
	err error
}

// produce stores batches, one for each partition and ordered by topic, in partitions that nobody else writes
// meanwhile. It calls done once for each, as soon as that is stored or given up. One failure does not stop
// the other batches.
func (c *client) produce(ctx context.Context, producer producerID, batches []batch, done func(*batch)) error {
	open := make([]*attempt, len(batches))
	now := time.Now()
	for i := range batches {
		b := &batches[i]
		b.seal(producer, b.partition.begin(producer), now)
		open[i] = &attempt{batch: b}
	}
	var refusal error
	err := c.retry(ctx, func() error {
		c.sendToLeaders(ctx, open)
		var again []*attempt
		var partitions []*partition
		for _, a := range open {
			switch {
			case a.err == nil:
				a.partition.stored(a.count)
			case mayPass(a.err):
				again, partitions = append(again, a), append(partitions, a.partition)
				continue
			case refusal == nil:
				refusal = a.explain()
			}
			done(a.batch)
		}
		if open = again; len(open) == 0 {
			return nil
		}
		c.findLeaders(ctx, partitions...)
		return open[0].explain()
	})
	for _, a := range open {
		done(a.batch)
	}
	return errors.Join(refusal, err)
}

func (a *attempt) explain() error {
	var remedy string
	switch {
	case errors.Is(a.err, kerr.MessageTooLarge), errors.Is(a.err, kerr.RecordListTooLarge):
		remedy = fmt.Sprintf("; the batch's largest record has the key %.200q; raise the topic's %s to at least %d, or allow DescribeConfigs so that batches are cut to fit",
			a.largestKey(), maxBytesSetting, len(a.data))
	case errors.Is(a.err, kerr.InvalidRecord):
		remedy = "; if the topic is compacted, set its cleanup.policy to delete, since a TRUNCATE and the rows of a keyless table have no key"
	case errors.Is(a.err, kerr.TopicAuthorizationFailed):
		remedy = "; allow Write on the topic"
	}
	return fmt.Errorf("write to topic %s, partition %d: %w%s", a.partition.topic, a.partition.index, a.err, remedy)
}

// largestKey reads a sealed batch back.
func (b *batch) largestKey() (key []byte) {
	answer := kmsg.FetchResponseTopicPartition{RecordBatches: b.data}
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &answer, kgo.DefaultDecompressor(), nil)
	largest := 0
	for _, record := range fetched.Records {
		if size := len(record.Key) + len(record.Value); size > largest {
			key, largest = record.Key, size
		}
	}
	return key
}

func (c *client) sendToLeaders(ctx context.Context, attempts []*attempt) {
	byLeader := make(map[int32][]*attempt)
	for _, a := range attempts {
		leader := a.partition.leader.Load()
		byLeader[leader] = append(byLeader[leader], a)
	}
	var requests sync.WaitGroup
	for leader, attempts := range byLeader {
		if len(byLeader) == 1 {
			c.send(ctx, leader, attempts)
		} else {
			requests.Go(func() { c.send(ctx, leader, attempts) })
		}
	}
	requests.Wait()
}

// send makes one request, and sets each attempt's outcome.
func (c *client) send(ctx context.Context, leader int32, attempts []*attempt) {
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = -1, brokerTimeoutMillis
	request.TransactionID = attempts[0].partition.transactionalID
	sent := make(map[address]*attempt, len(attempts))
	for i, a := range attempts {
		if i == 0 || attempts[i-1].partition.topic != a.partition.topic {
			request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: a.partition.topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: a.partition.index, Records: a.data})
		sent[a.partition.address] = a
		a.err = errNoAnswer
	}
	response, err := c.ask(ctx, leader, request)
	if err != nil {
		for _, a := range attempts {
			a.err = err
		}
		return
	}
	for _, topic := range response.(*kmsg.ProduceResponse).Topics {
		for _, answer := range topic.Partitions {
			if a := sent[address{topic.Topic, answer.Partition}]; a != nil {
				a.offset, a.err = answer.BaseOffset, answerError(answer.ErrorCode, answer.ErrorMessage)
			}
		}
	}
}
