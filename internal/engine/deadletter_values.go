package engine

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"vitess.io/vitess/go/mysql/collations"
	"vitess.io/vitess/go/mysql/collations/charset"
	"vitess.io/vitess/go/mysql/collations/colldata"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
)

// namedValues is a row's image as a JSON object, in the order of the columns.
type namedValues struct {
	table *change.Table
	image change.Image
	// keyOnly leaves out the other columns, whose values are unknown.
	keyOnly bool
}

// MarshalJSON implements json.Marshaler.
func (n namedValues) MarshalJSON() ([]byte, error) {
	object, rest := []byte{'{'}, n.image
	for i := range n.table.Columns {
		var stored []byte
		stored, rest = rest.Next()
		if n.keyOnly && !slices.Contains(n.table.Key, i) {
			continue
		}
		name, nameErr := marshalPlainly(n.table.Columns[i].Name)
		value, err := marshalPlainly(readable(&n.table.Columns[i], stored))
		if err := errors.Join(nameErr, err); err != nil {
			return nil, err
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		object = append(append(append(object, name...), ':'), value...)
	}
	return append(object, '}'), nil
}

// storedBytes is a value that JSON's own types would alter. Hex is the value; Text only helps to read it.
type storedBytes struct {
	Hex     string `json:"hex"`
	Charset string `json:"charset,omitempty"`
	Text    string `json:"text,omitempty"`
}

// readable never fails, since a value that makes no sense may be the very reason for the skip.
func readable(column *change.Column, value []byte) any {
	if value == nil {
		return nil
	}
	if change.IsUnchanged(value) {
		return map[string]bool{"unchanged": true}
	}
	if column.Origin != nil && column.Origin.Type == "bool" && !column.Origin.Array {
		return string(value) == "1"
	}
	switch column.Type {
	case change.TinyInt, change.SmallInt, change.MediumInt, change.Int, change.BigInt, change.Year, change.Bit:
		return readableInteger(value)
	case change.Enum:
		if place, err := strconv.Atoi(string(value)); err == nil && place >= 1 && place <= len(column.Members) {
			return column.Members[place-1]
		}
		return readableInteger(value)
	case change.Set:
		return readableSet(column.Members, value)
	case change.Float, change.Double:
		number := readableFloat(value)
		if _, special := number.(storedBytes); special && column.Origin != nil {
			return string(pgtypes.AppendText(nil, column, value))
		}
		return number
	case change.Decimal, change.Date, change.DateTime, change.Instant, change.Time, change.UUID, change.Inet4, change.Inet6:
		return readableText(value, "")
	case change.Char, change.VarChar, change.Text:
		return readableText(value, column.Charset)
	case change.JSON:
		if len(value) == 0 || value[0] != change.TypedJSON {
			return readableText(value, "")
		}
		text, _ := mysqljson.AppendText(nil, value) // the bytes serve without it
		return storedBytes{Hex: hex.EncodeToString(value[1:]), Text: string(text)}
	}
	return storedBytes{Hex: hex.EncodeToString(value)}
}

// readableInteger gives a string where readers of JSON would round a number.
func readableInteger(value []byte) any {
	if n, err := strconv.ParseInt(string(value), 10, 54); err == nil {
		return n
	}
	return readableText(value, "")
}

func readableSet(members []string, value []byte) any {
	mask, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil || bits.Len64(mask) > len(members) {
		return readableInteger(value)
	}
	chosen := []string{}
	for ; mask != 0; mask &= mask - 1 {
		chosen = append(chosen, members[bits.TrailingZeros64(mask)])
	}
	return chosen
}

func readableFloat(value []byte) any {
	number := math.NaN()
	switch len(value) {
	case 4:
		number = float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	case 8:
		number = math.Float64frombits(binary.LittleEndian.Uint64(value))
	}
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return storedBytes{Hex: hex.EncodeToString(value)}
	}
	return json.Number(strconv.FormatFloat(number, 'g', -1, 8*len(value)))
}

// readableText gives a string only if its UTF-8 is the stored bytes. An empty character set stands for UTF-8.
func readableText(value []byte, characterSet string) any {
	stored := storedBytes{Charset: characterSet}
	if characterSet == "" || strings.HasPrefix(characterSet, "utf8") {
		stored.Text = strings.ToValidUTF8(string(value), string(utf8.RuneError))
	} else if collation := colldata.Lookup(collations.MySQL8().DefaultCollationForCharset(characterSet)); collation != nil {
		// What cannot be converted becomes a question mark.
		text, _ := charset.Convert(nil, charset.Charset_utf8mb4{}, value, collation.Charset())
		stored.Text = strings.ToValidUTF8(string(text), string(utf8.RuneError))
	}
	if stored.Text == string(value) {
		return stored.Text
	}
	stored.Hex = hex.EncodeToString(value)
	return stored
}
