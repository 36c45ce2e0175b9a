package avro

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

// connectSchema is a Kafka Connect schema, as Connect's JSON converter writes it.
type connectSchema struct {
	Type       string          `json:"type"`
	Items      *connectSchema  `json:"items"`
	Fields     []connectSchema `json:"fields"`
	Optional   bool            `json:"optional"`
	Name       string          `json:"name"`
	Version    int             `json:"version"`
	Doc        string          `json:"doc"`
	Parameters json.RawMessage `json:"parameters"`
	Default    json.RawMessage `json:"default"`
	Field      string          `json:"field"`
}

// definition is an Avro type. Its members are in the order in which Confluent's converter writes them, as a
// registry may tell schemas apart by their text.
type definition struct {
	Type        string          `json:"type"`
	Name        string          `json:"name,omitempty"`
	Namespace   *string         `json:"namespace,omitempty"`
	Fields      []field         `json:"fields,omitzero"`
	Items       any             `json:"items,omitempty"`
	Scale       *int            `json:"scale,omitempty"`
	Precision   int             `json:"precision,omitempty"`
	Doc         string          `json:"connect.doc,omitempty"`
	Version     int             `json:"connect.version,omitempty"`
	Parameters  json.RawMessage `json:"connect.parameters,omitempty"`
	Default     json.RawMessage `json:"connect.default,omitempty"`
	ConnectName string          `json:"connect.name,omitempty"`
	ConnectType string          `json:"connect.type,omitempty"`
	LogicalType string          `json:"logicalType,omitempty"`
}

type field struct {
	Name    string          `json:"name"`
	Type    any             `json:"type"`
	Default json.RawMessage `json:"default,omitempty"`
}

// kind is an Avro type's name.
type kind string

const (
	booleanKind kind = "boolean"
	intKind     kind = "int"
	longKind    kind = "long"
	floatKind   kind = "float"
	doubleKind  kind = "double"
	bytesKind   kind = "bytes"
	stringKind  kind = "string"
	arrayKind   kind = "array"
	recordKind  kind = "record"
)

var (
	kinds = map[string]kind{
		"boolean": booleanKind, "int8": intKind, "int16": intKind, "int32": intKind, "int64": longKind, "float": floatKind,
		"double": doubleKind, "bytes": bytesKind, "string": stringKind, "array": arrayKind, "struct": recordKind,
	}
	logicalTypes = map[string]string{
		"org.apache.kafka.connect.data.Decimal":   "decimal",
		"org.apache.kafka.connect.data.Date":      "date",
		"org.apache.kafka.connect.data.Time":      "time-millis",
		"org.apache.kafka.connect.data.Timestamp": "timestamp-millis",
	}
)

// What Confluent's converter takes where a Connect schema is silent.
const (
	defaultPrecision  = 64
	defaultRecordName = "io.confluent.connect.avro.ConnectDefault"
)

// translation is the Avro form of a Connect schema.
type translation struct {
	schema     string
	recordName string
	root       *node
	nodes      int

	records map[string][]node // the fields of each record that has been defined, by its full name
	unnamed int
}

func translate(connect []byte) (*translation, error) {
	var s connectSchema
	if err := json.Unmarshal(connect, &s); err != nil {
		return nil, fmt.Errorf("read the Connect schema: %w", err)
	}
	t := &translation{root: new(node), recordName: legalFullName(cmp.Or(s.Name, defaultRecordName)), records: map[string][]node{}}
	top, err := t.typeOf(&s, "", t.root)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(top.Type)
	t.schema = string(text)
	return t, err
}

// typeOf returns a field of type s without a name, and fills in the node that writes it.
func (t *translation) typeOf(s *connectSchema, namespace string, n *node) (f field, err error) {
	t.nodes++
	if f.Default, err = defaultOf(s); err != nil {
		return field{}, err
	}
	if f.Type, err = t.define(s, f.Default, namespace, n); err != nil {
		return field{}, err
	}
	// A union's default must be of its first type.
	switch n.optional = s.Optional; {
	case s.Optional && f.Default == nil:
		f.Type, f.Default, n.valueBranch = []any{"null", f.Type}, json.RawMessage("null"), 1
	case s.Optional:
		f.Type = []any{f.Type, "null"}
	}
	return f, nil
}

