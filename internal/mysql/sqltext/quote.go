// Package sqltext writes names and values as MySQL's SQL.
//
// What it writes holds on a utf8mb4 connection in UTC whose sql_mode is [SQLMode]. Binary values and text in
// other character sets are written as they are, so a statement need not be valid UTF-8.
package sqltext

import (
	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/sqlescape"
)

// Quote returns an identifier in backticks.
func Quote(identifier string) string { return string(appendIdentifier(nil, identifier)) }

// QuoteName returns `db`.`t`, or `db` for a database.
func QuoteName(name change.Name) string {
	if name.IsDatabase() {
		return Quote(name.Schema)
	}
	return Quote(name.Schema) + "." + Quote(name.Table)
}

// AppendString appends text in quotes, with backslash escapes.
func AppendString(dst, text []byte) []byte {
	if len(text) >= largeValue {
		return appendLargeString(dst, text)
	}
	return sqlescape.AppendString(dst, text)
}

func appendIdentifier(dst []byte, identifier string) []byte {
	dst = append(dst, '`')
	for i := range len(identifier) {
		if identifier[i] == '`' {
			dst = append(dst, '`')
		}
		dst = append(dst, identifier[i])
	}
	return append(dst, '`')
}
