package binlog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Charset is a character set as the server describes it.
type Charset struct {
	Name     string
	MaxBytes int // of one character
}

// Dialect is what must be known of a server to read its table maps.
type Dialect struct {
	Charsets map[uint64]Charset // by the IDs of their collations
	MariaDB  bool
}

// ErrOutdated is in the error for a table map that differs from the definition and was logged with
// binlog_row_metadata=FULL.
var ErrOutdated = errors.New("the log describes the table otherwise")

// hashColumnPrefix begins the names of the hidden columns by which MariaDB keeps long keys unique.
const hashColumnPrefix = "DB_ROW_HASH_"

// loggedKinds gives the type under which each type is logged.
var loggedKinds = map[change.Type]uint8{
	change.TinyInt: typeTiny, change.SmallInt: typeShort, change.MediumInt: typeInt24, change.Int: typeLong,
	change.BigInt: typeLongLong, change.Year: typeYear, change.Bit: typeBit, change.Enum: typeEnum,
	change.Set: typeSet, change.Decimal: typeDecimal, change.Float: typeFloat, change.Double: typeDouble,
	change.Date: typeDate, change.DateTime: typeDateTime2, change.Instant: typeTimestamp2, change.Time: typeTime2,
	change.Char: typeString, change.Binary: typeString, change.VarChar: typeVarChar, change.VarBinary: typeVarChar,
	change.Text: typeBlob, change.Blob: typeBlob, change.Geometry: typeGeometry, change.Vector: typeVector,
	change.JSON: typeJSON, change.UUID: typeString, change.Inet4: typeString, change.Inet6: typeString,
}

// Compile returns the decoder for the rows that follow a table map, or says how the map differs from the
// table's definition. The columns behind expression indexes are not logged.
func Compile(tableMap []byte, table *change.Table, dialect Dialect) (*Decoder, error) {
	logged, err := parseColumns(tableMap, dialect.MariaDB)
	if err != nil {
		return nil, err
	}
	decoder := &Decoder{columns: make([]columnDecoder, len(table.Columns))}
	if dialect.MariaDB {
		decoder.hashes = countHashes(logged, table)
	}
	if err := checkColumns(logged[:len(logged)-decoder.hashes], table, dialect); err != nil {
		if logged[0].name != "" {
			err = fmt.Errorf("%w: %w", ErrOutdated, err)
		}
		return nil, err
	}
	for i := range table.Columns {
		column := &table.Columns[i]
		decoder.columns[i] = logged[i].decoder(column)
		if !decoder.columns[i].valid() {
			return nil, ErrMalformed
		}
		if column.Type == change.JSON {
			decoder.columns[i].document = len(decoder.documents)
			decoder.documents = append(decoder.documents, nil)
		}
	}
	return decoder, nil
}

// countHashes returns the number of columns past the definition's, if each can be the hash of a unique index.
func countHashes(logged []loggedColumn, table *change.Table) int {
	extra, unique := logged[min(len(table.Columns), len(logged)):], 0
	for _, index := range table.Indexes {
		if index.Unique && index.Name != "PRIMARY" {
			unique++
		}
	}
	if len(extra) > unique || slices.ContainsFunc(extra, func(c loggedColumn) bool {
		return c.kind != typeLongLong || c.name != "" && !strings.HasPrefix(c.name, hashColumnPrefix)
	}) {
		return 0
	}
	return len(extra)
}

func checkColumns(logged []loggedColumn, table *change.Table, dialect Dialect) error {
	if len(logged) != len(table.Columns) {
		return fmt.Errorf("the log has %d columns, the definition %d", len(logged), len(table.Columns))
	}
	for i := range logged {
		column := &table.Columns[i]
		if err := logged[i].check(column, dialect.Charsets); err != nil {
			return fmt.Errorf("column %d, %s %s: %w", i+1, column.Name, column.Type, err)
		}
	}
	return nil
}

func (c *loggedColumn) check(column *change.Column, charsets map[uint64]Charset) error {
	if c.kind != loggedKinds[column.Type] {
		return fmt.Errorf("the log has another type (number %d)", c.kind)
	}
	if c.name != "" && !strings.EqualFold(c.name, column.Name) {
		return fmt.Errorf("the log calls it %s", c.name)
	}
	if c.signKnown && c.kind != typeYear && c.unsigned != (column.Unsigned || column.Zerofill) {
		return fmt.Errorf("the log has unsigned=%t", c.unsigned)
	}
	charset, known := charsets[c.collation]
	if wanted := charsetOf(column); known && wanted != "" && canonical(charset.Name) != canonical(wanted) {
		return fmt.Errorf("the log has character set %s, not %s", charset.Name, wanted)
	}
	if wanted := wantedSize(column, charset); wanted != 0 && wanted != int64(c.size) {
		return fmt.Errorf("the log has size %d, not %d", c.size, wanted)
	}
	if c.kind != typeFloat && c.kind != typeDouble && !c.oldTime && c.scale != column.Scale {
		return fmt.Errorf("the log has scale %d, not %d", c.scale, column.Scale)
	}
	return c.checkMembers(column)
}

