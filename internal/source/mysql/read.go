package mysql

import (
	"context"
	"fmt"
	"strings"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const startAnew = "copy the tables anew, with an empty data-dir and sink"

func (d *driver) Read(ctx context.Context, from source.Point, handler source.Handler) error {
	start, err := ownPoint(from)
	if err != nil {
		return err
	}
	return d.alone(ctx, func(conn *mysqlwire.Conn) error {
		r, request, err := d.prepareReader(conn, start, handler)
		if err != nil {
			return err
		}
		defer r.close()
		if r.stream, err = binlog.Dump(conn, request, d.account); err != nil {
			return fmt.Errorf("ask for the binlog: %w", err)
		}
		defer r.stream.Close()
		d.log.Debug("reading the binlog", zap.String("from", string(r.point.Position())))
		for {
			event, err := r.stream.Next()
			if err != nil {
				return fmt.Errorf("read the binlog after %s: %w", r.point.Position(), explainDump(err))
			}
			if err := r.handle(ctx, event); err != nil {
				return err
			}
		}
	})
}

// prepareReader checks that the server can go on from start, and says how to ask it.
func (d *driver) prepareReader(conn *mysqlwire.Conn, start *point, handler source.Handler) (*reader, binlog.Request, error) {
	request := binlog.Request{Heartbeat: heartbeatPeriod}
	server, err := inspect(conn)
	if err != nil {
		return nil, request, err
	}
	if err := server.checkLogging(conn); err != nil {
		return nil, request, err
	}
	end, err := server.logEnd(conn)
	if err != nil {
		return nil, request, err
	}
	resume := server.resumeMySQL
	if server.mariaDB {
		resume = server.resumeMariaDB
	}
	live, err := resume(conn, start, end, &request)
	if err != nil {
		return nil, request, err
	}
	charsets, err := readCharsets(conn)
	if err != nil {
		return nil, request, err
	}
	r := newReader(d, server, charsets, live, handler)
	r.more = conn.Buffered
	if server.gtids {
		r.gtidsSince = end.file
	}
	if request.After != nil {
		// The server has been seen to have all of start, so that lies before this end.
		r.exactFrom, err = server.logEnd(conn)
	}
	return r, request, err
}

// resumeMySQL says how to go on from start, and returns the point as the server knows it.
func (s *server) resumeMySQL(conn *mysqlwire.Conn, start, end *point, request *binlog.Request) (*point, error) {
	if start.domains != nil {
		return nil, otherKindError(start, conn)
	}
	live := &point{server: s.uuid}
	if end.onServer(start.server) && end.reaches(start.file, start.offset) {
		live.file, live.offset = start.file, start.offset
	}
	if start.gtids != nil && s.gtids {
		live.gtids, request.Exclude = start.gtids.Clone(), start.gtids
		return live, checkHasGTIDs(conn, start, s)
	}
	request.File, request.Offset = start.file.name, start.offset
	return live, checkHasPlace(start, end, s)
}

func checkHasGTIDs(conn *mysqlwire.Conn, start *point, server *server) error {
	// The wait is for a transaction that was read from the log just before it committed.
	complete, err := awaitExecuted(conn, start.gtids)
	if err != nil || complete && (start.onServer(server.uuid) || !start.gtids.Empty()) {
		return err
	}
	executed, err := executedGTIDs(conn)
	if err != nil || complete && executed.HasDomain(start.server) {
		return err
	}
	if start.onServer(server.uuid) {
		return lacksTransactionsError(start.gtids, executed)
	}
	return strangerError(server, start, start.gtids, executed)
}

func lacksTransactionsError(wanted, present fmt.Stringer) error {
	return fmt.Errorf("the server lacks transactions of position %s, having only %q; if it was restored or its log "+
		"was reset, %s", wanted, present, startAnew)
}

func otherKindError(p *point, conn *mysqlwire.Conn) error {
	return fmt.Errorf("position %s is from a different server: MySQL's and MariaDB's GTIDs do not mix, and this is %s; "+
		"correct the uri, or %s", p.Position(), conn.Version, startAnew)
}

func strangerError(server *server, start *point, wanted, present fmt.Stringer) error {
	return fmt.Errorf("a different server (%s, not %s) answers at this address, and its transactions %q do not continue "+
		"position %q; if it is a replica, let it catch up; else correct the uri, or %s",
		server.uuid, start.server, present, wanted, startAnew)
}

func checkHasPlace(start, end *point, server *server) error {
	switch {
	case start.file.name == "":
		return fmt.Errorf("position %s is a GTID set, but gtid_mode is not ON; turn it on, or give a file and offset",
			start.Position())
	case !start.onServer(server.uuid):
		return otherServerError(start, server)
	case start.file.base == end.file.base && !end.reaches(start.file, start.offset):
		return fmt.Errorf("position %s:%d lies past the end of the server's log, %s:%d; if the server was restored or "+
			"its log was reset, %s", start.file.name, start.offset, end.file.name, end.offset, startAnew)
	}
	return nil
}

func otherServerError(p *point, server *server) error {
	return fmt.Errorf("a different server (%s, not %s) answers at this address, and without GTIDs a position means "+
		"nothing there; correct the uri, or %s", server.uuid, p.server, startAnew)
}

// explainDump adds cause and remedy to the server's refusal to send its log.
func explainDump(err error) error {
	switch {
	case mysqlwire.Number(err) != errLogUnreadable:
		return withGrant(err, "REPLICATION SLAVE ON *.*")
	case isPurged(err):
		return fmt.Errorf("the server has purged that part of its log; raise binlog_expire_logs_seconds and %s: %w", startAnew, err)
	case strings.Contains(err.Error(), "which is not in the master's binlog"):
		return fmt.Errorf("that position is not in the server's history, so a different server answers at this address; "+
			"correct the uri, or %s: %w", startAnew, err)
	}
	return fmt.Errorf("the server cannot send its log from there; check that the position is a transaction's end: %w", err)
}

// isPurged goes by the server's words, as every refusal to send the log has the same number.
func isPurged(err error) bool {
	return mysqlwire.Number(err) == errLogUnreadable &&
		(strings.Contains(err.Error(), "purged") || strings.Contains(err.Error(), "Could not find first log file"))
}
