package mysql

import (
	"context"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// phase is where in a transaction the reader is. Each transaction opens with a GTID event, anonymous or not,
// and has one of these shapes:
//
//	statement                                      DDL, XA COMMIT or XA ROLLBACK
//	BEGIN changes (Xid | COMMIT | ROLLBACK)        the changes of a CREATE TABLE ... SELECT start with its DDL
//	XA START changes XA END XA_prepare             takes effect now only if committed in one phase
type phase uint8

const (
	between    phase = iota
	announced        // only the GTID has been read
	single           // the first statement is all there is
	delivering       // changes go to the handler as they come
	undoing          // some were rolled back or have outdated definitions, so the transaction is read again once it has ended
	preparing        // changes are set aside for an XA COMMIT
)

// reader finds the transactions in a stream of events. It belongs to one call of Read.
type reader struct {
	driver  *driver
	server  *server
	handler source.Handler
	stream  *binlog.Stream
	more    func() bool // whether the next event has begun to arrive

	point *point
	place point // the stream's own
	// gtidsSince is a file from which on every transaction has a GTID, if there is one.
	gtidsSince logFile
	// exactFrom is set while MariaDB may still be leaving out transactions that the point has, and so the point
	// has no place in the log.
	exactFrom *point

	phase     phase
	txn       change.Txn
	gtid      binlog.GTID
	delivered bool // the handler has had a row of this transaction
	hasDDL    bool // and a transaction may have only one
	faulted   map[change.Name]bool
	outdated  []change.Name          // are to be described anew before this transaction
	corrected map[change.Name]string // the difference for which each table last was

	tables        tableMaps
	row           change.Row
	before, after mysqlwire.Buffer
	xa            preparedSet
}

func newReader(d *driver, server *server, charsets map[uint64]binlog.Charset, at *point, handler source.Handler) *reader {
	return &reader{
		driver: d, server: server, handler: handler, point: at,
		faulted:   map[change.Name]bool{},
		corrected: map[change.Name]string{},
		tables:    tableMaps{dialect: binlog.Dialect{Charsets: charsets, MariaDB: server.mariaDB}, byID: map[uint64]*mappedTable{}},
		before:    mysqlwire.NewBuffer(d.account),
		after:     mysqlwire.NewBuffer(d.account),
		xa:        preparedSet{account: d.account, byXID: map[string]*prepared{}},
	}
}

func (r *reader) close() {
	r.before.Trim()
	r.after.Trim()
	r.xa.close()
}

func (r *reader) handle(ctx context.Context, event *binlog.Event) error {
	switch event.Type {
	case binlog.GTIDEvent, binlog.AnonymousGTIDEvent, binlog.TaggedGTIDEvent, binlog.MariaDBGTIDEvent:
		return r.announce(event)
	case binlog.HeartbeatEvent, binlog.HeartbeatV2Event, binlog.RotateEvent, binlog.FormatDescriptionEvent, binlog.StopEvent,
		binlog.CheckpointEvent, binlog.GTIDListEvent, binlog.StartEncryptionEvent:
		return r.report()
	case binlog.PreviousGTIDsEvent:
		if err := r.checkPrevious(event); err != nil {
			return err
		}
		return r.report()
	}
	if r.phase == between {
		if event.Ignorable() {
			return r.report()
		}
		if event.Type != binlog.IncidentEvent {
			return fmt.Errorf("%s:%d is inside a transaction; start from the end of one", r.stream.File, event.Offset)
		}
		r.open(event, "", 0, int64(event.Seconds)*1e6)
	}
	var query binlog.Query
	step, name, err := classify(event, &query)
	if err != nil {
		return r.damaged(event, err)
	}
	if r.phase == announced {
		if step == stepNothing {
			return nil
		}
		return r.begin(ctx, event, &query, step, name)
	}
	return r.proceed(ctx, event, step)
}

func (r *reader) announce(event *binlog.Event) error {
	if r.phase != between {
		return r.damaged(event, fmt.Errorf("transaction %s has no end", r.txn.ID()))
	}
	if err := r.gtid.Parse(event); err != nil {
		return r.damaged(event, err)
	}
	if r.exactFrom != nil && !r.point.domains.Precedes(r.gtid.Domain, r.gtid.Sequence) {
		return fmt.Errorf("GTID %s-%d follows a higher one of its domain, so GTIDs do not order this log; set gtid_strict_mode=ON "+
			"on all servers, and start from a file and offset or %s", r.gtid.Domain, r.gtid.Sequence, startAnew)
	}
	r.open(event, r.gtid.Domain, r.gtid.Sequence, r.gtid.Micros)
	return nil
}

func (r *reader) open(event *binlog.Event, domain string, sequence uint64, micros int64) {
	r.txn = change.Txn{
		Micros: micros, Domain: domain, Sequence: sequence,
		Server: r.server.uuid, File: r.stream.File, Offset: event.Offset, ServerID: event.ServerID,
	}
	r.phase, r.delivered, r.hasDDL, r.outdated = announced, false, false, nil
	clear(r.faulted)
}

// begin handles a transaction's first event, which tells its shape.
func (r *reader) begin(ctx context.Context, event *binlog.Event, query *binlog.Query, step step, name []byte) error {
	r.txn.Thread = query.Thread
	switch step {
	case stepXAStart:
		r.phase = preparing
		r.xa.start(string(name), r.txn.File, r.txn.Offset)
		return nil
	case stepXARollback:
		r.xa.forget(string(name))
		return r.commit()
	}
	r.phase = single
	if step == stepBegin {
		r.phase = delivering
	}
	if err := r.handler.Begin(&r.txn); err != nil {
		return err
	}
	var err error
	switch step {
	case stepXACommit:
		err = r.commitXA(ctx, string(name))
	case stepChange:
		err = r.apply(ctx, event, false)
	}
	if err != nil || r.phase == delivering {
		return err
	}
	return r.commit()
}

// proceed handles every later event of a transaction.
func (r *reader) proceed(ctx context.Context, event *binlog.Event, step step) error {
	if r.phase == preparing {
		return r.prepare(ctx, event, step)
	}
	if step == stepChange && r.phase == delivering {
		return r.applyLive(ctx, event)
	}
	if event.Type == binlog.TableMapEvent && r.phase == undoing {
		return r.applyLive(ctx, event) // which may find another outdated table
	}
	if (step == stepRollbackTo || step == stepRollback) && r.delivered {
		r.phase = undoing
	}
	if !step.ends() {
		return nil
	}
	if r.phase == undoing {
		if err := r.deliverAgain(ctx); err != nil {
			return err
		}
	}
	return r.commit()
}

func (r *reader) commit() error {
	r.phase = between
	if r.point.gtids != nil && r.txn.Domain != "" {
		r.point.gtids.Add(r.txn.Domain, r.txn.Sequence)
	}
	if r.point.domains != nil && r.txn.Domain != "" {
		r.point.domains.Advance(r.txn.Domain, r.txn.Sequence)
	}
	if err := r.follow(); err != nil {
		return err
	}
	return r.handler.Commit(r.point, r.more())
}

// report passes on a move by an event outside any transaction.
func (r *reader) report() error {
	if r.phase != between {
		return nil
	}
	// A stream by GTID starts at the top of a file, which may be before the place that the point has reached.
	earlier := *r.point
	if err := r.follow(); err != nil {
		return err
	}
	if earlier.reaches(r.point.file, r.point.offset) {
		*r.point = earlier
	}
	return r.handler.Commit(r.point, r.more())
}

// follow moves the point to the stream's place.
func (r *reader) follow() error {
	if r.place.file.name != r.stream.File {
		file, err := parseLogFile(r.stream.File)
		if err != nil {
			return err
		}
		r.place.file = file
	}
	r.place.offset = r.stream.Offset
	if r.exactFrom == nil || r.place.reaches(r.exactFrom.file, r.exactFrom.offset) {
		r.point.file, r.point.offset, r.exactFrom = r.place.file, r.place.offset, nil
	}
	return nil
}

// checkPrevious compares the point with the transactions before a file. A point without GTIDs gains them here,
// and can then outlive a failover.
func (r *reader) checkPrevious(event *binlog.Event) error {
	previous, err := binlog.ParsePreviousGTIDs(event.Body)
	if err != nil {
		return r.damaged(event, err)
	}
	switch {
	case r.point.gtids == nil:
		if r.point.reaches(r.gtidsSince, 0) {
			r.point.gtids = previous
		}
	case !r.point.gtids.Contains(previous):
		return fmt.Errorf("the server has transactions that are not in its log, as after gtid_purged was set: %q lie "+
			"before %s, but only %q were read; %s", previous, r.stream.File, r.point.gtids, startAnew)
	}
	return nil
}

func (r *reader) damaged(event *binlog.Event, err error) error {
	return fmt.Errorf("the binlog is damaged at %s:%d, so check it with mysqlbinlog: %w", r.stream.File, event.Offset, err)
}
