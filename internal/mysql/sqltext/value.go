package sqltext

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

// SQLMode is the sql_mode under which this package's SQL means what it says.
const SQLMode = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,STRICT_ALL_TABLES"

// LaxSQLMode replaces [SQLMode] for a statement with a value that [NeedsLaxMode]. It also lets the server bend
// the statement's other values to fit, so such a statement should hold as little else as possible.
const LaxSQLMode = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES"

var errMalformed = errors.New("malformed value")

// AppendValue appends an expression that stores exactly value, where nil is NULL. Compared with the column's
// [AppendOperand], it follows the column's own equality and order, except that in (a, b) IN (...) the server compares
// an ENUM or a SET as text. On error it returns dst as it was.
func AppendValue(dst []byte, column *change.Column, value []byte) ([]byte, error) {
	if value == nil {
		return append(dst, "NULL"...), nil
	}
	out, err := appendNotNull(dst, column, value)
	if err != nil {
		return dst, columnError(column, err)
	}
	return out, nil
}

// NeedsLaxMode reports whether value, which a column can hold, is refused under [SQLMode] but stored exactly
// under [LaxSQLMode]. Zero and impossible dates are not among these.
func NeedsLaxMode(column *change.Column, value []byte) bool {
	switch column.Type {
	case change.Enum:
		return string(value) == "0"
	case change.Float:
		number, err := decodeFloat(column, value)
		return err == nil && isRoundedPastLimit(column, number)
	default:
		return false
	}
}

// isRoundedPastLimit recognises the 100000 that FLOAT(9,4) stores for its greatest value, 99999.9999.
func isRoundedPastLimit(column *change.Column, number float64) bool {
	if column.Type != change.Float || column.Length == 0 {
		return false
	}
	limit := math.Pow10(int(column.Length)-column.Scale) - 1/math.Pow10(column.Scale)
	return math.Abs(number) > limit && math.Abs(number) == float64(float32(limit))
}

func columnError(column *change.Column, err error) error {
	return fmt.Errorf("%s column %s: %w", sourceType(column.Type), Quote(column.Name), err)
}

func appendNotNull(dst []byte, column *change.Column, value []byte) ([]byte, error) {
	switch column.Type {
	case change.TinyInt, change.SmallInt, change.MediumInt, change.Int, change.BigInt,
		change.Year, change.Bit, change.Enum, change.Decimal:
		if !isNumber(value, column.Type == change.Decimal) {
			return nil, errMalformed
		}
		return append(dst, value...), nil
	case change.Set:
		bits, err := strconv.ParseUint(string(value), 10, 64)
		if err != nil {
			return nil, errMalformed
		}
		// The server stores either sign, but reads the 64th member as the sign bit.
		return strconv.AppendInt(dst, int64(bits), 10), nil // the bits are what counts
	case change.Float, change.Double:
		number, err := decodeFloat(column, value)
		if err != nil {
			return nil, err
		}
		// Only an exponent makes a literal a double.
		dst = strconv.AppendFloat(dst, number, 'e', -1, 64)
		if isRoundedPastLimit(column, number) {
			// The optimizer would conclude that no row holds such a constant.
			dst = append(dst, "+0*RAND()"...)
		}
		return dst, nil
	case change.Date, change.DateTime, change.Instant:
		return AppendString(dst, value), nil
	case change.Time:
		// Against a bare string, a TIME is at times compared as text.
		return AppendString(append(dst, "TIME"...), value), nil
	case change.Char, change.VarChar, change.Text:
		return appendText(dst, column.Charset, value)
	case change.Binary, change.VarBinary, change.Geometry, change.Vector:
		return appendBinary(dst, value), nil
	case change.Blob:
		return appendBlob(dst, value), nil
	case underflowingFloat, signlessFloat, signlessDouble:
		return appendMariaDBFloat(dst, column, value)
	case jsonText:
		return appendJSONText(dst, value)
	case change.JSON:
		return mysqljson.AppendSQL(dst, value)
	default:
		// Other types, such as MariaDB's UUID and INET6, arrive as the text that their server reads.
		return AppendString(dst, value), nil
	}
}

// isNumber guards the only values that reach a statement without quotes.
func isNumber(text []byte, pointAllowed bool) bool {
	if len(text) > 0 && text[0] == '-' {
		text = text[1:]
	}
	for i, b := range text {
		if b == '.' && pointAllowed && i > 0 {
			pointAllowed = false
		} else if b < '0' || b > '9' {
			return false
		}
	}
	return len(text) > 0
}

func decodeFloat(column *change.Column, value []byte) (float64, error) {
	var number float64
	switch {
	case column.Type == change.Float && len(value) == 4:
		number = float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	case column.Type == change.Double && len(value) == 8:
		number = math.Float64frombits(binary.LittleEndian.Uint64(value))
	default:
		return 0, errMalformed
	}
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, fmt.Errorf("MySQL cannot store %v", number)
	}
	return number, nil
}

func appendBinary(dst, value []byte) []byte { return AppendString(append(dst, "_binary"...), value) }

// appendText names the character set unless the connection's own gives the same bytes. The server finds a
// literal's end and undoes its escapes as utf8mb4 whatever set is named, so no set needs hexadecimal.
func appendText(dst []byte, charset string, value []byte) ([]byte, error) {
	switch {
	case charset == "utf8mb4" && utf8.Valid(value), extendsASCII(charset) && IsASCII(value):
		return AppendString(dst, value), nil
	case charset == "":
		return appendBinary(dst, value), nil
	}
	for _, b := range []byte(charset) {
		if (b < 'a' || b > 'z') && (b < '0' || b > '9') {
			return nil, fmt.Errorf("unknown character set %q", charset)
		}
	}
	return AppendString(append(append(dst, '_'), charset...), value), nil
}

// extendsASCII lists the common sets into which every ASCII character converts unchanged. sjis, which moves
// the backslash, is not one.
func extendsASCII(charset string) bool {
	switch charset {
	case "utf8mb3", "utf8", "latin1", "ascii", "latin2", "cp1250", "cp1251", "gbk", "gb18030", "big5", "euckr":
		return true
	default:
		return false
	}
}

// IsASCII reports whether every byte is below 128.
func IsASCII(text []byte) bool {
	var all uint64
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	for _, b := range text {
		all |= uint64(b)
	}
	return all&0x8080808080808080 == 0
}
