package source

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Point is a parsed source position.
type Point interface {
	// Position returns the text that Driver.Parse reads.
	Position() change.SourcePosition
	// Contains reports whether every transaction before other is also before this point.
	// It is false if that cannot be told, as between the logs of unrelated servers.
	Contains(other Point) bool
	// Includes reports whether the transaction lies before this point.
	Includes(txn *change.Txn) bool
}

// ErrNoTable reports that a table or database does not exist, or is not a base table.
var ErrNoTable = errors.New("no such table")

// ErrBusy reports that the source has no connection to spare, or that a lock holds a table. It passes by itself.
var ErrBusy = errors.New("the source is busy")

// Driver is one kind of source database. Its methods may be called concurrently, and all return soon
// after their context ends. Its errors name cause and remedy.
type Driver interface {
	// Parse reads a Point's Position, or a position as a user writes it under `start:`.
	Parse(position change.SourcePosition) (Point, error)
	// Now returns a point that Read can start from, and that holds whatever was committed before the call.
	Now(ctx context.Context) (Point, error)
	// End returns the end of the log: a high mark, which holds whatever any earlier read has seen.
	// It serves only as the argument of Contains.
	End(ctx context.Context) (Point, error)
	// AwaitVisible returns once reads see every transaction before the point.
	AwaitVisible(ctx context.Context, point Point) error

	// Read passes the log after from to the handler, on the calling goroutine, until the context ends, the
	// handler fails or the connection is lost. The caller drops an unfinished transaction and calls again.
	Read(ctx context.Context, from Point, handler Handler) error

	// List returns the base tables, and the databases, whose names match.
	List(ctx context.Context, match func(change.Name) bool) ([]change.Name, error)
	// Describe returns the present definition of a table or database, or ErrNoTable.
	Describe(ctx context.Context, name change.Name) (*change.Table, error)

	// Chunkable reports whether the table can be read cheaply in ranges of its key.
	Chunkable(table *change.Table) bool
	// Split returns the key of the rows-th row after the given key, or nil if there are fewer.
	Split(ctx context.Context, table *change.Table, after change.Image, rows int) (change.Image, error)
	// Pull passes the rows of a range to emit in key order, in one short read, until emit returns false.
	// An image is valid only during the call.
	Pull(ctx context.Context, table *change.Table, keys KeyRange, emit func(change.Image) bool) error
	// Snapshot opens a view of the tables at an exact position. While they cannot change, it calls pinned,
	// which must not block, with the end of the log.
	Snapshot(ctx context.Context, tables []*change.Table, pinned func(end Point)) (Snapshot, error)

	Close() error
}

// Estimator is a driver that can tell about how large a table is.
type Estimator interface {
	EstimateRows(ctx context.Context, name change.Name) (int64, error)
}

// KeyRange is a run of rows in key order. Keys are images of a table's Key columns.
type KeyRange struct {
	After   change.Image // exclusive; nil for the table's start
	Through change.Image // inclusive; nil for its end
	Limit   int          // the most rows to read
}

// Snapshot is an unchanging view of some tables.
type Snapshot interface {
	// Scan passes every row of one table to emit, which may block. An image is valid only during the call.
	// It fails, to give way, when DDL is waiting for one of the snapshot's tables.
	Scan(ctx context.Context, table *change.Table, emit func(change.Image) error) error
	Close() error
}

// Catalog gives the definitions that are known at the point being read.
type Catalog interface {
	// Table returns the definition of a table or database, or nil if it is not tracked.
	Table(name change.Name) *change.Table
	// Tables calls yield for every tracked table and database.
	Tables(yield func(*change.Table) bool)
}

// Handler receives a log: for each transaction Begin, its changes, then Commit or Abort. Arguments are
// valid only during a call, except for DDL's. The catalog may be used only inside a transaction.
type Handler interface {
	Catalog
	// Begin opens a transaction. The handler gives it its commit timestamp.
	Begin(txn *change.Txn) error
	// Row adds a change to a tracked table. The handler sets its Txn and Number.
	Row(row *change.Row) error
	// DDL adds a statement and brings the catalog up to date with it. The handler sets its Txn.
	DDL(ddl *change.DDL) error
	// Fault stops the named tables at this place, for a change that cannot be carried.
	// The cause includes the remedy; the handler adds table and position.
	Fault(names []change.Name, cause error) error
	// Abort forgets the open transaction's changes.
	Abort() error
	// Commit ends the open transaction, if any, and says that the log has been read up to the point.
	// It is also called, with none open, when the point moves by other events and on each heartbeat.
	// The point stays valid and unchanged until the next Commit, or until Read returns.
	// more says that the next event has already begun to arrive, so another call will follow promptly.
	Commit(point Point, more bool) error
}
