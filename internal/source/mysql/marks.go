package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

// A transaction is logged, then becomes visible, and then gives up its GTID, or leaves the server's count of
// ongoing anonymous transactions. So all that was logged at some moment is visible once the GTIDs owned at that
// moment are given up and the count has been seen at zero: the log has settled. MariaDB tells how
// far it has committed, but for XA transactions, which stay in XA RECOVER until they are visible.
const (
	settleTimeout  = 200 * time.Millisecond
	settleInterval = time.Millisecond
)

// doubt remembers that AwaitVisible gave up on a server without GTIDs, whose commits may overlap without end,
// or on a MariaDB with a prepared XA transaction.
// Until the log is seen to settle, a Pull proves by locking that its own rows have no commit under way.
type doubt struct {
	raised, cleared atomic.Uint64 // how many times it was raised, and how many of those have since settled
}

func (d *doubt) remains() bool { return d.cleared.Load() < d.raised.Load() }

func (d *driver) Now(ctx context.Context) (source.Point, error) {
	var now *point
	err := d.control.with(ctx, func(conn *mysqlwire.Conn) error {
		server, err := inspect(conn)
		if err != nil {
			return err
		}
		if err := server.checkLogging(conn); err != nil {
			return err
		}
		if now, err = server.logEnd(conn); err != nil {
			return err
		}
		if server.mariaDB {
			if now, err = server.addDomains(conn, now); err != nil {
				return err
			}
			return server.awaitCommitted(ctx, conn, now)
		}
		settled, err := d.settle(ctx, conn, server, settleTimeout)
		if err != nil || !server.gtids {
			return err
		}
		if !settled { // the set may lack transactions before the offset
			now.file, now.offset = logFile{}, 0
		}
		now.gtids, err = executedGTIDs(conn)
		return err
	})
	if err != nil {
		return nil, err
	}
	return now, nil
}

func (d *driver) End(ctx context.Context) (source.Point, error) {
	var end *point
	err := d.control.with(ctx, func(conn *mysqlwire.Conn) error {
		server, err := inspect(conn)
		if err == nil {
			end, err = server.logEnd(conn)
		}
		if err == nil {
			end.elsewhere, err = server.portableEnd(conn)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return end, nil
}

var ownerSuffix = regexp.MustCompile(`#\d+`)

// portableEnd returns GTIDs that hold whatever a read has seen, or nil if the server has none.
func (s *server) portableEnd(conn *mysqlwire.Conn) (end *point, err error) {
	switch {
	case s.mariaDB:
		end = new(point)
		end.domains, err = loggedDomains(conn)
	case s.gtids:
		// A transaction is visible a moment before its GTID moves from the first of these to the second.
		row, err := conn.Row("SELECT @@GLOBAL.gtid_owned, @@GLOBAL.gtid_executed", 2)
		if err != nil {
			return nil, fmt.Errorf("read gtid_executed: %w", err)
		}
		gtids, err := binlog.ParseGTIDSet(ownerSuffix.ReplaceAllString(row[0], "") + "," + row[1])
		return &point{gtids: gtids}, err
	}
	return end, err
}

func (d *driver) AwaitVisible(ctx context.Context, at source.Point) error {
	p, err := ownPoint(at)
	if err != nil {
		return err
	}
	for visible := false; !visible && err == nil; {
		err = d.copies.with(ctx, func(conn *mysqlwire.Conn) error {
			server, err := inspect(conn)
			switch {
			case err != nil:
				return err
			case server.mariaDB:
				if err := server.awaitCommitted(ctx, conn, p); err != nil {
					return err
				}
			case p.gtids != nil && server.gtids:
				visible, err = awaitExecuted(conn, p.gtids)
				return err
			case !p.onServer(server.uuid):
				return otherServerError(p, server)
			}
			settled, err := d.settle(ctx, conn, server, settleTimeout)
			if !settled {
				d.doubt.raised.Add(1)
			}
			visible = true
			return err
		})
	}
	return err
}

// awaitExecuted waits for up to a second.
func awaitExecuted(conn *mysqlwire.Conn, gtids *binlog.GTIDSet) (bool, error) {
	if gtids.Empty() {
		return true, nil
	}
	row, err := conn.Row("SELECT WAIT_FOR_EXECUTED_GTID_SET('"+gtids.String()+"', 1)", 1)
	if err != nil {
		return false, fmt.Errorf("wait for gtid_executed: %w", err)
	}
	return row[0] == "0", nil
}

// settle reports whether all that was logged before the call became visible within the time-out.
func (d *driver) settle(ctx context.Context, conn *mysqlwire.Conn, server *server, timeout time.Duration) (bool, error) {
	raised, deadline := d.doubt.raised.Load(), time.Now().Add(timeout)
	var awaited map[string]bool
	for anonymous := !server.gtids && !server.mariaDB; ; {
		var err error
		if awaited, err = server.stillUnderWay(conn, awaited); err != nil {
			return false, err
		}
		if anonymous {
			row, err := conn.Row("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'", 2)
			if err != nil {
				return false, fmt.Errorf("count the commits under way: %w", err)
			}
			anonymous = row[1] != "0"
		}
		if !anonymous && len(awaited) == 0 {
			d.doubt.cleared.Store(raised) // a race can only lower it, which is safe
			return true, nil
		}
		if time.Now().After(deadline) {
			return false, nil
		}
		if err := backoff.Sleep(ctx, settleInterval); err != nil {
			return false, err
		}
	}
}

// stillUnderWay names the transactions that may be committing: all of them if earlier is nil, else those in it.
func (s *server) stillUnderWay(conn *mysqlwire.Conn, earlier map[string]bool) (map[string]bool, error) {
	if earlier != nil && len(earlier) == 0 {
		return earlier, nil
	}
	list := ownedGTIDs
	if s.mariaDB {
		list = preparedXIDs
	}
	entries, err := list(conn)
	underWay := map[string]bool{}
	for _, entry := range entries {
		if earlier == nil || earlier[entry] {
			underWay[entry] = true
		}
	}
	return underWay, err
}

// ownedGTIDs returns the NUMBER#THREAD entries of gtid_owned.
func ownedGTIDs(conn *mysqlwire.Conn) ([]string, error) {
	row, err := conn.Row("SELECT @@GLOBAL.gtid_owned", 1)
	if err != nil {
		return nil, fmt.Errorf("read gtid_owned: %w", err)
	}
	entries := strings.FieldsFunc(row[0], func(r rune) bool { return r == ':' || r == ',' })
	return slices.DeleteFunc(entries, func(entry string) bool { return !strings.Contains(entry, "#") }), nil
}
