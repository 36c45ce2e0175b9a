// Package kafka delivers a changefeed to Kafka topics, at least or exactly once, and keeps its checkpoints in a
// compacted topic.
//
// Record batches, sequence numbers and transactions are made here; franz-go only carries the requests. Invariants:
//  1. A partition has one batch in flight from each producer. A retry repeats its bytes, so the broker stores it once.
//  2. After a batch has been given up, the partition's next one has a higher producer epoch, and from then
//     on the broker refuses the old one. So an old request never lands after a newer one.
//  3. An epoch is recorded in the checkpoint topic before it is used elsewhere, and Load goes on from the
//     last one, under the same producer ID. So the same holds across processes.
//  4. Write returns once all replicas have its records, so a checkpoint never runs ahead of its rows.
//
// Under exactly-once, a writer that has records puts them and its checkpoints in a transaction, under a
// transactional ID that it borrows: a slot. All else is written as above.
//  5. A slot's epoch is used only after a claim that counts the slot, and was written after the epoch was taken.
//     Load claims, and then fences all the slots counted. So no transaction of an earlier process commits after Load.
//  6. A transaction that did not surely commit keeps its slot, and its tables wait, until it has been fenced and its
//     outcome read. No other table waits for it.
//  7. An epoch under which a commit or an abort may still be on its way holds no further transaction.
//
// The checkpoint topic holds the entries of package checkpointset, plain or in transactions, and the claims:
//
//	owner   {"version":1,"token":…,"cluster":…,"producer":{"id":…,"epoch":…},"transactional_ids":…}
//
// Lock order: a lane, then data partitions by topic and index or a failed transaction, then the checkpoint log.
package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/boundedpool"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/formats"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/sink"
	naming "github.com/tailrace-cdc/tailrace/internal/sink/routes"
)

type kafkaSink struct {
	changefeed string
	settings   config.Sink
	naming     naming.Routes // topics go by its names, and checkpoints by the source's
	log        *zap.Logger
	format     message.Format
	lanes      *boundedpool.Pool[lane]
	compressor compressor
	cascades   cascadeWatch
	probation  probation
	connect    func() (*client, error)

	// Load sets these.
	checkpoints    *checkpointLog
	routes         *routes
	slots          *slots // nil under at-least-once
	stopHeartbeats func() // nil if there are none
}

// New returns the sink of a changefeed with a kafka: URI. It connects to nothing before Load.
func New(changefeed *config.Changefeed, log *zap.Logger) (sink.Sink, error) {
	settings := changefeed.Sink
	if settings.URI.Scheme != config.SchemeKafka || len(settings.URI.Hosts) == 0 {
		return nil, fmt.Errorf("%s names no Kafka broker", settings.URI)
	}
	compressor, err := newCompressor(settings.Compression)
	if err != nil {
		return nil, err
	}
	return &kafkaSink{
		changefeed: changefeed.Name,
		settings:   settings,
		naming:     naming.Of(changefeed),
		log:        log,
		format:     formats.New(changefeed),
		lanes:      boundedpool.New[lane](maxLanes),
		compressor: compressor,
		cascades:   cascadeWatch{log: log},
		connect:    func() (*client, error) { return newClient(settings.URI) },
	}, nil
}

func (s *kafkaSink) RunsCascades() bool { return false }

func (s *kafkaSink) Load(ctx context.Context) (sink.Stored, error) {
	s.disconnect()
	client, err := s.connect()
	if err != nil {
		return sink.Stored{}, err
	}
	checkpoints, err := openCheckpointLog(ctx, client, s.changefeed, s.settings)
	if err == nil && s.settings.Delivery == config.DeliveryExactlyOnce {
		s.slots = &slots{changefeed: s.changefeed, timeout: s.settings.TransactionTimeout, checkpoints: checkpoints}
		err = s.slots.warmUp(ctx)
	}
	if err != nil {
		client.Close()
		return sink.Stored{}, fmt.Errorf("load the checkpoints from %s: %w", s.settings.URI, err)
	}
	stored := checkpoints.set.Stored()
	s.checkpoints, s.routes = checkpoints, newRoutes(s.settings, s.naming.Names(preparedTables(stored.Checkpoints)))
	s.cascades.see(stored.Checkpoints)
	if interval := s.settings.Messages.Heartbeat; interval > 0 {
		s.stopHeartbeats = s.startHeartbeats(interval)
	}
	return stored, nil
}

