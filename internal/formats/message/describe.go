package message

import (
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// ValueError reports that a format cannot write one column's value in a row.
func ValueError(table *change.Table, column int, image change.Image, cause error) error {
	return fmt.Errorf("table %s, column %s, %s: %w; correct the value at the source and copy the table again, or leave the table out",
		table.Name, table.Columns[column].Name, describeKey(table, image), cause)
}

// DescribeRow names a changed row, by its last key, for an error message.
func DescribeRow(row *change.Row) string {
	if row.Op == change.Delete {
		return describeKey(row.Table, row.Before)
	}
	return describeKey(row.Table, row.After)
}

func describeKey(table *change.Table, image change.Image) string {
	if len(table.Key) == 0 {
		return "a row without a key"
	}
	parts := make([]string, len(table.Key))
	for i, column := range table.Key {
		parts[i] = fmt.Sprintf("%s=%.100q", table.Columns[column].Name, ValueAt(image, column))
	}
	return "key (" + strings.Join(parts, ", ") + ")"
}

// ValueAt returns one column's value, nil for NULL.
func ValueAt(image change.Image, column int) (value []byte) {
	for range column + 1 {
		value, image = image.Next()
	}
	return value
}
