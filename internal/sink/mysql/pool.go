package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqltext"
)

const (
	// lockWaitSeconds is short, so that a locked table soon frees its worker.
	lockWaitSeconds = "3"
	// slotsPerRole bounds a changefeed's connections in each role, as Load must look at every slot.
	slotsPerRole = 512
	killTimeout  = 2 * time.Second
	killPause    = time.Second
	killPoll     = 20 * time.Millisecond
)

// role tells a successor how to treat a connection.
type role string

const (
	rowRole role = "row" // always killed
	ddlRole role = "ddl" // left to finish its statement
)

// pool opens connections, keeps idle ones, and sees to it that abandoned ones end on the server too.
type pool struct {
	db         *sql.DB
	lockPrefix string
	maxIdle    int
	log        *zap.Logger
	killers    sync.WaitGroup
	closing    chan struct{}

	mu        sync.Mutex
	closed    bool
	idle      []*conn
	slots     map[string]uint64 // the IDs of open connections; 0 while one is being opened
	abandoned map[change.Name][]identity
	// outdated is a max_allowed_packet that the server no longer gives to new connections, or zero.
	outdated int
}

func newPool(uri config.URI, changefeed string, maxIdle int, log *zap.Logger) (*pool, error) {
	db, err := mysqlconn.Open(uri, map[string]string{
		"sql_mode":                 "'" + sqltext.SQLMode + "'",
		"autocommit":               "1",
		"completion_type":          "0",
		"foreign_key_checks":       "0",
		"unique_checks":            "1",
		"sql_safe_updates":         "0",
		"sql_auto_is_null":         "0",
		"sql_quote_show_create":    "1",
		"sql_select_limit":         "18446744073709551615",
		"innodb_lock_wait_timeout": lockWaitSeconds,
		"lock_wait_timeout":        lockWaitSeconds,
	})
	if err != nil {
		return nil, err
	}
	// A connection that is given back may be in a transaction, so database/sql must not keep it.
	db.SetMaxIdleConns(0)
	return &pool{
		db:         db,
		lockPrefix: "tailrace:" + digest(changefeed),
		maxIdle:    maxIdle,
		log:        log,
		closing:    make(chan struct{}),
		slots:      map[string]uint64{},
		abandoned:  map[change.Name][]identity{},
	}, nil
}

// get returns a connection for rows or checkpoints.
func (p *pool) get(ctx context.Context) (*conn, error) {
	for {
		p.mu.Lock()
		if len(p.idle) == 0 {
			p.mu.Unlock()
			return p.open(ctx, rowRole)
		}
		c := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		current := c.maxPacket != p.outdated
		p.mu.Unlock()
		if current && c.alive(ctx) {
			return c, nil
		}
		p.discard(c)
	}
}

// put takes back a connection that is in no transaction and has its first settings.
func (p *pool) put(c *conn) {
	p.mu.Lock()
	keep := !p.closed && len(p.idle) < p.maxIdle
	if keep {
		p.idle = append(p.idle, c)
	}
	p.mu.Unlock()
	if !keep {
		p.discard(c)
	}
}

// with lends a connection, and abandons it if work fails.
func (p *pool) with(ctx context.Context, work func(*conn) error) error {
	c, err := p.get(ctx)
	if err != nil {
		return err
	}
	if err := work(c); err != nil {
		p.abandon(c, nil)
		return err
	}
	p.put(c)
	return nil
}

func (p *pool) open(ctx context.Context, r role) (*conn, error) {
	raw, err := p.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn{sql: raw}
	// Gap locks would make parallel writers of one table wait for each other.
	err = c.exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
	if err == nil {
		err = p.takeSlot(ctx, c, r)
	}
	if err != nil {
		p.discard(c)
		return nil, err
	}
	return c, nil
}

func (p *pool) slotName(r role, number int) string {
	return p.lockPrefix + ":" + string(r) + strconv.Itoa(number)
}

// takeSlot gives the connection the first slot that neither this process nor another holds.
func (p *pool) takeSlot(ctx context.Context, c *conn, r role) error {
	for number := range slotsPerRole {
		slot := p.slotName(r, number)
		p.mu.Lock()
		_, ours := p.slots[slot]
		if !ours {
			p.slots[slot] = 0
		}
		p.mu.Unlock()
		if ours {
			continue
		}
		var taken bool
		_, err := c.scan(ctx, "SELECT GET_LOCK('"+slot+"', 0) <=> 1, CONNECTION_ID(), @@max_allowed_packet", &taken, &c.id, &c.maxPacket)
		p.mu.Lock()
		if err == nil && taken {
			c.slot, p.slots[slot] = slot, c.id
			if c.maxPacket == p.outdated {
				p.outdated = 0
			}
		} else {
			delete(p.slots, slot)
		}
		p.mu.Unlock()
		if err != nil || taken {
			return err
		}
	}
	return fmt.Errorf("the changefeed already has %d connections to the target", slotsPerRole)
}

