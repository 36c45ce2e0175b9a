package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/tailrace-cdc/tailrace/internal/base/wire"
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sorter"
	"github.com/tailrace-cdc/tailrace/internal/wal"
)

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
	err := json.Unmarshal(data, &state) // which reads the version even if other fields do not fit
	switch {
	case state.Version != 0 && state.Version != journalVersion:
		return fmt.Errorf("the wal's records have format %d and this Tailrace reads format %d; run the release that wrote them, or a later one",
			state.Version, journalVersion)
	case err != nil:
		return p.unreadable(fmt.Errorf("the checkpoint cannot be read: %w", err))
	case state.Version == 0:
		return p.unreadable(errors.New("the checkpoint has no version"))
	}
	s := p.stream
	if p.restored, err = s.sorter.Recover(state.Resolved); p.restored {
		s.resolved = state.Resolved
		for _, entry := range state.Tables {
			s.catalog.put(entry)
		}
	}
	return err
}

func (p *replayer) Apply(lsn wal.LSN, payload []byte) error {
	if !p.restored {
		return nil
	}
	if len(payload) == 0 {
		return p.undoPieces()
	}
	if err := p.applySpan(payload); err != nil {
		return p.unreadable(fmt.Errorf("record %d cannot be read: %w", lsn, err))
	}
	options := &p.stream.manager.options
	err := options.Store.MakeRoom(p.ctx)
	switch {
	case !errors.Is(err, sorter.ErrNoRoom):
		return err
	case options.SoleCopy:
		return fmt.Errorf("data-dir is too full to replay the wal, which has the only copy of the backlog; free its disk, or raise disk-quota: %w", err)
	}
	// No sink drains and nothing is freed before the replay ends.
	p.stream.log.Warn("data-dir is too full to replay the wal; the backlog is read from the source again")
	return p.giveUp()
}

// unreadable deals with what has the right checksum and makes no sense. Every start would meet it again. The only copy
// of a backlog is kept all the same, since it holds what was written, and another release may be able to read it.
func (p *replayer) unreadable(cause error) error {
	if options := &p.stream.manager.options; options.SoleCopy {
		return fmt.Errorf("%w; under slot-follows: wal it has the only copy of the backlog, so it is kept. "+
			"To go on without that, delete %s, start again, and `tailrace resync` the tables that stop", cause, options.WAL.Dir)
	}
	p.stream.log.Warn("the wal is damaged; the backlog is read from the source again", zap.Error(cause))
	return p.giveUp()
}

// giveUp drops what was replayed, and passes over the records that are left.
func (p *replayer) giveUp() error {
	p.restored = false
	return p.stream.sorter.Reset(change.Boundary{})
}

func (p *replayer) applySpan(payload []byte) error {
	s := p.stream
	r := wire.Reader{Rest: payload}
	span := new(change.Span)
	if err := span.UnmarshalBinary(r.Bytes()); err != nil {
		return err
	}
	if definitions := r.Bytes(); len(definitions) > 0 {
		var installed []tracked
		if err := json.Unmarshal(definitions, &installed); err != nil {
			return err
		}
		for _, entry := range installed {
			s.catalog.put(entry)
		}
		// A later replay skips the pieces of an unfinished transaction, so these are recorded again.
		s.catalog.unlogged = append(s.catalog.unlogged, installed...)
	}
	if err := p.applyBlocks(span, &r); err != nil {
		return err
	}
	if !span.Open() {
		s.catalog.commit()
		s.resolved, s.catalog.unlogged = span.To, nil
		s.sorter.Resolve(span.To)
	}
	return nil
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
