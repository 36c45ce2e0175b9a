package debezium

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

const connectTypes = "org.apache.kafka.connect.data."

// mapping is a column's type in messages, and the functions that write its values.
type mapping struct {
	schema
	write appendFunc
	// These are set where Debezium spells a value differently in a copied row, or in a header.
	writeCopied, writeInHeader appendFunc
}

func plain(connectType string, write appendFunc) mapping {
	return mapping{schema: schema{Type: connectType}, write: write}
}

func named(connectType, name string, write appendFunc, parameters ...string) mapping {
	return mapping{schema: logical(connectType, name, parameters...), write: write}
}

func mapColumn(column *change.Column, options *Options) (mapping, error) {
	if column.Origin != nil {
		return mapPostgres(column, options), nil
	}
	switch column.Type {
	case change.TinyInt, change.SmallInt, change.MediumInt, change.Int, change.BigInt:
		return mapInteger(column, options.UnsignedBigint), nil
	case change.Year:
		return named("int32", "io.debezium.time.Year", appendInteger), nil
	case change.Bit:
		if column.Length <= 1 {
			return plain("boolean", appendBoolean), nil
		}
		return named("bytes", "io.debezium.data.Bits", bitsAppender(column.Length), "length", strconv.FormatInt(column.Length, 10)), nil
	case change.Enum:
		return named("string", "io.debezium.data.Enum", enumAppender(column.Members), "allowed", allowed(column)), nil
	case change.Set:
		return named("string", "io.debezium.data.EnumSet", setAppender(column.Members), "allowed", allowed(column)), nil
	case change.Decimal:
		return mapDecimal(column, options.Decimals), nil
	case change.Float:
		if column.Length > 0 { // FLOAT(M,D)
			return plain("double", floatAppender(64)), nil
		}
		return plain("float", floatAppender(32)), nil
	case change.Double:
		return plain("double", appendDouble), nil
	case change.Date, change.DateTime, change.Time, change.Instant:
		return mapTime(column, options), nil
	case change.Char, change.VarChar, change.Text, change.UUID, change.Inet4, change.Inet6:
		if column.Charset == "binary" {
			return mapBytes(options.Binary), nil
		}
		appendText, err := jsontext.TextAppender(column.Charset)
		return plain("string", appendText), err
	case change.Binary, change.VarBinary, change.Blob:
		return mapBytes(options.Binary), nil
	case change.JSON:
		return mapping{schema: logical("string", "io.debezium.data.Json"), write: appendCompactJSON, writeCopied: jsontext.AppendJSON}, nil
	case change.Geometry:
		return mapping{schema: geometrySchema(column), write: geometryAppender(column)}, nil
	case change.Vector:
		vector := named("array", "io.debezium.data.FloatVector", appendVector)
		vector.Items = &schema{Type: "float"}
		return vector, nil
	}
	return mapping{}, fmt.Errorf("type %s has no form in Debezium's format; change its type, or leave the table out", column.Type)
}

func mapInteger(column *change.Column, unsignedBigint string) mapping {
	isWidest := column.Type == change.BigInt && column.Unsigned
	switch {
	case isWidest && unsignedBigint == config.UnsignedPrecise:
		return mapDecimal(&change.Column{Length: 20}, config.DecimalsPrecise)
	case isWidest && unsignedBigint == config.UnsignedWrap:
		return plain("int64", appendWrapped)
	case column.Type == change.TinyInt, column.Type == change.SmallInt && !column.Unsigned:
		return plain("int16", appendInteger)
	case column.Type == change.BigInt, column.Type == change.Int && column.Unsigned:
		return plain("int64", appendInteger)
	}
	return plain("int32", appendInteger)
}

func mapDecimal(column *change.Column, mode string) mapping {
	switch mode {
	case config.DecimalsDouble:
		return plain("double", appendDecimalAsDouble)
	case config.DecimalsString:
		return plain("string", jsontext.AppendUTF8)
	}
	decimal := named("bytes", connectTypes+"Decimal", appendDecimal,
		"scale", strconv.Itoa(column.Scale), "connect.decimal.precision", strconv.FormatInt(column.Length, 10))
	decimal.writeInHeader = func(dst, value []byte) ([]byte, error) { return append(dst, value...), nil }
	return decimal
}

func mapTime(column *change.Column, options *Options) (m mapping) {
	const millisecond = 1000
	parse := parseDateTime
	if options.TwoDigitYears {
		parse = parseInLaterCentury
	}
	switch isConnect := options.Times == config.TimesConnect; {
	case column.Type == change.Instant:
		m = named("string", "io.debezium.time.ZonedTimestamp", instantAppender(column.Nullable, false))
		m.writeCopied = instantAppender(column.Nullable, true)
	case column.Type == change.Date && isConnect:
		m = named("int32", connectTypes+"Date", epochAppender(parse, microsPerDay, column.Nullable))
		m.writeInHeader = layoutAppender(parse, "2006-01-02", column.Nullable)
	case column.Type == change.Date:
		m = named("int32", "io.debezium.time.Date", epochAppender(parse, microsPerDay, column.Nullable))
	case column.Type == change.Time && isConnect:
		m = named("int32", connectTypes+"Time", appendTimeOfDay)
		m.writeInHeader = appendClockInHeader
	case column.Type == change.Time:
		m = named("int64", "io.debezium.time.MicroTime", appendTime)
	case isConnect:
		m = named("int64", connectTypes+"Timestamp", epochAppender(parse, millisecond, column.Nullable))
		m.writeInHeader = layoutAppender(parse, "2006-01-02T15:04:05.000Z", column.Nullable)
	case column.Scale <= 3:
		m = named("int64", "io.debezium.time.Timestamp", epochAppender(parse, millisecond, column.Nullable))
	default:
		m = named("int64", "io.debezium.time.MicroTimestamp", epochAppender(parse, 1, column.Nullable))
	}
	return m
}

func mapBytes(mode string) mapping {
	quoted := func(encode func(dst, value []byte) []byte) mapping {
		return plain("string", func(dst, value []byte) ([]byte, error) { return append(encode(append(dst, '"'), value), '"'), nil })
	}
	switch mode {
	case config.BinaryBase64:
		return plain("string", appendBytes)
	case config.BinaryBase64URL:
		return quoted(base64.URLEncoding.AppendEncode)
	case config.BinaryHex:
		return quoted(hex.AppendEncode)
	}
	return plain("bytes", appendBytes)
}

func allowed(column *change.Column) string {
	escaped := make([]string, len(column.Members))
	for i, member := range column.Members {
		escaped[i] = strings.ReplaceAll(member, ",", `\,`)
	}
	return strings.Join(escaped, ",")
}
