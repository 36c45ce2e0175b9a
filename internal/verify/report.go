package verify

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Event is one line of a report. It has one of its fields.
type Event struct {
	Progress   *Progress   `json:"progress,omitempty"`
	Difference *Difference `json:"difference,omitempty"`
	Result     *Result     `json:"result,omitempty"`
}

// Progress says how far the comparison of a table has come.
type Progress struct {
	Table         string `json:"table"`
	Rows          int64  `json:"rows"`
	RowsEstimated int64  `json:"rows_estimated"`
}

// The kinds of difference.
const (
	Missing    = "missing"    // only the source has the row
	Extra      = "extra"      // only the target has it
	Changed    = "changed"    // both have its key
	Definition = "definition" // the tables themselves differ, or one side has none
)

// Difference is a row, or a part of a definition, that is not the same on both sides.
type Difference struct {
	Table string `json:"table"`
	Kind  string `json:"kind"`
	// Key is such as `id=7, lang="en"`. Without a key it has every column, and long values are cut short.
	Key      string   `json:"key,omitempty"`
	Count    int      `json:"count,omitempty"` // how many such rows, if several
	Columns  []string `json:"columns,omitempty"`
	Detail   string   `json:"detail,omitempty"` // of a definition
	Repaired bool     `json:"repaired,omitempty"`
}

// The outcomes of a table.
const (
	Equal     = "equal"
	Repaired  = "repaired" // and then found equal
	Differs   = "differs"
	Unsettled = "unsettled" // no difference is proven, but neither is equality
)

// Result is the last word on a table.
type Result struct {
	Table   string `json:"table"`
	Outcome string `json:"outcome"`
	// Rows counts the source's rows that were compared.
	Rows          int64    `json:"rows"`
	RowsDiffering int64    `json:"rows_differing"`
	RowsRepaired  int64    `json:"rows_repaired"`
	Notes         []string `json:"notes,omitempty"`
}

const (
	// shownKeyBytes exceeds what an index can hold of a value, so no key is cut short.
	shownKeyBytes   = 4096
	shownValueBytes = 48
)

// describeRow names a row by its key, or if the table has none by its values.
func describeRow(table *change.Table, row change.Image) string {
	values := row.Values(nil)
	var parts []string
	for _, i := range table.Key {
		parts = append(parts, table.Columns[i].Name+"="+describeValue(&table.Columns[i], values[i], shownKeyBytes))
	}
	for i := range table.Columns {
		if column := &table.Columns[i]; len(table.Key) == 0 && !column.Virtual {
			parts = append(parts, column.Name+"="+describeValue(column, values[i], shownValueBytes))
		}
	}
	return strings.Join(parts, ", ")
}

func describeValue(column *change.Column, value []byte, limit int) string {
	switch {
	case value == nil:
		return "NULL"
	case column.Type == change.Float && len(value) == 4:
		return strconv.FormatFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 'g', -1, 32)
	case column.Type == change.Double && len(value) == 8:
		return strconv.FormatFloat(math.Float64frombits(binary.LittleEndian.Uint64(value)), 'g', -1, 64)
	}
	switch column.Type {
	case change.Enum:
		if place, err := strconv.Atoi(string(value)); err == nil && place >= 1 && place <= len(column.Members) {
			return strconv.Quote(column.Members[place-1])
		}
		return string(value)
	case change.TinyInt, change.SmallInt, change.MediumInt, change.Int, change.BigInt, change.Year, change.Bit, change.Set, change.Decimal:
		return string(value)
	}
	readable, rest := isReadable(column, value), ""
	if len(value) > limit {
		value, rest = value[:limit], "…"
	}
	if readable {
		return strconv.Quote(strings.ToValidUTF8(string(value), "")) + rest
	}
	return "0x" + hex.EncodeToString(value) + rest
}

// isReadable reports whether the stored bytes, taken as UTF-8, are the value's text.
func isReadable(column *change.Column, value []byte) bool {
	if strings.HasPrefix(column.Charset, "utf8") || column.Type == change.JSON {
		return utf8.Valid(value)
	}
	return !strings.ContainsFunc(string(value), func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) })
}
