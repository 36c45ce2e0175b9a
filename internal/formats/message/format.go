// Package message joins the sinks that send messages (Kafka, file, stdout) to the formats that write them.
//
// A sink has one [Format], and an [Encoder] for each of its buffers. An encoder appends bytes to a [Buffer], and
// describes them as [Record]s. It decides what is said, and the sink how that gets there.
package message

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// Format is safe for concurrent use.
type Format interface {
	// Check reports whether the table can be written. Encoders also meet definitions that it has not seen.
	Check(ctx context.Context, table *change.Table) error
	// Forget frees what was compiled for the tables.
	Forget(names ...change.Name)
	NewEncoder() Encoder
}

// Encoder belongs to one goroutine, and is used between Start and Stop. After an error, what it has added
// to the buffer is not sent. It may do I/O once for a table definition, and allocates nothing for a row.
type Encoder interface {
	// Start begins a batch whose processing time is now. write is nil for a sink that takes lines, and if no rows are to come.
	Start(now time.Time, write *Write)
	// Row adds the records of one change.
	Row(ctx context.Context, out *Buffer, row *change.Row) error
	// SchemaChange adds the records, if any, of a statement.
	SchemaChange(ctx context.Context, out *Buffer, schema sink.SchemaChange) error
	// Stop lets go of the batch.
	Stop()
}

// Announcer is an Encoder that also reports on the changefeed itself, in side topics.
type Announcer interface {
	// Joined adds the records for a table or database that is about to get its first rows.
	Joined(ctx context.Context, out *Buffer, table *change.Table) error
	// EndWrite adds the records that the write given to Start still owes.
	EndWrite(ctx context.Context, out *Buffer) error
	// Heartbeat adds a sign of life.
	Heartbeat(ctx context.Context, out *Buffer) error
}

// Write is what lasts through the batches of one sink.Writer, which different encoders may get in turn.
type Write struct {
	Group sink.Group
	// Unfinished is the format's own. While it is not nil, the sink must call EndWrite before it commits.
	Unfinished any
}
