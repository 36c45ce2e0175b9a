//go:build soak

package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// A partition with one replica goes down with its broker, in the middle of a transaction.
func TestLostPartitionHoldsUpNoOtherTable(t *testing.T) {
	ctx := t.Context()
	cluster, err := testenv.StartKafkaCluster(ctx)
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	feed, fragile, sturdy := exactlyOnce(newFeed(cluster[0].Addr, 1)), newTable("fragile"), newTable("sturdy")
	feed.Sink.URI.Hosts, feed.Sink.ReplicationFactor = cluster.Addrs(), 3
	admin := newReader(t, cluster[0].Addr)
	request := createRequest(topicSpec{name: feed.Name + ".db.fragile"})
	request.Topics[0].ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{3}}}
	response, err := request.RequestWith(ctx, admin)
	must(t, err)
	must(t, kerr.ErrorForCode(response.Topics[0].ErrorCode))

	s, _ := open(t, feed)
	deliver(t, s, fragile, "a")
	deliver(t, s, sturdy, "a")
	described, err := (&kmsg.MetadataRequest{}).RequestWith(ctx, admin)
	must(t, err)
	if !slices.ContainsFunc(described.Topics, func(topic kmsg.MetadataResponseTopic) bool {
		return *topic.Topic == feed.Name+".db.sturdy" && len(topic.Partitions[0].Replicas) == 3
	}) {
		t.Errorf("the topic lacks its 3 replicas: %+v", described.Topics)
	}

	cut := begin(t, s, insert(fragile, 1, "lost"))
	cluster[2].Kill()
	if err := cut.Write(ctx, batchOf(insert(fragile, 1, "refused"))); err == nil || !s.Passing(err) {
		t.Fatalf("got %v, want a fault that passes", err)
	}
	cut.Abort()
	recovered := make(chan error, 1)
	go func() {
		_, err := s.Recover(ctx, []change.Name{fragile.Name})
		recovered <- err
	}()
	deliver(t, s, sturdy, "b")
	deliver(t, s, sturdy, "c")
	wantValues(t, feed, sturdy, "a b c")

	must(t, cluster[2].Start(ctx))
	if err := <-recovered; !errors.Is(err, errBusy) && !errors.Is(err, kerr.ConcurrentTransactions) {
		must(t, err)
	}
	wantRecovered(t, s, fragile, "fragile=a")
	deliver(t, s, fragile, "b")
	wantValues(t, feed, fragile, "a b")
}

func TestCompactionKeepsCommittedCheckpoints(t *testing.T) {
	feed, idle, busy := exactlyOnce(newFeed(broker.Addr, 1)), newTable("idle"), newTable("busy")
	topic := checkpointTopic(feed.Name)
	createTopic(t, broker.Addr, topic, 1, map[string]string{
		cleanupSetting: "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0",
	})
	s, _ := open(t, feed)
	deliver(t, s, idle, "kept")
	aborted := begin(t, s, insert(idle, 1, "aborted"))
	leaveOpen(t, s, aborted, checkpointAt(idle, "aborted"))
	aborted.Abort()
	wantRecovered(t, s, idle, "idle=kept")

	// The cleaner removes markers only in its second pass.
	commits := 0
	for passes, last := 0, 0; passes < 3; time.Sleep(200 * time.Millisecond) {
		commits++
		deliver(t, s, busy, strconv.Itoa(commits))
		left := len(consume(t, broker.Addr, topic, 1))
		if left < last {
			passes++
		}
		last = left
	}
	_, stored := open(t, feed)
	wantPositions(t, stored.Checkpoints, fmt.Sprintf("busy=%d idle=kept", commits))
}
