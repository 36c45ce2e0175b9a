// Package change holds the words that all stages share: positions, table definitions, rows, blocks and batches.
package change

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// Timestamp is a commit timestamp: the source's commit time in milliseconds, then 18 bits of counter.
// It rises strictly within one reading of a log and means nothing outside it.
type Timestamp uint64

const counterBits = 18

// Next returns the timestamp after t for a transaction that committed at the given Unix microsecond.
func (t Timestamp) Next(micros int64) Timestamp {
	return max(t+1, Timestamp(max(micros, 0)/1000)<<counterBits)
}

// Time returns the commit time, to the millisecond.
func (t Timestamp) Time() time.Time { return time.UnixMilli(int64(t >> counterBits)) }

// Position orders changes: by transaction, then by row number within it.
type Position struct {
	TS  Timestamp
	Row uint64
}

// EndOf returns the position after every row of the transaction at ts.
func EndOf(ts Timestamp) Position { return Position{ts, math.MaxUint64} }

// Compare returns -1, 0 or 1 as p is before, at or after other.
func (p Position) Compare(other Position) int {
	if p.TS != other.TS {
		return cmp.Compare(p.TS, other.TS)
	}
	return cmp.Compare(p.Row, other.Row)
}

// SourcePosition is a place between two transactions, in the source's own terms. It outlives the process.
// Only the source's driver can compare two of them.
type SourcePosition string

// Boundary is a place between two transactions, under both of its names.
type Boundary struct {
	TS     Timestamp      `json:"ts"`
	Source SourcePosition `json:"source"`
}

// Txn says where a transaction came from.
type Txn struct {
	TS     Timestamp `json:"-"`
	Micros int64     `json:"micros"` // commit time at the source, in Unix microseconds
	// Domain and Sequence are the two halves of the GTID. Domain is empty without GTIDs. Sequence then tells
	// apart the parts into which a driver has cut one transaction, and is zero as a rule.
	Domain   string `json:"domain,omitempty"`
	Sequence uint64 `json:"sequence,omitempty"`
	// Server identifies the server in whose log the transaction begins at File and Offset. In a log without
	// files, Offset is the LSN of the commit.
	Server   string `json:"server,omitempty"`
	File     string `json:"file,omitempty"`
	Offset   uint64 `json:"offset,omitempty"`
	ServerID uint32 `json:"server_id,omitempty"` // of the server that first ran it
	Thread   uint32 `json:"thread,omitempty"`
}

// ID names the transaction in a way that holds when the log is read again.
func (t *Txn) ID() string {
	if t.Domain != "" {
		return fmt.Sprintf("%s:%d", t.Domain, t.Sequence)
	}
	if t.File != "" || t.Server == "" {
		return fmt.Sprintf("%s:%d", t.File, t.Offset)
	}
	lsn := fmt.Sprintf("%X/%X", t.Offset>>32, uint32(t.Offset))
	if t.Sequence != 0 {
		return fmt.Sprintf("%s+%X", lsn, t.Sequence)
	}
	return lsn
}

// Same reports whether both have the same ID.
func (t *Txn) Same(other *Txn) bool {
	if t.Domain != "" || other.Domain != "" {
		return t.Sequence == other.Sequence && t.Domain == other.Domain
	}
	return t.Offset == other.Offset && t.File == other.File && t.Sequence == other.Sequence
}

// Span is a stretch of a log that was cut into blocks at one time, at most one for each table. It holds
// whole transactions, or a piece of one that is large or has an [Event].
type Span struct {
	From Boundary // before its first transaction
	To   Boundary // after its last; zero if that goes on
	End  Position // orders the span, and its blocks, among the others
}

// Open reports whether the span ends inside a transaction.
func (s *Span) Open() bool { return s.To.TS == 0 }