// checkMembers only counts those that are logged in a character set other than the definition's, UTF-8.
func (c *loggedColumn) checkMembers(column *change.Column) error {
	same := len(c.members) == len(column.Members)
	if strings.HasPrefix(column.Charset, "utf8") {
		same = slices.Equal(c.members, column.Members)
	}
	if c.members != nil && !same {
		return fmt.Errorf("the log has the members %.200q", strings.Join(c.members, ","))
	}
	return nil
}

func charsetOf(column *change.Column) string {
	if column.Type == change.Binary || column.Type == change.VarBinary || column.Type == change.Blob {
		return "binary"
	}
	return column.Charset
}

// canonical hides that servers before 8.0.30 call utf8mb3 utf8.
func canonical(charset string) string { return strings.TrimSuffix(charset, "mb3") }

// wantedSize returns what loggedColumn.size must be, or zero if the definition does not tell.
func wantedSize(column *change.Column, charset Charset) int64 {
	switch column.Type {
	case change.Char, change.VarChar:
		return column.Length * int64(charset.MaxBytes)
	case change.Binary, change.VarBinary, change.Bit, change.Decimal:
		return column.Length
	case change.Text, change.Blob:
		size := int64(0)
		for length := column.Length; length > 0; length >>= 8 {
			size++
		}
		return size
	default:
		return int64(textSizes[column.Type])
	}
}

var integerWidths = map[uint8]int{typeTiny: 1, typeShort: 2, typeInt24: 3, typeLong: 4, typeLongLong: 8}

func (c *loggedColumn) decoder(column *change.Column) columnDecoder {
	switch {
	case c.oldTime:
		return oldTimeDecoder(c.kind, min(max(column.Scale, 0), maxTimeScale))
	case c.compressed && c.kind == typeBlob:
		return columnDecoder{form: formCompressed, width: c.size}
	case c.compressed:
		return columnDecoder{form: formCompressed, width: 1 + min((c.size+1)>>8, 1)}
	case column.Type == change.UUID:
		return columnDecoder{form: formUUID, width: 1}
	case column.Type == change.Inet4 || column.Type == change.Inet6:
		return columnDecoder{form: formInet, width: 1, size: c.size}
	}
	return c.commonDecoder(column)
}

func oldTimeDecoder(kind uint8, scale int) columnDecoder {
	switch kind {
	case typeTimestamp2:
		return columnDecoder{form: formOldInstant, width: 4 + (scale+1)/2, scale: scale}
	case typeDateTime2:
		return columnDecoder{form: formOldDateTime, width: oldDateTimeWidths[scale], scale: scale}
	default:
		return columnDecoder{form: formOldTime, width: oldTimeWidths[scale], scale: scale}
	}
}

func (c *loggedColumn) commonDecoder(column *change.Column) columnDecoder {
	fraction := (c.scale + 1) / 2
	switch c.kind {
	case typeEnum, typeSet:
		return columnDecoder{form: formUnsigned, width: c.size}
	case typeYear:
		return columnDecoder{form: formYear, width: 1}
	case typeBit:
		return columnDecoder{form: formBits, width: int(bitmapSize(c.size))}
	case typeFloat:
		return columnDecoder{form: formFixed, width: 4}
	case typeDouble:
		return columnDecoder{form: formFixed, width: 8}
	case typeDecimal:
		whole := max(c.size-c.scale, 0)
		return columnDecoder{form: formDecimal, width: decimalSize(whole) + decimalSize(c.scale), size: whole, scale: c.scale}
	case typeDate:
		return columnDecoder{form: formDate, width: 3}
	case typeDateTime2:
		return columnDecoder{form: formDateTime, width: 5 + fraction, scale: c.scale}
	case typeTimestamp2:
		return columnDecoder{form: formInstant, width: 4 + fraction, scale: c.scale}
	case typeTime2:
		return columnDecoder{form: formTime, width: 3 + fraction, scale: c.scale}
	case typeString, typeVarChar:
		decoder := columnDecoder{form: formString, width: 1}
		if c.size > 255 {
			decoder.width = 2
		}
		if column.Type == change.Binary {
			decoder.form, decoder.size = formPadded, c.size
		}
		return decoder
	case typeBlob, typeGeometry, typeVector:
		return columnDecoder{form: formString, width: c.size}
	case typeJSON:
		return columnDecoder{form: formJSON, width: c.size}
	}
	if column.Unsigned || column.Zerofill {
		return columnDecoder{form: formUnsigned, width: integerWidths[c.kind]}
	}
	return columnDecoder{form: formSigned, width: integerWidths[c.kind]}
}
