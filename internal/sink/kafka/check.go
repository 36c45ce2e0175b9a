package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
)

// brokerCheckPatience keeps one broker that does not answer from using up the time of all checks.
const brokerCheckPatience = 3 * time.Second

// Problem is something that would stop a changefeed or some of its tables.
type Problem struct {
	Cause, Remedy string
	Command       string // a shell line that mends it, if there is one
	Warning       bool   // the changefeed can run all the same
}

// Check logs in, and looks at the topics and at the rights on them. It creates, writes and fences nothing.
// A table may have only its name.
func Check(ctx context.Context, changefeed *config.Changefeed, tables []*change.Table) []Problem {
	uri := changefeed.Sink.URI
	c, err := newClient(uri)
	if err != nil {
		return []Problem{{Cause: err.Error(), Remedy: "mend the sink's uri or tls"}}
	}
	defer c.Close()
	if _, err := c.clusterID(ctx); err != nil {
		return []Problem{{Cause: fmt.Sprintf("cannot connect to %s: %v", uri, err), Remedy: loginRemedy(err, uri)}}
	}
	k := &checker{client: c, changefeed: changefeed, checkpoints: checkpointTopic(changefeed.Name)}
	k.nameTopics(tables)
	reached := k.checkBrokers(ctx)
	if reached == nil {
		return k.problems
	}
	err = k.checkTopics(ctx)
	if err == nil && changefeed.Sink.Delivery == config.DeliveryExactlyOnce {
		err = k.checkTransactionalID(ctx, reached)
	}
	if err != nil {
		k.problems = append(k.problems, Problem{Cause: "the topics and rights could not all be checked: " + err.Error(), Remedy: "try again", Warning: true})
	}
	return k.problems
}

type checker struct {
	client      *client
	changefeed  *config.Changefeed
	checkpoints string // the topic
	specs       map[string]topicSpec
	keyless     map[string]bool // by topic
	problems    []Problem
}

// checkBrokers tries the addresses that the cluster gives out, and returns a broker that answers.
func (k *checker) checkBrokers(ctx context.Context) *kgo.Broker {
	ctx, cancel := context.WithTimeout(ctx, brokerCheckPatience)
	defer cancel()
	brokers := k.client.DiscoveredBrokers()
	errs := make([]error, len(brokers))
	var tries sync.WaitGroup
	for i, broker := range brokers {
		tries.Go(func() { _, errs[i] = broker.Request(ctx, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}) })
	}
	tries.Wait()
	reached := slices.Index(errs, nil)
	for _, err := range errs {
		if err != nil {
			mayRun := reached >= 0 || ctx.Err() != nil
			k.problems = append(k.problems, Problem{Cause: "a broker of the cluster does not answer: " + err.Error(), Remedy: advertisedRemedy, Warning: mayRun})
		}
	}
	if reached < 0 {
		return nil
	}
	return brokers[reached]
}

func (k *checker) nameTopics(tables []*change.Table) {
	settings := k.changefeed.Sink
	k.specs, k.keyless = map[string]topicSpec{k.checkpoints: checkpointSpec(k.changefeed.Name, settings)}, map[string]bool{}
	routes := newRoutes(settings, nil)
	for _, name := range settings.Messages.SideTopics() {
		_, _ = routes.assignSide(name) // no table has a topic yet
		k.specs[name] = topicSpec{name: name, partitions: 1, replicas: routes.replicas}
	}
	lookalikes := make(map[string]string)
	for _, table := range tables {
		if table.Name.IsDatabase() {
			continue
		}
		route, err := routes.assign(table.Name)
		if err != nil {
			cause, remedy, _ := strings.Cut(err.Error(), "; change")
			k.problems = append(k.problems, Problem{Cause: cause, Remedy: "change" + remedy})
			continue
		}
		folded := strings.ReplaceAll(route.name, ".", "_")
		if other, taken := lookalikes[folded]; taken && other != route.name {
			k.problems = append(k.problems, Problem{
				Cause:  fmt.Sprintf("topics %s and %s differ only in . and _, which Kafka refuses", other, route.name),
				Remedy: "change the sink's topic, such as to " + k.changefeed.Name + "-{schema}-{table}",
			})
			continue
		}
		lookalikes[folded] = route.name
		k.specs[route.name] = topicSpec{name: route.name, partitions: routes.partitions, replicas: routes.replicas}
		_, keyIsChosen := settings.Messages.KeyOf(table)
		k.keyless[route.name] = k.keyless[route.name] || len(table.Columns) > 0 && len(table.Key) == 0 && !keyIsChosen
	}
}

func (k *checker) checkTopics(ctx context.Context) error {
	request := kmsg.NewPtrMetadataRequest()
	request.IncludeTopicAuthorizedOperations = true
	for name := range k.specs {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, k.client)
	if err != nil {
		return err
	}
	var missing []topicSpec
	denied, toRead := make(map[kmsg.ACLOperation][]string), make(map[string]*topicFacts)
	for _, topic := range response.Topics {
		if topic.Topic == nil {
			return errNoAnswer
		}
		name, err := *topic.Topic, kerr.ErrorForCode(topic.ErrorCode)
		switch {
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			missing = append(missing, k.specs[name])
		case isForbidden(err):
			topic.AuthorizedOperations = 0
		case err == nil && (name == k.checkpoints || k.keyless[name]):
			toRead[name] = new(topicFacts)
		}
		for _, operation := range k.operationsOn(name) {
			const unreported = math.MinInt32
			if topic.AuthorizedOperations != unreported && topic.AuthorizedOperations&(1<<operation) == 0 {
				denied[operation] = append(denied[operation], name)
			}
		}
	}
	k.reportDenied(denied)
	return errors.Join(k.checkCreation(ctx, missing), k.checkPolicies(ctx, toRead))
}

