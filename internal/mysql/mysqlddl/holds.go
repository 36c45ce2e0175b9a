package mysqlddl

import (
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

var integersBySize = []change.Type{change.TinyInt, change.SmallInt, change.MediumInt, change.Int, change.BigInt}

// Holds reports whether a column stores each value of another as it is, and orders them alike.
func Holds(wide, narrow *change.Column) bool {
	const maxCharacterBytes = 4
	if narrow.Nullable && !wide.Nullable || wide.Generated != narrow.Generated || wide.Zerofill != narrow.Zerofill ||
		wide.Scale != narrow.Scale || wide.Charset != narrow.Charset || wide.Collation != narrow.Collation {
		return false
	}
	if size, least := slices.Index(integersBySize, wide.Type), slices.Index(integersBySize, narrow.Type); least >= 0 {
		return wide.Unsigned == narrow.Unsigned && size >= least || narrow.Unsigned && size > least
	}
	switch {
	case narrow.Type == change.VarChar && wide.Type == change.Text:
		return wide.Length >= maxCharacterBytes*narrow.Length
	case narrow.Type == change.VarBinary && wide.Type == change.Blob:
		return wide.Length >= narrow.Length
	case wide.Type != narrow.Type || wide.Unsigned != narrow.Unsigned:
		return false
	}
	switch wide.Type {
	case change.Char, change.VarChar, change.Text, change.VarBinary, change.Blob, change.Decimal:
		return wide.Length >= narrow.Length
	case change.Enum, change.Set:
		return len(wide.Members) >= len(narrow.Members) && slices.Equal(wide.Members[:len(narrow.Members)], narrow.Members)
	}
	return wide.Length == narrow.Length && wide.Shape == narrow.Shape
}
