package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const noBroker = -1

// errBusy reports that a transactional ID's last transaction still waits for one of its partitions.
var errBusy = errors.New("an earlier transaction cannot end, since one of its partitions is not available")

// coordinator makes the requests of one transactional ID. They go straight to the broker, since a repeat that
// the client made by itself would go unseen.
type coordinator struct {
	id     string
	broker int32 // or noBroker
}

func newCoordinator(changefeed string, slot int) coordinator {
	return coordinator{id: fmt.Sprint(transactionalIDPrefix(changefeed), slot), broker: noBroker}
}

func transactionalIDPrefix(changefeed string) string { return "tailrace-" + changefeed + "-" }

func (o *coordinator) find(ctx context.Context, c *client) error {
	const ofTransaction = 1
	request := kmsg.NewPtrFindCoordinatorRequest()
	request.CoordinatorType, request.CoordinatorKeys = ofTransaction, []string{o.id}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	if len(response.Coordinators) != 1 {
		return errNoAnswer
	}
	found := response.Coordinators[0]
	if err = kerr.ErrorForCode(found.ErrorCode); err == nil {
		o.broker = found.NodeID
	}
	return err
}

// ask repeats a request until accept takes its answer, and returns how often it tried. It waits only so long for
// the ID's last transaction to end.
func (o *coordinator) ask(ctx context.Context, c *client, wait time.Duration, request kmsg.Request, accept func(kmsg.Response) error) (tries int, err error) {
	deadline := time.Now().Add(wait)
	err = c.retry(ctx, func() error {
		if o.broker == noBroker {
			if err := o.find(ctx, c); err != nil {
				return err
			}
		}
		tries++
		response, err := c.ask(ctx, o.broker, request)
		if err == nil {
			err = accept(response)
		}
		switch busy := errors.Is(err, kerr.ConcurrentTransactions); {
		case busy && time.Now().After(deadline):
			return errBusy
		case err != nil && !busy:
			o.broker = noBroker
		}
		return err
	})
	var remedy string
	switch {
	case err == nil:
		return tries, nil
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		remedy = "; allow Write on the transactional IDs that differ from it only in the last number"
	case errors.Is(err, kerr.InvalidTransactionTimeout):
		remedy = "; lower the sink's transaction-timeout, or raise the brokers' transaction.max.timeout.ms"
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		remedy = "; check that there are as many brokers as transaction.state.log.replication.factor asks for"
	}
	return tries, fmt.Errorf("transactional ID %s: %w%s", o.id, err, remedy)
}

// fence takes the ID with a higher epoch. When it succeeds, the ID's last transaction has ended, aborted unless its
// commit had begun, and each of its partitions holds the marker that says which.
func (o *coordinator) fence(ctx context.Context, c *client, wait, timeout time.Duration) (producer producerID, err error) {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &o.id, int32(timeout.Milliseconds())
	_, err = o.ask(ctx, c, wait, request, func(answer kmsg.Response) error {
		response := answer.(*kmsg.InitProducerIDResponse)
		producer = producerID{response.ProducerID, response.ProducerEpoch}
		if errors.Is(kerr.ErrorForCode(response.ErrorCode), kerr.ProducerFenced) {
			return kerr.ConcurrentTransactions // the broker's own abort met another
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	return producer, err
}

// add makes partitions part of the ID's transaction, and opens one if there is none.
func (o *coordinator) add(ctx context.Context, c *client, wait time.Duration, producer producerID, partitions []*partition) error {
	request := kmsg.NewPtrAddPartitionsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = o.id, producer.ID, producer.Epoch
	indexes := make(map[string][]int32)
	for _, p := range partitions {
		indexes[p.topic] = append(indexes[p.topic], p.index)
	}
	for topic, wanted := range indexes {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: wanted})
	}
	_, err := o.ask(ctx, c, wait, request, func(answer kmsg.Response) error {
		added := 0
		for _, topic := range answer.(*kmsg.AddPartitionsToTxnResponse).Topics {
			for _, p := range topic.Partitions {
				switch err := kerr.ErrorForCode(p.ErrorCode); {
				case err == nil:
					added++
				case errors.Is(err, kerr.TopicAuthorizationFailed):
					return fmt.Errorf("topic %s: %w; allow Write on the topic", topic.Topic, err)
				case errors.Is(err, kerr.UnknownTopicOrPartition):
					return fmt.Errorf("topic %s: %w", topic.Topic, err)
				case !errors.Is(err, kerr.OperationNotAttempted): // which only says that another was refused
					return err
				}
			}
		}
		if added != len(partitions) {
			return errNoAnswer
		}
		return nil
	})
	return err
}

// end commits or aborts. If it took more than one try, an earlier one may still be on its way.
func (o *coordinator) end(ctx context.Context, c *client, producer producerID, commit bool) (tries int, err error) {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Commit = o.id, producer.ID, producer.Epoch, commit
	return o.ask(ctx, c, c.patience, request, func(answer kmsg.Response) error {
		return kerr.ErrorForCode(answer.(*kmsg.EndTxnResponse).ErrorCode)
	})
}
