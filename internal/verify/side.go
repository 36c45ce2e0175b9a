package verify

import (
	"context"
	"errors"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/dialect"
	"github.com/tailrace-cdc/tailrace/internal/shape"
)

// Selection is some of a table's rows. The zero value is all of them.
type Selection struct {
	// After and Through bound a range of keys, which is read in the server's order. Nil is the table's start or end.
	After, Through change.Image
	// Limit is the most rows of the range to read, or zero.
	Limit int
	// Keys stands in for a range. The server may also return rows whose keys it merely takes for equal.
	Keys []change.Image
}

// Checksum stands for a bag of rows. It adds their hashes, so that equal rows do not cancel.
type Checksum struct {
	Rows int
	Sum  string
}

// Reader reads rows, and hashes of their stored values. It reads the columns that the given definition names,
// in that order. An image is valid only during its call, and emit ends a read by returning false.
type Reader interface {
	Hashes(ctx context.Context, table *change.Table, rows Selection, emit func(key change.Image, hash uint64) bool) error
	Rows(ctx context.Context, table *change.Table, rows Selection, emit func(change.Image) bool) error
}

// View is a reader of one table as it was at one moment. It fails, to give way, when DDL waits for the table.
type View interface {
	Reader
	// Matching reads the whole table, and emits at least the rows that have one of the hashes.
	Matching(ctx context.Context, table *change.Table, hashes []uint64, emit func(hash uint64, row change.Image) bool) error
	Close() error
}

// Side is a source or a target. Each of its own reads is one statement, and takes no lock.
type Side interface {
	Reader
	Server(ctx context.Context) (dialect.Server, error)
	// List returns the tables and databases that match.
	List(ctx context.Context, match func(change.Name) bool) ([]change.Name, error)
	// Describe returns a table's present definition, or source.ErrNoTable.
	Describe(ctx context.Context, name change.Name) (*change.Table, error)
	EstimateRows(ctx context.Context, name change.Name) (int64, error)
	// Chunkable reports whether the table can be read cheaply in ranges of its key.
	Chunkable(table *change.Table) bool
	// Bound returns the key of a range's Limit-th row, or nil if it has fewer.
	Bound(ctx context.Context, table *change.Table, rows Selection) (change.Image, error)
	Checksum(ctx context.Context, table *change.Table, rows Selection) (Checksum, error)
	View(ctx context.Context, table *change.Table) (View, error)
}

// What keeps a pipeline from bringing a table to a position.
var (
	// ErrHalted reports that the table's changes are not being delivered.
	ErrHalted = errors.New("its changes are not being delivered")
	// ErrNeedsCopy comes with ErrHalted for a table that only a new copy can set going.
	ErrNeedsCopy = errors.New("it is stopped")
	// ErrPaused comes with ErrHalted for a table that the operator wants left alone.
	ErrPaused = errors.New("it is paused")
	// ErrUncopied reports that the table's copy is not done.
	ErrUncopied = errors.New("its copy is not done")
	// ErrBehind reports that the wait ran out of patience.
	ErrBehind = errors.New("it did not catch up")
	// ErrChanged reports that DDL, or a restart of the changefeed, came between.
	ErrChanged = errors.New("DDL or a restart came between")
)

// Visit names the table that a pipeline is to bring to a position.
type Visit struct {
	Name change.Name
	// Table is the definition by which the caller reads. CatchUp needs none.
	Table    *change.Table
	Patience time.Duration
	// Tolerate, if set, is asked about each table of a group that is stuck. For the rest of the visit, the changes
	// of those that it admits are written whatever rows the target holds. It is called from other goroutines.
	Tolerate func(change.Name) bool
}

// Pipeline is the changefeed that keeps the target current. It takes one call at a time.
type Pipeline interface {
	// CatchUp returns once the target has all changes of the name that were committed before the call.
	CatchUp(ctx context.Context, visit Visit) error
	// Follow calls read, which reads the source, and then held while the target stands still at a later position.
	Follow(ctx context.Context, visit Visit, read func() error, held func(Hold) error) error
	// Pin opens a view of the source under a brief lock, and calls held while the target stands still at the
	// same position. The caller closes the view, unless there is an error.
	Pin(ctx context.Context, visit Visit, held func(View, Hold) error) (View, error)
	// Lineage returns what the rules remember of a table.
	Lineage(ctx context.Context, name change.Name) (*shape.Lineage, error)
	// Recopy copies the table again, and returns when that is done.
	Recopy(ctx context.Context, name change.Name) error
}

// Hold is a table that the pipeline keeps at one position.
type Hold interface {
	// Changes passes, in order, the table's changes from before Follow's read up to the position. It reports
	// whether a cascade, which is not logged, may have changed rows too.
	Changes(visit func(*change.Row)) (cascaded bool, err error)
	// Mend deletes some rows and writes others in one transaction, which cascades nowhere. It refuses, even without
	// rows, a table that holds others' rows or cannot hold the source's. After ErrChanged, another hold may succeed.
	Mend(remove, write []change.Image) error
}
