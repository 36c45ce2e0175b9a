package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// pageBytes bounds a fetch, apart from a single larger batch.
const pageBytes = 1 << 20

// page is consecutive records of a partition.
type page struct {
	records       []*kgo.Record
	next          int64
	highWatermark int64
}

// isolation says what a fetch returns. The values are the protocol's.
type isolation int8

const (
	allRecords       isolation = 0 // with those of open and aborted transactions, and the markers
	committedRecords isolation = 1 // up to the first transaction that is open
)

// fetch reads from an offset. It returns an empty page only at the high watermark, and not before end.
func (c *client) fetch(ctx context.Context, p *partition, seen isolation, offset, end int64) (result page, err error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.index, offset, pageBytes
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.IsolationLevel = pageBytes, int8(seen)
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}

	err = c.read(ctx, p, request, func(answer kmsg.Response) error {
		response := answer.(*kmsg.FetchResponse)
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			return err
		}
		if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return errNoAnswer
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: offset, Topic: p.topic, Partition: p.index, KeepControlRecords: seen == allRecords}
		if seen == committedRecords {
			options.IsolationLevel = kgo.ReadCommitted()
		}
		fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
		result = page{records: fetched.Records, next: next, highWatermark: fetched.HighWatermark}
		if fetched.Err == nil && next == offset && offset < max(end, fetched.HighWatermark) {
			return kerr.OffsetNotAvailable // a new leader's high watermark lags for a moment
		}
		return fetched.Err
	})
	return result, err
}

func (c *client) firstOffset(ctx context.Context, p *partition) (offset int64, err error) {
	const earliest = -2
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = p.index, earliest
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: p.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}

	err = c.read(ctx, p, request, func(answer kmsg.Response) error {
		topics := answer.(*kmsg.ListOffsetsResponse).Topics
		if len(topics) != 1 || len(topics[0].Partitions) != 1 {
			return errNoAnswer
		}
		offset = topics[0].Partitions[0].Offset
		return kerr.ErrorForCode(topics[0].Partitions[0].ErrorCode)
	})
	return offset, err
}

// read asks a partition's leader, wherever that moves, until accept takes its answer.
func (c *client) read(ctx context.Context, p *partition, request kmsg.Request, accept func(kmsg.Response) error) error {
	err := c.retry(ctx, func() error {
		response, err := c.ask(ctx, p.leader.Load(), request)
		if err == nil {
			err = accept(response)
		}
		if err != nil {
			c.findLeaders(ctx, p)
		}
		return err
	})
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return fmt.Errorf("read topic %s: %w; allow Read on the topic", p.topic, err)
	}
	if err != nil {
		return fmt.Errorf("read topic %s: %w", p.topic, err)
	}
	return nil
}