// checkPacketLimit retires the connections that keep the limit of their login after the operator has raised it.
func (p *pool) checkPacketLimit(ctx context.Context, c *conn) error {
	var limit int
	if _, err := c.scan(ctx, "SELECT @@GLOBAL.max_allowed_packet", &limit); err != nil {
		return err
	}
	if limit > c.maxPacket {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.outdated = c.maxPacket
	}
	return nil
}

func (p *pool) discard(c *conn) {
	_ = c.sql.Close() // it fails only if the connection is closed already
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.slots, c.slot)
}

func (p *pool) owns(id uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, open := range p.slots {
		if open == id {
			return true
		}
	}
	return false
}

// abandon closes a connection that may have written to the tables. The server would notice only at the end of
// the statement under way, if at all, so the connection is also killed. That is tried until it succeeds: after a
// partition the server would keep the transaction, and its locks, for hours.
func (p *pool) abandon(c *conn, names []change.Name) {
	p.discard(c)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	for _, name := range names {
		p.abandoned[name] = append(p.abandoned[name], c.identity)
	}
	p.killers.Go(func() {
		for {
			ctx, cancel := context.WithTimeout(context.Background(), killTimeout)
			err := p.end(ctx, names, []identity{c.identity})
			if cancel(); err == nil {
				return
			}
			p.log.Debug("an abandoned connection has not ended yet", zap.Uint64("connection", c.id), zap.Error(err))
			select {
			case <-time.After(killPause):
			case <-p.closing:
				return
			}
		}
	})
}

// awaitAbandoned returns once the server has rolled back and ended every earlier writer of the tables.
func (p *pool) awaitAbandoned(ctx context.Context, names []change.Name) error {
	var victims []identity
	p.mu.Lock()
	for _, name := range names {
		for _, victim := range p.abandoned[name] {
			if !slices.Contains(victims, victim) {
				victims = append(victims, victim)
			}
		}
	}
	p.mu.Unlock()
	if len(victims) == 0 {
		return nil
	}
	if err := p.end(ctx, names, victims); err != nil {
		return fmt.Errorf("end the previous writer: %w", err)
	}
	return nil
}

func (p *pool) end(ctx context.Context, names []change.Name, victims []identity) error {
	c, err := p.get(ctx)
	if err != nil {
		return err
	}
	for _, victim := range victims {
		if err := killAndWait(ctx, c, victim); err != nil {
			p.discard(c)
			return err
		}
	}
	p.put(c)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range names {
		p.abandoned[name] = slices.DeleteFunc(p.abandoned[name], func(i identity) bool { return slices.Contains(victims, i) })
		if len(p.abandoned[name]) == 0 {
			delete(p.abandoned, name)
		}
	}
	return nil
}

// killAndWait relies on the server's releasing named locks only after it has rolled back.
func killAndWait(ctx context.Context, c *conn, victim identity) error {
	for victim.id != c.id {
		if holder, err := c.holder(ctx, victim.slot); err != nil || holder != victim.id {
			return err
		}
		if err := c.kill(ctx, victim.id); err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, killPoll); err != nil {
			return err
		}
	}
	return nil
}

// killPredecessors ends the changefeed's connections that this process does not have open, but lets DDL finish.
func (p *pool) killPredecessors(ctx context.Context, c *conn) error {
	for r, kill := range map[role]func(context.Context, uint64) error{rowRole: c.kill, ddlRole: c.killIfIdle} {
		ids, err := p.predecessors(ctx, c, r)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if err := kill(ctx, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// predecessors returns the changefeed's connections in a role that this process does not have open.
func (p *pool) predecessors(ctx context.Context, c *conn, r role) (ids []uint64, err error) {
	probes := make([]string, slotsPerRole)
	for number := range probes {
		probes[number] = "IS_USED_LOCK('" + p.slotName(r, number) + "')"
	}
	var holders string
	if _, err := c.scan(ctx, "SELECT CONCAT_WS(' ', "+strings.Join(probes, ",")+")", &holders); err != nil {
		return nil, err
	}
	for holder := range strings.FieldsSeq(holders) {
		id, err := strconv.ParseUint(holder, 10, 64)
		if err != nil {
			return nil, err
		}
		if !p.owns(id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// dropIdle closes the idle connections, which a server that was replaced or a successor may have ended.
func (p *pool) dropIdle() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, c := range idle {
		p.discard(c)
	}
}

func (p *pool) close() error {
	p.mu.Lock()
	if !p.closed {
		close(p.closing)
	}
	p.closed = true
	p.mu.Unlock()
	p.killers.Wait()
	p.dropIdle()
	if err := p.db.Close(); err != nil && !errors.Is(err, sql.ErrConnDone) {
		return err
	}
	return nil
}
