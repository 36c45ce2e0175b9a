package testenv

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"
)

// Kafka is a throw-away broker, as a rule the only one of its cluster. It does not create topics by itself.
type Kafka struct {
	// Addr is the broker's host:port.
	Addr string
	// Real is true for Apache Kafka, and false for the embedded kfake broker.
	Real bool

	scratch *scratch

	mu      sync.Mutex
	broker  broker
	running bool
}

// broker is a Kafka implementation. stop and kill are called only after a successful start.
type broker interface {
	start(ctx context.Context) error
	stop() error
	kill()
}

// StartKafka starts Apache Kafka. Without Java it says so and starts the
// embedded kfake broker, except under CI=true, where that is an error. ctx
// limits only the start; Close ends the broker.
func StartKafka(ctx context.Context) (*Kafka, error) {
	java, err := findJava(ctx)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && os.Getenv("CI") == "true":
		return nil, fmt.Errorf("CI=true requires Apache Kafka: %w", err)
	case err != nil:
		notify("using the embedded kfake broker in place of Apache Kafka: %v", err)
	}
	return startLoneNode(ctx, java)
}

// StartApacheKafka is for work in which kfake cannot stand in. If the machine has no Java, it installs one.
func StartApacheKafka(ctx context.Context) (*Kafka, error) {
	java, err := Java(ctx)
	if err != nil {
		return nil, err
	}
	return startLoneNode(ctx, java)
}

func startLoneNode(ctx context.Context, java string) (*Kafka, error) {
	nodes, err := newKafkaNodes(1)
	if err != nil {
		return nil, err
	}
	return startNode(ctx, java, nodes[0])
}

// startNode starts kfake if java is empty.
func startNode(ctx context.Context, java string, node kafkaNode) (_ *Kafka, err error) {
	k := &Kafka{Addr: node.addr, Real: java != ""}
	if k.scratch, err = newScratch(); err != nil {
		return nil, err
	}
	if k.Real {
		k.broker, err = newApacheBroker(ctx, java, node, k.scratch)
	} else {
		k.broker = &fakeBroker{port: int(netip.MustParseAddrPort(k.Addr).Port()), dataDir: k.scratch.path("data")}
	}
	if err == nil {
		err = k.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, k.Close())
	}
	return k, nil
}

// Start starts a stopped broker again, with the same address and data.
func (k *Kafka) Start(ctx context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.running {
		return errors.New("the broker is already started")
	}
	err := k.broker.start(ctx)
	k.running = err == nil
	return err
}

// Stop shuts the broker down cleanly and keeps its data.
func (k *Kafka) Stop() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !k.running {
		return nil
	}
	k.running = false
	return k.broker.stop()
}

// Kill ends the broker at once and keeps its data.
func (k *Kafka) Kill() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.running {
		k.running = false
		k.broker.kill()
	}
}

// Close ends the broker and deletes its data.
func (k *Kafka) Close() error {
	k.Kill()
	return k.scratch.remove()
}
