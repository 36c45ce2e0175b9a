package mysql

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/memquota/bufferaccount"
	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// An XA transaction is logged in two parts: its rows at PREPARE, and later a bare COMMIT. The rows take effect at
// the COMMIT, so that a position between the two needs nothing else to resume from. The first part comes from
// memory if it was small, else from its remembered place in the log, else from a search backwards.
const (
	preparedBudget = 4 << 20 // for the events of all prepared transactions, or an eighth of the quota if less
	maxPrepared    = 1 << 14 // whose places are remembered
	eventOverhead  = 64
)

// prepared is the first part of an XA transaction.
type prepared struct {
	xid         string
	file        string
	offset      uint64
	hasRollback bool
	kept        bool // events is complete
	events      []binlog.Event
	size        int64
}

// preparedSet holds the XA transactions that await their outcome.
type preparedSet struct {
	account *bufferaccount.Account
	byXID   map[string]*prepared
	current *prepared // is being read
	size    int64
}

func (s *preparedSet) start(xid, file string, offset uint64) {
	s.forget(xid)
	s.current = &prepared{xid: xid, file: file, offset: offset, kept: true}
}

func (s *preparedSet) keep(event *binlog.Event) {
	p := s.current
	if !p.kept {
		return
	}
	size := int64(eventOverhead + len(event.Body))
	if s.size+size > min(preparedBudget, s.account.Limit()/4) {
		s.dropEvents(p)
		return
	}
	s.account.Force(size)
	copied := *event
	copied.Body = slices.Clone(event.Body)
	p.events = append(p.events, copied)
	p.size += size
	s.size += size
}

func (s *preparedSet) dropEvents(p *prepared) {
	s.account.Release(p.size)
	s.size -= p.size
	p.kept, p.events, p.size = false, nil, 0
}

// remember keeps a transaction if there is room. One with the same XID that is already known is the later one.
func (s *preparedSet) remember(p *prepared) {
	if len(s.byXID) < maxPrepared && s.byXID[p.xid] == nil {
		s.byXID[p.xid] = p
	} else {
		s.dropEvents(p)
	}
}

func (s *preparedSet) forget(xid string) {
	if p := s.byXID[xid]; p != nil {
		s.dropEvents(p)
		delete(s.byXID, xid)
	}
}

func (s *preparedSet) close() {
	s.account.Release(s.size)
	s.byXID, s.current, s.size = nil, nil, 0
}

// prepare handles an event after XA START.
func (r *reader) prepare(ctx context.Context, event *binlog.Event, step step) error {
	p := r.xa.current
	p.hasRollback = p.hasRollback || step == stepRollbackTo || step == stepRollback
	if step != stepNothing {
		r.xa.keep(event)
	}
	if !step.ends() {
		return nil
	}
	r.xa.current = nil
	if step == stepXAPrepare {
		r.xa.remember(p)
		return r.commit()
	}
	if err := r.handler.Begin(&r.txn); err != nil {
		return err
	}
	if err := r.deliverPrepared(ctx, p); err != nil {
		return err
	}
	r.xa.dropEvents(p)
	return r.commit()
}

func (r *reader) commitXA(ctx context.Context, xid string) (err error) {
	defer r.xa.forget(xid)
	p := r.xa.byXID[xid]
	if p == nil {
		p, err = r.findPrepared(ctx, xid)
	}
	if p != nil {
		err = r.deliverPrepared(ctx, p)
	}
	if p == nil && err == nil || isPurged(err) {
		return r.faultAll(fmt.Errorf("XA transaction %s committed, but the server has purged the log of its PREPARE, "+
			"which held its rows; %s", xid, copyAgain))
	}
	return err
}

func (r *reader) deliverPrepared(ctx context.Context, p *prepared) error {
	if !p.kept {
		return r.replay(ctx, r.fetch(ctx, p.file, p.offset), p.hasRollback)
	}
	return r.replay(ctx, func(visit func(*binlog.Event) error) error {
		for i := range p.events {
			if err := visit(&p.events[i]); err != nil {
				return err
			}
		}
		return nil
	}, p.hasRollback)
}

// findPrepared searches the files from the present one backwards, and returns nil if none has the transaction.
func (r *reader) findPrepared(ctx context.Context, xid string) (*prepared, error) {
	r.driver.log.Info("searching the binlog for the PREPARE of an XA transaction", zap.String("xid", xid))
	var files []string
	err := r.driver.control.with(ctx, func(conn *mysqlwire.Conn) (err error) {
		files, err = listLogFiles(conn)
		return err
	})
	if err != nil {
		return nil, err
	}
	files = files[:1+slices.Index(files, r.txn.File)]
	ended := map[string]bool{}
	for _, file := range slices.Backward(files) {
		unresolved, err := r.unresolvedIn(ctx, file, ended)
		if err != nil {
			return nil, err
		}
		for _, p := range unresolved {
			r.xa.remember(p)
		}
		if p := unresolved[xid]; p != nil {
			return p, nil
		}
	}
	return nil, nil
}

// unresolvedIn returns the transactions that were prepared in a file and have no outcome before the open
// transaction. ended holds those whose outcome is in a later file, and gains those that ended in this one.
func (r *reader) unresolvedIn(ctx context.Context, file string, ended map[string]bool) (map[string]*prepared, error) {
	unresolved := map[string]*prepared{}
	var fromEarlier []string
	var query binlog.Query
	var current prepared
	err := r.walk(ctx, file, binlog.FirstOffset, func(event *binlog.Event) error {
		if event.Type.BeginsTransaction() {
			if file == r.txn.File && event.Offset >= r.txn.Offset {
				return errStopWalk
			}
			current = prepared{file: file, offset: event.Offset}
		}
		step, name, err := classify(event, &query)
		switch step {
		case stepXAStart:
			current.xid = string(name)
		case stepRollbackTo:
			current.hasRollback = true
		case stepXAPrepare:
			found := current
			unresolved[found.xid] = &found
		case stepXACommit, stepXARollback:
			if unresolved[string(name)] == nil {
				fromEarlier = append(fromEarlier, string(name))
			}
			delete(unresolved, string(name))
		}
		return err
	})
	for xid := range ended {
		if unresolved[xid] != nil {
			delete(unresolved, xid)
			delete(ended, xid)
		}
	}
	for _, xid := range fromEarlier {
		ended[xid] = true
	}
	return unresolved, err
}
