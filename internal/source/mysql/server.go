package mysql

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/mysql/binlog"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// MySQL's error numbers.
const (
	errDatabaseDenied   = 1044
	errUnknownDatabase  = 1049
	errTableDenied      = 1142
	errColumnDenied     = 1143
	errUnknownTable     = 1146
	errLockWaitTimeout  = 1205
	errPrivilegeMissing = 1227
	errLogUnreadable    = 1236
	errLockedNoWait     = 3572
)

// server is what one connection finds out about the server behind it.
type server struct {
	uuid           string // MariaDB has none, and its server_id stands in
	mariaDB        bool
	gtids          bool // every new transaction has one of MySQL's
	lowerCaseNames bool
	format         string
	rowImage       string
}

func checkVersion(text string) error {
	if binlog.IsMariaDB(text) && binlog.ParseVersion(text)/100 != mariaDBSeries {
		return fmt.Errorf("the server is %s; of MariaDB, only 10.11 can be a source", text)
	}
	if binlog.ParseVersion(text) < oldestVersion {
		return fmt.Errorf("the server is MySQL %s; a source must be 8.0 or later", text)
	}
	return nil
}

func inspect(conn *mysqlwire.Conn) (*server, error) {
	identity := "@@server_uuid, @@GLOBAL.gtid_mode"
	if isMariaDB(conn) {
		identity = "CONCAT('id-', @@GLOBAL.server_id), ''"
	}
	row, err := conn.Row("SELECT @@log_bin, "+identity+", @@lower_case_table_names, "+
		"@@GLOBAL.binlog_format, @@GLOBAL.binlog_row_image", 6)
	if err != nil {
		return nil, fmt.Errorf("read the server's settings: %w", err)
	}
	if row[0] != "1" {
		return nil, errors.New("the server keeps no binlog (log_bin is OFF); restart it with --log-bin")
	}
	return &server{
		uuid: row[1], mariaDB: isMariaDB(conn), gtids: row[2] == "ON", lowerCaseNames: row[3] != "0", format: row[4], rowImage: row[5],
	}, nil
}

// howToSet returns the way to give a variable a lasting value.
func (s *server) howToSet(variable, value string) string {
	if s.mariaDB {
		return fmt.Sprintf("run SET GLOBAL %s = '%s', put that in the server's option file too,", variable, value)
	}
	return fmt.Sprintf("run SET PERSIST %s = '%s'", variable, value)
}

// checkLogging refuses a server whose log, by default, would not hold whole rows of every change.
func (s *server) checkLogging(conn *mysqlwire.Conn) error {
	if s.format != "ROW" {
		return fmt.Errorf("binlog_format is %s; %s and reconnect the writers", s.format, s.howToSet("binlog_format", "ROW"))
	}
	if s.rowImage != "FULL" {
		return fmt.Errorf("binlog_row_image is %s; %s and reconnect the writers", s.rowImage, s.howToSet("binlog_row_image", "FULL"))
	}
	if s.mariaDB {
		return checkMariaDBReplica(conn)
	}
	const replicaWordsVersion = 80026
	word := "replica"
	if serverVersion(conn) < replicaWordsVersion {
		word = "slave"
	}
	logged, err := conn.Row("SELECT @@log_"+word+"_updates", 1)
	if err != nil || logged[0] == "1" {
		return err
	}
	channels, err := conn.Strings("SHOW "+word+" STATUS", 1)
	if err == nil && len(channels) > 0 {
		return fmt.Errorf("the server is a replica that does not log what it applies; restart it with --log-%s-updates", word)
	}
	return withGrant(err, "REPLICATION CLIENT ON *.*")
}

func logStatusStatement(conn *mysqlwire.Conn) string {
	const renamedVersion = 80200
	if serverVersion(conn) < renamedVersion || isMariaDB(conn) {
		return "SHOW MASTER STATUS"
	}
	return "SHOW BINARY LOG STATUS"
}

// logEnd returns the end of the server's log, without a GTID set.
func (s *server) logEnd(conn *mysqlwire.Conn) (*point, error) {
	row, err := conn.Row(logStatusStatement(conn), 2)
	if err != nil {
		return nil, fmt.Errorf("find the binlog's end: %w", withGrant(err, "REPLICATION CLIENT ON *.*"))
	}
	end := &point{server: s.uuid}
	return end, end.setPlace(row[0], row[1])
}

// listLogFiles returns the names of the files that the server still has, the oldest first.
func listLogFiles(conn *mysqlwire.Conn) (names []string, err error) {
	rows, err := conn.Strings("SHOW BINARY LOGS", 1)
	if err != nil {
		return nil, fmt.Errorf("list the binlog files: %w", err)
	}
	for _, row := range rows {
		names = append(names, row[0])
	}
	return names, nil
}

func executedGTIDs(conn *mysqlwire.Conn) (*binlog.GTIDSet, error) {
	row, err := conn.Row("SELECT @@GLOBAL.gtid_executed", 1)
	if err != nil {
		return nil, fmt.Errorf("read gtid_executed: %w", err)
	}
	return binlog.ParseGTIDSet(row[0])
}

func readCharsets(conn *mysqlwire.Conn) (map[uint64]binlog.Charset, error) {
	collations := "COLLATIONS"
	if isMariaDB(conn) { // where a collation that serves several character sets has an ID for each
		collations = "COLLATION_CHARACTER_SET_APPLICABILITY"
	}
	rows, err := conn.Strings("SELECT ID, CHARACTER_SET_NAME, MAXLEN FROM information_schema."+collations+
		" JOIN information_schema.CHARACTER_SETS USING (CHARACTER_SET_NAME)", 3)
	if err != nil {
		return nil, fmt.Errorf("list the collations: %w", err)
	}
	charsets := make(map[uint64]binlog.Charset, len(rows))
	for _, row := range rows {
		id, idErr := strconv.ParseUint(row[0], 10, 64)
		maxBytes, sizeErr := strconv.Atoi(row[2])
		if err := errors.Join(idErr, sizeErr); err != nil {
			return nil, fmt.Errorf("list the collations: %w", err)
		}
		charsets[id] = binlog.Charset{Name: row[1], MaxBytes: maxBytes}
	}
	return charsets, nil
}

// withGrant adds the remedy to an error that is for want of a privilege.
func withGrant(err error, privilege string) error {
	switch mysqlwire.Number(err) {
	case errDatabaseDenied, errTableDenied, errColumnDenied, errPrivilegeMissing:
		return fmt.Errorf("%w; GRANT %s to the source's user", err, privilege)
	}
	return err
}
