package binlog

import (
	"bytes"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlwire"
)

// Query is a logged statement.
type Query struct {
	Statement []byte
	Thread    uint32
	// ErrorNumber is not zero if the statement failed after it had changed something.
	ErrorNumber uint16

	seconds  uint32
	database []byte
	status   []byte
}

// Parse reads a QueryEvent or an ExecuteLoadEvent.
func (q *Query) Parse(event *Event) error {
	const loadFieldsSize = 13
	cursor := mysqlwire.Cursor{Rest: event.Body}
	q.seconds = event.Seconds
	q.Thread = uint32(cursor.Uint(4))
	cursor.Bytes(4) // duration
	databaseSize := cursor.Uint(1)
	q.ErrorNumber = uint16(cursor.Uint(2))
	statusSize := cursor.Uint(2)
	if event.Type == ExecuteLoadEvent {
		cursor.Bytes(loadFieldsSize)
	}
	q.status = cursor.Bytes(statusSize)
	q.database = cursor.Bytes(databaseSize)
	cursor.Bytes(1)
	q.Statement = cursor.Rest
	if cursor.Short {
		return ErrMalformed
	}
	return nil
}

// The status variables that matter, or whose size varies.
const (
	statusOptions          = 0
	statusSQLMode          = 1
	statusAutoIncrement    = 3
	statusCollations       = 4
	statusTimeZone         = 5
	statusCatalog          = 6
	statusInvoker          = 11
	statusDatabases        = 12
	statusMicros           = 13
	statusExplicitDefaults = 16
	statusUTF8MB4Collation = 18
	statusMariaDBMicros    = 128
	statusAlterPhase       = 130
)

const optionNoForeignKeyChecks = 1 << 26

// MariaDB's bits in statusOptions and statusAlterPhase.
const (
	optionExplicitDefaults                 = 1 << 24
	optionIfExists                         = 1 << 28
	phaseStart, phaseCommit, phaseRollback = 1 << 1, 1 << 2, 1 << 3
)

// otherStatusSizes has the sizes of the remaining status variables.
var otherStatusSizes = map[uint64]uint64{7: 2, 8: 2, 9: 8, 10: 4, 17: 8, 19: 1, 20: 1, 129: 8}

// Status is what is logged beside a statement.
type Status struct {
	change.Session // all but ServerVersion
	// IfExists is set if sql_if_exists was on, so that the statement's tables need not exist.
	IfExists bool
	// Tentative is set for an ALTER that binlog_alter_two_phase logs as it starts or is rolled back. One that
	// takes effect is logged again.
	Tentative bool
}

// Status reads the status variables.
func (q *Query) Status(mariaDB bool) (Status, error) {
	session := Status{Session: change.Session{Database: string(q.database), Micros: int64(q.seconds) * 1e6, MariaDB: mariaDB}}
	status := mysqlwire.Cursor{Rest: q.status}
	for len(status.Rest) > 0 && readStatus(&status, &session) {
		continue
	}
	if status.Short {
		return Status{}, ErrMalformed
	}
	return session, nil
}

// readStatus returns false at an unknown variable. Servers write new ones last, so that readers may stop there.
func readStatus(status *mysqlwire.Cursor, session *Status) bool {
	switch code := status.Uint(1); code {
	case statusOptions:
		options := status.Uint(4)
		if session.NoForeignKeyChecks = options&optionNoForeignKeyChecks != 0; session.MariaDB {
			session.ImplicitTimestampDefaults = options&optionExplicitDefaults == 0
			session.IfExists = options&optionIfExists != 0
		}
	case statusAlterPhase:
		phase := status.Uint(1)
		session.Tentative = phase&(phaseStart|phaseRollback) != 0
		if phase&(phaseCommit|phaseRollback) != 0 {
			status.Bytes(8) // the sequence number of its start
		}
	case statusSQLMode:
		session.SQLMode = status.Uint(8)
	case statusAutoIncrement:
		session.AutoIncrementIncrement = uint16(status.Uint(2))
		session.AutoIncrementOffset = uint16(status.Uint(2))
	case statusCollations:
		session.ClientCollation = uint16(status.Uint(2))
		session.ConnectionCollation = uint16(status.Uint(2))
		session.ServerCollation = uint16(status.Uint(2))
	case statusTimeZone:
		session.TimeZone = string(status.Bytes(status.Uint(1)))
	case statusCatalog:
		status.Bytes(status.Uint(1))
	case statusInvoker:
		status.Bytes(status.Uint(1)) // user
		status.Bytes(status.Uint(1)) // host
	case statusDatabases:
		const tooManyToList = 254
		for count := status.Uint(1); count > 0 && count != tooManyToList; count-- {
			status.Bytes(uint64(bytes.IndexByte(status.Rest, 0) + 1))
		}
	case statusMicros, statusMariaDBMicros:
		session.Micros += int64(status.Uint(3))
	case statusExplicitDefaults:
		session.ImplicitTimestampDefaults = status.Uint(1) == 0
	case statusUTF8MB4Collation:
		session.UTF8MB4Collation = uint16(status.Uint(2))
	default:
		size, known := otherStatusSizes[code]
		status.Bytes(size)
		return known
	}
	return true
}
