// Package topology tells whether what is written to one MySQL or MariaDB server reaches another.
package topology

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlconn"
)

// These say why a changefeed would read its own writes.
var (
	ErrSameServer = errors.New("the sink is the source's own server, so each change would be applied to the table that it came from")
	ErrReplica    = errors.New("the source is a replica of the sink's server, so each change would come back and be applied again")
)

// ErrPerhapsReplica reports a source that has replicated from the target, but whose channels are filtered or cannot be seen.
var ErrPerhapsReplica = errors.New("the source may be a replica of the sink's server, and each change would then come back and be applied again")

// Same reports whether both pools lead to one server, whatever their addresses. It goes by a named lock,
// since clones share their IDs. That is taken on a, which should be a target: some clusters refuse named locks.
func Same(ctx context.Context, a, b *sql.DB) (same bool, err error) {
	holder, err := a.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer holder.Close()
	witness, err := b.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer witness.Close()
	lock := "'tailrace-probe:" + rand.Text() + "'"
	if _, err := holder.ExecContext(ctx, "DO GET_LOCK("+lock+", 0)"); err != nil {
		return false, err
	}
	const errNotSupported = 1235
	if err = witness.QueryRowContext(ctx, "SELECT IS_USED_LOCK("+lock+") IS NOT NULL").Scan(&same); mysqlconn.Number(err) == errNotSupported {
		err = nil
	}
	_, released := holder.ExecContext(ctx, "DO RELEASE_LOCK("+lock+")")
	return same, errors.Join(err, released)
}

// Apart returns nil if writes to the target are not seen to reach the source. It does not see through a third server.
func Apart(ctx context.Context, source, target *sql.DB) error {
	if same, err := Same(ctx, target, source); err != nil || same {
		return cmp.Or(err, ErrSameServer)
	}
	var logs, mariaDB bool
	var id, uuid string
	err := target.QueryRowContext(ctx, "SELECT @@log_bin, @@server_id, CONCAT('' /*!80000 , @@server_uuid */)").Scan(&logs, &id, &uuid)
	if err != nil || !logs {
		return err
	}
	if err := source.QueryRowContext(ctx, "SELECT @@version LIKE '%MariaDB%'").Scan(&mariaDB); err != nil {
		return err
	}
	channels, err := Channels(ctx, source, mariaDB)
	if mysqlconn.Number(err) != 0 {
		return guessFromGTIDs(ctx, source, mariaDB, id)
	}
	for _, channel := range channels {
		switch {
		case cmp.Or(channel["Replica_IO_Running"], channel["Slave_IO_Running"]) == "No":
		case cmp.Or(channel["Source_Server_Id"], channel["Master_Server_Id"]) != id:
		case !mariaDB && cmp.Or(channel["Source_UUID"], channel["Master_UUID"]) != uuid:
		case mariaDB && lacksPlace(ctx, target, channel):
		case filtered(channel):
			err = ErrPerhapsReplica
		default:
			return ErrReplica
		}
	}
	return err
}

// Channels returns the state of each stream by which the server replicates from another.
func Channels(ctx context.Context, db *sql.DB, mariaDB bool) ([]mysqlconn.Record, error) {
	if mariaDB {
		return mysqlconn.Records(ctx, db, "SHOW ALL SLAVES STATUS")
	}
	const errSyntax = 1064 // before MySQL 8.0.22
	channels, err := mysqlconn.Records(ctx, db, "SHOW REPLICA STATUS")
	if mysqlconn.Number(err) == errSyntax {
		return mysqlconn.Records(ctx, db, "SHOW SLAVE STATUS")
	}
	return channels, err
}

// guessFromGTIDs serves where the channels are hidden, as MariaDB's are without SLAVE MONITOR.
func guessFromGTIDs(ctx context.Context, source *sql.DB, mariaDB bool, targetID string) error {
	if !mariaDB {
		return nil // without REPLICATION CLIENT the log cannot be read either
	}
	var applied string
	err := source.QueryRowContext(ctx, "SELECT @@gtid_slave_pos").Scan(&applied)
	if strings.Contains(applied, "-"+targetID+"-") {
		return ErrPerhapsReplica
	}
	return err
}

// lacksPlace tells the channel's primary from a MariaDB server that only has the same server_id.
func lacksPlace(ctx context.Context, target *sql.DB, channel mysqlconn.Record) (lacks bool) {
	err := target.QueryRowContext(ctx, "SELECT BINLOG_GTID_POS(?, ?) IS NULL", channel["Master_Log_File"], channel["Read_Master_Log_Pos"]).Scan(&lacks)
	return err == nil && lacks
}

func filtered(channel mysqlconn.Record) bool {
	for column, value := range channel {
		if strings.HasPrefix(column, "Replicate_") && value != "" {
			return true
		}
	}
	return false
}