func (s *kafkaSink) Recover(ctx context.Context, names []change.Name) ([]sink.Checkpoint, error) {
	s.routes.expire(s.naming.Names(names))
	s.probation.begin(names)
	if s.slots != nil {
		if err := s.slots.settle(ctx, names); err != nil {
			return nil, err
		}
	}
	return s.checkpoints.recover(ctx, names)
}

// Passing knows the answers that Kafka's protocol calls retriable.
func (s *kafkaSink) Passing(err error) bool {
	answer, answered := errors.AsType[*kerr.Error](err)
	return answered && mayPass(answer) && answer.Code != kerr.CorruptMessage.Code || errors.Is(err, errBusy)
}

func (s *kafkaSink) SaveMark(ctx context.Context, mark sink.Mark) error {
	return s.checkpoints.saveMark(ctx, mark)
}

func (s *kafkaSink) Forget(ctx context.Context, names []change.Name) error {
	s.forget(names)
	// A name in the sink may be, or have become, another table's. Its DDL frees the topic of a table with a route.
	if !s.naming.Any() {
		s.routes.release(names, s.checkpoints.producer)
	}
	return s.checkpoints.forget(ctx, names)
}

func (s *kafkaSink) forget(names []change.Name) {
	for _, name := range names {
		s.probation.end(name)
	}
	s.format.Forget(names...)
}

func (s *kafkaSink) Prepare(ctx context.Context, table *change.Table, purpose sink.Purpose) error {
	if table.Name.IsDatabase() {
		return s.withLane(ctx, func(l *lane) error { return s.addJoined(ctx, l, table) })
	}
	if purpose == sink.RepeatedCopy {
		message.WarnOfRepeatedCopy(s.log, table.Name)
	}
	if err := s.format.Check(ctx, table); err != nil {
		return err
	}
	return s.withLane(ctx, func(l *lane) error {
		if _, err := s.routes.topicOf(ctx, l.client, table.Name); err != nil {
			return err
		}
		return s.addJoined(ctx, l, table)
	})
}

func (s *kafkaSink) Complete(context.Context, *change.Table) error { return nil }

func (s *kafkaSink) Begin(group sink.Group) sink.Writer { return s.newWriter(group) }

func (s *kafkaSink) Apply(ctx context.Context, schema sink.SchemaChange, checkpoints []sink.Checkpoint) error {
	w := s.newWriter(sink.Group{})
	defer w.Abort()
	for i := range checkpoints {
		if err := w.transaction.involve(ctx, checkpoints[i].Name); err != nil {
			return err
		}
	}
	if err := w.send(ctx, func(l *lane) error { return s.addSchemaChange(ctx, l, schema) }); err != nil {
		return err
	}
	message.WarnOfUnsent(s.log, schema)
	vacated := message.Vacated(schema)
	s.forget(vacated)
	s.routes.release(vacated, s.checkpoints.producer)
	return w.Commit(ctx, checkpoints)
}

func (s *kafkaSink) Close() error {
	s.disconnect()
	return nil
}

func (s *kafkaSink) disconnect() {
	if s.stopHeartbeats != nil {
		s.stopHeartbeats()
		s.stopHeartbeats = nil
	}
	for _, l := range s.lanes.Drain() {
		if l.client != nil {
			l.client.Close()
		}
	}
	if s.checkpoints != nil {
		s.checkpoints.client.Close()
		s.checkpoints = nil
	}
}
