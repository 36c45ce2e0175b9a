package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

const (
	offsetPollInterval = 50 * time.Millisecond
	// Connect outlives a failed connector, so only silence shows the failure.
	stallTimeout = 90 * time.Second
	// warmUpShare of the records go by before Debezium's clock starts. That leaves
	// out the JVM's start, and the first of its compiling.
	warmUpShare = 0.2
)

// connectJVMFlags are the heap and collector of Kafka's connect-standalone.sh.
var connectJVMFlags = []string{
	"-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35",
	"-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
}

// connectorProperties raise the batch and the queue to four times their defaults,
// and turn off the records and headers that the measured changefeeds do not send.
var connectorProperties = testenv.Properties{
	"include.schema.changes": "false", "extended.headers.enabled": "false",
	"max.batch.size": "8192", "max.queue.size": "32768", "poll.interval.ms": "20",
	"snapshot.max.threads": strconv.Itoa(runtime.NumCPU()),
}

// debezium is one of Debezium's connectors in a standalone Kafka Connect. Unless it
// has stored a position, it starts with a snapshot.
type debezium struct {
	stage   *stage
	prefix  string
	schemas bool
	// postgres is read in place of the stage's source, if it is set.
	postgres *testenv.Postgres
}

func (s *stage) newDebezium(ctx context.Context, prefix string, schemas bool) (*debezium, error) {
	classpath, err := testenv.DebeziumClasspath(ctx)
	if err != nil {
		return nil, err
	}
	s.note(fmt.Sprintf("Debezium %s in Kafka Connect %s", jarVersion(classpath, "debezium-connector-mysql"), jarVersion(classpath, "connect-runtime")))
	return &debezium{stage: s, prefix: prefix, schemas: schemas}, nil
}

// storePosition makes the next run start from the source's present position.
func (d *debezium) storePosition(ctx context.Context) error {
	// Connect stores a position only with a record, and heartbeats are the only ones here.
	heartbeats := "__debezium-heartbeat." + d.prefix
	if err := d.stage.broker.createTopics(ctx, heartbeats); err != nil {
		return err
	}
	_, _, err := d.runUntil(ctx, testenv.Properties{"snapshot.mode": "no_data", "heartbeat.interval.ms": "100"}, []string{heartbeats}, 1)
	return err
}

// deliver runs until the topics hold want, and returns what that took after the warm-up.
func (d *debezium) deliver(ctx context.Context, topics []string, want tally) (usage, error) {
	samples, peak, err := d.runUntil(ctx, testenv.Properties{"snapshot.mode": "initial"}, topics, want.records())
	if err != nil {
		return usage{}, err
	}
	u, err := afterWarmUp(samples, want)
	u.peak = peak
	return u, err
}

// progress is how far a run had come at one time.
type progress struct {
	at             time.Time
	records        int
	cpu, brokerCPU time.Duration
}

func afterWarmUp(samples []progress, want tally) (usage, error) {
	last := samples[len(samples)-1]
	for i := len(samples) - 2; i >= 0; i-- {
		if first := samples[i]; float64(first.records) <= warmUpShare*float64(last.records) {
			return usage{
				rows:      (last.records - first.records) * want.total() / want.records(),
				elapsed:   last.at.Sub(first.at),
				cpu:       last.cpu - first.cpu,
				serverCPU: last.brokerCPU - first.brokerCPU,
			}, nil
		}
	}
	return usage{}, errors.New("the topics held records before the run")
}

func (d *debezium) runUntil(ctx context.Context, settings testenv.Properties, topics []string, records int) (samples []progress, peak int64, err error) {
	c, err := d.start(ctx, settings)
	if err != nil {
		return nil, 0, err
	}
	if samples, err = d.watch(ctx, c, topics, records); err == nil {
		peak, err = peakMemory(c.PID())
	}
	if err != nil {
		return nil, 0, c.abort(err)
	}
	// Connect stores its position as it stops. Its exit status only reports the signal.
	if err := c.Stop(); errors.Is(err, context.DeadlineExceeded) {
		return nil, 0, c.abort(errors.New("did not stop"))
	}
	return samples, peak, nil
}

func (d *debezium) watch(ctx context.Context, c *child, topics []string, records int) ([]progress, error) {
	var samples []progress
	for lastGain := (progress{at: time.Now()}); lastGain.records < records; {
		select {
		case <-c.Exited():
			return nil, errors.New("ended by itself")
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(offsetPollInterval):
		}
		count, countErr := d.stage.broker.countRecords(ctx, topics...)
		cpu, cpuErr := cpuTime(c.PID())
		brokerCPU, brokerErr := cpuTime(d.stage.broker.pid)
		if err := errors.Join(countErr, cpuErr, brokerErr); err != nil {
			return nil, err
		}
		now := progress{time.Now(), count, cpu, brokerCPU}
		samples = append(samples, now)
		if now.records > lastGain.records {
			lastGain = now
		} else if now.at.Sub(lastGain.at) > stallTimeout {
			return nil, fmt.Errorf("stalled at %d records of %d", count, records)
		}
	}
	return samples, nil
}

func (d *debezium) start(ctx context.Context, settings testenv.Properties) (*child, error) {
	schemas := strconv.FormatBool(d.schemas)
	connect := testenv.Connect{Broker: d.stage.broker.Addr, Dir: d.stage.path(d.prefix + "-connect"), JVMFlags: connectJVMFlags, Worker: testenv.Properties{
		"key.converter.schemas.enable": schemas, "value.converter.schemas.enable": schemas,
		"producer.batch.size": "524288", "producer.linger.ms": "20",
	}}
	connector := connect.Debezium(d.prefix, d.stage.source, 1).With(testenv.Properties{"database.include.list": database})
	if d.postgres != nil {
		connector = connect.DebeziumPostgres(d.prefix, d.postgres, "postgres", "peer").With(testenv.Properties{"schema.include.list": database})
	}
	cmd, _, err := connect.Command(ctx, connector.With(connectorProperties).With(settings))
	if err != nil {
		return nil, err
	}
	return startChild(cmd)
}
