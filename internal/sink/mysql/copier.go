package mysql

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

// copyAttempts covers deadlocks between lanes, which unique indexes can cause.
const copyAttempts = 4

// copier writes copied rows over several connections, its lanes. Each packet is a transaction of its own.
type copier struct {
	target  *target
	encoder encoder
	queue   chan *packet
	lanes   sync.WaitGroup
	count   int // of lanes
	// life ends, with the cause, when a lane fails or the writer is aborted.
	life context.Context
	stop context.CancelCauseFunc
	// oversized is signalled when a packet larger than packetSize is done with.
	oversized chan struct{}
}

func newCopier(ctx context.Context, t *target) (*copier, error) {
	first, err := t.pool.get(ctx)
	if err != nil {
		return nil, err
	}
	c := &copier{target: t, queue: make(chan *packet), oversized: make(chan struct{}, 1), count: 1}
	c.life, c.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	c.encoder = encoder{send: c.send, fence: c.appendFence, maxPacket: first.maxPacket}
	c.run(func() { c.serve(first) })
	return c, nil
}

// appendFence adds a statement that counts one row if the writer is current, and keeps it so until it commits.
func (c *copier) appendFence(dst []byte, name change.Name) []byte {
	dst = c.target.store.appendFence(append(dst, "SELECT token INTO @fence FROM tailrace.checkpoints"...), name)
	return append(dst, " LOCK IN SHARE MODE"...)
}

func (c *copier) write(ctx context.Context, batch *change.Batch) error {
	defer c.encoder.releaseRows()
	rows := batch.Rows
	var s shape
	size := 0
	for i := range rows {
		row := &rows[i]
		if row.Op != change.Read {
			return fmt.Errorf("a batch of rows copied from %s holds a change", row.Table.Name)
		}
		if s.plan == nil || s.plan.table != row.Table {
			if err := c.target.store.claimNew(ctx, []change.Name{row.Table.SourceName()}); err != nil {
				return err
			}
			s = c.shapeFor(row.Table)
			size = c.encoder.boundRows(s.plan, int(batch.Size)/len(rows))
		}
		if err := c.encoder.bulkRow(ctx, s, size, row.After); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) shapeFor(table *change.Table) shape {
	p, _ := c.target.planFor(table)
	switch {
	case !p.keyed():
		return shape{plan: p, verb: insertRows}
	case c.target.existingRows == config.ExistingRowsMerge && (p.otherUniques || p.hasJSON()):
		// A row from before the copy may hold a unique value under another key, or a document that is only respelt.
		return shape{plan: p, verb: replaceRows}
	}
	// The table's other rows are current too, so whichever unique index this hits, it hits the same row.
	return shape{plan: p, verb: upsertRows}
}

func (c *copier) send(ctx context.Context, p *packet) error {
	oversized := len(p.text) > packetSize
	select {
	case c.queue <- p:
	default:
		if !oversized && p.size() > packetSize/3 {
			c.addLane()
		}
		select {
		case c.queue <- p:
		case <-c.life.Done():
			return context.Cause(c.life)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if !oversized {
		return nil
	}
	// Only the batch's grant covers a packet this large, so it must be gone before Write returns.
	select {
	case <-c.oversized:
		return nil
	case <-c.life.Done():
		return context.Cause(c.life)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// enoughLanes is how many the target's copies may have together before none gets another. Lanes that share a table contend for
// its last page, which pays only while cores are idle. Ours stand in for the target's, which it does not tell.
func enoughLanes() int { return min(max(2*runtime.GOMAXPROCS(0), copyLanes), 2*copyLanes) }

func (c *copier) run(lane func()) {
	c.target.lanes.Add(1)
	c.lanes.Go(func() {
		defer c.target.lanes.Add(-1)
		lane()
	})
}

func (c *copier) addLane() {
	if c.count == copyLanes || int(c.target.lanes.Load()) >= enoughLanes() {
		return
	}
	c.count++
	c.run(func() {
		// If the target has no connection to spare, the other lanes do the work.
		if lane, err := c.target.pool.get(c.life); err == nil {
			c.serve(lane)
		}
	})
}

func (c *copier) serve(lane *conn) {
	for {
		var p *packet
		select {
		case p = <-c.queue:
		case <-c.life.Done():
		}
		if p == nil {
			c.target.pool.put(lane)
			return
		}
		if err := c.commit(lane, p); err != nil {
			c.target.pool.abandon(lane, p.tables())
			c.stop(err)
			return
		}
		if len(p.text) > packetSize {
			c.oversized <- struct{}{}
		}
		p.recycle()
	}
}

func (c *copier) commit(lane *conn, p *packet) error {
	for attempt := 1; ; attempt++ {
		err := p.run(c.life, lane)
		if err == nil {
			return lane.exec(c.life, "COMMIT;SET character_set_client=utf8mb4")
		}
		if mysqlconn.Number(err) != erDeadlock || attempt == copyAttempts {
			return err
		}
		// The server has rolled back, and may have stopped under the lax mode, or reading ASCII.
		if err := lane.exec(c.life, "SET character_set_client=utf8mb4,sql_mode='"+sqltext.SQLMode+"'"); err != nil {
			return err
		}
	}
}

// wait returns once every row has committed.
func (c *copier) wait(ctx context.Context) error {
	if err := c.encoder.endBulk(ctx); err != nil {
		return err
	}
	if err := c.encoder.flush(ctx); err != nil {
		return err
	}
	close(c.queue)
	unwatch := context.AfterFunc(ctx, func() { c.stop(ctx.Err()) })
	defer unwatch()
	c.lanes.Wait()
	defer c.stop(errWriterEnded)
	return context.Cause(c.life)
}

func (c *copier) abort() {
	c.stop(errors.New("the writer was aborted"))
	c.lanes.Wait()
}
