package mysqlwire

import (
	"errors"
	"io"
)

const (
	commandQuery = 0x03
	markNull     = 0xfb
	maxColumns   = 4096
	// drainLimit is how much of an unwanted result is read to keep the connection usable.
	drainLimit = 1 << 20
)

// Query runs one statement and passes each row to emit, until that returns false. A NULL is a nil value, and
// values are valid only during the call. After an early stop the connection may no longer be Ready.
func (c *Conn) Query(statement string, emit func(values [][]byte) bool) error {
	defer func() {
		clear(c.values)
		c.long.Trim()
	}()
	if err := c.Send(append([]byte{commandQuery}, statement...)); err != nil {
		return err
	}
	if err := c.readColumns(); err != nil {
		return err
	}
	for c.pending {
		row, err := c.nextRow()
		if err != nil || row == nil {
			return err
		}
		if !splitRow(row, c.values) {
			return ErrMalformed
		}
		if !emit(c.values) {
			c.drain()
			return nil
		}
		c.long.Trim()
	}
	return nil
}

// Exec runs a statement whose rows, if any, are not needed.
func (c *Conn) Exec(statement string) error {
	return c.Query(statement, func([][]byte) bool { return true })
}

// Strings returns the whole of a small result, with NULLs as empty strings. A result that has rows must have
// at least the given number of columns.
func (c *Conn) Strings(statement string, columns int) (rows [][]string, err error) {
	err = c.Query(statement, func(values [][]byte) bool {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
		}
		rows = append(rows, row)
		return true
	})
	if err == nil && len(rows) > 0 && len(rows[0]) < columns {
		return nil, ErrMalformed
	}
	return rows, err
}

// Row is Strings for a statement that always returns a row.
func (c *Conn) Row(statement string, columns int) ([]string, error) {
	rows, err := c.Strings(statement, columns)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, ErrMalformed
	}
	return rows[0], nil
}

// readColumns reads a reply up to its first row.
func (c *Conn) readColumns() error {
	first, whole, err := c.Next()
	if err != nil {
		return err
	}
	if first[0] == MarkOK && whole {
		c.pending = false
		return nil
	}
	header := Cursor{Rest: first}
	count := int(min(header.Packed(), maxColumns+1))
	if !whole || header.Short || count > maxColumns {
		return ErrMalformed
	}
	if cap(c.values) < count {
		c.values = make([][]byte, count)
	}
	c.values = c.values[:count]
	for range count + 1 { // the definitions, then an end mark
		if _, whole, err := c.Next(); err != nil {
			return err
		} else if !whole {
			return ErrMalformed
		}
	}
	return nil
}

// nextRow returns nil after the last row.
func (c *Conn) nextRow() ([]byte, error) {
	message, whole, err := c.Next()
	switch {
	case err != nil:
		return nil, err
	case !whole:
		return c.readLong()
	case IsEnd(message):
		c.pending = false
		return nil, nil
	}
	return message, nil
}

// IsEnd reports whether a whole message ends a result or a log.
func IsEnd(message []byte) bool { return message[0] == markEnd && len(message) < 9 }

func (c *Conn) readLong() ([]byte, error) {
	size := 0
	for {
		if needed := size + c.left; needed > cap(c.long.Bytes) {
			c.long.Resize(max(needed, size+size/2))
		}
		n, err := c.Read(c.long.Bytes[size:cap(c.long.Bytes)])
		size += n
		c.long.Resize(size)
		if errors.Is(err, io.EOF) {
			return c.long.Bytes, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (c *Conn) drain() {
	for drained := 0; drained < drainLimit; {
		message, whole, err := c.Next()
		if err != nil || !whole {
			return
		}
		if IsEnd(message) {
			c.pending = false
			return
		}
		drained += len(message)
	}
}

func splitRow(row []byte, values [][]byte) bool {
	cursor := Cursor{Rest: row}
	for i := range values {
		if len(cursor.Rest) > 0 && cursor.Rest[0] == markNull {
			values[i], cursor.Rest = nil, cursor.Rest[1:]
		} else {
			values[i] = cursor.Counted()
		}
	}
	return !cursor.Short && len(cursor.Rest) == 0
}
