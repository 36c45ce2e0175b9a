package pgtypes

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
	"github.com/tailrace-cdc/tailrace/internal/mysql/mysqljson"
)

// An array's value is JSON, as MySQL prints it. Booleans and the numbers that it can hold are its own, and every
// other element is a string of the server's text. An array whose subscripts do not start at 1 is wrapped:
//
//	[0:1]={7,NULL}   {"bounds": "[0:1]", "values": [7, null]}
const (
	boundsOpening = `{"bounds": "`
	valuesOpening = `", "values": `
)

var errMalformedArray = errors.New("malformed array")

func arrayConverter(origin *change.ColumnOrigin) converter {
	delimiter, bare := cmp.Or(origin.Delimiter, ','), bareElementConverter(origin.Type)
	return func(dst, text []byte) (_ []byte, err error) {
		bounded := len(text) > 0 && text[0] == '['
		if bounded {
			var bounds []byte
			bounds, text, _ = bytes.Cut(text, []byte("="))
			dst = append(mysqljson.AppendEscaped(append(dst, boundsOpening...), bounds), valuesOpening...)
		}
		if len(text) < 2 || text[0] != '{' || text[len(text)-1] != '}' {
			return nil, errMalformed
		}
		for len(text) > 0 && err == nil {
			switch text[0] {
			case '{':
				dst, text = append(dst, '['), text[1:]
			case '}':
				dst, text = append(dst, ']'), text[1:]
			case delimiter:
				dst, text = append(dst, ", "...), text[1:]
			case '"':
				dst, text, err = appendQuotedElement(dst, text[1:])
			default:
				end := 0
				for end < len(text) && text[end] != delimiter && text[end] != '}' {
					end++
				}
				if string(text[:end]) == "NULL" {
					dst = append(dst, "null"...)
				} else {
					dst = bare(dst, text[:end])
				}
				text = text[end:]
			}
		}
		if bounded {
			dst = append(dst, '}')
		}
		return dst, err
	}
}

// appendQuotedElement consumes an element, from after its opening quote.
func appendQuotedElement(dst, text []byte) (extended, rest []byte, err error) {
	dst = append(dst, '"')
	for start, at := 0, 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			return append(mysqljson.AppendEscaped(dst, text[start:at]), '"'), text[at+1:], nil
		case '\\':
			dst = mysqljson.AppendEscaped(dst, text[start:at])
			at++
			start = at
		}
	}
	return nil, nil, errMalformed
}

func bareElementConverter(elementType string) func(dst, text []byte) []byte {
	switch elementType {
	case "bool":
		return func(dst, text []byte) []byte { return strconv.AppendBool(dst, string(text) == "t") }
	case "int2", "int4", "int8", "oid":
		return func(dst, text []byte) []byte { return append(dst, text...) }
	case "numeric":
		return func(dst, text []byte) []byte {
			if mysqljson.Holds(text) != nil {
				return appendString(dst, text)
			}
			return append(dst, text...)
		}
	case "float4", "float8":
		return func(dst, text []byte) []byte {
			number, err := strconv.ParseFloat(view(text), 64)
			if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
				return appendString(dst, text)
			}
			return mysqljson.AppendDouble(dst, number)
		}
	}
	return appendString
}

func appendString(dst, text []byte) []byte {
	return append(mysqljson.AppendEscaped(append(dst, '"'), text), '"')
}

// splitBounds returns an array's bounds, which are nil if it starts at 1, and its JSON array.
func splitBounds(value []byte) (bounds, elements []byte) {
	rest, bounded := bytes.CutPrefix(value, []byte(boundsOpening))
	if !bounded {
		return nil, value
	}
	bounds, elements, _ = bytes.Cut(rest, []byte(valuesOpening))
	return bounds, bytes.TrimSuffix(elements, []byte("}"))
}

// IsList reports whether an array has at most one dimension.
func IsList(value []byte) bool {
	_, elements := splitBounds(value)
	return !bytes.HasPrefix(elements, []byte("[["))
}

// RewriteArray appends an array's elements, as write gives them, between the given punctuation. An element's text is
// nil for NULL, and else one that the server would read; write must only append to its dst.
func RewriteArray(dst, value []byte, opening, separator, closing byte, write func(dst, text []byte) ([]byte, error)) (_ []byte, err error) {
	_, rest := splitBounds(value)
	for len(rest) > 0 && err == nil {
		switch rest[0] {
		case '[':
			dst, rest = append(dst, opening), rest[1:]
		case ']':
			dst, rest = append(dst, closing), rest[1:]
		case ',':
			dst, rest = append(dst, separator), rest[1:]
		case ' ':
			rest = rest[1:]
		case '"':
			// The end of dst serves as scratch space: the text goes there, its new form after it, and that moves down.
			start := len(dst)
			if dst, rest, err = jsontext.AppendUnquoted(dst, rest); err != nil {
				return nil, err
			}
			end := len(dst)
			if dst, err = write(dst, dst[start:end:end]); err == nil {
				dst = append(dst[:start], dst[end:]...)
			}
		default:
			end := bytes.IndexAny(rest, ",]")
			if end < 0 {
				return nil, errMalformedArray
			}
			text := rest[:end]
			switch rest = rest[end:]; text[0] {
			case 'n':
				text = nil
			case 't', 'f':
				text = text[:1]
			}
			dst, err = write(dst, text)
		}
	}
	return dst, err
}

func appendArrayText(dst []byte, origin *change.ColumnOrigin, value []byte) []byte {
	if bounds, _ := splitBounds(value); bounds != nil {
		dst = append(append(dst, bounds...), '=')
	}
	extended, err := RewriteArray(dst, value, '{', cmp.Or(origin.Delimiter, ','), '}', func(dst, text []byte) ([]byte, error) {
		if text == nil {
			return append(dst, "NULL"...), nil
		}
		dst = append(dst, '"')
		for _, b := range text {
			if b == '"' || b == '\\' {
				dst = append(dst, '\\')
			}
			dst = append(dst, b)
		}
		return append(dst, '"'), nil
	})
	if err != nil {
		return append(dst, value...) // which the server refuses, and shows
	}
	return extended
}

// Element returns a column of an array's element type, and the function that gives the value of an element's text.
func Element(array *change.Column) (*change.Column, func(dst, text []byte) ([]byte, error)) {
	origin := *array.Origin
	origin.Array, origin.NotNull, origin.Default = false, false, ""
	column := mapType(&origin)
	column.Name, column.Nullable, column.Origin = array.Name, true, &origin
	return &column, converterOf(&column)
}
