package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/binlogretention"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
	"github.com/tailrace-cdc/tailrace/internal/mysql/topology"
	"github.com/tailrace-cdc/tailrace/internal/source"
)

const (
	leastRetention   = 24 * time.Hour
	advisedRetention = 7 * 24 * time.Hour // the most that RDS for MySQL takes
)

func (m *mysqlSource) checkBinlog(ctx context.Context, s *Section) {
	before := len(s.Findings)
	switch {
	case m.on("log_bin"):
	case m.onRDS():
		s.add(Problem, "the server keeps no binlog", "turn on automated backups; on Aurora, set binlog_format = ROW in the cluster's parameter group")
	default:
		s.add(Problem, "the server keeps no binlog", "put in its option file in place of any skip-log-bin, and restart it", "log-bin = binlog")
	}
	const reconnect = ", then have its writers reconnect"
	if format := m.variables["binlog_format"]; format != "ROW" {
		m.needsSetting(s, Problem, "binlog_format is "+format+", so the log does not hold the rows that change", "binlog_format", "'ROW'", reconnect)
	}
	if image := m.variables["binlog_row_image"]; image != "FULL" {
		m.needsSetting(s, Problem, "binlog_row_image is "+image+", so the log does not hold whole rows", "binlog_row_image", "'FULL'", reconnect)
	}
	m.checkReplicationGrants(ctx, s)
	m.readable = len(s.Findings) == before
	m.checkReplica(ctx, s)
	m.checkRetention(ctx, s)
	if !m.MariaDB && !m.on("gtid_mode") {
		s.add(Note, "gtid_mode is "+m.variables["gtid_mode"]+", so a failover to another server cannot be followed",
			"to allow that, put in the server's option file, and restart it", "gtid-mode = ON", "enforce-gtid-consistency = ON")
	}
}

func (m *mysqlSource) checkReplicationGrants(ctx context.Context, s *Section) {
	missing := m.grants.Missing(change.Name{}, "REPLICATION SLAVE")
	// The other privilege has several names, and SUPER may stand in for it, so it is tried.
	statement := "SHOW BINARY LOG STATUS"
	if m.MariaDB || m.Version < 80200 {
		statement = "SHOW MASTER STATUS"
	}
	status, err := mysqlconn.Records(ctx, m.db, statement)
	if mysqlconn.Number(err) == errPrivilegeMissing {
		missing = append(missing, "REPLICATION CLIENT")
	} else if !s.failed(ctx, "find the binlog's end", err) && len(status) > 0 {
		m.logStatus = status[0]
	}
	if len(missing) > 0 {
		m.needsGrants(s, Problem, "cannot read the binlog without "+list(missing), m.grants.Statement(change.Name{}, missing...))
	}
}

func (m *mysqlSource) checkReplica(ctx context.Context, s *Section) {
	if m.on("log_replica_updates") || m.on("log_slave_updates") || !m.on("log_bin") || m.MariaDB && m.variables["gtid_slave_pos"] == "" {
		return
	}
	channels, err := topology.Channels(ctx, m.db, m.MariaDB)
	denied := mysqlconn.Number(err) == errPrivilegeMissing
	switch {
	case denied && m.MariaDB:
		m.needsGrants(s, Problem, "cannot tell whether the server is still a replica, which would not log what it applies",
			m.grants.Statement(change.Name{}, "SLAVE MONITOR"))
	case denied, s.failed(ctx, "tell whether the server is a replica", err), len(channels) == 0:
	case m.variables["log_replica_updates"] != "":
		s.add(Problem, "the server is a replica that does not log what it applies", "put in its option file, and restart it", "log-replica-updates = ON")
	default:
		s.add(Problem, "the server is a replica that does not log what it applies", "put in its option file, and restart it", "log-slave-updates = ON")
	}
}

func (m *mysqlSource) checkRetention(ctx context.Context, s *Section) {
	kept, err := binlogretention.Read(func(statement string) ([][]string, error) { return mysqlconn.Strings(ctx, m.db, statement) })
	span := shortDuration(kept.Period)
	if kept.Period == 0 {
		span = "minutes"
	}
	cause := "the binlog is kept for only " + span + "; after a longer stop, of Tailrace or of one table, tables must be copied anew"
	switch {
	case kept.RDS && mysqlconn.Number(err) == errTableDenied:
		m.needsGrants(s, Warning, "cannot see how long Amazon RDS keeps the binlog, which by default is only minutes",
			m.grants.Statement(change.Name{Schema: "mysql", Table: "rds_configuration"}, "SELECT"))
	case s.failed(ctx, "check the binlog's retention", err), kept.Unlimited, kept.Period >= leastRetention:
	case kept.RDS:
		s.add(Warning, "on Amazon RDS "+cause, m.runThere(), kept.Remedy(advisedRetention)+";")
	default:
		m.needsSetting(s, Warning, cause, "binlog_expire_logs_seconds", strconv.Itoa(int(advisedRetention.Seconds())), "")
	}
}

func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// checkLogFilters finds the databases whose changes the server leaves out of its log.
func (m *mysqlSource) checkLogFilters(f *feed) {
	unlogged := slices.DeleteFunc(slices.Clone(f.databases), func(database string) bool {
		return mysqlconn.Logs(m.logStatus["Binlog_Do_DB"], m.logStatus["Binlog_Ignore_DB"], database)
	})
	if len(unlogged) == 0 {
		return
	}
	cause := "the source leaves " + list(unlogged) + " out of its binlog, so changes there cannot be carried"
	if m.logStatus["Binlog_Do_DB"] == "" {
		f.add(Problem, cause, "remove that binlog-ignore-db from the source's option file, and restart it")
		return
	}
	for i := range unlogged {
		unlogged[i] = "binlog-do-db = " + unlogged[i]
	}
	f.add(Problem, cause, "add to the source's option file, and restart it", unlogged...)
}

// checkStart asks for the log at a configured position.
func (m *mysqlSource) checkStart(ctx context.Context, f *feed) {
	if f.config.Start == config.StartSnapshot || f.config.Start == config.StartNow || m.options.Brief || !m.readable {
		return
	}
	point, err := m.driver.Parse(change.SourcePosition(f.config.Start))
	if f.failed(ctx, "read start", err) {
		return
	}
	switch err := m.driver.Read(ctx, point, firstEvent{}); {
	case errors.Is(err, errLogArrived):
	case ctx.Err() != nil:
		f.Unfinished = true
	default:
		f.add(Warning, fmt.Sprintf("the binlog cannot be read from start, which only a first run needs: %v", err),
			"unless the changefeed has run before, give a position that the source still has, or set", "start: snapshot")
	}
}

var errLogArrived = errors.New("the log has begun to arrive")

// firstEvent ends a reading at its first transaction or heartbeat, before any other method can be called.
type firstEvent struct{ source.Handler }

func (firstEvent) Begin(*change.Txn) error         { return errLogArrived }
func (firstEvent) Commit(source.Point, bool) error { return errLogArrived }
