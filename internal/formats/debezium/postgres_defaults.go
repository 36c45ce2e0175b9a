package debezium

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
)

var computedDefault = regexp.MustCompile(`(?i)^\(?[\w.]+\(|^(current_(timestamp|time|date)|localtime|localtimestamp)$`)

// defaultPlaceholders stand in for a default that the server computes. Debezium has defaults for these types only.
var defaultPlaceholders = map[string]string{
	"bool": "f", "int2": "0", "int4": "0", "int8": "0", "float4": "0", "float8": "0", "numeric": "0", "bit": "0", "varbit": "0",
	"bpchar": "", "varchar": "", "text": "", "xml": "", "json": "{}", "jsonb": "{}", "uuid": "00000000-0000-0000-0000-000000000000",
	"date": "1970-01-01", "time": "00:00:00", "timestamp": "1970-01-01 00:00:00", "timestamptz": "1970-01-01 00:00:00+00", "interval": "PT0S",
}

// postgresDefault returns a column's default in JSON, or nothing. A key's bytes, and so its partition, depend on it.
func postgresDefault(column *change.Column, m *mapping) string {
	origin := column.Origin
	text, hasDefaults := defaultPlaceholders[origin.Type]
	if origin.Default == "" || origin.Array || m.Type == "struct" || origin.Type != "enum" && (!hasDefaults || origin.Domain) {
		return ""
	}
	if constant, ok := pgtypes.Constant(origin); ok {
		text = constant
	} else if origin.Type == "enum" || !computedDefault.MatchString(origin.Default) {
		return ""
	}
	written := writeText(column, m, text)
	if (m.Type == "float" || m.Type == "double") && strings.HasPrefix(written, `"`) {
		return "" // NaN, which no schema can have for a default
	}
	return written
}

// writeText returns the JSON for a value in the server's text, or nothing if it has none.
func writeText(column *change.Column, m *mapping, text string) string {
	image, err := pgtypes.NewCodec(&change.Table{Columns: []change.Column{*column}}).Append(nil, 0, append([]byte{}, text...))
	if err != nil {
		return ""
	}
	value, _ := image.Next()
	written, err := m.write(nil, value)
	if err != nil {
		return ""
	}
	return string(written)
}

// absentValue is what the old row of a delete has in a NOT NULL column that the log leaves out.
func absentValue(column *change.Column, m *mapping, options *Options) string {
	switch origin := column.Origin; {
	case m.Default != "":
		return m.Default
	case m.Type == "array":
		return "[]"
	case origin == nil, m.Type == "bytes" && m.Name == "":
	case origin.Type == "point":
		return writeText(column, m, "(0,0)")
	case origin.Type == "timestamptz":
		return `"1970-01-01T00:00:00Z"`
	case origin.Type == "timetz":
		return writeText(column, m, "00:00:00+00")
	case origin.Type == "hstore":
		return writeText(column, m, "")
	case origin.Type == "oid", origin.Type == "money":
		return writeText(column, m, strings.Repeat("0", 1+origin.MoneyScale))
	case origin.Type == "numeric" && options.Decimals == config.DecimalsString:
		_, scale, _ := pgtypes.NumericDigits(origin)
		return writeText(column, m, strings.TrimSuffix("0."+strings.Repeat("0", max(scale, 0)), "."))
	case m.Type != "string" || origin.Type == "interval":
		return writeText(column, m, defaultPlaceholders[origin.Type])
	}
	return `""`
}

const (
	unavailableText = "__debezium_unavailable_value"
	// unavailableUUID is the UUID that Java derives from unavailableText.
	unavailableUUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
)

var errUnavailable = errors.New("the log leaves out this large value, which the update did not change, and its type has no placeholder; " +
	"set REPLICA IDENTITY FULL on the table")

// orUnavailable writes a placeholder for a value that the log leaves out. One that would pass for data is an error.
func orUnavailable(write appendFunc, m *mapping) appendFunc {
	placeholder := unavailable(&m.schema)
	return func(dst, value []byte) ([]byte, error) {
		switch {
		case !change.IsUnchanged(value):
			return write(dst, value)
		case placeholder == "":
			return nil, errUnavailable
		}
		return append(dst, placeholder...), nil
	}
}

func unavailable(s *schema) string {
	switch {
	case s.Type == "string":
		return `"` + unavailableText + `"`
	case s.Type == "bytes" && s.Name == "":
		return string(appendBase64(nil, []byte(unavailableText)))
	case s.Type != "array":
		return ""
	case s.Items.Name == "io.debezium.data.Uuid":
		return `["` + unavailableUUID + `"]`
	case s.Items.Name == "" && (strings.HasPrefix(s.Items.Type, "int") || s.Items.Type == "float" || s.Items.Type == "double"):
		return strings.ReplaceAll(fmt.Sprintf("%d", []byte(unavailableText)), " ", ",")
	}
	if item := unavailable(s.Items); item != "" {
		return "[" + item + "]"
	}
	return ""
}
