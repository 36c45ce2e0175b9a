package debezium

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

const (
	zeroTime  = "0000-00-00 00:00:00"
	epochTime = "1970-01-01 00:00:00"
	// maxNumberLength keeps the arithmetic on a declared number small. MySQL's have at most 81 digits.
	maxNumberLength = 400
)

// defaultOf returns a column's default in JSON. It is empty if there is none, or if the declaration is
// not a plain value of the column's type, which Debezium passes over too.
func defaultOf(column *change.Column, m *mapping) string {
	if column.Default == nil {
		return ""
	}
	write := m.write
	stored, ok := storedDefault(column)
	if column.Charset != "" && column.Charset != "binary" && len(column.Members) == 0 && !column.Default.Hex {
		write = jsontext.AppendUTF8 // unlike a stored value, it has been converted
	}
	if !ok {
		return ""
	}
	text, err := write(nil, stored)
	if err != nil || string(text) == "null" {
		return ""
	}
	return string(text)
}

// storedDefault returns the default in the form of a row's value.
func storedDefault(column *change.Column) (stored []byte, ok bool) {
	text := column.Default.Text
	raw := []byte(text)
	if column.Default.Hex {
		raw, _ = hex.DecodeString(text)
		text = new(big.Int).SetBytes(raw).String()
	}
	switch column.Type {
	case change.TinyInt, change.SmallInt, change.MediumInt, change.Int, change.BigInt, change.Year, change.Bit, change.Decimal:
		approximate, err := strconv.ParseFloat(text, 64)
		if err != nil || len(text) > maxNumberLength {
			return nil, false
		}
		if approximate == 0 {
			text = "0"
		}
		number, ok := new(big.Rat).SetString(text)
		if !ok {
			return nil, false
		}
		return []byte(number.FloatString(column.Scale)), true
	case change.Float:
		number, err := strconv.ParseFloat(text, 32)
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(number))), err == nil
	case change.Double:
		number, err := strconv.ParseFloat(text, 64)
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(number)), err == nil
	case change.Date, change.DateTime, change.Instant:
		return []byte(storedTime(column, text)), true
	case change.Enum, change.Set:
		return storedMembers(column, string(raw))
	case change.Binary:
		return append(raw, make([]byte, max(0, int(column.Length)-len(raw)))...), true
	case change.JSON, change.Geometry, change.Vector:
		return nil, false
	}
	return raw, true
}

// storedTime takes the present time for the start of 1970, and that for none in a nullable column, as Debezium does.
func storedTime(column *change.Column, text string) string {
	if len(text) == dateLength {
		text += zeroTime[dateLength:]
	}
	if column.Default.Now || text == "0" || text == epochTime {
		if text = epochTime; column.Nullable {
			return zeroTime
		}
	}
	seconds, fraction, _ := strings.Cut(text, ".")
	if column.Scale == 0 {
		return seconds
	}
	return seconds + "." + (fraction + strings.Repeat("0", column.Scale))[:column.Scale]
}

func storedMembers(column *change.Column, text string) (stored []byte, ok bool) {
	place := func(label string) int {
		if at := slices.Index(column.Members, label); at >= 0 {
			return at
		}
		return slices.IndexFunc(column.Members, func(member string) bool { return strings.EqualFold(member, label) })
	}
	if column.Type == change.Enum {
		return strconv.AppendInt(nil, int64(place(text)+1), 10), place(text) >= 0
	}
	var chosen uint64
	for label := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		if place(label) < 0 {
			return nil, false
		}
		chosen |= 1 << place(label)
	}
	return strconv.AppendUint(nil, chosen, 10), true
}

// orDefault makes a zero date, which is written as null, give way to the default as a NULL does.
func orDefault(write appendFunc, fallback string) appendFunc {
	return func(dst, value []byte) ([]byte, error) {
		extended, err := write(dst, value)
		if err == nil && string(extended[len(dst):]) == "null" {
			return append(extended[:len(dst)], fallback...), nil
		}
		return extended, err
	}
}
