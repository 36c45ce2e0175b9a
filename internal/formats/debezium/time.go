package debezium

import (
	"bytes"
	"fmt"
	"strconv"
	"time"
)

const (
	microsPerDay = 24 * 60 * 60 * 1_000_000
	dateLength   = len("2006-01-02")
)

// dateParser is parseDateTime or parseInLaterCentury.
type dateParser func(value []byte) (micros int64, isZero bool, err error)

// parseInLaterCentury takes the years 0 to 99 for 1970 to 2069, as Debezium's time adjuster does.
func parseInLaterCentury(value []byte) (micros int64, isZero bool, err error) {
	micros, isZero, err = parseDateTime(value)
	if err != nil || isZero || string(value[:2]) != "00" {
		return micros, isZero, err
	}
	years := 2000
	if value[2] >= '7' {
		years = 1900
	}
	return time.UnixMicro(micros).UTC().AddDate(years, 0, 0).UnixMicro(), false, nil
}

// epochAppender writes a date, or a date and time, as a count of units since 1970.
func epochAppender(parse dateParser, microsPerUnit int64, nullable bool) appendFunc {
	return func(dst, value []byte) ([]byte, error) {
		micros, isZero, err := parse(value)
		switch {
		case err != nil:
			return nil, err
		case isZero && nullable:
			return append(dst, "null"...), nil
		}
		if micros%microsPerUnit < 0 { // digits are cut off the time of day, which rounds down
			micros -= microsPerUnit
		}
		return strconv.AppendInt(dst, micros/microsPerUnit, 10), nil
	}
}

// layoutAppender writes a date, or a date and time, as Connect does in a header: without quotes.
func layoutAppender(parse dateParser, layout string, nullable bool) appendFunc {
	return func(dst, value []byte) ([]byte, error) {
		micros, isZero, err := parse(value)
		if isZero && nullable {
			return append(dst, "null"...), nil
		}
		return time.UnixMicro(micros).UTC().AppendFormat(dst, layout), err
	}
}

// instantAppender writes the column's number of digits after the second, or if trimmed the fewest.
func instantAppender(nullable, trimmed bool) appendFunc {
	return func(dst, value []byte) ([]byte, error) {
		_, isZero, err := parseDateTime(value)
		switch {
		case err != nil:
			return nil, err
		case len(value) == dateLength:
			return nil, malformed("TIMESTAMP", value)
		case isZero && nullable:
			return append(dst, "null"...), nil
		case isZero:
			return append(dst, `"1970-01-01T00:00:00Z"`...), nil
		case trimmed && len(value) > len(zeroTime):
			value = bytes.TrimSuffix(bytes.TrimRight(value, "0"), []byte("."))
		}
		dst = append(append(dst, '"'), value[:dateLength]...)
		return append(append(append(dst, 'T'), value[dateLength+1:]...), `Z"`...), nil
	}
}

func appendTime(dst, value []byte) ([]byte, error) {
	clock, negative := cutMinus(value)
	micros, ok := parseClock(clock)
	if !ok {
		return nil, malformed("TIME", value)
	}
	if negative {
		micros = -micros
	}
	return strconv.AppendInt(dst, micros, 10), nil
}

// appendTimeOfDay writes milliseconds, which Connect's own Time holds only within a day.
func appendTimeOfDay(dst, value []byte) ([]byte, error) {
	micros, ok := parseClock(value)
	if !ok || micros > microsPerDay {
		return nil, fmt.Errorf("%.40s is no time of day, which is all that times: connect can hold", value)
	}
	return strconv.AppendInt(dst, micros/1000, 10), nil
}

func appendClockInHeader(dst, value []byte) ([]byte, error) {
	micros, _ := parseClock(value) // the other half of the key change reports a bad one
	return time.UnixMicro(micros).UTC().AppendFormat(dst, "15:04:05.000Z"), nil
}

// parseDateTime returns microseconds since 1970, which are 0 for MySQL's zero date.
func parseDateTime(value []byte) (micros int64, isZero bool, err error) {
	if len(value) < dateLength || value[4] != '-' || value[7] != '-' {
		return 0, false, malformed("date", value)
	}
	year, yearOK := parseUnsigned(value[0:4])
	month, monthOK := parseUnsigned(value[5:7])
	day, dayOK := parseUnsigned(value[8:10])
	clockOK := true
	if len(value) > dateLength {
		micros, clockOK = parseClock(value[dateLength+1:])
	}
	if !yearOK || !monthOK || !dayOK || !clockOK {
		return 0, false, malformed("date", value)
	}
	if year == 0 && month == 0 && day == 0 && micros == 0 {
		return 0, true, nil
	}
	midnight := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	if month < 1 || month > 12 || day < 1 || day > 28 && midnight.Day() != int(day) {
		return 0, false, fmt.Errorf("%s is no day of the calendar, so Debezium's format cannot hold it", value)
	}
	return midnight.UnixMicro() + micros, false, nil
}

// parseClock reads hours:mm:ss, with up to six digits after a point.
func parseClock(text []byte) (micros int64, ok bool) {
	colon := bytes.IndexByte(text, ':')
	if colon < 0 || colon > 3 || len(text) < colon+len(":04:05") {
		return 0, false
	}
	hours, hoursOK := parseUnsigned(text[:colon])
	minutes, minutesOK := parseUnsigned(text[colon+1 : colon+3])
	seconds, secondsOK := parseUnsigned(text[colon+4 : colon+6])
	var fraction uint64
	if rest := text[colon+6:]; len(rest) > 0 {
		digits := rest[1:]
		if fraction, ok = parseUnsigned(digits); !ok || rest[0] != '.' || len(digits) > 6 {
			return 0, false
		}
		for range 6 - len(digits) {
			fraction *= 10
		}
	}
	return int64(((hours*60+minutes)*60+seconds)*1_000_000 + fraction), hoursOK && minutesOK && secondsOK && text[colon+3] == ':'
}
