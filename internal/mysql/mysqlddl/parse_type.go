package mysqlddl

import (
	"fmt"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// The most bytes in each size of TEXT and BLOB.
const (
	tinyBlob   = 1<<8 - 1
	plainBlob  = 1<<16 - 1
	mediumBlob = 1<<24 - 1
	longBlob   = 1<<32 - 1
)

const (
	floatBits         = 24 // the most that FLOAT(p) keeps in single precision
	decimalDigits     = 10
	defaultDimensions = 2048
)

var blobSizes = map[string]int64{"TINY": tinyBlob, "": plainBlob, "MEDIUM": mediumBlob, "LONG": longBlob}

var integerTypes = map[string]change.Type{
	"TINYINT": change.TinyInt, "INT1": change.TinyInt,
	"SMALLINT": change.SmallInt, "INT2": change.SmallInt,
	"MEDIUMINT": change.MediumInt, "MIDDLEINT": change.MediumInt, "INT3": change.MediumInt,
	"INT": change.Int, "INTEGER": change.Int, "INT4": change.Int,
	"BIGINT": change.BigInt, "INT8": change.BigInt,
}

var zerofillWidths = map[change.Type]int64{
	change.TinyInt: 3, change.SmallInt: 5, change.MediumInt: 8, change.Int: 10, change.BigInt: 20,
}

// columnType reads any type but SERIAL, which also declares an index.
func (p *parser) columnType(c *columnClause) {
	if p.token.kind != tokenWord {
		p.unexpected(fmt.Sprintf("the type of column %q", c.Name))
		return
	}
	word := p.advance()
	name := word.keyword()
	if !p.mariaDBType(name, c) && !p.numberType(name, c) && !p.timeType(name, c) && !p.textType(name, c) && !p.bytesType(name, c) {
		p.fail(fmt.Errorf("column %q has the unknown type %.64q", c.Name, word.text))
	}
}

func (p *parser) numberType(name string, c *columnClause) bool {
	switch name {
	case "BOOL", "BOOLEAN":
		c.Type, c.Length = change.TinyInt, 1
	case "BIT":
		c.Type, c.Length = change.Bit, p.optionalSize(1)
	case "DECIMAL", "DEC", "NUMERIC", "FIXED":
		c.Type = change.Decimal
		if p.precision(c); c.Length == 0 {
			c.Length = decimalDigits
		}
	case "FLOAT", "FLOAT4":
		c.Type = change.Float
		if hasScale := p.precision(c); !hasScale {
			if c.Length > floatBits {
				c.Type = change.Double
			}
			c.Length = 0
		}
	case "DOUBLE", "FLOAT8", "REAL":
		c.Type = change.Double
		if name == "REAL" && p.settings.mode(modeRealAsFloat) {
			c.Type = change.Float
		}
		p.accept("PRECISION")
		p.precision(c)
	default:
		if c.Type = integerTypes[name]; c.Type == "" {
			return false
		}
		p.integerWidth(c)
	}
	return true
}

func (p *parser) integerWidth(c *columnClause) {
	width := p.optionalSize(0)
	p.signedness(c)
	switch {
	case c.Zerofill && width == 0:
		c.Length = zerofillWidths[c.Type]
	case c.Zerofill, c.Type == change.TinyInt && width == 1 && !c.Unsigned:
		c.Length = width
	}
}

func (p *parser) precision(c *columnClause) (hasScale bool) {
	if p.accept("(") {
		c.Length = p.size()
		if hasScale = p.accept(","); hasScale {
			c.Scale = int(p.size())
		}
		p.expect(")")
	}
	p.signedness(c)
	return hasScale
}

func (p *parser) signedness(c *columnClause) {
	for {
		switch {
		case p.accept("UNSIGNED"):
			c.Unsigned = true
		case p.accept("ZEROFILL"):
			c.Unsigned, c.Zerofill = true, true
		case !p.accept("SIGNED"):
			return
		}
	}
}

func (p *parser) timeType(name string, c *columnClause) bool {
	switch name {
	case "YEAR", "SQL_TSI_YEAR":
		c.Type = change.Year
		var ignored columnClause // the server accepts a width and a sign
		if p.precision(&ignored); ignored.Length == 2 && p.settings.MariaDB {
			p.fail(errShortYear)
		}
	case "DATE":
		c.Type = change.Date
	case "TIME":
		c.Type, c.Scale = change.Time, int(p.optionalSize(0))
	case "DATETIME":
		c.Type, c.Scale = change.DateTime, int(p.optionalSize(0))
	case "TIMESTAMP":
		c.Type, c.Scale = change.Instant, int(p.optionalSize(0))
		c.Nullable = !p.settings.ImplicitTimestampDefaults
	default:
		return false
	}
	return true
}

func (p *parser) textType(name string, c *columnClause) bool {
	switch name {
	case "NATIONAL", "NCHAR", "NVARCHAR":
		c.text.charset = utf8mb3
		if name == "NATIONAL" {
			p.acceptAny("CHAR", "CHARACTER")
		}
		p.characterLength(c, name == "NVARCHAR" || p.acceptAny("VARCHAR", "VARCHARACTER", "VARYING"))
	case "CHAR", "CHARACTER":
		p.characterLength(c, p.accept("VARYING"))
	case "VARCHAR", "VARCHARACTER":
		p.characterLength(c, true)
	case "TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT":
		c.Type = change.Text
		c.Length = p.blobLength(c, strings.TrimSuffix(name, "TEXT"))
	case "LONG":
		c.Type, c.Length = change.Text, mediumBlob
		if p.accept("VARBINARY") {
			c.Type = change.Blob
		} else if !p.accept("CHAR", "VARYING") && !p.accept("CHARACTER", "VARYING") {
			p.acceptAny("VARCHAR", "VARCHARACTER")
		}
	case "ENUM", "SET":
		c.Type = change.Enum
		if name == "SET" {
			c.Type = change.Set
		}
		p.parenthesizedList(func() {
			if kind := p.token.kind; kind != tokenString && kind != tokenHex && kind != tokenBits {
				p.unexpected(fmt.Sprintf("a member of column %q", c.Name))
			}
			c.members = append(c.members, p.advance())
		})
	default:
		return false
	}
	p.columnCharset(c)
	return true
}

func (p *parser) characterLength(c *columnClause, varying bool) {
	c.Type, c.Length = change.Char, p.optionalSize(1)
	if varying {
		c.Type = change.VarChar
	}
}

func (p *parser) columnCharset(c *columnClause) {
	p.skipCompression()
	binary := p.accept("BINARY")
	switch {
	case p.accept("ASCII"):
		c.text.charset = "latin1"
	case p.accept("UNICODE"):
		c.text.charset = "ucs2"
	case p.accept("BYTE"):
		c.text.charset = binaryCharset
	case p.acceptCharset():
		c.text.charset = canonical(p.nameOrString())
	}
	if binary = p.accept("BINARY") || binary; binary && c.text.charset != "" {
		c.text.collation = binaryCollation(c.text.charset)
	} else {
		c.binaryAttribute = binary
	}
}

func (p *parser) acceptCharset() bool {
	return p.accept("CHARSET") || p.accept("CHARACTER", "SET") || p.accept("CHAR", "SET")
}

func (p *parser) bytesType(name string, c *columnClause) bool {
	switch name {
	case "BINARY":
		c.Type, c.Length = change.Binary, p.optionalSize(1)
	case "VARBINARY":
		c.Type, c.Length = change.VarBinary, p.optionalSize(1)
	case "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB":
		c.Type = change.Blob
		c.Length = blobSize(p.blobLength(c, strings.TrimSuffix(name, "BLOB")))
	case "JSON":
		c.Type = change.JSON
	case "VECTOR":
		c.Type, c.Length = change.Vector, p.optionalSize(defaultDimensions)
	case "GEOMETRY", "POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON":
		c.Type, c.Shape = change.Geometry, strings.ToLower(name)
	case "GEOMETRYCOLLECTION", "GEOMCOLLECTION":
		c.Type, c.Shape = change.Geometry, "geometrycollection"
	default:
		return false
	}
	return true
}

// blobLength reads the optional length of a TEXT or BLOB. MariaDB takes zero for none.
func (p *parser) blobLength(c *columnClause, size string) int64 {
	length := p.optionalSize(-1)
	if c.sized = length > 0 || length == 0 && !p.settings.MariaDB; !c.sized {
		return blobSizes[size]
	}
	return length
}

// blobSize returns the size of the smallest TEXT or BLOB that holds so many bytes.
func blobSize(bytes int64) int64 {
	for _, size := range [...]int64{tinyBlob, plainBlob, mediumBlob} {
		if bytes <= size {
			return size
		}
	}
	return longBlob
}
