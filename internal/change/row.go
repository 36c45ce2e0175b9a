package change

import "github.com/tailrace-cdc/tailrace/internal/memquota"

// Op says what happened to a row.
type Op uint8

// The operations.
const (
	Insert Op = iota + 1
	Update
	Delete
	Read // the row was found by a copy
)

// Row is one change. Its images point into a [Block] and live as long as that does.
type Row struct {
	Table  *Table
	Txn    *Txn   // for a Read, only Micros is set: when it was read
	Before Image  // of an Update or Delete
	After  Image  // of an Insert, Update or Read
	Number uint64 // rises through the transaction, across its tables
	// Offset is where the log event that holds the row begins, and Index the row's place in that event.
	Offset uint64
	Index  uint32
	Op     Op
	// NoForeignKeyChecks is set if nothing cascaded unlogged: the writer had them off, or the log holds cascades.
	NoForeignKeyChecks bool
	// KeyOnly is set if Before has only the table's key. Its other values are NULL, which then means unknown.
	KeyOnly bool
	// Partial is set for an Update whose After may have [Unchanged] values, though not in the key.
	Partial bool
}

// KeyRange is a table's rows after one key and through another. Keys are images of the table's Key columns,
// and nil stands for the table's start or end.
type KeyRange struct {
	Table          *Table
	After, Through Image
}

// Batch is rows on their way to a sink, in the source's order.
type Batch struct {
	ID   memquota.BatchID
	Rows []Row
	// Size is the total length of the rows' images.
	Size int64
	// Replaces is set on the first batch of a chunk that overwrites a table. Of the rows in that range, only
	// those in the same write stay. The batch may have no rows.
	Replaces *KeyRange
	// Acknowledge frees the batch's memory, and moves no checkpoint. The sink calls it, from any goroutine,
	// once it is done with the rows and with the buffers that it built from them. Later calls do nothing.
	Acknowledge func()
}
