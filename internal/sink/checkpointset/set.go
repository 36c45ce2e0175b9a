// Package checkpointset holds a changefeed's checkpoints in memory, and turns changes to them into
// entries for a log in which the last value of a key counts:
//
//	mark                                    the changefeed's mark
//	progress {"schema":"a","table":"b"}     a table's progress
//	definition {"schema":"a","table":"b"}   its definition, written only when it changes
//
// Keys and values hold no tab or line break.
package checkpointset

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

const (
	markKey        = "mark"
	progressKind   = "progress"
	definitionKind = "definition"
)

// Entry sets a key, or removes it if Value is nil.
type Entry struct {
	Key   string
	Value []byte
}

// Set is not safe for concurrent use. Its zero value is empty.
type Set struct {
	Mark   *sink.Mark
	tables map[change.Name]sink.Checkpoint
}

// Put stores a checkpoint.
func (s *Set) Put(checkpoint sink.Checkpoint) {
	if s.tables == nil {
		s.tables = make(map[change.Name]sink.Checkpoint)
	}
	s.tables[checkpoint.Name] = checkpoint
}

// Remove drops a table's checkpoint.
func (s *Set) Remove(name change.Name) { delete(s.tables, name) }

// Get returns a table's checkpoint, if it has one.
func (s *Set) Get(name change.Name) (sink.Checkpoint, bool) {
	checkpoint, ok := s.tables[name]
	return checkpoint, ok
}

// Select returns the checkpoints of those tables that have one.
func (s *Set) Select(names []change.Name) []sink.Checkpoint {
	var found []sink.Checkpoint
	for _, name := range names {
		if checkpoint, ok := s.tables[name]; ok {
			found = append(found, checkpoint)
		}
	}
	return found
}

// Stored returns everything, ordered by name.
func (s *Set) Stored() sink.Stored {
	return sink.Stored{Mark: s.Mark, Checkpoints: s.Select(slices.SortedFunc(maps.Keys(s.tables), change.Name.Compare))}
}

// Clone returns a set that changes independently.
func (s *Set) Clone() Set { return Set{Mark: s.Mark, tables: maps.Clone(s.tables)} }

// PutEntries returns what a log that holds s needs in order to hold the checkpoint too. The entries must
// be written all or none.
func (s *Set) PutEntries(checkpoint sink.Checkpoint) []Entry {
	entries := []Entry{{key(progressKind, checkpoint.Name), sink.Encode(checkpoint.Progress)}}
	if checkpoint.Table != s.tables[checkpoint.Name].Table {
		definition := Entry{Key: key(definitionKind, checkpoint.Name)}
		if checkpoint.Table != nil {
			definition.Value = sink.Encode(checkpoint.Table)
		}
		entries = append(entries, definition)
	}
	return entries
}

// RemoveEntries returns the entries that drop a table's checkpoint.
func RemoveEntries(name change.Name) []Entry {
	return []Entry{{Key: key(definitionKind, name)}, {Key: key(progressKind, name)}}
}

// MarkEntry returns the entry that stores a mark.
func MarkEntry(mark sink.Mark) Entry { return Entry{markKey, sink.Encode(mark)} }

func key(kind string, name change.Name) string {
	text, _ := json.Marshal(name) // two strings cannot fail
	return kind + " " + string(text)
}

// Replay applies an entry that was read from a log.
func (s *Set) Replay(entry Entry) error {
	if entry.Key == markKey {
		return s.replayMark(entry.Value)
	}
	kind, nameText, _ := strings.Cut(entry.Key, " ")
	var name change.Name
	if kind != progressKind && kind != definitionKind || json.Unmarshal([]byte(nameText), &name) != nil {
		return fmt.Errorf("unknown checkpoint key %.100q, from a later release or another program", entry.Key)
	}
	checkpoint, known := s.tables[name]
	checkpoint.Name = name
	var err error
	switch {
	case entry.Value == nil && (kind == progressKind || !known):
		s.Remove(name)
		return nil
	case entry.Value == nil:
		checkpoint.Table = nil
	case kind == progressKind:
		checkpoint.Progress, err = sink.Decode[sink.Progress](entry.Value)
	default:
		checkpoint.Table, err = sink.Decode[*change.Table](entry.Value)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	s.Put(checkpoint)
	return nil
}

func (s *Set) replayMark(value []byte) error {
	if value == nil {
		s.Mark = nil
		return nil
	}
	mark, err := sink.Decode[sink.Mark](value)
	if err != nil {
		return fmt.Errorf("the changefeed's mark: %w", err)
	}
	s.Mark = &mark
	return nil
}
