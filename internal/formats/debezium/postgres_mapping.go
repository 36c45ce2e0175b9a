package debezium

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
	"github.com/tailrace-cdc/tailrace/internal/pgtypes"
)

// postgresStrings has the types whose text is their value, with their logical names.
var postgresStrings = map[string]string{
	"text": "", "varchar": "", "char": "", "name": "", "citext": "", "isbn": "", "inet": "", "cidr": "", "macaddr": "", "macaddr8": "",
	"int4range": "", "int8range": "", "numrange": "", "tsrange": "", "tstzrange": "", "daterange": "",
	"json": "io.debezium.data.Json", "jsonb": "io.debezium.data.Json", "xml": "io.debezium.data.Xml", "uuid": "io.debezium.data.Uuid",
	"ltree": "io.debezium.data.Ltree", "tsvector": "io.debezium.data.Tsvector",
}

var (
	errDimensions  = errors.New("the array has several dimensions, and Debezium's format holds one")
	errNullElement = errors.New("the array of an enum has a NULL, which Debezium's schema does not allow")
)

// mapPostgres follows Debezium's PostgreSQL connector under include.unknown.datatypes, so that no column is left out.
func mapPostgres(column *change.Column, options *Options) mapping {
	origin := column.Origin
	if origin.Array {
		return mapArray(column, options)
	}
	switch origin.Type {
	case "bool":
		return plain("boolean", appendBoolean)
	case "int2", "int4", "int8", "oid":
		return mapInteger(column, "")
	case "float4":
		return plain("float", appendAnyFloat)
	case "float8":
		return plain("double", appendAnyFloat)
	case "numeric", "money":
		return mapNumeric(origin, options.Decimals)
	case "date", "time", "timetz", "timestamp", "timestamptz", "interval":
		return mapPostgresTime(origin, options)
	case "bit", "varbit":
		return mapBitString(column)
	case "bpchar":
		return plain("string", paddedAppender(pgtypes.DeclaredLength(origin)))
	case "enum":
		return named("string", "io.debezium.data.Enum", jsontext.AppendUTF8, "allowed", strings.Join(origin.Labels, ","))
	case "hstore":
		return named("string", "io.debezium.data.Json", appendHstore)
	case "point":
		return mapping{schema: geometrySchema(&change.Column{Shape: "point"}), write: appendPoint}
	}
	switch name, isString := postgresStrings[origin.Type]; {
	case !isString:
		return mapBytes(options.Binary)
	case name == "":
		return plain("string", jsontext.AppendUTF8)
	default:
		return named("string", name, jsontext.AppendUTF8)
	}
}

func mapArray(column *change.Column, options *Options) mapping {
	element, convert := pgtypes.Element(column)
	items := mapPostgres(element, options)
	items.Optional = element.Origin.Type != "enum"
	writeElement := func(dst, text []byte) ([]byte, error) {
		switch {
		case text != nil:
			return viaScratch(dst, text, convert, items.write)
		case items.Optional:
			return append(dst, "null"...), nil
		}
		return nil, errNullElement
	}
	return mapping{schema: arrayOf(items.schema), write: func(dst, value []byte) ([]byte, error) {
		if !pgtypes.IsList(value) {
			return nil, errDimensions
		}
		return pgtypes.RewriteArray(dst, value, '[', ',', ']', writeElement)
	}}
}

// viaScratch appends what second makes of first's output, for which the end of dst serves as scratch space.
func viaScratch(dst, value []byte, first, second appendFunc) ([]byte, error) {
	start := len(dst)
	dst, err := first(dst, value)
	if err != nil {
		return nil, err
	}
	end := len(dst)
	if dst, err = second(dst, dst[start:end:end]); err != nil {
		return nil, err
	}
	return append(dst[:start], dst[end:]...), nil
}

func paddedAppender(length int) appendFunc {
	return func(dst, value []byte) ([]byte, error) {
		dst, err := jsontext.AppendUTF8(dst, value)
		if err != nil {
			return nil, err
		}
		dst = dst[:len(dst)-1]
		for range length - utf8.RuneCount(value) {
			dst = append(dst, ' ')
		}
		return append(dst, '"'), nil
	}
}

func mapBitString(column *change.Column) mapping {
	length := int64(column.Origin.Modifier)
	if length == 1 {
		return plain("boolean", appendBoolean)
	}
	if length < 0 {
		length = 1<<31 - 1
	}
	pack := packBitText
	if column.Type == change.Bit {
		pack = packBitNumber
	}
	write := func(dst, value []byte) ([]byte, error) { return viaScratch(dst, value, pack, appendBytes) }
	return named("bytes", "io.debezium.data.Bits", write, "length", strconv.FormatInt(length, 10))
}

// packBitNumber and packBitText write the low byte first, and no high bytes that are zero.
func packBitNumber(dst, value []byte) ([]byte, error) {
	number, ok := parseUnsigned(value)
	if !ok {
		return nil, malformed("bit string", value)
	}
	for ; number != 0; number >>= 8 {
		dst = append(dst, byte(number))
	}
	return dst, nil
}

func packBitText(dst, value []byte) ([]byte, error) {
	bits := bytes.TrimLeft(value, "0")
	for i := range bits {
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= (bits[len(bits)-1-i] & 1) << (i % 8)
	}
	return dst, nil
}

func appendHstore(dst, value []byte) ([]byte, error) {
	return viaScratch(dst, value, appendHstoreObject, jsontext.AppendUTF8)
}

// appendHstoreObject turns "a"=>"1", "b"=>NULL into JSON, whose strings have the same two escapes and a few more.
func appendHstoreObject(dst, value []byte) ([]byte, error) {
	dst = append(dst, '{')
	for at, quoted := 0, false; at < len(value); at++ {
		switch b := value[at]; {
		case b == '\\' && at+1 < len(value):
			at++
			dst = append(dst, b, value[at])
		case b == '"':
			dst, quoted = append(dst, b), !quoted
		case quoted && b < ' ':
			dst = jsontext.AppendRune(dst, rune(b))
		case quoted || b == ',':
			dst = append(dst, b)
		case b == '=':
			dst = append(dst, ':')
		case b == 'N':
			dst = append(dst, "null"...)
		}
	}
	return append(dst, '}'), nil
}
