package sink

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var (
	// ErrSuperseded reports that another process has since opened the same changefeed on the same sink.
	ErrSuperseded = errors.New("another process has taken over this changefeed; run it in one place only, or rename one")
	// ErrRewound reports that the sink holds older checkpoints than it had accepted, as after a restore.
	// The changefeed starts again from them.
	ErrRewound = errors.New("the sink's checkpoints went back in time")
	// ErrDrift marks the failure of a write that did not find a row as the source had it.
	ErrDrift = errors.New("drift")
	// ErrAdapted marks the failure of a write from which the sink has learnt, so that the next try may succeed.
	ErrAdapted = errors.New("it is tried again in another way")
	// ErrUncreatable marks a failure of Prepare that leaves the sink without the table. DDL at the source, which may
	// be the remedy, then need not wait for it.
	ErrUncreatable = errors.New("the sink cannot have this definition")
	// ErrCopyAgain is Apply's answer to a change after which a shard's rows may differ from the source's. It has done
	// nothing, and is called again, without a Recover, with checkpoints that start the shard over.
	ErrCopyAgain = errors.New("the shard must be copied again")
)

// Sink delivers one changefeed's changes and keeps its checkpoints. Calls for different tables may be
// concurrent; those for one table never are. All return soon after their context ends. After any error
// for a table, the next call for it is Recover.
type Sink interface {
	// RunsCascades reports whether the sink carries out foreign-key actions itself, and so needs related
	// tables in one order.
	RunsCascades() bool

	// Load connects, fences off all earlier writers and returns what is stored. It is the first call,
	// and is repeated, with no other call under way, whenever the changefeed starts again.
	Load(ctx context.Context) (Stored, error)
	// Recover makes sure that no earlier write for the tables can still take effect, then returns the
	// checkpoints of those that have one.
	Recover(ctx context.Context, names []change.Name) ([]Checkpoint, error)
	// SaveMark stores the changefeed's mark. It must not become durable before the commits that preceded it.
	SaveMark(ctx context.Context, mark Mark) error
	// Forget removes the tables' checkpoints.
	Forget(ctx context.Context, names []change.Name) error

	// Prepare makes a table or database ready for rows. It may be repeated after a crash.
	Prepare(ctx context.Context, table *change.Table, purpose Purpose) error
	// Complete does what Prepare put off until after the copy. It may be repeated, and may take long.
	Complete(ctx context.Context, table *change.Table) error
	// Begin opens a write. It does no I/O.
	Begin(group Group) Writer
	// Apply carries out a schema change exactly once, then stores the checkpoints, all or none. If it is cut
	// short, the next write to those tables is an Apply of the same change, known by its DDL's Txn.ID.
	// Only if one of the tables has meanwhile been removed or is to be copied again does that carry fewer
	// tables, and drop the others.
	Apply(ctx context.Context, schema SchemaChange, checkpoints []Checkpoint) error

	Close() error
}

// Overwriter is a sink that keeps tables, and can copy one over its old rows: see Batch.Replaces.
type Overwriter interface {
	// SortsAlike reports whether the sink orders the table's keys as the source does. If not, a table is
	// overwritten in one write.
	SortsAlike(table *change.Table) bool
}

// Prober is a sink whose tables others can lock. A write that waits for a lock holds memory, and a probe none.
type Prober interface {
	// Probe returns once no lock on the whole of any of the tables would hold up a write, or fails as that would.
	Probe(ctx context.Context, names []change.Name) error
}

// Bequeather is a sink in which a schema change can be cut short, and outlast the process that began it.
type Bequeather interface {
	// Unfinished follows Load. It returns what another changefeed must know to finish this one's schema changes
	// exactly once, or nothing if there are none. A table that moves again has the answers joined, oldest first.
	Unfinished(ctx context.Context) (string, error)
}

// FaultJudge is a sink that can tell faults that end by themselves, such as a deadlock, from lasting ones.
type FaultJudge interface {
	Passing(err error) bool
}

// Streamer is a sink that folds a batch and sends it piece by piece. It gets larger batches for the same grant.
type Streamer interface {
	// Streams reports whether, in place of twice the size of all its rows, the table needs buffers of only
	// twice its largest row.
	Streams(table *change.Table) bool
}

