package debezium

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
)

// The microseconds that stand for a timestamp's infinities. They come from PostgreSQL's JDBC driver.
const infinityMicros, minusInfinityMicros = 9223372036825200000, -9223372036832400000

const microsPerSecond = 1_000_000

func mapPostgresTime(origin *change.ColumnOrigin, options *Options) (m mapping) {
	isConnect, inMillis := options.Times == config.TimesConnect, pgtypes.TimeDigits(origin) <= 3
	switch origin.Type {
	case "interval":
		if options.Intervals == config.IntervalsString {
			return named("string", "io.debezium.time.Interval", appendIntervalText)
		}
		return named("int64", "io.debezium.time.MicroDuration", appendIntervalMicros)
	case "timetz":
		return named("string", "io.debezium.time.ZonedTime", appendZonedTime)
	case "timestamptz":
		return named("string", "io.debezium.time.ZonedTimestamp", zonedAppender(pgtypes.TimeDigits(origin)))
	case "time":
		if inMillis && !isConnect {
			return named("int32", "io.debezium.time.Time", appendTimeOfDay)
		}
		return mapTime(&change.Column{Type: change.Time}, options)
	case "date":
		m = mapTime(&change.Column{Type: change.Date}, options)
		m.write = appendEpochDay
	default:
		m = mapTime(&change.Column{Type: change.DateTime, Scale: pgtypes.TimeDigits(origin)}, options)
		if m.write = timestampAppender(1); inMillis || isConnect {
			m.write = timestampAppender(1000)
		}
	}
	return m
}

// infinity returns 1, -1, or 0 for a finite time.
func infinity(value []byte) int {
	switch string(value) {
	case "infinity":
		return 1
	case "-infinity":
		return -1
	}
	return 0
}

// parseMoment reads a finite date or timestamp of any year, in UTC.
func parseMoment(value []byte) (time.Time, error) {
	text, beforeChrist := bytes.CutSuffix(value, []byte(" BC"))
	date, clock, hasClock := bytes.Cut(bytes.TrimSuffix(text, []byte("+00")), []byte(" "))
	dash := bytes.IndexByte(date, '-')
	if dash < 0 || len(date) != dash+len("-01-02") {
		return time.Time{}, malformed("date", value)
	}
	number, yearOK := parseUnsigned(date[:dash])
	month, monthOK := parseUnsigned(date[dash+1 : dash+3])
	day, dayOK := parseUnsigned(date[dash+4:])
	micros, clockOK := parseClock(clock)
	if !yearOK || !monthOK || !dayOK || hasClock && !clockOK {
		return time.Time{}, malformed("date", value)
	}
	year := int(number)
	if beforeChrist {
		year = 1 - year
	}
	return time.Date(year, time.Month(month), int(day), 0, 0, 0, 0, time.UTC).Add(time.Duration(micros) * time.Microsecond), nil
}

// appendEpochDay gives the infinities the ends of an int32, which no date reaches.
func appendEpochDay(dst, value []byte) ([]byte, error) {
	switch infinity(value) {
	case 1:
		return strconv.AppendInt(dst, math.MaxInt32, 10), nil
	case -1:
		return strconv.AppendInt(dst, math.MinInt32, 10), nil
	}
	moment, err := parseMoment(value)
	return strconv.AppendInt(dst, moment.Unix()/(microsPerDay/microsPerSecond), 10), err
}

func timestampAppender(microsPerUnit int64) appendFunc {
	return func(dst, value []byte) ([]byte, error) {
		switch infinity(value) {
		case 1:
			return strconv.AppendInt(dst, infinityMicros/microsPerUnit, 10), nil
		case -1:
			return strconv.AppendInt(dst, minusInfinityMicros/microsPerUnit, 10), nil
		}
		moment, err := parseMoment(value)
		if moment.Unix() >= infinityMicros/microsPerSecond {
			return nil, fmt.Errorf("%s is later than what stands for infinity in Debezium's format", value)
		}
		return strconv.AppendInt(dst, moment.Unix()*(microsPerSecond/microsPerUnit)+int64(moment.Nanosecond())/1000/microsPerUnit, 10), err
	}
}

