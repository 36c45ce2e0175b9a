// Package readable gives stored values the forms in which people read them: JSON that loses nothing, and a line of text.
package readable

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math"
	"math/bits"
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

// storedBytes is a value that JSON's own types would alter. Hex is the value; Text only helps to read it.
type storedBytes struct {
	Hex     string `json:"hex"`
	Charset string `json:"charset,omitempty"`
	Text    string `json:"text,omitempty"`
}

// JSON returns what encoding/json is to write for a value. It never fails, since a value that makes no sense may be
// the very one that someone needs to see.
func JSON(column *change.Column, value []byte) any {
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
		return integerJSON(value)
	case change.Enum:
		if place, err := strconv.Atoi(string(value)); err == nil && place >= 1 && place <= len(column.Members) {
			return column.Members[place-1]
		}
		return integerJSON(value)
	case change.Set:
		return setJSON(column.Members, value)
	case change.Float, change.Double:
		number := floatJSON(value)
		if _, special := number.(storedBytes); special && column.Origin != nil {
			return string(pgtypes.AppendText(nil, column, value))
		}
		return number
	case change.Decimal, change.Date, change.DateTime, change.Instant, change.Time, change.UUID, change.Inet4, change.Inet6:
		return textJSON(value, "")
	case change.Char, change.VarChar, change.Text:
		return textJSON(value, column.Charset)
	case change.JSON:
		if len(value) == 0 || value[0] != change.TypedJSON {
			return textJSON(value, "")
		}
		text, _ := mysqljson.AppendText(nil, value) // the bytes serve without it
		return storedBytes{Hex: hex.EncodeToString(value[1:]), Text: string(text)}
	}
	return storedBytes{Hex: hex.EncodeToString(value)}
}

// UTF8JSON is JSON for text that belongs to no column, and ought to be UTF-8.
func UTF8JSON(text []byte) any { return textJSON(text, "") }

// integerJSON gives a string where readers of JSON would round a number.
func integerJSON(value []byte) any {
	if n, err := strconv.ParseInt(string(value), 10, 54); err == nil {
		return n
	}
	return textJSON(value, "")
}

func setJSON(members []string, value []byte) any {
	mask, err := strconv.ParseUint(string(value), 10, 64)
	if err != nil || bits.Len64(mask) > len(members) {
		return integerJSON(value)
	}
	chosen := []string{}
	for ; mask != 0; mask &= mask - 1 {
		chosen = append(chosen, members[bits.TrailingZeros64(mask)])
	}
	return chosen
}

func floatJSON(value []byte) any {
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

// textJSON gives a string only if its UTF-8 is the stored bytes. An empty character set stands for UTF-8.
func textJSON(value []byte, characterSet string) any {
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
