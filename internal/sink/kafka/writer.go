package kafka

import (
	"context"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// writer sends each batch at once. Without a transaction it takes nothing back: the records of a write that is
// aborted stay, and are repeated later.
type writer struct {
	sink        *kafkaSink
	write       message.Write
	transaction *transaction  // nil under at-least-once, and after the end
	onProbation []change.Name // those of its tables that are, of which it looks only at each batch's first
}

func (s *kafkaSink) newWriter(group sink.Group) *writer {
	return &writer{sink: s, write: message.Write{Group: group}, transaction: s.slots.begin()}
}

func (w *writer) send(ctx context.Context, gather func(*lane) error) error {
	return w.sink.withLane(ctx, func(l *lane) error {
		l.transaction = w.transaction
		if len(w.onProbation) > 0 {
			l.client.patience = min(l.patience, probationPatience)
		}
		return gather(l)
	})
}

func (w *writer) Write(ctx context.Context, batch *change.Batch) error {
	defer batch.Acknowledge()
	if len(batch.Rows) == 0 {
		return nil
	}
	name := batch.Rows[0].Table.SourceName()
	if w.sink.probation.holds(name) && !slices.Contains(w.onProbation, name) {
		w.onProbation = append(w.onProbation, name)
	}
	if err := w.transaction.involve(ctx, name); err != nil {
		return err
	}
	return w.send(ctx, func(l *lane) error {
		defer batch.Acknowledge()
		return w.sink.addRows(ctx, l, &w.write, batch.Rows)
	})
}

func (w *writer) Commit(ctx context.Context, checkpoints []sink.Checkpoint) error {
	defer w.Abort()
	if w.write.Unfinished != nil {
		if err := w.send(ctx, func(l *lane) error { return w.sink.addEndOfWrite(ctx, l, &w.write) }); err != nil {
			return err
		}
	}
	for _, name := range w.onProbation {
		w.sink.probation.end(name)
	}
	w.sink.cascades.see(checkpoints)
	switch {
	case !w.transaction.isOpen():
		return w.sink.checkpoints.commit(ctx, checkpoints)
	case w.write.Group.Rehearsal:
		return nil
	}
	return w.sink.withLane(ctx, func(l *lane) error { return w.transaction.commit(ctx, l.client, checkpoints) })
}

func (w *writer) Abort() {
	w.transaction.abort()
	w.transaction = nil
}
