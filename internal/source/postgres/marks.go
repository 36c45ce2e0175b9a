package postgres

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	visibilityPause = 5 * time.Millisecond
	// maxUnseenCommits is how many are remembered before the reader itself asks which are visible.
	maxUnseenCommits = 1 << 16
)

// Now makes the publication and the slot, if they are missing.
func (d *driver) Now(ctx context.Context) (source.Point, error) {
	if err := d.prepareSlot(ctx); err != nil {
		return nil, err
	}
	return d.End(ctx)
}

// End marks the insert LSN, which unlike the flushed one holds asynchronous commits. A reader gets only what is
// flushed, so if more has been inserted, an empty message is committed after it.
func (d *driver) End(ctx context.Context) (source.Point, error) {
	var end lsn
	err := d.with(ctx, d.control, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `
			SELECT CASE WHEN inserted <= pg_current_wal_flush_lsn() THEN inserted ELSE pg_logical_emit_message(true, $1::text, ''::bytea) END::text
			FROM pg_current_wal_insert_lsn() inserted`, d.messagePrefix()).Scan(&end)
	})
	if err != nil {
		return nil, fmt.Errorf("mark the end of the WAL: %w", explainMessage(err))
	}
	return d.pointAt(end), nil
}

// commits are the transactions that a reader has seen commit, and that queries may not see yet: the WAL has a commit
// first, and while a synchronous standby does not answer, for long.
type commits struct {
	mu     sync.Mutex
	unseen []commit
}

type commit struct {
	xid uint32
	at  lsn
}

// add reports whether the list is full.
func (c *commits) add(xid uint32, at lsn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unseen = append(c.unseen, commit{xid, at})
	return len(c.unseen) >= maxUnseenCommits
}

func (c *commits) anyBefore(limit lsn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.unseen, func(each commit) bool { return each.at < limit })
}

// dropVisible takes a snapshot, whose numbers have an epoch that the log's lack.
func (c *commits) dropVisible(next int64, running []int64) {
	open := make(map[uint32]bool, len(running))
	for _, xid := range running {
		open[uint32(xid)] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unseen = slices.DeleteFunc(c.unseen, func(each commit) bool { return int32(each.xid-uint32(next)) < 0 && !open[each.xid] })
}

func (d *driver) dropVisibleCommits(ctx context.Context) error {
	return d.with(ctx, d.control, func(conn *pgx.Conn) error {
		var next int64
		var running []int64
		err := conn.QueryRow(ctx, "SELECT pg_snapshot_xmax(s)::text::int8, ARRAY(SELECT pg_snapshot_xip(s)::text::int8) FROM pg_current_snapshot() s").
			Scan(&next, &running)
		if err == nil {
			d.commits.dropVisible(next, running)
		}
		return err
	})
}

// AwaitVisible knows only the commits that this process has read. For the earlier ones, see [writers].
func (d *driver) AwaitVisible(ctx context.Context, at source.Point) error {
	p, ok := at.(point)
	if !ok {
		return fmt.Errorf("%s is not a position in PostgreSQL's WAL", at.Position())
	}
	limit := p.lsn
	if p.part != 0 {
		limit++
	}
	for pause := time.Duration(0); d.commits.anyBefore(limit); pause = min(2*pause+visibilityPause, time.Second) {
		if err := backoff.Sleep(ctx, pause); err != nil {
			return err
		}
		if err := d.dropVisibleCommits(ctx); err != nil {
			return fmt.Errorf("ask which transactions are visible: %w", err)
		}
	}
	return nil
}
