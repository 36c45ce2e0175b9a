package pgtypes

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

// Policy says what becomes of a value that MySQL cannot hold. One in a key always stops the table.
type Policy string

// The policies. The empty one is Stop.
const (
	Stop    Policy = "stop"
	Null    Policy = "set-null"
	Nearest Policy = "nearest" // or NULL, if nothing is near
)

var (
	errNotFinite  = errors.New("it has only finite numbers")
	errRemoteDate = errors.New("it has only the years 1 to 9999")
	errTooLong    = errors.New("it is longer than the column")
	errTooLarge   = errors.New("it has too many digits before the point")
	errTooPrecise = errors.New("it has too many digits after the point")
)

// Fitter makes a table's rows what a MySQL table stores. It is safe for concurrent use.
type Fitter struct {
	table   *change.Table
	policy  Policy
	watched []bool // the columns that may have a value which does not fit
}

// NewFitter returns nil if all rows of the table fit as they are.
func NewFitter(table *change.Table, policy Policy) *Fitter {
	f := &Fitter{table: table, policy: policy, watched: make([]bool, len(table.Columns))}
	for i := range table.Columns {
		column := &table.Columns[i]
		f.watched[i] = column.Origin != nil && (hasWiderOrigin(column) || IsShortened(column))
	}
	if !slices.Contains(f.watched, true) {
		return nil
	}
	return f
}

func hasWiderOrigin(column *change.Column) bool {
	switch column.Type {
	case change.Float, change.Double, change.Decimal, change.Date, change.DateTime, change.JSON:
		return true
	}
	return false
}

// IsShortened reports whether a key's column holds less than its type would in another place.
func IsShortened(column *change.Column) bool {
	whole := mapType(column.Origin)
	return unitBytes(column) > 0 && (column.Length < whole.Length || whole.Type == change.JSON)
}

// MayNotFit reports whether a [Policy] could make a difference to the table.
func MayNotFit(table *change.Table) bool {
	for i := range table.Columns {
		if hasWiderOrigin(&table.Columns[i]) && !slices.Contains(table.Key, i) {
			return true
		}
	}
	return false
}

// Fits reports whether the row is stored as it is.
func (f *Fitter) Fits(image change.Image) bool {
	for i, watched := range f.watched {
		var value []byte
		if value, image = image.Next(); watched && value != nil && !change.IsUnchanged(value) {
			if column := &f.table.Columns[i]; fault(column, value) != nil || needsScale(column, value) {
				return false
			}
		}
	}
	return true
}

// FitLeniently appends the row as it is to be stored to dst, but leaves a value that would stop the table as it is.
func (f *Fitter) FitLeniently(dst, image change.Image) change.Image {
	dst, _ = f.fit(dst, image, f.policy, true)
	return dst
}

func (f *Fitter) inKey(column int) bool { return slices.Contains(f.table.Key, column) }

func (f *Fitter) fit(dst, image change.Image, policy Policy, lenient bool) (change.Image, error) {
	rest := image
	for i, watched := range f.watched {
		var value []byte
		value, rest = rest.Next()
		column := &f.table.Columns[i]
		if watched = watched && value != nil && !change.IsUnchanged(value); watched {
			switch cause := fault(column, value); {
			case cause == nil:
			case (policy == Null || policy == Nearest) && !f.inKey(i):
				value = replacement(column, value, policy)
			case lenient:
				watched = false
			default:
				return dst, f.refusal(image, i, cause)
			}
		}
		switch {
		case value == nil:
			dst = dst.AppendNull()
		case watched && needsScale(column, value):
			dst = putLength(appendScaled(append(dst, 0), value, column.Scale), len(dst))
		default:
			dst = dst.Append(value)
		}
	}
	return dst, nil
}

func (f *Fitter) refusal(image change.Image, at int, cause error) error {
	values, row := image.Values(nil), "a row"
	show := func(i int) string {
		if column := &f.table.Columns[i]; column.Origin != nil && values[i] != nil {
			return fmt.Sprintf("%.60q", AppendText(nil, column, values[i]))
		}
		return fmt.Sprintf("%.60q", values[i])
	}
	for n, i := range f.table.Key {
		separator := ", "
		if n == 0 {
			row, separator = "the row", " with "
		}
		row += separator + f.table.Columns[i].Name + " = " + show(i)
	}
	remedy := "give the table a rule with `unstorable: set-null` or `unstorable: nearest`, or change the value at the source and run `tailrace resync`"
	if f.inKey(at) {
		remedy = "no rule can change a key, so change it at the source and run `tailrace resync`"
	}
	column := &f.table.Columns[at]
	return fmt.Errorf("MySQL's %s cannot hold %s, which %s of %s has in the column %s: %w; %s",
		TypeText(column), show(at), row, f.table.SourceName(), column.Name, cause, remedy)
}

