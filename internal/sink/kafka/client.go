package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

const (
	// brokerTimeoutMillis is how long a broker may wait for its replicas or its controller.
	brokerTimeoutMillis = 10_000
	// defaultPatience outlasts a leader election, and still lets a lasting failure be seen soon.
	defaultPatience = 30 * time.Second
)

// client makes requests. It retries what may pass, for as long as its patience lasts.
type client struct {
	*kgo.Client
	patience time.Duration
}

func newClient(uri config.URI, options ...kgo.Opt) (*client, error) {
	security, err := securityOptions(uri)
	if err != nil {
		return nil, err
	}
	versions := kversion.Stable()
	// Later versions name topics by an ID, which would not follow a topic that is created anew.
	versions.SetMaxKeyVersion(int16(kmsg.Fetch), 12)
	// Later versions announce the second protocol of transactions, which brokers before 4.0 lack.
	versions.SetMaxKeyVersion(int16(kmsg.Produce), 11)
	versions.SetMaxKeyVersion(int16(kmsg.InitProducerID), 4)
	versions.SetMaxKeyVersion(int16(kmsg.AddPartitionsToTxn), 3)
	versions.SetMaxKeyVersion(int16(kmsg.EndTxn), 4)
	inner, err := kgo.NewClient(append(slices.Concat(security, options),
		kgo.SeedBrokers(uri.Hosts...),
		kgo.ClientID("tailrace"),
		kgo.MaxVersions(versions),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.RequestRetries(len(uri.Hosts)),
		kgo.DisableClientMetrics(),
	)...)
	if err != nil {
		return nil, fmt.Errorf("set up the Kafka client: %w", err)
	}
	return &client{Client: inner, patience: defaultPatience}, nil
}

// mayPass reports whether a request that failed is worth repeating. What is not a broker's answer is
// taken for a failure of the network.
func mayPass(err error) bool {
	if answer, ok := errors.AsType[*kerr.Error](err); ok {
		return answer.Retriable || answer.Code == kerr.ConcurrentTransactions.Code
	}
	return !errors.Is(err, errBusy)
}

// retry repeats attempt, with growing pauses, while it fails in a way that may pass.
func (c *client) retry(ctx context.Context, attempt func() error) error {
	deadline := time.Now().Add(c.patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := attempt()
		if err == nil || !mayPass(err) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w, after: %w", ctx.Err(), err)
		}
	}
}

// answerError joins a broker's error code and its explanation.
func answerError(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err != nil && message != nil && *message != "" {
		return fmt.Errorf("%w (%s)", err, *message)
	}
	return err
}

var errNoAnswer = errors.New("the broker's answer leaves out what was asked")

// clusterID does not retry, so that a wrong address or login is reported at once.
func (c *client) clusterID(ctx context.Context) (string, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	response, err := request.RequestWith(ctx, c)
	if err != nil || response.ClusterID == nil {
		return "", err
	}
	return *response.ClusterID, nil
}

func (c *client) newProducer(ctx context.Context) (producer producerID, err error) {
	err = c.retry(ctx, func() error {
		response, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, c)
		if err != nil {
			return err
		}
		producer = producerID{response.ProducerID, response.ProducerEpoch}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	if err != nil {
		return producerID{}, fmt.Errorf("get a producer ID: %w", err)
	}
	return producer, nil
}

// leaders returns the broker that leads each partition of a topic, or -1 where none does.
func (c *client) leaders(ctx context.Context, topic string) ([]int32, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 {
		return nil, errNoAnswer
	}
	if err := kerr.ErrorForCode(response.Topics[0].ErrorCode); err != nil {
		return nil, err
	}
	leaders := make([]int32, len(response.Topics[0].Partitions))
	if len(leaders) == 0 {
		return nil, kerr.LeaderNotAvailable
	}
	for _, partition := range response.Topics[0].Partitions {
		if partition.Partition < 0 || int(partition.Partition) >= len(leaders) {
			return nil, errNoAnswer
		}
		leaders[partition.Partition] = partition.Leader
	}
	return leaders, nil
}

// findLeaders brings the partitions' leaders up to date. Where it cannot, the next request fails and says why.
func (c *client) findLeaders(ctx context.Context, partitions ...*partition) {
	known := make(map[string][]int32)
	for _, p := range partitions {
		leaders, asked := known[p.topic]
		if !asked {
			leaders, _ = c.leaders(ctx, p.topic)
			known[p.topic] = leaders
		}
		if int(p.index) < len(leaders) {
			p.leader.Store(leaders[p.index])
		}
	}
}

func (c *client) ask(ctx context.Context, leader int32, request kmsg.Request) (kmsg.Response, error) {
	if leader < 0 {
		return nil, kerr.LeaderNotAvailable
	}
	response, err := c.Broker(int(leader)).Request(ctx, request)
	if isDialError(err) {
		return nil, fmt.Errorf("broker %d: %w; %s", leader, err, advertisedRemedy)
	}
	return response, err
}
