package source

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/base/wire"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
	"github.com/tailrace-cdc/tailrace/internal/wal"
)

// A wal record is empty, which undoes the pieces of a transaction, or holds one span. Numbers are uvarints,
// and all else but the blocks' data carries its length.
//
//	span  definitions(JSON)  count  count × (schema table rows size)  count × data
//
// A block with no schema is an event. The others take their definitions from the catalog, which replay
// rebuilds in step. A checkpoint's state is a journalState as JSON.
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
	if state.through < j.checkpointed {
		return nil
	}
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	if err := s.sorter.Persist(ctx, state.Resolved.TS); err != nil {
		return err
	}
	j.checkpointed = state.through
	return j.log.Checkpoint(ctx, state.through, data)
}

// replayer rebuilds a stream, which nobody else uses yet, from its wal.
type replayer struct {
	ctx      context.Context
	stream   *stream
	restored bool // false if there is nothing for the records to build on
}

func (p *replayer) Restore(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	var state journalState
	if err := json.Unmarshal(data, &state); err != nil {
		return fmt.Errorf("damaged wal checkpoint: %w", err)
	}
	if state.Version != journalVersion {
		return fmt.Errorf("the wal's records have format %d and this Tailrace reads format %d; run the release that wrote them, or a later one",
			state.Version, journalVersion)
	}
	s := p.stream
	var err error
	if p.restored, err = s.sorter.Recover(state.Resolved); p.restored {
		s.resolved = state.Resolved
		for _, entry := range state.Tables {
			s.catalog.put(entry)
		}
	}
	return err
}

func (p *replayer) Apply(_ wal.LSN, payload []byte) error {
	if !p.restored {
		return nil
	}
	if len(payload) == 0 {
		return p.undoPieces()
	}
	s := p.stream
	r := wire.Reader{Rest: payload}
	span := new(change.Span)
	if err := span.UnmarshalBinary(r.Bytes()); err != nil {
		return fmt.Errorf("damaged wal record: %w", err)
	}
	if definitions := r.Bytes(); len(definitions) > 0 {
		var installed []tracked
		if err := json.Unmarshal(definitions, &installed); err != nil {
			return fmt.Errorf("damaged wal record: %w", err)
		}
		for _, entry := range installed {
			s.catalog.put(entry)
		}
		// A later replay skips the pieces of an unfinished transaction, so these are recorded again.
		s.catalog.unlogged = append(s.catalog.unlogged, installed...)
	}
	if err := p.applyBlocks(span, &r); err != nil {
		return fmt.Errorf("damaged wal record: %w", err)
	}
	if !span.Open() {
		s.catalog.commit()
		s.resolved, s.catalog.unlogged = span.To, nil
		s.sorter.Resolve(span.To)
	}
	err := s.manager.options.Store.MakeRoom(p.ctx)
	if errors.Is(err, sorter.ErrNoRoom) && s.manager.options.SoleCopy {
		return fmt.Errorf("data-dir is too full to replay the wal, which has the only copy of the backlog; free its disk, or raise disk-quota: %w", err)
	}
	if errors.Is(err, sorter.ErrNoRoom) {
		// No sink drains and nothing is freed before the replay ends.
		s.log.Warn("data-dir is too full to replay the wal; the backlog is read from the source again")
		p.restored = false
		return s.sorter.Reset(change.Boundary{})
	}
	return err
}

func (p *replayer) applyBlocks(span *change.Span, r *wire.Reader) error {
	type entry struct {
		name       change.Name
		rows, size uint64
	}
	var entries []entry
	for count := r.Uvarint(); count > 0 && r.Err == nil; count-- {
		entries = append(entries, entry{change.Name{Schema: string(r.Bytes()), Table: string(r.Bytes())}, r.Uvarint(), r.Uvarint()})
	}
	s := p.stream
	for _, e := range entries {
		data, table := r.Take(e.size), s.catalog.tables[e.name].Table
		if r.Err != nil {
			break
		}
		if table == nil && e.name.Schema != "" {
			return fmt.Errorf("no definition of %s", e.name)
		}
		block, err := change.RestoreBlock(s.manager.options.Quota, span, table, int(min(e.rows, e.size)), data)
		if err != nil {
			return err
		}
		if block.Event != nil {
			s.catalog.apply(block.Event, span.From.Source)
		}
		s.sortBlock(block)
		block.Release()
	}
	return r.Err
}

func (p *replayer) undoPieces() error {
	p.stream.catalog.rollback()
	return p.stream.sorter.Rollback()
}

// forget makes the wal's contents void, before the sorter's files are emptied.
func (j *journal) forget(ctx context.Context) error {
	j.whole, j.position = j.log.Last(), ""
	j.checkpointed = j.whole
	return j.log.Checkpoint(ctx, j.whole, nil)
}