func zonedAppender(digits int) appendFunc {
	layout := `2006-01-02T15:04:05.000000`[:len(`2006-01-02T15:04:05`)+digits+min(digits, 1)]
	return func(dst, value []byte) ([]byte, error) {
		if dst = append(dst, '"'); infinity(value) != 0 {
			return append(append(dst, value...), '"'), nil
		}
		moment, err := parseMoment(value)
		if moment.Year() > 9999 {
			dst = append(dst, '+')
		}
		return append(moment.AppendFormat(dst, layout), `Z"`...), err
	}
}

// appendZonedTime moves a time such as 04:05:06.7+05:30 to UTC.
func appendZonedTime(dst, value []byte) ([]byte, error) {
	sign := bytes.IndexAny(value, "+-")
	if sign < 0 {
		return nil, malformed("time with a zone", value)
	}
	var storage [len("00:00:00")]byte
	copy(storage[:], "00:00:00")
	copy(storage[:], value[sign+1:])
	micros, clockOK := parseClock(value[:sign])
	offset, offsetOK := parseClock(storage[:])
	if !clockOK || !offsetOK {
		return nil, malformed("time with a zone", value)
	}
	if value[sign] == '-' {
		offset = -offset
	}
	return time.UnixMicro(micros-offset).UTC().AppendFormat(dst, `"15:04:05.999999Z"`), nil
}

// interval has the fields of ISO 8601, each with its own sign: years, months, days, hours, minutes and microseconds.
type interval [6]int64

func parseInterval(value []byte) (fields interval, err error) {
	rest, ok := bytes.CutPrefix(value, []byte("P"))
	for units, first := "YMD", 0; ok && len(rest) > 0; {
		if rest[0] == 'T' {
			rest, units, first = rest[1:], "HMS", 3
		}
		end := bytes.IndexAny(rest, units)
		if ok = end > 0; !ok {
			break
		}
		at := first + bytes.IndexByte([]byte(units), rest[end])
		number, negative := cutMinus(rest[:end])
		whole, fraction, _ := bytes.Cut(number, []byte("."))
		var count uint64
		count, ok = parseUnsigned(whole)
		for i := 0; at == len(fields)-1 && i < 6; i++ {
			if count *= 10; i < len(fraction) {
				count += uint64(fraction[i] - '0')
			}
		}
		if fields[at], rest = int64(count), rest[end+1:]; negative {
			fields[at] = -fields[at]
		}
	}
	if !ok {
		return fields, malformed("interval", value)
	}
	return fields, nil
}

// appendIntervalMicros takes a year for 365.25 days, and a month for a twelfth of that, as Debezium does.
func appendIntervalMicros(dst, value []byte) ([]byte, error) {
	const secondsPerMonth = 2_629_800
	fields, err := parseInterval(value)
	var seconds int64
	for i, unit := range [...]int64{12 * secondsPerMonth, secondsPerMonth, 24 * 60 * 60, 60 * 60, 60} {
		seconds += fields[i] * unit
	}
	if limit := int64(math.MaxInt64/microsPerSecond - 60); infinity(value) != 0 || seconds > limit || seconds < -limit {
		return nil, fmt.Errorf("64 bits of microseconds cannot hold %s, but intervals: string under the sink's messages can", value)
	}
	return strconv.AppendInt(dst, seconds*microsPerSecond+fields[5], 10), err
}

func appendIntervalText(dst, value []byte) ([]byte, error) {
	if infinity(value) != 0 {
		return append(append(append(dst, '"'), value...), '"'), nil
	}
	fields, err := parseInterval(value)
	dst = append(dst, `"P`...)
	for i, unit := range [...]string{"Y", "M", "DT", "H", "M"} {
		dst = append(strconv.AppendInt(dst, fields[i], 10), unit...)
	}
	return append(strconv.AppendFloat(dst, float64(fields[5])/microsPerSecond, 'f', -1, 64), `S"`...), err
}
