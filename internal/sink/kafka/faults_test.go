package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// lossyNetwork loses the answers to the next requests of one kind, after the broker has carried them out.
type lossyNetwork struct {
	key    kmsg.Key // Produce by default
	unsent bool     // it loses the requests themselves
	toLose atomic.Int32
}

func (n *lossyNetwork) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return &lossyConn{Conn: conn, network: n}, nil
}

type lossyConn struct {
	net.Conn
	network *lossyNetwork
	doomed  atomic.Bool
}

func (c *lossyConn) Write(request []byte) (int, error) {
	if kmsg.Key(binary.BigEndian.Uint16(request[4:])) == c.network.key && c.network.toLose.Add(-1) >= 0 {
		if c.network.unsent {
			return len(request), c.Close()
		}
		c.doomed.Store(true)
	}
	return c.Conn.Write(request)
}

func (c *lossyConn) Read(answer []byte) (int, error) {
	n, err := c.Conn.Read(answer)
	if c.doomed.Load() {
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

func TestLostAnswersRepeatNothing(t *testing.T) {
	var network lossyNetwork
	ctx, feed, table := t.Context(), newFeed(broker.Addr, 1), newTable("t")
	network.toLose.Store(1)
	s, _ := open(t, feed, withClient(defaultPatience, kgo.Dialer(network.dial)))
	for _, v := range []string{"a", "b", "c"} {
		network.toLose.Store(2)
		must(t, write(ctx, s, insert(table, 1, v)))
		network.toLose.Store(2)
		must(t, commit(ctx, s, checkpointAt(table, v)))
	}
	if got := values(t, broker.Addr, feed.Name+".db.t"); got != "a b c" || network.toLose.Load() >= 0 {
		t.Errorf("got %q, with %d answers yet to lose", got, network.toLose.Load())
	}
}

func TestUnknownOutcomesAreSettled(t *testing.T) {
	var network lossyNetwork
	ctx, feed, table := t.Context(), newFeed(broker.Addr, 1), newTable("t")
	s, _ := open(t, feed, withClient(2*time.Second, kgo.Dialer(network.dial)))
	must(t, write(ctx, s, insert(table, 1, "a")))
	recoverTo := func(want string) {
		network.toLose.Store(0)
		checkpoints, err := s.Recover(ctx, []change.Name{table.Name})
		must(t, err)
		wantPositions(t, checkpoints, want)
	}

	network.toLose.Store(1000)
	wantError(t, write(ctx, s, insert(table, 1, "b")), "write to topic "+feed.Name+".db.t")
	recoverTo("")
	// Under the old epoch, this batch would be taken for a repeat of the last one, and dropped.
	must(t, write(ctx, s, insert(table, 1, "c")))
	if got := values(t, broker.Addr, feed.Name+".db.t"); got != "a b c" {
		t.Errorf("got %q", got)
	}

	network.toLose.Store(1000)
	wantError(t, commit(ctx, s, checkpointAt(table, "p1")), "write to topic "+checkpointTopic(feed.Name))
	recoverTo("t=p1")
	must(t, commit(ctx, s, checkpointAt(table, "p2")))
	_, stored := open(t, feed)
	wantPositions(t, stored.Checkpoints, "t=p2")
}

func startFake(t *testing.T) (*kfake.Cluster, string) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3))
	must(t, err)
	t.Cleanup(cluster.Close)
	return cluster, cluster.ListenAddrs()[0]
}

func TestLeaderChanges(t *testing.T) { inBothModes(t, testLeaderChanges) }

