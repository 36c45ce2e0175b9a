package pgtypes

import (
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

var (
	quotedConstant = regexp.MustCompile(`^'((?:[^']|'')*)'::[\w ."]+(?:\([\d,]+\)[a-z ]*)?(?:\[\])?$`)
	plainNumber    = regexp.MustCompile(`^-?(?:0|[1-9]\d*)(?:\.\d+)?$`)
	plainTime      = regexp.MustCompile(`^\d\d:\d\d:\d\d(?:\.\d+)?$`)
)

// maxFill bounds a default's expression, which the server keeps in its dictionary.
const maxFill = 16 << 10

// Constant returns the text of a column's default, if that is a constant.
func Constant(origin *change.ColumnOrigin) (text string, ok bool) {
	switch match := quotedConstant.FindStringSubmatch(origin.Default); {
	case match != nil:
		return strings.ReplaceAll(match[1], "''", "'"), true
	case origin.Type == "bool" && (origin.Default == "true" || origin.Default == "false"):
		return origin.Default[:1], true
	}
	return origin.Default, plainNumber.MatchString(origin.Default)
}

// defaultValue returns the value of a column's default, or nil unless that is a constant which MySQL can store.
// The constant may be of another type, whose cast only the server knows, so it must look like one of the column's.
func defaultValue(column *change.Column) []byte {
	text, ok := Constant(column.Origin)
	if !ok {
		return nil
	}
	switch column.Type {
	case change.SmallInt, change.Int, change.BigInt:
		size := map[change.Type]int{change.SmallInt: 16, change.Int: 32, change.BigInt: 64}[column.Type]
		number, err := strconv.ParseInt(text, 10, size)
		ok = err == nil && (number >= 0 || !column.Unsigned)
	case change.Decimal:
		ok = plainNumber.MatchString(text) && column.Origin.Type != "money"
	case change.Time:
		ok = plainTime.MatchString(text)
	case change.Bit:
		ok = int64(len(text)) == column.Length
	}
	if !ok {
		return nil
	}
	value, err := converterOf(column)([]byte{}, []byte(text))
	if err != nil || fault(column, value) != nil {
		return nil
	}
	return value
}

func constantDefault(column *change.Column) *change.Default {
	switch value := defaultValue(column); {
	case value == nil || column.Type == change.JSON:
		return nil
	case column.Type == change.Blob || column.Type == change.VarBinary:
		return &change.Default{Text: hex.EncodeToString(value), Hex: true}
	case column.Type == change.Float || column.Type == change.Double:
		return &change.Default{Text: string(AppendText(nil, column, value))}
	default:
		return &change.Default{Text: string(value)}
	}
}

// Fills reports whether a default in MySQL gives a new column exactly this value.
func Fills(column *change.Column, value []byte) bool {
	return value == nil || len(value) <= maxFill && fault(column, value) == nil && (column.Type != change.JSON || mysqljson.IsPlain(value))
}
