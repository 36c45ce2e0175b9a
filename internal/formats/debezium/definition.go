package debezium

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/mysql/jsontext"
)

var (
	columnSchema = record("io.debezium.connector.schema.Column",
		required("string", "name"), required("int32", "jdbcType"), optional("int32", "nativeType"), required("string", "typeName"),
		optional("string", "typeExpression"), optional("string", "charsetName"), optional("int32", "length"), optional("int32", "scale"),
		required("int32", "position"), optional("boolean", "optional"), optional("boolean", "autoIncremented"), optional("boolean", "generated"),
		optional("string", "comment"), optional("string", "defaultValueExpression"), arrayOf(schema{Type: "string"}).orNull().as("enumValues"))
	tableSchema = record("io.debezium.connector.schema.Table",
		optional("string", "defaultCharsetName"), arrayOf(schema{Type: "string"}).orNull().as("primaryKeyColumnNames"),
		arrayOf(columnSchema).as("columns"), optional("string", "comment"))
)

// jdbcTypes has the constants of java.sql.Types. Any other type is OTHER.
var jdbcTypes = map[change.Type]int{
	change.TinyInt: 5, change.SmallInt: 5, change.MediumInt: 4, change.Int: 4, change.BigInt: -5, change.Year: 4, change.Bit: -7,
	change.Decimal: 3, change.Float: 6, change.Double: 8, change.Date: 91, change.Time: 92, change.DateTime: 93, change.Instant: 2014,
	change.Char: 1, change.Enum: 1, change.Set: 1, change.VarChar: 12, change.Text: 12, change.Binary: -2, change.VarBinary: -3, change.Blob: 2004,
}

const jdbcBoolean, jdbcOther = 16, 1111

var sizePrefixes = map[int64]string{1<<8 - 1: "TINY", 1<<24 - 1: "MEDIUM", 1<<32 - 1: "LONG"}

// tableChange returns an element of a schema change's tableChanges.
func (o *Options) tableChange(kind string, name change.Name, table *change.Table) string {
	quote := func(part string) string { return `"` + strings.ReplaceAll(part, `"`, `""`) + `"` }
	definition := "null"
	if table != nil {
		var key, columns []string
		for _, column := range table.Key {
			key = append(key, jsontext.Quote(table.Columns[column].Name))
		}
		for i := range table.Columns {
			columns = append(columns, columnDefinition(&table.Columns[i], i+1, o.IsBoolean(name, &table.Columns[i])))
		}
		definition = fmt.Sprintf(`{"defaultCharsetName":%s,"primaryKeyColumnNames":[%s],"columns":[%s],"comment":null}`,
			quoteOrNull(table.Charset), strings.Join(key, ","), strings.Join(columns, ","))
	}
	return fmt.Sprintf(`{"type":"%s","id":%s,"table":%s}`, kind, jsontext.Quote(quote(name.Schema)+"."+quote(name.Table)), definition)
}

func columnDefinition(c *change.Column, position int, isBoolean bool) string {
	jdbcType, ok := jdbcTypes[c.Type]
	if !ok {
		jdbcType = jdbcOther
	}
	members := "null"
	if len(c.Members) > 0 {
		quoted := make([]string, len(c.Members))
		for i, member := range c.Members {
			quoted[i] = jsontext.Quote("'" + strings.ReplaceAll(member, "'", "''") + "'")
		}
		members = "[" + strings.Join(quoted, ",") + "]"
	}
	name := typeName(c)
	length, scale := declaredSize(c)
	if isBoolean {
		jdbcType, name, length = jdbcBoolean, "BOOL", "null"
	}
	return fmt.Sprintf(`{"name":%s,"jdbcType":%d,"nativeType":null,"typeName":"%s","typeExpression":"%[3]s","charsetName":%s,"length":%s,"scale":%s,`+
		`"position":%d,"optional":%t,"autoIncremented":%t,"generated":%[9]t,"comment":null,"defaultValueExpression":%s,"enumValues":%s}`,
		jsontext.Quote(c.Name), jdbcType, name, quoteOrNull(c.Charset), length, scale,
		position, c.Nullable, c.AutoIncrement, defaultExpression(c), members)
}

func typeName(c *change.Column) string {
	name := strings.ToUpper(string(c.Type))
	switch {
	case c.Type == change.Geometry:
		return strings.ToUpper(c.Shape)
	case c.Type == change.Text || c.Type == change.Blob:
		return sizePrefixes[c.Length] + name
	case c.Zerofill:
		return name + " UNSIGNED ZEROFILL"
	case c.Unsigned:
		return name + " UNSIGNED"
	}
	return name
}

func declaredSize(c *change.Column) (length, scale string) {
	size, scale := c.Length, "null"
	switch c.Type {
	case change.Text, change.Blob:
		size = 0
	case change.Time, change.DateTime, change.Instant:
		size = int64(c.Scale)
	case change.Enum:
		size = 1
	case change.Set:
		size = int64(2*len(c.Members) - 1)
	case change.Decimal, change.Float, change.Double:
		if size > 0 {
			scale = strconv.Itoa(c.Scale)
		}
	}
	return string(appendNullIfZero(nil, uint64(size))), scale
}

func defaultExpression(c *change.Column) string {
	switch {
	case c.Default == nil:
		return "null"
	case c.Default.Now:
		return jsontext.Quote(epochTime)
	case c.Default.Hex && c.Type == change.Bit:
		raw, _ := hex.DecodeString(c.Default.Text)
		return jsontext.Quote(new(big.Int).SetBytes(raw).Text(2))
	case c.Default.Hex:
		return jsontext.Quote("0x" + strings.ToUpper(c.Default.Text))
	}
	return jsontext.Quote(c.Default.Text)
}

func quoteOrNull(text string) string {
	if text == "" {
		return "null"
	}
	return jsontext.Quote(text)
}
