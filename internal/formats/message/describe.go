package message

import (
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// DescribeKey names a row for an error message.
func DescribeKey(table *change.Table, image change.Image) string {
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
