package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

var errWriterEnded = errors.New("the writer has ended")

// writer is one target transaction. While one packet runs, it builds the next.
//
// Write has encoded the whole batch when it returns, so it acknowledges at once. What outlives the batch is
// the packet being built and one for each connection, each of at most packetSize.
type writer struct {
	target  *target
	group   sink.Group
	encoder encoder
	touched map[change.Name]struct{}
	ended   bool

	conn    *conn
	used    bool // something was sent on conn
	running *flight
	copier  *copier

	overwriting bool // copied rows go on conn
	sweep       *sweep
}

// flight is a packet that runs on its own goroutine.
type flight struct {
	cancel context.CancelFunc
	done   chan error
}

func (w *writer) touch(name change.Name) {
	if w.touched == nil {
		w.touched = map[change.Name]struct{}{}
	}
	w.touched[name] = struct{}{}
}

func (w *writer) Write(ctx context.Context, batch *change.Batch) error {
	if batch.Acknowledge != nil {
		defer batch.Acknowledge()
	}
	if w.ended {
		return errWriterEnded
	}
	if len(batch.Rows) == 0 && batch.Replaces == nil {
		return nil
	}
	err := w.write(ctx, batch)
	if err != nil {
		w.fail(err)
	}
	return err
}

func (w *writer) write(ctx context.Context, batch *change.Batch) (err error) {
	rows := batch.Rows
	overwrites := batch.Replaces != nil || (w.group.Overwrite || w.overwriting) && rows[0].Op == change.Read
	if !overwrites && rows[0].Op == change.Read && w.target.existingRows == config.ExistingRowsMerge {
		// Rows from before the copy that hold its unique values or its documents must give way first, which parallel lanes cannot see to.
		if p, _ := w.target.planFor(rows[0].Table); p.otherUniques || p.hasJSON() {
			if overwrites, err = w.target.writesInPlace(ctx, p); err != nil {
				return err
			}
		}
	}
	if overwrites {
		if w.copier != nil {
			if err := w.copier.wait(ctx); err != nil {
				return err
			}
			w.copier = nil
		}
		return w.overwrite(ctx, batch)
	}
	if rows[0].Op == change.Read && w.conn == nil {
		if w.copier == nil {
			if w.copier, err = newCopier(ctx, w.target); err != nil {
				return err
			}
		}
		return w.copier.write(ctx, batch)
	}
	if w.copier != nil {
		return errors.New("a writer of copied rows was given changes")
	}
	if err := w.connect(ctx); err != nil {
		return err
	}
	defer w.encoder.releaseRows()
	return w.encodeChanges(ctx, rows)
}

func (w *writer) connect(ctx context.Context) (err error) {
	if w.conn == nil {
		if w.conn, err = w.target.pool.get(ctx); err != nil {
			return err
		}
		w.encoder = encoder{send: w.send, maxPacket: w.conn.maxPacket}
	}
	return nil
}

func (w *writer) send(ctx context.Context, p *packet) error {
	if len(p.text) > packetSize {
		// Only the batch's grant covers a packet this large, so it must be gone before Write returns.
		return w.runNow(ctx, p)
	}
	if err := w.await(ctx); err != nil {
		return err
	}
	// The packet outlives the call that sends it. Whoever next waits for it can cancel it.
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	running, c := &flight{cancel, make(chan error, 1)}, w.conn
	w.running, w.used = running, true
	go func() {
		defer p.recycle()
		running.done <- p.run(detached, c)
	}()
	return nil
}

func (w *writer) runNow(ctx context.Context, p *packet) error {
	defer p.recycle()
	if err := w.await(ctx); err != nil {
		return err
	}
	w.used = true
	return p.run(ctx, w.conn)
}

// await returns the outcome of the packet under way.
func (w *writer) await(ctx context.Context) error {
	running := w.running
	if running == nil {
		return nil
	}
	w.running = nil
	defer running.cancel()
	select {
	case err := <-running.done:
		return err
	case <-ctx.Done():
		running.cancel()
		<-running.done
		return ctx.Err()
	}
}

func (w *writer) Commit(ctx context.Context, checkpoints []sink.Checkpoint) error {
	return w.commit(ctx, checkpoints, "")
}

// commit also runs the given statement, if any, in the transaction.
func (w *writer) commit(ctx context.Context, checkpoints []sink.Checkpoint, also string) error {
	if w.ended {
		return errWriterEnded
	}
	if err := w.finish(ctx, checkpoints, also); err != nil {
		w.fail(err)
		return err
	}
	w.ended = true
	w.target.pool.put(w.conn)
	w.target.clearDrift(checkpoints)
	return nil
}

func (w *writer) finish(ctx context.Context, checkpoints []sink.Checkpoint, also string) error {
	if w.copier != nil {
		if err := w.copier.wait(ctx); err != nil {
			return err
		}
	}
	names := make([]change.Name, len(checkpoints))
	for i := range checkpoints {
		names[i] = checkpoints[i].Name
	}
	if len(checkpoints) == 0 && len(w.touched) > 0 {
		return errors.New("changes cannot commit without a checkpoint, which is what fences them")
	}
	for _, name := range names {
		w.touch(name)
	}
	store := w.target.store
	if err := store.claimNew(ctx, names); err != nil {
		return err
	}
	if err := w.connect(ctx); err != nil {
		return err
	}
	if err := w.endSweep(ctx); err != nil {
		return err
	}
	token, err := store.encode(ctx, &w.encoder, checkpoints)
	if err != nil {
		return err
	}
	if also != "" {
		if err := w.encoder.statement(ctx, []byte(also), expectation{}); err != nil {
			return err
		}
	}
	last := w.encoder.take()
	if last == nil {
		return nil
	}
	if err := w.runNow(ctx, last); err != nil {
		return err
	}
	if w.group.Rehearsal {
		return w.conn.exec(ctx, "ROLLBACK")
	}
	if err := w.conn.exec(ctx, "COMMIT"); err != nil {
		return fmt.Errorf("commit, with an unknown outcome: %w", err)
	}
	store.committed(checkpoints, token)
	return nil
}

func (w *writer) fail(err error) {
	if drift, ok := errors.AsType[*driftError](err); ok {
		w.target.noteDrift(drift.name)
	}
	w.Abort()
}

func (w *writer) Abort() {
	if w.ended {
		return
	}
	w.ended = true
	if w.copier != nil {
		w.copier.abort()
	}
	if w.running != nil {
		w.running.cancel()
		<-w.running.done
	}
	switch {
	case w.used:
		w.target.pool.abandon(w.conn, slices.Collect(maps.Keys(w.touched)))
	case w.conn != nil:
		w.target.pool.put(w.conn)
	}
	w.encoder = encoder{}
}
