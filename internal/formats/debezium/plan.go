package debezium

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/formats/message"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

// plan is what the messages of one table definition have in common.
type plan struct {
	table *change.Table
	key   []int
	// The columns as they are written in a change and in any key, in a copied row, and in a header.
	streamed, copied, inHeader []columnPlan
	// keyOnly is for an old row of which PostgreSQL has logged only the key. It is nil if the messages have another key.
	keyOnly    []columnPlan
	relaxation *relaxation

	keyFrame, valueFrame frame
	deletedRow           string // the flattened value of a delete, if that has a schema
	source               sourceNames
	collection           string // the table's name in JSON, for transactions
}

type columnPlan struct {
	label string // "name":
	null  string
	write appendFunc
}

func compile(table *change.Table, options *Options) (*plan, error) {
	p := &plan{table: table, source: newSourceNames(options, table.Name), collection: jsontext.Quote(table.Name.String())}
	if table.Origin != nil {
		p.relaxation = newRelaxation(table, options)
	}
	fields := make([]schema, len(table.Columns))
	for i := range table.Columns {
		var err error
		if fields[i], err = p.addColumn(&table.Columns[i], options); err != nil {
			return nil, fmt.Errorf("table %s, column %s: %w", table.Name, table.Columns[i].Name, err)
		}
	}
	var chosen bool
	if p.key, chosen = options.KeyOf(table); !chosen {
		p.key = table.Key
	} else if len(p.key) == 0 && len(fields) > 0 {
		return nil, fmt.Errorf("table %s has none of the columns that key-columns gives it; correct key-columns", table.Name)
	}
	keyFields := make([]schema, len(p.key))
	for i, column := range p.key {
		if column < 0 || column >= len(fields) {
			return nil, fmt.Errorf("table %s: its key names column %d of %d", table.Name, column+1, len(fields))
		}
		if keyFields[i] = fields[column]; !slices.Contains(table.Key, column) {
			p.keyOnly = nil
		}
	}

	// Debezium names a table's schemas after its topic.
	prefix := message.LegalTopicName(strings.Join([]string{options.Name, table.Name.Schema, table.Name.Table}, "."))
	if options.AvroNames {
		prefix = avroName(prefix)
	}
	p.keyFrame = schema{Type: "struct", Fields: keyFields, Name: prefix + ".Key"}.frame(options.KeySchemas)
	if options.Flatten {
		return p, p.compileFlattened(schema{Type: "struct", Fields: fields, Name: prefix + ".Value"}, options)
	}
	p.valueFrame = envelopeSchema(prefix, fields, options.sourceSchema()).frame(options.Schemas)
	return p, nil
}

func (p *plan) addColumn(column *change.Column, options *Options) (schema, error) {
	m, err := mapColumn(column, options)
	if err != nil {
		return schema{}, err
	}
	if options.IsBoolean(p.table.Name, column) {
		m = plain("boolean", appendNonZero)
	}
	if m.Field = column.Name; column.Origin != nil {
		m.Optional, m.Default = !column.Origin.NotNull, postgresDefault(column, &m)
	} else {
		m.Optional, m.Default = m.Optional || column.Nullable, defaultOf(column, &m)
	}
	planned := func(write appendFunc) columnPlan {
		if write == nil {
			write = m.write
		}
		if options.isPostgres() {
			write = orUnavailable(write, &m)
		}
		c := columnPlan{label: jsontext.Quote(column.Name) + ":", null: "null", write: write}
		if options.NullAsDefault && m.Default != "" {
			c.null, c.write = m.Default, orDefault(write, m.Default)
		}
		return c
	}
	p.streamed = append(p.streamed, planned(m.write))
	p.copied = append(p.copied, planned(m.writeCopied))
	p.inHeader = append(p.inHeader, planned(m.writeInHeader))
	if options.isPostgres() {
		absent := planned(m.write)
		if !m.Optional {
			absent.null = absentValue(column, &m, options)
		}
		p.keyOnly = append(p.keyOnly, absent)
	}
	return m.schema, nil
}

// size estimates the memory that the plan keeps alive.
func (p *plan) size() int {
	const perPlan, perColumn = 512, 320
	return perPlan + perColumn*len(p.streamed) + len(p.keyFrame.opening) + len(p.valueFrame.opening) + len(p.deletedRow)
}

// appendRow appends an image as an object of all columns.
func (p *plan) appendRow(dst []byte, columns []columnPlan, image change.Image) ([]byte, error) {
	dst = append(dst, '{')
	rest := image
	for i := range columns {
		if len(rest) == 0 {
			return nil, fmt.Errorf("table %s: a row has %d values for %d columns", p.table.Name, i, len(columns))
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		var value []byte
		var err error
		value, rest = rest.Next()
		if dst, err = columns[i].appendField(dst, value); err != nil {
			return nil, message.ValueError(p.table, i, image, err)
		}
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("table %s: a row has more values than the %d columns", p.table.Name, len(columns))
	}
	return append(dst, '}'), nil
}

func (p *plan) appendKey(dst []byte, image change.Image) ([]byte, error) {
	dst, err := p.appendKeyColumns(append(dst, p.keyFrame.opening...), p.streamed, image)
	if err != nil {
		return nil, err
	}
	return append(dst, p.keyFrame.closing...), nil
}

func (p *plan) appendKeyInHeader(dst []byte, image change.Image) ([]byte, error) {
	extended, err := p.appendKeyColumns(dst, p.inHeader, image)
	if err != nil {
		return nil, err
	}
	return unescapeForHeader(extended, len(dst)), nil
}

func (p *plan) appendKeyColumns(dst []byte, columns []columnPlan, image change.Image) ([]byte, error) {
	dst = append(dst, '{')
	for i, column := range p.key {
		if i > 0 {
			dst = append(dst, ',')
		}
		var err error
		if dst, err = columns[column].appendField(dst, message.ValueAt(image, column)); err != nil {
			return nil, message.ValueError(p.table, column, image, err)
		}
	}
	return append(dst, '}'), nil
}

func (c *columnPlan) appendField(dst, value []byte) ([]byte, error) {
	dst = append(dst, c.label...)
	if value == nil {
		return append(dst, c.null...), nil
	}
	return c.write(dst, value)
}
