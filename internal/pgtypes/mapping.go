package pgtypes

import (
	"math"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// MySQL's limits.
const (
	maxDigits, maxScale = 65, 30
	maxCharLength       = 255
	maxBits             = 64
	maxTimeDigits       = 6
	longLength          = math.MaxUint32 // of LONGTEXT and LONGBLOB
)

// headerSize is what PostgreSQL adds to the modifier of a type whose values vary in length.
const headerSize = 4

// textLengths has the types whose text is never longer than this.
var textLengths = map[string]int64{
	"char": 4, "name": 63, "enum": 63, "timetz": 32, "interval": 80, "inet": 49, "cidr": 49, "macaddr": 17, "macaddr8": 23,
	"pg_lsn": 17, "xid": 10, "xid8": 20, "cid": 10, "tid": 20,
}

func mapType(origin *change.ColumnOrigin) change.Column {
	if origin.Array {
		return change.Column{Type: change.JSON}
	}
	switch origin.Type {
	case "bool":
		return change.Column{Type: change.TinyInt, Length: 1}
	case "int2":
		return change.Column{Type: change.SmallInt}
	case "int4":
		return change.Column{Type: change.Int}
	case "int8":
		return change.Column{Type: change.BigInt}
	case "oid":
		return change.Column{Type: change.Int, Unsigned: true}
	case "float4":
		return change.Column{Type: change.Float}
	case "float8":
		return change.Column{Type: change.Double}
	case "numeric":
		return mapNumeric(origin)
	case "money":
		return change.Column{Type: change.Decimal, Length: 19, Scale: origin.MoneyScale}
	case "date":
		return change.Column{Type: change.Date}
	case "timestamp", "timestamptz": // MySQL's TIMESTAMP ends in 2038
		return change.Column{Type: change.DateTime, Scale: TimeDigits(origin)}
	case "time":
		return change.Column{Type: change.Time, Scale: TimeDigits(origin)}
	case "bytea":
		return change.Column{Type: change.Blob, Length: longLength}
	case "jsonb": // json keeps spaces, order and repeated keys, and so is text
		return change.Column{Type: change.JSON}
	case "uuid":
		return change.Column{Type: change.Char, Length: 36, Charset: "ascii", Collation: "ascii_bin"}
	case "bit", "varbit":
		if origin.Type == "bit" && origin.Modifier > 0 && origin.Modifier <= maxBits {
			return change.Column{Type: change.Bit, Length: int64(origin.Modifier)}
		}
		return text(int64(origin.Modifier))
	case "bpchar", "varchar":
		column := text(int64(DeclaredLength(origin)))
		if origin.Type == "bpchar" && column.Length <= maxCharLength {
			column.Type = change.Char
		}
		return column
	}
	return text(textLengths[origin.Type])
}

// text returns a column for so many characters, or for any number if that is not positive.
func text(length int64) change.Column {
	column := change.Column{Type: change.VarChar, Length: length, Charset: charset, Collation: collation}
	if length <= 0 {
		column.Type, column.Length = change.Text, longLength
	}
	return column
}

func mapNumeric(origin *change.ColumnOrigin) change.Column {
	precision, scale, declared := NumericDigits(origin)
	if !declared {
		return change.Column{Type: change.Decimal, Length: maxDigits, Scale: maxScale}
	}
	// The scale may be negative, or exceed the precision.
	whole, fraction := max(precision-scale, 0), max(scale, 0)
	if whole+fraction > maxDigits || fraction > maxScale {
		return text(int64(whole + fraction + len("-0.")))
	}
	return change.Column{Type: change.Decimal, Length: int64(whole + fraction), Scale: fraction}
}

// NumericDigits returns the precision and scale of a numeric, if they are declared.
func NumericDigits(origin *change.ColumnOrigin) (precision, scale int, declared bool) {
	const scaleBits, scaleSign = 0x7ff, 0x400
	packed := int(origin.Modifier) - headerSize
	return packed >> 16, (packed&scaleBits ^ scaleSign) - scaleSign, packed >= 0
}

// DeclaredLength returns the n of char(n) or varchar(n), or 0.
func DeclaredLength(origin *change.ColumnOrigin) int { return max(int(origin.Modifier)-headerSize, 0) }

// TimeDigits returns how many digits a time or timestamp has after the seconds.
func TimeDigits(origin *change.ColumnOrigin) int {
	if origin.Modifier < 0 {
		return maxTimeDigits
	}
	return min(int(origin.Modifier), maxTimeDigits)
}

// Widens reports whether a plain cast from one column's type to the other's keeps every value, in PostgreSQL and in
// MySQL alike. It cannot tell whether an ALTER had a USING clause.
func Widens(before, after *change.Column) bool {
	from, to := before.Origin, after.Origin
	if from.Type == to.Type && from.Modifier == to.Modifier && from.Array == to.Array {
		return from.OID == to.OID || from.Type != "other" && from.Type != "enum"
	}
	if from.Array || to.Array {
		return false
	}
	rank := map[string]int{"int2": 1, "int4": 2, "int8": 3}
	isText := func(origin *change.ColumnOrigin) bool { return origin.Type == "text" || origin.Type == "varchar" }
	switch {
	case rank[from.Type] > 0:
		return rank[to.Type] > rank[from.Type]
	case isText(from) && isText(to):
		return DeclaredLength(to) == 0 || DeclaredLength(from) > 0 && DeclaredLength(to) >= DeclaredLength(from)
	case from.Type != to.Type:
		return false
	case before.Type == change.Decimal && after.Type == change.Decimal:
		_, _, declared := NumericDigits(from)
		_, scale, _ := NumericDigits(to)
		return declared && (scale >= 0 || to.Modifier < 0) &&
			after.Scale >= before.Scale && after.Length-int64(after.Scale) >= before.Length-int64(before.Scale)
	}
	return (before.Type == change.DateTime || before.Type == change.Time) && after.Scale >= before.Scale
}
