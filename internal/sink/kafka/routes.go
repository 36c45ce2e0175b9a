package kafka

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const (
	maxTopicLength        = 249
	checkpointTopicPrefix = "__tailrace-checkpoints-"
	// topicLifetime is how soon new partitions and a changed size limit are noticed.
	topicLifetime = 5 * time.Minute
)

// topic is a topic as last described. It is never changed once shared.
type topic struct {
	name       string
	partitions []*partition
	sizeLimit
}

// partitionOf sends the rows of a keyless table to one partition, which keeps their order.
func (t *topic) partitionOf(key []byte) *partition {
	if key == nil || len(t.partitions) == 1 {
		return t.partitions[0]
	}
	return t.partitions[murmur2(key)&math.MaxInt32%uint32(len(t.partitions))]
}

func (t *topic) tooLarge(size int) error {
	if t.assumed {
		return fmt.Errorf("the record takes %d bytes, and topic %s is assumed to allow Kafka's default of %d; allow DescribeConfigs on it, and raise its %s if need be",
			size, t.name, t.maxBatchBytes, maxBytesSetting)
	}
	return fmt.Errorf("the record takes %d bytes and topic %s allows %d; raise the topic's %s", size, t.name, t.maxBatchBytes, maxBytesSetting)
}

// route is a topic's name, and what goes with it for as long as a table uses it.
type route struct {
	name       string
	tables     map[change.Name]struct{} // nil for a side topic
	partitions []*partition             // all that were ever seen, since their sequence numbers must go on
	topic      *topic
	expiry     time.Time
}

// routes knows each table's topic.
type routes struct {
	template   string
	partitions int32
	replicas   int16

	mu      sync.Mutex
	byTable map[change.Name]*route
	byTopic map[string]*route
	sides   []*route
	// retired is the latest producer under which a route was dropped, and its sequence numbers with it.
	retired *producerID
}

func newRoutes(settings config.Sink, prepared []change.Name) *routes {
	r := &routes{
		template: settings.Topic, partitions: int32(settings.Partitions), replicas: int16(settings.ReplicationFactor),
		byTable: map[change.Name]*route{}, byTopic: map[string]*route{},
	}
	// Tables that have been prepared keep their topics, whichever table asks first after a restart.
	for _, name := range prepared {
		_, _ = r.assign(name) // a refusal comes again when the table is written
	}
	return r
}

func preparedTables(stored []sink.Checkpoint) (names []change.Name) {
	for _, checkpoint := range stored {
		prepared := checkpoint.Phase == sink.Copying || checkpoint.Phase == sink.Copied || checkpoint.Phase == sink.Replicating
		if prepared && !checkpoint.Name.IsDatabase() {
			names = append(names, checkpoint.Name)
		}
	}
	return names
}

// topicOf returns a table's topic, and creates that if it is missing.
func (r *routes) topicOf(ctx context.Context, client *client, table change.Name) (*topic, error) {
	r.mu.Lock()
	route, err := r.assign(table)
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	described, err := r.describe(ctx, client, route, r.partitions)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", table, err)
	}
	return described, nil
}

// sideTopic returns a topic that belongs to no table. It is created with one partition, which keeps its order.
func (r *routes) sideTopic(ctx context.Context, client *client, name string) (*topic, error) {
	r.mu.Lock()
	route, err := r.assignSide(name)
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return r.describe(ctx, client, route, 1)
}

func (r *routes) assignSide(name string) (*route, error) {
	assigned := r.byTopic[name]
	if assigned == nil {
		assigned = &route{name: name}
		r.byTopic[name], r.sides = assigned, append(r.sides, assigned)
	}
	for table := range assigned.tables {
		return nil, sideTopicTaken(table, name)
	}
	return assigned, nil
}

func sideTopicTaken(table change.Name, name string) error {
	return fmt.Errorf("table %s would share topic %s with messages about the changefeed; change the sink's topic, or name under messages", table, name)
}

func (r *routes) describe(ctx context.Context, client *client, route *route, partitions int32) (*topic, error) {
	r.mu.Lock()
	known, fresh := route.topic, time.Now().Before(route.expiry)
	r.mu.Unlock()
	if fresh {
		return known, nil
	}
	facts, err := client.ensureTopic(ctx, topicSpec{name: route.name, partitions: partitions, replicas: r.replicas})
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for index, leader := range facts.leaders {
		if index == len(route.partitions) {
			added := &partition{address: address{route.name, int32(index)}, turn: newTurn()}
			if r.retired != nil {
				added.producer, added.doubtful = *r.retired, true
			}
			route.partitions = append(route.partitions, added)
		}
		route.partitions[index].leader.Store(leader)
	}
	route.topic = &topic{name: route.name, partitions: route.partitions[:len(facts.leaders)], sizeLimit: facts.sizeLimit}
	route.expiry = time.Now().Add(topicLifetime)
	return route.topic, nil
}

func (r *routes) assign(table change.Name) (*route, error) {
	if assigned := r.byTable[table]; assigned != nil {
		return assigned, nil
	}
	name := message.TopicName(r.template, table)
	if len(name) > maxTopicLength || name == "." || name == ".." || strings.HasPrefix(name, checkpointTopicPrefix) {
		return nil, fmt.Errorf("table %s: its topic %q is reserved or longer than %d characters; change the sink's topic", table, name, maxTopicLength)
	}
	assigned := r.byTopic[name]
	if assigned == nil {
		assigned = &route{name: name, tables: map[change.Name]struct{}{}}
		r.byTopic[name] = assigned
	}
	if assigned.tables == nil {
		return nil, sideTopicTaken(table, name)
	}
	if strings.Contains(r.template, "{table}") {
		for other := range assigned.tables {
			return nil, fmt.Errorf("tables %s and %s would share topic %s; change the sink's topic, or give one of them another changefeed", other, table, name)
		}
	}
	assigned.tables[table] = struct{}{}
	r.byTable[table] = assigned
	return assigned, nil
}

// expire has the tables' topics and the side topics described again, as they may have been mended or deleted.
func (r *routes) expire(tables []change.Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, table := range tables {
		if route := r.byTable[table]; route != nil {
			route.expiry = time.Time{}
		}
	}
	for _, route := range r.sides {
		route.expiry = time.Time{}
	}
}

// release frees the topics of tables that are gone. current is asked under the lock, so that retired never goes back.
func (r *routes) release(tables []change.Name, current func() producerID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, table := range tables {
		route := r.byTable[table]
		if route == nil {
			continue
		}
		delete(r.byTable, table)
		if delete(route.tables, table); len(route.tables) == 0 {
			delete(r.byTopic, route.name)
			r.retired = new(current())
		}
	}
}

// checkpointTopic adds a hash to a name that had to be altered, so that no two changefeeds share a topic.
// Kafka takes a dot for an underscore when it compares names.
func checkpointTopic(changefeed string) string {
	name := checkpointTopicPrefix + strings.ReplaceAll(message.LegalTopicName(changefeed), ".", "_")
	if name == checkpointTopicPrefix+changefeed && len(name) <= maxTopicLength {
		return name
	}
	hash := sha256.Sum256([]byte(changefeed))
	return fmt.Sprintf("%.200s-%x", name, hash[:8])
}
