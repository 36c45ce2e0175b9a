package canal

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

// encoder writes a message's members in alphabetical order, as Canal does.
type encoder struct {
	format *Format
	now    int64 // in milliseconds
	plan   *plan // of the last row
}

func (e *encoder) Start(now time.Time, _ *message.Write) { e.now = now.UnixMilli() }

func (e *encoder) Stop() { e.plan = nil }

func (e *encoder) Row(ctx context.Context, out *message.Buffer, row *change.Row) (err error) {
	if e.plan == nil || e.plan.table != row.Table {
		if e.plan, err = e.format.planOf(row.Table); err != nil {
			return err
		}
	}
	if row.KeyOnly && len(row.Table.Key) < len(row.Table.Columns) {
		// Consumers take the columns in "old" for all that changed.
		return fmt.Errorf("table %s: Canal's format needs a row's old values, and the log has only its key; "+
			"set REPLICA IDENTITY FULL on the table and copy it again, or use format: debezium", row.Table.Name)
	}
	switch row.Op {
	case change.Read, change.Insert:
		return e.add(out, row.Txn, "INSERT", row.After, nil)
	case change.Delete:
		return e.add(out, row.Txn, "DELETE", row.Before, nil)
	case change.Update:
		return e.addUpdate(ctx, out, row)
	}
	return fmt.Errorf("table %s: unknown row operation %d", row.Table.Name, row.Op)
}

// addUpdate splits a change of key that leads to another partition. As one message it would be out of order
// with the other changes of the old key.
func (e *encoder) addUpdate(ctx context.Context, out *message.Buffer, row *change.Row) error {
	moves, err := e.changesPartition(ctx, out, row)
	if err != nil {
		return err
	}
	if !moves {
		return e.add(out, row.Txn, "UPDATE", row.After, row.Before)
	}
	if err := e.add(out, row.Txn, "DELETE", row.Before, nil); err != nil {
		return err
	}
	return e.add(out, row.Txn, "INSERT", row.After, nil)
}

func (e *encoder) changesPartition(ctx context.Context, out *message.Buffer, row *change.Row) (bool, error) {
	if out.Lines {
		return false, nil
	}
	from, err := e.plan.hash(out.Text, row.Before)
	if err != nil {
		return false, err
	}
	to, err := e.plan.hash(out.Text, row.After)
	if err != nil || from == to {
		return false, err
	}
	partitions, err := out.Partitions(ctx, row.Table)
	return err == nil && from%uint32(partitions) != to%uint32(partitions), err
}

// add adds a row's message. old is nil but for an update.
func (e *encoder) add(out *message.Buffer, txn *change.Txn, kind string, data, old change.Image) (err error) {
	p := e.plan
	record := message.Record{Table: p.table, Placement: message.ByHash}
	if !out.Lines {
		if record.Hash, err = p.hash(out.Text, data); err != nil {
			return err
		}
	}
	dst, err := p.appendRow(append(out.Text, `{"data":`...), data, nil)
	if err != nil {
		return err
	}
	dst = append(appendOrigin(dst, p.database, txn), `,"isDdl":false,"mysqlType":`...)
	dst = append(append(dst, p.mysqlTypes...), `,"old":`...)
	if old == nil || bytes.Equal(old, data) {
		dst = append(dst, "null"...)
	} else if dst, err = p.appendRow(dst, old, data); err != nil {
		return err
	}
	dst = append(append(append(dst, `,"pkNames":`...), p.keyNames...), `,"sql":"","sqlType":`...)
	record.Value, _ = out.Keep(e.appendEnding(p.appendSQLTypes(dst, data), p.name, kind), nil)
	out.Add(record)
	return nil
}

func appendOrigin(dst []byte, database string, txn *change.Txn) []byte {
	dst = append(append(append(dst, `,"database":`...), database...), `,"es":`...)
	dst = append(strconv.AppendInt(dst, txn.Micros/1000, 10), `,"gtid":`...)
	return append(message.AppendGTID(dst, txn), `,"id":0`...)
}

func (e *encoder) appendEnding(dst []byte, table, kind string) []byte {
	dst = append(append(append(dst, `,"table":`...), table...), `,"ts":`...)
	dst = append(strconv.AppendInt(dst, e.now, 10), `,"type":"`...)
	return append(append(dst, kind...), `"}`...)
}

// appendRow appends a list of one row. Given another image, it leaves out the values that both have.
func (p *plan) appendRow(dst []byte, image, other change.Image) (_ []byte, err error) {
	dst = append(dst, "[{"...)
	start, rest, compares := len(dst), image, other != nil
	for i := range p.columns {
		if len(rest) == 0 {
			return nil, fmt.Errorf("table %s: a row has %d values for %d columns", p.table.Name, i, len(p.columns))
		}
		var value, otherValue []byte
		value, rest = rest.Next()
		if otherValue, other = other.Next(); compares && (value == nil) == (otherValue == nil) && bytes.Equal(value, otherValue) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if dst = append(dst, p.columns[i].label...); value == nil {
			dst = append(dst, "null"...)
		} else if dst, err = p.columns[i].appendValue(dst, value); err != nil {
			return nil, message.ValueError(p.table, i, image, err)
		}
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("table %s: a row has more values than the %d columns", p.table.Name, len(p.columns))
	}
	return append(dst, "}]"...), nil
}

func (p *plan) appendSQLTypes(dst []byte, image change.Image) []byte {
	if p.sqlTypes != "" {
		return append(dst, p.sqlTypes...)
	}
	dst = append(dst, '{')
	for i := range p.columns {
		if i > 0 {
			dst = append(dst, ',')
		}
		var value []byte
		value, image = image.Next()
		dst = strconv.AppendInt(append(dst, p.columns[i].label...), int64(p.columns[i].sqlTypeOf(value)), 10)
	}
	return append(dst, '}')
}

// hash is Canal's choice of a partition, under its setting $pk$. The room after scratch is used.
func (p *plan) hash(scratch []byte, image change.Image) (uint32, error) {
	hash := p.databaseHash
	for _, column := range p.table.Key {
		quoted, err := p.columns[column].appendValue(scratch[len(scratch):], message.ValueAt(image, column))
		if err != nil {
			return 0, message.ValueError(p.table, column, image, err)
		}
		text, _, err := jsontext.AppendUnquoted(quoted[len(quoted):], quoted)
		if err != nil {
			return 0, message.ValueError(p.table, column, image, err)
		}
		hash ^= javaHash(text)
	}
	return uint32(max(int64(hash), -int64(hash))), nil
}

// javaHash is the hashCode of a Java string.
func javaHash(text []byte) (hash int32) {
	for len(text) > 0 {
		r, width := utf8.DecodeRune(text)
		if utf16.RuneLen(r) == 2 {
			var high rune
			high, r = utf16.EncodeRune(r)
			hash = 31*hash + high
		}
		hash, text = 31*hash+r, text[width:]
	}
	return hash
}
