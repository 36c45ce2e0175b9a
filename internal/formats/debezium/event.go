package debezium

import (
	"bytes"
	"fmt"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
)

// event is one message about a row.
type event struct {
	op            byte
	before, after change.Image
	keyOnly       bool // before has only the key, and there is no after
	// header is empty, or names a header that holds the key of other.
	header string
	other  change.Image
}

// image returns the row's last state.
func (e *event) image() change.Image {
	if e.op == 'd' {
		return e.before
	}
	return e.after
}

// events appends a row's events to dst: one, or a delete and a create if its key changed.
func (p *plan) events(dst []event, row *change.Row) ([]event, error) {
	if row.KeyOnly && p.keyOnly == nil {
		return nil, fmt.Errorf("table %s: the log has only the key of an old row, and key-columns names other columns; "+
			"set REPLICA IDENTITY FULL on the table and copy it again, or correct key-columns", row.Table.Name)
	}
	switch row.Op {
	case change.Read:
		return append(dst, event{op: 'r', after: row.After}), nil
	case change.Insert:
		return append(dst, event{op: 'c', after: row.After}), nil
	case change.Delete:
		return append(dst, event{op: 'd', before: row.Before, keyOnly: row.KeyOnly}), nil
	case change.Update:
		if !p.keyChanged(row) {
			update := event{op: 'u', before: row.Before, after: row.After}
			if row.KeyOnly {
				update.before = nil
			}
			return append(dst, update), nil
		}
		return append(dst,
			event{op: 'd', before: row.Before, keyOnly: row.KeyOnly, header: newKeyHeader, other: row.After},
			event{op: 'c', after: row.After, header: oldKeyHeader, other: row.Before}), nil
	}
	return nil, fmt.Errorf("table %s: unknown row operation %d", row.Table.Name, row.Op)
}

func (p *plan) keyChanged(row *change.Row) bool {
	for _, column := range p.key {
		before, after := message.ValueAt(row.Before, column), message.ValueAt(row.After, column)
		if !bytes.Equal(before, after) || (before == nil) != (after == nil) {
			return true
		}
	}
	return false
}
