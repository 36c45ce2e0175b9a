package debezium

import (
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

// schema is a Kafka Connect schema.
type schema struct {
	Type       string
	Items      *schema
	Fields     []schema
	Optional   bool
	Name       string
	Version    int
	Doc        string
	Parameters []string // names and values in turn
	Default    string   // JSON
	Field      string
}

// String gives the text that Connect's JSON converter writes, since a key's bytes choose its partition.
func (s schema) String() string {
	var text strings.Builder
	s.write(&text)
	return text.String()
}

func (s *schema) write(text *strings.Builder) {
	member := func(name, value string) {
		if value != "" {
			text.WriteString(`,"` + name + `":` + jsontext.Quote(value))
		}
	}
	text.WriteString(`{"type":"` + s.Type + `"`)
	if s.Items != nil {
		text.WriteString(`,"items":`)
		s.Items.write(text)
	}
	if s.Type == "struct" {
		text.WriteString(`,"fields":[`)
		for i := range s.Fields {
			if i > 0 {
				text.WriteByte(',')
			}
			s.Fields[i].write(text)
		}
		text.WriteByte(']')
	}
	text.WriteString(`,"optional":` + strconv.FormatBool(s.Optional))
	member("name", s.Name)
	if s.Version != 0 {
		text.WriteString(`,"version":` + strconv.Itoa(s.Version))
	}
	member("doc", s.Doc)
	if len(s.Parameters) > 0 {
		separator := `,"parameters":{`
		for i := 0; i < len(s.Parameters); i, separator = i+2, "," {
			text.WriteString(separator + jsontext.Quote(s.Parameters[i]) + ":" + jsontext.Quote(s.Parameters[i+1]))
		}
		text.WriteByte('}')
	}
	if s.Default != "" {
		text.WriteString(`,"default":` + s.Default)
	}
	member("field", s.Field)
	text.WriteByte('}')
}

// frame is the text around a payload, which is none without schemas.
type frame struct{ opening, closing string }

func (s schema) frame(withSchema bool) frame {
	if !withSchema {
		return frame{}
	}
	return frame{`{"schema":` + s.String() + `,"payload":`, "}"}
}

func logical(connectType, name string, parameters ...string) schema {
	return schema{Type: connectType, Name: name, Version: 1, Parameters: parameters}
}

func record(name string, fields ...schema) schema {
	return schema{Type: "struct", Name: name, Version: 1, Fields: fields}
}

func required(connectType, field string) schema { return schema{Type: connectType, Field: field} }

func optional(connectType, field string) schema {
	return schema{Type: connectType, Optional: true, Field: field}
}

func (s schema) orNull() schema {
	s.Optional = true
	return s
}

func (s schema) as(field string) schema {
	s.Field = field
	return s
}

func arrayOf(items schema) schema { return schema{Type: "array", Items: &items} }

func envelopeSchema(prefix string, columns []schema, source schema) schema {
	row := schema{Type: "struct", Fields: columns, Optional: true, Name: prefix + ".Value"}
	transaction := record("event.block", required("string", "id"), required("int64", "total_order"), required("int64", "data_collection_order"))
	return schema{Type: "struct", Name: prefix + ".Envelope", Version: 2, Fields: []schema{
		row.as("before"), row.as("after"), source, transaction.orNull().as("transaction"), required("string", "op"),
		optional("int64", "ts_ms"), optional("int64", "ts_us"), optional("int64", "ts_ns"),
	}}
}

var sourceSchema = record("io.debezium.connector.mysql.Source",
	required("string", "version"), required("string", "connector"), required("string", "name"), required("int64", "ts_ms"),
	schema{
		Type: "string", Optional: true, Name: "io.debezium.data.Enum", Version: 1, Default: `"false"`, Field: "snapshot",
		Parameters: []string{"allowed", "true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"},
	},
	required("string", "db"), optional("string", "sequence"), optional("int64", "ts_us"), optional("int64", "ts_ns"),
	optional("string", "table"), required("int64", "server_id"), optional("string", "gtid"), required("string", "file"),
	required("int64", "pos"), required("int32", "row"), optional("int64", "thread"), optional("string", "query"),
).as("source")

// avroName replaces what Avro forbids in a full name, as Debezium does: by an underscore for each UTF-16 unit.
func avroName(name string) string {
	var adjusted strings.Builder
	for i, r := range name {
		isDigit := r >= '0' && r <= '9'
		switch {
		case isDigit && i == 0:
			adjusted.WriteString("_" + string(r))
		case isDigit, r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z', r == '.':
			adjusted.WriteRune(r)
		case r > 0xffff:
			adjusted.WriteString("__")
		default:
			adjusted.WriteByte('_')
		}
	}
	return adjusted.String()
}
