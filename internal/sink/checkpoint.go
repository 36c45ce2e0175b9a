package sink

import (
	"encoding/json"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/shape"
)

// formatVersion is stored with every checkpoint, definition and mark.
const formatVersion = 1

// Phase is how far a table has come.
type Phase string

// The phases, in the order in which a table passes through them.
const (
	Absent      Phase = "absent"      // no table has this name
	Unknown     Phase = "unknown"     // the table exists, and its definition is yet to be read
	Described   Phase = "described"   // the sink has yet to prepare it
	Copying     Phase = "copying"     // see Progress.Copy
	Copied      Phase = "copied"      // the sink has yet to complete it
	Replicating Phase = "replicating" // only the stream is left
	Removed     Phase = "removed"     // the table has left the changefeed, and the sink keeps it as it was
)

// Checkpoint is where one table stands in a sink.
type Checkpoint struct {
	Name change.Name
	// Table is the definition at the position, or nil. It changes seldom, and then so does its address.
	Table *change.Table
	Progress
}

// Progress is the part of a checkpoint that changes with every commit.
type Progress struct {
	Phase    Phase                 `json:"phase"`
	Position change.SourcePosition `json:"position"`
	// Within is the transaction after Position of which the table's first Changes are delivered.
	Within  change.Txn `json:"within,omitzero"`
	Changes uint64     `json:"changes,omitempty"`
	Copy    Copy       `json:"copy,omitzero"`
	// Uncopied is set for a table that joins the stream without a copy.
	Uncopied bool `json:"uncopied,omitempty"`
	// Unfinished is a Bequeather's word on the DDL that the table's former changefeed left. Its next DDL clears it.
	Unfinished string `json:"unfinished,omitempty"`
	// Overwrite is set for a copy into a table whose old rows stay until the copy replaces or removes them.
	// On an Absent name it says that the sink still has such a table.
	Overwrite bool `json:"overwrite,omitempty"`
	// Refusal says why the table cannot start.
	Refusal string `json:"refusal,omitempty"`
	// Unapproved says why a Described table waits for approval. It is worked out anew with each definition.
	Unapproved string `json:"-"`
	// Lineage is what column rules and row filters remember of the table. It outlasts every new copy.
	Lineage *shape.Lineage `json:"lineage,omitempty"`
	// Place is stored for a table with a route. A manager sees it only if the rules now give the table another.
	Place Place `json:"place,omitzero"`
}

// Copy is how far a table's copy has come.
type Copy struct {
	// Begun is set once the stream's changes flow into the table. Without it a copy starts over.
	Begun bool   `json:"begun,omitempty"`
	After []byte `json:"after,omitempty"` // the last key delivered
	Rows  int64  `json:"rows,omitempty"`
}

// Mark is a changefeed's own checkpoint. It advances all idle tables in one write: a table has nothing to
// deliver between its checkpoint and Position, unless it is listed under Behind. A name with neither
// checkpoint nor listing had no DDL before Position that is still to be delivered.
type Mark struct {
	Position change.SourcePosition `json:"position"`
	Behind   []Laggards            `json:"behind,omitempty"`
	// Listed holds the table patterns for which every existing table has been found.
	Listed []string `json:"listed,omitempty"`
	// CutOver is set once the changefeed has ended for good.
	CutOver *CutOver `json:"cut_over,omitempty"`
}

// Laggards are tables that have come only as far as Position, or their own checkpoints. Position is empty
// for those that may have no checkpoint yet.
type Laggards struct {
	Position change.SourcePosition `json:"position"`
	Names    []change.Name         `json:"names"`
}

// Stored is all that a sink keeps for a changefeed.
type Stored struct {
	Mark        *Mark // nil before the first SaveMark
	Checkpoints []Checkpoint
}

type versioned[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

// Storable is what a sink stores.
type Storable interface {
	Progress | Mark | *change.Table
}

// Encode returns the stored form of a value: JSON with a format version.
func Encode[T Storable](value T) []byte {
	data, _ := json.Marshal(versioned[T]{formatVersion, value}) // these types have no field that can fail
	return data
}

// Decode reads what Encode wrote, and refuses a newer format.
func Decode[T Storable](data []byte) (T, error) {
	var value T
	var stored versioned[json.RawMessage]
	if err := json.Unmarshal(data, &stored); err != nil {
		return value, fmt.Errorf("damaged checkpoint: %w", err)
	}
	if stored.Version != formatVersion {
		return value, fmt.Errorf("the checkpoint has format %d and this Tailrace reads format %d; run the release that wrote it, or a later one",
			stored.Version, formatVersion)
	}
	if err := json.Unmarshal(stored.Value, &value); err != nil {
		return value, fmt.Errorf("damaged checkpoint: %w", err)
	}
	return value, nil
}

// startedOver returns the progress of a table whose copy begins again. One that was complete has readers,
// who must not find it empty.
func (p Progress) startedOver() Progress {
	return Progress{Phase: Copying, Overwrite: p.Overwrite || p.Phase == Copied || p.Phase == Replicating, Lineage: p.Lineage}
}

// inSink reports whether the sink may have a table of this name that the changefeed has written.
func (c Checkpoint) inSink() bool {
	written := c.Phase == Copying || c.Phase == Copied || c.Phase == Replicating || c.Phase == Removed
	return !c.Name.IsDatabase() && (written || c.Overwrite || c.Refusal != "")
}
