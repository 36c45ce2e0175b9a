package mysql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// The server logs a rollback, rather than drop what it undoes, if the transaction also touched something that
// cannot be rolled back. That is rare, so savepoints cost nothing until one is rolled back to. The transaction
// is then read twice more: to find what was undone, and to deliver the rest.

// savepointSize is what a savepoint or an undone span is taken to cost in memory, apart from a name.
const savepointSize = 64

var (
	errStopWalk         = errors.New("enough events")
	errUnknownSavepoint = errors.New("the log has a rollback to a savepoint that it does not show; " + copyAgain)
)

// transcript passes one transaction's events to visit, the same ones on every call.
type transcript func(visit func(*binlog.Event) error) error

// span is a run of a transcript's events, by number: from first, up to but not including end.
type span struct{ first, end uint64 }

// deliverAgain replaces what the handler has of the open transaction by what its rollbacks left.
func (r *reader) deliverAgain(ctx context.Context) error {
	if err := r.handler.Abort(); err != nil {
		return err
	}
	clear(r.faulted)
	if err := r.handler.Begin(&r.txn); err != nil {
		return err
	}
	if err := r.forgetOutdated(); err != nil {
		return err
	}
	return r.replay(ctx, r.fetch(ctx, r.txn.File, r.txn.Offset), true)
}

// replay delivers a transcript's changes into the open transaction.
func (r *reader) replay(ctx context.Context, events transcript, hasRollback bool) error {
	var undone undoPlan
	if hasRollback {
		defer func() { r.driver.account.Release(undone.booked) }()
		if err := r.planUndo(events, &undone); errors.Is(err, errUnknownSavepoint) {
			return r.faultAll(err)
		} else if err != nil {
			return err
		}
	}
	var number uint64
	var query binlog.Query
	return events(func(event *binlog.Event) error {
		number++
		if step, _, err := classify(event, &query); err != nil || step != stepChange {
			return err
		}
		return r.apply(ctx, event, undone.covers(number))
	})
}

type undoPlan struct {
	spans  []span // in order, and not overlapping
	booked int64  // on the quota
}

// add takes a span that ends after all earlier ones.
func (p *undoPlan) add(added span) {
	for len(p.spans) > 0 && p.spans[len(p.spans)-1].end > added.first {
		added.first = min(added.first, p.spans[len(p.spans)-1].first)
		p.spans = p.spans[:len(p.spans)-1]
	}
	p.spans = append(p.spans, added)
}

// covers must be asked in rising order.
func (p *undoPlan) covers(number uint64) bool {
	for len(p.spans) > 0 && p.spans[0].end <= number {
		p.spans = p.spans[1:]
	}
	return len(p.spans) > 0 && p.spans[0].first <= number
}

func (r *reader) planUndo(events transcript, plan *undoPlan) error {
	savepoints := map[string]uint64{}
	var number uint64
	var query binlog.Query
	return events(func(event *binlog.Event) error {
		number++
		step, name, err := classify(event, &query)
		switch step {
		case stepSavepoint:
			savepoints[savepointKey(name)] = number
		case stepRollbackTo:
			first, known := savepoints[savepointKey(name)]
			if !known {
				return errUnknownSavepoint
			}
			plan.add(span{first, number})
		case stepRollback:
			plan.add(span{0, number})
		default:
			return err
		}
		size := int64(savepointSize + len(name))
		r.driver.account.Force(size)
		plan.booked += size
		return nil
	})
}

// savepointKey removes the quoting, which follows the writer's settings, and the case.
func savepointKey(name []byte) string {
	if len(name) >= 2 && (name[0] == '`' || name[0] == '"') {
		quote := name[:1]
		name = bytes.ReplaceAll(name[1:len(name)-1], bytes.Repeat(quote, 2), quote)
	}
	return strings.ToLower(string(name))
}

// fetch returns the transcript of the transaction at a place in the server's log.
func (r *reader) fetch(ctx context.Context, file string, offset uint64) transcript {
	return func(visit func(*binlog.Event) error) error {
		var query binlog.Query
		begun, ended := false, false
		err := r.walk(ctx, file, offset, func(event *binlog.Event) error {
			if !begun {
				begun = event.Type.BeginsTransaction()
				return nil
			}
			step, _, err := classify(event, &query)
			if err == nil {
				err = visit(event)
			}
			if ended = step.ends(); ended && err == nil {
				return errStopWalk
			}
			return err
		})
		if err == nil && !ended {
			return fmt.Errorf("the transaction at %s:%d has no end", file, offset)
		}
		return err
	}
}

// walk reads one file from an offset, on a connection of its own, until it ends or visit returns errStopWalk.
func (r *reader) walk(ctx context.Context, file string, offset uint64, visit func(*binlog.Event) error) error {
	return r.driver.alone(ctx, func(conn *mysqlwire.Conn) error {
		server, err := inspect(conn)
		if err != nil {
			return err
		}
		if server.uuid != r.server.uuid {
			return fmt.Errorf("two servers (%s and %s) answer at one address; give the uri of one", r.server.uuid, server.uuid)
		}
		stream, err := binlog.Dump(conn, binlog.Request{File: file, Offset: offset}, r.driver.account)
		if err != nil {
			return err
		}
		defer stream.Close()
		for {
			event, err := stream.Next()
			if errors.Is(err, io.EOF) || err == nil && stream.File != file {
				return nil
			}
			if err != nil {
				return fmt.Errorf("read %s again from offset %d: %w", file, offset, err)
			}
			if err := visit(event); errors.Is(err, errStopWalk) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
}
