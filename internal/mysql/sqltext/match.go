package sqltext

import (
	"math"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

const (
	// longestIndexKey is InnoDB's limit, in bytes. Longer text is not sent twice for the sake of an index.
	longestIndexKey = 3072
	// exactDoubleBits is how many of a SET's members survive its comparison with a number, which is by doubles.
	exactDoubleBits = 53
)

// AppendOperand appends what to compare with [AppendValue], and to sort by. That is the quoted column name,
// except for a SET of more than 53 members, which the server compares inexactly and so must be cast.
func AppendOperand(dst []byte, column *change.Column) []byte {
	if isWideSet(column) {
		return append(appendIdentifier(append(dst, "CAST("...), column.Name), " AS SIGNED)"...)
	}
	return appendIdentifier(dst, column.Name)
}

// AppendExactMatch appends a condition that holds only where the column stores exactly value. It may be joined
// to others by AND or OR without parentheses. JSON is matched by its text, as a copy keeps no more than that.
// On error it returns dst as it was.
func AppendExactMatch(dst []byte, column *change.Column, value []byte) ([]byte, error) {
	if value == nil {
		return appendNullMatch(dst, column), nil
	}
	out, err := appendExactMatch(dst, column, value)
	if err != nil {
		return dst, columnError(column, err)
	}
	return out, nil
}

func appendExactMatch(dst []byte, column *change.Column, value []byte) ([]byte, error) {
	switch column.Type {
	case change.Char, change.VarChar, change.Text:
		return appendTextMatch(dst, column, value)
	case change.Float, change.Double:
		return appendFloatMatch(dst, column, value)
	case underflowingFloat, signlessFloat, signlessDouble:
		plain := *column
		plain.Type = sourceType(column.Type)
		return appendFloatMatch(dst, &plain, value)
	case change.Geometry, change.Vector:
		return appendBytesMatch(dst, column, value), nil
	case change.JSON, jsonText:
		return appendJSONMatch(dst, column, value)
	default:
		return appendEquality(dst, column, value)
	}
}

func isWideSet(column *change.Column) bool {
	return column.Type == change.Set && len(column.Members) > exactDoubleBits
}

func appendNullMatch(dst []byte, column *change.Column) []byte {
	dst = appendIdentifier(dst, column.Name)
	if column.Type == change.Date || column.Type == change.DateTime {
		return append(dst, " <=> NULL"...) // IS NULL also finds a zero date in a NOT NULL column
	}
	return append(dst, " IS NULL"...)
}

func appendEquality(dst []byte, column *change.Column, value []byte) ([]byte, error) {
	return appendNotNull(append(AppendOperand(dst, column), " = "...), column, value)
}

func appendBytesMatch(dst []byte, column *change.Column, value []byte) []byte {
	dst = appendIdentifier(append(dst, "CAST("...), column.Name)
	return appendBinary(append(dst, " AS BINARY) = "...), value)
}

func appendTextMatch(dst []byte, column *change.Column, value []byte) ([]byte, error) {
	if len(value) > longestIndexKey {
		return appendBytesMatch(dst, column, value), nil
	}
	dst, err := appendEquality(dst, column, value)
	if err != nil {
		return nil, err
	}
	return appendBytesMatch(append(dst, " AND "...), column, value), nil
}

func appendFloatMatch(dst []byte, column *change.Column, value []byte) ([]byte, error) {
	number, err := decodeFloat(column, value)
	if err != nil {
		return nil, err
	}
	if number != 0 {
		return appendEquality(dst, column, value)
	}
	// The two zeros are equal, but lie on either side of ATAN2's cut.
	dst = appendIdentifier(append(appendIdentifier(dst, column.Name), " = 0 AND ATAN2("...), column.Name)
	if math.Signbit(number) {
		return append(dst, ", -1) < 0"...), nil
	}
	return append(dst, ", -1) > 0"...), nil
}

func appendJSONMatch(dst []byte, column *change.Column, value []byte) ([]byte, error) {
	if len(value) > 0 && value[0] != change.TypedJSON {
		return appendBytesMatch(dst, column, value), nil
	}
	// The text borrows the end of dst, and the condition then takes its place.
	start := len(dst)
	dst, err := mysqljson.AppendText(dst, value)
	if err != nil {
		return nil, err
	}
	textEnd := len(dst)
	dst = appendBytesMatch(dst, column, dst[start:])
	return append(dst[:start], dst[textEnd:]...), nil
}
