package sqltext

import (
	"errors"
	"math"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

// These have the values of their [sourceType]. MariaDB drops the sign of a zero that it is given, but keeps
// that of a number too small for a FLOAT.
const (
	jsonText          change.Type = "json text" // stores the text that MySQL prints
	underflowingFloat change.Type = "underflowing float"
	signlessFloat     change.Type = "signless float"
	signlessDouble    change.Type = "signless double"
)

var errNegativeZero = errors.New("MariaDB cannot store a negative zero here; set it to 0 at the source, and copy the table anew with `tailrace resync`")

// ForMariaDB returns the column to give [AppendValue] and [AppendExactMatch] if the target is MariaDB.
func ForMariaDB(column change.Column, inKey bool) change.Column {
	switch {
	case column.Type == change.JSON:
		column.Type = jsonText
	case column.Type == change.Double:
		column.Type = signlessDouble
	case column.Type == change.Float && (inKey || column.Length > 0):
		// A number that is not quite zero would not find its row, or would be rounded first.
		column.Type = signlessFloat
	case column.Type == change.Float:
		column.Type = underflowingFloat
	}
	return column
}

func sourceType(t change.Type) change.Type {
	switch t {
	case jsonText:
		return change.JSON
	case underflowingFloat, signlessFloat:
		return change.Float
	case signlessDouble:
		return change.Double
	default:
		return t
	}
}

func appendMariaDBFloat(dst []byte, column *change.Column, value []byte) ([]byte, error) {
	plain := *column
	plain.Type = sourceType(column.Type)
	switch number, err := decodeFloat(&plain, value); {
	case err != nil || number != 0 || !math.Signbit(number):
		return appendNotNull(dst, &plain, value)
	case column.Type == underflowingFloat:
		return append(dst, "-1e-50"...), nil
	}
	return nil, errNegativeZero
}

func appendJSONText(dst, value []byte) ([]byte, error) {
	if len(value) > 0 && value[0] != change.TypedJSON {
		return AppendString(dst, value), nil
	}
	text, err := mysqljson.AppendText(nil, value)
	return AppendString(dst, text), err
}
