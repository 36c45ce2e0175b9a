package mysqljson

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/mysql/sqlescape"
)

// The limits of TIMESTAMP in UTC, and its one value outside them.
const (
	firstTimestamp = "1970-01-01 00:00:01.000000"
	lastTimestamp  = "2038-01-19 03:14:07.999999"
	zeroTimestamp  = "0000-00-00 00:00:00.000000"
)

// appendTypedSQL builds an inspected value from its parts, down to those that text can carry.
func appendTypedSQL(dst []byte, n node) ([]byte, error) {
	typed, err := n.inspect(0)
	switch {
	case err != nil:
		return nil, err
	case !typed:
		start := len(dst)
		if dst, err = appendText(dst, n); err != nil {
			return nil, err
		}
		end := len(dst)
		if dst, err = appendTextSQL(dst, dst[start:]); err != nil {
			return nil, err
		}
		return dropScratch(dst, start, end), nil
	case n.isObject():
		return appendTypedMembers(append(dst, "JSON_OBJECT("...), n)
	case n.isArray():
		return appendTypedMembers(append(dst, "JSON_ARRAY("...), n)
	}
	dst, err = appendTypedScalar(append(dst, "CAST("...), n)
	return append(dst, " AS JSON)"...), err
}

func appendTypedMembers(dst []byte, container node) ([]byte, error) {
	for i := range container.count() {
		key, value, err := container.member(i)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		if container.isObject() {
			dst = append(sqlescape.AppendString(dst, key), ',')
		}
		switch {
		case value.kind == stringType:
			dst = sqlescape.AppendString(dst, value.payload())
		case value.isTypedScalar():
			dst, err = appendTypedScalar(dst, value)
		case value.isContainer(), value.kind == doubleType, value.isUnsigned():
			dst, err = appendTypedSQL(dst, value)
		default: // literals and signed integers read the same in SQL
			dst, err = appendText(dst, value)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(dst, ')'), nil
}

// appendTypedScalar appends an expression that becomes n when the server converts it to JSON.
func appendTypedScalar(dst []byte, n node) ([]byte, error) {
	if n.isUnsigned() {
		return append(strconv.AppendUint(append(dst, "CAST("...), n.unsigned(), 10), " AS UNSIGNED)"...), nil
	}
	if n.kind != opaqueType {
		return strconv.AppendInt(dst, n.signed(), 10), nil
	}
	switch sqlType, data := n.data[0], n.payload(); sqlType {
	case sqlDecimal:
		return appendDecimalSQL(dst, data)
	case sqlDate:
		return appendTemporalSQL(append(dst, "DATE"...), sqlType, data)
	case sqlTime:
		return appendTimeSQL(dst, data)
	case sqlDateTime:
		return appendTemporalSQL(append(dst, "TIMESTAMP"...), sqlType, data) // this literal is a DATETIME
	case sqlVarBinary:
		return sqlescape.AppendString(append(dst, "_binary"...), data), nil
	default:
		return appendThroughColumn(dst, sqlType, data)
	}
}

func appendDecimalSQL(dst, data []byte) ([]byte, error) {
	start := len(dst)
	dst, err := appendDecimal(dst, data)
	if err == nil && bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, '.') // or it would be an integer
	}
	return dst, err
}

func appendTemporalSQL(dst []byte, sqlType byte, data []byte) ([]byte, error) {
	dst, err := appendTemporal(append(dst, '\''), sqlType, data)
	return append(dst, '\''), err
}

// appendTimeSQL works around servers, 8.4 among them, that take every 32 hours of a TIME for a day of 24 when
// they convert it to JSON. The expression asks the server whether it is one of those.
func appendTimeSQL(dst, data []byte) ([]byte, error) {
	const longestTime = 838
	packed, negative, err := unpackTemporal(data)
	if err != nil {
		return nil, err
	}
	hours := packed >> hourShift
	if hours < 32 {
		return appendTemporalSQL(append(dst, "TIME"...), sqlTime, data)
	}
	stretched := hours/24*32 + hours%24
	if stretched > longestTime {
		return nil, fmt.Errorf("JSON holds a TIME of %d hours, which cannot be rebuilt exactly", hours)
	}
	dst = append(dst, "IF(CAST(TIME'32:00:00' AS JSON) = CAST(TIME'24:00:00' AS JSON)"...)
	for _, given := range [...]uint64{stretched, hours} {
		if dst = append(dst, ",TIME'"...); negative {
			dst = append(dst, '-')
		}
		dst = append(appendClock(dst, given, packed), '\'')
	}
	return append(dst, ')'), nil
}

// appendThroughColumn rebuilds the types that only a column has, by way of a one-row JSON_TABLE.
func appendThroughColumn(dst []byte, sqlType byte, data []byte) ([]byte, error) {
	const columns = "),'$[0]' COLUMNS(v "
	dst = append(dst, "(SELECT CAST(v AS JSON) FROM JSON_TABLE(JSON_ARRAY("...)
	switch blob := blobType(sqlType); {
	case sqlType == sqlTimestamp:
		start := len(dst)
		var err error
		if dst, err = appendTemporalSQL(dst, sqlType, data); err != nil {
			return nil, err
		}
		text := dst[start+1 : len(dst)-1]
		if string(text) != zeroTimestamp && (string(text) < firstTimestamp || string(text) > lastTimestamp) {
			return nil, fmt.Errorf("JSON holds the TIMESTAMP %s, which cannot be rebuilt exactly in UTC", text)
		}
		dst = append(dst, columns+"TIMESTAMP(6)"...)
	case sqlType == sqlBit && len(data) >= 1 && len(data) <= 8:
		dst = append(strconv.AppendUint(dst, bigEndian(data), 10), columns+"BIT("...)
		dst = append(strconv.AppendInt(dst, int64(8*len(data)), 10), ')')
	case sqlType == sqlBinary && len(data) <= 255:
		dst = append(sqlescape.AppendString(append(dst, "_binary"...), data), columns+"BINARY("...)
		dst = append(strconv.AppendInt(dst, int64(len(data)), 10), ')')
	case blob != "":
		dst = append(append(sqlescape.AppendString(append(dst, "_binary"...), data), columns...), blob...)
	default:
		return nil, fmt.Errorf("JSON holds a value of SQL type %d, which cannot be rebuilt exactly", sqlType)
	}
	return append(dst, " PATH '$' ERROR ON ERROR)) t)"...), nil
}

func blobType(sqlType byte) string {
	switch sqlType {
	case sqlTinyBlob:
		return "TINYBLOB"
	case sqlBlob:
		return "BLOB"
	case sqlMediumBlob:
		return "MEDIUMBLOB"
	case sqlLongBlob:
		return "LONGBLOB"
	default:
		return ""
	}
}