func testLeaderChanges(t *testing.T, mode func(*config.Changefeed) *config.Changefeed) {
	const rounds, keys, partitions = 10, 50, 6
	cluster, addr := startFake(t)
	feed, table := mode(newFeed(addr, partitions)), newTable("t")
	s, _ := open(t, feed)
	for round := range rounds {
		var rows []change.Row
		for key := range keys {
			rows = append(rows, insert(table, key, strconv.Itoa(round)))
		}
		w := begin(t, s, rows...)
		cluster.ShufflePartitionLeaders()
		must(t, commitAt(t, w, table, strconv.Itoa(round)))
	}
	got := make(map[int]string)
	for _, record := range consume(t, addr, feed.Name+".db.t", partitions) {
		row := parse(t, record).After
		got[row.ID] += row.V
	}
	for key := range keys {
		if got[key] != "0123456789" {
			t.Errorf("key %d has versions %s", key, got[key])
		}
	}
	cluster.Compact()
	_, stored := open(t, feed)
	wantPositions(t, stored.Checkpoints, "t=9")
}

func TestFailingTopicHoldsUpNoOther(t *testing.T) {
	cluster, addr := startFake(t)
	feed, good, bad := newFeed(addr, 1), newTable("good"), newTable("bad")
	s, _ := open(t, feed)
	var mended atomic.Bool
	refused := make(chan struct{}, 100)
	cluster.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		request := r.(*kmsg.ProduceRequest)
		if topic := request.Topics[0].Topic; mended.Load() || !strings.HasSuffix(topic, ".bad") {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		answer := kmsg.NewProduceResponseTopicPartition()
		answer.ErrorCode = kerr.NotEnoughReplicas.Code
		response.Topics = []kmsg.ProduceResponseTopic{{Topic: request.Topics[0].Topic, Partitions: []kmsg.ProduceResponseTopicPartition{answer}}}
		refused <- struct{}{}
		return response, nil, true
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stuck := make(chan error, 1)
	go func() { stuck <- write(ctx, s, insert(bad, 1, "refused")) }()
	<-refused
	<-refused
	must(t, write(t.Context(), s, insert(good, 1, "a")))
	must(t, commit(t.Context(), s, checkpointAt(good, "p1")))
	cancel()
	if err := <-stuck; !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a cancellation", err)
	}

	wantRecovered(t, s, bad, "")
	brief, stop := context.WithTimeout(t.Context(), defaultPatience-time.Second)
	defer stop()
	if err := write(brief, s, insert(bad, 1, "refused")); !s.Passing(err) || brief.Err() != nil {
		t.Fatalf("got %v, want the table to give up its lane early", err)
	}

	mended.Store(true)
	wantRecovered(t, s, bad, "")
	must(t, write(t.Context(), s, insert(bad, 1, "c")))
	if s.probation.holds(bad.Name) {
		t.Error("the table is still on probation")
	}
	must(t, write(t.Context(), s, insert(good, 1, "b")))
	if got := values(t, addr, feed.Name+".db.good") + " " + values(t, addr, feed.Name+".db.bad"); got != "a b c" {
		t.Errorf("got %q", got)
	}
}

func TestDeletedCheckpointTopicRewinds(t *testing.T) {
	cluster, addr := startFake(t)
	feed, table := newFeed(addr, 1), newTable("t")
	s, _ := open(t, feed, withClient(time.Second))
	must(t, commit(t.Context(), s, checkpointAt(table, "p1")))
	must(t, cluster.DeleteTopic(checkpointTopic(feed.Name)))
	if err := commit(t.Context(), s, checkpointAt(table, "p2")); !errors.Is(err, sink.ErrRewound) {
		t.Fatalf("got %v, want ErrRewound", err)
	}
	stored, err := s.Load(t.Context())
	must(t, err)
	wantPositions(t, stored.Checkpoints, "")
}

func TestUnreachableAdvertisedAddress(t *testing.T) {
	cluster, addr := startFake(t)
	port, err := testenv.FreePort()
	must(t, err)
	cluster.ControlKey(int16(kmsg.Metadata), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := r.ResponseKind().(*kmsg.MetadataResponse)
		response.Brokers = []kmsg.MetadataResponseBroker{{Host: "127.0.0.1", Port: int32(port)}}
		return response, nil, true
	})
	wantProblems(t, newFeed(addr, 1), nil, fmt.Sprintf("127.0.0.1:%d … advertised.listeners … Warning:false", port))
}
