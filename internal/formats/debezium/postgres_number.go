package debezium

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
)

// specialNumerics are the names of a numeric's special values under decimals: string.
var specialNumerics = map[string]string{"NaN": `"NAN"`, "Infinity": `"POSITIVE_INFINITY"`, "-Infinity": `"NEGATIVE_INFINITY"`}

func mapNumeric(origin *change.ColumnOrigin, mode string) mapping {
	switch mode {
	case config.DecimalsDouble:
		return plain("double", appendNumericAsDouble)
	case config.DecimalsString:
		return plain("string", appendNumericAsString)
	}
	precision, scale, declared := pgtypes.NumericDigits(origin)
	var m mapping
	switch {
	case origin.Type == "money":
		m = named("bytes", connectTypes+"Decimal", appendUnscaled, "scale", strconv.Itoa(origin.MoneyScale))
	case !declared:
		m = named("struct", "io.debezium.data.VariableScaleDecimal", appendVariableScale)
		m.Fields, m.Doc = []schema{required("int32", "scale"), required("bytes", "value")}, "Variable scaled decimal"
		return m
	default:
		m = mapDecimal(&change.Column{Length: int64(precision - min(scale, 0)), Scale: max(scale, 0)}, mode)
		m.write = scaledAppender(max(scale, 0))
	}
	m.writeInHeader = func(dst, value []byte) ([]byte, error) { return append(dst, value...), nil }
	return m
}

// scaledAppender also takes a default, which need not have the column's scale.
func scaledAppender(scale int) appendFunc {
	return func(dst, value []byte) ([]byte, error) {
		if _, fraction, _ := bytes.Cut(value, []byte(".")); len(fraction) != scale {
			if number, ok := new(big.Rat).SetString(string(value)); ok {
				value = []byte(number.FloatString(scale))
			}
		}
		return appendUnscaled(dst, value)
	}
}

func appendUnscaled(dst, value []byte) ([]byte, error) {
	if specialNumerics[string(value)] != "" {
		return nil, fmt.Errorf("a Decimal cannot hold %s, but decimals: string or double under the sink's messages can", value)
	}
	if len(value) <= maxDecimalLength {
		return appendDecimal(dst, value)
	}
	number, ok := new(big.Int).SetString(string(bytes.Replace(value, []byte("."), nil, 1)), 10)
	if !ok {
		return nil, malformed("numeric", value)
	}
	negative := number.Sign() < 0
	if negative {
		number.Not(number)
	}
	encoded := number.FillBytes(make([]byte, number.BitLen()/8+1))
	for i := 0; negative && i < len(encoded); i++ {
		encoded[i] = ^encoded[i]
	}
	return appendBase64(dst, encoded), nil
}

func appendVariableScale(dst, value []byte) ([]byte, error) {
	scale := 0
	if point := bytes.IndexByte(value, '.'); point >= 0 {
		value = bytes.TrimRight(value, "0")
		scale = len(value) - point - 1
	}
	dst = strconv.AppendInt(append(dst, `{"scale":`...), int64(scale), 10)
	dst, err := appendUnscaled(append(dst, `,"value":`...), value)
	return append(dst, '}'), err
}

func appendNumericAsString(dst, value []byte) ([]byte, error) {
	if name := specialNumerics[string(value)]; name != "" {
		return append(dst, name...), nil
	}
	return jsontext.AppendUTF8(dst, value)
}

func appendNumericAsDouble(dst, value []byte) ([]byte, error) {
	number, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		return nil, fmt.Errorf("a double cannot hold %.40s, but decimals: string under the sink's messages can", value)
	}
	return appendAnyNumber(dst, number, 64)
}

func appendAnyFloat(dst, value []byte) ([]byte, error) {
	switch len(value) {
	case 4:
		return appendAnyNumber(dst, float32At(value), 32)
	case 8:
		return appendAnyNumber(dst, math.Float64frombits(binary.LittleEndian.Uint64(value)), 64)
	}
	return nil, malformed("floating-point number", value)
}

// appendAnyNumber writes what JSON has no number for as a string, as Jackson does.
func appendAnyNumber(dst []byte, number float64, bitSize int) ([]byte, error) {
	if name := jsontext.SpecialFloat(number); name != "" {
		return append(append(append(dst, '"'), name...), '"'), nil
	}
	return jsontext.AppendFloat(dst, number, bitSize)
}

func appendPoint(dst, value []byte) (_ []byte, err error) {
	x, y, _ := bytes.Cut(bytes.Trim(value, "()"), []byte(","))
	wkb := [21]byte{1, 1} // little-endian, a point
	for i, text := range [...][]byte{x, y} {
		coordinate, err := strconv.ParseFloat(string(text), 64)
		if err != nil {
			return nil, malformed("point", value)
		}
		binary.LittleEndian.PutUint64(wkb[5+8*i:], math.Float64bits(coordinate))
		if dst, err = appendAnyNumber(append(dst, [...]string{`{"x":`, `,"y":`}[i]...), coordinate, 64); err != nil {
			return nil, err
		}
	}
	return append(appendBase64(append(dst, `,"wkb":`...), wkb[:]), `,"srid":null}`...), nil
}
