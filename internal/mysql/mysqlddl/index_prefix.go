package mysqlddl

import (
	"cmp"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The longest index parts, in bytes. InnoDB's is that of its default row format.
const (
	maxInnoDBPart = 3072
	maxMyISAMPart = 1000
)

// holdsPrefix reports whether the server shows an index on so many characters as one on a prefix.
func holdsPrefix(c *change.Column, prefix int) bool {
	if c.Type == change.Text || c.Type == change.Blob {
		return int64(prefix) <= c.Length
	}
	return isString(c.Type) && int64(prefix) < c.Length
}

// shortened returns the prefix to which, outside strict mode, the server cuts a part that is too long.
func shortened(c *change.Column, prefix int, engine string) int {
	limit := maxInnoDBPart / maxWidth(c)
	if engine == "myisam" {
		limit = maxMyISAMPart / maxWidth(c)
	}
	if isString(c.Type) && cmp.Or(int64(prefix), c.Length) > limit {
		return int(limit)
	}
	return prefix
}

// keptPrefix returns the prefix of an old index's part on its new column. The server carries over the
// part's length in bytes, which becomes a prefix unless it recognizes that as the whole of the old column.
func keptPrefix(before *change.Column, after *placedColumn, prefix int, s *Settings) (kept int, known bool) {
	switch replaced := after.old == nil; {
	case prefix > 0 || !isString(after.Type):
		return prefix, true
	case hasMembers(before.Type) && (replaced || !s.MariaDB):
		stored, longest := memberSizes(before)
		if !replaced && stored == longest*maxWidth(before) {
			return 0, true
		}
		return int(stored / maxWidth(before)), true
	case replaced:
		return int(before.Length), isString(before.Type)
	default:
		return 0, true
	}
}

// memberSizes returns the bytes that store an ENUM's or SET's value, and the most characters in its text.
func memberSizes(c *change.Column) (stored, longest int64) {
	count, total := int64(len(c.Members)), int64(0)
	for _, member := range c.Members {
		length := int64(utf8.RuneCountInString(member))
		if c.Charset == binaryCharset {
			length = int64(len(member))
		}
		longest, total = max(longest, length), total+length
	}
	switch {
	case c.Type == change.Enum && count < 256:
		return 1, longest
	case c.Type == change.Enum:
		return 2, longest
	case count > 32:
		return 8, total + count - 1
	default:
		return (count + 7) / 8, total + count - 1
	}
}
