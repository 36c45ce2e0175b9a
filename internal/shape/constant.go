package shape

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqlddl"
)

var (
	decimalText = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	// plainJSON is what needs no parser to be known as MySQL would print it.
	plainJSON = regexp.MustCompile(`^(\{\}|\[\]|null|true|false|0|"[ !#-\[\]-~]*")$`)
	uuidText  = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// storedConstant returns the bytes that a column would hold for a text, which must fit it exactly.
func storedConstant(column *change.Column, text string) ([]byte, error) {
	switch {
	case isText(column), isBytes(column):
		return storedString(column, text)
	case integerBits(column) > 0:
		return storedInteger(column, text)
	}
	switch column.Type {
	case change.Decimal:
		return storedDecimal(column, text)
	case change.Float, change.Double:
		return storedFloat(column, text)
	case change.Date, change.DateTime, change.Instant, change.Time, change.Year:
		return storedTime(column, text)
	case change.Enum:
		if at := slices.Index(column.Members, text); at >= 0 {
			return []byte(strconv.Itoa(at + 1)), nil
		}
		return nil, errors.New("the constant is not one of its members")
	case change.JSON:
		if plainJSON.MatchString(text) {
			return []byte(text), nil
		}
		return nil, errors.New(`the constant for JSON must be {}, [], null, true, false, 0 or a plain string in double quotes`)
	case change.UUID:
		if uuidText.MatchString(text) {
			return []byte(text), nil
		}
		return nil, errors.New("the constant is not a UUID in lower case")
	}
	return nil, fmt.Errorf("it is of type %s, which takes no constant; use null, or exclude it", column.Type)
}

func storedString(column *change.Column, text string) ([]byte, error) {
	if column.Type == change.Char {
		text = strings.TrimRight(text, " ")
	}
	stored, fits := []byte(text), true
	if isText(column) {
		stored, fits = mysqlddl.EncodeText(text, column.Charset)
	}
	length, unit := len(stored), "bytes"
	if column.Type == change.Char || column.Type == change.VarChar {
		length, unit = utf8.RuneCountInString(text), "characters"
	}
	switch {
	case !fits:
		return nil, fmt.Errorf("its character set, %s, lacks a character of the constant", column.Charset)
	case int64(length) > column.Length:
		return nil, fmt.Errorf("the constant is longer than its %d %s", column.Length, unit)
	case column.Type == change.Binary:
		stored = append(stored, make([]byte, int(column.Length)-length)...)
	}
	return stored, nil
}

func storedInteger(column *change.Column, text string) ([]byte, error) {
	if number, err := strconv.ParseUint(text, 10, integerBits(column)); column.Unsigned && err == nil {
		return strconv.AppendUint(nil, number, 10), nil
	}
	if number, err := strconv.ParseInt(text, 10, integerBits(column)); !column.Unsigned && err == nil {
		return strconv.AppendInt(nil, number, 10), nil
	}
	return nil, errors.New("the constant is not a whole number in its range")
}

func storedDecimal(column *change.Column, text string) ([]byte, error) {
	if decimalText.MatchString(text) {
		number, _ := new(big.Rat).SetString(text)
		stored := number.FloatString(column.Scale)
		kept, _ := new(big.Rat).SetString(stored)
		whole, _, _ := strings.Cut(strings.TrimLeft(stored, "-0"), ".")
		if kept.Cmp(number) == 0 && int64(len(whole)+column.Scale) <= column.Length && (!column.Unsigned || number.Sign() >= 0) {
			return []byte(stored), nil
		}
	}
	return nil, errors.New("the constant is not a number that it can hold")
}

// storedFloat takes only whole numbers, which no declared scale rounds.
func storedFloat(column *change.Column, text string) ([]byte, error) {
	number, err := strconv.ParseInt(text, 10, 24)
	tooLong := column.Length > 0 && number != 0 && int64(len(strings.TrimLeft(text, "+-0"))+column.Scale) > column.Length
	switch {
	case err != nil || tooLong || column.Unsigned && number < 0:
		return nil, errors.New("the constant must be a small whole number that it can hold, such as 0")
	case column.Type == change.Float:
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(number))), nil
	}
	return binary.LittleEndian.AppendUint64(nil, math.Float64bits(float64(number))), nil
}

func storedTime(column *change.Column, text string) ([]byte, error) {
	layout := time.DateTime
	switch column.Type {
	case change.Date:
		layout = time.DateOnly
	case change.Time:
		layout = time.TimeOnly
	case change.Year:
		layout = "2006"
	}
	moment, err := time.Parse(layout, text)
	if err != nil && layout == time.DateTime {
		moment, err = time.Parse(time.DateOnly, text)
	}
	outOfRange := column.Type == change.Instant && (moment.Unix() < 1 || moment.Unix() > math.MaxInt32) ||
		column.Type == change.Year && (moment.Year() < 1901 || moment.Year() > 2155)
	if err != nil || outOfRange || moment.Nanosecond() != 0 {
		return nil, fmt.Errorf("the constant is not in its range, or not written like %s", layout)
	}
	if column.Scale > 0 {
		layout += "." + strings.Repeat("0", column.Scale)
	}
	return moment.AppendFormat(nil, layout), nil
}