var operationNames = map[kmsg.ACLOperation]string{
	kmsg.ACLOperationRead: "Read", kmsg.ACLOperationWrite: "Write", kmsg.ACLOperationDescribeConfigs: "DescribeConfigs",
}

// operationsOn leaves out Describe, which Write implies.
func (k *checker) operationsOn(topic string) []kmsg.ACLOperation {
	operations := []kmsg.ACLOperation{kmsg.ACLOperationWrite, kmsg.ACLOperationDescribeConfigs}
	if topic == k.checkpoints {
		operations = append(operations, kmsg.ACLOperationRead)
	}
	return operations
}

func (k *checker) reportDenied(denied map[kmsg.ACLOperation][]string) {
	for _, operation := range slices.Sorted(maps.Keys(denied)) {
		name := operationNames[operation]
		problem := Problem{
			Cause: fmt.Sprintf("%s is not allowed on %s", name, listTopics(denied[operation])), Remedy: "allow " + name,
			Command: k.allowOnTopics(name, denied[operation]), Warning: operation == kmsg.ACLOperationDescribeConfigs,
		}
		if problem.Warning {
			problem.Cause += ", so Kafka's default size limit is assumed"
		}
		k.problems = append(k.problems, problem)
	}
}

// checkCreation has the controller judge the creation of topics without carrying it out.
func (k *checker) checkCreation(ctx context.Context, missing []topicSpec) error {
	const partitionsAtOnce, usualDefault = 8000, 16 // a controller refuses more than 10,000 in one request
	perTopic := k.changefeed.Sink.Partitions
	if perTopic == 0 {
		perTopic = usualDefault
	}
	type refusal struct {
		err    error // the first
		topics []string
	}
	refusals := make(map[string]*refusal) // by remedy
	for some := range slices.Chunk(missing, max(partitionsAtOnce/perTopic, 1)) {
		request := createRequest(some...)
		request.ValidateOnly = true
		response, err := request.RequestWith(ctx, k.client)
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			err := answerError(topic.ErrorCode, topic.ErrorMessage)
			if err == nil || errors.Is(err, kerr.TopicAlreadyExists) || mayPass(err) {
				continue
			}
			remedy := k.specs[topic.Topic].remedy(err)
			if refusals[remedy] == nil {
				refusals[remedy] = &refusal{err: err}
			}
			refusals[remedy].topics = append(refusals[remedy].topics, topic.Topic)
		}
	}
	for _, remedy := range slices.Sorted(maps.Keys(refusals)) {
		refused := refusals[remedy]
		problem := Problem{Cause: fmt.Sprintf("the missing %s cannot be created: %v", listTopics(refused.topics), refused.err), Remedy: remedy}
		if isForbidden(refused.err) {
			problem.Command = k.allowOnTopics("Create", refused.topics)
		}
		k.problems = append(k.problems, problem)
	}
	return nil
}

func (k *checker) checkPolicies(ctx context.Context, topics map[string]*topicFacts) error {
	if len(topics) == 0 {
		return nil
	}
	if err := k.client.readSettings(ctx, topics); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		var cause, wanted string
		switch policy := topics[name].cleanupPolicy; {
		case name == k.checkpoints && policy != "" && policy != "compact":
			cause, wanted = "would let checkpoints expire", "compact"
		case k.keyless[name] && strings.Contains(policy, "compact"):
			cause, wanted = "refuses the records of a table without a key", "delete"
		default:
			continue
		}
		k.problems = append(k.problems, Problem{
			Cause:   fmt.Sprintf("topic %s has %s=%s, which %s", name, cleanupSetting, topics[name].cleanupPolicy, cause),
			Remedy:  "set it to " + wanted,
			Command: k.command("kafka-configs.sh", "--alter --entity-type topics --entity-name "+name+" --add-config "+cleanupSetting+"="+wanted),
		})
	}
	return nil
}

// checkTransactionalID asks to abort the transaction of a producer that cannot exist. A broker judges the right first.
// It is any broker, since the search for the coordinator may have the cluster create its topic of transactions.
func (k *checker) checkTransactionalID(ctx context.Context, broker *kgo.Broker) error {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID = newCoordinator(k.changefeed.Name, 0).id, math.MaxInt64
	response, err := broker.Request(ctx, request)
	if err != nil {
		return err
	}
	if prefix := transactionalIDPrefix(k.changefeed.Name); response.(*kmsg.EndTxnResponse).ErrorCode == kerr.TransactionalIDAuthorizationFailed.Code {
		k.problems = append(k.problems, Problem{
			Cause: "exactly-once needs Write on the transactional IDs that begin with " + prefix, Remedy: "allow Write",
			Command: k.allow("Write", "--resource-pattern-type prefixed --transactional-id "+prefix),
		})
	}
	return nil
}
