package mysql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/backoff"
	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// A MariaDB domain's numbers may fall back, as after a write on a replica. So on one server a place in its log
// decides, and GTIDs only take a position to another server. A point that has both has them for the same moment.

func checkMariaDBReplica(conn *mysqlwire.Conn) error {
	row, err := conn.Row("SELECT @@log_slave_updates, @@gtid_slave_pos", 2)
	if err != nil || row[0] == "1" || row[1] == "" {
		return err
	}
	channels, err := conn.Strings("SHOW ALL SLAVES STATUS", 1)
	if err == nil && len(channels) > 0 {
		return errors.New("the server is a replica that does not log what it applies; restart it with --log-slave-updates")
	}
	return withGrant(err, "SLAVE MONITOR ON *.*")
}

func loggedDomains(conn *mysqlwire.Conn) (*binlog.GTIDPos, error) {
	row, err := conn.Row("SELECT @@GLOBAL.gtid_binlog_pos", 1)
	if err != nil {
		return nil, fmt.Errorf("read gtid_binlog_pos: %w", err)
	}
	return binlog.ParseGTIDPos(row[0])
}

// domainsAt has the server read a file up to a place. It returns nil if no event ends there.
func domainsAt(conn *mysqlwire.Conn, at *point) (*binlog.GTIDPos, error) {
	defer func(silence time.Duration) { conn.Silence = silence }(conn.Silence)
	conn.Silence = copySilence
	row, err := conn.Row(fmt.Sprintf("SELECT IFNULL(BINLOG_GTID_POS(%s, %d), 'none')", literal(at.file.name), at.offset), 1)
	if err != nil || row[0] == "none" {
		return nil, err
	}
	return binlog.ParseGTIDPos(row[0])
}

// addDomains completes the end of the log. The slow way is needed only while commits follow each other closely.
func (s *server) addDomains(conn *mysqlwire.Conn, end *point) (*point, error) {
	const attempts = 10
	for range attempts {
		domains, err := loggedDomains(conn)
		if err != nil {
			return nil, err
		}
		later, err := s.logEnd(conn)
		if err != nil {
			return nil, err
		}
		if *later == *end {
			end.domains = domains
			return end, nil
		}
		end = later
	}
	var err error
	if end.domains, err = domainsAt(conn, end); err == nil && end.domains == nil {
		err = fmt.Errorf("the server finds no GTID position at the end of its log, %s", end.Position())
	}
	return end, err
}

// resumeMariaDB says how to go on from start, and returns the point as the server knows it.
func (s *server) resumeMariaDB(conn *mysqlwire.Conn, start, end *point, request *binlog.Request) (*point, error) {
	live := &point{server: s.uuid}
	if start.gtids != nil {
		return nil, otherKindError(start, conn)
	}
	if start.domains != nil {
		live.domains = start.domains.Clone()
	}
	if start.domains == nil || start.file.name != "" && start.onServer(s.uuid) {
		if err := checkHasPlace(start, end, s); err != nil {
			return nil, err
		}
		files, err := listLogFiles(conn)
		if err != nil {
			return nil, err
		}
		if kept := slices.Contains(files, start.file.name); kept || start.domains == nil {
			request.File, request.Offset = start.file.name, start.offset
			live.file, live.offset = start.file, start.offset
			if kept && start.offset <= math.MaxUint32 { // the server's function takes no more
				err = checkPlaceMatches(conn, live)
			}
			return live, err
		}
	}
	request.After = start.domains
	return live, s.checkHasDomains(conn, start)
}

// checkPlaceMatches tells apart servers that share a server_id. A point without GTIDs gains them.
func checkPlaceMatches(conn *mysqlwire.Conn, at *point) error {
	domains, err := domainsAt(conn, at)
	switch {
	case err != nil:
		return fmt.Errorf("find the GTIDs at %s: %w", at.Position(), err)
	case at.domains == nil && domains == nil:
		return fmt.Errorf("no event ends at %s:%d; start from the end of a transaction", at.file.name, at.offset)
	case at.domains != nil && (domains == nil || !at.domains.Matches(domains)):
		return fmt.Errorf("the server's log does not have %q at %s:%d, so a different server with the same server_id answers "+
			"at this address, or it was restored or its log was reset; correct the uri, or %s",
			at.domains, at.file.name, at.offset, startAnew)
	}
	at.domains = domains
	return nil
}

// checkHasDomains is needed because the server passes over a domain that it has never seen. It does itself
// refuse a GTID that is not in its history.
func (s *server) checkHasDomains(conn *mysqlwire.Conn, start *point) error {
	logged, err := loggedDomains(conn)
	switch {
	case err != nil || logged.Contains(start.domains) && (start.onServer(s.uuid) || !start.domains.Empty()):
		return err
	case start.onServer(s.uuid):
		return lacksTransactionsError(start.domains, logged)
	}
	return strangerError(s, start, start.domains, logged)
}

// committedThrough reports whether the server has made visible all that precedes the point, XA COMMITs apart.
// It moves Binlog_snapshot_position under the same lock as it commits a group.
func (s *server) committedThrough(conn *mysqlwire.Conn, p *point) (bool, error) {
	rows, err := conn.Strings("SHOW STATUS LIKE 'Binlog\\_snapshot\\_%'", 2)
	if err != nil {
		return false, fmt.Errorf("find the last commit's position: %w", err)
	}
	status := map[string]string{}
	for _, row := range rows {
		status[strings.ToLower(row[0])] = row[1]
	}
	committed := &point{server: s.uuid}
	if err := committed.setPlace(status["binlog_snapshot_file"], status["binlog_snapshot_position"]); err != nil {
		return false, fmt.Errorf("find the last commit's position: %w", err)
	}
	return committed.reaches(p.file, p.offset), nil
}

// awaitCommitted waits for the point, or for the end of the log if the point has no place in it.
func (s *server) awaitCommitted(ctx context.Context, conn *mysqlwire.Conn, p *point) error {
	end, err := s.logEnd(conn)
	if err != nil {
		return err
	}
	if !p.onServer(s.uuid) || !end.reaches(p.file, p.offset) {
		if p.domains == nil {
			return otherServerError(p, s)
		}
		if err := s.checkHasDomains(conn, p); err != nil {
			return err
		}
		if p, err = s.logEnd(conn); err != nil {
			return err
		}
	}
	for {
		if visible, err := s.committedThrough(conn, p); visible || err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, settleInterval); err != nil {
			return err
		}
	}
}

// preparedXIDs lists the XA transactions whose COMMIT may be logged and not yet visible.
func preparedXIDs(conn *mysqlwire.Conn) (xids []string, err error) {
	rows, err := conn.Strings("XA RECOVER", 4)
	if err != nil {
		return nil, fmt.Errorf("list the prepared XA transactions: %w", err)
	}
	for _, row := range rows {
		xids = append(xids, strings.Join(row, ","))
	}
	return xids, nil
}
