package debezium

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

func appendInteger(dst, value []byte) ([]byte, error) {
	digits, _ := cutMinus(value)
	valid := len(digits) == 1 || len(digits) > 1 && digits[0] != '0'
	for _, digit := range digits {
		valid = valid && digit-'0' <= 9
	}
	if !valid {
		return nil, malformed("integer", value)
	}
	return append(dst, value...), nil
}

// appendWrapped reads an unsigned number's 64 bits as signed.
func appendWrapped(dst, value []byte) ([]byte, error) {
	number, ok := parseUnsigned(value)
	if !ok {
		return nil, malformed("BIGINT UNSIGNED", value)
	}
	return strconv.AppendInt(dst, int64(number), 10), nil
}

func appendNonZero(dst, value []byte) ([]byte, error) {
	return strconv.AppendBool(dst, string(value) != "0"), nil
}

func appendDecimalAsDouble(dst, value []byte) ([]byte, error) {
	number, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		return nil, malformed("DECIMAL", value)
	}
	return jsontext.AppendFloat(dst, number, 64)
}

func appendNullIfZero(dst []byte, number uint64) []byte {
	if number == 0 {
		return append(dst, "null"...)
	}
	return strconv.AppendUint(dst, number, 10)
}

func cutMinus(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && text[0] == '-' {
		return text[1:], true
	}
	return text, false
}

func parseUnsigned(text []byte) (number uint64, ok bool) {
	for _, digit := range text {
		high, low := bits.Mul64(number, 10)
		number = low + uint64(digit-'0')
		if digit-'0' > 9 || high != 0 || number < low {
			return 0, false
		}
	}
	return number, len(text) > 0
}

// maxDecimalLength is 65 digits and some punctuation. appendDecimal's 256 bits hold 76 digits and a sign.
const maxDecimalLength = 70

// appendDecimal appends the unscaled value in the fewest bytes of two's complement, high byte first.
func appendDecimal(dst, value []byte) ([]byte, error) {
	digits, negative := cutMinus(value)
	if len(digits) == 0 || len(digits) > maxDecimalLength {
		return nil, malformed("DECIMAL", value)
	}
	var words [4]uint64 // low word first
	used := 1
	for _, digit := range digits {
		if digit == '.' {
			continue
		}
		if digit-'0' > 9 {
			return nil, malformed("DECIMAL", value)
		}
		carry := uint64(digit - '0')
		for i := range used {
			high, low := bits.Mul64(words[i], 10)
			words[i], carry = bits.Add64(low, carry, 0)
			carry += high
		}
		if carry != 0 {
			words[used] = carry
			used++
		}
	}
	var bigEndian [32]byte
	var borrow uint64
	for i, word := range words {
		if negative {
			word, borrow = bits.Sub64(0, word, borrow)
		}
		binary.BigEndian.PutUint64(bigEndian[24-8*i:], word)
	}
	shortest := bigEndian[max(31-8*used, 0):]
	for len(shortest) > 1 && int8(shortest[0]) == int8(shortest[1])>>7 {
		shortest = shortest[1:]
	}
	return appendBase64(dst, shortest), nil
}

func float32At(value []byte) float64 {
	return float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
}

// floatAppender writes a FLOAT with the digits of a number of bitSize bits.
func floatAppender(bitSize int) appendFunc {
	return func(dst, value []byte) ([]byte, error) {
		if len(value) != 4 {
			return nil, malformed("FLOAT", value)
		}
		return jsontext.AppendFloat(dst, float32At(value), bitSize)
	}
}

func appendDouble(dst, value []byte) ([]byte, error) {
	if len(value) != 8 {
		return nil, malformed("DOUBLE", value)
	}
	return jsontext.AppendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(value)), 64)
}