func (t *translation) define(s *connectSchema, fallback json.RawMessage, namespace string, n *node) (any, error) {
	n.kind = kinds[s.Type]
	d := &definition{
		Type: string(n.kind), Doc: s.Doc, Version: s.Version, Parameters: s.Parameters, Default: fallback,
		ConnectName: s.Name, LogicalType: logicalTypes[s.Name],
	}
	switch {
	case n.kind == "" || n.kind == arrayKind && s.Items == nil:
		return nil, fmt.Errorf("the Connect type %q has no Avro form", s.Type)
	case n.kind == recordKind:
		return t.defineRecord(s, d, namespace, n)
	case n.kind == arrayKind:
		n.children = make([]node, 1)
		items, err := t.typeOf(s.Items, namespace, &n.children[0])
		d.Items = items.Type
		return d, err
	case d.LogicalType == "decimal":
		return d, d.describeDecimal()
	case s.Type == "int8" || s.Type == "int16":
		d.ConnectType = s.Type
	case s.Name == "" && s.Doc == "" && s.Version == 0 && s.Parameters == nil && fallback == nil:
		return d.Type, nil
	}
	return d, nil
}

// defineRecord returns only the name of a record that has been defined before.
func (t *translation) defineRecord(s *connectSchema, d *definition, enclosing string, n *node) (any, error) {
	fullName := defaultRecordName
	if s.Name != "" {
		fullName = legalFullName(s.Name)
		d.ConnectName = fullName
	} else if t.unnamed++; t.unnamed > 1 {
		fullName += strconv.Itoa(t.unnamed)
	}
	dot := strings.LastIndexByte(fullName, '.')
	namespace, reference := fullName[:max(dot, 0)], fullName
	if d.Name = fullName[dot+1:]; namespace == enclosing {
		reference = d.Name
	} else {
		d.Namespace = &namespace
	}
	if n.children = t.records[fullName]; n.children != nil {
		return reference, nil
	}

	names := make([]string, len(s.Fields))
	for i := range s.Fields {
		names[i] = s.Fields[i].Field
	}
	n.children, d.Fields = make([]node, len(names)), make([]field, len(names))
	for i, legal := range legalFieldNames(names) {
		n.children[i].name = names[i]
		var err error
		if d.Fields[i], err = t.typeOf(&s.Fields[i], namespace, &n.children[i]); err != nil {
			return nil, fmt.Errorf("field %s: %w", names[i], err)
		}
		d.Fields[i].Name = legal
	}
	t.records[fullName] = n.children
	return d, nil
}

func (d *definition) describeDecimal() error {
	parameters := struct {
		Scale     int `json:"scale,string"`
		Precision int `json:"connect.decimal.precision,string"`
	}{Precision: defaultPrecision}
	err := json.Unmarshal(d.Parameters, &parameters)
	d.Scale, d.Precision = &parameters.Scale, max(parameters.Precision, parameters.Scale) // PostgreSQL allows a greater scale
	return err
}

// defaultOf returns nil if there is no default. Connect writes bytes in base64, and Avro as Latin-1 text.
func defaultOf(s *connectSchema) (json.RawMessage, error) {
	if s.Default == nil || string(s.Default) == "null" {
		return nil, nil
	}
	if s.Type != "bytes" {
		return s.Default, nil
	}
	var raw []byte
	if err := json.Unmarshal(s.Default, &raw); err != nil {
		return nil, err
	}
	text, err := charmap.ISO8859_1.NewDecoder().Bytes(raw)
	if err != nil {
		return nil, err
	}
	return json.Marshal(string(text))
}
