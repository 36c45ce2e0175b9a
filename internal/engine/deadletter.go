package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/readable"
	"github.com/tailrace-cdc/tailrace/internal/sink"
)

// deadLetter is the record of a change that was skipped.
type deadLetter struct {
	SkippedAt   time.Time `json:"skipped_at"`
	Changefeed  string    `json:"changefeed"`
	Database    string    `json:"database"`
	Table       string    `json:"table"`
	Kind        string    `json:"kind"`
	Position    string    `json:"position"`
	File        string    `json:"file,omitempty"` // of the source's log
	Offset      uint64    `json:"offset,omitempty"`
	CommittedAt time.Time `json:"committed_at"`
	Cause       string    `json:"cause"`

	Before *namedValues `json:"before,omitempty"`
	After  *namedValues `json:"after,omitempty"`

	Statement any             `json:"statement,omitempty"`
	Session   *change.Session `json:"session,omitempty"`
}

func newDeadLetter(changefeed string, s sink.Skipped, now time.Time) deadLetter {
	letter := deadLetter{
		SkippedAt: now.UTC(), Changefeed: changefeed, Database: s.Table.Schema, Table: s.Table.Table, Kind: kindOf(s),
		Position: s.Txn.ID(), File: s.Txn.File, Offset: s.Txn.Offset, CommittedAt: time.UnixMicro(s.Txn.Micros).UTC(), Cause: s.Cause,
	}
	switch row := s.Row; {
	case row != nil:
		if row.Op == change.Update || row.Op == change.Delete {
			letter.Before = &namedValues{row.Table, row.Before, row.KeyOnly}
		}
		if row.Op != change.Delete {
			letter.After = &namedValues{row.Table, row.After, false}
		}
	case s.DDL != nil:
		letter.Statement, letter.Session = readable.UTF8JSON(s.DDL.Statement), &s.DDL.Session
	}
	return letter
}

func kindOf(s sink.Skipped) string {
	switch {
	case s.DDL != nil:
		return "ddl"
	case s.Row == nil:
		return "unreadable"
	case s.Row.Op == change.Update:
		return "update"
	case s.Row.Op == change.Delete:
		return "delete"
	}
	return "insert"
}

// namedValues is a row's image as a JSON object, in the order of the columns.
type namedValues struct {
	table *change.Table
	image change.Image
	// keyOnly leaves out the other columns, whose values are unknown.
	keyOnly bool
}

// MarshalJSON implements json.Marshaler.
func (n namedValues) MarshalJSON() ([]byte, error) {
	object, rest := []byte{'{'}, n.image
	for i := range n.table.Columns {
		var stored []byte
		stored, rest = rest.Next()
		if n.keyOnly && !slices.Contains(n.table.Key, i) {
			continue
		}
		name, nameErr := marshalPlainly(n.table.Columns[i].Name)
		value, err := marshalPlainly(readable.JSON(&n.table.Columns[i], stored))
		if err := errors.Join(nameErr, err); err != nil {
			return nil, err
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		object = append(append(append(object, name...), ':'), value...)
	}
	return append(object, '}'), nil
}

// deadLetterFile holds one letter a line. It is opened for each, so the operator may move it away at any time.
type deadLetterFile struct {
	path string
	mu   sync.Mutex
}

// append returns once the letter is durable.
func (f *deadLetterFile) append(letter deadLetter) error {
	line, err := marshalPlainly(letter)
	if err == nil {
		err = f.appendLine(line)
	}
	if err != nil {
		return fmt.Errorf("write the dead letter: %w", err)
	}
	return nil
}

func (f *deadLetterFile) appendLine(line []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	file, err := os.OpenFile(f.path, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err = finishLastLine(file); err == nil {
		_, err = file.Write(append(line, '\n'))
	}
	return errors.Join(err, file.Sync(), file.Close(), syncDir(vfs.Default, filepath.Dir(f.path)))
}

// finishLastLine keeps what a crash left of one letter from spoiling the next.
func finishLastLine(file *os.File) error {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	var last [1]byte
	if _, err = file.ReadAt(last[:], info.Size()-1); err == nil && last[0] != '\n' {
		_, err = file.WriteString("\n")
	}
	return err
}

// marshalPlainly leaves <, > and & as they are.
func marshalPlainly(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}
