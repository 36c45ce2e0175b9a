package sqltext

import (
	"strconv"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

// Bindable reports whether [Parameter] can stand for a value. The server gives a parameter its column's type,
// and converts some values in other ways than it does literals, so only plain ones are bound.
func Bindable(column *change.Column, value []byte) bool {
	if value == nil {
		return true
	}
	switch column.Type {
	case change.TinyInt, change.SmallInt, change.MediumInt, change.Int, change.BigInt:
		return isNumber(value, false)
	case change.Decimal:
		return isNumber(value, true)
	case change.Date, change.DateTime, change.Instant:
		return isRealDate(value)
	case change.Char, change.VarChar, change.Text:
		return extendsASCII(column.Charset) && IsASCII(value) ||
			(column.Charset == "utf8mb4" || column.Charset == "utf8mb3") && utf8.Valid(value)
	case change.Binary, change.VarBinary, change.Blob:
		return true
	case change.JSON:
		return mysqljson.IsPlain(value)
	case change.Float, change.Double:
		number, err := decodeFloat(column, value)
		return err == nil && !isRoundedPastLimit(column, number)
	default:
		return false
	}
}

// Parameter returns a [Bindable] value as an argument of a prepared statement. It may refer to value.
func Parameter(column *change.Column, value []byte) (any, error) {
	if value == nil {
		return nil, nil
	}
	switch column.Type {
	case change.TinyInt, change.SmallInt, change.MediumInt, change.Int, change.BigInt:
		if column.Unsigned {
			return strconv.ParseUint(view(value), 10, 64)
		}
		return strconv.ParseInt(view(value), 10, 64)
	case change.Float, change.Double:
		return decodeFloat(column, value)
	default:
		return value, nil
	}
}

func isRealDate(value []byte) bool {
	if len(value) < len(time.DateOnly) || value[0] == '0' {
		return false
	}
	_, err := time.Parse(time.DateOnly, view(value[:len(time.DateOnly)]))
	return err == nil
}

// view returns the bytes as a string for a callee that keeps no reference to it.
func view(value []byte) string { return unsafe.String(unsafe.SliceData(value), len(value)) }

// AppendChoice appends a string literal that stores exactly value also when a function such as ELT passes it
// on, having first brought all its arguments to one type. It reports false if the value has no such form.
func AppendChoice(dst []byte, column *change.Column, value []byte) ([]byte, bool) {
	if value == nil {
		return append(dst, "NULL"...), true
	}
	switch column.Type {
	case change.Binary, change.VarBinary, change.Blob:
		return appendBinary(dst, value), true
	case change.Float, change.Double:
		return dst, false
	}
	if !Bindable(column, value) {
		return dst, false
	}
	return AppendString(dst, value), true
}
