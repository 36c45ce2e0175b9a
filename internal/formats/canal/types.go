package canal

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

// sqlType is a constant of java.sql.Types.
type sqlType int64

const (
	sqlBit       sqlType = -7
	sqlTinyInt   sqlType = -6
	sqlBigInt    sqlType = -5
	sqlChar      sqlType = 1
	sqlDecimal   sqlType = 3
	sqlInteger   sqlType = 4
	sqlSmallInt  sqlType = 5
	sqlReal      sqlType = 7
	sqlDouble    sqlType = 8
	sqlVarChar   sqlType = 12
	sqlDate      sqlType = 91
	sqlTime      sqlType = 92
	sqlTimestamp sqlType = 93
	sqlBlob      sqlType = 2004
	sqlClob      sqlType = 2005
)

// mapping is how Canal writes a column.
type mapping struct {
	sqlType sqlType
	// appendValue appends a stored value that is not NULL as a JSON string.
	appendValue func(dst, value []byte) ([]byte, error)
	// An unsigned value above signedMax has the type wider.
	signedMax string
	wider     sqlType
}

var mappings = map[change.Type]mapping{
	change.TinyInt:   {sqlTinyInt, jsontext.AppendUTF8, "127", sqlSmallInt},
	change.SmallInt:  {sqlSmallInt, jsontext.AppendUTF8, "32767", sqlInteger},
	change.MediumInt: {sqlType: sqlInteger, appendValue: jsontext.AppendUTF8},
	change.Int:       {sqlInteger, jsontext.AppendUTF8, "2147483647", sqlBigInt},
	change.BigInt:    {sqlBigInt, jsontext.AppendUTF8, "9223372036854775807", sqlDecimal},
	change.Year:      {sqlType: sqlVarChar, appendValue: appendYear},
	change.Bit:       {sqlType: sqlBit, appendValue: jsontext.AppendUTF8},
	change.Enum:      {sqlType: sqlInteger, appendValue: jsontext.AppendUTF8},
	change.Set:       {sqlType: sqlBit, appendValue: jsontext.AppendUTF8},
	change.Decimal:   {sqlType: sqlDecimal, appendValue: jsontext.AppendUTF8},
	change.Float:     {sqlType: sqlReal, appendValue: appendFloat},
	change.Double:    {sqlType: sqlDouble, appendValue: appendFloat},
	change.Date:      {sqlType: sqlDate, appendValue: jsontext.AppendUTF8},
	change.DateTime:  {sqlType: sqlTimestamp, appendValue: jsontext.AppendUTF8},
	change.Instant:   {sqlType: sqlTimestamp, appendValue: jsontext.AppendUTF8},
	change.Time:      {sqlType: sqlTime, appendValue: jsontext.AppendUTF8},
	change.Char:      {sqlType: sqlChar},
	change.VarChar:   {sqlType: sqlVarChar},
	change.Text:      {sqlType: sqlClob},
	change.Binary:    {sqlType: sqlBlob, appendValue: appendBytes},
	change.VarBinary: {sqlType: sqlBlob, appendValue: appendBytes},
	change.Blob:      {sqlType: sqlBlob, appendValue: appendBytes},
	change.Geometry:  {sqlType: sqlBlob, appendValue: appendBytes},
	change.Vector:    {sqlType: sqlBlob, appendValue: appendBytes},
	change.JSON:      {sqlType: sqlVarChar, appendValue: jsontext.AppendJSON},
	change.UUID:      {sqlType: sqlChar, appendValue: jsontext.AppendUTF8},
	change.Inet4:     {sqlType: sqlChar, appendValue: jsontext.AppendUTF8},
	change.Inet6:     {sqlType: sqlChar, appendValue: jsontext.AppendUTF8},
}

func mapColumn(column *change.Column) (m mapping, err error) {
	m, known := mappings[column.Type]
	switch {
	case !known:
		err = fmt.Errorf("type %s has no form in Canal's format; change its type, or leave the table out", column.Type)
	case m.appendValue == nil && column.Charset == "binary":
		m = mappings[change.Blob]
	case m.appendValue == nil:
		m.appendValue, err = jsontext.TextAppender(column.Charset)
	case !column.Unsigned:
		m.signedMax = ""
	}
	return m, err
}

func (m *mapping) sqlTypeOf(value []byte) sqlType {
	if m.signedMax != "" && (len(value) > len(m.signedMax) || len(value) == len(m.signedMax) && string(value) > m.signedMax) {
		return m.wider
	}
	return m.sqlType
}

func appendYear(dst, value []byte) ([]byte, error) {
	if string(value) == "0" {
		return append(dst, `"0000"`...), nil
	}
	return jsontext.AppendUTF8(dst, value)
}

func appendFloat(dst, value []byte) (_ []byte, err error) {
	var number float64
	switch len(value) {
	case 4:
		number = float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	case 8:
		number = math.Float64frombits(binary.LittleEndian.Uint64(value))
	default:
		return nil, fmt.Errorf("%.40q is not a floating-point number", value)
	}
	if name := jsontext.SpecialFloat(number); name != "" {
		return append(append(append(dst, '"'), name...), '"'), nil
	}
	dst, err = jsontext.AppendFloat(append(dst, '"'), number, 8*len(value))
	return append(dst, '"'), err
}

// appendBytes reads each byte as a character of ISO 8859-1.
func appendBytes(dst, value []byte) ([]byte, error) {
	dst = append(dst, '"')
	for _, b := range value {
		dst = jsontext.AppendRune(dst, rune(b))
	}
	return append(dst, '"'), nil
}

// sizePrefixes name TEXT and BLOB types by the number of bytes in their length.
var sizePrefixes = [...]string{1: "tiny", 3: "medium", 4: "long"}

var memberEscapes = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\0`, "\n", `\n`, "\r", `\r`)

// columnType returns a column's type as SHOW COLUMNS does in MySQL 8.
func columnType(column *change.Column) string {
	text := string(column.Type)
	switch column.Type {
	case change.Text, change.Blob:
		return sizePrefixes[min((bits.Len64(uint64(column.Length))+7)/8, 4)] + text
	case change.Geometry:
		return column.Shape
	case change.Enum, change.Set:
		members := make([]string, len(column.Members))
		for i, member := range column.Members {
			members[i] = memberEscapes.Replace(member)
		}
		return text + "('" + strings.Join(members, "','") + "')"
	case change.Char, change.VarChar, change.Binary, change.VarBinary, change.Bit, change.Vector:
		return fmt.Sprintf("%s(%d)", text, column.Length)
	case change.DateTime, change.Instant, change.Time:
		if column.Scale > 0 {
			text += fmt.Sprintf("(%d)", column.Scale)
		}
		return text
	case change.Decimal, change.Float, change.Double:
		if column.Length > 0 {
			text += fmt.Sprintf("(%d,%d)", column.Length, column.Scale)
		}
	case change.TinyInt, change.SmallInt, change.MediumInt, change.Int, change.BigInt:
		if column.Length > 0 {
			text += fmt.Sprintf("(%d)", column.Length)
		}
	default:
		return text
	}
	if column.Unsigned {
		text += " unsigned"
	}
	if column.Zerofill {
		text += " zerofill"
	}
	return text
}