// Wrapper is a sink that hands its work on to another, whose optional interfaces count as its own. So those
// are looked for with [As], and never by a type assertion.
type Wrapper interface {
	Unwrap() Sink
}

// As returns the outermost of a sink's layers that is a T, provided that the innermost is one.
func As[T any](s Sink) (layer T, ok bool) {
	if wrapper, wraps := s.(Wrapper); wraps {
		if layer, ok = As[T](wrapper.Unwrap()); !ok {
			return layer, false
		}
	}
	if own, able := s.(T); able {
		return own, true
	}
	return layer, ok
}

// Purpose says why a table is being prepared.
type Purpose int

const (
	// FirstCopy creates the table if it is missing. What happens to rows already in it is configured.
	FirstCopy Purpose = iota
	// RepeatedCopy empties a table that this changefeed has written before. It has no Create text.
	RepeatedCopy
	// NoCopy creates the table if it is missing, and keeps its rows.
	NoCopy
	// OverwritingCopy is like NoCopy, but a copy is going to replace or remove every row. Only an Overwriter gets it.
	OverwritingCopy
)

// Group is what a writer needs to know of its tables. Its functions take the source's names, and may be called
// until the writer ends.
type Group struct {
	// Safe reports whether the table may lack rows, so that an update of a missing row inserts it, a delete
	// of one does nothing and an insert replaces. Every changed row's last image must then be written, even
	// if it equals its first. For other tables a missing or surplus row is an error that reports drift.
	Safe func(change.Name) bool
	// Referenced returns the columns of the table from which foreign keys cascade, or nil.
	Referenced func(change.Name) []string
	// Children returns the tables that the sink has, into which foreign keys cascade from this one.
	Children func(change.Name) []*change.Table
	// Related reports whether the table is joined to others, or itself, by a cascade or by any foreign key
	// to a table that has one, so that its changes keep their order against deletes and key changes of parents.
	Related func(change.Name) bool
	// Any reports whether one of the group's tables passes the test. It may be nil.
	Any func(test func(change.Name) bool) bool
	// Overwrite says that safe tables may hold rows that the source does not, which give way to those written.
	// Read rows must then be atomic with each other.
	Overwrite bool
	// Whole says that the write holds all that its transactions did to those of the changefeed's tables that have caught up.
	Whole bool
	// Rehearsal asks a sink that can to undo the write where it would commit.
	Rehearsal bool
}

// Writer is one atomic write, as far as the sink can make it so. It ends with Commit or Abort, and uses
// no batch after that has returned.
//
// Either all its batches hold changes from the stream, or all hold Read rows. Read rows are current at the
// tables' stored checkpoints and may already be there, so they need not be atomic, with each other or
// with the checkpoint, and may be written in parallel; a fenced writer must still be unable to write them.
type Writer interface {
	// Write takes a batch, and may return before it is delivered. The sink must acknowledge it without
	// waiting for further calls. Until then it may use twice the batch's Size, and 64 bytes a row, for buffers.
	Write(ctx context.Context, batch *change.Batch) error
	// Commit delivers all batches and stores the checkpoints, all or none. After an error, which also ends
	// the writer, the outcome is unknown.
	Commit(ctx context.Context, checkpoints []Checkpoint) error
	Abort()
}

// SchemaChange is a statement, reduced to the tables that the sink holds. Its parts apply in this order.
type SchemaChange struct {
	DDL *change.DDL
	// Drops are the tables that were dropped, or that left the changefeed, by their old names.
	Drops []change.Name
	// EmptiedShards lose their rows in merged tables, which stay. Only an Overwriter gets any, with Name and Route.
	EmptiedShards []*change.Table
	// Kept are the names whose tables stay in the sink, with their rows, although the source has dropped them.
	Kept []change.Name
	// Unfinished has the Progress.Unfinished of each table that the sink has and the statement changes.
	Unfinished []string
	// Renames happen all at once, so they may swap names. They do not include an ALTER's, which is replayed.
	Renames []Rename
	// Replay is set if the statement itself is to be run: a CREATE TABLE, ALTER TABLE or TRUNCATE whose tables
	// the sink holds, or DDL on a database of the changefeed. A database is dropped only if nothing is left in it.
	Replay bool
	// Before has the definitions that the sink's tables had, by their old names, as far as they are known.
	Before map[change.Name]*change.Table
}

// Rename moves a table to another name.
type Rename struct{ From, To change.Name }
