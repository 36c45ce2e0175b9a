package source

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/wire"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/wal"
)

// A wal record is empty, which undoes the pieces of a transaction, or holds one span. Numbers are uvarints,
// and all else but the blocks' data carries its length.
//
//	span  definitions(JSON)  count  count × (schema table rows size)  count × data
//
// A block with no schema is an event. The others take their definitions from the catalog, which replay
// rebuilds in step. A checkpoint's state is a journalState as JSON, and must stay an object with a version
// in every later format, or this release would take it for damage.
const journalVersion = 1

// quietRecordInterval is how often a position is recorded while no tracked table changes.
const quietRecordInterval = 10 * time.Second

// journal keeps the main stream in the wal. A nil journal keeps nothing.
type journal struct {
	log   *wal.Log
	quiet time.Duration // see quietRecordInterval

	// Guarded by the stream's lock.
	whole    wal.LSN               // the last record that ended a transaction
	position change.SourcePosition // after whole
	recorded time.Time

	checkpointMu sync.Mutex
	checkpointed wal.LSN
	persisted    change.Timestamp // by that checkpoint
}

type journalState struct {
	Version  int             `json:"version"`
	Resolved change.Boundary `json:"resolved"`
	Tables   []tracked       `json:"tables"`
	through  wal.LSN
}

// append records a span, and releases the blocks once they are written.
func (j *journal) append(span *change.Span, installed []tracked, blocks []*change.Block, endsPieces bool) error {
	release := func() {
		for _, block := range blocks {
			block.Release()
		}
	}
	if j == nil || len(blocks) == 0 && len(installed) == 0 && !endsPieces && time.Since(j.recorded) < j.quiet {
		release()
		return nil
	}
	var definitions []byte
	if len(installed) > 0 {
		definitions, _ = json.Marshal(installed) // no field can fail
	}
	encodedSpan, _ := span.AppendBinary(make([]byte, 0, 512))
	header := wire.AppendBytes(wire.AppendBytes(make([]byte, 0, 512), encodedSpan), definitions)
	header = binary.AppendUvarint(header, uint64(len(blocks)))
	parts := make([][]byte, 1, 1+len(blocks))
	for _, block := range blocks {
		var name change.Name
		if block.Table != nil {
			name = block.Table.Name
		}
		header = wire.AppendBytes(wire.AppendBytes(header, name.Schema), name.Table)
		header = binary.AppendUvarint(binary.AppendUvarint(header, uint64(block.Rows)), uint64(len(block.Data)))
		parts = append(parts, block.Data)
	}
	parts[0] = header
	lsn, err := j.log.Append(wal.Record{Parts: parts, EndsTransaction: !span.Open(), Done: release})
	if err == nil && !span.Open() {
		j.whole, j.position, j.recorded = lsn, span.To.Source, time.Now()
	}
	return err
}

// abort undoes the open transaction's pieces. The next checkpoint must cover them, as the catalog that it stores
// may no longer have their tables.
func (j *journal) abort() error {
	if j == nil {
		return nil
	}
	lsn, err := j.log.Append(wal.Record{EndsTransaction: true})
	if err == nil {
		j.whole = lsn
	}
	return err
}

// snapshot returns the stream's state at its resolved boundary.
func (s *stream) snapshot() journalState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return journalState{journalVersion, s.resolved, s.catalog.committed(), s.journal.whole}
}

// checkpoint lets the wal drop the records that a state covers, after spilling what is still needed of them.
func (s *stream) checkpoint(ctx context.Context, state journalState) error {
	j := s.journal
	j.checkpointMu.Lock()
	defer j.checkpointMu.Unlock()
	// An older state would set back the sorter's stamp, and a crash just then would cost the backlog.
	if state.through < j.checkpointed || state.through == j.checkpointed && state.Resolved.TS < j.persisted {
		return nil
	}
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	if err := s.sorter.Persist(ctx, state.Resolved.TS); err != nil {
		return err
	}
	j.checkpointed, j.persisted = state.through, state.Resolved.TS
	return j.log.Checkpoint(ctx, state.through, data)
}

// forget makes the wal's contents void, before the sorter's files are emptied.
func (j *journal) forget(ctx context.Context) error {
	j.whole, j.position = j.log.Last(), ""
	j.checkpointed, j.persisted = j.whole, 0
	return j.log.Checkpoint(ctx, j.whole, nil)
}