// fault returns why a MySQL column cannot store a value, or nil.
func fault(column *change.Column, value []byte) error {
	switch column.Type {
	case change.Float, change.Double:
		if number, _ := decodeFloat(value); math.IsNaN(number) || math.IsInf(number, 0) {
			return errNotFinite
		}
	case change.Decimal:
		return decimalFault(column, value)
	case change.Date, change.DateTime:
		if !isOrdinaryDate(value) {
			return errRemoteDate
		}
	case change.JSON:
		return mysqljson.Holds(value)
	case change.Char, change.VarChar, change.VarBinary:
		// The server would cut off trailing spaces without an error.
		if int64(len(value)) > column.Length && (column.Type == change.VarBinary || int64(utf8.RuneCount(value)) > column.Length) {
			return errTooLong
		}
	}
	return nil
}

func decimalFault(column *change.Column, value []byte) error {
	if len(value) == 0 || !isDigit(value[len(value)-1]) {
		return errNotFinite
	}
	whole, fraction, _ := bytes.Cut(value, []byte("."))
	switch {
	case int64(len(bytes.TrimLeft(whole, "-0"))) > column.Length-int64(column.Scale):
		return errTooLarge
	case len(fraction) > column.Scale && len(bytes.TrimRight(fraction, "0")) > column.Scale:
		return errTooPrecise
	}
	return nil
}

func needsScale(column *change.Column, value []byte) bool {
	if column.Type != change.Decimal {
		return false
	}
	_, fraction, _ := bytes.Cut(value, []byte("."))
	return len(fraction) != column.Scale
}

// appendScaled adds or removes zeros after the point.
func appendScaled(dst, value []byte, scale int) []byte {
	whole, fraction, _ := bytes.Cut(value, []byte("."))
	if dst = append(dst, whole...); scale > 0 {
		dst = append(append(dst, '.'), fraction[:min(len(fraction), scale)]...)
	}
	for range scale - len(fraction) {
		dst = append(dst, '0')
	}
	return dst
}

func replacement(column *change.Column, value []byte, policy Policy) []byte {
	if policy == Null {
		return nil
	}
	switch column.Type {
	case change.Float, change.Double:
		switch number, bits := decodeFloat(value); {
		case math.IsNaN(number):
			return nil
		case bits == 32:
			return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(math.Copysign(math.MaxFloat32, number))))
		default:
			return binary.LittleEndian.AppendUint64(nil, math.Float64bits(math.Copysign(math.MaxFloat64, number)))
		}
	case change.Decimal:
		return nearestDecimal(column, value)
	case change.Date, change.DateTime:
		limit := "9999-12-31 23:59:59.999999"
		if bytes.HasPrefix(value, []byte("-")) || bytes.HasSuffix(value, []byte(bcSuffix)) {
			limit = "0001-01-01 00:00:00.000000"
		}
		if column.Type == change.Date {
			return []byte(limit[:dateLength])
		}
		return []byte(strings.TrimSuffix(limit[:len(limit)-maxTimeDigits+column.Scale], "."))
	}
	return nil
}

func nearestDecimal(column *change.Column, value []byte) []byte {
	if string(value) == "NaN" {
		return nil
	}
	if number, ok := new(big.Rat).SetString(string(value)); ok {
		rounded := number.FloatString(column.Scale)
		if strings.Trim(rounded, "-0.") == "" {
			rounded = strings.TrimPrefix(rounded, "-")
		}
		if decimalFault(column, []byte(rounded)) == nil {
			return []byte(rounded)
		}
	}
	limit := strings.TrimSuffix(strings.Repeat("9", int(column.Length)-column.Scale)+"."+strings.Repeat("9", column.Scale), ".")
	if bytes.HasPrefix(value, []byte("-")) {
		limit = "-" + limit
	}
	return []byte(limit)
}
