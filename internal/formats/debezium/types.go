package debezium

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

type appendFunc = jsontext.AppendFunc

func malformed(kind string, value []byte) error {
	return fmt.Errorf("%.40q is not a valid %s", value, kind)
}

func appendBytes(dst, value []byte) ([]byte, error) { return appendBase64(dst, value), nil }

func appendBase64(dst, value []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), value), '"')
}

func appendBoolean(dst, value []byte) ([]byte, error) {
	bit, ok := parseUnsigned(value)
	if !ok || bit > 1 {
		return nil, malformed("BIT(1)", value)
	}
	return strconv.AppendBool(dst, bit == 1), nil
}

func bitsAppender(length int64) appendFunc {
	width := min((length+7)/8, 8)
	return func(dst, value []byte) ([]byte, error) {
		number, ok := parseUnsigned(value)
		if !ok {
			return nil, malformed("BIT", value)
		}
		var littleEndian [8]byte
		binary.LittleEndian.PutUint64(littleEndian[:], number)
		return appendBase64(dst, littleEndian[:width]), nil
	}
}

func enumAppender(members []string) appendFunc {
	return func(dst, value []byte) ([]byte, error) {
		place, ok := parseUnsigned(value)
		if !ok || place > uint64(len(members)) {
			return nil, malformed("member of the ENUM", value)
		}
		dst = append(dst, '"')
		if place > 0 {
			dst = jsontext.AppendName(dst, members[place-1])
		}
		return append(dst, '"'), nil
	}
}

func setAppender(members []string) appendFunc {
	return func(dst, value []byte) ([]byte, error) {
		chosen, ok := parseUnsigned(value)
		if !ok || bits.Len64(chosen) > len(members) {
			return nil, malformed("choice from the SET", value)
		}
		dst = append(dst, '"')
		for chosen != 0 {
			dst = jsontext.AppendName(dst, members[bits.TrailingZeros64(chosen)])
			if chosen &= chosen - 1; chosen != 0 {
				dst = append(dst, ',')
			}
		}
		return append(dst, '"'), nil
	}
}

func geometrySchema(column *change.Column) schema {
	if column.Shape == "point" {
		field := logical("struct", "io.debezium.data.geometry.Point")
		field.Fields = []schema{required("double", "x"), required("double", "y"), optional("bytes", "wkb"), optional("int32", "srid")}
		field.Doc = "Geometry (POINT)"
		return field
	}
	field := logical("struct", "io.debezium.data.geometry.Geometry")
	field.Fields = []schema{required("bytes", "wkb"), optional("int32", "srid")}
	field.Doc, field.Optional = "Geometry", true // even in a NOT NULL column
	return field
}

func geometryAppender(column *change.Column) appendFunc {
	isPoint := column.Shape == "point"
	return func(dst, value []byte) ([]byte, error) {
		if len(value) < 4 {
			return nil, malformed("geometry", value)
		}
		srid, wkb := binary.LittleEndian.Uint32(value), value[4:]
		dst = append(dst, '{')
		if isPoint {
			var err error
			if dst, err = appendCoordinates(dst, wkb); err != nil {
				return nil, err
			}
		}
		dst = appendBase64(append(dst, `"wkb":`...), wkb)
		dst = appendNullIfZero(append(dst, `,"srid":`...), uint64(srid))
		return append(dst, '}'), nil
	}
}

// appendCoordinates reads a point's WKB: the byte order, four bytes of type, then x and y.
func appendCoordinates(dst, wkb []byte) ([]byte, error) {
	if len(wkb) != 21 {
		return nil, errors.New("the value is not a point")
	}
	for i, label := range [...]string{`"x":`, `"y":`} {
		coordinate := binary.LittleEndian.Uint64(wkb[5+8*i:])
		if wkb[0] == 0 {
			coordinate = bits.ReverseBytes64(coordinate)
		}
		var err error
		if dst, err = jsontext.AppendFloat(append(dst, label...), math.Float64frombits(coordinate), 64); err != nil {
			return nil, err
		}
		dst = append(dst, ',')
	}
	return dst, nil
}

func appendVector(dst, value []byte) ([]byte, error) {
	if len(value)%4 != 0 {
		return nil, malformed("VECTOR", value)
	}
	dst = append(dst, '[')
	for i := 0; i < len(value); i += 4 {
		if i > 0 {
			dst = append(dst, ',')
		}
		var err error
		if dst, err = jsontext.AppendFloat(dst, float32At(value[i:]), 32); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}
