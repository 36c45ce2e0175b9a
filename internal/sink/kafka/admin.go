package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxBytesSetting = "max.message.bytes"
	cleanupSetting  = "cleanup.policy"
	// defaultMaxBatchBytes is Kafka's default for max.message.bytes.
	defaultMaxBatchBytes = 1<<20 + 12
)

// topicSpec is how to create a topic that is missing.
type topicSpec struct {
	name       string
	partitions int32 // 0 for the broker's default
	replicas   int16 // likewise
	settings   map[string]string
}

// sizeLimit is the most that a topic takes in one batch.
type sizeLimit struct {
	maxBatchBytes int
	assumed       bool // we may not read it
}

// topicFacts is what the cluster says of a topic.
type topicFacts struct {
	leaders []int32
	sizeLimit
	cleanupPolicy string // empty if we may not read it
}

// ensureTopic describes a topic, and first creates it if it is missing.
func (c *client) ensureTopic(ctx context.Context, spec topicSpec) (facts topicFacts, err error) {
	created := false
	err = c.retry(ctx, func() (err error) {
		facts.leaders, err = c.leaders(ctx, spec.name)
		if errors.Is(err, kerr.UnknownTopicOrPartition) && !created {
			if err := c.createTopic(ctx, spec); err != nil {
				return err
			}
			created = true
			facts.leaders, err = c.leaders(ctx, spec.name)
		}
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			return fmt.Errorf("%w; allow Describe and Write on the topic", err)
		}
		if err != nil {
			return err
		}
		return c.readSettings(ctx, map[string]*topicFacts{spec.name: &facts})
	})
	if err != nil {
		return topicFacts{}, fmt.Errorf("topic %s: %w", spec.name, err)
	}
	return facts, nil
}

// createRequest leaves to the broker what the specs leave open.
func createRequest(specs ...topicSpec) *kmsg.CreateTopicsRequest {
	const brokersDefault = -1
	request := kmsg.NewPtrCreateTopicsRequest()
	request.TimeoutMillis = brokerTimeoutMillis
	for _, spec := range specs {
		topic := kmsg.CreateTopicsRequestTopic{
			Topic: spec.name, NumPartitions: cmp.Or(spec.partitions, brokersDefault), ReplicationFactor: cmp.Or(spec.replicas, brokersDefault),
		}
		for name, value := range spec.settings {
			topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
		}
		request.Topics = append(request.Topics, topic)
	}
	return request
}

func (c *client) createTopic(ctx context.Context, spec topicSpec) error {
	response, err := createRequest(spec).RequestWith(ctx, c)
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 {
		return errNoAnswer
	}
	err = answerError(response.Topics[0].ErrorCode, response.Topics[0].ErrorMessage)
	switch {
	case err == nil, errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case isForbidden(err):
		return fmt.Errorf("it does not exist, and the cluster forbids us to create it; %s: %w", spec.remedy(err), err)
	}
	return fmt.Errorf("it does not exist, and cannot be created; %s: %w", spec.remedy(err), err)
}

func isForbidden(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed)
}

// remedy says what to do about a refusal to create the topic.
func (spec topicSpec) remedy(refusal error) string {
	yourself := "create it yourself"
	if policy := spec.settings[cleanupSetting]; policy != "" {
		yourself += fmt.Sprintf(" with %d partition and %s=%s", spec.partitions, cleanupSetting, policy)
	}
	switch {
	case isForbidden(refusal):
		return yourself + ", or allow Create"
	case errors.Is(refusal, kerr.InvalidReplicationFactor):
		return "set the sink's replication-factor to at most the number of brokers"
	case errors.Is(refusal, kerr.InvalidTopicException):
		return "change the sink's topic, since Kafka refuses a name that differs from another only in . and _"
	}
	return yourself + ", or change the sink's partitions or replication-factor"
}

// readSettings fills in each topic's limit and policy.
func (c *client) readSettings(ctx context.Context, topics map[string]*topicFacts) error {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for topic := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{maxBytesSetting, cleanupSetting},
		})
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	if len(response.Resources) != len(topics) {
		return errNoAnswer
	}
	for _, resource := range response.Resources {
		facts := topics[resource.ResourceName]
		if facts == nil {
			return errNoAnswer
		}
		if err := answerError(resource.ErrorCode, resource.ErrorMessage); err != nil && !isForbidden(err) {
			return err
		}
		facts.adopt(resource.Configs)
	}
	return nil
}

func (f *topicFacts) adopt(settings []kmsg.DescribeConfigsResponseResourceConfig) {
	f.sizeLimit = sizeLimit{maxBatchBytes: defaultMaxBatchBytes, assumed: true}
	for _, setting := range settings {
		switch {
		case setting.Value == nil:
		case setting.Name == cleanupSetting:
			f.cleanupPolicy = *setting.Value
		case setting.Name == maxBytesSetting:
			if limit, err := strconv.Atoi(*setting.Value); err == nil {
				f.sizeLimit = sizeLimit{maxBatchBytes: limit}
			}
		}
	}
}
